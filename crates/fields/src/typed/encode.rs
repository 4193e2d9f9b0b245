use super::claims::{Claim, Claims, Identity, identity};
use super::{token, with_context};
use crate::cut::sort;
use crate::marks::party_of;
use crate::{Error, Event, Field, Personal};
use serde::ser::{Error as _, Serialize, Serializer};
use std::cell::RefCell;
use std::ops::Range;

thread_local! {
    /// The `Personal` values met so far, by token, while [`encode`] runs.
    static SET_ASIDE: RefCell<Option<Vec<Piece>>> = const { RefCell::new(None) };
}

struct Piece {
    personal: Identity,
    /// It has tokens for the `Personal` values within it.
    json: String,
}

/// The JSON that `serde_json` writes for `event`, and where its [`Personal`] values are in it.
pub fn encode<E: Event>(event: &E) -> Result<(Vec<u8>, Vec<Field>), Error> {
    let mut claims = Claims::default();
    event.claim(&mut claims);
    let Claims(mut claims) = claims;
    claims.sort_unstable_by_key(|claim| claim.personal);

    let (pieces, json) = with_context(&SET_ASIDE, Vec::new(), || serde_json::to_string(event));
    let json = json.map_err(|_| Error::Encode { event: E::TYPE })?;
    if pieces.is_empty() && claims.is_empty() {
        return Ok((json.into_bytes(), Vec::new()));
    }
    let len = json.len() + pieces.iter().map(|piece| piece.json.len()).sum::<usize>();
    let (out, fields) = (String::with_capacity(len), Vec::new());
    let mut assembly = Assembly { event: E::TYPE, pieces: &pieces, claims, out, fields };
    for piece in &pieces {
        assembly.claims_on(piece)?;
    }
    assembly.expand(&json)?;
    // Something wrote the value itself, or changed its token: a leak or a loss.
    if let Some(claim) = assembly.claims.iter().find(|claim| !claim.is_written) {
        return Err(Error::NotAValue { field: claim.names.0 });
    }
    sort(&mut assembly.fields);
    Ok((assembly.out.into_bytes(), assembly.fields))
}

struct Assembly<'a> {
    event: &'static str,
    pieces: &'a [Piece],
    /// In the order of their identities.
    claims: Vec<Claim>,
    out: String,
    fields: Vec<Field>,
}

impl Assembly<'_> {
    /// Copies `json`, with each token swapped for its value.
    fn expand(&mut self, json: &str) -> Result<(), Error> {
        let mut copied = 0;
        for (token, number) in token::all(json) {
            let piece = self.pieces.get(number).ok_or(Error::Encode { event: self.event })?;
            let claims = self.claims_on(piece)?;
            let (before, after) = (&json[copied..token.start], &json[token.end..]);
            let is_value = after.starts_with('"') && !after.starts_with("\":");
            let before = before.strip_suffix('"').filter(|it| is_value && !it.ends_with('\\'));
            let field = self.claims[claims.start].names.0;
            self.out.push_str(before.ok_or(Error::NotAValue { field })?);
            copied = token.end + 1;

            let start = self.out.len();
            self.expand(&piece.json)?;
            for claim in &mut self.claims[claims] {
                claim.is_written = true;
                if let Err(erased @ Error::ErasedValue { .. }) = &claim.scope {
                    return Err(erased.clone());
                }
                let party = party_of(&self.out[start..], || claim.scope.clone(), claim.names)?;
                self.fields
                    .extend(party.map(|scope| Field { range: start..self.out.len(), scope }));
            }
        }
        self.out.push_str(&json[copied..]);
        Ok(())
    }

    fn claims_on(&self, piece: &Piece) -> Result<Range<usize>, Error> {
        let start = self.claims.partition_point(|claim| claim.personal < piece.personal);
        let end = self.claims.partition_point(|claim| claim.personal <= piece.personal);
        if start < end { Ok(start..end) } else { Err(Error::Unclaimed { event: self.event }) }
    }
}

impl<T: Serialize> Serialize for Personal<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if SET_ASIDE.with_borrow(Option::is_none) {
            return match self {
                Self::Present(value) => serializer.serialize_newtype_struct("Personal", value),
                Self::Erased(tombstone) => tombstone.serialize(serializer),
            };
        }
        let json = serde_json::to_string(&self.get()).map_err(S::Error::custom)?;
        let number = SET_ASIDE.with_borrow_mut(|pieces| {
            let pieces = pieces.as_mut().expect("inner calls restore the slot");
            pieces.push(Piece { personal: identity(self), json });
            pieces.len() - 1
        });
        serializer.serialize_str(&token::new(number))
    }
}

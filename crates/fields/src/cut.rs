//! Writing the stored layout. `docs/formats.md` gives it byte by byte.
//!
//! The layout is a version and a layer. A layer is some envelopes, and then values that have holes
//! where those envelopes' values belong. Each envelope's plaintext is a layer again.

use crate::Error;
use shredlog_tenancy::Scope;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) const VERSION: u8 = 1;
/// Follows a value's last run of bytes. Any other run is followed by an envelope's number, from 1.
pub(crate) const END_OF_VALUE: u16 = 0;

/// One marked JSON value within a payload, and whose it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The value's bytes in the payload.
    pub range: Range<usize>,
    /// The scope whose erasure hides it.
    pub scope: Scope,
}

/// Puts each field before those that it contains, and drops repeats.
pub(crate) fn sort(fields: &mut Vec<Field>) {
    fn order(field: &Field) -> (usize, Reverse<usize>, &Scope) {
        (field.range.start, Reverse(field.range.end), &field.scope)
    }
    fields.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
    fields.dedup();
}

/// The checked plan for cutting the fields out of one payload.
#[derive(Clone, Debug)]
pub struct Cut {
    parties: Vec<Scope>,
    /// The first is the layer of the whole payload.
    layers: Vec<Layer>,
}

#[derive(Clone, Debug, Default)]
struct Layer {
    party: usize,
    /// Its place among the envelopes of the layer around it, from 1.
    number: u16,
    /// The layers that are sealed inside this one.
    envelopes: Vec<usize>,
    /// Each run of the payload's bytes, and what follows it.
    runs: Vec<(Range<usize>, u16)>,
}

/// A value that has begun and not yet ended.
struct OpenValue {
    layer: usize,
    /// Its bytes that are in no run yet.
    rest: Range<usize>,
    /// Whether it is sealed apart. One that lies within a value of the same party is not.
    is_cut: bool,
}

impl Cut {
    /// The most marked values in one record.
    pub const MAX_FIELDS: usize = 20_000;
    /// The most envelopes in one record: one for each party, and one more for each other party's
    /// envelope that it also has values in.
    pub const MAX_ENVELOPES: usize = 2_000;
    /// The most envelopes around one value.
    pub const MAX_NESTING: usize = 32;

    /// Takes fields in any order. They may contain or equal each other, but not cross.
    pub fn new(payload: &[u8], mut fields: Vec<Field>) -> Result<Self, Error> {
        sort(&mut fields);
        if fields.len() > Self::MAX_FIELDS {
            return Err(Error::TooManyFields);
        }
        // Lengths are stored in 32 bits, and the envelopes need room too.
        i32::try_from(payload.len()).map_err(|_| Error::BadRange)?;
        let mut parties: Vec<Scope> = fields.iter().map(|field| field.scope.clone()).collect();
        parties.sort_unstable();
        parties.dedup();

        let mut cut = Self { parties, layers: vec![Layer::default()] };
        let mut layer_of = BTreeMap::new();
        let mut open = vec![OpenValue { layer: 0, rest: 0..payload.len(), is_cut: true }];
        for Field { range, scope } in fields {
            while open.len() > 1 && open[open.len() - 1].rest.end <= range.start {
                cut.close(&mut open);
            }
            if range.is_empty() || range.end > open[open.len() - 1].rest.end {
                return Err(Error::BadRange);
            }
            let party = cut.parties.binary_search(&scope).expect("every scope is a party");
            let around = || open[1..].iter().filter(|value| value.is_cut);
            if around().any(|value| cut.layers[value.layer].party == party) {
                open.push(OpenValue { layer: 0, rest: range, is_cut: false });
                continue;
            }
            if around().count() == Self::MAX_NESTING {
                return Err(Error::NestedTooDeep);
            }
            let outer = open.iter_mut().rfind(|value| value.is_cut).expect("the payload is open");
            let layer = *layer_of
                .entry((outer.layer, party))
                .or_insert_with(|| cut.add_envelope(outer.layer, party));
            if layer > Self::MAX_ENVELOPES {
                return Err(Error::TooManyParties);
            }
            let number = cut.layers[layer].number;
            cut.layers[outer.layer].runs.push((outer.rest.start..range.start, number));
            outer.rest.start = range.end;
            open.push(OpenValue { layer, rest: range, is_cut: true });
        }
        while !open.is_empty() {
            cut.close(&mut open);
        }
        Ok(cut)
    }

    /// The scopes that have fields here, each once.
    pub fn parties(&self) -> &[Scope] {
        &self.parties
    }

    /// Appends the layout of `payload` to `out`.
    ///
    /// `seal` gets an index into [`Cut::parties`], a position that no other envelope of this record
    /// has, and a plaintext. It appends the envelope to its last argument.
    ///
    /// # Panics
    ///
    /// If `payload` is not as long as the one that the plan was made for.
    pub fn write(&self, payload: &[u8], out: &mut Vec<u8>, seal: &mut Seal<'_>) {
        let planned = self.layers[0].runs.last().map(|(run, _)| run.end);
        assert_eq!(Some(payload.len()), planned, "the cut was planned for another payload");
        out.push(VERSION);
        self.write_layer(&self.layers[0], &mut Vec::new(), payload, out, seal);
    }

    fn write_layer(
        &self,
        layer: &Layer,
        position: &mut Vec<u8>,
        payload: &[u8],
        out: &mut Vec<u8>,
        seal: &mut Seal<'_>,
    ) {
        const RUN_OVERHEAD: usize = size_of::<u32>() + size_of::<u16>();
        let runs_len: usize = layer.runs.iter().map(|(run, _)| run.len() + RUN_OVERHEAD).sum();
        out.reserve(size_of::<u16>() + runs_len);
        out.extend((layer.envelopes.len() as u16).to_be_bytes());
        let mut plaintext = Vec::new();
        for inner in layer.envelopes.iter().map(|&inner| &self.layers[inner]) {
            position.extend(inner.number.to_be_bytes());
            plaintext.clear();
            self.write_layer(inner, position, payload, &mut plaintext, seal);
            with_length(out, |out| seal(inner.party, position, &plaintext, out));
            position.truncate(position.len() - size_of::<u16>());
        }
        for (run, next) in &layer.runs {
            with_length(out, |out| out.extend_from_slice(&payload[run.clone()]));
            out.extend(next.to_be_bytes());
        }
    }

    fn add_envelope(&mut self, outer: usize, party: usize) -> usize {
        let layer = self.layers.len();
        self.layers[outer].envelopes.push(layer);
        let number = self.layers[outer].envelopes.len() as u16;
        self.layers.push(Layer { party, number, ..Layer::default() });
        layer
    }

    fn close(&mut self, open: &mut Vec<OpenValue>) {
        if let Some(OpenValue { layer, rest, is_cut: true }) = open.pop() {
            self.layers[layer].runs.push((rest, END_OF_VALUE));
        }
    }
}

type Seal<'a> = dyn FnMut(usize, &[u8], &[u8], &mut Vec<u8>) + 'a;

fn with_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len() + size_of::<u32>();
    out.resize(start, 0);
    write(out);
    let len = u32::try_from(out.len() - start).expect("the payload is under 2 GiB");
    out[start - size_of::<u32>()..start].copy_from_slice(&len.to_be_bytes());
}

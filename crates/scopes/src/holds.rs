//! Placing, releasing and listing legal holds.

use crate::rows::{self, tag};
use crate::{Act, Actor, Decision, Error, HoldId, LedgerEntry, Located, Reason, Scopes};
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Envelope, Place, random_bytes};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Key, KeyRange};
use shredlog_tenancy::{Kind, Scope, ScopeId, Timestamp};

const WHAT: &str = "a hold";

/// The numbers of a hold's entries in the ledger.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct HoldRow {
    pub(crate) placed: Option<u64>,
    pub(crate) released: Option<u64>,
}

impl HoldRow {
    pub(crate) fn key(id: HoldId) -> Key {
        rows::key(tag::HOLD, &[id.as_bytes()])
    }

    pub(crate) fn decode(stored: Option<&[u8]>) -> Result<Self, Error> {
        Ok(stored.map(|stored| row::decode(WHAT, stored)).transpose()?.unwrap_or_default())
    }

    pub(crate) fn is_active(self) -> bool {
        self.placed.is_some() && self.released.is_none()
    }
}

/// A legal hold. While it stands, nothing destroys its scope's data.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hold {
    /// What releases it.
    pub id: HoldId,
    /// The held scope's pseudonym.
    pub scope: ScopeId,
    /// The part of that scope's name before the colon.
    pub kind: Kind,
    /// The name that it was placed under, and why. `None` once the scope is erased.
    pub details: Option<(Scope, String)>,
    /// Who placed it, and when.
    pub placed: (Actor, Timestamp),
    /// Who released it, and when.
    pub released: Option<(Actor, Timestamp)>,
}

impl Scopes {
    /// Places a hold on `scope`, which was asked for as `name`. It answers once the register knows.
    ///
    /// The reason is sealed under the scope, so it may name the person. The actor is kept for good.
    pub async fn place_hold(
        &self,
        scope: ScopeId,
        name: &Scope,
        why: &Reason,
    ) -> Result<Hold, Error> {
        let (id, by) =
            (HoldId::from_bytes(random_bytes()), Reason::unstated_about(why.actor.clone(), name)?);
        let (by, details) = (&by, &row::encode(&(name.to_string(), why.text())));
        let choose = move |scope: Located| async move {
            let key = self.present_key(&scope).await?;
            let sealed = key.cipher().seal(place(&id), details);
            Ok(Some(self.decision(Act::Hold { id, sealed }, scope.life(name.kind()), by)))
        };
        self.act(scope, choose).await?;
        self.hold(id).await
    }

    /// Releases one hold. Releasing it again changes nothing.
    pub async fn release_hold(&self, id: HoldId, actor: Actor) -> Result<Hold, Error> {
        let (hold, by) = (&self.hold(id).await?, &Reason::unstated(actor)?);
        hold.details.iter().try_for_each(|(name, _)| by.check_hides(name))?;
        let choose = move |scope: Located| async move {
            let is_active = self.hold_row(id).await?.is_active();
            Ok(is_active.then(|| self.decision(Act::Release(id), scope.life(&hold.kind), by)))
        };
        self.act(hold.scope, choose).await?;
        self.hold(id).await
    }

    /// The holds that stand, or with `released` all that were ever placed, oldest first.
    pub async fn holds(&self, released: bool) -> Result<Vec<Hold>, Error> {
        let (mut range, mut rows) = (KeyRange::prefix(&[tag::HOLD]), Vec::new());
        while let page @ [_, ..] = &self.view().next_page(&mut range).await?[..] {
            for row in page {
                rows.extend(
                    Some(HoldRow::decode(Some(&row.value))?)
                        .filter(|it| released || it.is_active()),
                );
            }
        }
        rows.sort_by_key(|row| row.placed);
        let mut holds = Vec::with_capacity(rows.len());
        for rows in rows.chunks(Self::DECISIONS_PER_STEP) {
            holds.extend(self.describe_holds(rows).await?);
        }
        Ok(holds)
    }

    async fn hold_row(&self, id: HoldId) -> Result<HoldRow, Error> {
        HoldRow::decode(self.view().get_one(HoldRow::key(id)).await?.as_deref())
    }

    async fn hold(&self, id: HoldId) -> Result<Hold, Error> {
        let hold = self.describe_holds(&[self.hold_row(id).await?]).await?.pop();
        hold.ok_or_else(|| Error::NotFound("there is no hold with that id".into()))
    }

    /// Leaves out those that were never placed.
    async fn describe_holds(&self, rows: &[HoldRow]) -> Result<Vec<Hold>, Error> {
        let rows = Vec::from_iter(rows.iter().filter(|row| row.placed.is_some()));
        let seqs =
            rows.iter().flat_map(|row| row.placed).chain(rows.iter().flat_map(|row| row.released));
        let entries = self.ledger_entries(&Vec::from_iter(seqs)).await?;
        let (placings, releases) = entries.split_at(rows.len());
        let sealed = placings.iter().map(|entry| match &entry.decision().act {
            Act::Hold { id, sealed } => Ok((*id, Envelope::parse(sealed)?)),
            _ => Err(FormatError::Unreadable(WHAT).into()),
        });
        let (sealed, mut opener) = (sealed.collect::<Result<Vec<_>, Error>>()?, self.opener());
        let opened = opener.open_all(&sealed, |pass, (id, it)| pass.open(place(id), it)).await?;

        let (mut releases, mut holds) = (releases.iter(), Vec::with_capacity(rows.len()));
        for (((row, placing), (id, _)), opened) in rows.iter().zip(placings).zip(sealed).zip(opened)
        {
            let details = match opened {
                // A key that is lost must not hide the hold, or keep it from being released.
                Err(Error::Erased(_) | Error::KeyMissing { .. } | Error::KeyRetired { .. }) => None,
                opened => {
                    let (name, reason): (String, String) = row::decode(WHAT, &opened?)?;
                    Some((name.parse()?, reason))
                }
            };
            let (Decision { scope, kind, .. }, placed) = (placing.decision(), by_whom(placing));
            let released = row.released.and_then(|_| releases.next()).map(by_whom);
            holds.push(Hold { id, scope: *scope, kind: kind.clone(), details, placed, released });
        }
        Ok(holds)
    }
}

fn place(id: &HoldId) -> Place<'_> {
    Place::new("hold", id.as_bytes())
}

fn by_whom(entry: &LedgerEntry) -> (Actor, Timestamp) {
    (entry.decision().actor.clone(), entry.decision().at)
}

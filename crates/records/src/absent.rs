//! Records whose body was taken out of the store, and the note that is left in its place.

use crate::body::{self, Body, Read};
use crate::bundles::Bundles;
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Mac, NamingKey};
use shredlog_journal::{Problem, Record as Stored};
use shredlog_scopes::{Error, Opener, Removal, Scopes};
use shredlog_store::{FeedEntry, ObjectId, row};
use shredlog_tenancy::{Revision, ScopeId, Timestamp};
use std::borrow::Cow;

/// The most that one page takes from the archive, since a page of notes can stand for a gigabyte.
const FETCHED_LEN: usize = 4 << 20;

/// What became of a body.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Whereabouts {
    Reclaimed,
    Archived(ObjectId),
    Dropped(Timestamp),
}

impl Whereabouts {
    pub(crate) fn removal(self) -> Removal {
        match self {
            Self::Reclaimed => Removal::Reclaimed,
            Self::Archived(_) => Removal::Archived,
            Self::Dropped(_) => Removal::Dropped,
        }
    }
}

/// It is authenticated under the tenant's key, so that no damage can pass for an erasure.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Note {
    /// The life of the owner that the record was written in.
    pub(crate) life: (ScopeId, Revision),
    pub(crate) whereabouts: Whereabouts,
}

impl Note {
    fn mac(&self, naming: &NamingKey, record: &Stored) -> Mac {
        naming.mac("record/absent").with(record.hash()).with(row::encode(self))
    }

    /// The entry that holds `record` with this in place of its body.
    pub(crate) fn replace(&self, naming: &NamingKey, record: &Stored) -> FeedEntry {
        record.without_body(&row::encode(&(self, self.mac(naming, record).finish::<16>())))
    }

    /// `None` if the record has its body.
    pub(crate) fn of(naming: &NamingKey, record: &Stored) -> Option<Result<Self, Error>> {
        let read = |stored| {
            record.check_hash()?;
            let (note, tag): (Self, [u8; 16]) = row::decode("a removed body's note", stored)?;
            if note.mac(naming, record).matches(&tag) { Ok(note) } else { Err(unexplained(record)) }
        };
        record.absence().map(read)
    }
}

fn unexplained(record: &Stored) -> Error {
    Error::Damaged(record.finding(Problem::BodyMissing))
}

/// A record that is ready to be opened, or the answer for one that needs no opening.
pub(crate) enum Fetched<'a> {
    Whole(Cow<'a, Stored>),
    Answered(Box<Result<Read, Error>>),
}

/// Gives archived records their bodies, and answers for those that have none anywhere. It may stop
/// early, but not before the first.
pub(crate) async fn fetch<'a>(
    scopes: &Scopes,
    (opener, bundles): (&mut Opener, &mut Bundles),
    page: Vec<&'a Stored>,
) -> Result<Vec<Fetched<'a>>, Error> {
    let notes: Vec<_> = page.iter().map(|record| Note::of(scopes.naming(), record)).collect();
    if notes.iter().flatten().any(Result::is_err) {
        // What finishes a tenant's erasure may no longer have the key that notes are made with.
        scopes.check_tenant_live().await?;
    }
    opener.load_fences(notes.iter().flatten().flatten().map(|note| note.life.0).collect()).await?;
    let (mut fetched, mut len) = (Vec::with_capacity(page.len()), 0);
    for (record, note) in page.into_iter().zip(notes) {
        let Some(note) = note else {
            fetched.push(Fetched::Whole(Cow::Borrowed(record)));
            continue;
        };
        let found = async { fetch_one(scopes, (opener, bundles), record, note?).await }.await;
        let found = found.unwrap_or_else(|error| Fetched::Answered(Box::new(Err(error))));
        let is_last = match &found {
            Fetched::Whole(whole) => {
                len += whole.stored_len();
                len >= FETCHED_LEN
            }
            Fetched::Answered(answer) => answer.is_err(),
        };
        fetched.push(found);
        if is_last {
            break;
        }
    }
    Ok(fetched)
}

async fn fetch_one(
    scopes: &Scopes,
    (opener, bundles): (&mut Opener, &mut Bundles),
    record: &Stored,
    Note { life: life @ (owner, revision), whereabouts }: Note,
) -> Result<Fetched<'static>, Error> {
    let erased = opener.fence(owner).await?.check(owner, revision).err();
    let is_gone = body::is_sealed(record) || whereabouts == Whereabouts::Reclaimed;
    let body = match (erased.filter(|_| is_gone), whereabouts) {
        (Some(erased), _) => Body::Erased(erased),
        (None, Whereabouts::Dropped(at)) => Body::Dropped(at),
        // The fence may have been read before the erasure, and the record after the reclaiming.
        (None, Whereabouts::Reclaimed) => {
            let erased = scopes.opener().fence(owner).await?.check(owner, revision).err();
            Body::Erased(erased.ok_or_else(|| unexplained(record))?)
        }
        (None, Whereabouts::Archived(object)) => {
            return Ok(Fetched::Whole(Cow::Owned(bundles.whole(scopes, object, record).await?)));
        }
    };
    Ok(Fetched::Answered(Box::new(Ok(Read::new(record, life, body, Vec::new())))))
}

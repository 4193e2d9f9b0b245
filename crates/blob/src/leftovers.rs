//! Objects that no blob names: those being uploaded, and those being deleted.
//!
//! Each has a row from before its first part is written until after its last is gone. An upload
//! becomes a blob, or is given up, by a commit on that row, so only one of the two can happen.

use crate::Blobs;
use serde::{Deserialize, Serialize};
use shredlog_scopes::Error;
use shredlog_scopes::rows::{self, tag};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Key, KeyRange, ObjectId, Resend, Txn};
use shredlog_tenancy::Timestamp;
use std::time::Duration;

/// How often an upload that makes progress says so.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(60);

/// A part that is written once an object is a blob. A copy of the data that was taken during the
/// upload still lists it as one, and may share the objects.
pub(crate) const FINISHED_PART: u32 = u32::MAX;

pub(crate) fn swept() -> Error {
    Error::Refused("the upload stalled and was swept away; store it again".into())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Leftover {
    /// With the time when it was last heard of.
    Uploading(Timestamp),
    Doomed,
}

impl Leftover {
    pub(crate) fn key(object: ObjectId) -> Key {
        rows::key(tag::LEFTOVER, &[object.as_bytes()])
    }

    fn of(txn: &Txn, object: ObjectId) -> Result<Option<Self>, Error> {
        let stored = txn.get(&Self::key(object));
        Ok(stored.map(|stored| row::decode("an upload's row", stored)).transpose()?)
    }

    pub(crate) fn put(self, txn: &mut Txn, object: ObjectId) {
        txn.put(Self::key(object), row::encode(&self));
    }

    /// Fails if a sweep has given the upload up.
    pub(crate) fn check_uploading(txn: &Txn, object: ObjectId) -> Result<(), Error> {
        match Self::of(txn, object)? {
            Some(Self::Uploading(_)) => Ok(()),
            _ => Err(swept()),
        }
    }
}

impl Blobs {
    /// The shortest idle time that [`sweep`](Self::sweep) takes.
    pub const MIN_IDLE: Duration = Duration::from_secs(600);

    /// Deletes what is left of uploads that have made no progress for `idle`, and of expiries that
    /// were cut short. It counts them.
    pub async fn sweep(&self, idle: Duration) -> Result<u64, Error> {
        if idle < Self::MIN_IDLE {
            return Err(Error::invalid(
                "an upload counts as abandoned after 10 minutes at the least",
            ));
        }
        self.scopes.check_writable().await?;
        let cutoff = self.scopes.now().saturating_sub(idle).unwrap_or(Timestamp::MIN);
        let (mut range, mut swept) = (KeyRange::prefix(&[tag::LEFTOVER]), 0);
        while let rows @ [_, ..] = &self.scopes.view().next_page(&mut range).await?[..] {
            for row in rows {
                let object =
                    row.key.last_chunk().ok_or(FormatError::Unreadable("an upload's key"))?;
                swept += u64::from(self.discard(ObjectId::from_bytes(*object), cutoff).await?);
            }
        }
        Ok(swept)
    }

    /// Deletes an object, unless a blob names it or its upload was heard of after `cutoff`.
    pub(crate) async fn discard(&self, object: ObjectId, cutoff: Timestamp) -> Result<bool, Error> {
        self.check_location().await?;
        let is_finished = self.objects.read(self.name(object), FINISHED_PART).await?.is_some();
        let is_doomed = self.change_leftover(object, move |txn| match Leftover::of(txn, object)? {
            Some(Leftover::Uploading(_)) if is_finished => {
                txn.delete(Leftover::key(object));
                Ok(false)
            }
            Some(Leftover::Uploading(heard)) if heard <= cutoff => {
                Leftover::Doomed.put(txn, object);
                Ok(true)
            }
            other => Ok(other == Some(Leftover::Doomed)),
        });
        if !is_doomed.await? {
            return Ok(false);
        }
        self.shelf.delete(&self.scopes, object).await?;
        let forget = move |txn: &mut Txn| {
            txn.delete(Leftover::key(object));
            Ok(true)
        };
        self.change_leftover(object, forget).await
    }

    pub(crate) async fn change_leftover<T: Send + 'static>(
        &self,
        object: ObjectId,
        plan: impl FnMut(&mut Txn) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let committer = self.scopes.journal().committer();
        Ok(committer.transact_with(Resend::Once, vec![Leftover::key(object)], plan).await?.value)
    }
}

//! Rows that make an append land once.

use crate::append::Part;
use crate::{Appended, Error};
use serde::{Deserialize, Serialize};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, Committer, Key, KeyRange};
use shredlog_tenancy::Timestamp;

const TAG: u8 = b'I';

pub(crate) fn row_key(key: &[u8]) -> Key {
    [&[TAG], key].concat().into()
}

/// What an append with an idempotency key came to. It holds no hash of the payloads, which would
/// confirm a guess at them after an erasure.
#[derive(Serialize, Deserialize)]
pub(crate) struct Landed<'a> {
    at_microsecond: i64,
    /// Each part's stream, number of records, and version afterwards.
    #[serde(borrow)]
    parts: Vec<(&'a [u8], usize, u64)>,
}

impl<'a> Landed<'a> {
    pub(crate) fn encode(now: Timestamp, parts: &'a [Part], appended: &[Appended]) -> Bytes {
        let parts = parts.iter().zip(appended);
        let parts =
            parts.map(|(part, done)| (part.stream.as_bytes(), part.drafts.len(), done.version));
        row::encode(&Self { at_microsecond: now.as_microsecond(), parts: parts.collect() })
    }

    pub(crate) fn decode(row: &'a [u8]) -> Result<Self, FormatError> {
        row::decode("an idempotency key's row", row)
    }

    pub(crate) fn replay(&self, parts: &[Part]) -> Result<Vec<Appended>, Error> {
        let asked = parts.iter().map(|part| (part.stream.as_bytes(), part.drafts.len()));
        if !asked.eq(self.parts.iter().map(|&(stream, records, _)| (stream, records))) {
            return Err(Error::IdempotencyKeyReused);
        }
        Ok(self.parts.iter().map(|&(.., version)| Appended { version, replayed: true }).collect())
    }
}

/// Deletes the keys that were first used before `cutoff`, and counts them.
pub(crate) async fn forget(committer: &Committer, cutoff: Timestamp) -> Result<u64, Error> {
    let is_old = move |row: &[u8]| {
        Landed::decode(row).map(|landed| landed.at_microsecond < cutoff.as_microsecond())
    };
    let (mut range, mut forgotten) = (KeyRange::prefix(&[TAG]), 0);
    loop {
        let page = committer.latest().next_page(&mut range).await?;
        if page.is_empty() {
            return Ok(forgotten);
        }
        let keys: Vec<Key> = page.into_iter().map(|row| row.key).collect();
        let commit = committer.transact(keys.clone(), move |txn| {
            let mut deleted = 0;
            for key in &keys {
                if txn.get(key).map(is_old).transpose()? == Some(true) {
                    txn.delete(key.clone());
                    deleted += 1;
                }
            }
            Ok::<u64, Error>(deleted)
        });
        forgotten += commit.await?.value;
    }
}

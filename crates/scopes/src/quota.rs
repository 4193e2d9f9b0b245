//! A tenant's quota and its use. Both are one row, which each write changes in its own commit, so
//! the count is exact in any number of processes, and a write that fails has used nothing.

use crate::{Error, Scopes};
use serde::{Deserialize, Serialize};
use shredlog_store::{Key, Txn, row};
use shredlog_tenancy::{Period, Timestamp};

/// What a tenant may write. The default limits nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quota {
    /// The most streams that are neither closed nor erased.
    pub open_streams: Option<u64>,
    /// The most bytes of payloads and blobs in each period. A period starts with its first write.
    pub bytes: Option<(u64, Period)>,
}

impl Quota {
    /// Limits the open streams.
    pub fn with_open_streams(self, limit: u64) -> Self {
        Self { open_streams: Some(limit), ..self }
    }

    /// Limits the bytes in each period.
    pub fn with_bytes(self, limit: u64, per: Period) -> Self {
        Self { bytes: Some((limit, per)), ..self }
    }
}

/// The limit that a write would exceed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OverQuota {
    /// That on open streams.
    #[error("the tenant's quota of {limit} open streams is used up; close or erase some")]
    OpenStreams {
        /// How many may be open.
        limit: u64,
    },
    /// That on bytes.
    #[error("this is over the tenant's quota of {limit} bytes in {per}, of which {left} are left")]
    Bytes {
        /// How many may be written in a period.
        limit: u64,
        /// The period.
        per: Period,
        /// How many may still be written in this one.
        left: u64,
        /// When the next begins, if the write would fit then.
        retry_at: Option<Timestamp>,
    },
}

/// A quota, and what is used of it. A tenant with no quota has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Meter {
    /// The limits.
    pub quota: Quota,
    /// The open streams, and those that were erased since they were last counted.
    pub open_streams: i64,
    /// The ledger's length when they were last counted. `None` until they have been.
    pub counted_at: Option<u64>,
    /// Drawn anew with each count, so that of two that race only one applies.
    pub turn: u64,
    /// When the last period began, and the bytes written since.
    period: Option<(Timestamp, u64)>,
}

impl Meter {
    /// Its row, which every [write](Scopes::write) may read.
    pub const KEY: Key = Key::from_static(b"u");

    /// `None` for an absent row.
    pub fn decode(stored: Option<&[u8]>) -> Result<Option<Self>, Error> {
        Ok(stored.map(|stored| row::decode("the tenant's quota", stored)).transpose()?)
    }

    /// Changes the row, if there is one.
    pub fn update(
        txn: &mut Txn,
        change: impl FnOnce(&mut Self) -> Result<(), OverQuota>,
    ) -> Result<(), Error> {
        let Some(before) = Self::decode(txn.get(&Self::KEY))? else { return Ok(()) };
        let mut meter = before.clone();
        change(&mut meter)?;
        if meter != before {
            txn.put(Self::KEY, row::encode(&meter));
        }
        Ok(())
    }

    /// Takes one more stream. Until the streams are counted, there is no room for any.
    pub fn open_stream(&mut self) -> Result<(), OverQuota> {
        let Some(limit) = self.quota.open_streams else { return Ok(()) };
        self.open_streams += 1;
        match self.counted_at.is_some() && self.open_streams.unsigned_abs() <= limit {
            true => Ok(()),
            false => Err(OverQuota::OpenStreams { limit }),
        }
    }

    /// The bytes of the period that runs at `now`, and its end.
    pub fn written(&self, now: Timestamp) -> Option<(u64, Timestamp)> {
        let ((_, per), (start, bytes)) = self.quota.bytes.zip(self.period)?;
        Some((bytes, per.after(start))).filter(|(_, end)| now < *end)
    }

    /// Takes `len` more bytes.
    pub fn write(&mut self, len: u64, now: Timestamp) -> Result<(), OverQuota> {
        let Some((limit, per)) = self.quota.bytes else { return Ok(()) };
        let (start, written) = self.written(now).and(self.period).unwrap_or((now, 0));
        let left = limit.saturating_sub(written);
        if len > left {
            let retry_at = (len <= limit).then(|| per.after(start));
            return Err(OverQuota::Bytes { limit, per, left, retry_at });
        }
        self.period = Some((start, written + len));
        Ok(())
    }
}

impl Scopes {
    /// The tenant's quota and its use, if it has one.
    pub async fn meter(&self) -> Result<Option<Meter>, Error> {
        Meter::decode(self.view().get_one(Meter::KEY).await?.as_deref())
    }
}

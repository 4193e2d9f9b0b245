//! Where a stream's records are in the feed.
//!
//! Records are stored once, in feed order, because ascending writes are several times cheaper than
//! scattered ones. A stream's head row lists the feed positions of its newest records, and every
//! [`RUNS_PER_ROW`] runs of positions move from there to an index row.

use crate::record::NO_HASH;
use crate::{Hash, StreamId};
use serde::{Deserialize, Serialize};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Key, Stamp, Txn};
use std::ops::Range;

pub(crate) const HEAD_TAG: u8 = b'H';
pub(crate) const INDEX_TAG: u8 = b'X';
pub(crate) const RUNS_PER_ROW: usize = 16;

const HEAD: &str = "a stream's head";
const INDEX: &str = "a stream's index";

/// The feed positions of consecutive records of one stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    /// The number of the last record.
    pub(crate) last_seq: u64,
    /// Runs of positions, each as its distance from the end of the one before, and its length.
    settled: Vec<(u64, u64)>,
    /// Runs of the commit that wrote the row, each as its offset from the stamp, and its length.
    fresh: Vec<(u64, u64)>,
}

impl Extent {
    /// Turns the offsets of the row's own commit into positions, if the row is well-formed.
    fn settle(mut self, stamp: Stamp) -> Option<Self> {
        let Stamp::At(first_position) = stamp else { return Some(self) };
        let (mut end, mut records) = (0u64, 0u64);
        for &(gap, len) in &self.settled {
            (end, records) = (end.checked_add(gap)?.checked_add(len)?, records.checked_add(len)?);
        }
        for (offset, len) in self.fresh.drain(..) {
            let start = first_position.checked_add(offset)?;
            self.settled.push((start.checked_sub(end)?, len));
            (end, records) = (start.checked_add(len)?, records.checked_add(len)?);
        }
        (records <= self.last_seq && self.last_seq < u64::MAX).then_some(self)
    }

    pub(crate) fn decode(stored: &[u8]) -> Result<Self, FormatError> {
        let (value, stamp) = Stamp::split(stored).ok_or(FormatError::Unreadable(INDEX))?;
        let extent: Self = row::decode(INDEX, value)?;
        extent.settle(Stamp::At(stamp)).ok_or(FormatError::Unreadable(INDEX))
    }

    pub(crate) fn first_seq(&self) -> u64 {
        self.last_seq + 1 - self.settled.iter().map(|(_, len)| len).sum::<u64>()
    }

    /// Each run's first record number, with the run's positions.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (u64, Range<u64>)> {
        self.settled.iter().scan((self.first_seq(), 0), |(seq, end), &(gap, len)| {
            let run = (*seq, *end + gap..*end + gap + len);
            (*seq, *end) = (*seq + len, run.1.end);
            Some(run)
        })
    }
}

/// The end of a stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub(crate) hash: Hash,
    pub(crate) newest: Extent,
    pub(crate) base: u64,
}

impl Head {
    /// The key of a stream's head row, for a caller that reads it together with rows of its own.
    pub fn key(stream: StreamId) -> Key {
        stream.key(HEAD_TAG, &[])
    }

    /// Decodes the row at [`key`](Self::key). An absent row is an empty stream.
    pub fn decode(stored: Option<&[u8]>) -> Result<Self, FormatError> {
        let stamped = |stored| Stamp::split(stored).unwrap_or_default();
        Self::from_stamped(stored.map(stamped).map(|(value, stamp)| (value, Stamp::At(stamp))))
    }

    /// The number of the last record, or 0.
    pub fn version(&self) -> u64 {
        self.newest.last_seq
    }

    /// For a fork, the number of its [first record](crate::BodyKind::FORK).
    pub fn forked_at(&self) -> Option<u64> {
        (self.base > 0).then_some(self.base)
    }

    /// What a fork's first record is appended to, if the last shared record has `seq` and `hash`.
    pub(crate) fn forking(seq: u64, hash: Hash) -> Self {
        Self {
            hash,
            newest: Extent { last_seq: seq.saturating_sub(1), ..Extent::default() },
            base: seq,
        }
    }

    /// The hash of the last record, or zeros.
    pub fn hash(&self) -> &Hash {
        &self.hash
    }

    pub(crate) fn from_stamped(row: Option<(&[u8], Stamp)>) -> Result<Self, FormatError> {
        let Some((value, stamp)) = row else {
            return Ok(Self { hash: NO_HASH, ..Self::default() });
        };
        let Self { hash, newest, base } = row::decode(HEAD, value)?;
        Ok(Self { hash, base, newest: newest.settle(stamp).ok_or(FormatError::Unreadable(HEAD))? })
    }

    /// Notes the next record, at `offset` among this commit's feed entries.
    pub(crate) fn advance(&mut self, offset: u64, hash: Hash) {
        self.hash = hash;
        self.newest.last_seq += 1;
        match self.newest.fresh.last_mut() {
            Some((start, len)) if *start + *len == offset => *len += 1,
            _ => self.newest.fresh.push((offset, 1)),
        }
    }

    pub(crate) fn save(mut self, stream: StreamId, key: Key, txn: &mut Txn) {
        let last_seq = self.version();
        if self.newest.settled.len() + self.newest.fresh.len() >= RUNS_PER_ROW {
            txn.put_stamped(index_key(stream, last_seq), row::encode(&self.newest));
            self.newest = Extent { last_seq, ..Extent::default() };
        }
        txn.put_stamped(key, row::encode(&self));
    }
}

/// Index rows are keyed by their last record, so the first row at or after a number covers it.
pub(crate) fn index_key(stream: StreamId, seq: u64) -> Key {
    stream.key(INDEX_TAG, &seq.to_be_bytes())
}

use crate::{FeedEntry, Key};
use bytes::Bytes;
use std::fmt;

/// One commit. If every check holds, all of it is applied; otherwise none of it is.
#[derive(Clone, Default)]
pub struct Batch {
    /// Compared with the state before this commit.
    pub checks: Vec<Check>,
    /// No key appears twice.
    pub writes: Vec<Write>,
    /// Added to the end of the tenant's feed, in this order.
    pub feed: Vec<Bytes>,
    /// New values for entries that the feed had before this commit, in ascending order of position.
    /// This is how a record's body is taken out, or put back.
    pub rewrites: Vec<FeedEntry>,
}

impl Batch {
    /// Whether the batch only checks, so that nothing needs to be made durable.
    pub fn is_read_only(&self) -> bool {
        self.writes.is_empty() && self.feed.is_empty() && self.rewrites.is_empty()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("checks", &self.checks.len())
            .field("writes", &self.writes.len())
            .field("feed", &self.feed.len())
            .field("rewrites", &self.rewrites.len())
            .finish()
    }
}

/// Holds if the row has exactly this value, or is absent where the value is `None`.
#[derive(Clone, Debug)]
pub struct Check {
    /// The row.
    pub key: Key,
    /// An empty value is not an absent one.
    pub expected: Option<Bytes>,
}

/// A change to one row.
#[derive(Clone, Debug)]
pub struct Write {
    /// The row.
    pub key: Key,
    /// What happens to it.
    pub change: Change,
}

/// What a commit does to a row.
#[derive(Clone, Debug)]
pub enum Change {
    /// Stores the value.
    Put(Bytes),
    /// Stores the value followed by the commit's `first_position` as 8 big-endian bytes. This lets
    /// a row point at feed entries that are numbered in the same commit.
    PutStamped(Bytes),
    /// Removes the row, if there is one.
    Delete,
}

impl Change {
    /// The row's value after a commit whose feed entries start at `first_position`.
    pub fn value_at(&self, first_position: u64) -> Option<Bytes> {
        match self {
            Self::Put(value) => Some(value.clone()),
            Self::PutStamped(value) => {
                Some([&value[..], &first_position.to_be_bytes()].concat().into())
            }
            Self::Delete => None,
        }
    }
}

/// A store's answer to a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The batch is durable.
    Applied {
        /// One more than the length of the feed before this commit, even if it adds no entry.
        first_position: u64,
    },
    /// Nothing was changed.
    Refused {
        /// The index of every check that failed, in ascending order.
        failed: Vec<usize>,
    },
}

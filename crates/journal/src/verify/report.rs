use crate::StreamId;
use std::fmt;

/// What [`Journal::verify`](crate::Journal::verify) found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verification {
    /// How many records the feed holds.
    pub records: u64,
    /// How many streams there are.
    pub streams: u64,
    /// How many of the records have had their body reclaimed, archived or dropped, as the ledger
    /// says. Their hashes were checked, and their bodies were not.
    pub absent: u64,
    /// The first findings in feed order, up to [`MAX_FINDINGS`](Self::MAX_FINDINGS). One change
    /// can cause several.
    pub findings: Vec<Finding>,
}

impl Verification {
    /// The most findings that are kept.
    pub const MAX_FINDINGS: usize = 100;
    /// What verification cannot see without a checkpoint that was kept elsewhere.
    pub const NOT_CHECKED: [&str; 2] =
        ["whether the newest records were cut off", "whether history was rewritten consistently"];

    /// Whether nothing was found.
    pub fn is_intact(&self) -> bool {
        self.findings.is_empty()
    }

    pub(crate) fn add(&mut self, finding: Finding) {
        // Findings about a whole stream have no position, and go last.
        let order = |finding: &Finding| finding.position.unwrap_or(u64::MAX);
        let index = self.findings.partition_point(|kept| order(kept) <= order(&finding));
        if index < Self::MAX_FINDINGS {
            self.findings.insert(index, finding);
            self.findings.truncate(Self::MAX_FINDINGS);
        }
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.findings.first() {
            Some(first) => write!(f, "The chain is broken: {first}.")?,
            None => write!(
                f,
                "The chain holds (records: {}, streams: {}).",
                self.records, self.streams
            )?,
        }
        let [cut_off, rewritten] = Self::NOT_CHECKED;
        write!(f, " Without a checkpoint this cannot tell {cut_off}, or {rewritten}.")
    }
}

/// One thing that is wrong, with as much of its place as is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub problem: Problem,
    /// Where in the feed.
    pub position: Option<u64>,
    /// Which stream, and which record of it.
    pub record: Option<(StreamId, u64)>,
}

impl Finding {
    pub(crate) fn new(problem: Problem) -> Self {
        Self { problem, position: None, record: None }
    }

    pub(crate) fn at(self, position: u64) -> Self {
        Self { position: Some(position), ..self }
    }

    pub(crate) fn of(self, stream: StreamId, seq: u64) -> Self {
        Self { record: Some((stream, seq)), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.record {
            Some((stream, seq)) => write!(f, "record {seq} of stream {stream}")?,
            None => f.write_str("the record")?,
        }
        if let Some(position) = self.position {
            write!(f, " at feed position {position}")?;
        }
        write!(f, " {}", self.problem)
    }
}

/// What can be wrong with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// Its bytes do not match its hash, or its hash is not the one that the chain names.
    #[error("was changed")]
    Changed,
    /// It is not where the feed or its stream says that it is.
    #[error("is missing")]
    Removed,
    /// Its body was taken out, and nothing accounts for that.
    #[error("has lost its body, and the ledger does not say why")]
    BodyMissing,
    /// It does not have the next number of its stream.
    #[error("is out of order: it was moved or inserted, or a record before it is missing")]
    OutOfOrder,
    /// Its stream has no head, or a head that ends before it.
    #[error("is unknown to its stream: it was inserted, or the stream's head was removed")]
    Unlisted,
    /// Its stream's index is unreadable or points elsewhere.
    #[error("is not where its stream's index says")]
    Index,
    /// It does not have the shape of a record.
    #[error("is unreadable")]
    Unreadable,
    /// It has a format version that this release does not read.
    #[error(
        "has format version {0} and this release reads version {current}; \
         this is no erasure, and a newer release may read it",
        current = shredlog_store::row::VERSION
    )]
    UnknownVersion(u8),
}

//! Proofs as text, and checking them with nothing but a public key.

use crate::Checkpoint;
use crate::checkpoint::tidy;
use base64::prelude::{BASE64_STANDARD, Engine};
use shredlog_journal::{Record, StreamId};
use shredlog_scopes::{Error, PublicKey};
use shredlog_store::FeedEntry;
use shredlog_tenancy::Timestamp;
use std::fmt;
use std::str::FromStr;
use tlog_tiles::Hash;

const INCLUSION: &str = "c2sp.org/tlog-proof@v1";
/// No tree is deep enough for more.
const MAX_HASHES: usize = 128;

/// Shows that a checkpoint covers one record. It holds the record's header, and nothing of its body.
///
/// It prints as <https://c2sp.org/tlog-proof>.
#[derive(Clone, Debug, PartialEq)]
pub struct InclusionProof {
    /// The record as the feed would hold it without its body.
    pub(crate) record: FeedEntry,
    pub(crate) path: Vec<Hash>,
    pub(crate) checkpoint: Checkpoint,
}

/// What an [`InclusionProof`] shows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProvenRecord {
    /// Its place in the feed.
    pub position: u64,
    /// Its stream's pseudonym.
    pub stream: StreamId,
    /// Its number in that stream.
    pub seq: u64,
    /// Its time.
    pub time: Timestamp,
    /// The name of its type.
    pub type_name: String,
    /// Its hash, in hex.
    pub hash: String,
}

fn does_not_hold<E>(_: E) -> Error {
    Error::Unsound("the proof does not hold".into())
}

impl InclusionProof {
    /// The checkpoint that it leads to.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// The record, if the holder of `key` signed a tree that has it.
    pub fn check(&self, key: &PublicKey) -> Result<ProvenRecord, Error> {
        self.checkpoint.check(key)?;
        let record = Record::parse(self.record.clone()).map_err(does_not_hold)?;
        record.check_hash().map_err(does_not_hold)?;
        // No hash covers a note, so a proof may carry none.
        record.absence().filter(|note| note.is_empty()).ok_or_else(|| does_not_hold(()))?;
        let (size, root) = (self.checkpoint.size(), self.checkpoint.root);
        let (position, leaf) = (record.position(), tlog_tiles::record_hash(record.hash()));
        tlog_tiles::check_record(&self.path, size, root, position - 1, leaf)
            .map_err(does_not_hold)?;
        let (stream, seq, time) = (record.stream(), record.seq(), record.time());
        let (type_name, hash) = (record.type_name().into(), hex::encode(record.hash()));
        Ok(ProvenRecord { position, stream, seq, time, type_name, hash })
    }
}

/// Shows that a checkpoint only adds records to an earlier one, which the checker has kept.
///
/// It prints as the body of a request to a <https://c2sp.org/tlog-witness>.
#[derive(Clone, Debug, PartialEq)]
pub struct ConsistencyProof {
    pub(crate) old_size: u64,
    pub(crate) path: Vec<Hash>,
    pub(crate) checkpoint: Checkpoint,
}

impl ConsistencyProof {
    /// The later checkpoint.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// Fails unless the holder of `key` signed both, and the later starts with all of `earlier`.
    pub fn check(&self, earlier: &Checkpoint, key: &PublicKey) -> Result<(), Error> {
        let Self { old_size, path, checkpoint: later } = self;
        earlier.check(key).and(later.check(key))?;
        if earlier.size() != *old_size {
            return Err(Error::Unsound(format!(
                "the proof starts from {old_size} records, and the earlier checkpoint has {}",
                earlier.size()
            )));
        }
        if *old_size == 0 {
            return if path.is_empty() { Ok(()) } else { Err(does_not_hold(())) };
        }
        tlog_tiles::check_tree(path, later.size(), later.root, *old_size, earlier.root)
            .map_err(does_not_hold)
    }
}

fn write_tail(f: &mut fmt::Formatter<'_>, path: &[Hash], checkpoint: &Checkpoint) -> fmt::Result {
    path.iter().try_for_each(|hash| writeln!(f, "{hash}"))?;
    write!(f, "\n{checkpoint}")
}

impl fmt::Display for InclusionProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (extra, index) = (BASE64_STANDARD.encode(&self.record.value), self.record.position - 1);
        writeln!(f, "{INCLUSION}\nextra {extra}\nindex {index}")?;
        write_tail(f, &self.path, &self.checkpoint)
    }
}

impl fmt::Display for ConsistencyProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "old {}", self.old_size)?;
        write_tail(f, &self.path, &self.checkpoint)
    }
}

/// A proof that was read from text, and is yet to be checked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Proof {
    /// Of one record.
    Inclusion(InclusionProof),
    /// Of two checkpoints.
    Consistency(ConsistencyProof),
}

impl Proof {
    fn parse(text: &str) -> Option<Self> {
        let (head, checkpoint) = text.split_once("\n\n")?;
        let (mut lines, checkpoint) = (head.lines(), checkpoint.parse().ok()?);
        let mut field = |name: &str| lines.next()?.strip_prefix(name);
        let path = |lines: std::str::Lines<'_>| {
            let hashes = lines.take(MAX_HASHES).map(|line| Hash::parse_hash(line).ok());
            hashes.collect::<Option<Vec<_>>>()
        };
        if head.starts_with("old ") {
            let old_size = field("old ")?.parse().ok()?;
            let path = path(lines)?;
            return Some(Self::Consistency(ConsistencyProof { old_size, path, checkpoint }));
        }
        field(INCLUSION).filter(|rest| rest.is_empty())?;
        let value = BASE64_STANDARD.decode(field("extra ")?).ok()?.into();
        let position = field("index ")?.parse::<u64>().ok()?.checked_add(1)?;
        let (record, path) = (FeedEntry { position, value }, path(lines)?);
        Some(Self::Inclusion(InclusionProof { record, path, checkpoint }))
    }
}

impl FromStr for Proof {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = tidy(text);
        Self::parse(&text).ok_or_else(|| {
            match text.starts_with(INCLUSION) || text.starts_with("old ") {
                true => Error::Unsound("the proof is unreadable: it was damaged or altered".into()),
                false => Error::invalid("this is not a proof"),
            }
        })
    }
}

//! Following some streams' chains, and comparing them with their rows.

use crate::index::Extent;
use crate::record::NO_HASH;
use crate::{BodyKind, Finding, Hash, Head, Problem, Record, StreamId, Verification};
use foldhash::HashMap;
use shredlog_store::Row;
use std::hash::{BuildHasher, RandomState};

/// A record without its body.
pub(super) struct Link {
    position: u64,
    pub(super) stream: StreamId,
    seq: u64,
    previous: Hash,
    hash: Hash,
    matches_hash: bool,
    starts_fork: bool,
}

impl Link {
    pub(super) const LEN: usize = 2 * (8 + size_of::<Hash>()) + 3 + StreamId::MAX_LEN;

    pub(super) fn of(record: &Record) -> Self {
        Self {
            position: record.position(),
            stream: record.stream(),
            seq: record.seq(),
            previous: *record.previous_hash(),
            hash: *record.hash(),
            matches_hash: record.check_hash().is_ok(),
            starts_fork: record.kind() == BodyKind::FORK,
        }
    }

    /// For a temporary file.
    pub(super) fn to_bytes(&self) -> [u8; Self::LEN] {
        let (mut bytes, id) = ([0; Self::LEN], self.stream.as_bytes());
        let numbers = [self.position, self.seq].map(u64::to_ne_bytes);
        let flags = [u8::from(self.matches_hash), self.starts_fork.into(), id.len() as u8];
        let parts = [numbers.as_flattened(), &self.previous, &self.hash, &flags, id];
        bytes.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, from)| *to = *from);
        bytes
    }

    pub(super) fn from_bytes(bytes: &[u8; Self::LEN]) -> Option<Self> {
        let ((position, rest), number) = (bytes.split_first_chunk()?, u64::from_ne_bytes);
        let (seq, rest) = rest.split_first_chunk()?;
        let (&previous, rest) = rest.split_first_chunk()?;
        let (&hash, rest) = rest.split_first_chunk()?;
        let (&[matches_hash, starts_fork, id_len], id) = rest.split_first_chunk()?;
        let stream = StreamId::from_slice(id.get(..id_len.into())?)?;
        let (position, seq) = (number(*position), number(*seq));
        let (matches_hash, starts_fork) = (matches_hash == 1, starts_fork == 1);
        Some(Self { position, stream, seq, previous, hash, matches_hash, starts_fork })
    }
}

#[derive(Default)]
struct Chain {
    /// For a fork, the number of its first record.
    base: u64,
    seq: u64,
    position: u64,
    hash: Hash,
    /// The sum of a keyed hash of each record's number and position, less the same for the index.
    balance: u64,
}

pub(super) struct Chains<'a> {
    chains: HashMap<StreamId, Chain>,
    hasher: RandomState,
    pub(super) report: &'a mut Verification,
}

impl<'a> Chains<'a> {
    pub(super) fn new(streams: usize, report: &'a mut Verification) -> Self {
        let chains = HashMap::with_capacity_and_hasher(streams, Default::default());
        Self { chains, hasher: RandomState::new(), report }
    }

    pub(super) fn follow(&mut self, link: Link) {
        let chain = self.chains.entry(link.stream).or_default();
        let here = |problem| Finding::new(problem).at(link.position).of(link.stream, link.seq);
        if link.starts_fork && chain.seq == 0 {
            (chain.base, chain.seq, chain.hash) =
                (link.seq, link.seq.saturating_sub(1), link.previous);
        }
        if !link.matches_hash {
            self.report.add(here(Problem::Changed));
        } else if Some(link.seq) != chain.seq.checked_add(1) {
            self.report.add(here(Problem::OutOfOrder));
        } else if link.previous != chain.hash {
            self.report.add(match chain.hash {
                NO_HASH => here(Problem::Changed),
                _ => Finding::new(Problem::Changed).at(chain.position).of(link.stream, chain.seq),
            });
        }
        let weight = self.hasher.hash_one((link.seq, link.position));
        let balance = chain.balance.wrapping_add(weight);
        *chain =
            Chain { seq: link.seq, position: link.position, hash: link.hash, balance, ..*chain };
    }

    /// The stream of an index or head row.
    fn stream_of<'r>(&mut self, row: &'r Row) -> Option<(StreamId, &'r [u8])> {
        let parsed = StreamId::from_key(&row.key);
        if parsed.is_none() {
            self.report.add(Finding::new(Problem::Index));
        }
        parsed
    }

    fn subtract(&mut self, stream: StreamId, extent: &Extent) {
        let Some(chain) = self.chains.get_mut(&stream) else { return };
        for (first_seq, run) in extent.runs() {
            let in_feed = run.start..run.end.min(self.report.records + 1);
            for record in (first_seq..=chain.seq).zip(in_feed) {
                chain.balance = chain.balance.wrapping_sub(self.hasher.hash_one(record));
            }
        }
    }

    pub(super) fn index_row(&mut self, row: &Row) {
        let Some((stream, last_seq)) = self.stream_of(row) else { return };
        let listed = self.chains.get(&stream).map_or(0, |chain| chain.seq);
        match Extent::decode(&row.value) {
            Ok(extent) if extent.last_seq > listed => {
                self.report.add(Finding::new(Problem::Removed).of(stream, listed + 1));
            }
            Ok(extent) if extent.last_seq.to_be_bytes() == last_seq => {
                self.subtract(stream, &extent)
            }
            _ => self.report.add(Finding::new(Problem::Index).of(stream, listed)),
        }
    }

    pub(super) fn head_row(&mut self, row: &Row) {
        let Some((stream, [])) = self.stream_of(row) else { return };
        let head = Head::decode(Some(&row.value));
        if let Ok(head) = &head {
            self.subtract(stream, &head.newest);
        }
        let chain = self.chains.remove(&stream).unwrap_or_default();
        let of = |problem, seq| Finding::new(problem).of(stream, seq);
        self.report.add(match head {
            Ok(head) if head.version() > chain.seq => of(Problem::Removed, chain.seq + 1),
            Ok(head) if head.version() < chain.seq => {
                of(Problem::Unlisted, chain.seq).at(chain.position)
            }
            Ok(head) if head.hash != chain.hash => {
                of(Problem::Changed, chain.seq).at(chain.position)
            }
            Ok(head) if chain.balance == 0 && head.base == chain.base => return,
            _ => of(Problem::Index, chain.seq),
        });
    }

    /// The chains that are left have no head.
    pub(super) fn finish(self) {
        for (stream, chain) in self.chains {
            self.report
                .add(Finding::new(Problem::Unlisted).at(chain.position).of(stream, chain.seq));
        }
    }
}

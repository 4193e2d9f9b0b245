//! Walks the feed once, following every chain, and then compares each chain's end with its head
//! and index rows.

mod absences;
mod report;

pub use absences::Excuse;
pub use report::{Finding, Problem, Verification};

use crate::index::{Extent, HEAD_TAG, INDEX_TAG};
use crate::record::NO_HASH;
use crate::{BodyKind, Error, Hash, Head, Record, StreamId};
use absences::{Absences, Excuser};
use foldhash::HashMap;
use futures_util::stream::{self, StreamExt};
use shredlog_store::{BackendError, Direction, KeyRange, Limit, Row, View};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

/// Bounds memory to about 100 MiB. More streams than this take several walks of the feed.
pub(crate) const STREAMS_PER_PASS: u64 = 800_000;
/// How many stretches of the feed are read and hashed at the same time.
const STRETCHES_IN_FLIGHT: usize = 8;

pub(crate) async fn verify(
    view: Arc<dyn View>,
    streams_per_pass: u64,
    excuse: Excuser<'_>,
) -> Result<Verification, Error> {
    let mut report = Verification { records: view.feed_len().await?, ..Default::default() };
    each_row(&*view, HEAD_TAG, |_| report.streams += 1).await?;
    let (passes, hasher) = (report.streams.div_ceil(streams_per_pass).max(1), RandomState::new());
    for number in 0..passes {
        let share = Share { number, of: passes, hasher: hasher.clone() };
        let mut pass = Pass { share, chains: HashMap::default(), report: &mut report };
        pass.walk_feed(&view, excuse).await?;
        each_row(&*view, INDEX_TAG, |row| pass.index_row(row)).await?;
        each_row(&*view, HEAD_TAG, |row| pass.head_row(row)).await?;
        pass.finish();
    }
    Ok(report)
}

async fn each_row(view: &dyn View, tag: u8, mut visit: impl FnMut(&Row)) -> Result<(), Error> {
    let mut range = KeyRange::prefix(&[tag]);
    loop {
        let rows = view.next_page(&mut range).await?;
        if rows.is_empty() {
            return Ok(());
        }
        rows.iter().for_each(&mut visit);
    }
}

/// The streams that one pass follows.
#[derive(Clone)]
struct Share {
    number: u64,
    of: u64,
    hasher: RandomState,
}

impl Share {
    fn has(&self, stream: StreamId) -> bool {
        self.of == 1 || self.hasher.hash_one(stream) % self.of == self.number
    }

    /// Whether this pass reports what belongs to no stream.
    fn is_first(&self) -> bool {
        self.number == 0
    }
}

/// A record without its body.
struct Link {
    position: u64,
    stream: StreamId,
    seq: u64,
    previous: Hash,
    hash: Hash,
    matches_hash: bool,
    starts_fork: bool,
}

impl Link {
    fn of(record: &Record) -> Self {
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

struct Pass<'a> {
    share: Share,
    chains: HashMap<StreamId, Chain>,
    report: &'a mut Verification,
}

impl Pass<'_> {
    async fn walk_feed(&mut self, view: &Arc<dyn View>, excuse: Excuser<'_>) -> Result<(), Error> {
        let (end, len, share) = (self.report.records + 1, Limit::PAGE.items, self.share.clone());
        let (mut start, mut absences) = (1, Absences::default());
        // A damaged store can claim any length, so a long gap is jumped rather than walked.
        while let Some(first) = first_position(&**view, start..end).await? {
            if first > start && share.is_first() {
                self.report.add(Finding::new(Problem::Removed).at(start));
            }
            let starts = (first..end).step_by(len);
            let mut stretches = stream::iter(starts)
                .map(|start| start..end.min(start.saturating_add(len as u64)))
                .map(|positions| tokio::spawn(read_stretch(view.clone(), positions, share.clone())))
                .buffered(STRETCHES_IN_FLIGHT);
            while let Some(stretch) = stretches.next().await {
                let stretch = stretch.map_err(BackendError::unavailable)??;
                if stretch.is_gap {
                    break;
                }
                start = stretch.end;
                stretch.findings.into_iter().for_each(|finding| self.report.add(finding));
                stretch.links.into_iter().for_each(|link| self.follow(link));
                absences.found.extend(stretch.absent);
                for record in stretch.signed {
                    excuse(&record).into_iter().for_each(|it| absences.note(it, record.position()));
                }
            }
        }
        if share.is_first() {
            absences.report(self.report);
        }
        Ok(())
    }

    fn follow(&mut self, link: Link) {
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
        let weight = self.share.hasher.hash_one((link.seq, link.position));
        let balance = chain.balance.wrapping_add(weight);
        *chain =
            Chain { seq: link.seq, position: link.position, hash: link.hash, balance, ..*chain };
    }

    /// The stream of an index or head row, if this pass follows it.
    fn stream_of<'r>(&mut self, row: &'r Row) -> Option<(StreamId, &'r [u8])> {
        let parsed = StreamId::from_key(&row.key);
        if parsed.is_none() && self.share.is_first() {
            self.report.add(Finding::new(Problem::Index));
        }
        parsed.filter(|(stream, _)| self.share.has(*stream))
    }

    fn subtract(&mut self, stream: StreamId, extent: &Extent) {
        let Some(chain) = self.chains.get_mut(&stream) else { return };
        for (first_seq, run) in extent.runs() {
            let in_feed = run.start..run.end.min(self.report.records + 1);
            for record in (first_seq..=chain.seq).zip(in_feed) {
                chain.balance = chain.balance.wrapping_sub(self.share.hasher.hash_one(record));
            }
        }
    }

    fn index_row(&mut self, row: &Row) {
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

    fn head_row(&mut self, row: &Row) {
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
    fn finish(self) {
        for (stream, chain) in self.chains {
            self.report
                .add(Finding::new(Problem::Unlisted).at(chain.position).of(stream, chain.seq));
        }
    }
}

async fn first_position(view: &dyn View, within: Range<u64>) -> Result<Option<u64>, Error> {
    if within.is_empty() {
        return Ok(None);
    }
    let first = view.feed(&[within], Direction::Forward, Limit::items(1)).await?;
    Ok(first.first().map(|entry| entry.position))
}

/// What can be learnt from some feed positions without the rest.
struct Stretch {
    end: u64,
    is_gap: bool,
    links: Vec<Link>,
    findings: Vec<Finding>,
    /// The positions of records with no body, and the records that may account for such.
    absent: Vec<u64>,
    signed: Vec<Record>,
}

async fn read_stretch(
    view: Arc<dyn View>,
    positions: Range<u64>,
    share: Share,
) -> Result<Stretch, Error> {
    let (mut next, end) = (positions.start, positions.end);
    let mut links = Vec::with_capacity((end - next) as usize);
    let (mut findings, mut absent, mut signed) = (Vec::new(), Vec::new(), Vec::new());
    while next < end {
        let rest = next..end;
        let entries = view.feed(&[rest], Direction::Forward, Limit::PAGE).await?;
        if entries.is_empty() {
            findings.push(Finding::new(Problem::Removed).at(next));
            break;
        }
        for entry in entries {
            if entry.position != next {
                findings.push(Finding::new(Problem::Removed).at(next));
            }
            next = entry.position + 1;
            let record = match Record::parse(entry) {
                Ok(record) => record,
                Err(finding) => {
                    findings.push(finding);
                    continue;
                }
            };
            links.extend(share.has(record.stream()).then(|| Link::of(&record)));
            if share.is_first() {
                absent.extend(record.absence().map(|_| record.position()));
                signed.extend((record.kind() == BodyKind::SIGNED).then_some(record));
            }
        }
    }
    findings.retain(|_| share.is_first());
    Ok(Stretch { end, is_gap: next == positions.start, links, findings, absent, signed })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Appends, Expect, Journal};
    use shredlog_store::Store;
    use shredlog_tenancy::TenantName;
    use shredlog_testkit::MemoryStore;

    #[tokio::test]
    async fn several_passes_find_what_one_does() {
        let (store, tenant) = (MemoryStore::new(), TenantName::new("t").unwrap());
        let journal = Journal::new(Arc::new(store.clone()), tenant.clone());
        for stream in (0..60).map(|i| StreamId::new([i % 20]).unwrap()) {
            journal.append(Appends::new().add(stream, Expect::Any, ["x"])).await.unwrap();
        }
        assert!(verify(store.latest(&tenant), 3, &|_| None).await.unwrap().is_intact());

        store.tamper(&tenant, |_, feed| feed.remove(&7));
        let several = verify(store.latest(&tenant), 3, &|_| None).await.unwrap();
        assert_eq!(several.findings[0], Finding::new(Problem::Removed).at(7));
        assert_eq!(several, verify(store.latest(&tenant), 100, &|_| None).await.unwrap());
    }
}

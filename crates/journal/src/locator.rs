//! From a stream's record numbers to positions in the feed.

use crate::index::{Extent, RUNS_PER_ROW, index_key};
use crate::{Error, Finding, Head, Problem, StreamId};
use shredlog_store::{Direction, KeyRange, Limit, View};
use std::ops::Range;
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Locator {
    view: Arc<dyn View>,
    stream: StreamId,
    newest: Extent,
    /// The index rows that were read last. None ever changes.
    older: Vec<Extent>,
}

impl Locator {
    pub(crate) fn new(view: Arc<dyn View>, stream: StreamId, head: Head) -> Self {
        Self { view, stream, newest: head.newest, older: Vec::new() }
    }

    /// The positions of the records numbered `seqs`, which are at most a page.
    pub(crate) async fn find(&mut self, seqs: Range<u64>) -> Result<Vec<Range<u64>>, Error> {
        if !self.knows(&seqs) {
            self.load(self.indexed(&seqs)).await?;
        }
        self.positions(seqs)
    }

    /// Like [`find`](Self::find), if that would read nothing and succeed.
    pub(crate) fn find_known(&self, seqs: Range<u64>) -> Option<Vec<Range<u64>>> {
        self.knows(&seqs).then(|| self.positions(seqs).ok())?
    }

    /// A store is asked only for positions that ascend.
    pub(crate) fn check_order(&self, positions: &[Range<u64>], seq: u64) -> Result<(), Error> {
        match positions.is_sorted_by(|a, b| a.end <= b.start) {
            true => Ok(()),
            false => Err(Error::Damaged(Finding::new(Problem::Index).of(self.stream, seq))),
        }
    }

    /// Those of `seqs` that the head does not list.
    fn indexed(&self, seqs: &Range<u64>) -> Range<u64> {
        seqs.start..seqs.end.min(self.newest.first_seq())
    }

    fn starts_by(&self, seq: u64) -> bool {
        self.older.first().is_some_and(|first| first.first_seq() <= seq)
    }

    fn knows(&self, seqs: &Range<u64>) -> bool {
        let seqs = self.indexed(seqs);
        let ends_after = |last: &Extent| seqs.end - 1 <= last.last_seq;
        seqs.is_empty() || (self.starts_by(seqs.start) && self.older.last().is_some_and(ends_after))
    }

    fn positions(&self, seqs: Range<u64>) -> Result<Vec<Range<u64>>, Error> {
        let indexed = self.indexed(&seqs);
        let from = self.older.partition_point(|it| it.last_seq < indexed.start);
        let older = self.older[from..].iter().take_while(|it| it.first_seq() < indexed.end);
        let older = older.flat_map(|extent| positions_within(extent, &indexed));
        let positions = Vec::from_iter(older.chain(positions_within(&self.newest, &seqs)));
        self.check_order(&positions, seqs.start).map(|()| positions)
    }

    async fn load(&mut self, seqs: Range<u64>) -> Result<(), Error> {
        let rows = match self.starts_by(seqs.start) {
            // The caller is going forward, and will probably go on.
            true => Limit::PAGE.items,
            false => (seqs.end - seqs.start) as usize / RUNS_PER_ROW + 2,
        };
        let end = Some(index_key(self.stream, u64::MAX));
        let range = KeyRange { start: index_key(self.stream, seqs.start), end };
        let rows = self.view.scan(&range, Direction::Forward, Limit::items(rows)).await?;
        self.older.clear();
        for row in rows {
            match Extent::decode(&row.value) {
                Ok(extent) => self.older.push(extent),
                // Damage further on must not hide these records.
                Err(_) if self.knows(&seqs) => break,
                Err(damage) => return Err(damage.into()),
            }
        }
        Ok(())
    }
}

fn positions_within(extent: &Extent, seqs: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    extent.runs().filter_map(|(first_seq, run)| {
        let offset = |seq: u64| seq.saturating_sub(first_seq).min(run.end - run.start);
        Some(run.start + offset(seqs.start)..run.start + offset(seqs.end)).filter(|r| !r.is_empty())
    })
}

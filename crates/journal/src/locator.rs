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
        let indexed = seqs.start..seqs.end.min(self.newest.first_seq());
        let mut positions = Vec::new();
        if !indexed.is_empty() {
            self.load(&indexed).await?;
            let from = self.older.partition_point(|it| it.last_seq < indexed.start);
            let extents = self.older[from..].iter().take_while(|it| it.first_seq() < indexed.end);
            positions.extend(extents.flat_map(|extent| positions_within(extent, &indexed)));
        }
        positions.extend(positions_within(&self.newest, &seqs));
        self.check_order(&positions, seqs.start).map(|()| positions)
    }

    /// A store is asked only for positions that ascend.
    pub(crate) fn check_order(&self, positions: &[Range<u64>], seq: u64) -> Result<(), Error> {
        match positions.is_sorted_by(|a, b| a.end <= b.start) {
            true => Ok(()),
            false => Err(Error::Damaged(Finding::new(Problem::Index).of(self.stream, seq))),
        }
    }

    async fn load(&mut self, seqs: &Range<u64>) -> Result<(), Error> {
        let rows = match (self.older.first(), self.older.last()) {
            (Some(first), Some(last)) if first.first_seq() <= seqs.start => {
                if seqs.end - 1 <= last.last_seq {
                    return Ok(());
                }
                // The caller is going forward, and will probably go on.
                Limit::PAGE.items / 4
            }
            _ => (seqs.end - seqs.start) as usize / RUNS_PER_ROW + 2,
        };
        let end = Some(index_key(self.stream, u64::MAX));
        let range = KeyRange { start: index_key(self.stream, seqs.start), end };
        let rows = self.view.scan(&range, Direction::Forward, Limit::items(rows)).await?;
        self.older = rows.iter().map(|row| Extent::decode(&row.value)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn positions_within(extent: &Extent, seqs: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    extent.runs().filter_map(|(first_seq, run)| {
        let offset = |seq: u64| seq.saturating_sub(first_seq).min(run.end - run.start);
        Some(run.start + offset(seqs.start)..run.start + offset(seqs.end)).filter(|r| !r.is_empty())
    })
}

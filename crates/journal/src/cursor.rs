//! Reading in pages of bounded size.

use crate::index::{Extent, RUNS_PER_ROW, index_key};
use crate::{Error, Finding, Head, Problem, Record, StreamId};
use shredlog_store::{Direction, FeedEntry, KeyRange, Limit, View};
use std::ops::Range;
use std::sync::Arc;

/// The numbers that a cursor has yet to read, and from which end.
#[derive(Debug)]
struct Remaining {
    numbers: Range<u64>,
    direction: Direction,
    page: Limit,
}

impl Remaining {
    fn new(numbers: Range<u64>, direction: Direction) -> Self {
        Self { numbers, direction, page: Limit::PAGE }
    }

    fn start_at(&mut self, first: u64) {
        let Range { start, end } = &mut self.numbers;
        match self.direction {
            Direction::Forward => *start = first.max(*start),
            Direction::Backward => *end = first.saturating_add(1).min(*end),
        }
    }

    /// The numbers of the next page.
    fn window(&self) -> Range<u64> {
        let (Range { start, end }, len) = (self.numbers.clone(), self.page.items as u64);
        match self.direction {
            Direction::Forward => start..end.min(start.saturating_add(len)),
            Direction::Backward => start.max(end.saturating_sub(len))..end,
        }
    }

    /// Parses a page, where `check` gets each record with the number that it should have. The
    /// cursor moves only over good records, and a bad one fails the page that it would begin.
    fn take(
        &mut self,
        entries: Vec<FeedEntry>,
        check: impl Fn(&Record, u64) -> Result<(), Error>,
    ) -> Result<Vec<Record>, Error> {
        let mut records = Vec::with_capacity(entries.len());
        for entry in entries {
            let record = Record::parse(entry).map_err(Error::Damaged);
            match record.and_then(|record| check(&record, self.next()).map(|()| record)) {
                Ok(record) => records.push(record),
                Err(error) if records.is_empty() => return Err(error),
                Err(_) => break,
            }
            match self.direction {
                Direction::Forward => self.numbers.start += 1,
                Direction::Backward => self.numbers.end -= 1,
            }
        }
        Ok(records)
    }

    fn next(&self) -> u64 {
        match self.direction {
            Direction::Forward => self.numbers.start,
            Direction::Backward => self.numbers.end - 1,
        }
    }
}

/// Reads one stream, as far as it went when its head was read.
#[derive(Debug)]
pub struct StreamCursor {
    view: Arc<dyn View>,
    stream: StreamId,
    newest: Extent,
    remaining: Remaining,
    check_hashes: bool,
}

impl StreamCursor {
    /// A cursor over the whole of `stream`, whose `head` was read through `view`.
    pub fn new(view: Arc<dyn View>, stream: StreamId, head: Head, direction: Direction) -> Self {
        let remaining = Remaining::new(head.base.max(1)..head.version() + 1, direction);
        Self { view, stream, newest: head.newest, remaining, check_hashes: true }
    }

    /// Starts at the record numbered `seq`, or the next one in the cursor's direction.
    pub fn from(mut self, seq: u64) -> Self {
        self.remaining.start_at(seq);
        self
    }

    /// Reads only the records with these numbers.
    pub fn within(mut self, seqs: Range<u64>) -> Self {
        let Range { start, end } = self.remaining.numbers;
        self.remaining.numbers = start.max(seqs.start)..end.min(seqs.end);
        self
    }

    /// Reads at most this many records a page.
    pub fn page_len(mut self, records: usize) -> Self {
        self.remaining.page.items = records.clamp(1, Limit::PAGE.items);
        self
    }

    /// Leaves hashes unchecked, for a caller that authenticates each header and body itself.
    pub fn without_hash_checks(self) -> Self {
        Self { check_hashes: false, ..self }
    }

    /// The next records. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Record>, Error> {
        let Remaining { direction, page, .. } = self.remaining;
        let window = self.remaining.window();
        if window.is_empty() {
            return Ok(Vec::new());
        }
        let entries = self.view.feed(&self.locate(window).await?, direction, page).await?;
        let removed = |seq| Error::Damaged(Finding::new(Problem::Removed).of(self.stream, seq));
        if entries.is_empty() {
            return Err(removed(self.remaining.next()));
        }
        self.remaining.take(entries, |record, seq| {
            if self.check_hashes {
                record.check_hash()?;
            }
            let expected = (record.stream(), record.seq()) == (self.stream, seq);
            if expected { Ok(()) } else { Err(removed(seq)) }
        })
    }

    /// The feed positions of the records numbered `seqs`.
    async fn locate(&self, seqs: Range<u64>) -> Result<Vec<Range<u64>>, Error> {
        let indexed = seqs.start..seqs.end.min(self.newest.first_seq());
        let mut positions = Vec::new();
        if !indexed.is_empty() {
            let end = Some(index_key(self.stream, u64::MAX));
            let range = KeyRange { start: index_key(self.stream, indexed.start), end };
            let limit = Limit::items((indexed.end - indexed.start) as usize / RUNS_PER_ROW + 2);
            for row in self.view.scan(&range, Direction::Forward, limit).await? {
                positions.extend(positions_within(&Extent::decode(&row.value)?, &indexed));
            }
        }
        positions.extend(positions_within(&self.newest, &seqs));
        match positions.is_sorted_by(|a, b| a.end <= b.start) {
            true => Ok(positions),
            false => Err(Error::Damaged(Finding::new(Problem::Index).of(self.stream, seqs.start))),
        }
    }
}

fn positions_within(extent: &Extent, seqs: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    extent.runs().filter_map(|(first_seq, run)| {
        let offset = |seq: u64| seq.saturating_sub(first_seq).min(run.end - run.start);
        Some(run.start + offset(seqs.start)..run.start + offset(seqs.end)).filter(|r| !r.is_empty())
    })
}

/// Reads a tenant's records in commit order.
#[derive(Debug)]
pub struct FeedCursor {
    view: Arc<dyn View>,
    remaining: Remaining,
    check_hashes: bool,
}

impl FeedCursor {
    /// A cursor at the start of the feed.
    pub fn new(view: Arc<dyn View>) -> Self {
        let remaining = Remaining::new(1..u64::MAX, Direction::Forward);
        Self { view, remaining, check_hashes: true }
    }

    /// Starts at `position`.
    pub fn from(mut self, position: u64) -> Self {
        self.remaining.start_at(position);
        self
    }

    /// Leaves hashes unchecked, for a caller that authenticates each header and body itself.
    pub fn without_hash_checks(self) -> Self {
        Self { check_hashes: false, ..self }
    }

    /// The next records. Empty at the present end; a later call gives what was committed since.
    pub async fn next_page(&mut self) -> Result<Vec<Record>, Error> {
        let Remaining { numbers, direction, page } = &self.remaining;
        let entries = self.view.feed(std::slice::from_ref(numbers), *direction, *page).await?;
        self.remaining.take(entries, |record, position| {
            if record.position() != position {
                return Err(Error::Damaged(Finding::new(Problem::Removed).at(position)));
            }
            if self.check_hashes { record.check_hash() } else { Ok(()) }
        })
    }
}

//! Reading in pages of bounded size.

use crate::ahead::Pages;
use crate::locator::Locator;
use crate::{Error, Finding, Head, Problem, Record, StreamId};
use shredlog_store::{Direction, FeedEntry, Limit, View};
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
    pages: Pages,
    stream: StreamId,
    locator: Locator,
    remaining: Remaining,
    /// Each page is this many times as long as the one before.
    growth: usize,
    check_hashes: bool,
}

impl StreamCursor {
    /// A cursor over the whole of `stream`, whose `head` was read through `view`.
    pub fn new(view: Arc<dyn View>, stream: StreamId, head: Head, direction: Direction) -> Self {
        let remaining = Remaining::new(head.base.max(1)..head.version() + 1, direction);
        let (locator, pages) = (Locator::new(view.clone(), stream, head), Pages::new(view));
        Self { pages, stream, locator, remaining, growth: 1, check_hashes: true }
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

    /// Starts with a short page, for a caller that may want only the first few records.
    pub fn starting_short(self) -> Self {
        Self { growth: 8, ..self.page_len(16) }
    }

    /// Once a read proves long, fetches each page while the caller works on the one before. A page
    /// may then be older than the call that returns it.
    pub fn reading_ahead(self) -> Self {
        Self { pages: self.pages.reading_ahead(), ..self }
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
        let entries = self.pages.read(self.locator.find(window).await?, direction, page).await?;
        if entries.is_empty() {
            return Err(removed(self.stream, self.remaining.next()));
        }
        let (stream, check_hashes) = (self.stream, self.check_hashes);
        let records =
            self.remaining.take(entries, |it, seq| check(it, (stream, seq), check_hashes))?;
        self.remaining.page.items = (page.items * self.growth).min(Limit::PAGE.items);
        // Nothing may wait from here on, since a caller that gave up would lose these records.
        if self.pages.would_read_ahead()
            && let Some(next) = self.locator.find_known(self.remaining.window())
        {
            self.pages.read_ahead(next, direction, self.remaining.page);
        }
        Ok(records)
    }

    /// The records that it has among these numbers, which must ascend. It takes a call for each page
    /// of them.
    pub async fn pick(mut self, seqs: &[u64]) -> Result<Vec<Record>, Error> {
        let seqs =
            Vec::from_iter(seqs.iter().copied().filter(|it| self.remaining.numbers.contains(it)));
        let mut records = Vec::with_capacity(seqs.len());
        while let Some(asked) = seqs[records.len()..].chunks(Limit::PAGE.items).next() {
            let mut positions = Vec::new();
            for run in asked.chunk_by(|a, b| a + 1 == *b) {
                positions.extend(self.locator.find(run[0]..run[0] + run.len() as u64).await?);
            }
            self.locator.check_order(&positions, asked[0])?;
            let entries = self.pages.read(positions, Direction::Forward, Limit::PAGE).await?;
            if entries.is_empty() {
                return Err(removed(self.stream, asked[0]));
            }
            for (record, &seq) in Record::parse_all(entries)?.into_iter().zip(asked) {
                check(&record, (self.stream, seq), self.check_hashes)?;
                records.push(record);
            }
        }
        Ok(records)
    }
}

fn removed(stream: StreamId, seq: u64) -> Error {
    Error::Damaged(Finding::new(Problem::Removed).of(stream, seq))
}

fn check(record: &Record, (stream, seq): (StreamId, u64), check_hash: bool) -> Result<(), Error> {
    if check_hash {
        record.check_hash()?;
    }
    let is_expected = (record.stream(), record.seq()) == (stream, seq);
    if is_expected { Ok(()) } else { Err(removed(stream, seq)) }
}

/// Reads a tenant's records in commit order.
#[derive(Debug)]
pub struct FeedCursor {
    pages: Pages,
    remaining: Remaining,
    check_hashes: bool,
}

impl FeedCursor {
    /// A cursor at the start of the feed.
    pub fn new(view: Arc<dyn View>) -> Self {
        let remaining = Remaining::new(1..u64::MAX, Direction::Forward);
        Self { pages: Pages::new(view), remaining, check_hashes: true }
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

    /// As for [a stream](StreamCursor::reading_ahead).
    pub fn reading_ahead(self) -> Self {
        Self { pages: self.pages.reading_ahead(), ..self }
    }

    /// The next records. Empty at the present end; a later call gives what was committed since.
    pub async fn next_page(&mut self) -> Result<Vec<Record>, Error> {
        let Remaining { direction, page, .. } = self.remaining;
        let rest = |remaining: &Remaining| Vec::from([remaining.numbers.clone()]);
        let entries = self.pages.read(rest(&self.remaining), direction, page).await?;
        let records = self.remaining.take(entries, |record, position| {
            if record.position() != position {
                return Err(Error::Damaged(Finding::new(Problem::Removed).at(position)));
            }
            if self.check_hashes { record.check_hash() } else { Ok(()) }
        })?;
        self.pages.read_ahead(rest(&self.remaining), direction, page);
        Ok(records)
    }
}

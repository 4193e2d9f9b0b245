use crate::{Batch, Capabilities, Change, Check, FeedEntry, Key, Refusal, Write};
use bytes::Bytes;
use foldhash::HashMap;
use std::fmt;

const STAMP_LEN: usize = size_of::<u64>();

/// Where the feed entries of the commit that wrote a stamped row begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// The row was committed, and that commit's entries begin at this position.
    At(u64),
    /// The row was written earlier in the commit that is being planned.
    ThisCommit,
}

impl Stamp {
    /// Splits a stored stamped value into the value and its commit's first position.
    pub fn split(stored: &[u8]) -> Option<(&[u8], u64)> {
        let (value, stamp) = stored.split_last_chunk::<STAMP_LEN>()?;
        Some((value, u64::from_be_bytes(*stamp)))
    }
}

#[derive(Default)]
struct Cell {
    /// What the store is believed to hold. `None` if no transaction declared the key.
    checked: Option<Option<Bytes>>,
    change: Option<Change>,
}

/// What a transaction reads and writes: the store, under the earlier transactions of its group.
pub struct Txn {
    limits: Capabilities,
    cells: HashMap<Key, Cell>,
    feed: Vec<Bytes>,
    rewrites: Vec<FeedEntry>,
    len: usize,
    undo: Vec<(Key, Option<Change>)>,
    oversized: Option<Refusal>,
}

impl Txn {
    /// The value of a row.
    ///
    /// # Panics
    /// If the transaction did not declare `key`, since the read would then go unchecked.
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let cell = self.cells.get(key);
        match cell.and_then(|cell| cell.change.as_ref()) {
            Some(Change::Put(value) | Change::PutStamped(value)) => Some(value),
            Some(Change::Delete) => None,
            None => cell
                .and_then(|cell| cell.checked.as_ref())
                .expect("a transaction declares every key that it reads")
                .as_deref(),
        }
    }

    /// Like [`get`](Self::get), for a row written by [`put_stamped`](Self::put_stamped). A stored
    /// value too short to hold a stamp reads as empty.
    pub fn get_stamped(&self, key: &[u8]) -> Option<(&[u8], Stamp)> {
        if let Some(Cell { change: Some(Change::PutStamped(value)), .. }) = self.cells.get(key) {
            return Some((value, Stamp::ThisCommit));
        }
        let (value, position) = Stamp::split(self.get(key)?).unwrap_or_default();
        Some((value, Stamp::At(position)))
    }

    /// Stores a row.
    pub fn put(&mut self, key: Key, value: Bytes) {
        self.count(key.len(), value.len());
        self.change(key, Change::Put(value));
    }

    /// Stores a row, followed by the position at which this commit's feed entries begin.
    pub fn put_stamped(&mut self, key: Key, value: Bytes) {
        self.count(key.len(), value.len() + STAMP_LEN);
        self.change(key, Change::PutStamped(value));
    }

    /// Removes a row.
    pub fn delete(&mut self, key: Key) {
        self.count(key.len(), 0);
        self.change(key, Change::Delete);
    }

    /// Adds a feed entry, and returns its offset from this commit's first position.
    pub fn push(&mut self, entry: Bytes) -> u64 {
        self.count(0, entry.len());
        self.feed.push(entry);
        self.feed.len() as u64 - 1
    }

    /// This commit's feed entries so far. Each one's index is its offset.
    pub fn pushed(&self) -> &[Bytes] {
        &self.feed
    }

    /// Replaces a feed entry that is already committed. Nothing checks what it held, so callers that
    /// race must also meet on a row.
    pub fn rewrite(&mut self, entry: FeedEntry) {
        self.count(0, entry.value.len());
        self.rewrites.push(entry);
    }

    fn change(&mut self, key: Key, change: Change) {
        let previous = self.cells.entry(key.clone()).or_default().change.replace(change);
        self.undo.push((key, previous));
    }

    fn count(&mut self, key_len: usize, value_len: usize) {
        self.len += key_len + value_len;
        self.bound("key", key_len, self.limits.max_key_len);
        self.bound("value", value_len, self.limits.max_value_len);
        self.bound("commit", self.len, self.limits.max_commit_len);
    }

    fn bound(&mut self, what: &'static str, len: usize, limit: usize) {
        if len > limit {
            self.oversized.get_or_insert(Refusal::TooLarge { what, limit });
        }
    }

    pub(crate) fn new(limits: Capabilities, keys: usize) -> Self {
        let cells = HashMap::with_capacity_and_hasher(keys, Default::default());
        let (feed, rewrites, undo) = Default::default();
        Self { limits, cells, feed, rewrites, len: 0, undo, oversized: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Lets transactions read `key`, and makes the commit check that it holds `guess()`.
    pub(crate) fn declare(&mut self, key: &Key, guess: impl FnOnce() -> Option<Bytes>) {
        match self.cells.get_mut(key) {
            Some(cell) => _ = cell.checked.get_or_insert_with(guess),
            None => {
                _ = self.cells.insert(key.clone(), Cell { checked: Some(guess()), change: None })
            }
        }
    }

    /// Runs one transaction, and takes its writes back unless it returns true within the limits.
    pub(crate) fn run(&mut self, plan: impl FnOnce(&mut Self) -> bool) -> Result<(), Refusal> {
        let (feed_len, rewrites_len, len) = (self.feed.len(), self.rewrites.len(), self.len);
        let keep = plan(self);
        let oversized = self.oversized.take();
        if !keep || oversized.is_some() {
            while let Some((key, previous)) = self.undo.pop() {
                self.cells.entry(key).or_default().change = previous;
            }
            self.feed.truncate(feed_len);
            self.rewrites.truncate(rewrites_len);
            self.len = len;
        }
        self.undo.clear();
        oversized.map_or(Ok(()), Err)
    }

    pub(crate) fn into_batch(mut self) -> Batch {
        // Of two rewrites of one entry, the later stands.
        self.rewrites.reverse();
        self.rewrites.sort_by_key(|entry| entry.position);
        self.rewrites.dedup_by_key(|entry| entry.position);
        let mut batch = Batch { feed: self.feed, rewrites: self.rewrites, ..Batch::default() };
        batch.checks.reserve(self.cells.len());
        // In key order, a store meets each page of its tree once.
        let mut cells = Vec::from_iter(self.cells);
        cells.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        for (key, Cell { checked, change }) in cells {
            batch.checks.extend(checked.map(|expected| Check { key: key.clone(), expected }));
            batch.writes.extend(change.map(|change| Write { key, change }));
        }
        batch
    }
}

impl fmt::Debug for Txn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Txn").field("len", &self.len).finish_non_exhaustive()
    }
}

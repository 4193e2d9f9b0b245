use crate::body::{self, Body, Read};
use crate::bundles::Bundles;
use crate::{Payload, Record, reader};
use shredlog_fields::Personal;
use shredlog_journal::{FeedCursor, Record as Stored, StreamId};
use shredlog_scopes::{Error, LedgerEntry, Scopes};
use std::ops::Range;

/// One entry of a tenant's feed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FeedItem {
    /// A record, with placeholders for what is erased.
    Record(Record<Personal<Payload>>),
    /// A stream was closed.
    Closed(Record<()>),
    /// A stream was forked from this one, after the record with the same number.
    Forked(Record<StreamId>),
    /// An erasure, or another act of the ledger.
    Act(Box<LedgerEntry>),
}

impl FeedItem {
    /// Its place in the feed. A follower resumes from the one after it.
    pub fn position(&self) -> u64 {
        match self {
            Self::Record(record) => record.position,
            Self::Closed(record) => record.position,
            Self::Forked(record) => record.position,
            Self::Act(entry) => entry.position(),
        }
    }
}

/// Reads everything that a tenant has committed, once and in one order.
///
/// An entry that fails is never skipped: each later call tries it again.
#[derive(Debug)]
#[must_use = "a feed reads nothing until it is asked"]
pub struct Feed {
    scopes: Scopes,
    cursor: FeedCursor,
    pending: Vec<Stored>,
    bundles: Bundles,
    is_strict: bool,
    skips_records: bool,
}

impl Feed {
    /// The feed from its start.
    pub fn new(scopes: &Scopes) -> Self {
        let cursor = scopes.journal().feed().without_hash_checks().reading_ahead();
        let (pending, bundles) = Default::default();
        Self {
            scopes: scopes.clone(),
            cursor,
            pending,
            bundles,
            is_strict: false,
            skips_records: false,
        }
    }

    /// Starts at `position`.
    pub fn from(self, position: u64) -> Self {
        Self { cursor: self.cursor.from(position), ..self }
    }

    /// Fails at the first erased record or field, in place of a placeholder.
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// From here on gives only the acts of the ledger, which needs no scope's key.
    pub fn acts_only(&mut self) {
        self.skips_records = true;
    }

    /// The next entries. Empty at the present end; a later call gives what was committed since.
    pub async fn next_page(&mut self) -> Result<Vec<FeedItem>, Error> {
        loop {
            self.pending.retain(|stored| !self.skips_records || LedgerEntry::holds(stored));
            if !self.pending.is_empty() {
                return self.open_pending().await;
            }
            self.pending = self.cursor.next_page().await?;
            if self.pending.is_empty() {
                // A follower lives on, and needs none of them again.
                self.bundles = Bundles::default();
                return Ok(Vec::new());
            }
        }
    }

    /// The entries at these positions, as far as the feed has them, about 1 MiB at a time. `positions`
    /// then lacks those that were given. It is apart from [`next_page`](Self::next_page).
    #[doc(hidden)]
    pub async fn take_page(
        scopes: &Scopes,
        positions: &mut Vec<Range<u64>>,
    ) -> Result<Vec<FeedItem>, Error> {
        let mut feed = Self::new(scopes);
        feed.pending =
            Stored::parse_all(scopes.journal().take_page(&mut positions.clone()).await?)?;
        let items = feed.open_pending().await?;
        let next = items.last().map_or(u64::MAX, |last| last.position() + 1);
        positions.iter_mut().for_each(|run| run.start = run.start.max(next));
        positions.retain(|run| run.start < run.end);
        Ok(items)
    }

    async fn open_pending(&mut self) -> Result<Vec<FeedItem>, Error> {
        let (acts, records): (Vec<_>, _) =
            self.pending.iter().partition(|it| LedgerEntry::holds(it));
        let sources = (&mut self.scopes.opener(), &mut self.bundles);
        let mut opened = body::open_page(&self.scopes, sources, records, None).await?.into_iter();
        let mut acts = LedgerEntry::verify_each(&acts, &self.scopes.public_key()).into_iter();
        let item = |stored: &Stored| match LedgerEntry::holds(stored) {
            true => Some(acts.next()?.map(|it| Some(FeedItem::Act(it.into())))),
            false => Some(opened.next()?.and_then(|read| self.item(read))),
        };
        let items: Vec<_> = self.pending.iter().map_while(item).collect();
        body::take_good(&mut self.pending, items.into_iter())
    }

    fn item(&self, Read { record, .. }: Read) -> Result<Option<FeedItem>, Error> {
        match record.data {
            Body::Closing => return Ok(Some(FeedItem::Closed(record.map(drop)))),
            Body::Forking(parent) => return Ok(Some(FeedItem::Forked(record.map(|_| parent)))),
            _ => {}
        }
        let record = match self.is_strict {
            true => reader::strict(record)?.map(|record| record.map(Personal::Present)),
            false => reader::tolerant(record)?,
        };
        Ok(record.map(FeedItem::Record))
    }
}

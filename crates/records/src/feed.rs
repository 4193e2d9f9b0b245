use crate::body::{self, Body, Read};
use crate::{Payload, Record, reader};
use shredlog_fields::Personal;
use shredlog_journal::{FeedCursor, Record as Stored};
use shredlog_scopes::{Error, LedgerEntry, Scopes};

/// One entry of a tenant's feed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FeedItem {
    /// A record, with placeholders for what is erased.
    Record(Record<Personal<Payload>>),
    /// A stream was closed.
    Closed(Record<()>),
    /// An erasure, or another act of the ledger.
    Act(Box<LedgerEntry>),
}

impl FeedItem {
    /// Its place in the feed. A follower resumes from the one after it.
    pub fn position(&self) -> u64 {
        match self {
            Self::Record(record) => record.position,
            Self::Closed(record) => record.position,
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
    is_strict: bool,
}

impl Feed {
    /// The feed from its start.
    pub fn new(scopes: &Scopes) -> Self {
        let cursor = scopes.journal().feed().without_hash_checks();
        Self { scopes: scopes.clone(), cursor, pending: Vec::new(), is_strict: false }
    }

    /// Starts at `position`.
    pub fn from(self, position: u64) -> Self {
        Self { cursor: self.cursor.from(position), ..self }
    }

    /// Fails at the first erased record or field, in place of a placeholder.
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// The next entries. Empty at the present end; a later call gives what was committed since.
    pub async fn next_page(&mut self) -> Result<Vec<FeedItem>, Error> {
        if self.pending.is_empty() {
            self.pending = self.cursor.next_page().await?;
        }
        let records: Vec<_> = self.pending.iter().filter(|it| !LedgerEntry::holds(it)).collect();
        let opened = body::open_page(&self.scopes, self.scopes.opener(), records.into_iter());
        let (mut opened, key) = (opened.await?.into_iter(), self.scopes.public_key());
        let item = |stored: &Stored| match LedgerEntry::holds(stored) {
            true => Ok(Some(FeedItem::Act(LedgerEntry::verify(stored, &key)?.into()))),
            false => self.item(opened.next().expect("one answer for each record")?),
        };
        let items: Vec<_> = self.pending.iter().map(item).collect();
        body::take_good(&mut self.pending, items.into_iter())
    }

    fn item(&self, Read { record, .. }: Read) -> Result<Option<FeedItem>, Error> {
        if matches!(record.data, Body::Closing) {
            return Ok(Some(FeedItem::Closed(record.map(drop))));
        }
        let record = match self.is_strict {
            true => reader::strict(record)?.map(|record| record.map(Personal::Present)),
            false => reader::tolerant(record)?,
        };
        Ok(record.map(FeedItem::Record))
    }
}

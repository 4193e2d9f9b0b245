//! The redo log of a store that is open exclusively. `docs/formats.md` gives it byte by byte.
//!
//! A durable redb commit writes every page that it touched, all over the file. Here a commit is made
//! durable by one write to the log, and redb keeps it in memory. A commit that does not fit the log
//! is a durable one, which takes all before it along and starts the log again.
//!
//! Each commit notes in redb where the next frame will be, so replaying from there is always right.

use crate::Tables;
use crate::commit::apply;
use crate::disk::Disk;
use redb::{
    Database, Durability, Error, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition,
    TableError, WriteTransaction,
};
use serde::{Deserialize, Serialize};
use shredlog_store::{Batch, Bytes, Change, FeedEntry, Key, Write};
use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The tests that cut the power have a short one, so that they reach its end.
const LOG_LEN: usize = if cfg!(test) { 64 << 10 } else { 4 << 20 };
/// Each frame starts a block, so that a torn write cannot reach an earlier one.
const BLOCK_LEN: usize = 4096;
const HEADER_LEN: usize = 8;

/// The log's epoch, and the offset of its next frame. It has a row only while a log is in use.
const NEXT_FRAME: TableDefinition<'_, (), (u64, u64)> = TableDefinition::new("redo");

/// One commit.
#[derive(Serialize, Deserialize)]
struct Frame<'a> {
    epoch: u64,
    tenant: &'a str,
    feed: Cow<'a, [Bytes]>,
    /// Each row with its new value, or with none if it is removed.
    rows: Vec<(Key, Option<Bytes>)>,
    rewrites: Vec<(u64, Bytes)>,
}

pub(crate) struct RedoLog {
    path: PathBuf,
    disk: Arc<dyn Disk>,
    file: OnceLock<Box<dyn StorageBackend>>,
}

/// Whether the process that last wrote this file left a log behind.
pub(crate) fn is_pending(database: &impl ReadableDatabase) -> Result<bool, Error> {
    match database.begin_read()?.open_table(NEXT_FRAME) {
        Err(TableError::TableDoesNotExist(_)) => Ok(false),
        table => Ok(table?.get(())?.is_some()),
    }
}

fn new_log() -> io::Result<(u64, u64)> {
    Ok((getrandom::u64().map_err(io::Error::other)?, 0))
}

impl RedoLog {
    pub(crate) fn beside(database: &Path, disk: Arc<dyn Disk>) -> Self {
        Self { path: database.with_added_extension("redo"), disk, file: OnceLock::new() }
    }

    /// Commits `transaction` durably. It holds `batch`, whose entries start at `first_position`.
    pub(crate) fn commit(
        &self,
        mut transaction: WriteTransaction,
        (tenant, batch, first_position): (&str, &Batch, u64),
    ) -> Result<(), Error> {
        let file = self.file()?;
        let mut table = transaction.open_table(NEXT_FRAME)?;
        let next = table.get(())?.map(|row| row.value());
        let frame = next.and_then(|(epoch, offset)| {
            let frame = Frame::new(epoch, tenant, batch, first_position);
            Some((epoch, offset, frame.encode(LOG_LEN - offset as usize)?))
        });
        match &frame {
            Some((epoch, offset, frame)) => {
                table.insert((), (*epoch, offset + frame.len() as u64))?
            }
            None => table.insert((), new_log()?)?,
        };
        drop(table);
        if let Some((_, offset, frame)) = frame {
            transaction.set_durability(Durability::None)?;
            file.write(offset, &frame)?;
            file.sync_data()?;
        }
        Ok(transaction.commit()?)
    }

    /// Makes everything in the log durable in redb, and starts the log again.
    pub(crate) fn restart(database: &Database) -> Result<(), Error> {
        if is_pending(database)? {
            let transaction = database.begin_write()?;
            transaction.open_table(NEXT_FRAME)?.insert((), new_log()?)?;
            transaction.commit()?;
            // A commit that frees pages notes that in another, which stays in memory. This frees none.
            database.begin_write()?.commit()?;
        }
        Ok(())
    }

    /// Makes everything in the log durable in redb, and removes the log.
    pub(crate) fn settle(&self, database: &Database) -> Result<(), Error> {
        if !is_pending(database)? {
            return Ok(());
        }
        let transaction = database.begin_write()?;
        let next = transaction.open_table(NEXT_FRAME)?.remove(())?.map(|row| row.value());
        let Some((epoch, offset)) = next else { return Ok(transaction.abort()?) };
        let log = std::fs::read(&self.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.damage("is missing"),
            _ => error.into(),
        })?;
        let mut rest = log.get(offset as usize..).unwrap_or_default();
        while let Some((frame, len)) = Frame::decode(epoch, rest) {
            apply(&transaction, &Tables::of(frame.tenant), &frame.into_batch(), None)?;
            rest = rest.get(len..).unwrap_or_default();
        }
        // Only the last frame can be torn, since each is synced before the next is written.
        if (0..rest.len()).step_by(BLOCK_LEN).any(|at| Frame::decode(epoch, &rest[at..]).is_some())
        {
            return Err(self.damage("has a damaged frame"));
        }
        transaction.commit()?;
        Ok(self.disk.remove(&self.path)?)
    }

    /// The file is filled first, since a sync that must also record new blocks is much slower.
    fn file(&self) -> io::Result<&dyn StorageBackend> {
        if let Some(file) = self.file.get() {
            return Ok(&**file);
        }
        let file = self.disk.log(&self.path)?;
        // Block by block, so that the system caches it in small pages and syncs only those in use.
        (0..LOG_LEN as u64)
            .step_by(BLOCK_LEN)
            .try_for_each(|at| file.write(at, &[0; BLOCK_LEN]))?;
        file.sync_data()?;
        self.disk.sync_name(&self.path)?;
        Ok(&**self.file.get_or_init(|| file))
    }

    fn damage(&self, what: &str) -> Error {
        Error::Corrupted(format!(
            "{} {what}, and holds its last commits. An empty file of that name gives them up",
            self.path.display()
        ))
    }
}

impl<'a> Frame<'a> {
    fn new(epoch: u64, tenant: &'a str, batch: &'a Batch, first_position: u64) -> Self {
        let row = |write: &Write| (write.key.clone(), write.change.value_at(first_position));
        Self {
            epoch,
            tenant,
            feed: (&batch.feed).into(),
            rows: batch.writes.iter().map(row).collect(),
            rewrites: batch.rewrites.iter().map(|it| (it.position, it.value.clone())).collect(),
        }
    }

    /// Its blocks, unless they are more than `room`.
    fn encode(&self, room: usize) -> Option<Vec<u8>> {
        let len = postcard::experimental::serialized_size(self).ok()?;
        let blocks_len = Some((HEADER_LEN + len).next_multiple_of(BLOCK_LEN));
        let mut bytes = vec![0; blocks_len.filter(|&it| it <= room)?];
        let (header, body) = bytes.split_at_mut(HEADER_LEN);
        let crc = crc32fast::hash(postcard::to_slice(self, body).ok()?);
        header.copy_from_slice([len as u32, crc].map(u32::to_be_bytes).as_flattened());
        Some(bytes)
    }

    /// The frame at the start of `bytes` and its blocks' length, if it is whole and of this epoch.
    fn decode(epoch: u64, bytes: &'a [u8]) -> Option<(Self, usize)> {
        let (len, rest) = bytes.split_first_chunk()?;
        let (crc, rest) = rest.split_first_chunk()?;
        let body = rest.get(..u32::from_be_bytes(*len) as usize)?;
        let body = Some(body).filter(|body| crc32fast::hash(body).to_be_bytes() == *crc)?;
        let frame = postcard::from_bytes::<Self>(body).ok().filter(|it| it.epoch == epoch)?;
        Some((frame, (HEADER_LEN + body.len()).next_multiple_of(BLOCK_LEN)))
    }

    fn into_batch(self) -> Batch {
        let write = |(key, value): (Key, Option<Bytes>)| Write {
            key,
            change: value.map_or(Change::Delete, Change::Put),
        };
        let writes = self.rows.into_iter().map(write).collect();
        let entry = |(position, value)| FeedEntry { position, value };
        let rewrites = self.rewrites.into_iter().map(entry).collect();
        Batch { checks: Vec::new(), writes, feed: self.feed.into_owned(), rewrites }
    }
}

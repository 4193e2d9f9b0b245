//! A hash table that grows without moving a slot, since a move would leave a copy behind.
//!
//! After the header come levels of buckets, each level twice as large as the one before. A name has
//! one bucket in each level, and takes the first empty slot among them. If there is none, the file
//! grows by a level, as a hole.

use crate::slot::{self, Content, SlotName};
use shredlog_keyring::{Mark, Slot};
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

const MAGIC: &[u8] = b"shredlog keys\n";
const VERSION: u8 = 1;
const PAGE_LEN: usize = 4096;
const FIRST_LEVEL_BUCKETS: u64 = 16;

pub(crate) fn header() -> Vec<u8> {
    let mut header = [MAGIC, &[VERSION]].concat();
    header.resize(PAGE_LEN, 0);
    header
}

fn level_start(level: u32) -> u64 {
    (1 + FIRST_LEVEL_BUCKETS * ((1 << level) - 1)) * PAGE_LEN as u64
}

fn bucket_start(name: &SlotName, level: u32) -> u64 {
    let bucket = u64::from(crc32fast::hash(name)) % (FIRST_LEVEL_BUCKETS << level);
    level_start(level) + bucket * PAGE_LEN as u64
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

#[derive(Debug)]
pub(crate) struct Table {
    path: PathBuf,
    file: File,
    /// The file lock belongs to the handle, so threads take turns with it.
    turn: Mutex<()>,
}

impl Table {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        let mut start = [0; MAGIC.len() + 1];
        let len = file.read_at(&mut start, 0)?;
        match start[..len].strip_prefix(MAGIC) {
            Some([VERSION]) => Ok(Self { path: std::path::absolute(path)?, file, turn: ().into() }),
            Some([found]) => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!("it has format version {found} and this release reads version {VERSION}"),
            )),
            _ => Err(invalid("it is not a shredlog key file")),
        }
    }

    pub(crate) fn lock_to_read(&self) -> io::Result<Locked<'_>> {
        self.lock(File::lock_shared)
    }

    pub(crate) fn lock_to_write(&self) -> io::Result<Locked<'_>> {
        self.lock(File::lock)
    }

    /// Runs `write` under the lock, and syncs after letting go of it.
    pub(crate) fn write_durably<T>(
        &self,
        write: impl FnOnce(&mut Locked<'_>) -> io::Result<T>,
    ) -> io::Result<T> {
        let written = write(&mut self.lock_to_write()?)?;
        self.file.sync_data()?;
        Ok(written)
    }

    fn lock(&self, lock_file: fn(&File) -> io::Result<()>) -> io::Result<Locked<'_>> {
        let turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        lock_file(&self.file)?;
        let mut locked = Locked { file: &self.file, levels: 0, _turn: turn };
        let (open, named) = (self.file.metadata()?, self.path.metadata()?);
        // Keys made or destroyed in a file that no longer has this name would be so in vain.
        if (open.dev(), open.ino()) != (named.dev(), named.ino()) {
            return Err(io::Error::other("the file was replaced while it was open; open it again"));
        }
        while level_start(locked.levels) < open.len() {
            locked.levels += 1;
        }
        match level_start(locked.levels) == open.len() {
            true => Ok(locked),
            false => Err(invalid("the key file was cut short")),
        }
    }
}

/// What the table holds under one name.
pub(crate) struct Found {
    name: SlotName,
    /// Where each slot of that name is, and its content unless it is damaged.
    slots: Vec<(u64, Option<Content>)>,
    first_empty: Option<u64>,
}

impl Found {
    pub(crate) fn key_slot(&self) -> Option<Slot> {
        let slots = self.slots.iter().filter_map(|(_, content)| match content {
            Some(Content::Key(slot)) => Some(slot),
            _ => None,
        });
        slots.min_by_key(|slot| **slot != Slot::Destroyed).cloned()
    }

    pub(crate) fn mark(&self) -> Option<Mark> {
        self.slots.iter().find_map(|(_, content)| match content {
            Some(Content::Mark(mark)) => Some(*mark),
            _ => None,
        })
    }
}

/// The table, locked against other threads and processes.
pub(crate) struct Locked<'a> {
    file: &'a File,
    levels: u32,
    _turn: MutexGuard<'a, ()>,
}

impl Locked<'_> {
    /// Looks in every level, since a crash can leave an empty slot before a full one.
    pub(crate) fn find(&mut self, name: &SlotName) -> io::Result<Found> {
        let mut found = Found { name: *name, slots: Vec::new(), first_empty: None };
        let mut bucket = [0; PAGE_LEN];
        for start in (0..self.levels).map(|level| bucket_start(name, level)) {
            self.file.read_exact_at(&mut bucket, start)?;
            for (offset, bytes) in (start..).step_by(slot::LEN).zip(bucket.as_chunks().0) {
                if slot::has_name(bytes, name) {
                    found.slots.push((offset, Content::decode(bytes)));
                } else if found.first_empty.is_none() && slot::is_empty(bytes) {
                    found.first_empty = Some(offset);
                }
            }
        }
        Ok(found)
    }

    /// Overwrites every slot of the name that was found, or takes a new one.
    pub(crate) fn store(&mut self, found: &Found, content: &Content) -> io::Result<()> {
        let bytes = content.encode(&found.name);
        if !found.slots.is_empty() {
            return found.slots.iter().try_for_each(|(at, _)| self.file.write_all_at(&bytes, *at));
        }
        let offset = match found.first_empty {
            Some(offset) => offset,
            None => {
                self.file.set_len(level_start(self.levels + 1))?;
                self.levels += 1;
                bucket_start(&found.name, self.levels - 1)
            }
        };
        self.file.write_all_at(&bytes, offset)
    }

    pub(crate) fn replace(&mut self, name: &SlotName, content: &Content) -> io::Result<()> {
        let found = self.find(name)?;
        self.store(&found, content)
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}

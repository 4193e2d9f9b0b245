//! A hash table that grows without moving a slot, since a move would leave a copy behind.
//!
//! After the header come levels of buckets, each level twice as large as the one before. A name has
//! one bucket in each level, and takes the first empty slot among them. If there is none, the file
//! grows by a level, as a hole.

use crate::disk::Disk;
use crate::header::PAGE_LEN;
use crate::invalid;
use crate::slot::{self, Content, SlotName};
use shredlog_keyring::{Mark, Slot};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

const FIRST_LEVEL_BUCKETS: u64 = 16;
/// The bytes of 4,096 slots.
const RUN_LEN: u64 = 4096 * slot::LEN as u64;

fn level_start(level: u32) -> u64 {
    (1 + FIRST_LEVEL_BUCKETS * ((1 << level) - 1)) * PAGE_LEN as u64
}

/// What the table holds under one name.
pub(crate) struct Found {
    name: SlotName,
    hash: u32,
    /// Where each slot of that name is, and its content unless it is damaged.
    slots: Vec<(u64, Option<Content>)>,
    first_empty: Option<u64>,
}

impl Found {
    fn nothing(name: &SlotName) -> Self {
        Self { name: *name, hash: crc32fast::hash(name), slots: Vec::new(), first_empty: None }
    }

    fn bucket_start(&self, level: u32) -> u64 {
        let bucket = u64::from(self.hash) % (FIRST_LEVEL_BUCKETS << level);
        level_start(level) + bucket * PAGE_LEN as u64
    }

    fn look_in(&mut self, bucket: &[u8; PAGE_LEN], start: u64) {
        for (offset, bytes) in (start..).step_by(slot::LEN).zip(bucket.as_chunks().0) {
            if slot::has_name(bytes, &self.name) {
                self.slots.push((offset, Content::decode(bytes)));
            } else if self.first_empty.is_none() && slot::is_empty(bytes) {
                self.first_empty = Some(offset);
            }
        }
    }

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

/// The table of a file that is locked.
pub(crate) struct Table<'a> {
    disk: &'a Disk,
    file: Arc<File>,
    levels: u32,
}

impl<'a> Table<'a> {
    pub(crate) fn new(disk: &'a Disk, file: Arc<File>, len: u64) -> io::Result<Self> {
        let levels = (0..).find(|&levels| level_start(levels) >= len);
        let levels = levels.filter(|&levels| level_start(levels) == len);
        Ok(Self {
            disk,
            file,
            levels: levels.ok_or_else(|| invalid("the key file was cut short"))?,
        })
    }

    /// Some whole pages from the offset `at`. None at the end.
    pub(crate) fn pages_from(&self, at: u64) -> io::Result<Vec<u8>> {
        let mut run = vec![0; level_start(self.levels).saturating_sub(at).min(RUN_LEN) as usize];
        self.file.read_exact_at(&mut run, at).map(|()| run)
    }

    pub(crate) fn find(&self, name: &SlotName) -> io::Result<Found> {
        let mut found = Found::nothing(name);
        self.search(&mut [&mut found]).map(|()| found)
    }

    /// Answers in the order asked, and reads no bucket twice.
    pub(crate) fn find_all(&self, names: &[SlotName]) -> io::Result<Vec<Found>> {
        let mut found = Vec::from_iter(names.iter().map(Found::nothing));
        self.search(&mut Vec::from_iter(&mut found)).map(|()| found)
    }

    /// Looks in every level, since a crash can leave an empty slot before a full one.
    fn search(&self, sought: &mut [&mut Found]) -> io::Result<()> {
        // A hash's low bits choose the bucket, so this order keeps each bucket's names together.
        sought.sort_unstable_by_key(|found| found.hash.reverse_bits());
        let mut bucket = [0; PAGE_LEN];
        for level in 0..self.levels {
            for sharers in
                sought.chunk_by_mut(|a, b| a.bucket_start(level) == b.bucket_start(level))
            {
                let start = sharers[0].bucket_start(level);
                self.file.read_exact_at(&mut bucket, start)?;
                sharers.iter_mut().for_each(|found| found.look_in(&bucket, start));
            }
        }
        Ok(())
    }

    /// Overwrites every slot of the name that was found, or takes a new one.
    pub(crate) fn store(&mut self, found: &Found, content: &Content) -> io::Result<()> {
        let bytes = content.encode(&found.name);
        if !found.slots.is_empty() {
            let mut places = found.slots.iter();
            return places.try_for_each(|(at, _)| self.disk.write(&self.file, *at, &bytes));
        }
        let offset = match found.first_empty {
            Some(offset) => offset,
            None => {
                self.disk.set_len(&self.file, level_start(self.levels + 1))?;
                self.levels += 1;
                found.bucket_start(self.levels - 1)
            }
        };
        self.disk.write(&self.file, offset, &bytes)
    }

    pub(crate) fn replace(&mut self, name: &SlotName, content: &Content) -> io::Result<()> {
        let found = self.find(name)?;
        self.store(&found, content)
    }
}

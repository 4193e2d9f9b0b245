//! A disk that notes each change, so that what a power cut would leave can be built for any moment.

use crate::disk::{self, Disk};
use redb::backends::FileBackend;
use redb::{BackendError, Builder, Database, DatabaseError, StorageBackend};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::Path;
use std::sync::{Arc, Mutex};
use tempfile::TempPath;

/// A disk writes each sector whole or not at all, and promises no more.
const SECTOR_LEN: usize = 512;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Write(OsString, usize, Vec<u8>),
    SetLen(OsString, usize),
    Sync(OsString),
    Rename(OsString, OsString),
    Remove(OsString),
    SyncNames,
    /// The caller was told that this many commits are durable.
    Acknowledged(u64),
}

#[derive(Debug, Default)]
struct State {
    steps: Vec<Step>,
    /// From this step on, the disk is full.
    full_from: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Recorder(Arc<Mutex<State>>);

impl Recorder {
    pub(super) fn steps(&self) -> Vec<Step> {
        self.0.lock().unwrap().steps.clone()
    }

    pub(super) fn fill_from(&self, step: Option<usize>) {
        self.0.lock().unwrap().full_from = step;
    }

    pub(super) fn note(&self, step: Step) {
        self.0.lock().unwrap().steps.push(step);
    }

    fn check_room(&self) -> io::Result<()> {
        let state = self.0.lock().unwrap();
        let is_full = state.full_from.is_some_and(|step| step <= state.steps.len());
        if is_full { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn watch(&self, file: File, path: &Path) -> Watched {
        Watched { file: FileBackend::new(file), name: name(path), recorder: self.clone() }
    }
}

fn name(path: &Path) -> OsString {
    path.file_name().unwrap().into()
}

impl Disk for Recorder {
    fn database(&self, how: &Builder, path: &Path, _: bool) -> Result<Database, DatabaseError> {
        how.create_with_backend(self.watch(disk::open_or_create(path)?, path))
    }

    fn log(&self, path: &Path) -> io::Result<Box<dyn StorageBackend>> {
        Ok(Box::new(self.watch(disk::open_or_create(path)?, path)))
    }

    fn rename(&self, from: TempPath, to: &Path) -> io::Result<()> {
        let step = Step::Rename(name(&from), name(to));
        Ok(from.persist_noclobber(to).inspect(|()| self.note(step))?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        std::fs::remove_file(path).inspect(|()| self.note(Step::Remove(name(path))))
    }

    fn sync_name(&self, _: &Path) -> io::Result<()> {
        self.check_room().inspect(|()| self.note(Step::SyncNames))
    }
}

#[derive(Debug)]
struct Watched {
    file: FileBackend,
    name: OsString,
    recorder: Recorder,
}

macro_rules! pass_on_locks {
    ($($call:ident -> $answer:ty),*) => {$(
        fn $call(&self, start: Bound<u64>, end: Bound<u64>) -> Result<$answer, BackendError> {
            self.file.$call(start, end)
        }
    )*};
}

impl StorageBackend for Watched {
    fn len(&self) -> Result<u64, BackendError> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.file.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.recorder.check_room()?;
        self.recorder.note(Step::SetLen(self.name.clone(), len as usize));
        self.file.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.recorder.check_room()?;
        self.recorder.note(Step::Sync(self.name.clone()));
        Ok(())
    }

    /// A full disk takes the first half of the sectors.
    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let room = self.recorder.check_room();
        let taken =
            if room.is_ok() { data } else { &data[..data.len() / SECTOR_LEN / 2 * SECTOR_LEN] };
        self.recorder.note(Step::Write(self.name.clone(), offset as usize, taken.into()));
        self.file.write(offset, taken).and(Ok(room?))
    }

    fn close(&self) -> Result<(), BackendError> {
        self.file.close()
    }

    pass_on_locks!(
        try_lock_range -> bool, try_lock_shared_range -> bool, query_lock_range -> bool,
        lock_range -> (), lock_shared_range -> (), unlock_range -> ()
    );
}

/// What the disk is sure to have after some steps, and what it may have.
#[derive(Default)]
pub(super) struct Platter {
    files: BTreeMap<OsString, Vec<u8>>,
    /// The files whose names are durable.
    named: Vec<OsString>,
    /// Files that were removed, as they come back if their folder was not synced.
    removed: BTreeMap<OsString, Vec<u8>>,
    unsynced: Vec<Step>,
    pub(super) acknowledged: u64,
}

/// Applies the sectors of a step for which `lands` says so.
fn apply(files: &mut BTreeMap<OsString, Vec<u8>>, step: &Step, lands: &mut dyn FnMut() -> bool) {
    match step {
        Step::SetLen(name, len) if lands() => {
            files.entry(name.clone()).or_default().resize(*len, 0)
        }
        Step::Write(name, offset, bytes) => {
            let (file, mut at) = (files.entry(name.clone()).or_default(), *offset);
            while let rest @ [_, ..] = &bytes[at - offset..] {
                let end = at + rest.len().min(SECTOR_LEN - at % SECTOR_LEN);
                if lands() {
                    file.resize(file.len().max(end), 0);
                    file[at..end].copy_from_slice(&rest[..end - at]);
                }
                at = end;
            }
        }
        _ => {}
    }
}

impl Platter {
    pub(super) fn take(&mut self, step: &Step) {
        let of = |file: &OsString, step: &Step| matches!(step, Step::Write(name, ..) | Step::SetLen(name, _) if name == file);
        match step {
            Step::Write(name, ..) | Step::SetLen(name, _) => {
                self.files.entry(name.clone()).or_default();
                self.unsynced.push(step.clone());
            }
            Step::Sync(name) => {
                for step in self.unsynced.extract_if(.., |step| of(name, step)) {
                    apply(&mut self.files, &step, &mut || true);
                }
            }
            Step::Rename(from, to) => {
                // What was not synced under the old name stays so under the new one.
                for step in &mut self.unsynced {
                    if let Step::Write(name, ..) | Step::SetLen(name, _) = step
                        && name == from
                    {
                        name.clone_from(to);
                    }
                }
                let bytes = self.files.remove(from).unwrap_or_default();
                self.files.insert(to.clone(), bytes);
            }
            Step::Remove(name) => {
                self.unsynced.retain(|step| !of(name, step));
                self.named.retain(|named| named != name);
                self.removed.extend(self.files.remove_entry(name));
            }
            Step::SyncNames => {
                self.named = self.files.keys().cloned().collect();
                self.removed.clear();
            }
            Step::Acknowledged(commits) => self.acknowledged = *commits,
        }
    }

    /// Fills `folder` as a power cut leaves it. `lands` decides each sector, change of length and
    /// change of name that was not synced.
    pub(super) fn cut(&self, folder: &Path, lands: &mut dyn FnMut() -> bool) {
        let mut files = self.files.clone();
        self.unsynced.iter().for_each(|step| apply(&mut files, step, lands));
        files.retain(|name, _| self.named.contains(name) || lands());
        files.extend(self.removed.clone().into_iter().filter(|_| !lands()));
        for (name, bytes) in files {
            std::fs::write(folder.join(name), bytes).unwrap();
        }
    }
}

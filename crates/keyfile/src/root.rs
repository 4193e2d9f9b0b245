//! Root keys in a file of their own, one a line: 64 hex digits, after `NUMBER:` for all but root 1.

use crate::disk::Disk;
use crate::{invalid, off_thread, root_users};
use shredlog_keyring::{BackendError, Roots, SecretKey, async_trait};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use zeroize::Zeroizing;

const MAX_LEN: usize = 4096;

type Keys = BTreeMap<u32, SecretKey>;

/// [`Roots`] in one file, which only its owner can read. It is made with its first root, and removed
/// with its last.
#[derive(Clone, Debug)]
pub struct RootFile(Arc<Path>);

impl RootFile {
    /// The file at `path`. Its folder must exist.
    pub fn new(path: impl AsRef<Path>) -> Self {
        // In another working directory the file would be absent, and so count as retired.
        Self(std::path::absolute(&path).unwrap_or(path.as_ref().into()).into())
    }

    /// The numbers of the roots that it holds.
    pub async fn numbers(&self) -> Result<Vec<u32>, BackendError> {
        off_thread(self.0.clone(), |path| Ok(read(path)?.into_keys().collect())).await
    }
}

#[async_trait]
impl Roots for RootFile {
    async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError> {
        off_thread(self.0.clone(), move |path| Ok(read(path)?.remove(&number))).await
    }

    async fn add(&self, number: u32, root: SecretKey) -> Result<SecretKey, BackendError> {
        let add = move |keys: &mut Keys| keys.entry(number).or_insert(root).clone();
        off_thread(self.0.clone(), |path| update(path, add)).await
    }

    async fn retire(&self, number: u32) -> Result<(), BackendError> {
        off_thread(self.0.clone(), move |path| update(path, |keys| _ = keys.remove(&number))).await
    }

    async fn note_user(&self, number: u32, ring: [u8; 16]) -> Result<(), BackendError> {
        off_thread(self.0.clone(), move |path| root_users::add(path, number, ring)).await
    }

    async fn check_only_user(&self, number: u32, ids: &[[u8; 16]]) -> Result<(), BackendError> {
        let ids = ids.to_vec();
        off_thread(self.0.clone(), move |path| root_users::check_only(path, number, &ids)).await
    }
}

/// Reads root 1 at `path`, after making it if there is none.
pub fn read_or_create(path: &Path) -> Result<SecretKey, BackendError> {
    let root = update(path, |keys| keys.entry(1).or_insert_with(SecretKey::random).clone());
    root.map_err(|error| BackendError::of_file(path, &error))
}

fn read(path: &Path) -> io::Result<Keys> {
    // The file that was opened may have been replaced, and wiped, before it was read.
    read_once(path).or_else(|_| read_once(path))
}

fn read_once(path: &Path) -> io::Result<Keys> {
    let mut text = Zeroizing::new(Vec::with_capacity(2 * MAX_LEN));
    match File::open(path) {
        Err(absent) if absent.kind() == ErrorKind::NotFound => return Ok(Keys::new()),
        file => file?.take(MAX_LEN as u64).read_to_end(&mut text)?,
    };
    let parse = |line: &str| {
        let (number, digits) = line.split_once(':').unwrap_or(("1", line));
        let mut key = Zeroizing::new([0; SecretKey::LEN]);
        hex::decode_to_slice(digits, &mut key[..]).ok()?;
        Some((number.parse().ok()?, SecretKey::from_slice(&key[..])?))
    };
    let lines = str::from_utf8(&text).ok().filter(|text| text.len() < MAX_LEN);
    let lines = lines.map(|text| text.trim_start_matches('\u{feff}').split_ascii_whitespace());
    let keys =
        lines.and_then(|it| Some((it.clone().count(), it.map(parse).collect::<Option<Keys>>()?)));
    let distinct = keys.filter(|(lines, keys)| *lines == keys.len());
    distinct.map(|(_, keys)| keys).ok_or_else(|| invalid("a root key is 64 hex digits"))
}

/// Changes the file whole or not at all, and durably.
fn update<T>(path: &Path, change: impl FnOnce(&mut Keys) -> T) -> io::Result<T> {
    // It is the file that must be replaced, and not a link to it.
    let path = &path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = File::open(path.parent().ok_or(ErrorKind::IsADirectory)?)?;
    folder.lock()?;
    let (disk, mut keys) = (Disk::default(), read(path)?);
    let numbers = |keys: &Keys| BTreeSet::from_iter(keys.keys().copied());
    let (before, answer, after) = (numbers(&keys), change(&mut keys), numbers(&keys));
    if after == before {
        // Whoever made this change may have been killed before it synced. A read-only mount cannot.
        return folder.sync_all().or_else(unless_read_only).map(|()| answer);
    }
    let old = (!before.is_empty()).then(|| File::options().write(true).open(path));
    let draft = path.with_added_extension("shredlog-new");
    disk.remove(&draft)?;
    if keys.is_empty() {
        disk.remove(path)?;
    } else {
        let mut new = disk.create(&draft)?;
        if let Ok(old) = path.metadata() {
            _ = std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()));
        }
        for (number, key) in &keys {
            let prefix = if *number == 1 { String::new() } else { format!("{number}:") };
            let mut line = Zeroizing::new([b'\n'; 2 * SecretKey::LEN + 1]);
            hex::encode_to_slice(key.expose(), &mut line[..2 * SecretKey::LEN])
                .expect("two digits a byte");
            new.write_all(prefix.as_bytes()).and_then(|()| new.write_all(&line[..]))?;
        }
        disk.sync(&new)?;
        disk.rename(&draft, path)?;
        disk.sync_folder_of(path)?;
    }
    // Its blocks would keep the old root. A file that has another name is somebody's copy.
    if let Some(Ok(old)) = old
        && let unnamed = old.metadata()?
        && unnamed.nlink() == 0
    {
        disk.write(&old, 0, &vec![0; unnamed.len() as usize])?;
        disk.sync(&old)?;
    }
    before.symmetric_difference(&after).try_for_each(|number| root_users::forget(path, *number))?;
    Ok(answer)
}

fn unless_read_only(error: io::Error) -> io::Result<()> {
    match error.kind() {
        ErrorKind::ReadOnlyFilesystem | ErrorKind::InvalidInput => Ok(()),
        _ => Err(error),
    }
}

//! The first page: the magic, the version, the file's id, and two copies of the ring's state.
//!
//! A copy is `[u64 turn][u16 len][state, padded with zeros][u32 CRC-32 of all that]`. They are written
//! one after the other, so that a torn write leaves one whole.

use crate::disk::Disk;
use crate::invalid;
use shredlog_keyring::{Bytes, MAX_STATE_LEN, SecretKey};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

pub(crate) const PAGE_LEN: usize = 4096;
const MAGIC: &[u8] = b"shredlog keys\n";
const VERSION: u8 = 1;
const ID_START: usize = 16;
/// A sector each.
const COPY_LEN: usize = 512;
const STATE_START: usize = 10;
const CHECKSUM_START: usize = COPY_LEN - size_of::<u32>();

pub(crate) struct Header {
    /// Random. A rewrite keeps it.
    id: [u8; 16],
    /// Rises with each change of the state, and each rewrite.
    pub(crate) turn: u64,
    pub(crate) state: Bytes,
    /// The copy that holds the state for certain.
    sound: usize,
}

fn decode(copy: &[u8; COPY_LEN]) -> Option<(u64, &[u8])> {
    let (checked, checksum) = copy.split_at(CHECKSUM_START);
    if crc32fast::hash(checked).to_be_bytes() != checksum {
        return None;
    }
    let (turn, rest) = checked.split_first_chunk()?;
    let (len, state) = rest.split_first_chunk()?;
    Some((u64::from_be_bytes(*turn), state.get(..u16::from_be_bytes(*len).into())?))
}

impl Header {
    pub(crate) fn first_page() -> Vec<u8> {
        let id = *SecretKey::random().expose().first_chunk().expect("a key is longer");
        Self { id, turn: 0, state: Bytes::new(), sound: 0 }.page()
    }

    pub(crate) fn read(file: &File) -> io::Result<Self> {
        let mut start = [0; 3 * COPY_LEN];
        let len = file.read_at(&mut start, 0)?;
        match start[..len].strip_prefix(MAGIC) {
            Some([VERSION, ..]) => {}
            Some([found, ..]) => {
                let cause = format!(
                    "it has format version {found} and this release reads version {VERSION}"
                );
                return Err(io::Error::new(ErrorKind::Unsupported, cause));
            }
            _ => return Err(invalid("it is not a shredlog key file")),
        }
        let copies = start[COPY_LEN..].as_chunks().0.iter().enumerate();
        let newest = copies.filter_map(|(index, copy)| Some((decode(copy)?, index))).max();
        let ((turn, state), sound) = newest.ok_or_else(|| invalid("its header is damaged"))?;
        let id = *start[ID_START..].first_chunk().expect("the page is longer");
        Ok(Self { id, turn, state: Bytes::copy_from_slice(state), sound })
    }

    /// Whether this file came from `earlier` by a rewrite, rather than from a backup.
    pub(crate) fn succeeds(&self, earlier: &Self) -> bool {
        self.id == earlier.id && self.turn > earlier.turn
    }

    pub(crate) fn next(&self, state: Bytes) -> Self {
        Self { turn: self.turn + 1, state, ..*self }
    }

    fn copy(&self) -> [u8; COPY_LEN] {
        assert!(self.state.len() <= MAX_STATE_LEN, "a ring's state is bounded");
        let mut copy = [0; COPY_LEN];
        copy[..8].copy_from_slice(&self.turn.to_be_bytes());
        copy[8..STATE_START].copy_from_slice(&(self.state.len() as u16).to_be_bytes());
        copy[STATE_START..][..self.state.len()].copy_from_slice(&self.state);
        let checksum = crc32fast::hash(&copy[..CHECKSUM_START]);
        copy[CHECKSUM_START..].copy_from_slice(&checksum.to_be_bytes());
        copy
    }

    pub(crate) fn page(&self) -> Vec<u8> {
        let mut page = [MAGIC, &[VERSION, 0], &self.id].concat();
        page.resize(COPY_LEN, 0);
        page.extend(self.copy().repeat(2));
        page.resize(PAGE_LEN, 0);
        page
    }

    /// Durably writes both copies, the sound one last.
    pub(crate) fn store(&self, disk: &Disk, file: &File) -> io::Result<()> {
        [1 - self.sound, self.sound].into_iter().try_for_each(|index| {
            disk.write(file, ((1 + index) * COPY_LEN) as u64, &self.copy())?;
            disk.sync(file)
        })
    }
}

//! Content that can be read twice. What comes from a pipe is spooled to a nameless file, encrypted
//! under a key that only this process ever has.

use shredlog_envelope::{Place, ScopeKey, SecretKey};
use shredlog_tenancy::TenantId;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

const CHUNK_LEN: u64 = 1 << 18;

pub(super) struct Rereadable {
    file: Arc<File>,
    key: Option<Arc<ScopeKey>>,
}

impl Rereadable {
    /// `-` is standard input.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Self::spool(io::stdin().lock());
        }
        let file = File::open(path)?;
        match file.metadata()?.is_file() {
            true => Ok(Self { file: file.into(), key: None }),
            false => Self::spool(file),
        }
    }

    fn spool(mut pipe: impl Read) -> io::Result<Self> {
        let key = ScopeKey::unscoped(TenantId::from_bytes([0; _]), &SecretKey::random());
        let (mut file, mut chunk) = (tempfile::tempfile()?, Vec::new());
        for number in 0u64.. {
            chunk.clear();
            if (&mut pipe).take(CHUNK_LEN).read_to_end(&mut chunk)? == 0 {
                break;
            }
            let sealed = key.cipher().seal(Place::new("spool", &number.to_be_bytes()), &chunk);
            file.write_all(&(sealed.len() as u32).to_be_bytes())?;
            file.write_all(&sealed)?;
        }
        Ok(Self { file: file.into(), key: Some(key.into()) })
    }

    pub(super) fn reader(&self) -> Box<dyn Read> {
        let file = FromStart { file: self.file.clone(), offset: 0 };
        match self.key.clone() {
            Some(key) => Box::new(Unspool { file, key, number: 0, chunk: Cursor::default() }),
            None => Box::new(file),
        }
    }
}

struct FromStart {
    file: Arc<File>,
    offset: u64,
}

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|len| self.offset += *len as u64)
    }
}

struct Unspool {
    file: FromStart,
    key: Arc<ScopeKey>,
    number: u64,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Unspool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.chunk.position() == self.chunk.get_ref().len() as u64;
        if is_used_up && self.file.offset < self.file.file.metadata()?.len() {
            let mut len = [0; 4];
            self.file.read_exact(&mut len)?;
            let mut sealed = vec![0; u32::from_be_bytes(len) as usize];
            self.file.read_exact(&mut sealed)?;
            let opened =
                self.key.cipher().open(Place::new("spool", &self.number.to_be_bytes()), &sealed);
            (self.chunk, self.number) =
                (Cursor::new(opened.map_err(io::Error::other)?), self.number + 1);
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spool_holds_no_plaintext_and_reads_back_twice() {
        let content = b"ada@example.org ".repeat(40_000);
        let spooled = Rereadable::spool(&content[..]).unwrap();
        let read = |mut reader: Box<dyn Read>| {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes).map(|_| bytes).unwrap()
        };
        assert!([read(spooled.reader()), read(spooled.reader())] == [content.clone(), content]);
        let stored = read(Box::new(FromStart { file: spooled.file, offset: 0 }));
        assert_eq!(memchr::memmem::find(&stored, b"ada@example"), None);
    }
}

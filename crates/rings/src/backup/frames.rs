//! The file: a clear header, then numbered frames, each sealed under the root with that header.

use crate::Error;
use crate::state::Root;
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Place, ScopeKey};
use shredlog_keyring::{BackendError, Mark, SecretKey};
use shredlog_store::row;
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use std::io::{self, ErrorKind, Read, Write};

const MAGIC: &[u8; 20] = b"shredlog key backup\n";
const DOMAIN: &str = "key backup";
/// A frame is closed once it holds this much.
pub(super) const FULL: usize = 1 << 20;
/// Leaves room for one more of the register's largest entries.
const MAX_LEN: usize = 2 * FULL;

/// What a key backup says of itself without its root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub(super) id: [u8; 16],
    pub(super) ring: [u8; 16],
    pub(super) root: Root,
    pub(super) had_own_root: bool,
    /// The register's entry for roots that a key service wraps. It opens only with that service.
    pub(super) wrapped_roots: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Frame {
    Applied(TenantId, Mark),
    Entries(TenantId, Vec<(ScopeId, Vec<u8>)>),
    /// A destroyed key has no bytes.
    Slots(Vec<(TenantId, ScopeId, Revision, Vec<u8>)>),
    End,
}

pub(super) fn damaged() -> Error {
    BackendError::damaged("the key backup is cut short, or was altered").into()
}

fn failed(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => damaged(),
        _ => BackendError::of_file("the key backup".as_ref(), &error).into(),
    }
}

fn write_part(out: &mut dyn Write, part: &[u8]) -> Result<(), Error> {
    let len = u32::try_from(part.len()).expect("a part is far below 4 GiB");
    out.write_all(&len.to_be_bytes()).and_then(|()| out.write_all(part)).map_err(failed)
}

fn read_part(input: &mut dyn Read) -> Result<Vec<u8>, Error> {
    let mut len = [0; 4];
    input.read_exact(&mut len).map_err(failed)?;
    let len = Some(u32::from_be_bytes(len) as usize).filter(|len| *len <= MAX_LEN);
    let mut part = vec![0; len.ok_or_else(damaged)?];
    input.read_exact(&mut part).map_err(failed)?;
    Ok(part)
}

impl Header {
    /// Reads the start of a backup. `None` if it is another kind of file.
    pub fn read(input: &mut dyn Read) -> Result<Option<Self>, Error> {
        let mut magic = Vec::new();
        input.take(MAGIC.len() as u64).read_to_end(&mut magic).map_err(failed)?;
        if magic != MAGIC {
            return Ok(None);
        }
        let header = read_part(input)?;
        Ok(Some(row::decode("the key backup", &header).map_err(BackendError::damaged)?))
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> Result<(), Error> {
        out.write_all(MAGIC).map_err(failed)?;
        write_part(out, &row::encode(self))
    }
}

/// Seals or opens the frames of one backup, in order.
pub(super) struct Frames {
    key: ScopeKey,
    header: Vec<u8>,
    count: u64,
}

impl Frames {
    pub(super) fn new(header: &Header, root: &SecretKey) -> Self {
        let key = root.derive("shredlog/v1/backup");
        let key = ScopeKey::unscoped(TenantId::from_bytes(header.id), &key);
        Self { key, header: row::encode(header).into(), count: 0 }
    }

    fn next_address(&mut self) -> Vec<u8> {
        self.count += 1;
        [&self.header[..], &self.count.to_be_bytes()].concat()
    }

    pub(super) fn write(&mut self, out: &mut dyn Write, frame: &Frame) -> Result<(), Error> {
        let address = self.next_address();
        write_part(out, &self.key.cipher().seal(Place::new(DOMAIN, &address), &row::encode(frame)))
    }

    /// The next frame, or `None` after the last.
    pub(super) fn read(&mut self, input: &mut dyn Read) -> Result<Option<Frame>, Error> {
        let (address, sealed) = (self.next_address(), read_part(input)?);
        let frame = self.key.cipher().open(Place::new(DOMAIN, &address), &sealed);
        match row::decode("a frame", &frame.map_err(|_| damaged())?).map_err(|_| damaged())? {
            Frame::End if input.read(&mut [0]).map_err(failed)? == 0 => Ok(None),
            Frame::End => Err(damaged()),
            frame => Ok(Some(frame)),
        }
    }
}

//! The format of an export. `docs/formats.md` gives it byte by byte.
//!
//! Each frame's checksum covers the one before it, so no frame can be dropped, moved or swapped in.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes as Slice;
use sha2::{Digest, Sha256};
use shredlog_scopes::Error;
use shredlog_scopes::intake::Identity;
use shredlog_store::row::{self, FormatError};
use shredlog_store::{BackendError, Limit, ObjectId};
use shredlog_tenancy::Timestamp;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use tokio::io::{AsyncRead, AsyncReadExt};

pub(crate) const MAGIC: &[u8; 16] = b"shredlog export\n";
/// What every store takes in one commit.
const MAX_FRAME_LEN: u32 = 16 << 20;
/// One frame's worth. Its keys and its last value still leave it within that.
pub(crate) const PAGE: Limit = Limit { items: 8192, bytes: 4 << 20 };

type Checksum = [u8; 32];

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame<'a> {
    Start { identity: Identity, taken_at: Timestamp, records: u64 },
    Rows(#[serde(borrow)] BTreeMap<&'a Slice, &'a Slice>),
    Part { object: ObjectId, part: u32, bytes: &'a Slice },
    Feed(Vec<&'a Slice>),
    End { damaged_blobs: u64 },
}

fn checksum(previous: &Checksum, body: &[u8]) -> Checksum {
    Sha256::new().chain_update(previous).chain_update(body).finalize().into()
}

#[derive(Debug, Default)]
pub(crate) struct Encoder {
    previous: Checksum,
    pub(crate) len: u64,
}

impl Encoder {
    pub(crate) fn encode(&mut self, frame: &Frame<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        if self.len == 0 {
            bytes.extend(MAGIC.iter().chain([&row::VERSION]));
        }
        bytes.extend(0u32.to_be_bytes());
        let start = bytes.len();
        let mut bytes = postcard::to_extend(frame, bytes).expect("a frame is plain data");
        let (before, body) = bytes.split_at_mut(start);
        *before.last_chunk_mut().expect("room was left") = (body.len() as u32).to_be_bytes();
        self.previous = checksum(&self.previous, body);
        bytes.extend(self.previous);
        self.len += bytes.len() as u64;
        bytes
    }
}

pub(crate) struct Decoder<R> {
    input: R,
    previous: Checksum,
    body: Vec<u8>,
    pub(crate) len: u64,
}

pub(crate) fn damaged(near: u64) -> Error {
    Error::Unsound(format!("the export is damaged: it fails its check within {near} bytes"))
}

fn unreadable(error: std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => Error::Unsound("the export is cut short".into()),
        _ => BackendError::unavailable(format!("the export cannot be read: {error}")).into(),
    }
}

impl<R: AsyncRead + Unpin> Decoder<R> {
    pub(crate) async fn open(mut input: R) -> Result<Self, Error> {
        let mut start = Vec::new();
        let len = MAGIC.len() as u64 + 1;
        (&mut input).take(len).read_to_end(&mut start).await.map_err(unreadable)?;
        match start.strip_prefix(MAGIC) {
            Some([row::VERSION]) => Ok(Self { input, previous: [0; 32], body: Vec::new(), len }),
            Some(&[found]) => Err(FormatError::UnknownVersion { what: "the export", found }.into()),
            _ if MAGIC.starts_with(&start) => Err(unreadable(ErrorKind::UnexpectedEof.into())),
            _ => Err(Error::Unsound(
                "this is no shredlog export, or its start is damaged; if it is compressed, unpack \
                 it first"
                    .into(),
            )),
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Frame<'_>, Error> {
        let len = self.input.read_u32().await.map_err(unreadable)?;
        self.len += size_of::<u32>() as u64;
        if len > MAX_FRAME_LEN {
            return Err(damaged(self.len));
        }
        self.body.resize(len as usize + size_of::<Checksum>(), 0);
        self.len += self.input.read_exact(&mut self.body).await.map_err(unreadable)? as u64;
        let (body, stored) = self.body.split_at(len as usize);
        self.previous = checksum(&self.previous, body);
        if self.previous != stored {
            return Err(damaged(self.len));
        }
        postcard::from_bytes(body).map_err(|_| damaged(self.len))
    }

    pub(crate) async fn expect_end(&mut self) -> Result<(), Error> {
        match self.input.read(&mut [0]).await.map_err(unreadable)? {
            0 => Ok(()),
            _ => Err(Error::Unsound("the export is damaged: bytes follow its end".into())),
        }
    }
}

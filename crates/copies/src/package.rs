//! An export in one file, sealed under its scope. `docs/formats.md` gives it byte by byte.

use crate::files::{Files, cannot_use, free_place};
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Place, ScopeKey};
use shredlog_scopes::{DisclosureId, Error, Scopes};
use shredlog_store::row::{self, FormatError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempPath;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

const MAGIC: &[u8; 17] = b"shredlog package\n";
const WHAT: &str = "the package";
const CHUNK_LEN: usize = 1 << 20;
/// With room for the envelope.
const MAX_FRAME_LEN: u32 = 2 << 20;

#[derive(Serialize, Deserialize)]
enum Frame<'a> {
    File(&'a str),
    Bytes(#[serde(borrow)] &'a [u8]),
    End,
}

/// Each frame opens only in its own place of its own package.
fn address(id: DisclosureId, number: u64) -> Vec<u8> {
    [&id.as_bytes()[..], &number.to_be_bytes()].concat()
}

/// A file that was found free, and that appears whole or not at all.
pub(crate) struct Draft {
    destination: PathBuf,
    path: TempPath,
    file: File,
}

impl Draft {
    pub(crate) fn new(destination: &Path) -> Result<Self, Error> {
        let draft = tempfile::Builder::new()
            .prefix("unfinished-package-")
            .tempfile_in(free_place(destination)?);
        let (file, path) = draft.map_err(cannot_use(destination))?.into_parts();
        Ok(Self { destination: destination.into(), path, file: file.into() })
    }

    async fn put(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_all(bytes).await.map_err(cannot_use(&self.destination))
    }

    pub(crate) async fn begin(
        mut self,
        id: DisclosureId,
        key: Arc<ScopeKey>,
    ) -> Result<Package, Error> {
        self.put(&[&MAGIC[..], &row::encode(&id)].concat()).await?;
        Ok(Package { draft: self, id, key, frames: 0 })
    }
}

pub(crate) struct Package {
    draft: Draft,
    id: DisclosureId,
    key: Arc<ScopeKey>,
    frames: u64,
}

impl Package {
    async fn frame(&mut self, frame: Frame<'_>) -> Result<(), Error> {
        let place = address(self.id, self.frames);
        let sealed = self.key.cipher().seal(Place::new("package", &place), &row::encode(&frame));
        self.frames += 1;
        self.draft.put(&[&(sealed.len() as u32).to_be_bytes()[..], &sealed].concat()).await
    }

    pub(crate) async fn finish(mut self) -> Result<(), Error> {
        self.frame(Frame::End).await?;
        let Draft { destination, path, mut file } = self.draft;
        file.flush().await.and(file.sync_all().await).map_err(cannot_use(&destination))?;
        path.persist_noclobber(&destination).map_err(|lost| cannot_use(&destination)(lost.error))
    }
}

impl Files for Package {
    async fn create(&mut self, path: &str) -> Result<(), Error> {
        self.frame(Frame::File(path)).await
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for chunk in bytes.chunks(CHUNK_LEN) {
            self.frame(Frame::Bytes(chunk)).await?;
        }
        Ok(())
    }
}

/// Gives a package's files to `files`. It fails as erased if its scope is.
pub(crate) async fn unpack(
    scopes: &Scopes,
    path: &Path,
    files: &mut impl Files,
) -> Result<DisclosureId, Error> {
    let cut = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::UnexpectedEof => FormatError::Unreadable(WHAT).into(),
        _ => cannot_use(path)(error),
    };
    let mut file = BufReader::new(File::open(path).await.map_err(cannot_use(path))?);
    let mut start = [0; MAGIC.len() + 1 + DisclosureId::LEN];
    let id = file.read_exact(&mut start).await.ok().and_then(|_| start.strip_prefix(MAGIC));
    let id =
        id.ok_or_else(|| Error::invalid(format!("{} is not a sealed package", path.display())))?;
    let id = row::decode(WHAT, id)?;
    for number in 0.. {
        let len = Some(file.read_u32().await.map_err(cut)?).filter(|len| *len <= MAX_FRAME_LEN);
        let mut sealed = vec![0; len.ok_or(FormatError::Unreadable(WHAT))? as usize];
        file.read_exact(&mut sealed).await.map_err(cut)?;
        let frame =
            scopes.opener().open_one(Place::new("package", &address(id, number)), &sealed).await?;
        match row::decode(WHAT, &frame)? {
            Frame::File(path) => files.create(path).await?,
            Frame::Bytes(bytes) => files.write(bytes).await?,
            Frame::End => break,
        }
    }
    Ok(id)
}

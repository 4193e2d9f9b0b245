//! An export in one file, with each part sealed under the scope whose data it is.
//! `docs/formats.md` gives it byte by byte.

use crate::files::{Files, cannot_use, free_place};
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Envelope, Place, ScopeKey};
use shredlog_scopes::{DisclosureId, Error, Located, Scopes};
use shredlog_store::row::{self, FormatError};
use std::collections::HashSet;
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
    /// A path, and its line of the index.
    File(&'a str, &'a str),
    Bytes(#[serde(borrow)] &'a [u8]),
    End,
    Start,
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
        scopes: &Scopes,
        id: DisclosureId,
        root: &Located,
    ) -> Result<Package, Error> {
        self.put(&[&MAGIC[..], &row::encode(&id)].concat()).await?;
        let root = scopes.present_key(root).await?;
        let mut package =
            Package { draft: self, scopes: scopes.clone(), id, key: root.clone(), root, frames: 0 };
        package.frame(Frame::Start).await.map(|()| package)
    }
}

pub(crate) struct Package {
    draft: Draft,
    id: DisclosureId,
    scopes: Scopes,
    /// The disclosed scope's, and that of the file that is being written.
    root: Arc<ScopeKey>,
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
        self.key = self.root.clone();
        self.frame(Frame::End).await?;
        let Draft { destination, path, mut file } = self.draft;
        file.flush().await.and(file.sync_all().await).map_err(cannot_use(&destination))?;
        path.persist_noclobber(&destination).map_err(|lost| cannot_use(&destination)(lost.error))
    }
}

impl Files for Package {
    async fn create(
        &mut self,
        path: &str,
        listing: &str,
        owner: Option<&Located>,
    ) -> Result<(), Error> {
        // Only clear streams are left of a scope that is erased.
        self.key = match owner.filter(|owner| !owner.is_erased()) {
            Some(owner) => self.scopes.present_key(owner).await?,
            None => self.root.clone(),
        };
        self.frame(Frame::File(path, listing)).await
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for chunk in bytes.chunks(CHUNK_LEN) {
            self.frame(Frame::Bytes(chunk)).await?;
        }
        Ok(())
    }
}

/// Gives a package's files to `files`. It fails as erased if its scope is, and leaves out the files of
/// other scopes that are.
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
    // One of these that is erased meanwhile would leave a file cut short.
    let mut has_opened = HashSet::new();
    for number in 0.. {
        let len = Some(file.read_u32().await.map_err(cut)?).filter(|len| *len <= MAX_FRAME_LEN);
        let mut sealed = vec![0; len.ok_or(FormatError::Unreadable(WHAT))? as usize];
        file.read_exact(&mut sealed).await.map_err(cut)?;
        let frame = match scopes
            .opener()
            .open_one(Place::new("package", &address(id, number)), &sealed)
            .await
        {
            Err(Error::Erased(erased)) if number > 0 && !has_opened.contains(&erased.scope) => {
                continue;
            }
            opened => opened?,
        };
        has_opened.insert(Envelope::parse(&sealed)?.scope());
        match row::decode(WHAT, &frame)? {
            Frame::Start => {}
            Frame::File(path, listing) => files.create(path, listing, None).await?,
            Frame::Bytes(bytes) => files.write(bytes).await?,
            Frame::End => break,
        }
    }
    Ok(id)
}

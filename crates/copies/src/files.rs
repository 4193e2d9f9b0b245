//! Where an export's files go.

use shredlog_scopes::{Error, Located};
use shredlog_store::BackendError;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufWriter};

/// Takes files, one after another.
pub(crate) trait Files: Send {
    /// Starts the next file. `path` is a name, or a folder's name, a slash and a name. `listing` is its
    /// line of the index, and `owner` the scope whose data it is, if it is one's.
    fn create(
        &mut self,
        path: &str,
        listing: &str,
        owner: Option<&Located>,
    ) -> impl Future<Output = Result<(), Error>> + Send;

    fn write(&mut self, bytes: &[u8]) -> impl Future<Output = Result<(), Error>> + Send;
}

pub(crate) fn cannot_use(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::NotFound
        | ErrorKind::NotADirectory
        | ErrorKind::IsADirectory
        | ErrorKind::PermissionDenied => {
            Error::invalid(format!("cannot use {}: {error}", path.display()))
        }
        _ => BackendError::of_file(path, &error).into(),
    }
}

/// The folder that `path` is to appear in. It refuses a path that holds anything.
pub(crate) fn free_place(path: &Path) -> Result<PathBuf, Error> {
    let is_empty = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if path.symlink_metadata().is_ok() && !is_empty {
        return Err(Error::invalid(format!("{} exists; give a new name", path.display())));
    }
    let mut folder = std::path::absolute(path).map_err(cannot_use(path))?;
    folder.pop();
    Ok(folder)
}

/// A folder that only its owner can read, and that appears whole or not at all.
pub(crate) struct Folder {
    destination: PathBuf,
    draft: TempDir,
    file: Option<BufWriter<File>>,
    index: String,
}

impl Folder {
    pub(crate) fn new(destination: &Path) -> Result<Self, Error> {
        let mut draft = tempfile::Builder::new();
        #[cfg(unix)]
        draft.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let draft = draft.prefix("unfinished-export-").tempdir_in(free_place(destination)?);
        Ok(Self {
            destination: destination.into(),
            draft: draft.map_err(cannot_use(destination))?,
            file: None,
            index: String::new(),
        })
    }

    async fn close_file(&mut self) -> Result<(), Error> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        file.flush().await.map_err(cannot_use(&self.destination))
    }

    pub(crate) async fn finish(mut self) -> Result<(), Error> {
        let index = std::mem::take(&mut self.index);
        self.create("index.jsonl", "", None).await?;
        self.write(index.as_bytes()).await?;
        self.close_file().await?;
        tokio::fs::rename(&self.draft, &self.destination)
            .await
            .map_err(cannot_use(&self.destination))?;
        _ = self.draft.keep();
        Ok(())
    }
}

impl Files for Folder {
    async fn create(
        &mut self,
        path: &str,
        listing: &str,
        _: Option<&Located>,
    ) -> Result<(), Error> {
        self.index += listing;
        self.close_file().await?;
        // Checked here, where the file is made, whatever the callers have done to the name.
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
        };
        if !path.split('/').all(is_plain) {
            return Err(Error::invalid("a file's name would lead out of the folder"));
        }
        let path = self.draft.path().join(path);
        let made = async {
            tokio::fs::create_dir_all(path.parent().unwrap_or(&path)).await?;
            File::create_new(&path).await
        };
        self.file = Some(BufWriter::with_capacity(
            1 << 18,
            made.await.map_err(cannot_use(&self.destination))?,
        ));
        Ok(())
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let file =
            self.file.as_mut().ok_or_else(|| Error::invalid("the package starts with no file"))?;
        file.write_all(bytes).await.map_err(cannot_use(&self.destination))
    }
}

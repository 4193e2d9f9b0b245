use super::frames::MAGIC;
use shredlog_scopes::Error;
use shredlog_store::BackendError;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use tempfile::TempPath;
use tokio::fs::File;

/// A file that gets its name only once it is whole and durable. Its owner alone can read it.
#[derive(Debug)]
pub struct NewFile {
    file: File,
    partial: TempPath,
    path: PathBuf,
    may_replace: bool,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn is_taken(path: &Path) -> Error {
    Error::Refused(format!("{} exists already, and was left as it is", path.display()))
}

fn is_export(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *MAGIC
}

impl NewFile {
    /// Starts a file beside `path`, which must lie outside every key folder and data folder. What is
    /// at `path` is refused, unless it is an export or an empty file, and `may_replace` is set.
    pub fn create(path: impl Into<PathBuf>, may_replace: bool) -> Result<Self, Error> {
        let path = path.into();
        crate::folder::outside(&path, "an export")?;
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => {
                return Err(Error::invalid(format!("{} is no plain file", path.display())));
            }
            Ok(_) if !may_replace => return Err(is_taken(&path)),
            Ok(found) if found.len() > 0 && !is_export(&path) => {
                let path = path.display();
                return Err(Error::invalid(format!(
                    "{path} is no export, and only an export is replaced"
                )));
            }
            _ => {}
        }
        let (mut named, folder) = (tempfile::Builder::new(), folder_of(&path));
        let made = named.prefix(".shredlog-").suffix(".partial").tempfile_in(folder);
        let refused = |error: io::Error| {
            Error::invalid(format!("cannot write into {}: {}", folder.display(), error.kind()))
        };
        let (file, partial) = made.map_err(refused)?.into_parts();
        Ok(Self { file: file.into(), partial, path, may_replace })
    }

    /// Where to write.
    pub fn writer(&mut self) -> &mut File {
        &mut self.file
    }

    /// Gives it its name. Without this call, it is removed.
    pub async fn finish(self) -> Result<(), Error> {
        let Self { mut file, partial, path, may_replace } = self;
        let finished = async {
            tokio::io::AsyncWriteExt::flush(&mut file).await?;
            file.sync_all().await?;
            if may_replace { partial.persist(&path) } else { partial.persist_noclobber(&path) }?;
            File::open(folder_of(&path)).await?.sync_all().await
        };
        finished.await.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => is_taken(&path),
            _ => BackendError::of_file(&path, &error).into(),
        })
    }
}

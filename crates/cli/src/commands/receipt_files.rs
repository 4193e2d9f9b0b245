//! Reading receipts from files, and adding them to one.

use crate::{Failure, Result, input, output};
use serde_json::Value;
use serde_json::value::RawValue;
use shredlog::{Error, PublicKey, Receipt};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The receipts in these files and folders. Every file must hold some, and `key` must have signed each.
pub(super) fn checked(paths: &[PathBuf], key: &PublicKey) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::new();
    for path in paths {
        let is_folder = path.is_dir() && path != Path::new("-");
        for file in if is_folder { files_in(path)? } else { vec![path.clone()] } {
            let checked = read(&file).and_then(|some| {
                some.iter().try_for_each(|receipt| receipt.verify(key).map(drop))?;
                Ok(some)
            });
            if checked.is_err() && (is_folder || paths.len() > 1) {
                output::note(format!("Cannot use {}.", file.display()));
            }
            receipts.extend(checked?);
        }
    }
    Ok(receipts)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> = files.map_err(Failure::file(folder))?;
    files.sort();
    Ok(files)
}

/// The one or more receipts in a file, with their signatures unchecked.
fn read(path: &Path) -> Result<Vec<Receipt>> {
    let text = input::read_text(path)?;
    let not_one = || Failure::usage(format!("{} is not a receipt", path.display()));
    let mut receipts = Vec::new();
    for json in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let json = json.map_err(|_| not_one())?.get();
        let value: Value = serde_json::from_str(json).map_err(|_| not_one())?;
        // What `erase --json` prints holds a receipt, but the fields around it are not signed.
        if value.get("signature").or(value.get("statement")).is_none() {
            return Err(not_one());
        }
        receipts.push(Receipt::from_json(json.as_bytes())?);
    }
    if receipts.is_empty() { Err(not_one()) } else { Ok(receipts) }
}

/// A file for receipts that was found usable before anything was destroyed. Those that it already
/// holds stay, since each may be all that can repeat its erasure after a restore.
pub(super) struct ReceiptFile {
    path: PathBuf,
    earlier: Vec<Receipt>,
}

impl ReceiptFile {
    pub(super) fn prepare(path: PathBuf) -> Result<Self> {
        let mut earlier = Vec::new();
        let usable = match path.metadata() {
            Ok(file) => {
                if file.is_file() && file.len() > 0 {
                    let not_one = |_| {
                        Failure::usage(format!(
                            "{} holds something else than receipts",
                            path.display()
                        ))
                    };
                    earlier = read(&path).map_err(not_one)?;
                }
                File::options().append(true).open(&path).map(drop)
            }
            Err(_) => File::create_new(&path).and_then(|_| std::fs::remove_file(&path)),
        };
        usable.map_err(Failure::file(&path))?;
        Ok(Self { path, earlier })
    }

    pub(super) fn write<'a>(self, receipts: impl Iterator<Item = &'a Receipt>) -> Result<()> {
        let pretty = |it| serde_json::to_string_pretty(it).expect("plain data") + "\n";
        let text: String = receipts.filter(|it| !self.earlier.contains(it)).map(pretty).collect();
        let written =
            File::options().append(true).create(true).open(&self.path).and_then(|mut file| {
                file.write_all(text.as_bytes())?;
                if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
            });
        written.map_err(|error| {
            let cause = format!("the erasure is done, but {} is not: {error}", self.path.display());
            let error = Error::Backend(shredlog::adapter::BackendError::unavailable(cause));
            Failure::Library(
                error,
                Some("`shredlog receipt show SCOPE --out FILE` writes it again."),
            )
        })
    }
}

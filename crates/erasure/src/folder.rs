//! Receipts as files in a folder.

use crate::{Attestation, Receipt};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::BackendError;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::path::Path;

/// Writes to the configured folder, if there is one.
pub(crate) async fn copy_to_folder(scopes: &Scopes, receipts: &[Receipt]) -> Result<(), Error> {
    let Some(folder) = scopes.settings().receipts.clone() else { return Ok(()) };
    let receipts = receipts.to_vec();
    let write = move || write_receipts(&folder, &receipts);
    tokio::task::spawn_blocking(write).await.map_err(BackendError::unavailable)?
}

/// Writes each receipt that `folder` lacks, or has from before it was final, as
/// `PSEUDONYM-REVISION.json`. A file appears whole or not at all. It blocks.
pub fn write_receipts(folder: &Path, receipts: &[Receipt]) -> Result<(), Error> {
    Ok(write_files(folder, receipts).map_err(|error| BackendError::of_file(folder, &error))?)
}

fn write_files(folder: &Path, receipts: &[Receipt]) -> io::Result<()> {
    /// A file system lets syncs that wait together share its own.
    const WRITERS: usize = 16;
    std::fs::create_dir_all(folder)?;
    std::thread::scope(|threads| {
        let shares = receipts.chunks(receipts.len().div_ceil(WRITERS).max(1));
        let write = |share: &[Receipt]| share.iter().try_for_each(|it| write_file(folder, it));
        let writers = Vec::from_iter(shares.map(|share| threads.spawn(move || write(share))));
        writers
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })?;
    std::fs::File::open(folder)?.sync_all()
}

fn write_file(folder: &Path, receipt: &Receipt) -> io::Result<()> {
    let Attestation { scope, revision, is_final, .. } = receipt.unverified();
    let path = folder.join(format!("{scope}-{revision}.json"));
    let is_outdated = |json: Vec<u8>| {
        Receipt::from_json(&json).is_ok_and(|earlier| !earlier.unverified().is_final)
    };
    if !path.try_exists()? || (*is_final && is_outdated(std::fs::read(&path)?)) {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all((receipt.to_json() + "\n").as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
    }
    Ok(())
}

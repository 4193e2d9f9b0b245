//! A folder for an auditor. It holds pseudonyms, and no name of any scope.

use crate::{Checkpoint, Depth, issue_checkpoint};
use serde_json::json;
use shredlog_erasure::{ReceiptList, write_receipts};
use shredlog_scopes::{Error, PublicKey, Scopes};
use shredlog_store::BackendError;
use shredlog_tenancy::Timestamp;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

/// What a folder of evidence holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evidence {
    /// The key that checks all of it.
    pub public_key: PublicKey,
    /// The checkpoint that was taken for it.
    pub checkpoint: Checkpoint,
    /// How many entries of the ledger that checkpoint covers.
    pub ledger_entries: u64,
    /// How many receipts those entries have.
    pub receipts: u64,
    /// How many erasures are decided and not finished, and so have no receipt.
    pub owed: u64,
    /// How many wait for a hold, a minimum or a grace period.
    pub deferred: u64,
}

/// Verifies the data, and writes a checkpoint with the ledger and the receipts that it covers.
/// `folder` must be new or empty, and is filled whole or not at all. It blocks while it writes.
pub async fn write_evidence(scopes: &Scopes, folder: &Path) -> Result<Evidence, Error> {
    let unusable = |error| Error::invalid(format!("cannot use {}: {error}", folder.display()));
    let failed = |error| Error::from(BackendError::of_file(folder, &error));
    let target = match folder.read_dir().map(|mut entries| entries.next()) {
        Ok(Some(_)) => {
            let refusal = format!("{} is not empty, and was left as it is", folder.display());
            return Err(Error::Refused(refusal));
        }
        Ok(None) => folder.canonicalize(),
        Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(folder),
        Err(error) => Err(error),
    };
    let target = target.map_err(unusable)?;
    let parent = target.parent().unwrap_or(&target);
    let partial = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
    let partial = partial.map_err(unusable)?;
    let path = |name: &str| partial.path().join(name);

    let mut evidence = Evidence {
        public_key: scopes.public_key(),
        checkpoint: issue_checkpoint(scopes, Depth::All).await?,
        ledger_entries: 0,
        receipts: 0,
        owed: scopes.owed().await?.len() as u64,
        deferred: scopes.deferred().await?.len() as u64,
    };
    let mut out = BufWriter::new(File::create(path("ledger.jsonl")).map_err(failed)?);
    let mut ledger = scopes.ledger(1).await?;
    while let entries @ [_, ..] = &ledger.next_page().await?[..] {
        for entry in entries.iter().filter(|it| it.position() <= evidence.checkpoint.size()) {
            let (mark, position, signed) = (entry.mark(), entry.position(), entry.signed());
            let hash = hex::encode(mark.hash);
            let line =
                json!({ "seq": mark.seq, "position": position, "hash": hash, "entry": signed });
            writeln!(out, "{line}").map_err(failed)?;
            evidence.ledger_entries = mark.seq;
        }
    }
    out.flush().and_then(|()| out.get_ref().sync_all()).map_err(failed)?;

    let mut receipts = ReceiptList::new(scopes, Timestamp::MIN..Timestamp::MAX);
    write_receipts(&path("receipts"), &[])?;
    while let mut page = receipts.next_page().await?
        && !page.is_empty()
    {
        page.retain(|receipt| receipt.unverified().ledger.seq <= evidence.ledger_entries);
        write_receipts(&path("receipts"), &page)?;
        evidence.receipts += page.len() as u64;
    }

    let finish = || -> io::Result<()> {
        for (name, text) in [
            ("public-key.txt", format!("{}\n", evidence.public_key)),
            ("checkpoint.txt", evidence.checkpoint.to_string()),
            ("README.txt", evidence.describe(scopes)),
        ] {
            fs::write(path(name), text).and_then(|()| File::open(path(name))?.sync_all())?;
        }
        File::open(partial.path())?.sync_all()?;
        fs::rename(partial.path(), &target)?;
        File::open(parent)?.sync_all()
    };
    finish().map_err(failed).map(|()| evidence)
}

impl Evidence {
    fn describe(&self, scopes: &Scopes) -> String {
        let Self { public_key, checkpoint, ledger_entries, receipts, owed, deferred } = self;
        let (tenant, now) = (scopes.tenant_name().as_str(), scopes.now());
        let (records, verifier) = (checkpoint.size(), checkpoint.verifier_key(public_key));
        format!(
            "\
Evidence for the shredlog tenant {tenant:?}, taken at {now:.0}. This page is not signed.

public-key.txt  Checks everything here. Compare it with a copy that reached you by another way.
checkpoint.txt  The signed root over all records: {records}. Keep it, to hold later data against it.
ledger.jsonl    The signed erasures, holds and other acts: {ledger_entries}.
receipts/       One for each finished erasure: {receipts}. Each says what was destroyed and what remains.

Erasures that are decided and not finished: {owed}. Erasures that are deferred: {deferred}.

With this folder alone:
  shredlog receipt verify receipts/FILE --public-key {public_key}

With a copy of the data too, and no keys:
  shredlog verify --data COPY --checkpoint checkpoint.txt --public-key {public_key}

Other tools for signed notes know the key as:
  {verifier}

A receipt is the operator's signed word that keys were destroyed. Nothing here shows that no copy of
them was kept.
"
        )
    }
}

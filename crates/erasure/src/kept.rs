//! Keeping receipts, and finding them again.

use crate::{Attestation, Receipt};
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Decision, Error, LedgerEntry, Scopes, Statement};
use shredlog_store::{BackendError, Bytes, Key, KeyRange, Resend};
use shredlog_tenancy::{Scope, Timestamp};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

fn receipt_row(decision: &Decision) -> Key {
    rows::revision_key(tag::RECEIPT, decision.scope, decision.revision)
}

/// The receipts that are kept for a scope or an alias, oldest first. Each is checked.
pub async fn receipts_of(scopes: &Scopes, scope: &Scope) -> Result<Vec<Receipt>, Error> {
    let id = scopes.locate(&[scopes.name(scope)]).await?[0].id;
    let mut range = KeyRange::prefix(&rows::key(tag::RECEIPT, &[id.as_bytes()]));
    let rows = scopes.view().next_page(&mut range).await?;
    rows.iter().map(|row| read_stored(scopes, &row.key, &row.value)).collect()
}

/// A stored receipt, which must be the tenant's, and the one that belongs at `key`.
fn read_stored(scopes: &Scopes, key: &[u8], json: &[u8]) -> Result<Receipt, Error> {
    let receipt = Receipt::from_json(json)?;
    match receipt_row(&receipt.verify(&scopes.public_key())?.decision()) == key {
        true => Ok(receipt),
        false => Err(Error::BadSignature(Attestation::WHAT)),
    }
}

/// Like [`receipts_of`], as signed copies that name the person as `scope` does. They are not stored.
pub async fn named_receipts_of(scopes: &Scopes, scope: &Scope) -> Result<Vec<Receipt>, Error> {
    let named =
        |kept: &Receipt| Attestation { name: Some(scope.to_string()), ..kept.unverified().clone() };
    Ok(receipts_of(scopes, scope).await?.iter().map(|kept| scopes.sign(named(kept))).collect())
}

/// Lists a tenant's receipts, in the order of their scopes' pseudonyms. Each is checked.
#[derive(Debug)]
pub struct ReceiptList {
    scopes: Scopes,
    rows: KeyRange,
    erased: Range<Timestamp>,
}

impl ReceiptList {
    /// Those of the erasures that were decided within `erased`.
    pub fn new(scopes: &Scopes, erased: Range<Timestamp>) -> Self {
        Self { scopes: scopes.clone(), rows: KeyRange::prefix(&[tag::RECEIPT]), erased }
    }

    /// The next receipts. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Receipt>, Error> {
        let mut receipts = Vec::new();
        while receipts.is_empty()
            && let rows @ [_, ..] = &self.scopes.view().next_page(&mut self.rows).await?[..]
        {
            for row in rows {
                let receipt = read_stored(&self.scopes, &row.key, &row.value)?;
                receipts.extend(
                    self.erased.contains(&receipt.unverified().erased_at).then_some(receipt),
                );
            }
        }
        Ok(receipts)
    }
}

/// Writes each receipt that `folder` lacks, as `PSEUDONYM-REVISION.json`. A file appears whole or not
/// at all. It blocks.
pub fn write_receipts(folder: &Path, receipts: &[Receipt]) -> Result<(), Error> {
    Ok(write_files(folder, receipts).map_err(|error| BackendError::of_file(folder, &error))?)
}

fn write_files(folder: &Path, receipts: &[Receipt]) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for receipt in receipts {
        let Attestation { scope, revision, .. } = receipt.unverified();
        let path = folder.join(format!("{scope}-{revision}.json"));
        if !path.try_exists()? {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all((receipt.to_json() + "\n").as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
        }
    }
    std::fs::File::open(folder)?.sync_all()
}

/// Stores each receipt in place of its owed row. Where one is already stored, that one stands.
pub(crate) async fn keep(
    scopes: &Scopes,
    entries: &[LedgerEntry],
    receipts: Vec<Receipt>,
) -> Result<Vec<Receipt>, Error> {
    if let Some(folder) = scopes.settings().receipts.clone() {
        let receipts = receipts.clone();
        let write = move || write_receipts(&folder, &receipts);
        tokio::task::spawn_blocking(write).await.map_err(BackendError::unavailable)??;
    }
    let rows: Vec<(Key, Key, Bytes)> = (entries.iter().map(LedgerEntry::decision).zip(&receipts))
        .map(|(decision, new)| (receipt_row(decision), decision.owed_row(), new.to_json().into()))
        .collect();
    let keys: Vec<Key> = rows.iter().map(|(key, ..)| key.clone()).collect();
    let reads = rows.iter().flat_map(|(key, owed, _)| [key.clone(), owed.clone()]).collect();
    let commit = scopes.journal().committer().transact_with(Resend::Once, reads, move |txn| {
        let keep = |(key, owed, json): &(Key, Key, Bytes)| {
            let earlier = txn.get(key).map(Bytes::copy_from_slice);
            if earlier.is_none() {
                txn.put(key.clone(), json.clone());
            }
            if txn.get(owed).is_some() {
                txn.delete(owed.clone());
            }
            earlier
        };
        Ok::<Vec<_>, Error>(rows.iter().map(keep).collect())
    });
    let kept = commit.await?.value.into_iter().zip(keys).zip(receipts);
    // A stored receipt that is damaged must not hide that the erasure is complete.
    let choose = |((earlier, key), new): ((Option<Bytes>, Key), Receipt)| {
        earlier.and_then(|json| read_stored(scopes, &key, &json).ok()).unwrap_or(new)
    };
    Ok(kept.map(choose).collect())
}

//! Keeping receipts, and finding them again.
//!
//! A receipt is stored as it was issued. Once the root that it waits for is retired, it is signed
//! anew as final whenever it is read. If its key came back with a restore, it waits for the root
//! that the key was last under.

use crate::folder::copy_to_folder;
use crate::{Attestation, DestroyedKeys, Receipt};
use foldhash::HashMap;
use shredlog_keyring::Finality;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Decision, Error, LedgerEntry, Scopes, Statement};
use shredlog_store::{Bytes, Key, KeyRange, Resend, Row};
use shredlog_tenancy::{Scope, Timestamp};

use std::ops::Range;

fn receipt_row(decision: &Decision) -> Key {
    rows::revision_key(tag::RECEIPT, decision.scope, decision.revision)
}

/// The receipts that are kept for a scope or an alias, oldest first. Each is checked.
pub async fn receipts_of(scopes: &Scopes, scope: &Scope) -> Result<Vec<Receipt>, Error> {
    let id = scopes.locate_one(scope).await?.id;
    let mut range = KeyRange::prefix(&rows::key(tag::RECEIPT, &[id.as_bytes()]));
    let rows = scopes.view().next_page(&mut range).await?;
    up_to_date(scopes, read_stored(scopes, &rows).collect::<Result<_, _>>()?).await
}

/// What each of these receipts says now, if that differs.
async fn settle(scopes: &Scopes, receipts: &[Receipt]) -> Result<Vec<Option<Attestation>>, Error> {
    let (keychain, issued) = (scopes.keychain(), receipts.iter().map(Receipt::unverified));
    let has_roots = keychain.has_roots() && !receipts.is_empty();
    let entries = match has_roots {
        true => keychain.registered(&Vec::from_iter(issued.clone().map(|it| it.scope))).await?,
        false => vec![None; receipts.len()],
    };
    let (mut retired, mut settled) = (HashMap::default(), Vec::new());
    for (issued, entry) in issued.zip(entries) {
        // Restored keys that have yet to hear of the erasure still hold the key.
        let is_known = !has_roots
            || entry.as_ref().is_some_and(|it| it.fence().erasure_of(issued.revision).is_some());
        let mut now = None;
        for (index, DestroyedKeys { ring, finality }) in issued.destroyed.iter().enumerate() {
            let revived = entry.as_ref().and_then(|it| it.revived_under(ring, issued.revision));
            let root = match (*finality, revived) {
                (Finality::OnceRootRetired(root), _) => root.max(revived.unwrap_or(0)),
                (Finality::Final, Some(root)) => root,
                _ => continue,
            };
            if !retired.contains_key(ring) {
                retired.insert(ring, keychain.retired_root(ring).await?);
            }
            let present = match is_known && root <= retired[ring] {
                true => Finality::Final,
                false => Finality::OnceRootRetired(root),
            };
            if present != *finality {
                restate(now.get_or_insert_with(|| issued.clone()), index, present);
            }
        }
        settled.push(now);
    }
    Ok(settled)
}

fn restate(attestation: &mut Attestation, ring: usize, finality: Finality) {
    let Attestation { destroyed, remains, is_final, .. } = attestation;
    let leftovers = destroyed[ring].remainder();
    remains.retain(|line| Some(line) != leftovers.as_ref());
    destroyed[ring].finality = finality;
    remains.extend(destroyed[ring].remainder());
    *is_final = destroyed.iter().all(|keys| keys.finality == Finality::Final);
}

/// The caller has checked their signatures.
async fn up_to_date(scopes: &Scopes, receipts: Vec<Receipt>) -> Result<Vec<Receipt>, Error> {
    let settled = settle(scopes, &receipts).await?.into_iter().zip(receipts);
    Ok(settled.map(|(now, issued)| now.map_or(issued, |now| scopes.sign(now))).collect())
}

/// Stored receipts, each of which must be the tenant's, and the one that belongs at its key.
fn read_stored(scopes: &Scopes, rows: &[Row]) -> impl Iterator<Item = Result<Receipt, Error>> {
    let jsons = Vec::from_iter(rows.iter().map(|row| &row.value[..]));
    Receipt::read_each(&jsons, &scopes.public_key()).into_iter().zip(rows).map(|(receipt, row)| {
        let is_in_place = |it: &Receipt| receipt_row(&it.unverified().decision()) == row.key;
        Some(receipt?).filter(is_in_place).ok_or(Error::BadSignature(Attestation::WHAT))
    })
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
            for receipt in read_stored(&self.scopes, rows) {
                let receipt = receipt?;
                receipts.extend(
                    self.erased.contains(&receipt.unverified().erased_at).then_some(receipt),
                );
            }
        }
        up_to_date(&self.scopes, receipts).await
    }

    /// Counts those that are not final, and gives the time of the oldest. It checks no signature.
    #[doc(hidden)]
    pub async fn count_not_final(mut self) -> Result<(u64, Option<Timestamp>), Error> {
        let (mut count, mut oldest) = (0, None);
        while let rows @ [_, ..] = &self.scopes.view().next_page(&mut self.rows).await?[..] {
            let receipts = rows.iter().map(|row| Receipt::from_json(&row.value));
            let receipts = receipts.collect::<Result<Vec<_>, _>>()?;
            for (receipt, settled) in receipts.iter().zip(settle(&self.scopes, &receipts).await?) {
                let now = settled.as_ref().unwrap_or(receipt.unverified());
                if !now.is_final && self.erased.contains(&now.erased_at) {
                    count += 1;
                    oldest = oldest.into_iter().chain([now.erased_at]).min();
                }
            }
        }
        Ok((count, oldest))
    }

    /// Brings the configured folder of receipts, if there is one, up to date with these.
    #[doc(hidden)]
    pub async fn copy_to_folder(mut self) -> Result<(), Error> {
        while self.scopes.settings().receipts.is_some()
            && let page @ [_, ..] = &self.next_page().await?[..]
        {
            copy_to_folder(&self.scopes, page).await?;
        }
        Ok(())
    }
}

/// Stores each receipt in place of its owed row. Where one is already stored, that one stands.
pub(crate) async fn keep(
    scopes: &Scopes,
    entries: &[LedgerEntry],
    receipts: Vec<Receipt>,
) -> Result<Vec<Receipt>, Error> {
    copy_to_folder(scopes, &receipts).await?;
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
        earlier
            .and_then(|value| read_stored(scopes, &[Row { key, value }]).next()?.ok())
            .unwrap_or(new)
    };
    let kept = Vec::from_iter(kept.map(choose));
    // The erasure is complete also if the ring cannot now say that it has become final.
    Ok(up_to_date(scopes, kept.clone()).await.unwrap_or(kept))
}

use crate::file::{DatabaseFile, Writer};
use crate::known::note_writes;
use crate::{Access, Tables};
use redb::{ReadableTable, Table, WriteTransaction};
use shredlog_store::{BackendError, Batch, Check, Outcome, OwnGuesses};
use shredlog_tenancy::TenantName;
use std::ops::Bound;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) fn commit(
    file: &DatabaseFile,
    tenant: &TenantName,
    batch: &Batch,
) -> Result<Outcome, BackendError> {
    let Writer { database, log, known } = &*file.writable()?;
    // Held to the end, so that commits are noted in their order. A commit that fails in redb is not
    // noted, but redb then refuses every later one until the file is opened again.
    let mut known = known.as_ref().and_then(|known| known.lock().ok());
    let known = known.as_mut().map(|known| known.of(tenant));

    let transaction = database.begin_write().map_err(|error| file.fail(error))?;
    let outcome = apply(&transaction, &Tables::of(tenant.as_str()), batch, known);
    let outcome = outcome.map_err(|error| file.fail(error))?;
    match outcome {
        Outcome::Applied { first_position } if !batch.is_read_only() => {
            file.read_len.store(0, Relaxed);
            let commit = || match file.access() {
                Access::Shared => transaction.commit().map_err(|error| file.fail(error)),
                Access::Exclusive => log
                    .commit(transaction, (tenant.as_str(), batch, first_position))
                    .map_err(|error| file.fail(error)),
            };
            // A panic, too, may come after the commit has landed.
            file.guarded(commit).map_err(BackendError::outcome_unknown)?;
            known.into_iter().for_each(|known| note_writes(known, batch, first_position));
        }
        _ => transaction.abort().map_err(|error| file.fail(error))?,
    }
    Ok(outcome)
}

fn failed_checks(
    rows: &Table<'_, &[u8], &[u8]>,
    checks: &[Check],
    known: Option<&OwnGuesses>,
) -> Result<Vec<usize>, redb::Error> {
    let mut failed = Vec::new();
    for (index, Check { key, expected }) in checks.iter().enumerate() {
        if known.and_then(|known| known.get(key)).as_ref() == Some(expected) {
            continue;
        }
        match rows.get(&key[..])?.as_ref().map(|stored| stored.value()) == expected.as_deref() {
            true => known.into_iter().for_each(|known| known.insert(key.clone(), expected.clone())),
            false => failed.push(index),
        }
    }
    Ok(failed)
}

pub(crate) fn apply(
    transaction: &WriteTransaction,
    tables: &Tables,
    batch: &Batch,
    known: Option<&OwnGuesses>,
) -> Result<Outcome, redb::Error> {
    let mut rows = transaction.open_table(tables.rows())?;
    let failed = failed_checks(&rows, &batch.checks, known)?;
    if !failed.is_empty() {
        return Ok(Outcome::Refused { failed });
    }

    let mut feed = transaction.open_table(tables.feed())?;
    let first_position = feed.last()?.map_or(1, |(position, _)| position.value() + 1);
    // A cursor at the end fills whole pages, and is several times faster than inserting.
    let mut end = feed.upper_bound_mut(Bound::<u64>::Unbounded)?;
    for (position, entry) in (first_position..).zip(&batch.feed) {
        end.insert_before(position, &entry[..])?;
    }
    end.close()?;
    // Only a removal merges pages, so entries that shrink in place would each keep their room.
    for entry in &batch.rewrites {
        feed.remove(entry.position)?;
    }
    for entry in &batch.rewrites {
        feed.insert(entry.position, &entry.value[..])?;
    }

    for write in &batch.writes {
        match write.change.value_at(first_position) {
            Some(value) => rows.insert(&write.key[..], &value[..])?,
            None => rows.remove(&write.key[..])?,
        };
    }
    Ok(Outcome::Applied { first_position })
}

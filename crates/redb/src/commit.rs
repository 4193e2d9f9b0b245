use crate::file::DatabaseFile;
use crate::{Access, Tables};
use redb::{ReadableTable, WriteTransaction};
use shredlog_store::{BackendError, Batch, Outcome};
use std::ops::Bound;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) fn commit(
    file: &DatabaseFile,
    tenant: &str,
    batch: &Batch,
) -> Result<Outcome, BackendError> {
    let writer = file.writable()?;
    let transaction = writer.database.begin_write().map_err(|error| file.fail(error))?;
    let outcome =
        apply(&transaction, &Tables::of(tenant), batch).map_err(|error| file.fail(error))?;
    match outcome {
        Outcome::Applied { first_position } if !batch.is_read_only() => {
            file.read_len.store(0, Relaxed);
            let committed = match file.access() {
                Access::Shared => transaction.commit().map_err(Into::into),
                Access::Exclusive => {
                    writer.log.commit(transaction, (tenant, batch, first_position))
                }
            };
            committed.map_err(|error| BackendError::outcome_unknown(file.fail(error)))?;
        }
        _ => transaction.abort().map_err(|error| file.fail(error))?,
    }
    Ok(outcome)
}

pub(crate) fn apply(
    transaction: &WriteTransaction,
    tables: &Tables,
    batch: &Batch,
) -> Result<Outcome, redb::Error> {
    let mut rows = transaction.open_table(tables.rows())?;
    let mut failed = Vec::new();
    for (index, check) in batch.checks.iter().enumerate() {
        let stored = rows.get(&check.key[..])?;
        if stored.as_ref().map(|value| value.value()) != check.expected.as_deref() {
            failed.push(index);
        }
    }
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

//! What another store needs beside some records, so that it can find them by name.

use crate::catalog::{Location, owner_in};
use shredlog_journal::Record as Stored;
use shredlog_scopes::{Error, LedgerEntry, Scopes};
use shredlog_store::{Key, Row};
use shredlog_tenancy::ScopeId;
use std::collections::BTreeSet;

/// The rows of the streams that `records` belong to, and those streams' owners.
pub async fn describing_rows(
    scopes: &Scopes,
    records: &[Stored],
) -> Result<(Vec<Row>, BTreeSet<ScopeId>), Error> {
    let streams = records.iter().filter(|it| !LedgerEntry::holds(it)).map(Stored::stream);
    let keys: Vec<Key> =
        BTreeSet::from_iter(streams).into_iter().map(|it| Location::of(it).row).collect();
    let rows = keys.iter().cloned().zip(scopes.view().get(&keys).await?);
    let rows: Vec<Row> = rows.filter_map(|(key, value)| Some(Row { key, value: value? })).collect();
    let owners = rows.iter().map(|row| owner_in(&row.value)).collect::<Result<_, _>>()?;
    Ok((rows, owners))
}

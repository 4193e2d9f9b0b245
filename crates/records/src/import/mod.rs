//! Bulk import in two passes: one that checks every row and writes nothing, and one that writes.

mod census;
mod check;
mod chunks;

use crate::batch::Advance;
use crate::{Batch, Input};
use check::{Checked, Lookup};
use chunks::{Chunk, Chunks, Rows};
use futures_util::future::join;
use serde::{Deserialize, Serialize};
use shredlog_fields::{Event, Field};
use shredlog_journal::{Draft, Expect};
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{BadRow, Error, Scopes};
use shredlog_store::{Bytes, Key, row};
use shredlog_tenancy::{Name, Scope, Timestamp};
use std::fmt;
use std::sync::Arc;

/// One record to import.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportRow {
    /// Where it is in its source, for error messages.
    pub line: u64,
    /// The owner of its stream.
    pub scope: Scope,
    /// The name of its stream.
    pub stream: Name,
    /// Its payload, with its original type and time.
    pub draft: Draft,
    /// The values in it that belong to other scopes.
    pub fields: Vec<Field>,
    /// Other names to claim for `scope`.
    pub aliases: Vec<Scope>,
}

impl ImportRow {
    /// A row with no fields and no aliases.
    pub fn new(line: u64, scope: Scope, stream: Name, draft: impl Into<Draft>) -> Self {
        Self { line, scope, stream, draft: draft.into(), fields: Vec::new(), aliases: Vec::new() }
    }

    /// The row that an append of `event` would store: with its type's name and version, and with each
    /// `Personal` sealed under the scope that its attribute names.
    pub fn event<E: Event>(
        line: u64,
        scope: Scope,
        stream: Name,
        event: E,
    ) -> Result<Self, BadRow> {
        let (draft, fields) = Input::<E>::into_draft(event).map_err(|it| BadRow::at(line, it))?;
        Ok(Self { fields, ..Self::new(line, scope, stream, draft) })
    }

    /// Gives the record its original time.
    pub fn at(self, time: Timestamp) -> Self {
        Self { draft: self.draft.at(time), ..self }
    }
}

/// How far an import has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// This many rows were checked so far.
    Checked(u64),
    /// Of `total` rows, `done` are durable or skipped.
    Written {
        /// How many are done.
        done: u64,
        /// How many there are.
        total: u64,
    },
}

/// What an import did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// How many records this run appended.
    pub records: u64,
    /// How many scopes own the source's rows, skipped ones apart. 0 if it had been imported before.
    pub scopes: u64,
    /// How many rows this run left out because they name an erased scope.
    pub skipped: u64,
    /// How many rows earlier runs had dealt with.
    pub done_before: u64,
    /// An earlier run had finished it, so nothing was added.
    pub was_finished: bool,
}

impl Imported {
    /// What an import cannot do.
    pub const CAVEAT: &str =
        "The source and its backups remain plaintext: no erasure here reaches them.";
}

#[derive(Default, Serialize, Deserialize)]
struct ProgressRow {
    done: u64,
}

/// Appends the rows of a source in their order, each to its scope's stream.
///
/// One bad row refuses them all, before anything is written. An import is known by a keyed hash of
/// its rows: run again, it finishes what an earlier run left, and adds nothing twice. Memory does
/// not grow with the source. [`Imported::CAVEAT`] applies.
#[must_use = "nothing is imported until `run`"]
pub struct Import {
    scopes: Scopes,
    source: Arc<dyn Fn() -> Rows + Send + Sync>,
    skips_erased: bool,
    repeats: bool,
    on_progress: Box<dyn Fn(Progress) + Send + Sync>,
}

impl Import {
    /// `source` is called once for each pass, on a thread where it may block, and must give the
    /// same rows each time.
    pub fn new<I>(scopes: &Scopes, source: impl Fn() -> I + Send + Sync + 'static) -> Self
    where
        I: IntoIterator<Item = Result<ImportRow, BadRow>, IntoIter: 'static>,
    {
        Self {
            scopes: scopes.clone(),
            source: Arc::new(move || Box::new(source().into_iter())),
            skips_erased: false,
            repeats: false,
            on_progress: Box::new(|_| {}),
        }
    }

    /// Leaves out each row that names an erased scope: as its owner, as a party, or by an alias.
    pub fn skip_erased(self, skips_erased: bool) -> Self {
        Self { skips_erased, ..self }
    }

    /// Imports the rows once more, even if an earlier run finished.
    pub fn again(self, repeats: bool) -> Self {
        Self { repeats, ..self }
    }

    /// Calls `on_progress` after every few thousand rows.
    pub fn on_progress(self, on_progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Box::new(on_progress), ..self }
    }

    /// Runs both passes.
    pub async fn run(self) -> Result<Imported, Error> {
        self.scopes.check_writable().await?;
        let checked = self.check().await?;
        let Some(identity) = checked.digests.last() else { return Ok(Imported::default()) };
        let row = rows::key(tag::IMPORT, &[identity]);
        let stored = self.scopes.view().get_one(row.clone()).await?;
        let progress = stored.as_ref().map(|stored| row::decode("an import's row", stored));
        let ProgressRow { done } = progress.transpose()?.unwrap_or_default();
        let done_before = match done == checked.total {
            true if self.repeats => 0,
            true => {
                return Ok(Imported {
                    done_before: done,
                    was_finished: true,
                    ..Default::default()
                });
            }
            false => done,
        };
        checked.refuse_from(done_before)?;
        let imported = Imported { scopes: checked.scopes, done_before, ..Imported::default() };
        self.write(&checked, (row, stored), imported).await
    }

    async fn write(
        &self,
        checked: &Checked,
        (row, mut stored): (Key, Option<Bytes>),
        mut imported: Imported,
    ) -> Result<Imported, Error> {
        let (mut chunks, mut digests, mut done) = (self.chunks(), checked.digests.iter(), 0);
        let mut next_chunk = async |done: u64| {
            let digest = digests.next()?;
            let chunk = chunks.next().await.filter(|it| it.digest == *digest && it.bad.is_empty());
            Some(chunk.ok_or_else(|| {
                Error::invalid(format!(
                    "the input changed while it was being imported; its first {done} rows are in"
                ))
            }))
        };
        let mut next = next_chunk(done).await;
        while let Some(chunk) = next.transpose()? {
            done += chunk.rows.len() as u64;
            next = next_chunk(done).await;
            if done > imported.done_before {
                let to = row::encode(&ProgressRow { done });
                let advance = || Advance { row: row.clone(), from: stored.clone(), to: to.clone() };
                // Making keys takes as long as storing records, so the next chunk's are made
                // meanwhile. A row that may be skipped must get none.
                let ahead = next.iter().flatten().filter(|_| !self.skips_erased);
                let names = Vec::from_iter(ahead.flat_map(Chunk::sealers));
                let write = self.write_chunk(&chunk, advance);
                let records = join(write, self.scopes.prepare_keys(&names)).await.0?;
                imported.records += records;
                imported.skipped += chunk.rows.len() as u64 - records;
                stored = Some(to);
            }
            (self.on_progress)(Progress::Written { done, total: checked.total });
        }
        Ok(imported)
    }

    /// Commits a chunk together with the import's progress, and counts the records.
    async fn write_chunk(
        &self,
        chunk: &Chunk,
        advance: impl Fn() -> Advance,
    ) -> Result<u64, Error> {
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let lookup = match self.skips_erased {
                true => Some(Lookup::of(&self.scopes, chunk).await?),
                false => None,
            };
            let (mut batch, mut records) = (Batch::new(&self.scopes).advancing(advance()), 0);
            let kept = chunk.rows.iter().filter(|row| lookup.iter().all(|it| it.live(row).is_ok()));
            for run in kept.collect::<Vec<_>>().chunk_by(|a, b| Arc::ptr_eq(&a.stream, &b.stream)) {
                let items = run.iter().map(|row| Ok(row.item.clone()));
                batch.push(&run[0].stream, false, Expect::Any, items)?;
                for alias in run.iter().flat_map(|row| &row.aliases) {
                    batch = batch.claim_named(alias.clone(), &run[0].stream.owner);
                }
                records += run.len() as u64;
            }
            match batch.commit().await {
                Err(Error::Erased(_)) if self.skips_erased => {}
                result => return result.map(|_| records),
            }
        }
        Err(Error::contended())
    }

    fn chunks(&self) -> Chunks {
        Chunks::start(self.scopes.clone(), self.source.clone())
    }
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Import").field("skips_erased", &self.skips_erased).finish_non_exhaustive()
    }
}

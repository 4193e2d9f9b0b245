//! Reading a source on a thread of its own, in chunks that each fit one commit.

use crate::ImportRow;
use crate::batch::Item;
use crate::catalog::Address;
use foldhash::{HashMap, HashSet};
use shredlog_envelope::Mac;
use shredlog_scopes::{BadRow, Error, Named, Scopes};
use shredlog_tenancy::{Name, Scope};
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

/// Chunks end where the same rows always make them end, so a later run can resume between two.
const CHUNK_LEN: usize = 4 << 20;
/// What each name in a row may add to a commit.
const LEN_PER_NAME: usize = 1024;

pub(super) type Rows = Box<dyn Iterator<Item = Result<ImportRow, BadRow>>>;

pub(super) struct Prepared {
    pub(super) line: u64,
    /// One allocation for each stream of a chunk.
    pub(super) stream: Arc<Address>,
    pub(super) item: Item,
    pub(super) aliases: Vec<Named>,
}

#[derive(Default)]
pub(super) struct Chunk {
    pub(super) rows: Vec<Prepared>,
    pub(super) bad: Vec<BadRow>,
    /// Each stream of `rows` once.
    pub(super) streams: HashMap<(Scope, Name), Arc<Address>>,
    /// Each owner, party and alias of `rows` once.
    pub(super) names: HashMap<Scope, Named>,
    /// A keyed hash of every row up to the end of this chunk.
    pub(super) digest: [u8; 24],
    len: usize,
}

pub(super) struct Chunks {
    chunks: mpsc::Receiver<Chunk>,
    thread: Option<JoinHandle<()>>,
}

impl Chunks {
    pub(super) fn start(scopes: Scopes, source: Arc<dyn Fn() -> Rows + Send + Sync>) -> Self {
        let (sender, chunks) = mpsc::channel(1);
        let thread = tokio::task::spawn_blocking(move || {
            let (mut rows, mut mac) = (source().peekable(), scopes.naming().mac("import"));
            while rows.peek().is_some() {
                let mut chunk = Chunk::default();
                while chunk.len < CHUNK_LEN
                    && let Some(row) = rows.next()
                {
                    if let Err(bad) = row.and_then(|row| chunk.add(&scopes, row, &mut mac)) {
                        chunk.len += LEN_PER_NAME;
                        chunk.bad.push(bad);
                    }
                }
                chunk.digest = mac.clone().finish();
                if sender.blocking_send(chunk).is_err() {
                    return;
                }
            }
        });
        Self { chunks, thread: Some(thread) }
    }

    pub(super) async fn next(&mut self) -> Option<Chunk> {
        let chunk = self.chunks.recv().await;
        // A source that panicked must not pass for one that ended.
        if let Some(thread) = self.thread.take_if(|_| chunk.is_none())
            && let Err(failure) = thread.await
        {
            std::panic::resume_unwind(failure.into_panic());
        }
        chunk
    }
}

impl Chunk {
    /// The names whose keys seal its rows, each once. An alias that a row claims is none.
    pub(super) fn sealers(&self) -> impl Iterator<Item = Named> {
        let names =
            self.rows.iter().flat_map(|it| [&it.stream.owner].into_iter().chain(&it.item.parties));
        let mut seen = HashSet::default();
        names.filter(move |name| seen.insert(name.id())).cloned()
    }

    fn add(&mut self, scopes: &Scopes, row: ImportRow, mac: &mut Mac) -> Result<(), BadRow> {
        let ImportRow { line, scope, stream, draft, fields, aliases } = row;
        draft.check().map_err(|error| BadRow::at(line, error))?;
        let mut named = |scope: &Scope| match self.names.get(scope) {
            Some(named) => named.clone(),
            None => self.names.entry(scope.clone()).or_insert(scopes.name(scope)).clone(),
        };
        let aliases: Vec<Named> = aliases.iter().map(&mut named).collect();
        let mut facts = Vec::with_capacity(64);
        for field in &fields {
            let range = [field.range.start, field.range.end].map(|at| (at as u64).to_be_bytes());
            facts.extend(range.as_flattened().iter().chain(named(&field.scope).id().as_bytes()));
        }
        let item = Item::new(draft, fields, &mut named);
        let item = item.map_err(|error: Error| BadRow::at(line, error))?;
        let stream = self.streams.entry((scope, stream)).or_insert_with_key(|(scope, name)| {
            Arc::new(Address::new(scopes, named(scope), name.clone()))
        });

        let draft = &item.draft;
        let time = draft.time().map(|time| time.as_microsecond().to_be_bytes());
        mac.push(stream.owner.id().as_bytes());
        mac.push(stream.name.as_str());
        mac.push(draft.payload());
        mac.push(draft.type_name());
        mac.push(draft.type_version().to_be_bytes());
        mac.push([draft.sensitivity() as u8]);
        mac.push(time.as_ref().map_or(&[][..], |time| time));
        mac.push(facts);
        mac.push(aliases.iter().flat_map(|alias| *alias.id().as_bytes()).collect::<Vec<u8>>());

        self.len += draft.payload().len() + LEN_PER_NAME * (1 + item.parties.len() + aliases.len());
        self.rows.push(Prepared { line, stream: stream.clone(), item, aliases });
        Ok(())
    }
}

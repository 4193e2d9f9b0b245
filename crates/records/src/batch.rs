//! The one path by which records are written.

use crate::catalog::{self, Address, Location, StreamRow};
use crate::{Content, Input, Stream, body};
use foldhash::HashMap;
use shredlog_fields::{Cut, Field};
use shredlog_journal::{Appended, Appends, Draft, Expect, Sensitivity};
use shredlog_scopes::quota::{Meter, OverQuota};
use shredlog_scopes::{Error, Located, Named, Permit, Scopes, Write};
use shredlog_store::{Bytes, Key, Txn};
use shredlog_tenancy::{Scope, ScopeId};
use std::fmt;
use std::sync::Arc;

/// A record that is ready to be sealed.
#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) draft: Draft,
    cut: Option<Arc<Cut>>,
    /// In the order of the cut's parties.
    pub(crate) parties: Vec<Named>,
}

impl Item {
    pub(crate) fn new(
        draft: Draft,
        fields: Vec<Field>,
        name: impl FnMut(&Scope) -> Named,
    ) -> Result<Self, Error> {
        let cut = (!fields.is_empty()).then(|| Cut::new(draft.payload(), fields)).transpose()?;
        let parties = cut.iter().flat_map(Cut::parties).map(name).collect();
        Ok(Self { draft, cut: cut.map(Arc::new), parties })
    }
}

/// One stream's records. Each `usize` is an index into the batch's names, and so its permits.
struct Part {
    address: Arc<Address>,
    owner: usize,
    is_clear: bool,
    expect: Expect,
    drafts: Vec<Draft>,
    /// The records that have fields, each by its index in `drafts`, with its parties.
    marked: Vec<(usize, Arc<Cut>, Vec<usize>)>,
    /// Each party with each of its records, in order.
    mentions: Vec<(usize, usize)>,
}

/// A row that changes from one known value to another with the batch.
pub(crate) struct Advance {
    pub(crate) row: Key,
    pub(crate) from: Option<Bytes>,
    pub(crate) to: Bytes,
}

#[derive(Default)]
struct Contents {
    parts: Vec<Part>,
    claims: Vec<(usize, Named)>,
    idempotency_key: Option<[u8; 24]>,
    advance: Option<Advance>,
}

/// Appends to any of a tenant's streams, and claims of aliases, that land together or not at all.
#[must_use = "nothing is written until `commit`"]
pub struct Batch {
    scopes: Scopes,
    names: Vec<Named>,
    index_of: HashMap<ScopeId, usize>,
    /// The first bad input, which `commit` returns.
    contents: Result<Contents, Error>,
}

impl Batch {
    /// An empty batch.
    pub fn new(scopes: &Scopes) -> Self {
        let (names, index_of) = Default::default();
        Self { scopes: scopes.clone(), names, index_of, contents: Ok(Contents::default()) }
    }

    /// Adds records. A stream may be added twice, and each `expect` sees the records before it.
    pub fn append<T: Content>(
        mut self,
        stream: &Stream<T>,
        expect: Expect,
        records: impl IntoIterator<Item = impl Input<T>>,
    ) -> Self {
        let address = match stream.scopes.tenant_id() == self.scopes.tenant_id() {
            true => stream.address(),
            false => Err(Error::invalid("a batch cannot hold another tenant's stream")),
        };
        let mut last_party = None;
        let items = records.into_iter().map(|record| stream.item(record, &mut last_party));
        if let Err(error) = address.and_then(|it| self.push(it, stream.is_clear, expect, items)) {
            self.contents = self.contents.and(Err(error));
        }
        self
    }

    /// Makes `alias` another name for `scope`. The batch fails if it names another scope.
    pub fn claim(self, alias: &Scope, scope: &Scope) -> Self {
        let (alias, scope) = (self.scopes.name(alias), self.scopes.name(scope));
        self.claim_named(alias, &scope)
    }

    /// Makes the batch land once, however often it is sent, and also if the store's reply is lost.
    /// A repeat is compared by its streams and counts, not by its payloads. Only a pseudonym of the
    /// key is stored.
    pub fn idempotency_key(mut self, key: impl AsRef<[u8]>) -> Self {
        let pseudonym = self.scopes.naming().mac("idempotency").with(&key).finish();
        self.contents = self.contents.and_then(|contents| match key.as_ref() {
            [] => Err(Error::invalid("the idempotency key is empty")),
            _ => Ok(Contents { idempotency_key: Some(pseudonym), ..contents }),
        });
        self
    }

    /// How many scopes it names, as owners or as parties. Each new one gets a key.
    pub fn scope_count(&self) -> usize {
        self.names.len()
    }

    /// Commits durably, and answers for each [`append`](Self::append), in order.
    pub async fn commit(self) -> Result<Vec<Appended>, Error> {
        let (scopes, contents) = (self.scopes, Arc::new(self.contents?));
        let prepare = |permits: &[Permit]| {
            let (scopes, contents) = (scopes.clone(), contents.clone());
            let (appends, locations, reads) = contents.prepare(&scopes, permits)?;
            let resend = appends.resend();
            let plan = move |txn: &mut Txn, permits: &[Permit], ceiling| {
                let now = scopes.now();
                let appended = appends.stage_with(txn, now, |index| {
                    contents.parts[index].body_writer(&scopes, permits)
                })?;
                if !appended.first().is_some_and(|first| first.replayed) {
                    contents.keep_books(txn, permits, (&locations, &appended), ceiling)?;
                    Meter::update(txn, |meter| meter.write(contents.payload_len(), now))?;
                }
                Ok(appended)
            };
            Ok(Write { reads, resend, plan })
        };
        let share = |meter: &mut Meter, located: &[Located]| {
            let opens =
                |part: &Part| located[part.owner].state.is_none() && !part.drafts.is_empty();
            contents.parts.iter().any(opens).then(|| meter.open_stream()).transpose()?;
            meter.write(contents.payload_len(), scopes.now())
        };
        let mut has_counted = false;
        loop {
            match scopes.write_within_quota(&self.names, &share, prepare).await {
                // An erasure may have made room. Boxed, so that the common path carries none of it.
                Err(Error::OverQuota(OverQuota::OpenStreams { .. })) if !has_counted => {
                    Box::pin(catalog::count_open_streams(&scopes)).await?;
                    has_counted = true;
                }
                written => return Ok(written?.value),
            }
        }
    }

    pub(crate) fn push(
        &mut self,
        address: &Arc<Address>,
        is_clear: bool,
        expect: Expect,
        items: impl Iterator<Item = Result<Item, Error>>,
    ) -> Result<(), Error> {
        let owner = self.index(&address.owner);
        let (mut drafts, mut marked) = (Vec::with_capacity(items.size_hint().0), Vec::new());
        for item in items {
            let Item { draft, cut, parties } = item?;
            let kind = body::kind(is_clear, cut.is_some());
            let parties: Vec<usize> = parties.iter().map(|party| self.index(party)).collect();
            marked.extend(cut.map(|cut| (drafts.len(), cut, parties)));
            drafts.push(draft.of_kind(kind));
        }
        let mentions =
            marked.iter().flat_map(|(at, _, parties)| parties.iter().map(move |it| (*it, *at)));
        let mut mentions: Vec<(usize, usize)> = mentions.collect();
        mentions.sort_unstable();
        if let Ok(Contents { parts, .. }) = &mut self.contents {
            parts.push(Part {
                address: address.clone(),
                owner,
                is_clear,
                expect,
                drafts,
                marked,
                mentions,
            });
        }
        Ok(())
    }

    pub(crate) fn claim_named(mut self, alias: Named, scope: &Named) -> Self {
        let scope = self.index(scope);
        if let Ok(contents) = &mut self.contents {
            contents.claims.push((scope, alias));
        }
        self
    }

    pub(crate) fn advancing(mut self, advance: Advance) -> Self {
        self.contents = self.contents.map(|it| Contents { advance: Some(advance), ..it });
        self
    }

    fn index(&mut self, name: &Named) -> usize {
        *self.index_of.entry(name.id()).or_insert_with(|| {
            self.names.push(name.clone());
            self.names.len() - 1
        })
    }
}

impl Contents {
    /// The journal's appends, where each part's stream is, and every row that the commit reads.
    fn prepare(
        &self,
        scopes: &Scopes,
        permits: &[Permit],
    ) -> Result<(Appends, Vec<Location>, Vec<Key>), Error> {
        let locate = |part: &Part| part.address.under(scopes, permits[part.owner].scope());
        let locations: Vec<Location> = self.parts.iter().map(locate).collect();
        let mut appends = Appends::new();
        for (part, location) in self.parts.iter().zip(&locations) {
            appends = appends.add(location.id, part.expect, part.drafts.iter().cloned());
        }
        if let Some(key) = self.idempotency_key {
            appends = appends.idempotency_key(key);
        }
        let mut reads = appends.prepare()?;
        // With room for the rows that the permits add.
        reads.reserve(locations.len() + permits.len() + 2);
        for (part, location) in self.parts.iter().zip(&locations) {
            reads.push(location.row.clone());
            reads.extend(part.parties(permits).map(|(party, _)| party.link_row(location.id)));
        }
        reads.extend(self.claims.iter().map(|(_, alias)| alias.claim_row()));
        reads.extend(self.advance.iter().map(|advance| advance.row.clone()));
        Ok((appends, locations, reads))
    }

    fn payload_len(&self) -> u64 {
        self.parts.iter().flat_map(|part| &part.drafts).map(|it| it.payload().len() as u64).sum()
    }

    /// Checks each stream's rules, and notes new streams, links and aliases.
    fn keep_books(
        &self,
        txn: &mut Txn,
        permits: &[Permit],
        (locations, appended): (&[Location], &[Appended]),
        ceiling: Option<Sensitivity>,
    ) -> Result<(), Error> {
        for ((part, location), appended) in self.parts.iter().zip(locations).zip(appended) {
            let Some(sensitivity) = part.drafts.iter().map(Draft::sensitivity).max() else {
                continue;
            };
            let (owner, row) = (&permits[part.owner], StreamRow::decode(txn.get(&location.row))?);
            StreamRow::check(row.as_ref(), part.is_clear, sensitivity, ceiling)?;
            if row.is_none_or(|row| row.revision != owner.key().revision()) {
                catalog::enrol(txn, owner, (location, &part.address.name), part.is_clear)?;
            }
            let first = appended.version + 1 - part.drafts.len() as u64;
            for (party, mentions) in part.parties(permits) {
                party.link(
                    txn,
                    (owner, location.id),
                    mentions.iter().map(|(_, at)| first + *at as u64),
                )?;
            }
        }
        self.claims.iter().try_for_each(|(scope, alias)| permits[*scope].claim(txn, alias))?;
        if let Some(Advance { row, from, to }) = &self.advance {
            if txn.get(row) != from.as_deref() {
                return Err(Error::Refused("another process is running the same import".into()));
            }
            txn.put(row.clone(), to.clone());
        }
        Ok(())
    }
}

impl Part {
    /// The scopes other than the owner that have fields here, each with its mentions.
    fn parties<'a>(
        &'a self,
        permits: &'a [Permit],
    ) -> impl Iterator<Item = (&'a Permit, &'a [(usize, usize)])> {
        let (owner, by_party) =
            (permits[self.owner].scope(), self.mentions.chunk_by(|a, b| a.0 == b.0));
        by_party.map(|it| (&permits[it[0].0], it)).filter(move |(party, _)| party.scope() != owner)
    }

    /// Writes the body of each of its records in turn.
    fn body_writer<'a>(
        &'a self,
        scopes: &'a Scopes,
        permits: &'a [Permit],
    ) -> impl FnMut(&[u8], &[u8], &mut Vec<u8>) + use<'a> {
        let owner = permits[self.owner].key();
        let cipher = (!self.is_clear).then(|| owner.cipher());
        let (mut marked, mut index) = (self.marked.iter().peekable(), 0);
        move |header, payload, out| {
            let layout = marked.next_if(|(at, ..)| *at == index).map(|(_, cut, parties)| {
                body::lay_out(header, payload, cut, |party| &permits[parties[party]])
            });
            let content = layout.as_deref().unwrap_or(payload);
            match &cipher {
                Some(cipher) => cipher.seal_onto(body::record_place(header), content, out),
                None => {
                    let life = (owner.scope(), owner.revision());
                    body::write_clear(scopes.naming(), life, header, content, out);
                }
            }
            index += 1;
        }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("scopes", &self.names.len()).finish_non_exhaustive()
    }
}

//! Copying the feed into another store, byte for byte and position for position.
//!
//! The target's own row says how far it has come, and changes in the commit that brings the records.
//! So each arrives once, whoever forwards and wherever that stops.

use serde::{Deserialize, Serialize};
use shredlog_journal::{Copies, Hash, Positions, Record};
use shredlog_records::describing_rows;
use shredlog_scopes::rows::{self, scope_in, scope_key, tag};
use shredlog_scopes::{Act, Attached, Error, LedgerEntry, Located, Scopes};
use shredlog_store::{Bytes, FeedEntry, Key, KeyRange, Resend, Row, Txn, row};
use shredlog_tenancy::ScopeId;
use std::collections::BTreeSet;

const PROGRESS: Key = Key::from_static(&[tag::FORWARDED]);

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    /// The last record that the target has.
    position: u64,
    hash: Hash,
}

impl Progress {
    fn decode(stored: Option<&[u8]>) -> Result<Self, Error> {
        Ok(stored
            .map(|it| row::decode("a forwarded store's row", it))
            .transpose()?
            .unwrap_or_default())
    }
}

/// How far forwarding has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Forwarded {
    /// How many entries this call copied.
    pub copied: u64,
    /// The last position that the target has.
    pub position: u64,
}

/// Forwards records and the ledger to one attached store. It opens no record, so it copies no key and
/// is not held up by what is erased.
#[derive(Debug)]
pub struct Forwarder {
    scopes: Scopes,
    name: String,
    target: Attached,
}

impl Forwarder {
    /// For the store that is attached as `name`. The target gets every fence before this returns.
    pub async fn new(scopes: &Scopes, name: &str) -> Result<Self, Error> {
        scopes.check_reconciled().await?;
        let copy = scopes.copy(name).await?.filter(|copy| copy.retired_at.is_none());
        let copy =
            copy.ok_or_else(|| Error::NotFound(format!("no store is attached as {name:?}")))?;
        let forwarder = Self {
            scopes: scopes.clone(),
            name: name.into(),
            target: scopes.attached(&copy).await?,
        };
        // Each later fence is carried by its own erasure, which waits for that.
        let mut list = scopes.list();
        while copy.cursor == 0
            && let page @ [_, ..] = &list.next_states().await?[..]
        {
            let has_fence =
                |it: &&Located| it.state.iter().any(|it| !it.fence.erasures().is_empty());
            forwarder.target.put_scopes(page.iter().filter(has_fence).cloned().collect()).await?;
        }
        Ok(forwarder)
    }

    /// Copies up to the present end of the feed.
    pub async fn catch_up(&self) -> Result<Forwarded, Error> {
        let mut all = Forwarded::default();
        loop {
            let Forwarded { copied, position } = self.step().await?;
            all = Forwarded { copied: all.copied + copied, position };
            if copied == 0 {
                return Ok(all);
            }
        }
    }

    /// Copies about 1 MiB. At the present end it copies nothing.
    pub async fn step(&self) -> Result<Forwarded, Error> {
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let stored = self.target.committer().latest().get_one(PROGRESS).await?;
            let before = Progress::decode(stored.as_deref())?;
            let records = self.records_after(before).await?;
            let copied = records.len() as u64;
            if copied == 0 || self.commit(before, records).await? {
                let position = before.position + copied;
                if copied > 0
                    || self.scopes.copy(&self.name).await?.is_some_and(|it| it.cursor < position)
                {
                    self.scopes.acknowledge(&self.name, position).await?;
                }
                return Ok(Forwarded { copied, position });
            }
        }
        Err(Error::contended())
    }

    async fn records_after(
        &self,
        Progress { position, hash }: Progress,
    ) -> Result<Vec<Record>, Error> {
        let journal = self.scopes.journal();
        let last =
            journal.take_page(&mut Positions::from_iter([position]).ranges().collect()).await?;
        if Record::parse_all(last)?.first().map_or(Hash::default(), |last| *last.hash()) != hash {
            return Err(Error::Refused(
                "the forwarded store has records that this data lacks, as after a restore; keep it for \
                 those, and forward to a new one"
                    .into(),
            ));
        }
        Ok(journal.feed().from(position + 1).next_page().await?)
    }

    /// False if another forwarder came first.
    async fn commit(&self, before: Progress, records: Vec<Record>) -> Result<bool, Error> {
        let (streams, mut ids) = describing_rows(&self.scopes, &records).await?;
        for record in records.iter().filter(|record| LedgerEntry::holds(record)) {
            let entry = LedgerEntry::verify(record, &self.scopes.public_key())?;
            ids.insert(entry.decision().scope);
            match &entry.decision().act {
                Act::Remove { positions, .. } | Act::Rehydrate { positions, .. } => {
                    self.rewrite(positions, before.position).await?;
                }
                Act::FreeAlias { alias, .. } => {
                    self.forget_alias(entry.decision().scope, *alias).await?
                }
                _ => {}
            }
        }
        let scopes = self.scopes.located(&Vec::from_iter(ids)).await?;
        self.copy_names(&scopes).await?;

        let last = records.last().expect("there is something to copy");
        let after = row::encode(&Progress { position: last.position(), hash: *last.hash() });
        let records = Copies::new(records)?;
        let reads =
            scopes.iter().map(|it| scope_key(it.id)).chain(records.rows()).chain([PROGRESS]);
        let plan = {
            let scopes = scopes.clone();
            move |txn: &mut Txn| {
                if Progress::decode(txn.get(&PROGRESS))? != before {
                    return Ok(false);
                }
                scopes.iter().try_for_each(|scope| Attached::put_scope(txn, scope))?;
                streams.iter().for_each(|row| txn.put(row.key.clone(), row.value.clone()));
                records.stage(txn)?;
                txn.put(PROGRESS, after.clone());
                Ok::<_, Error>(true)
            }
        };
        Ok(self.target.committer().transact_with(Resend::Once, reads.collect(), plan).await?.value)
    }

    /// Makes those of the entries that the target has already what they are in the home store now.
    async fn rewrite(&self, positions: &Positions, through: u64) -> Result<(), Error> {
        let held = positions.ranges().map(|run| run.start..run.end.min(through + 1));
        let mut rest = Vec::from_iter(held.filter(|run| !run.is_empty()));
        while let entries = self.scopes.journal().take_page(&mut rest).await?
            && !entries.is_empty()
        {
            Copies::new(Record::parse_all(entries.clone())?)?;
            self.change(move |txn| entries.iter().for_each(|it| txn.rewrite(FeedEntry::clone(it))))
                .await?;
        }
        Ok(())
    }

    /// Copies each scope's sealed name, and its aliases if the target lacks any.
    async fn copy_names(&self, scopes: &[Located]) -> Result<(), Error> {
        let (home, target) = (self.scopes.view(), self.target.committer().latest());
        let name_row = |it: &Located| rows::key(tag::NAME, &[it.id.as_bytes(), it.id.as_bytes()]);
        let state_rows: Vec<Key> = scopes.iter().map(|it| scope_key(it.id)).collect();
        let mut names = Vec::new();
        for (scope, known) in scopes.iter().zip(target.get(&state_rows).await?) {
            let Some(state) = &scope.state else { continue };
            let known = rows::ScopeState::decode(known.as_deref())?;
            let facts =
                |it: &rows::ScopeState| (it.fingerprint, it.is_named, it.aliases, it.alias_turn);
            // A row that came with a fence alone is not a sign that the names came too.
            let is_known = known.as_ref().map(facts) == Some(facts(state)) && state.acts_len == 0;
            names.extend((!is_known).then(|| name_row(scope)));
            if !is_known && state.aliases > 0 {
                self.copy_aliases(scope.id).await?;
            }
        }
        self.put(names.iter().cloned().zip(home.get(&names).await?).collect()).await
    }

    async fn copy_aliases(&self, scope: ScopeId) -> Result<(), Error> {
        let (home, mut range) =
            (self.scopes.view(), KeyRange::prefix(&rows::key(tag::NAME, &[scope.as_bytes()])));
        while let names @ [_, ..] = &home.next_page(&mut range).await?[..] {
            let ids = names.iter().map(|Row { key, .. }| scope_in(&key[ScopeId::LEN..]));
            let keys: Vec<Key> =
                ids.collect::<Result<BTreeSet<_>, _>>()?.into_iter().map(scope_key).collect();
            let aliases = keys.iter().cloned().zip(home.get(&keys).await?);
            let aliases = aliases.filter(|(_, row)| row.as_deref().is_some_and(Attached::is_alias));
            self.put(
                names
                    .iter()
                    .map(|it| (it.key.clone(), Some(it.value.clone())))
                    .chain(aliases)
                    .collect(),
            )
            .await?;
        }
        Ok(())
    }

    async fn forget_alias(&self, scope: ScopeId, alias: ScopeId) -> Result<(), Error> {
        let keys = [scope_key(alias), rows::key(tag::NAME, &[scope.as_bytes(), alias.as_bytes()])];
        let now = self.scopes.view().get(&keys).await?;
        // The name may be a scope of its own by now, whose row only ever comes with its fence.
        let is_scope = now[0].as_deref().is_some_and(|row| !Attached::is_alias(row));
        self.put(keys.into_iter().zip(now).skip(usize::from(is_scope)).collect()).await
    }

    async fn put(&self, rows: Vec<(Key, Option<Bytes>)>) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        self.change(move |txn| {
            for (key, value) in rows.iter().cloned() {
                match value {
                    Some(value) => txn.put(key, value),
                    None => txn.delete(key),
                }
            }
        })
        .await
    }

    async fn change(&self, change: impl Fn(&mut Txn) + Send + 'static) -> Result<(), Error> {
        let plan = move |txn: &mut Txn| {
            change(txn);
            Ok::<(), Error>(())
        };
        self.target.committer().transact_with(Resend::Once, Vec::new(), plan).await.map(drop)
    }
}

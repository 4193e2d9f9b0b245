//! The copies outside the store that erasures wait for, and how far each has come.

use crate::rows::{self, tag};
use crate::{Act, Decision, Error, LedgerEntry, Reason, Scopes};
use serde::{Deserialize, Serialize};
use shredlog_envelope::random_bytes;
use shredlog_store::{Key, KeyRange, Resend, Txn, row};
use shredlog_tenancy::{Kind, Revision, ScopeId, Timestamp};
use std::sync::PoisonError;
use std::time::Duration;
use tokio::time::Instant;

/// Each act is kept in the name's entry of the register, which is of limited size.
const MAX_TURNS: u64 = 100;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_LOCATION_LEN: usize = 1000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct CopyRow {
    id: ScopeId,
    /// The turn and the ledger's number of the first registration, of the last, and of the last retirement.
    first: (u64, u64),
    registered: (u64, u64),
    retired: (u64, u64),
    cursor: u64,
}

impl CopyRow {
    pub(crate) fn key(name: &str) -> Key {
        rows::key(tag::COPY, &[name.as_bytes()])
    }

    pub(crate) fn decode(stored: Option<&[u8]>) -> Result<Option<Self>, Error> {
        Ok(stored.map(|stored| row::decode("a copy's row", stored)).transpose()?)
    }

    fn is_active(&self) -> bool {
        self.registered.0 > self.retired.0
    }

    fn last_turn(&self) -> u64 {
        self.registered.0.max(self.retired.0)
    }

    pub(crate) fn has(&self, act: &Act, turn: u64) -> bool {
        match act {
            Act::Retire { .. } => turn <= self.retired.0,
            _ => (self.first.0..=self.registered.0).contains(&turn),
        }
    }

    pub(crate) fn apply(
        txn: &mut Txn,
        decision: &Decision,
        (name, turn): (&str, u64),
        seq: u64,
    ) -> Result<(), Error> {
        let new = Self {
            id: decision.scope,
            first: (u64::MAX, 0),
            registered: (0, 0),
            retired: (0, 0),
            cursor: 0,
        };
        let mut row = Self::decode(txn.get(&Self::key(name)))?.unwrap_or(new);
        if matches!(decision.act, Act::Register { .. }) {
            row.first = row.first.min((turn, seq));
        }
        match decision.act {
            Act::Retire { .. } => row.retired = row.retired.max((turn, seq)),
            _ if turn > row.registered.0 => (row.registered, row.cursor) = ((turn, seq), 0),
            _ => {}
        }
        txn.put(Self::key(name), row::encode(&row));
        Ok(())
    }
}

/// A copy outside the store: something derived from the feed, or a forwarded store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CopyInfo {
    /// Its name, which is stored in the clear.
    pub name: String,
    /// For a forwarded store, its location.
    pub store: Option<String>,
    /// The position of the feed up to which it has acknowledged.
    pub cursor: u64,
    /// When it was first registered. It may hold whatever was there since.
    pub registered_at: Timestamp,
    /// When erasures stopped waiting for it.
    pub retired_at: Option<Timestamp>,
    /// What stands for its name in the ledger.
    pub id: ScopeId,
    #[serde(skip)]
    registered_in: u64,
}

impl CopyInfo {
    /// Whether it can have seen what `erasure` erases. After a restore only the times tell.
    #[doc(hidden)]
    pub fn predates(&self, erasure: &LedgerEntry) -> bool {
        self.registered_in < erasure.mark().seq || self.registered_at < erasure.decision().at
    }

    /// Whether it can have, and has not acknowledged the erasure.
    #[doc(hidden)]
    pub fn has_yet_to_see(&self, erasure: &LedgerEntry) -> bool {
        self.predates(erasure) && self.cursor < erasure.position()
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    match (1..=64).contains(&name.len()) && name.chars().all(is_plain) {
        true => Ok(()),
        false => Err(Error::invalid(
            "a copy's name is 1 to 64 letters, digits, dots, dashes and underscores",
        )),
    }
}

fn no_copy(name: &str) -> Error {
    Error::NotFound(format!("no copy called {name:?} is registered"))
}

impl Scopes {
    /// Every copy that was ever registered, by name.
    pub async fn copies(&self) -> Result<Vec<CopyInfo>, Error> {
        let (mut range, mut copies) = (KeyRange::prefix(&[tag::COPY]), Vec::new());
        while let rows @ [_, ..] = &self.view().next_page(&mut range).await?[..] {
            for stored in rows {
                copies.extend(self.describe_copy(CopyRow::decode(Some(&stored.value))?).await?);
            }
        }
        Ok(copies)
    }

    /// The copy of that name, retired or not.
    pub async fn copy(&self, name: &str) -> Result<Option<CopyInfo>, Error> {
        self.describe_copy(self.copy_row(name).await?).await
    }

    async fn copy_row(&self, name: &str) -> Result<Option<CopyRow>, Error> {
        check_name(name)?;
        CopyRow::decode(self.view().get_one(CopyRow::key(name)).await?.as_deref())
    }

    /// The location comes from the signed entry, so that no damaged row can point a process elsewhere.
    async fn describe_copy(&self, row: Option<CopyRow>) -> Result<Option<CopyInfo>, Error> {
        let Some(row) = row.filter(|row| row.registered.1 > 0) else { return Ok(None) };
        let seqs = [row.registered.1, row.first.1]
            .into_iter()
            .chain((!row.is_active()).then_some(row.retired.1));
        let entries = self.ledger_entries(&Vec::from_iter(seqs)).await?;
        let Decision { act: Act::Register { name, store, .. }, .. } = entries[0].decision().clone()
        else {
            return Err(row::FormatError::Unreadable("a copy's row").into());
        };
        let retired_at = entries.get(2).map(|entry| entry.decision().at);
        let CopyRow { id, cursor, first: (_, registered_in), .. } = row;
        let at = entries[1].decision().at;
        Ok(Some(CopyInfo { name, store, cursor, registered_at: at, retired_at, id, registered_in }))
    }

    /// Makes erasures wait for a copy, unless they do already. `id` serves if the name is new.
    pub async fn register_copy(
        &self,
        name: &str,
        store: Option<(ScopeId, &str)>,
        by: &Reason,
    ) -> Result<CopyInfo, Error> {
        if store.is_some_and(|(_, location)| location.len() > MAX_LOCATION_LEN) {
            return Err(Error::invalid("a store's location has at most 1,000 bytes"));
        }
        let (id, store) = (store.map(|it| it.0), store.map(|it| it.1.to_owned()));
        for _ in 0..Self::MAX_ATTEMPTS {
            let row = self.copy_row(name).await?;
            match self.describe_copy(row).await?.filter(|copy| copy.retired_at.is_none()) {
                Some(copy) if copy.store.is_some() != store.is_some() => {
                    return Err(Error::Refused(format!("{name:?} is another sort of copy")));
                }
                // An earlier call may have crashed before it told the register.
                Some(copy) if copy.store == store => {
                    return self.catch_up(&[]).await.map(|()| copy);
                }
                _ => self.check_tenant_live().await?,
            }
            let turn = row.map_or(0, |row| row.last_turn()) + 1;
            if turn > MAX_TURNS {
                return Err(Error::Refused(format!(
                    "{name:?} was registered too often; take another name"
                )));
            }
            let id = row.map(|row| row.id).or(id).unwrap_or(ScopeId::from_bytes(random_bytes()));
            self.decide_copy(
                Act::Register { turn, name: name.into(), store: store.clone() },
                (id, name, turn),
                by,
            )
            .await?;
        }
        Err(Error::contended())
    }

    /// Lets erasures complete without a copy. Their receipts then say that it may hold the data.
    pub async fn retire_copy(&self, name: &str, why: &Reason) -> Result<(), Error> {
        for _ in 0..Self::MAX_ATTEMPTS {
            let row = self.copy_row(name).await?.ok_or_else(|| no_copy(name))?;
            if !row.is_active() {
                return self.catch_up(&[]).await;
            }
            let turn = row.last_turn() + 1;
            self.decide_copy(Act::Retire { turn, name: name.into() }, (row.id, name, turn), why)
                .await?;
        }
        Err(Error::contended())
    }

    async fn decide_copy(
        &self,
        act: Act,
        (id, name, turn): (ScopeId, &str, u64),
        why: &Reason,
    ) -> Result<(), Error> {
        self.check_reconciled().await?;
        let (key, kind) = (CopyRow::key(name), Kind::new("copy").expect("a constant"));
        let decision = self.decision(act, (id, kind, Revision::FIRST), why);
        let is_next = move |txn: &mut Txn| {
            Ok(CopyRow::decode(txn.get(&key))?.map_or(0, |row| row.last_turn()) + 1 == turn)
        };
        self.commit_decisions(vec![decision], Vec::new(), is_next).await.map(drop)
    }

    /// The copies, once every derived one has acknowledged the `erasures` that it predates, or the time
    /// to wait is over. Soon after such a miss it does not wait again, so that one stalled copy cannot
    /// slow a long pass down by much.
    pub async fn wait_for_copies(&self, erasures: &[LedgerEntry]) -> Result<Vec<CopyInfo>, Error> {
        let (limit, start) = (self.settings().copy_wait, Instant::now());
        let gave_up = || self.0.gave_up.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let copies = self.copies().await?;
            let mut derived =
                copies.iter().filter(|it| it.store.is_none() && it.retired_at.is_none());
            let is_behind = derived.any(|copy| erasures.iter().any(|it| copy.has_yet_to_see(it)));
            if !is_behind || gave_up().is_some_and(|at| start < at + limit) {
                return Ok(copies);
            }
            if start.elapsed() >= limit {
                *gave_up() = Some(Instant::now());
                return Ok(copies);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Durably notes that a copy has dealt with the feed up to `position`, erasures included. The
    /// cursor never moves back by this.
    pub async fn acknowledge(&self, name: &str, position: u64) -> Result<(), Error> {
        match self.view().feed_len().await? {
            end if position > end => {
                Err(Error::invalid(format!("the feed ends at position {end}")))
            }
            _ => self.move_cursor(name, move |cursor| cursor.max(position)).await,
        }
    }

    /// Puts a copy's cursor back to the start, so that it can be built again.
    pub async fn rewind(&self, name: &str) -> Result<(), Error> {
        self.move_cursor(name, |_| 0).await
    }

    async fn move_cursor(
        &self,
        name: &str,
        to: impl Fn(u64) -> u64 + Send + 'static,
    ) -> Result<(), Error> {
        check_name(name)?;
        self.check_writable().await?;
        let (key, absent) = (CopyRow::key(name), no_copy(name));
        let commit =
            self.journal().committer().transact_with(Resend::Once, vec![key.clone()], move |txn| {
                let row = CopyRow::decode(txn.get(&key))?
                    .filter(CopyRow::is_active)
                    .ok_or(absent.clone())?;
                txn.put(key.clone(), row::encode(&CopyRow { cursor: to(row.cursor), ..row }));
                Ok::<(), Error>(())
            });
        commit.await.map(drop)
    }
}

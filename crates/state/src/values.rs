//! Mutable values of one scope.

use crate::rows::{self, Pseudonym, check_expected, tag};
use crate::sealed::{self, Body, Facts, Sealed, is_deleted, open_rows, unreadable};
use crate::{Content, Data, Holding, Holdings, Label, Sort};
use shredlog_fields::Personal;
use shredlog_journal::{Expect, Sensitivity};
use shredlog_scopes::{Clearance, Error, Located, Named, Permit, Scopes, Write};
use shredlog_store::{Bytes, Key, KeyRange, Resend, Row, Txn};
use shredlog_tenancy::{Name, Scope, ScopeId, Timestamp};
use std::fmt::Display;
use std::slice;
use std::sync::Arc;

/// The values of one scope, by key. Keys are normalised as names are.
#[derive(Clone, Debug)]
pub struct Values {
    scopes: Scopes,
    owner: Named,
}

/// A value that was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value {
    /// Its key.
    pub key: Name,
    /// It rises with each put, from 1, and goes on after a deletion or an erasure.
    pub version: u64,
    /// When this version was put.
    pub stored_at: Timestamp,
    /// The bytes.
    pub data: Data,
}

impl Value {
    fn new(version: u64, stored_at: Timestamp, content: Content) -> Result<Self, Error> {
        let Content { label: Label::Value { key }, data } = content else {
            return Err(unreadable());
        };
        Ok(Self { key, version, stored_at, data })
    }
}

/// Lists values, in the order of their keys' pseudonyms. It goes on past those that are erased.
#[derive(Debug)]
pub struct ValueList(Holdings);

impl ValueList {
    /// The next values. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Personal<Value>>, Error> {
        let value = |Holding { version, stored_at, content, .. }| match content {
            Personal::Present(it) => Value::new(version, stored_at, it).map(Personal::Present),
            Personal::Erased(tombstone) => Ok(Personal::Erased(tombstone)),
        };
        self.0.next_page().await?.into_iter().map(value).collect()
    }
}

/// What is known of whether the value that is replaced may go.
enum Fate {
    Unchecked,
    Cleared(ScopeId, Box<Clearance>),
    Kept,
}

/// A put, or without data a deletion.
struct Change {
    scopes: Scopes,
    key: Name,
    expect: Expect,
    data: Option<Data>,
}

/// The versions before and after a change. That of an absent value is 0.
struct Changed {
    from: u64,
    to: u64,
}

impl Values {
    /// The values of `owner`, which may be an alias. It reads nothing.
    pub fn new(scopes: &Scopes, owner: &Scope) -> Self {
        Self { scopes: scopes.clone(), owner: scopes.name(owner) }
    }

    /// The value, or `None` if there is none. It fails as erased if the scope is, or if the value is
    /// of an earlier life of the scope. To a put, such a value is absent.
    pub async fn get(&self, key: impl Display) -> Result<Option<Value>, Error> {
        self.read(key, Key::clone).await
    }

    /// One version that was [kept](Self::kept), or `None` if it was not.
    pub async fn get_kept(&self, key: impl Display, version: u64) -> Result<Option<Value>, Error> {
        self.read(key, |row| kept_key(row, version)).await
    }

    /// Stores a value if the present one is as expected, and gives its version. Under a hold or a
    /// minimum retention, the value that it replaces is [kept](Self::kept).
    pub async fn put(
        &self,
        key: impl Display,
        expect: Expect,
        data: impl Into<Vec<u8>>,
    ) -> Result<u64, Error> {
        Ok(self.change(rows::name("key", key)?, expect, Some(Data::new(data)?)).await?.to)
    }

    /// Deletes a value from the live store if it is as expected, and says whether there was one. It
    /// is kept as by [`put`](Self::put). A backup still opens it, until the scope is erased.
    pub async fn delete(&self, key: impl Display, expect: Expect) -> Result<bool, Error> {
        let key = rows::name("key", key)?;
        match self.locate().await?.state {
            Some(_) => Ok(self.change(key, expect, None).await?.from > 0),
            // A write would give the scope a key.
            None => check_expected(expect, 0).map(|()| false),
        }
    }

    /// Lists the values.
    pub async fn list(&self) -> Result<ValueList, Error> {
        Ok(ValueList(Holdings::of(&self.scopes, self.locate().await?.id, &[Sort::Value])))
    }

    /// Lists what was overwritten or deleted under a hold or a minimum. A key's versions come
    /// together, oldest first.
    pub async fn kept(&self) -> Result<ValueList, Error> {
        Ok(ValueList(Holdings::of(&self.scopes, self.locate().await?.id, &[Sort::KeptValue])))
    }

    /// Deletes the kept values from the live store, and counts them. It is refused while a hold or a
    /// minimum covers the scope. Nothing but this and an erasure ends them.
    pub async fn discard_kept(&self) -> Result<u64, Error> {
        let (mut discarded, mut lost_races) = (0, 0);
        while lost_races < Scopes::MAX_ATTEMPTS {
            let (check, owner) = (self.scopes.hold_check().await?, self.locate().await?);
            owner.live_state(self.owner.scope())?;
            let clearance = check.clear_deletion(&owner).await?;
            let mut range = KeyRange::prefix(&Sort::KeptValue.key(owner.id));
            let rows = self.scopes.view().next_page(&mut range).await?;
            let (len, reads) = (rows.len() as u64, clearance.rows().into());
            if len == 0 {
                return Ok(discarded);
            }
            let commit = self.scopes.journal().committer().transact(reads, move |txn| {
                let is_current = clearance.is_current(txn)?;
                rows.iter().filter(|_| is_current).for_each(|row| txn.delete(row.key.clone()));
                Ok::<_, Error>(is_current)
            });
            match commit.await?.value {
                true => discarded += len,
                false => lost_races += 1,
            }
        }
        Err(Error::contended())
    }

    async fn locate(&self) -> Result<Located, Error> {
        Ok(self.scopes.locate(slice::from_ref(&self.owner)).await?.remove(0))
    }

    async fn read(
        &self,
        key: impl Display,
        at: impl Fn(&Key) -> Key,
    ) -> Result<Option<Value>, Error> {
        let (name, owner) = (rows::name("key", key)?, self.locate().await?);
        owner.check_live()?;
        let key = at(&row_key(&self.scopes, owner.id, &name));
        let row = self.scopes.view().get_one(key.clone()).await?.map(|value| Row { key, value });
        let Some(row) = row.filter(|row| !is_deleted(row)) else { return Ok(None) };
        let content = open_rows(&self.scopes, slice::from_ref(&row)).await?.remove(0)?;
        let Facts { version, at, .. } = Sealed::decode(&row.value)?.facts;
        Value::new(version, at, content).map(Some)
    }

    async fn change(
        &self,
        key: Name,
        expect: Expect,
        data: Option<Data>,
    ) -> Result<Changed, Error> {
        let change = Arc::new(Change { scopes: self.scopes.clone(), key, expect, data });
        let mut fate = Arc::new(Fate::Unchecked);
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let prepare = |permits: &[Permit]| {
                let row = row_key(&self.scopes, permits[0].scope(), &change.key);
                let mut reads = vec![row.clone()];
                if let Fate::Cleared(_, clearance) = &*fate {
                    reads.extend(clearance.rows());
                }
                let (change, fate) = (change.clone(), fate.clone());
                let plan = move |txn: &mut Txn, permits: &[Permit], _: Option<Sensitivity>| {
                    change.stage(txn, &permits[0], &row, &fate)
                };
                Ok(Write { reads, resend: Resend::Never, plan })
            };
            match self.scopes.write(slice::from_ref(&self.owner), prepare).await?.value {
                Some(changed) => return Ok(changed),
                None => fate = Arc::new(self.check_protection().await?),
            }
        }
        Err(Error::contended())
    }

    async fn check_protection(&self) -> Result<Fate, Error> {
        let (check, owner) = (self.scopes.hold_check().await?, self.locate().await?);
        match check.clear_deletion(&owner).await {
            Err(Error::Held { .. } | Error::MustKeep(_)) => Ok(Fate::Kept),
            cleared => Ok(Fate::Cleared(owner.id, cleared?.into())),
        }
    }
}

impl Change {
    /// `None` if the holds must be checked first.
    fn stage(
        &self,
        txn: &mut Txn,
        permit: &Permit,
        row: &Key,
        fate: &Fate,
    ) -> Result<Option<Changed>, Error> {
        let old = txn.get(row).map(Sealed::decode).transpose()?;
        let last = old.map_or(0, |old| old.facts.version);
        // A damaged envelope counts as a value, so that it can be replaced, and is kept if held.
        let is_present = old.is_some_and(|old| match old.envelope(permit.scope()) {
            Ok(envelope) => envelope.is_some_and(|it| it.revision() >= permit.key().revision()),
            Err(_) => true,
        });
        let from = if is_present { last } else { 0 };
        check_expected(self.expect, from)?;
        if is_present && !self.scopes.is_unprotected(txn, permit.scope())? {
            match fate {
                Fate::Cleared(id, it) if *id == permit.scope() && it.is_current(txn)? => {}
                Fate::Kept => {
                    let stored = Bytes::copy_from_slice(txn.get(row).unwrap_or_default());
                    txn.put(kept_key(row, last), stored);
                }
                _ => return Ok(None),
            }
        }
        let at = self.scopes.now();
        let Some(data) = &self.data else {
            if is_present {
                let facts = Facts { version: last, at, size: 0 };
                txn.put(row.clone(), Sealed { facts, body: Body::Deleted }.encode());
            }
            return Ok(Some(Changed { from, to: 0 }));
        };
        let (to, label) = (last.saturating_add(1), Label::Value { key: self.key.clone() });
        txn.put(row.clone(), sealed::seal(permit, row, (to, at), &label, data)?);
        Ok(Some(Changed { from, to }))
    }
}

fn row_key(scopes: &Scopes, owner: ScopeId, key: &Name) -> Key {
    let slot: Pseudonym =
        scopes.naming().mac("value").with(owner.as_bytes()).with(key.as_str()).finish();
    rows::key(tag::VALUE, &[owner.as_bytes(), &slot])
}

fn kept_key(row: &Key, version: u64) -> Key {
    rows::key(tag::KEPT, &[&row[1..], &version.to_be_bytes()])
}

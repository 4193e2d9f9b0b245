//! When items expire, and the steps of a sweep that erase nothing.

use super::head::{Head, ItemId, Token};
use super::{Items, no_such_item};
use crate::rows::{self, first_rows, tag};
use shredlog_scopes::derived::{state_in, state_row};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{KeyRange, Limit, Resend, Txn};
use shredlog_tenancy::{Scope, Timestamp};
use std::fmt::Display;

/// Few enough that their versions fit one erasure, and that writers get their turns.
const ITEMS_PER_PAGE: usize = 64;

/// An item whose time has come.
#[derive(Clone, Debug)]
pub struct Expired {
    id: ItemId,
    token: Token,
    scope: Scope,
}

impl Expired {
    /// The scope to erase.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }
}

/// Lists the items that had expired when it was made, oldest expiry first.
#[derive(Debug)]
pub struct ExpiredList {
    scopes: Scopes,
    range: KeyRange,
    now: Timestamp,
}

impl ExpiredList {
    /// The next items. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Expired>, Error> {
        let (scopes, mut page) = (&self.scopes, Vec::new());
        while page.is_empty()
            && let (rows, rest) =
                first_rows(scopes, &self.range, Limit::items(ITEMS_PER_PAGE)).await?
            && !rows.is_empty()
        {
            let ids = rows.iter().map(|row| rows::part(&row.key, 1 + size_of::<u64>()).map(ItemId));
            let ids = ids.collect::<Result<Vec<_>, _>>()?;
            let keys: Vec<_> = ids.iter().map(|id| id.head_key()).collect();
            for (id, stored) in ids.into_iter().zip(scopes.view().get(&keys).await?) {
                let head = Head::decode(scopes, id, stored.as_deref())?;
                page.extend(head.filter(|head| head.is_expired(self.now)).map(|head| Expired {
                    id,
                    token: head.token,
                    scope: head.scope(scopes).scope().clone(),
                }));
            }
            self.range = rest;
        }
        Ok(page)
    }
}

impl Items {
    /// Sets from when a sweep erases the item, or with `None` that none does.
    pub async fn set_expiry(&self, name: impl Display, at: Option<Timestamp>) -> Result<(), Error> {
        let id = self.identify(name)?.1;
        self.scopes.check_writable().await?;
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let seen = Head::read(&self.scopes, id).await?.ok_or_else(no_such_item)?;
            let (scopes, own) = (self.scopes.clone(), seen.scope(&self.scopes).id());
            let plan = move |txn: &mut Txn| {
                let head = Head::get(&scopes, id, txn)?.filter(|head| head.token == seen.token);
                let Some(head) = head else { return Ok(false) };
                state_in(txn, own)?.iter().try_for_each(|state| state.check_live(own))?;
                head.check_not_doomed()?;
                Head { expires_at: at, ..head.clone() }.put(&scopes, id, txn, Some(&head));
                Ok::<_, Error>(true)
            };
            let (committer, reads) =
                (self.scopes.journal().committer(), [id.head_key(), state_row(own)]);
            if committer.transact_with(Resend::Once, reads.into(), plan).await?.value {
                return Ok(());
            }
        }
        Err(Error::contended())
    }

    /// Lists the items that have expired and are not yet swept.
    #[doc(hidden)]
    pub fn expired(&self) -> ExpiredList {
        let now = self.scopes.now();
        let end = KeyRange::prefix(&ItemId([u8::MAX; 16]).expiry_key(now)).end;
        let range = KeyRange { end, ..KeyRange::prefix(&[tag::EXPIRY]) };
        ExpiredList { scopes: self.scopes.clone(), range, now }
    }

    /// A sweep's step before it erases: makes each expiry final, so that no put or new expiry is
    /// acknowledged and then swept. It gives the items that are still expired.
    #[doc(hidden)]
    pub async fn doom(&self, items: Vec<Expired>) -> Result<Vec<Expired>, Error> {
        self.for_each_expired(items, |scopes, txn, id, head| {
            Head { is_doomed: true, ..head.clone() }.put(scopes, id, txn, Some(head));
        })
        .await
    }

    /// A sweep's last step: takes items whose erasure is complete off the list of the expired.
    #[doc(hidden)]
    pub async fn strike_off(&self, items: Vec<Expired>) -> Result<(), Error> {
        let strike = |_: &Scopes, txn: &mut Txn, id: ItemId, head: &Head| {
            head.expires_at.into_iter().for_each(|at| txn.delete(id.expiry_key(at)));
        };
        self.for_each_expired(items, strike).await.map(drop)
    }

    async fn for_each_expired(
        &self,
        items: Vec<Expired>,
        change: fn(&Scopes, &mut Txn, ItemId, &Head),
    ) -> Result<Vec<Expired>, Error> {
        if items.is_empty() {
            return Ok(items);
        }
        self.scopes.check_writable().await?;
        let (scopes, reads) =
            (self.scopes.clone(), items.iter().map(|it| it.id.head_key()).collect());
        let plan = move |txn: &mut Txn| {
            let mut changed = Vec::new();
            for item in &items {
                if let Some(head) = Head::get(&scopes, item.id, txn)?
                    && head.token == item.token
                    && head.is_expired(scopes.now())
                {
                    change(&scopes, txn, item.id, &head);
                    changed.push(item.clone());
                }
            }
            Ok::<_, Error>(changed)
        };
        Ok(self.scopes.journal().committer().transact_with(Resend::Once, reads, plan).await?.value)
    }
}

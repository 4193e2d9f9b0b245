//! The rows that lead from an item's name to its scopes.

use crate::Items;
use crate::rows::{self, Pseudonym, decode_tagged, encode_tagged, own_scope, tag};
use serde::{Deserialize, Serialize};
use shredlog_scopes::{Error, Named, Scopes};
use shredlog_store::{Bytes, Key, Txn};
use shredlog_tenancy::{Name, ScopeId, Timestamp};

/// Names a scope. It is random, so no attempt at a put meets the scopes or the edges of another.
pub(super) type Token = [u8; 16];

/// Stands for an item's name.
#[derive(Clone, Copy, Debug)]
pub(super) struct ItemId(pub(super) Pseudonym);

impl ItemId {
    pub(super) fn of(scopes: &Scopes, name: &Name) -> Self {
        Self(scopes.naming().mac("item").with(name.as_str()).finish())
    }

    pub(super) fn head_key(self) -> Key {
        rows::key(tag::HEAD, &[&self.0])
    }

    pub(super) fn number_key(self, number: u64) -> Key {
        rows::key(tag::NUMBER, &[&self.0, &number.to_be_bytes()])
    }

    pub(super) fn expiry_key(self, at: Timestamp) -> Key {
        // With the sign flipped, times sort as bytes do.
        let time = (at.as_microsecond() ^ i64::MIN).to_be_bytes();
        rows::key(tag::EXPIRY, &[&time, &self.0])
    }
}

/// The item that has a name now. One that takes the name of a forgotten one has another scope, and
/// goes on with its numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) token: Token,
    pub(super) subjects: Vec<ScopeId>,
    pub(super) first: u64,
    pub(super) latest: u64,
    pub(super) expires_at: Option<Timestamp>,
    /// A sweep has set out to erase it, so its expiry is final.
    pub(super) is_doomed: bool,
}

impl Head {
    pub(super) fn decode(
        scopes: &Scopes,
        id: ItemId,
        stored: Option<&[u8]>,
    ) -> Result<Option<Self>, Error> {
        stored.map(|it| decode_tagged(scopes, "an item's row", &id.head_key(), it)).transpose()
    }

    pub(super) async fn read(scopes: &Scopes, id: ItemId) -> Result<Option<Self>, Error> {
        Self::decode(scopes, id, scopes.view().get_one(id.head_key()).await?.as_deref())
    }

    pub(super) fn get(scopes: &Scopes, id: ItemId, txn: &Txn) -> Result<Option<Self>, Error> {
        Self::decode(scopes, id, txn.get(&id.head_key()))
    }

    /// Stores it in place of `old`, and keeps the list of expiries in step.
    pub(super) fn put(&self, scopes: &Scopes, id: ItemId, txn: &mut Txn, old: Option<&Self>) {
        old.and_then(|old| old.expires_at).into_iter().for_each(|at| txn.delete(id.expiry_key(at)));
        self.expires_at.into_iter().for_each(|at| txn.put(id.expiry_key(at), Bytes::new()));
        txn.put(id.head_key(), encode_tagged(scopes, &id.head_key(), self));
    }

    pub(super) fn scope(&self, scopes: &Scopes) -> Named {
        scopes.name(&own_scope(Items::KIND, &self.token))
    }

    pub(super) fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }

    pub(super) fn check_not_doomed(&self) -> Result<(), Error> {
        let refusal = "the item has expired and a sweep has begun to erase it; run the sweep again";
        if self.is_doomed { Err(Error::Refused(refusal.into())) } else { Ok(()) }
    }
}

/// One version, as far as it outlives an erasure.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Numbered {
    pub(super) token: Token,
    pub(super) stored_at: Timestamp,
    pub(super) size: u64,
}

impl Numbered {
    pub(super) fn decode(scopes: &Scopes, key: &[u8], stored: &[u8]) -> Result<Self, Error> {
        decode_tagged(scopes, "the row of an item's version", key, stored)
    }

    pub(super) async fn read(
        scopes: &Scopes,
        id: ItemId,
        number: u64,
    ) -> Result<Option<Self>, Error> {
        let key = id.number_key(number);
        let stored = scopes.view().get_one(key.clone()).await?;
        stored.map(|stored| Self::decode(scopes, &key, &stored)).transpose()
    }
}

pub(super) fn version_scope(scopes: &Scopes, token: &Token) -> Named {
    scopes.name(&own_scope(Items::VERSION_KIND, token))
}

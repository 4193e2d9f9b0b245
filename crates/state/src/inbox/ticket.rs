//! Where a message stands. One that is done with has no ticket.

use crate::DeadReason;
use crate::rows::{self, Pseudonym, decode_tagged, encode_tagged, tag};
use serde::{Deserialize, Serialize};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{Key, Txn, row};
use shredlog_tenancy::{Name, Revision, ScopeId, Timestamp};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    Waiting,
    Claimed(Pseudonym),
    Dead(DeadReason),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub(super) correlation: Pseudonym,
    /// Its place among the messages of its correlation key.
    pub(super) turn: u64,
    /// The life of its scope that it is sealed under.
    pub(super) revision: Revision,
    pub(super) stage: Stage,
    /// When it reached that stage.
    pub(super) since: Timestamp,
}

pub(super) fn correlation_id(scopes: &Scopes, correlation: &Name) -> Pseudonym {
    scopes.naming().mac("inbox/correlation").with(correlation.as_str()).finish()
}

pub(super) fn waiter_id(scopes: &Scopes, correlation: &Pseudonym, waiter: &Name) -> Pseudonym {
    scopes.naming().mac("inbox/waiter").with(correlation).with(waiter.as_str()).finish()
}

pub(super) fn claim_key(waiter: &Pseudonym) -> Key {
    rows::key(tag::CLAIM, &[waiter])
}

/// The message that a row of a queue or of a claim points at. Only its ticket is believed.
pub(super) fn pointed_at(stored: &[u8]) -> Result<ScopeId, Error> {
    Ok(row::decode("a row of the inbox", stored)?)
}

impl Ticket {
    pub(super) const WHAT: &str = "a message's ticket";

    pub(super) fn key(message: ScopeId) -> Key {
        rows::key(tag::TICKET, &[message.as_bytes()])
    }

    pub(super) fn decode(
        scopes: &Scopes,
        message: ScopeId,
        stored: Option<&[u8]>,
    ) -> Result<Option<Self>, Error> {
        stored.map(|it| decode_tagged(scopes, Self::WHAT, &Self::key(message), it)).transpose()
    }

    pub(super) fn get(scopes: &Scopes, message: ScopeId, txn: &Txn) -> Result<Option<Self>, Error> {
        Self::decode(scopes, message, txn.get(&Self::key(message)))
    }

    pub(super) fn put(&self, scopes: &Scopes, message: ScopeId, txn: &mut Txn) {
        self.pointer().into_iter().for_each(|key| txn.put(key, row::encode(&message)));
        txn.put(Self::key(message), encode_tagged(scopes, &Self::key(message), self));
    }

    pub(super) fn delete(&self, message: ScopeId, txn: &mut Txn) {
        self.pointer().into_iter().for_each(|key| txn.delete(key));
        txn.delete(Self::key(message));
    }

    pub(super) fn move_to(&self, stage: Stage, scopes: &Scopes, message: ScopeId, txn: &mut Txn) {
        self.delete(message, txn);
        Self { stage, since: scopes.now(), ..*self }.put(scopes, message, txn);
    }

    /// The row through which a claim finds it.
    fn pointer(&self) -> Option<Key> {
        match &self.stage {
            Stage::Waiting => {
                Some(rows::key(tag::QUEUE, &[&self.correlation, &self.turn.to_be_bytes()]))
            }
            Stage::Claimed(waiter) => Some(claim_key(waiter)),
            Stage::Dead(_) => None,
        }
    }
}

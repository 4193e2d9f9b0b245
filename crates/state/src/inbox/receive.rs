//! Taking a message in, once.

use super::Inbox;
use super::ticket::{Stage, Ticket, correlation_id};
use crate::rows::{self, check_count, tag};
use crate::sealed::seal;
use crate::{Data, Label, PutItem, Sort};
use shredlog_journal::Sensitivity;
use shredlog_scopes::derived::{state_in, state_row};
use shredlog_scopes::{Error, Named, Permit, Write};
use shredlog_store::{Resend, Txn, row};
use shredlog_tenancy::{Name, Scope, ScopeId};
use std::fmt::Display;
use std::slice;

/// A message on its way in.
#[derive(Clone, Debug)]
#[must_use = "nothing is stored until `commit`"]
pub struct Receive {
    inbox: Inbox,
    /// The source, the id and the correlation key.
    names: [Result<Name, Error>; 3],
    data: Result<Data, Error>,
    subjects: Vec<Scope>,
}

/// What became of a message. In both cases its sender can be told that it arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// It is stored, and waits to be claimed.
    New,
    /// One with its source and id came before, and stands, erased or not. Nothing was changed.
    Duplicate,
}

impl Inbox {
    /// Takes in a message that waiters on `correlation` can claim.
    pub fn receive(
        &self,
        source: impl Display,
        id: impl Display,
        correlation: impl Display,
        payload: impl Into<Vec<u8>>,
    ) -> Receive {
        let names = [
            rows::name("source", source),
            rows::name("message's id", id),
            rows::name("correlation key", correlation),
        ];
        Receive { inbox: self.clone(), names, data: Data::new(payload), subjects: Vec::new() }
    }
}

impl Receive {
    /// The most subjects of one message.
    pub const MAX_SUBJECTS: usize = PutItem::MAX_SUBJECTS;

    /// The message is erased with `subject`, and covered by its holds. This is an act of the ledger.
    pub fn about(mut self, subject: &Scope) -> Self {
        self.subjects.push(subject.clone());
        self
    }

    /// Stores it, unless it is a duplicate. It fails as erased if a subject is.
    pub async fn commit(self) -> Result<Received, Error> {
        let Self { inbox, names: [source, id, correlation], data, subjects } = self;
        let (source, id, correlation, data) = (source?, id?, correlation?, data?);
        check_count("subjects", subjects.len(), Self::MAX_SUBJECTS)?;
        let (scopes, own) = (&inbox.scopes, inbox.name(source.as_str(), id.as_str())?);
        let (message, content) = (own.id(), Sort::Message.key(own.id()));
        if scopes.view().get_one(content.clone()).await?.is_some() {
            return Ok(Received::Duplicate);
        }
        let subjects = inbox.declare_edges(&own, &subjects).await?;

        let queue = correlation_id(scopes, &correlation);
        let (turns, label) =
            (rows::key(tag::TURN, &[&queue]), Label::Message { source, id, correlation });
        let prepare = |permits: &[Permit]| {
            let (since, revision) = (scopes.now(), permits[0].key().revision());
            let sealed = seal(&permits[0], &content, (1, since), &label, &data)?;
            let mut reads = vec![content.clone(), turns.clone()];
            reads.extend(subjects.iter().copied().map(state_row));
            let (scopes, subjects) = (scopes.clone(), subjects.clone());
            let (content, turns) = (content.clone(), turns.clone());
            let plan = move |txn: &mut Txn, _: &[Permit], _: Option<Sensitivity>| {
                if let Some(stored) = txn.get(&content) {
                    // These very bytes are there if the commit's reply was lost.
                    return Ok(if sealed == stored { Received::New } else { Received::Duplicate });
                }
                for &subject in &subjects {
                    state_in(txn, subject)?
                        .iter()
                        .try_for_each(|it| it.check_takes_writes(subject))?;
                }
                let last = txn.get(&turns).map(|it| row::decode::<u64>("a row of the inbox", it));
                let turn = last.transpose()?.unwrap_or(0) + 1;
                txn.put(turns.clone(), row::encode(&turn));
                txn.put(content.clone(), sealed.clone());
                let ticket =
                    Ticket { correlation: queue, turn, revision, stage: Stage::Waiting, since };
                ticket.put(&scopes, message, txn);
                Ok(Received::New)
            };
            Ok(Write { reads, resend: Resend::Once, plan })
        };
        Ok(scopes.write(slice::from_ref(&own), prepare).await?.value)
    }
}

impl Inbox {
    /// Gives the subjects' pseudonyms. Without any, it reads and writes nothing.
    async fn declare_edges(&self, own: &Named, subjects: &[Scope]) -> Result<Vec<ScopeId>, Error> {
        let mut ids = Vec::with_capacity(subjects.len());
        for subject in subjects {
            self.scopes.make_known(subject).await?;
            ids.push(self.scopes.locate_one(subject).await?.id);
        }
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| *id != own.id());
        if !ids.is_empty() {
            self.scopes.derive(&[(own, &ids)]).await?;
        }
        Ok(ids)
    }
}

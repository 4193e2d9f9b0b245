//! Inbound messages. Each is a scope, so that it can be erased alone, or with the person it is about.

mod claim;
mod dead;
mod list;
mod receive;
mod ticket;

pub use list::{MessageInfo, MessageList, MessageStatus};
pub use receive::{Receive, Received};

use crate::rows::{self, own_scope};
use crate::sealed::unreadable;
use crate::{Content, Data, Label, Sort};
use serde::{Deserialize, Serialize};
use shredlog_scopes::{Error, Named, Scopes};
use shredlog_store::{Key, Resend, Row, Txn};
use shredlog_tenancy::{Name, Scope, ScopeId};
use std::fmt::Display;

/// A tenant's inbox. Sources, ids, correlation keys and waiters are normalised as names are.
#[derive(Clone, Debug)]
pub struct Inbox {
    scopes: Scopes,
}

/// A message, opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who sent it.
    pub source: Name,
    /// What its source calls it.
    pub id: Name,
    /// The key that it is claimed by.
    pub correlation: Name,
    /// The payload.
    pub data: Data,
}

impl Message {
    fn new(content: Content) -> Result<Self, Error> {
        let Content { label: Label::Message { source, id, correlation }, data } = content else {
            return Err(unreadable());
        };
        Ok(Self { source, id, correlation, data })
    }
}

/// Why a message is a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeadReason {
    /// Nobody claimed it in time. It keeps its payload.
    Unclaimed,
    /// It was erased before anybody acknowledged it.
    Erased,
}

impl Inbox {
    /// The kind of a message's scope.
    pub const KIND: &str = "shredlog-message";

    /// The inbox of a tenant.
    pub fn new(scopes: &Scopes) -> Self {
        Self { scopes: scopes.clone() }
    }

    /// The scope that a message is or would be, for an erasure, a hold or an edge. It reads nothing.
    pub fn scope(&self, source: impl Display, id: impl Display) -> Result<Scope, Error> {
        Ok(self.name(source, id)?.scope().clone())
    }

    fn name(&self, source: impl Display, id: impl Display) -> Result<Named, Error> {
        let (source, id) = (rows::name("source", source)?, rows::name("message's id", id)?);
        let mac = self.scopes.naming().mac("inbox/message").with(source.as_str()).with(id.as_str());
        Ok(self.scopes.name(&own_scope(Self::KIND, &mac.finish())))
    }

    /// Like [`scope`](Self::scope), and fails unless the message was taken in.
    pub async fn known_scope(
        &self,
        source: impl Display,
        id: impl Display,
    ) -> Result<Scope, Error> {
        let name = self.name(source, id)?;
        self.find(name.id()).await.map(|_| name.scope().clone())
    }

    /// The row of a message's content.
    async fn find(&self, message: ScopeId) -> Result<Row, Error> {
        let key = Sort::Message.key(message);
        let value = self.scopes.view().get_one(key.clone()).await?;
        Ok(Row { key, value: value.ok_or_else(no_such_message)? })
    }

    /// Changes tickets. Each plan finds its work done if it runs again.
    async fn transact<T: Send + 'static>(
        &self,
        reads: Vec<Key>,
        plan: impl Fn(&Scopes, &mut Txn) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.scopes.check_writable().await?;
        let (scopes, committer) = (self.scopes.clone(), self.scopes.journal().committer());
        Ok(committer.transact_with(Resend::Once, reads, move |txn| plan(&scopes, txn)).await?.value)
    }
}

fn no_such_message() -> Error {
    Error::NotFound("the inbox has never had such a message".into())
}

//! Looking at messages without claiming them.

use super::ticket::{Stage, Ticket};
use super::{DeadReason, Inbox, Message, no_such_message};
use crate::Sort;
use crate::rows::{self, CONTENTS_PER_READ, first_rows, tag, tolerate};
use crate::sealed::{Sealed, open_rows};
use shredlog_fields::Personal;
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{KeyRange, Limit, Row};
use shredlog_tenancy::{ScopeId, Timestamp};
use std::fmt::Display;

/// Where a message stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageStatus {
    /// Nobody has claimed it.
    Waiting,
    /// A waiter has it, and has not acknowledged.
    Claimed,
    /// It is a dead letter.
    Dead(DeadReason),
    /// It was acknowledged, or dismissed.
    Done,
}

/// A message and its status. All but `message` outlives an erasure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageInfo {
    /// The pseudonym of its scope.
    pub pseudonym: ScopeId,
    /// When it was taken in.
    pub received_at: Timestamp,
    /// The length of its payload, in bytes.
    pub size: u64,
    /// Where it stands.
    pub status: MessageStatus,
    /// Its names and its payload.
    pub message: Personal<Message>,
}

impl Inbox {
    /// One message, whatever its status. It fails as erased if the message is.
    pub async fn get(&self, source: impl Display, id: impl Display) -> Result<Message, Error> {
        let row = self.find(self.name(source, id)?.id()).await?;
        Message::new(open_rows(&self.scopes, &[row]).await?.remove(0)?)
    }

    /// One message with its status, erased or not.
    pub async fn info(&self, source: impl Display, id: impl Display) -> Result<MessageInfo, Error> {
        let message = self.name(source, id)?.id();
        describe(&self.scopes, &[message]).await?.pop().ok_or_else(no_such_message)
    }

    /// Lists the messages that are not done, in the order of their pseudonyms.
    pub fn list(&self) -> MessageList {
        let range = KeyRange::prefix(&[tag::TICKET]);
        MessageList { scopes: self.scopes.clone(), range, only_dead: false }
    }

    /// Lists the dead letters. An erased message is one at once, before any claim has met it.
    pub fn dead_letters(&self) -> MessageList {
        MessageList { only_dead: true, ..self.list() }
    }
}

/// Lists messages. It goes on past those that are erased.
#[derive(Debug)]
pub struct MessageList {
    scopes: Scopes,
    range: KeyRange,
    only_dead: bool,
}

impl MessageList {
    /// The next messages. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<MessageInfo>, Error> {
        loop {
            let limit = Limit::items(CONTENTS_PER_READ);
            let (rows, rest) = first_rows(&self.scopes, &self.range, limit).await?;
            let ids = rows.iter().map(|row| rows::part(&row.key, 1).map(ScopeId::from_bytes));
            let mut page = describe(&self.scopes, &ids.collect::<Result<Vec<_>, _>>()?).await?;
            page.retain(|it| match it.status {
                MessageStatus::Dead(_) => true,
                MessageStatus::Waiting | MessageStatus::Claimed => !self.only_dead,
                MessageStatus::Done => false,
            });
            self.range = rest;
            if rows.is_empty() || !page.is_empty() {
                return Ok(page);
            }
        }
    }
}

/// Leaves out those that were never taken in.
async fn describe(scopes: &Scopes, messages: &[ScopeId]) -> Result<Vec<MessageInfo>, Error> {
    let keys: Vec<_> =
        messages.iter().flat_map(|&it| [Sort::Message.key(it), Ticket::key(it)]).collect();
    let (mut rows, mut tickets) = (Vec::new(), Vec::new());
    for (&message, stored) in messages.iter().zip(scopes.view().get(&keys).await?.chunks(2)) {
        let ticket = Ticket::decode(scopes, message, stored[1].as_deref())?;
        if stored[0].is_some() || ticket.is_some() {
            let value = stored[0].clone().unwrap_or_default();
            rows.push(Row { key: Sort::Message.key(message), value });
            tickets.push((message, ticket));
        }
    }
    let (opened, mut page) = (open_rows(scopes, &rows).await?, Vec::new());
    for ((row, opened), (pseudonym, ticket)) in rows.iter().zip(opened).zip(tickets) {
        let message = tolerate(opened.and_then(Message::new))?;
        let status = match ticket.map(|ticket| ticket.stage) {
            None => MessageStatus::Done,
            Some(_) if message.is_erased() => MessageStatus::Dead(DeadReason::Erased),
            Some(Stage::Waiting) => MessageStatus::Waiting,
            Some(Stage::Claimed(_)) => MessageStatus::Claimed,
            Some(Stage::Dead(reason)) => MessageStatus::Dead(reason),
        };
        let facts = Sealed::decode(&row.value)?.facts;
        page.push(MessageInfo {
            pseudonym,
            received_at: facts.at,
            size: facts.size,
            status,
            message,
        });
    }
    Ok(page)
}

//! Handing messages to waiters. A claim has no lease: it stands until it is acknowledged or requeued.

use super::ticket::{Stage, Ticket, claim_key, correlation_id, pointed_at, waiter_id};
use super::{DeadReason, Inbox, Message};
use crate::Sort;
use crate::rows::{self, Pseudonym, first_rows, tag};
use crate::sealed::open_owned;
use shredlog_scopes::Error;
use shredlog_scopes::derived::{state_in, state_row};
use shredlog_store::row::FormatError;
use shredlog_store::{KeyRange, Limit, Txn};
use shredlog_tenancy::ScopeId;
use std::fmt::Display;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A claim tries several messages in one commit, so that waiters that race each get one.
const CANDIDATES: usize = 32;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Inbox {
    /// Gives `waiter` the oldest waiting message of `correlation`, if there is one. No other waiter
    /// gets it, and this one gets it again until it [acknowledges](Self::acknowledge), so a waiter
    /// that crashed goes on where it was.
    ///
    /// A message that is erased becomes a dead letter, also if it was claimed, and the next is given.
    pub async fn claim(
        &self,
        correlation: impl Display,
        waiter: impl Display,
    ) -> Result<Option<Message>, Error> {
        let queue = correlation_id(&self.scopes, &rows::name("correlation key", correlation)?);
        let waiter = waiter_id(&self.scopes, &queue, &rows::name("waiter", waiter)?);
        // It is opened after it is claimed, so no erasure that came before the claim is missed.
        while let Some(message) = self.take(queue, waiter).await? {
            match open_owned(&self.scopes, Sort::Message, &[message]).await?.remove(0) {
                Err(Error::Erased(_)) => self.bury_erased(message).await?,
                opened => return Message::new(opened?).map(Some),
            }
        }
        Ok(None)
    }

    /// Like [`claim`](Self::claim), and looks again until there is a message or `patience` has passed.
    pub async fn wait(
        &self,
        correlation: impl Display,
        waiter: impl Display,
        patience: Duration,
    ) -> Result<Option<Message>, Error> {
        let (correlation, waiter, start) =
            (correlation.to_string(), waiter.to_string(), Instant::now());
        loop {
            let message = self.claim(&correlation, &waiter).await?;
            match patience.checked_sub(start.elapsed()) {
                Some(left) if message.is_none() => sleep(left.min(POLL_INTERVAL)).await,
                _ => return Ok(message),
            }
        }
    }

    /// Ends the waiter's claim, and the message is never given again. Its payload stays until it is
    /// erased. Acknowledging again changes nothing.
    ///
    /// It fails as erased if the message was erased since the claim, so that the waiter can drop
    /// what it took from it.
    pub async fn acknowledge(
        &self,
        source: impl Display,
        id: impl Display,
        waiter: impl Display,
    ) -> Result<(), Error> {
        let (message, waiter) = (self.name(source, id)?.id(), rows::name("waiter", waiter)?);
        self.find(message).await?;
        let acknowledged =
            self.transact(vec![Ticket::key(message), state_row(message)], move |scopes, txn| {
                let Some(ticket) = Ticket::get(scopes, message, txn)? else { return Ok(Ok(())) };
                if let Err(erased) = check_live(txn, message, &ticket)? {
                    ticket.move_to(Stage::Dead(DeadReason::Erased), scopes, message, txn);
                    return Ok(Err(erased));
                }
                if ticket.stage != Stage::Claimed(waiter_id(scopes, &ticket.correlation, &waiter)) {
                    return Err(Error::Refused("that waiter has no claim on the message".into()));
                }
                ticket.delete(message, txn);
                Ok(Ok(()))
            });
        acknowledged.await?
    }

    /// The message that the waiter has claimed, before or now.
    async fn take(&self, queue: Pseudonym, waiter: Pseudonym) -> Result<Option<ScopeId>, Error> {
        let (claim, mut range) =
            (claim_key(&waiter), KeyRange::prefix(&rows::key(tag::QUEUE, &[&queue])));
        loop {
            let claimed = self.scopes.view().get_one(claim.clone()).await?;
            let (rows, rest) = first_rows(&self.scopes, &range, Limit::items(CANDIDATES)).await?;
            let pointers = claimed.iter().chain(rows.iter().map(|row| &row.value));
            let candidates = pointers.map(|it| pointed_at(it)).collect::<Result<Vec<_>, _>>()?;
            if candidates.is_empty() {
                return Ok(None);
            }
            let reads =
                candidates.iter().copied().map(Ticket::key).chain([claim.clone()]).collect();
            let claim = claim.clone();
            let taken = self.transact(reads, move |scopes, txn| {
                if let Some(message) = txn.get(&claim).map(pointed_at).transpose()? {
                    if !candidates.contains(&message) {
                        return Ok(None);
                    }
                    let ticket = Ticket::get(scopes, message, txn)?;
                    return match ticket.is_some_and(|it| it.stage == Stage::Claimed(waiter)) {
                        true => Ok(Some(message)),
                        false => Err(FormatError::Unreadable(Ticket::WHAT).into()),
                    };
                }
                for &message in &candidates {
                    if let Some(ticket) = Ticket::get(scopes, message, txn)?
                        && (ticket.stage, ticket.correlation) == (Stage::Waiting, queue)
                    {
                        ticket.move_to(Stage::Claimed(waiter), scopes, message, txn);
                        return Ok(Some(message));
                    }
                }
                Ok(None)
            });
            match taken.await? {
                // Others took these, and more may have come since.
                None => range.start = rest.start,
                taken => return Ok(taken),
            }
        }
    }

    async fn bury_erased(&self, message: ScopeId) -> Result<(), Error> {
        self.transact(vec![Ticket::key(message)], move |scopes, txn| {
            let dead = Stage::Dead(DeadReason::Erased);
            Ticket::get(scopes, message, txn)?.inspect(|it| it.move_to(dead, scopes, message, txn));
            Ok(())
        })
        .await
    }
}

/// The inner error is the message's erasure.
pub(super) fn check_live(
    txn: &Txn,
    message: ScopeId,
    ticket: &Ticket,
) -> Result<Result<(), Error>, Error> {
    let fence = state_in(txn, message)?.map(|state| state.fence).unwrap_or_default();
    Ok(fence.check(message, ticket.revision).map_err(Error::from))
}

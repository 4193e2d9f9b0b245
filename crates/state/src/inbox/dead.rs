//! Into the dead letters, and out of them. None of this destroys a payload.

use super::claim::check_live;
use super::ticket::{Stage, Ticket, pointed_at};
use super::{DeadReason, Inbox};
use crate::rows::tag;
use shredlog_scopes::Error;
use shredlog_scopes::derived::state_row;
use shredlog_store::KeyRange;
use shredlog_tenancy::{Period, ScopeId};
use std::fmt::Display;

impl Inbox {
    /// Makes a dead letter of each message that has waited for `age` or longer, and counts them.
    /// Nothing else does, so until this is called a message waits for good.
    pub async fn expire(&self, age: Period) -> Result<u64, Error> {
        let (mut range, now, mut expired) = (KeyRange::prefix(&[tag::QUEUE]), self.scopes.now(), 0);
        while let rows @ [_, ..] = &self.scopes.view().next_page(&mut range).await?[..] {
            let waiting = rows.iter().map(|row| pointed_at(&row.value));
            let waiting = waiting.collect::<Result<Vec<_>, _>>()?;
            let reads = waiting.iter().copied().map(Ticket::key).collect();
            let some = self.transact(reads, move |scopes, txn| {
                let mut expired = 0;
                for &message in &waiting {
                    if let Some(ticket) = Ticket::get(scopes, message, txn)?
                        && ticket.stage == Stage::Waiting
                        && age.after(ticket.since) <= now
                    {
                        ticket.move_to(Stage::Dead(DeadReason::Unclaimed), scopes, message, txn);
                        expired += 1;
                    }
                }
                Ok(expired)
            });
            expired += some.await?;
        }
        Ok(expired)
    }

    /// Lets a dead letter, or a message whose waiter is gone, wait again in its old place. Its age
    /// starts anew. It fails as erased if the message is.
    pub async fn requeue(&self, source: impl Display, id: impl Display) -> Result<(), Error> {
        let message = self.name(source, id)?.id();
        self.find(message).await?;
        self.transact(vec![Ticket::key(message), state_row(message)], move |scopes, txn| {
            let done = || Error::Refused("the message was acknowledged or dismissed".into());
            let ticket = Ticket::get(scopes, message, txn)?.ok_or_else(done)?;
            check_live(txn, message, &ticket)??;
            ticket.move_to(Stage::Waiting, scopes, message, txn);
            Ok(())
        })
        .await
    }

    /// Takes a dead letter off the list, as if it had been acknowledged. It is named by the pseudonym
    /// of its scope, since an erased one has nothing else.
    pub async fn dismiss(&self, message: ScopeId) -> Result<(), Error> {
        self.find(message).await?;
        self.transact(vec![Ticket::key(message), state_row(message)], move |scopes, txn| {
            let Some(ticket) = Ticket::get(scopes, message, txn)? else { return Ok(()) };
            if !matches!(ticket.stage, Stage::Dead(_)) && check_live(txn, message, &ticket)?.is_ok()
            {
                return Err(Error::Refused("the message is no dead letter".into()));
            }
            ticket.delete(message, txn);
            Ok(())
        })
        .await
    }
}

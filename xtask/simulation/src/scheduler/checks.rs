//! When a history is judged: after a step, after an op, and at its end.

use super::History;
use crate::facts::{Checked, Invariant, require};
use crate::invariants::{Keys, check_chain};
use crate::network::Changes;
use crate::reading::read;
use crate::script::{Op, PEOPLE, Part};
use crate::work::Failure;
use shredlog::Error;
use std::rc::Rc;

impl History {
    /// Checks the invariants on the backends themselves.
    pub(super) async fn inspect(&mut self, changed: Changes) -> Checked {
        match changed {
            Changes::Keys => self.keys = Keys::at(&self.site, &self.cast).await,
            Changes::Data => {
                self.facts.borrow_mut().follow_ledger(&self.site, &self.cast)?;
                check_chain(&self.site).await?;
            }
            Changes::Nothing => {}
        }
        let facts = self.facts.borrow();
        facts.check(&self.keys)?;
        facts.check_copies(&self.site, &self.cast)?;
        facts.check_finality(&self.site, &self.cast)
    }

    /// Reads as a new process would, on a copy, since opening finishes what others have left.
    pub(super) async fn read_everything(&mut self) -> Checked {
        if self.facts.borrow().recovery.is_some_and(|recovery| recovery.part == Part::Both) {
            return Ok(());
        }
        let is_tenant_erased = self.facts.borrow().ledger.is_tenant_erased;
        let tenant = match self.site.copy().open(None).await {
            Ok((_, tenant)) => tenant,
            Err(Error::Incomplete(_)) if is_tenant_erased => return Ok(()),
            // That says as much as a receipt.
            Err(Error::Erased(_)) if is_tenant_erased => {
                self.facts.borrow_mut().lose_tenant();
                return self.inspect(Changes::Nothing).await;
            }
            Err(error) => return Err(Invariant::NothingIsLost.broken(self.cast.plain(error))),
        };
        for (who, person) in self.cast.0.iter().enumerate() {
            let began = self.facts.borrow_mut().begin_read();
            let found = read(&tenant, person).await;
            self.facts.borrow().check_read(who, began, &found, &self.cast)?;
        }
        Ok(())
    }

    /// With no more faults, all that is owed ends and every live scope takes a write.
    pub(super) async fn calm_down(&mut self) -> Checked {
        self.site.extra.set_lies(0);
        let mut ops = vec![Op::CatchUp, Op::Finish];
        ops.extend((0..PEOPLE).map(Op::Receipts));
        ops.extend((0..PEOPLE).map(|owner| Op::Append { owner, party: None }));
        if self.facts.borrow().ledger.is_tenant_erased {
            self.read_everything().await?;
            ops = vec![Op::EraseTenant];
        }
        let open = Rc::default();
        for op in ops {
            let done = self.work(None, &open).perform(op).await;
            let facts = self.facts.borrow();
            match (op, done) {
                (_, Ok(())) => {}
                (_, Err(Failure::Broken(violation))) => return Err(violation),
                // A forwarded store may have records that a restore has lost.
                (Op::CatchUp, Err(Failure::Refused(Error::Refused(_)))) => {}
                (Op::Append { owner, .. }, Err(Failure::Refused(Error::Erased(_))))
                    if facts.ledger.is_erased(owner) => {}
                (Op::Append { .. }, Err(Failure::Refused(Error::KeyMissing { .. })))
                    if facts.were_keys_restored => {}
                (_, Err(Failure::Refused(error))) => {
                    return Err(Invariant::Recovers.broken(self.cast.plain(error)));
                }
            }
        }
        self.keys = Keys::at(&self.site, &self.cast).await;
        self.inspect(Changes::Data).await?;
        let (erased, gone) = (self.facts.borrow().ledger.erased, self.facts.borrow().gone);
        for (who, life) in erased.into_iter().enumerate() {
            let is_left = self.keys.has_any_up_to(who, life);
            require!(!is_left, ErasedStaysErased, "nothing is owed, and {who} has an erased key");
            let has_receipt = gone[who] >= life || self.facts.borrow().is_tenant_gone;
            require!(has_receipt, Recovers, "nothing is owed, and {who} has no receipt");
        }
        self.read_everything().await
    }
}

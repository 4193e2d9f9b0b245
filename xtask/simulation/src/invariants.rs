//! The checks that look straight at the backends, and so believe nothing that the library says.

use crate::extras::Extra;
use crate::facts::{Checked, Decided, Deed, Facts, Invariant, Seal, family, require};
use crate::script::Who;
use crate::site::{Cast, Site, TENANT};
use shredlog::testing::MemoryKeys;
use shredlog::{Act, Decision, Finality, LedgerEntry, ScopeId, Shredlog, Signed, TenantName};
use shredlog_journal::Record;
use shredlog_keyring::{Bytes, Slots};
use shredlog_scopes::rows::{ScopeState, scope_key};
use shredlog_store::FeedEntry;
use std::sync::Arc;

/// The keys that a ring holds, and those of them that a root still opens.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys {
    pub(crate) held: Vec<(Who, u32)>,
    usable: Vec<(Who, u32)>,
}

impl Keys {
    pub(crate) async fn of(keys: &MemoryKeys, cast: &Cast) -> Self {
        let (mut found, roots) = (Self::default(), keys.roots.numbers());
        let page = keys.slots.list(Bytes::new()).await.expect("memory does not fail");
        for (name, slot) in page.slots {
            if let Some((who, key)) = cast.who(name.scope).zip(slot.key()) {
                let life = (who, name.revision.get());
                found.held.push(life);
                found.usable.extend(roots.contains(&key.root().into()).then_some(life));
            }
        }
        found
    }

    /// Those of every ring.
    pub(crate) async fn at(site: &Site, cast: &Cast) -> Self {
        let mut found = Self::of(&site.keys, cast).await;
        if let Extra::Ring(service) = &site.extra {
            for name in service.serves(&*site.register()).await {
                let life = cast.who(name.scope).map(|who| (who, name.revision.get()));
                found.held.extend(life);
                found.usable.extend(life);
            }
        }
        found
    }

    pub(crate) fn opens(&self, seal: Seal) -> bool {
        (seal.earliest..=seal.latest).any(|life| self.usable.contains(&(seal.who, life)))
    }

    pub(crate) fn has_any_up_to(&self, who: Who, life: u32) -> bool {
        self.held.iter().any(|key| key.0 == who && key.1 <= life)
    }
}

fn tenant_name() -> TenantName {
    TenantName::new(TENANT).expect("a valid name")
}

pub(crate) async fn check_chain(site: &Site) -> Checked {
    let keyless = Shredlog::builder().store(Arc::new(site.data.clone())).open_without_keys();
    let verified = async { keyless.await?.verify(TENANT).await };
    verified.await.map(drop).map_err(|error| Invariant::ChainVerifies.broken(error))
}

impl Facts {
    /// Reads what the ledger has gained, and judges each new erasure.
    pub(crate) fn follow_ledger(&mut self, site: &Site, cast: &Cast) -> Checked {
        let entries: Vec<_> = site.data.tamper(&tenant_name(), |_, feed| {
            let new = feed.range(self.ledger.position + 1..);
            new.map(|(&position, value)| FeedEntry { position, value: value.clone() }).collect()
        });
        for entry in entries {
            self.ledger.position = entry.position;
            let record = Record::parse(entry).map_err(|it| Invariant::ChainVerifies.broken(it))?;
            if LedgerEntry::holds(&record) {
                let signed = Signed::<Decision>::from_json(record.body());
                let signed = signed.map_err(|error| Invariant::ChainVerifies.broken(error))?;
                self.note(signed.unverified(), cast)?;
            }
        }
        Ok(())
    }

    fn note(&mut self, decision: &Decision, cast: &Cast) -> Checked {
        self.ledger.is_tenant_erased |=
            decision.act == Act::Erase && decision.scope == ScopeId::TENANT;
        let Some(who) = cast.who(decision.scope) else { return Ok(()) };
        let life = decision.revision.get();
        match decision.act {
            Act::Erase => {
                let request = decision.reason.parse().expect("a reason is its request's number");
                let is_same = |it: &Decided| (it.who, it.life, it.request) == (who, life, request);
                if !self.decided.iter().any(is_same) {
                    self.check_asked(who, request)?;
                    self.check_unheld(who)?;
                    let at = self.tick();
                    self.decided.push(Decided { who, life, request, at });
                }
                self.ledger.erased[who] = self.ledger.erased[who].max(life);
            }
            Act::Allow => self.ledger.allowed[who] = self.ledger.allowed[who].max(life),
            Act::Hold { id, .. } => self.ledger.deeds.push(Deed::Hold(id)),
            Act::Release(id) => self.ledger.deeds.push(Deed::Release(id)),
            Act::Link { with, .. } => {
                let edge = cast.who(with).map(|parent| Deed::Edge { child: who, parent });
                self.ledger.deeds.extend(edge);
            }
            _ => {}
        }
        Ok(())
    }

    fn check_asked(&self, who: Who, request: u64) -> Checked {
        let reaches = |&(number, root): &(u64, Who)| {
            number == request && family(root, &self.tried_edges).contains(&who)
        };
        let is_asked = self.requests.iter().any(reaches);
        require!(is_asked, NothingIsLost, "request {request} does not reach {who}, but erased it");
        // Through a cycle, a part of the request that is not cancelled may reach its root.
        let is_cancelled = self.requests.contains(&(request, who))
            && self.cancelled.iter().any(|(number, _)| *number == request)
            && !self.tried_edges.iter().any(|(child, _)| *child == who);
        require!(!is_cancelled, NothingIsLost, "request {request} was cancelled, but erased {who}");
        Ok(())
    }

    fn check_unheld(&self, who: Who) -> Checked {
        require!(self.holds_over(who).next().is_none(), HoldsBind, "{who} is held, and was erased");
        for write in &self.writes {
            let is_touched = write.seals().any(|seal| seal.who == who)
                && write.seals().all(|seal| !self.may_be_erased(seal));
            let is_held = write.seals().any(|seal| self.holds_over(seal.who).next().is_some());
            let number = write.number;
            require!(!(is_touched && is_held), HoldsBind, "erasing {who} cut held write {number}");
        }
        Ok(())
    }

    /// Compares the keys and the ledger with all that was acknowledged.
    pub(crate) fn check(&self, keys: &Keys) -> Checked {
        for write in &self.writes {
            let number = write.number;
            let is_left = self.is_tenant_gone && write.seals().any(|seal| keys.opens(seal));
            require!(!is_left, ErasedStaysErased, "the tenant is gone, and write {number} opens");
            for seal in write.seals().filter(|seal| !self.may_be_erased(*seal)) {
                match (seal.is_lost, keys.opens(seal)) {
                    (false, opens) => require!(opens, NothingIsLost, "write {number} has no key"),
                    (true, opens) => {
                        require!(!opens, NothingIsLost, "another key took that of write {number}")
                    }
                }
            }
        }
        for hold in &self.bindings {
            let who = hold.who;
            let is_erased = self.ledger.is_tenant_erased || self.ledger.erased[who] >= hold.life;
            require!(!is_erased, HoldsBind, "{who} is held and erased");
        }
        let are_keys_back = self.recovery.is_some_and(|recovery| recovery.are_keys_back);
        for (who, &life) in self.gone.iter().enumerate() {
            let is_kept = !are_keys_back && keys.has_any_up_to(who, life);
            require!(!is_kept, ErasedStaysErased, "{who} has a receipt for life {life}, and a key");
            let is_known = self.recovery.is_some() || self.ledger.erased[who] >= life;
            require!(is_known, ErasedStaysErased, "the ledger lacks the erasure of {who}");
        }
        for (deed, _) in self.deeds.iter().filter(|_| self.recovery.is_none()) {
            require!(self.ledger.has(*deed), ActsLast, "the ledger lacks {deed}");
        }
        Ok(())
    }

    /// What has a receipt is in no derived copy, and is fenced in a forwarded store.
    pub(crate) fn check_copies(&self, site: &Site, cast: &Cast) -> Checked {
        match &site.extra {
            Extra::Derived(index) => self.check_hidden(self.gone, &index.contents())?,
            Extra::Forwarded(store) => {
                for (who, person) in cast.0.iter().enumerate() {
                    let key = scope_key(person.id);
                    let row = store.tamper(&tenant_name(), |rows, _| rows.get(&key).cloned());
                    let state = ScopeState::decode(row.as_deref()).expect("the library wrote it");
                    let fenced = state.and_then(|it| Some(it.fence.erasures().last()?.revision));
                    let is_fenced = fenced.map_or(0, |life| life.get()) >= self.gone[who];
                    require!(
                        is_fenced,
                        ErasedStaysErased,
                        "the forwarded store lacks {who}'s fence"
                    );
                }
            }
            Extra::None | Extra::Ring(_) => {}
        }
        Ok(())
    }

    /// No key backup gives back what a receipt calls final, or will once a root is retired.
    pub(crate) fn check_finality(&self, site: &Site, cast: &Cast) -> Checked {
        for backup in &self.key_backups {
            for receipt in self.receipts.iter().map(Signed::unverified) {
                let who = cast.who(receipt.scope).expect("only people are erased");
                let is_promised = match receipt.destroyed.first().map(|keys| keys.finality) {
                    Some(Finality::OnceRootRetired(root)) => backup.root > root,
                    _ => backup.opens_at(site),
                };
                let is_kept = backup.held.has_any_up_to(who, receipt.revision.get());
                let is_false = is_promised && is_kept;
                require!(!is_false, ErasedStaysErased, "a backup outlasts the receipt of {who}");
            }
        }
        Ok(())
    }
}

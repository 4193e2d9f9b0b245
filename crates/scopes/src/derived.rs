//! For scopes that shredlog makes itself, and for data that changes in place.

use crate::apply::edge_key;
use crate::rows::{ScopeState, TENANT_KEY, TenantRow, scope_key, tag};
use crate::{Act, Actor, Decisions, Error, Named, Reason, Scopes};
use shredlog_store::{Key, Txn};
use shredlog_tenancy::{Kind, ScopeId};

/// The ledger's name for whoever declares these edges.
const ACTOR: &str = "shredlog";

/// The row that [`state_in`] reads.
pub fn state_row(scope: ScopeId) -> Key {
    scope_key(scope)
}

/// A scope's state, as a transaction sees it.
pub fn state_in(txn: &Txn, scope: ScopeId) -> Result<Option<ScopeState>, Error> {
    ScopeState::decode(txn.get(&scope_key(scope)))
}

impl Scopes {
    /// Declares each scope erased with those beside it, in one commit, and answers once the register
    /// knows. Those must take writes, and be known or among the scopes given. It makes no key.
    pub async fn derive(&self, edges: &[(&Named, &[ScopeId])]) -> Result<(), Error> {
        for _ in 0..Self::MAX_ATTEMPTS {
            self.check_reconciled().await?;
            if self.decide_and_tell(self.missing_edges(edges).await?).await?.is_some() {
                return Ok(());
            }
        }
        Err(Error::contended())
    }

    async fn missing_edges(&self, edges: &[(&Named, &[ScopeId])]) -> Result<Decisions, Error> {
        let (by, mut decisions) = (Reason::unstated(Actor::asserted(ACTOR))?, Decisions::default());
        let kind_of = |id: ScopeId, state: Option<ScopeState>| -> Result<Kind, Error> {
            state.iter().try_for_each(|state| state.check_takes_writes(id))?;
            let given = edges.iter().find(|(name, _)| name.id == id);
            let kind = state.map(|it| it.kind).or(given.map(|(name, _)| name.scope.kind().clone()));
            kind.ok_or_else(|| Error::NotFound(format!("this tenant has never seen scope {id}")))
        };
        for &(name, parents) in edges.iter().filter(|(_, parents)| !parents.is_empty()) {
            let rows = parents.iter().map(|&with| edge_key(tag::CHILD, with, name.id)).collect();
            let (mut child, stored) = self.locate_with(std::slice::from_ref(name), rows).await?;
            let child = child.remove(0);
            child.check_live()?;
            let states = self.states(parents).await?;
            for ((&with, state), edge) in parents.iter().zip(states).zip(stored) {
                let act = Act::Link { with, kind: kind_of(with, state)? };
                if edge.is_none() {
                    let decision = self.decision(act, child.life(name.scope.kind()), &by);
                    decisions.add(decision, child.state.clone())?;
                }
            }
        }
        Ok(decisions)
    }

    /// Whether the transaction of a [write](Self::write) to `scope` can itself see that nothing
    /// protects the scope's data: the tenant has no hold, and no minimum runs. If not, whatever it
    /// destroys takes a [`Clearance`](crate::Clearance).
    pub fn is_unprotected(&self, txn: &Txn, scope: ScopeId) -> Result<bool, Error> {
        let tenant = TenantRow::decode(txn.get(&TENANT_KEY))?;
        let minimum = |it: ScopeState| self.minimums_under(&tenant).running(it.facts(), self.now());
        Ok(tenant.holds == 0 && state_in(txn, scope)?.and_then(minimum).is_none())
    }
}

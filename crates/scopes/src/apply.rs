//! What each decision does to the rows. A repair may bring them in any order.

use crate::copies::CopyRow;
use crate::disclosures::disclosure_key;
use crate::holds::HoldRow;
use crate::rows::{self, ScopeRow, ScopeState, TenantRow, name_key, scope_key, tag};
use crate::{Act, Decision, Error};
use shredlog_store::{Bytes, Key, Txn, row};
use shredlog_tenancy::ScopeId;

pub(crate) fn edge_key(tag: u8, from: ScopeId, to: ScopeId) -> Key {
    rows::key(tag, &[from.as_bytes(), to.as_bytes()])
}

impl Decision {
    /// The row that lists this erasure until it has a receipt.
    #[doc(hidden)]
    pub fn owed_row(&self) -> Key {
        rows::revision_key(tag::OWED, self.scope, self.revision)
    }

    /// The rows that [`is_in`](Self::is_in) and [`apply`](Self::apply) read, beside the tenant's.
    pub(crate) fn rows(&self) -> Vec<Key> {
        let others = match &self.act {
            Act::FreeAlias { alias, .. } => vec![scope_key(*alias)],
            Act::Hold { id, .. } | Act::Release(id) => vec![HoldRow::key(*id)],
            Act::Link { with, .. } => {
                vec![scope_key(*with), edge_key(tag::CHILD, *with, self.scope)]
            }
            Act::Disclose { id, .. } => vec![disclosure_key(self.scope, *id)],
            Act::Register { name, .. } | Act::Retire { name, .. } => vec![CopyRow::key(name)],
            _ => Vec::new(),
        };
        [vec![scope_key(self.scope)], others].concat()
    }

    /// Whether the rows already show it.
    pub(crate) fn is_in<'a>(&self, get: impl Fn(&Key) -> Option<&'a [u8]>) -> Result<bool, Error> {
        if let Act::Register { turn, name, .. } | Act::Retire { turn, name } = &self.act {
            return Ok(CopyRow::decode(get(&CopyRow::key(name)))?
                .is_some_and(|it| it.has(&self.act, *turn)));
        }
        let Some(state) = ScopeState::decode(get(&scope_key(self.scope)))? else {
            return Ok(false);
        };
        let hold = |id| HoldRow::decode(get(&HoldRow::key(id)));
        Ok(match self.act {
            Act::Erase => state.fence.erasures().iter().any(|it| it.revision == self.revision),
            Act::Allow => state.fence.revision() >= self.revision,
            Act::FreeAlias { turn, .. } => turn <= state.alias_turn,
            Act::Hold { id, .. } => hold(id)?.placed.is_some(),
            Act::Release(id) => hold(id)?.released.is_some(),
            Act::Link { with, .. } => get(&edge_key(tag::CHILD, with, self.scope)).is_some(),
            Act::Open { turn, .. } | Act::Close { turn, .. } => turn <= state.phase_turn,
            Act::Defer { turn, .. } | Act::Cancel { turn } => turn <= state.request_turn,
            Act::Disclose { id, .. } => get(&disclosure_key(self.scope, id)).is_some(),
            _ => true,
        })
    }

    /// `seq` is its number in the ledger.
    pub(crate) fn apply(&self, txn: &mut Txn, seq: u64) -> Result<(), Error> {
        if self.act.is_bookkeeping() {
            return Ok(());
        }
        if let Act::Register { turn, name, .. } | Act::Retire { turn, name } = &self.act {
            return CopyRow::apply(txn, self, (name, *turn), seq);
        }
        if matches!(self.act, Act::Hold { .. } | Act::Open { .. } | Act::Close { .. } | Act::Allow)
        {
            TenantRow::end_survey(txn)?;
        }
        let key = scope_key(self.scope);
        let state = ScopeState::decode(txn.get(&key))?;
        let mut state = state.unwrap_or_else(|| ScopeState::new(self.kind.clone(), self.at));
        let (before, was_requested) = (state.fence.revision(), state.request.is_some());
        let is_current = state.fence.erasure_of(self.revision).is_none();
        match self.act {
            Act::Erase => self.erase(txn, &mut state, seq)?,
            Act::Allow => state.fence.allow(self.revision),
            Act::FreeAlias { turn, alias } => {
                state.alias_turn = state.alias_turn.max(turn);
                self.free_alias(txn, &mut state, alias)?;
            }
            Act::Hold { id, .. } | Act::Release(id) => {
                let mut hold = HoldRow::decode(txn.get(&HoldRow::key(id)))?;
                let was_active = hold.is_active();
                *if self.act == Act::Release(id) { &mut hold.released } else { &mut hold.placed } =
                    Some(seq);
                txn.put(HoldRow::key(id), row::encode(&hold));
                let change = i64::from(hold.is_active()) - i64::from(was_active);
                state.holds = state.holds.saturating_add_signed(change);
                TenantRow::change_guards(txn, change)?;
            }
            Act::Link { with, ref kind } => {
                let parent = ScopeState::decode(txn.get(&scope_key(with)))?;
                let mut parent = parent.unwrap_or_else(|| ScopeState::new(kind.clone(), self.at));
                (parent.children, state.parents) = (parent.children + 1, state.parents + 1);
                txn.put(scope_key(with), parent.encode());
                txn.put(edge_key(tag::CHILD, with, self.scope), Bytes::new());
                txn.put(edge_key(tag::PARENT, self.scope, with), Bytes::new());
                // Any other edge changes only what the rows of its two ends show. Items add one with
                // each version, and must not keep every erasure in the tenant from committing.
                if state.children + state.links + state.parties > 0 {
                    TenantRow::change_guards(txn, 0)?;
                }
            }
            Act::Disclose { id, .. } => txn.put(disclosure_key(self.scope, id), row::encode(&seq)),
            Act::Open { turn, since } | Act::Close { turn, since } if turn > state.phase_turn => {
                state.phase_turn = turn;
                state.is_archived &= matches!(self.act, Act::Close { .. });
                match self.act {
                    _ if !is_current => {}
                    Act::Open { .. } => (state.opened_at, state.closed_at) = (since, None),
                    _ => state.closed_at = Some(since),
                }
            }
            Act::Defer { turn, .. } | Act::Cancel { turn } if turn > state.request_turn => {
                state.request_turn = turn;
                state.request =
                    (is_current && matches!(self.act, Act::Defer { .. })).then_some(seq);
            }
            _ => {}
        }
        if state.fence.revision() != before {
            (state.fingerprint, state.is_named, state.is_archived) = (None, false, false);
            (state.opened_at, state.closed_at, state.allowed_by) = (self.at, None, seq);
        }
        let request = rows::key(tag::DEFERRED, &[self.scope.as_bytes()]);
        match state.request {
            Some(seq) => txn.put(request, row::encode(&seq)),
            None if was_requested => txn.delete(request),
            None => {}
        }
        state.acts_len += serde_json::to_vec(self).expect("plain data").len() as u64;
        txn.put(key, state.encode());
        Ok(())
    }

    fn erase(&self, txn: &mut Txn, state: &mut ScopeState, seq: u64) -> Result<(), Error> {
        let mut erasure = self.erasure();
        erasure.fingerprint = state.fingerprint.filter(|_| state.fence.revision() == self.revision);
        state.fence.erase(erasure);
        if state.fence.erasures().last().is_some_and(|it| it.revision == self.revision) {
            state.erased_by = seq;
        }
        state.request = state.request.filter(|_| !state.fence.is_erased());
        txn.put(self.owed_row(), row::encode(&seq));
        match self.scope {
            ScopeId::TENANT => TenantRow::update(txn, |tenant| tenant.is_erased = true),
            _ => Ok(()),
        }
    }

    fn free_alias(
        &self,
        txn: &mut Txn,
        state: &mut ScopeState,
        alias: ScopeId,
    ) -> Result<(), Error> {
        if let Some(ScopeRow::Alias { target, .. }) = ScopeRow::decode(txn.get(&scope_key(alias)))?
            && target == self.scope
        {
            txn.delete(scope_key(alias));
            txn.delete(name_key(target, alias));
            state.aliases = state.aliases.saturating_sub(1);
        }
        Ok(())
    }
}

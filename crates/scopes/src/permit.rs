//! What a commit checks of each scope that it seals data under.

use crate::rows::{ScopeRow, ScopeState, TENANT_KEY, TenantRow, name_key, scope_key};
use crate::write::Failure;
use crate::{Error, Named, Scopes};
use shredlog_envelope::{Place, ScopeKey};
use shredlog_store::{Key, Txn};
use shredlog_tenancy::{ScopeId, Timestamp};
use std::sync::Arc;

/// A scope's key, for one commit that checks that the scope is still live.
#[derive(Clone, Debug)]
pub struct Permit {
    key: Arc<ScopeKey>,
    /// The name that was asked for, which may be an alias.
    name: Named,
    row: Key,
    /// When it was issued.
    at: Timestamp,
}

impl Permit {
    pub(crate) fn new(key: Arc<ScopeKey>, name: &Named, at: Timestamp) -> Self {
        let row = if key.scope() == name.id { name.row.clone() } else { scope_key(key.scope()) };
        Self { key, name: name.clone(), row, at }
    }

    pub(crate) fn into_key(self) -> Arc<ScopeKey> {
        self.key
    }

    /// The key.
    pub fn key(&self) -> &ScopeKey {
        &self.key
    }

    /// The pseudonym of the scope, never of an alias.
    pub fn scope(&self) -> ScopeId {
        self.key.scope()
    }

    fn is_aliased(&self) -> bool {
        self.name.id != self.scope()
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Key> {
        let alias = self.is_aliased().then(|| self.name.row.clone());
        [self.row.clone()].into_iter().chain(alias)
    }

    /// Checks the scope's row, and notes the key and the name there on a revision's first write.
    pub(crate) fn admit(&self, txn: &mut Txn, scopes: &Scopes) -> Result<(), Failure> {
        if self.is_aliased() {
            match ScopeRow::decode(txn.get(&self.name.row))? {
                Some(ScopeRow::Alias { target, .. }) if target == self.scope() => {}
                _ => return Err(Failure::Stale),
            }
        }
        let mut state = match ScopeRow::decode(txn.get(&self.row))? {
            Some(ScopeRow::Scope(state)) => state,
            None if !self.is_aliased() => ScopeState::new(self.name.scope.kind().clone(), self.at),
            _ => return Err(Failure::Stale),
        };
        state.check_takes_writes(self.scope())?;
        let fingerprint = self.key.fingerprint();
        if state.fence.revision() != self.key.revision()
            || state.fingerprint.is_some_and(|known| known != fingerprint)
        {
            return Err(Failure::Stale);
        }
        if !self.is_known_to(&state) {
            let tenant = TenantRow::decode(txn.get(&TENANT_KEY))?;
            if tenant.survey.is_some()
                && scopes.minimums_under(&tenant).must_keep(state.facts(), self.at).is_some()
            {
                TenantRow::end_survey(txn)?;
            }
            if !self.is_aliased() {
                self.put_name(txn, &self.name);
                state.is_named = true;
            }
            state.fingerprint = Some(fingerprint);
            txn.put(self.row.clone(), state.encode());
        }
        Ok(())
    }

    pub(crate) fn is_known_to(&self, state: &ScopeState) -> bool {
        state.fingerprint.is_some() && (state.is_named || self.is_aliased())
    }

    pub(crate) fn put_name(&self, txn: &mut Txn, name: &Named) {
        let (key, text) = (name_key(self.scope(), name.id), name.scope.to_string());
        let sealed = self.key.cipher().seal(Place::new("name", &key), text.as_bytes());
        txn.put(key, sealed.into());
    }

    /// Changes the counts in the scope's row.
    pub fn count(&self, txn: &mut Txn, change: impl FnOnce(&mut ScopeState)) -> Result<(), Error> {
        ScopeState::update(txn, &self.row, change)
    }
}

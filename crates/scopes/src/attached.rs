//! Forwarded stores, and carrying fences to them.

use crate::deployment::{create_tenant_row, deployment_id, put_if_absent};
use crate::rows::{ScopeRow, ScopeState, TENANT_KEY, TenantRow, scope_key};
use crate::{Act, CopyInfo, Error, LedgerEntry, Located, Reason, Scopes};
use futures_util::future::join_all;
use shredlog_envelope::random_bytes;
use shredlog_store::{Committer, Resend, Store, Txn, async_trait, row};
use shredlog_tenancy::{ScopeId, TenantName};
use std::fmt::Debug;
use std::sync::Arc;

/// Opens forwarded stores.
#[async_trait]
pub trait StoreFinder: Debug + Send + Sync + 'static {
    /// The store that was attached as `name`, at `location`. It creates nothing.
    async fn find(&self, name: &str, location: &str) -> Result<Arc<dyn Store>, Error>;
}

/// A forwarded store that was seen to be the one that is registered.
#[derive(Clone, Debug)]
pub struct Attached(Committer);

impl Attached {
    /// Its commits.
    pub fn committer(&self) -> &Committer {
        &self.0
    }

    /// Stores a scope's row as the home store has it, except that no fence there is ever lowered. The
    /// transaction must have declared the row.
    pub fn put_scope(txn: &mut Txn, Located { id, state }: &Located) -> Result<(), Error> {
        let Some(mut state) = state.clone() else { return Ok(()) };
        let (key, revision) = (scope_key(*id), state.fence.revision());
        let known = ScopeState::decode(txn.get(&key))?;
        known.iter().for_each(|known| state.fence.merge(&known.fence));
        state.fingerprint = state.fingerprint.filter(|_| state.fence.revision() == revision);
        if known.as_ref() != Some(&state) {
            txn.put(key, state.encode());
        }
        Ok(())
    }

    /// Stores these scopes' rows.
    pub async fn put_scopes(&self, scopes: Vec<Located>) -> Result<(), Error> {
        let reads = scopes.iter().map(|scope| scope_key(scope.id)).collect();
        let put = move |txn: &mut Txn| scopes.iter().try_for_each(|it| Self::put_scope(txn, it));
        self.0.transact_with(Resend::Once, reads, put).await.map(drop)
    }

    /// Whether a row under the scopes' tag is an alias's.
    pub fn is_alias(stored: &[u8]) -> bool {
        matches!(ScopeRow::decode(Some(stored)), Ok(Some(ScopeRow::Alias { .. })))
    }
}

impl Scopes {
    /// Makes an empty part of `store` a forwarded copy of this tenant, and registers it. Doing so again
    /// changes nothing but the location.
    pub async fn attach(
        &self,
        (name, location): (&str, &str),
        store: Arc<dyn Store>,
        by: &Reason,
    ) -> Result<CopyInfo, Error> {
        self.check_reconciled().await?;
        self.check_tenant_live().await?;
        let refused = |cause: &str| Err(Error::Refused(format!("cannot forward there: {cause}")));
        let (deployment, tenant) = (self.0.deployment, self.tenant_name());
        put_if_absent(&store, TenantName::system(), TENANT_KEY, row::encode(&deployment)).await?;
        if deployment_id(&*store).await? != Some(deployment) {
            return refused(
                "it is another deployment, with other keys. A new folder or database needs no `init`",
            );
        }
        let (known, copies) = (self.copy(name).await?, self.copies().await?);
        let is_new = store.latest(tenant).get_one(TENANT_KEY).await?.is_none();
        if is_new && known.as_ref().is_some_and(|copy| copy.retired_at.is_none()) {
            return refused(
                "a copy of that name is elsewhere. Take another name, or retire it first",
            );
        }
        let id = known.as_ref().map_or(ScopeId::from_bytes(random_bytes()), |copy| copy.id);
        let new = TenantRow {
            forwarded_as: Some(id),
            ..TenantRow::new(self.tenant_id(), self.public_key())
        };
        create_tenant_row(&store, tenant, row::encode(&new)).await?;

        let found = TenantRow::decode(store.latest(tenant).get_one(TENANT_KEY).await?.as_deref())?;
        // An id that no copy has is left from an attempt that crashed before it was registered.
        let is_free = |other| known.is_none() && copies.iter().all(|copy| copy.id != other);
        match found.forwarded_as.filter(|_| found.id == self.tenant_id()) {
            Some(found) if found == id || is_free(found) => {
                let copy = self.register_copy(name, Some((found, location)), by).await?;
                let attached = Attached(Committer::new(store, tenant.clone()));
                self.0.attached.lock().await.insert(copy.id, (location.into(), attached));
                Ok(copy)
            }
            Some(_) => refused("it is attached under another name"),
            None => refused("it holds this tenant's own data, or another tenant of that name"),
        }
    }

    /// The store of a forwarded copy.
    pub async fn attached(&self, copy: &CopyInfo) -> Result<Attached, Error> {
        let not_a_store = || Error::Refused(format!("{:?} is not a forwarded store", copy.name));
        let location = copy.store.as_ref().ok_or_else(not_a_store)?;
        let known = self.0.attached.lock().await.get(&copy.id).cloned();
        let attached = match known.filter(|(known, _)| known == location) {
            Some((_, attached)) => attached,
            None => {
                let absent = || Error::Refused("it is not configured in this process".into());
                let store =
                    self.settings().stores.as_ref().ok_or_else(absent)?.find(&copy.name, location);
                Attached(Committer::new(store.await?, self.tenant_name().clone()))
            }
        };
        // Any other store would take a fence too, and erase nothing.
        let row = attached.0.latest().get_one(TENANT_KEY).await?;
        if row.map(|row| TenantRow::decode(Some(&row))).transpose()?.and_then(|it| it.forwarded_as)
            != Some(copy.id)
        {
            return Err(Error::Refused("its location holds another store, or none".into()));
        }
        self.0.attached.lock().await.insert(copy.id, (location.clone(), attached.clone()));
        Ok(attached)
    }

    /// Carries the fences that `entries` moved to every forwarded store, and says how that went for
    /// each, by name.
    pub(crate) async fn fence_attached(
        &self,
        entries: &[LedgerEntry],
    ) -> Result<Vec<(String, Result<(), Error>)>, Error> {
        let moved = entries
            .iter()
            .map(LedgerEntry::decision)
            .filter(|it| matches!(it.act, Act::Erase | Act::Allow));
        let moved: Vec<ScopeId> = moved.map(|decision| decision.scope).collect();
        let mut stores = if moved.is_empty() { Vec::new() } else { self.copies().await? };
        stores.retain(|copy| copy.store.is_some() && copy.retired_at.is_none());
        let scopes = &if stores.is_empty() { Vec::new() } else { self.located(&moved).await? };
        let carry = |copy: CopyInfo| async move {
            let carried =
                async { self.attached(&copy).await?.put_scopes(scopes.clone()).await }.await;
            (copy.name, carried)
        };
        Ok(join_all(stores.into_iter().map(carry)).await)
    }
}

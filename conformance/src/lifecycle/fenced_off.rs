//! A part of a store that is a deployment of its own, so that a scenario touches nothing else.

use crate::context::Namespace;
use shredlog_store::{
    BackendError, Batch, Capabilities, Change, Direction, KeyRange, Limit, Outcome, Store, View,
    Write, async_trait,
};
use shredlog_tenancy::TenantName;
use std::sync::Arc;

/// Puts `prefix` before the name of every tenant, the deployment's own included.
#[derive(Debug)]
pub(super) struct FencedOff {
    pub(super) store: Arc<dyn Store>,
    pub(super) prefix: TenantName,
}

impl FencedOff {
    fn name(&self, tenant: &TenantName) -> TenantName {
        let name = tenant.as_str().replace(':', "_");
        TenantName::new(&format!("{}-{name}", self.prefix)).expect("a scenario's names are short")
    }

    /// Copies the deployment, with these tenants, to a new part of the store. It gives the prefix.
    pub(super) async fn copy(&self, tenants: &[TenantName]) -> Result<TenantName, BackendError> {
        let copy = Self { store: self.store.clone(), prefix: Namespace::random().name };
        for tenant in tenants.iter().chain([&TenantName::system()]) {
            copy.commit(tenant, self.contents(tenant).await?).await?;
        }
        Ok(copy.prefix)
    }

    /// A batch that would make an empty tenant what this one is.
    pub(super) async fn contents(&self, tenant: &TenantName) -> Result<Batch, BackendError> {
        let (view, mut batch) = (self.snapshot(tenant).await?, Batch::default());
        let mut range = KeyRange::prefix(&[]);
        while let rows @ [_, ..] = &view.next_page(&mut range).await?[..] {
            let rows = rows.iter().cloned();
            batch
                .writes
                .extend(rows.map(|it| Write { key: it.key, change: Change::Put(it.value) }));
        }
        while let rest = (batch.feed.len() as u64 + 1..u64::MAX)
            && let entries = view.feed(&[rest], Direction::Forward, Limit::PAGE).await?
            && !entries.is_empty()
        {
            batch.feed.extend(entries.into_iter().map(|entry| entry.value));
        }
        Ok(batch)
    }
}

#[async_trait]
impl Store for FencedOff {
    fn capabilities(&self) -> Capabilities {
        self.store.capabilities()
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        self.store.latest(&self.name(tenant))
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        self.store.snapshot(&self.name(tenant)).await
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        self.store.commit(&self.name(tenant), batch).await
    }
}

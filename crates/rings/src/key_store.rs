use quick_cache::sync::Cache;
use shredlog_store::{BackendError, Committer, Guesses, Key, Refusal, Store, Txn, View};
use shredlog_tenancy::{TenantId, TenantName};
use std::sync::Arc;

/// The most rows in one transaction, which keeps it far below any store's commit limit.
pub(crate) const ROWS_PER_COMMIT: usize = 4096;

/// A store seen by tenant id, with group commit for the tenants in recent use.
#[derive(Debug)]
pub(crate) struct KeyStore {
    store: Arc<dyn Store>,
    committers: Cache<TenantId, Committer>,
    guesses: Guesses,
}

impl KeyStore {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        // Few of these rows are written twice in a row.
        Self { store, committers: Cache::new(64), guesses: Guesses::with_len(2 << 20) }
    }

    pub(crate) fn latest(&self, tenant: TenantId) -> Arc<dyn View> {
        self.store.latest(&TenantName::of_keys(tenant))
    }

    pub(crate) async fn transact<T: Send + 'static>(
        &self,
        tenant: TenantId,
        reads: Vec<Key>,
        plan: impl FnMut(&mut Txn) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, BackendError> {
        let committer = self.committers.get(&tenant).unwrap_or_else(|| {
            let name = TenantName::of_keys(tenant);
            let committer = Committer::remembering_in(&self.guesses, self.store.clone(), name);
            self.committers.insert(tenant, committer.clone());
            committer
        });
        match committer.transact(reads, plan).await {
            Ok(committed) => Ok(committed.value),
            Err(Refusal::Backend(error)) => Err(error),
            Err(too_large) => Err(BackendError::refused(too_large)),
        }
    }

    pub(crate) async fn close(&self) -> Result<(), BackendError> {
        self.store.close().await
    }
}

use crate::key_store::{KeyStore, ROWS_PER_COMMIT};
use shredlog_keyring::{BackendError, Bytes, Entry, Register, Swap, async_trait};
use shredlog_store::{Key, KeyRange, Store};
use shredlog_tenancy::{ScopeId, TenantId};
use std::sync::Arc;

const PREFIX: &[u8] = b"R";

/// A register in any store. Concurrent swaps share one commit.
#[derive(Debug)]
pub struct StoreRegister(KeyStore);

impl StoreRegister {
    /// A register in `store`, which must not be the store that holds the data.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(KeyStore::new(store))
    }
}

fn key(scope: &ScopeId) -> Key {
    [PREFIX, scope.as_bytes()].concat().into()
}

/// A row is the version in big-endian order, then the value.
fn version(row: &[u8]) -> Result<u64, BackendError> {
    row.first_chunk().map(|version| u64::from_be_bytes(*version)).ok_or_else(damaged)
}

fn damaged() -> BackendError {
    BackendError::damaged("a row of the register is unreadable")
}

#[async_trait]
impl Register for StoreRegister {
    async fn read(
        &self,
        tenant: TenantId,
        scopes: &[ScopeId],
    ) -> Result<Vec<Option<Entry>>, BackendError> {
        let keys: Vec<Key> = scopes.iter().map(key).collect();
        let entry = |row: Bytes| Ok(Entry { version: version(&row)?, value: row.slice(8..) });
        let rows = self.0.latest(tenant).get(&keys).await?;
        rows.into_iter().map(|row| row.map(entry).transpose()).collect()
    }

    async fn list(
        &self,
        tenant: TenantId,
        after: Option<ScopeId>,
    ) -> Result<Vec<ScopeId>, BackendError> {
        let mut range = KeyRange::prefix(PREFIX);
        if let Some(after) = after {
            range.start_after(&key(&after));
        }
        let scope = |key: &[u8]| key[PREFIX.len()..].try_into().map(ScopeId::from_bytes);
        let rows = self.0.latest(tenant).next_page(&mut range).await?;
        rows.iter().map(|row| scope(&row.key).map_err(|_| damaged())).collect()
    }

    async fn swap(&self, tenant: TenantId, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError> {
        let largest = swaps.iter().map(|swap| swap.value.len()).max().unwrap_or(0);
        let per_commit = ROWS_PER_COMMIT / largest.div_ceil(1024).clamp(1, ROWS_PER_COMMIT);
        let mut stored = Vec::with_capacity(swaps.len());
        for swaps in swaps.chunks(per_commit).map(<[Swap]>::to_vec) {
            let keys: Vec<Key> = swaps.iter().map(|swap| key(&swap.scope)).collect();
            let commit = self.0.transact(tenant, keys.clone(), move |txn| {
                let apply = |(swap, key): (&Swap, &Key)| {
                    let current = txn.get(key).map(version).transpose()?;
                    if current == swap.expected {
                        let next = current.map_or(1, |version| version + 1).to_be_bytes();
                        txn.put(key.clone(), [&next[..], &swap.value].concat().into());
                    }
                    Ok(current == swap.expected)
                };
                swaps.iter().zip(&keys).map(apply).collect::<Result<Vec<bool>, _>>()
            });
            stored.extend(commit.await?);
        }
        Ok(stored)
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.close().await
    }
}

use crate::key_store::{KeyStore, ROWS_PER_COMMIT};
use shredlog_keyring::{BackendError, Bytes, KeyName, Mark, SealedKey, Slot, Slots, async_trait};
use shredlog_store::{Key, Store};
use shredlog_tenancy::TenantId;
use std::sync::Arc;

const APPLIED: Key = Key::from_static(b"A");
/// A destroyed slot is a row with no bytes.
const DESTROYED: Bytes = Bytes::new();

/// Slots as rows of a store: the stored ring's half that knows no key.
#[derive(Debug)]
pub struct StoreSlots(KeyStore);

impl StoreSlots {
    /// Slots in `store`, which must not be the store that holds the data.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(KeyStore::new(store))
    }
}

fn key(name: &KeyName) -> Key {
    [b"K", &name.to_bytes()[TenantId::LEN..]].concat().into()
}

fn slot(row: &[u8]) -> Result<Slot, BackendError> {
    match row {
        [] => Ok(Slot::Destroyed),
        sealed => sealed
            .try_into()
            .map(|sealed| Slot::Key(SealedKey(sealed)))
            .map_err(|_| BackendError::damaged("a row of the stored ring is unreadable")),
    }
}

/// Splits `items` into runs that fit one commit of one tenant.
fn runs<T>(items: &[T], name: fn(&T) -> &KeyName) -> Vec<(TenantId, Vec<Key>, &[T])> {
    let runs = items.chunk_by(|a, b| name(a).tenant == name(b).tenant);
    runs.flat_map(|run| run.chunks(ROWS_PER_COMMIT))
        .map(|run| (name(&run[0]).tenant, run.iter().map(name).map(key).collect(), run))
        .collect()
}

#[async_trait]
impl Slots for StoreSlots {
    fn overwrites(&self) -> bool {
        false
    }

    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError> {
        let mut rows = Vec::with_capacity(names.len());
        for (tenant, keys, _) in runs(names, |name| name) {
            rows.extend(self.0.latest(tenant).get(&keys).await?);
        }
        rows.iter().map(|row| row.as_deref().map(slot).transpose()).collect()
    }

    async fn fill(&self, keys: &[(KeyName, SealedKey)]) -> Result<Vec<Slot>, BackendError> {
        let mut slots = Vec::with_capacity(keys.len());
        for (tenant, keys, run) in runs(keys, |(name, _)| name) {
            let fresh: Vec<SealedKey> = run.iter().map(|(_, sealed)| sealed.clone()).collect();
            let commit = self.0.transact(tenant, keys.clone(), move |txn| {
                let fill = |(key, fresh): (&Key, &SealedKey)| match txn.get(key) {
                    Some(row) => Ok(slot(row)?),
                    None => {
                        txn.put(key.clone(), Bytes::copy_from_slice(&fresh.0));
                        Ok(Slot::Key(fresh.clone()))
                    }
                };
                keys.iter().zip(&fresh).map(fill).collect::<Result<Vec<Slot>, _>>()
            });
            slots.extend(commit.await?);
        }
        Ok(slots)
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        for (tenant, keys, _) in runs(names, |name| name) {
            let commit = self.0.transact(tenant, Vec::new(), move |txn| {
                keys.iter().for_each(|key| txn.put(key.clone(), DESTROYED));
                Ok(())
            });
            commit.await?;
        }
        Ok(())
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        Ok(self.0.latest(tenant).get_one(APPLIED).await?.as_deref().and_then(Mark::from_bytes))
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        let commit = self.0.transact(tenant, Vec::new(), move |txn| {
            txn.put(APPLIED, Bytes::copy_from_slice(&mark.to_bytes()));
            Ok(())
        });
        commit.await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.close().await
    }
}

use crate::key_store::{KeyStore, ROWS_PER_COMMIT};
use crate::wrapped_roots::LOCATION;
use shredlog_keyring::{
    BackendError, Bytes, KeyName, Mark, Reseal, SealedKey, Slot, SlotPage, Slots, async_trait,
};
use shredlog_store::{Key, KeyRange, Store};
use shredlog_tenancy::TenantId;
use std::sync::Arc;

const APPLIED: &[u8] = b"A";
const KEY: &[u8] = b"K";
const STATE: Key = Key::from_static(b"S");
/// A destroyed slot is a row with no bytes.
const DESTROYED: Bytes = Bytes::new();

/// Slots as rows of a store: the stored ring's half that knows no key.
///
/// The slots of all tenants lie in one part of the store, so that one commit can add a key and
/// check the ring's state.
#[derive(Debug)]
pub struct StoreSlots(KeyStore);

impl StoreSlots {
    /// Slots in `store`, which must not be the store that holds the data.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(KeyStore::new(store))
    }

    async fn put(&self, keys: Vec<Key>, value: Option<Bytes>) -> Result<(), BackendError> {
        let commit = self.0.transact(LOCATION, Vec::new(), move |txn| {
            keys.iter().cloned().for_each(|key| match &value {
                Some(value) => txn.put(key, value.clone()),
                None => txn.delete(key),
            });
            Ok(())
        });
        commit.await
    }
}

fn key(name: &KeyName) -> Key {
    [KEY, &name.to_bytes()].concat().into()
}

fn mark_key(tenant: TenantId) -> Key {
    [APPLIED, tenant.as_bytes()].concat().into()
}

fn damaged() -> BackendError {
    BackendError::damaged("a row of the stored ring is unreadable")
}

fn slot(row: &[u8]) -> Result<Slot, BackendError> {
    match row {
        [] => Ok(Slot::Destroyed),
        sealed => sealed.try_into().map(|it| Slot::Key(SealedKey(it))).map_err(|_| damaged()),
    }
}

#[async_trait]
impl Slots for StoreSlots {
    fn overwrites(&self) -> bool {
        false
    }

    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError> {
        let mut rows = Vec::with_capacity(names.len());
        for names in names.chunks(ROWS_PER_COMMIT) {
            rows.extend(self.0.latest(LOCATION).get(&Vec::from_iter(names.iter().map(key))).await?);
        }
        rows.iter().map(|row| row.as_deref().map(slot).transpose()).collect()
    }

    async fn fill(
        &self,
        keys: &[(KeyName, SealedKey)],
        state: Bytes,
    ) -> Result<Option<Vec<Slot>>, BackendError> {
        let mut slots = Vec::with_capacity(keys.len());
        for run in keys.chunks(ROWS_PER_COMMIT) {
            let run = Vec::from_iter(run.iter().map(|(name, fresh)| (key(name), fresh.clone())));
            let reads = run.iter().map(|(key, _)| key.clone()).chain([STATE]).collect();
            let state = state.clone();
            let commit = self.0.transact(LOCATION, reads, move |txn| {
                if txn.get(&STATE).unwrap_or_default() != state {
                    return Ok(None);
                }
                let fill = |(key, fresh): &(Key, SealedKey)| match txn.get(key) {
                    Some(row) => Ok(slot(row)?),
                    None => {
                        txn.put(key.clone(), Bytes::copy_from_slice(&fresh.0));
                        Ok(Slot::Key(fresh.clone()))
                    }
                };
                run.iter().map(fill).collect::<Result<Vec<Slot>, _>>().map(Some)
            });
            let Some(filled) = commit.await? else { return Ok(None) };
            slots.extend(filled);
        }
        Ok(Some(slots))
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        for names in names.chunks(ROWS_PER_COMMIT) {
            self.put(names.iter().map(key).collect(), Some(DESTROYED)).await?;
        }
        Ok(())
    }

    async fn list(&self, from: Bytes) -> Result<SlotPage, BackendError> {
        let mut range = KeyRange::prefix(KEY);
        range.start = range.start.max(from);
        let mut slots = Vec::new();
        for row in self.0.latest(LOCATION).next_page(&mut range).await? {
            let name = KeyName::from_bytes(&row.key[KEY.len()..]).ok_or_else(damaged)?;
            slots.push((name, slot(&row.value)?));
        }
        Ok(SlotPage { next: (!slots.is_empty()).then_some(range.start), slots })
    }

    async fn reseal(&self, reseal: Reseal) -> Result<(), BackendError> {
        let mut from = Some(Bytes::new());
        while let Some(cursor) = from {
            let page = self.list(cursor).await?;
            let change = |(name, slot): &(KeyName, Slot)| {
                Some((key(name), slot.key()?.clone(), reseal(name, slot.key()?)?))
            };
            let changes = Vec::from_iter(page.slots.iter().filter_map(change));
            let reads = Vec::from_iter(changes.iter().map(|(key, ..)| key.clone()));
            if !reads.is_empty() {
                let commit = self.0.transact(LOCATION, reads, move |txn| {
                    for (key, old, new) in &changes {
                        if txn.get(key) == Some(&old.0) {
                            txn.put(key.clone(), Bytes::copy_from_slice(&new.0));
                        }
                    }
                    Ok(())
                });
                commit.await?;
            }
            from = page.next;
        }
        Ok(())
    }

    async fn clear(&self) -> Result<(), BackendError> {
        for mut range in [APPLIED, KEY].map(KeyRange::prefix) {
            while let rows @ [_, ..] = &self.0.latest(LOCATION).next_page(&mut range).await?[..] {
                self.put(rows.iter().map(|row| row.key.clone()).collect(), None).await?;
            }
        }
        Ok(())
    }

    async fn state(&self) -> Result<Bytes, BackendError> {
        Ok(self.0.latest(LOCATION).get_one(STATE).await?.unwrap_or_default())
    }

    async fn swap_state(&self, expected: Bytes, state: Bytes) -> Result<bool, BackendError> {
        let commit = self.0.transact(LOCATION, vec![STATE], move |txn| {
            let is_expected = txn.get(&STATE).unwrap_or_default() == expected;
            if is_expected {
                txn.put(STATE, state.clone());
            }
            Ok(is_expected)
        });
        commit.await
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        let row = self.0.latest(LOCATION).get_one(mark_key(tenant)).await?;
        Ok(row.as_deref().and_then(Mark::from_bytes))
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.put(vec![mark_key(tenant)], Some(Bytes::copy_from_slice(&mark.to_bytes()))).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.close().await
    }
}

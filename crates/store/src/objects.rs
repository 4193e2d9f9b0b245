//! Where large ciphertext is kept, apart from the rows that describe it.

use crate::{BackendError, Batch, Change, Direction, Key, KeyRange, Limit, Store, Write};
use async_trait::async_trait;
use bytes::Bytes;
use shredlog_tenancy::{TenantId, TenantName, hex_id};
use std::fmt::Debug;
use std::sync::Arc;

hex_id! {
    /// Names an object within its tenant. It is drawn at random, and says nothing of the content.
    ObjectId, 16
}

/// Names an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    /// It leads the object's path.
    pub tenant: TenantId,
    /// The rest of the path.
    pub id: ObjectId,
}

/// Objects of any size, each made of numbered parts.
///
/// An object needs no creating or finishing, so an upload that dies leaves nothing that
/// [`delete`](Self::delete) cannot find. Each call sees every call that was acknowledged before it
/// began, through any handle.
#[async_trait]
pub trait Objects: Debug + Send + Sync + 'static {
    /// Stores a part of 1 byte to 2 MiB, durably.
    ///
    /// Parts come in any order, and several at once. A part is only ever written again with the
    /// same bytes. After a failure, some of it may be there.
    async fn write(&self, object: ObjectName, part: u32, bytes: Bytes) -> Result<(), BackendError>;

    /// A part, or `None` if there is no such part.
    async fn read(&self, object: ObjectName, part: u32) -> Result<Option<Bytes>, BackendError>;

    /// Removes every part of an object, durably. An object with no part is already removed.
    async fn delete(&self, object: ObjectName) -> Result<(), BackendError>;

    /// Removes every object of a tenant, durably.
    async fn clear(&self, tenant: TenantId) -> Result<(), BackendError>;
}

/// Objects in any [`Store`], one row for each part.
#[derive(Clone, Debug)]
pub struct StoreObjects(Arc<dyn Store>);

impl StoreObjects {
    /// Few enough that other writers do not wait long.
    const PARTS_PER_DELETE: u32 = 16;

    /// Keeps each tenant's objects apart from its rows, so that they hold up none of its commits.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    async fn commit(&self, object: ObjectName, writes: Vec<Write>) -> Result<(), BackendError> {
        let batch = Batch { writes, ..Batch::default() };
        self.0.commit(&TenantName::of_objects(object.tenant), batch).await.map(drop)
    }
}

fn key(object: ObjectName, part: u32) -> Key {
    [&object.id.as_bytes()[..], &part.to_be_bytes()].concat().into()
}

#[async_trait]
impl Objects for StoreObjects {
    async fn write(&self, object: ObjectName, part: u32, bytes: Bytes) -> Result<(), BackendError> {
        self.commit(object, vec![Write { key: key(object, part), change: Change::Put(bytes) }])
            .await
    }

    async fn read(&self, object: ObjectName, part: u32) -> Result<Option<Bytes>, BackendError> {
        self.0.latest(&TenantName::of_objects(object.tenant)).get_one(key(object, part)).await
    }

    async fn delete(&self, object: ObjectName) -> Result<(), BackendError> {
        let view = self.0.latest(&TenantName::of_objects(object.tenant));
        let rows = KeyRange::prefix(object.id.as_bytes());
        // A scan reads values too, so it finds one key and the others are counted from there.
        while let Some(row) = view.scan(&rows, Direction::Backward, Limit::items(1)).await?.pop() {
            let last = row.key.last_chunk().map_or(0, |&part| u32::from_be_bytes(part));
            let before = last.saturating_sub(Self::PARTS_PER_DELETE - 1)..last;
            let keys = before.map(|part| key(object, part)).chain([row.key]);
            self.commit(object, keys.map(|key| Write { key, change: Change::Delete }).collect())
                .await?;
        }
        Ok(())
    }

    async fn clear(&self, tenant: TenantId) -> Result<(), BackendError> {
        let (view, all) = (self.0.latest(&TenantName::of_objects(tenant)), KeyRange::prefix(&[]));
        while let Some(row) = view.scan(&all, Direction::Forward, Limit::items(1)).await?.pop() {
            let id = row
                .key
                .first_chunk()
                .ok_or_else(|| BackendError::damaged("a part has no object"))?;
            self.delete(ObjectName { tenant, id: ObjectId::from_bytes(*id) }).await?;
        }
        Ok(())
    }
}

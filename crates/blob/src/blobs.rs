use crate::BlobAddress;
use crate::rows::{BlobRow, Content, Tombstone};
use shredlog_envelope::Envelope;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Error, Located, Scopes, Shelf};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{KeyRange, ObjectId, ObjectName, Objects, Row};
use shredlog_tenancy::{Scope, ScopeId, Timestamp};
use std::sync::Arc;

/// One tenant's blobs. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Blobs {
    pub(crate) scopes: Scopes,
    pub(crate) objects: Arc<dyn Objects>,
    pub(crate) shelf: Shelf,
}

/// What is known of a blob without its key. All of it outlives an erasure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlobInfo {
    /// Its address.
    pub address: BlobAddress,
    /// Its length in bytes.
    pub size: u64,
    /// When it was first stored.
    pub stored_at: Timestamp,
    /// Whether it can be read.
    pub status: BlobStatus,
}

/// Whether a blob can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlobStatus {
    /// It can.
    Live,
    /// It was removed from the live store.
    Expired,
    /// Its scope was erased.
    Erased,
}

impl Content {
    pub(crate) fn info(self, address: BlobAddress, status: BlobStatus) -> BlobInfo {
        BlobInfo { address, size: self.size, stored_at: self.stored_at, status }
    }
}

impl Blobs {
    /// The blobs of the tenant that `scopes` belongs to, with their chunks in `objects`.
    pub fn new(scopes: &Scopes, objects: Arc<dyn Objects>) -> Self {
        Self { scopes: scopes.clone(), shelf: Shelf::of_blobs(objects.clone()), objects }
    }

    /// Lists a scope's blobs, and then those that were expired.
    pub async fn list(&self, scope: &Scope) -> Result<BlobList, Error> {
        Ok(self.list_by_id(self.locate(scope).await?.id))
    }

    /// Like [`list`](Self::list), by the scope's pseudonym.
    pub fn list_by_id(&self, scope: ScopeId) -> BlobList {
        let range = |tag| KeyRange::prefix(&rows::key(tag, &[scope.as_bytes()]));
        let ranges = [range(tag::BLOB), range(tag::EXPIRED_BLOB)];
        BlobList { scopes: self.scopes.clone(), scope, ranges }
    }

    pub(crate) async fn locate(&self, scope: &Scope) -> Result<Located, Error> {
        self.scopes.locate_one(scope).await
    }

    pub(crate) fn name(&self, id: ObjectId) -> ObjectName {
        self.scopes.object(id)
    }

    pub(crate) async fn check_location(&self) -> Result<(), Error> {
        self.shelf.checked(&self.scopes).await.map(drop)
    }
}

/// Lists one scope's blobs.
#[derive(Debug)]
pub struct BlobList {
    scopes: Scopes,
    scope: ScopeId,
    ranges: [KeyRange; 2],
}

impl BlobList {
    /// The next blobs. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<BlobInfo>, Error> {
        let (view, [live, expired]) = (self.scopes.view(), &mut self.ranges);
        let fence = self.scopes.opener().fence(self.scope).await?.clone();
        let rows = match view.next_page(live).await? {
            none if none.is_empty() => view.next_page(expired).await?,
            rows => rows,
        };
        let describe = |Row { key, value }: &Row| {
            let address = key.last_chunk().ok_or(FormatError::Unreadable("a blob's key"))?;
            let address = BlobAddress::from_bytes(*address);
            if key[0] == tag::EXPIRED_BLOB {
                let tombstone = Tombstone::decode(self.scopes.naming(), key, value)?;
                return Ok(tombstone.content.info(address, BlobStatus::Expired));
            }
            let BlobRow { content, sealed_key } = row::decode("a blob's row", value)?;
            let erasure = fence.erasure_of(Envelope::parse(&sealed_key)?.revision());
            Ok(content.info(address, erasure.map_or(BlobStatus::Live, |_| BlobStatus::Erased)))
        };
        rows.iter().map(describe).collect()
    }
}

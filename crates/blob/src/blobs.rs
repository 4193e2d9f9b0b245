use crate::BlobAddress;
use crate::rows::{BlobRow, Content, Tombstone};
use shredlog_envelope::{Envelope, random_bytes};
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Error, Located, Scopes};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Key, KeyRange, ObjectId, ObjectName, Objects, Resend, Row};
use shredlog_tenancy::{Scope, ScopeId, Timestamp};
use std::sync::Arc;
use tokio::sync::OnceCell;

/// Names an object that shows which location holds the tenant's objects.
const MARKER_ROW: Key = Key::from_static(&[tag::OBJECT_MARKER]);

/// One tenant's blobs. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Blobs {
    pub(crate) scopes: Scopes,
    pub(crate) objects: Arc<dyn Objects>,
    is_right_location: Arc<OnceCell<()>>,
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
        Self { scopes: scopes.clone(), objects, is_right_location: Arc::default() }
    }

    /// Lists a scope's blobs, and then those that were expired.
    pub async fn list(&self, scope: &Scope) -> Result<BlobList, Error> {
        let scope = self.locate(scope).await?.id;
        let range = |tag| KeyRange::prefix(&rows::key(tag, &[scope.as_bytes()]));
        let ranges = [range(tag::BLOB), range(tag::EXPIRED_BLOB)];
        Ok(BlobList { scopes: self.scopes.clone(), scope, ranges })
    }

    pub(crate) async fn locate(&self, scope: &Scope) -> Result<Located, Error> {
        self.scopes.locate_one(scope).await
    }

    pub(crate) fn name(&self, id: ObjectId) -> ObjectName {
        ObjectName { tenant: self.scopes.tenant_id(), id }
    }

    /// Refuses another location than the tenant's first upload went to. Deleting there would
    /// succeed, and remove nothing.
    pub(crate) async fn check_location(&self) -> Result<(), Error> {
        let check = async || {
            let marker = match self.scopes.view().get_one(MARKER_ROW).await? {
                Some(stored) => row::decode("the objects' marker", &stored)?,
                None => self.mark_location().await?,
            };
            let found = self.objects.read(self.name(marker), 0).await?;
            found.map(drop).ok_or(Error::WrongObjects)
        };
        self.is_right_location.get_or_try_init(check).await.copied()
    }

    async fn mark_location(&self) -> Result<ObjectId, Error> {
        let marker = ObjectId::from_bytes(random_bytes());
        self.objects.write(self.name(marker), 0, "shredlog".into()).await?;
        let committer = self.scopes.journal().committer();
        let commit = committer.transact_with(Resend::Once, vec![MARKER_ROW], move |txn| {
            if let Some(stored) = txn.get(&MARKER_ROW) {
                return Ok(row::decode("the objects' marker", stored)?);
            }
            txn.put(MARKER_ROW, row::encode(&marker));
            Ok::<_, Error>(marker)
        });
        Ok(commit.await?.value)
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

//! A location for objects, which must be the one that the tenant first used.

use crate::rows::{self, tag};
use crate::{Error, Scopes};
use shredlog_envelope::random_bytes;
use shredlog_store::{Key, ObjectId, ObjectName, Objects, Resend, row};
use std::sync::Arc;
use tokio::sync::OnceCell;

const MARKER: &str = "the marker of a location for objects";

/// One tenant's blobs' chunks, or its archive. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Shelf {
    objects: Arc<dyn Objects>,
    /// Names an object that only the right location has.
    marker_row: Key,
    if_wrong: Error,
    /// Set once it was found there.
    marker: Arc<OnceCell<ObjectId>>,
}

impl Shelf {
    /// For the chunks of blobs.
    pub fn of_blobs(objects: Arc<dyn Objects>) -> Self {
        Self::new(objects, b"", Error::WrongObjects)
    }

    pub(crate) fn of_archive(objects: Arc<dyn Objects>) -> Self {
        Self::new(objects, &[tag::BUNDLE], Error::WrongArchive)
    }

    fn new(objects: Arc<dyn Objects>, suffix: &[u8], if_wrong: Error) -> Self {
        let marker_row = rows::key(tag::OBJECT_MARKER, &[suffix]);
        Self { objects, marker_row, if_wrong, marker: Arc::default() }
    }

    /// The objects, unless the tenant's first went to another location. It looks only once.
    pub async fn checked(&self, scopes: &Scopes) -> Result<&Arc<dyn Objects>, Error> {
        self.marker(scopes).await.map(|_| &self.objects)
    }

    /// Looks again, after a write that something will rely on. A folder can be unmounted at any time.
    pub async fn confirm(&self, scopes: &Scopes) -> Result<(), Error> {
        self.find(scopes, self.marker(scopes).await?).await
    }

    /// Deletes an object. In the wrong location that would succeed, and remove nothing.
    pub async fn delete(&self, scopes: &Scopes, object: ObjectId) -> Result<(), Error> {
        self.checked(scopes).await?.delete(scopes.object(object)).await?;
        self.confirm(scopes).await
    }

    async fn marker(&self, scopes: &Scopes) -> Result<ObjectId, Error> {
        let check = async || {
            let marker = match scopes.view().get_one(self.marker_row.clone()).await? {
                Some(stored) => row::decode(MARKER, &stored)?,
                None => self.mark(scopes).await?,
            };
            self.find(scopes, marker).await.map(|()| marker)
        };
        self.marker.get_or_try_init(check).await.copied()
    }

    async fn find(&self, scopes: &Scopes, marker: ObjectId) -> Result<(), Error> {
        let found = self.objects.read(scopes.object(marker), 0).await?;
        found.map(drop).ok_or(self.if_wrong.clone())
    }

    async fn mark(&self, scopes: &Scopes) -> Result<ObjectId, Error> {
        let (marker, key) = (ObjectId::from_bytes(random_bytes()), self.marker_row.clone());
        self.objects.write(scopes.object(marker), 0, "shredlog".into()).await?;
        let committer = scopes.journal().committer();
        let commit = committer.transact_with(Resend::Once, vec![key.clone()], move |txn| {
            if let Some(stored) = txn.get(&key) {
                return Ok(row::decode(MARKER, stored)?);
            }
            txn.put(key.clone(), row::encode(&marker));
            Ok::<_, Error>(marker)
        });
        Ok(commit.await?.value)
    }
}

impl Scopes {
    /// The name of one of the tenant's objects.
    pub fn object(&self, id: ObjectId) -> ObjectName {
        ObjectName { tenant: self.tenant_id(), id }
    }

    /// The tenant's archive. It fails if none is configured, or another than was first used.
    pub async fn archive(&self) -> Result<&Arc<dyn Objects>, Error> {
        self.archive_shelf()?.checked(self).await
    }

    /// Where that archive is.
    pub fn archive_shelf(&self) -> Result<&Shelf, Error> {
        self.0.archive.as_ref().ok_or(Error::NoArchive)
    }
}

//! The rows of blobs. `docs/formats.md` gives them byte by byte.

use crate::BlobAddress;
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Mac, NamingKey};
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Actor, Error};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, Key, ObjectId};
use shredlog_tenancy::{ScopeId, Timestamp};

const TOMBSTONE: &str = "a blob's tombstone";

/// The keys of the two rows that an address can have.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub(crate) blob: Key,
    pub(crate) tombstone: Key,
}

impl Slot {
    pub(crate) fn new(scope: ScopeId, address: BlobAddress) -> Self {
        let key = |tag| rows::key(tag, &[scope.as_bytes(), address.as_bytes()]);
        Self { blob: key(tag::BLOB), tombstone: key(tag::EXPIRED_BLOB) }
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        vec![self.blob.clone(), self.tombstone.clone()]
    }

    /// What the envelope of the blob's key is bound to.
    pub(crate) fn place(&self, content: &Content) -> Vec<u8> {
        [&self.blob[..], &row::encode(content)].concat()
    }
}

/// What is known of a blob without a key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Content {
    pub(crate) object: ObjectId,
    pub(crate) size: u64,
    pub(crate) stored_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BlobRow {
    pub(crate) content: Content,
    pub(crate) sealed_key: Vec<u8>,
}

/// Takes the place of the envelope's tag once the object is deleted. A flag of its own could be set by
/// damage on a blob that still opens.
const RECLAIMED: [u8; 16] = [0; 16];

impl BlobRow {
    pub(crate) fn is_reclaimed(&self) -> bool {
        self.sealed_key.ends_with(&RECLAIMED)
    }

    pub(crate) fn reclaimed(mut self) -> Self {
        self.sealed_key.last_chunk_mut().into_iter().for_each(|tag| *tag = RECLAIMED);
        self
    }

    pub(crate) fn decode(stored: Option<&[u8]>) -> Result<Option<Self>, Error> {
        Ok(stored.map(|stored| row::decode("a blob's row", stored)).transpose()?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub(crate) content: Content,
    pub(crate) at: Timestamp,
    pub(crate) actor: Actor,
    pub(crate) reason: String,
}

/// It is authenticated under the tenant's key, so that no damage can pass for an expiry.
impl Tombstone {
    fn mac(&self, naming: &NamingKey, key: &[u8]) -> Mac {
        naming.mac("blob/tombstone").with(key).with(row::encode(self))
    }

    pub(crate) fn encode(&self, naming: &NamingKey, key: &[u8]) -> Bytes {
        row::encode(&(self, self.mac(naming, key).finish::<16>()))
    }

    pub(crate) fn decode(naming: &NamingKey, key: &[u8], stored: &[u8]) -> Result<Self, Error> {
        let (tombstone, tag): (Self, [u8; 16]) = row::decode(TOMBSTONE, stored)?;
        let is_authentic = tombstone.mac(naming, key).matches(&tag);
        if is_authentic { Ok(tombstone) } else { Err(FormatError::Unreadable(TOMBSTONE).into()) }
    }

    /// Fails as expired if there is one.
    pub(crate) fn check_absent(
        naming: &NamingKey,
        key: &[u8],
        stored: Option<&[u8]>,
    ) -> Result<(), Error> {
        let Some(stored) = stored else { return Ok(()) };
        let Self { at, reason, .. } = Self::decode(naming, key, stored)?;
        Err(Error::Expired { at, reason })
    }
}

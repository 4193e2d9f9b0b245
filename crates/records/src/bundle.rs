//! The objects of the archive. Each holds some of one scope's records, as the feed had them.

use serde::{Deserialize, Serialize};
use shredlog_journal::Record as Stored;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{Bytes, FeedEntry, Key, ObjectId, row};
use shredlog_tenancy::{Revision, ScopeId, Timestamp};

const PART_LEN: usize = 2 << 20;
/// A bundle closes at 1 MiB, and its last record may be as long as a store's longest value.
const MAX_PARTS: u32 = 4;

/// What the store knows of a bundle.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct BundleRow {
    pub(crate) at: Timestamp,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    /// The owner's latest life among the records.
    pub(crate) revision: Revision,
    /// Whether any record outlives the owner's erasure.
    pub(crate) has_clear: bool,
    /// The object stays all the same, since backups of the data may need it.
    pub(crate) is_rehydrated: bool,
}

impl BundleRow {
    pub(crate) fn key(owner: ScopeId, object: ObjectId) -> Key {
        rows::key(tag::BUNDLE, &[owner.as_bytes(), object.as_bytes()])
    }

    /// The owner, the object and the rest.
    pub(crate) fn decode(stored: &shredlog_store::Row) -> Result<(ScopeId, ObjectId, Self), Error> {
        const WHAT: &str = "an archived object's row";
        let object = stored.key.last_chunk().ok_or(row::FormatError::Unreadable(WHAT))?;
        let row = row::decode(WHAT, &stored.value)?;
        Ok((rows::scope_in(&stored.key)?, ObjectId::from_bytes(*object), row))
    }
}

/// A bundle is named by its content, so one that is written again after a crash is the same object.
fn name(scopes: &Scopes, bundle: &[u8]) -> ObjectId {
    ObjectId::from_bytes(scopes.naming().mac("archive").with(bundle).finish())
}

/// Stores records, which are in feed order, and reads them back. It gives the object and its length.
pub(crate) async fn write(scopes: &Scopes, records: &[&Stored]) -> Result<(ObjectId, u64), Error> {
    let entries = records.iter().map(|it| (it.position(), it.to_entry().value));
    let (bundle, archive) = (row::encode(&Vec::from_iter(entries)), scopes.archive().await?);
    let object = name(scopes, &bundle);
    for (part, start) in (0..).zip((0..bundle.len()).step_by(PART_LEN)) {
        let bytes = bundle.slice(start..bundle.len().min(start + PART_LEN));
        archive.write(scopes.object(object), part, bytes).await?;
    }
    read(scopes, object).await?;
    scopes.archive_shelf()?.confirm(scopes).await.map(|()| (object, bundle.len() as u64))
}

/// A bundle's records, if it is as it was written.
pub(crate) async fn read(scopes: &Scopes, object: ObjectId) -> Result<Vec<Stored>, Error> {
    let (archive, mut bundle) = (scopes.archive().await?, Vec::new());
    for part in 0..MAX_PARTS {
        let bytes = archive.read(scopes.object(object), part).await?.unwrap_or_default();
        bundle.extend_from_slice(&bytes);
        if bytes.len() < PART_LEN {
            break;
        }
    }
    if name(scopes, &bundle) != object {
        return Err(Error::ArchiveAltered { object });
    }
    let entries: Vec<(u64, Bytes)> = row::decode("an object of the archive", &bundle)?;
    Ok(Stored::parse_all(
        entries.into_iter().map(|(position, value)| FeedEntry { position, value }),
    )?)
}

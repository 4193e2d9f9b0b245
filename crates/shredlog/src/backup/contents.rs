use shredlog_scopes::intake::Identity;
use shredlog_scopes::{Error, PublicKey};
use shredlog_tenancy::{TenantName, Timestamp};

/// What an export holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// The tenant.
    pub tenant: TenantName,
    /// The public key that its data names.
    pub public_key: PublicKey,
    /// When its snapshot was taken.
    pub taken_at: Timestamp,
    /// The length of its feed.
    pub records: u64,
    /// The length of the export, as far as it was written or read.
    pub bytes: u64,
    /// How many blobs were already damaged in the source. They are as damaged in the export.
    pub damaged_blobs: u64,
    /// How many objects of the archive its rows name. **They are not in the export.**
    pub archived_objects: u64,
}

impl Contents {
    pub(super) fn note_rows<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) {
        let tag = shredlog_scopes::rows::tag::BUNDLE;
        self.archived_objects += keys.filter(|key| key.first() == Some(&tag)).count() as u64;
    }

    pub(super) fn new(
        identity: &Identity,
        taken_at: Timestamp,
        records: u64,
    ) -> Result<Self, Error> {
        let (tenant, public_key) = (identity.name()?, identity.public_key()?);
        Ok(Self {
            tenant,
            public_key,
            taken_at,
            records,
            bytes: 0,
            damaged_blobs: 0,
            archived_objects: 0,
        })
    }
}

use crate::{BackendError, KeyName, Mark, SecretKey};
use async_trait::async_trait;
use shredlog_tenancy::TenantId;
use std::fmt::{self, Debug};

/// Stores wrapping keys that are already encrypted under a root key.
///
/// A slot goes from absent to a key, and from either to destroyed. It never goes back.
#[async_trait]
pub trait Slots: Debug + Send + Sync + 'static {
    /// Whether [`destroy`](Self::destroy) overwrites the only copy of a key's bytes. A database
    /// that keeps old values in free pages or a log does not.
    fn overwrites(&self) -> bool;

    /// Each slot, in the order asked.
    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError>;

    /// Fills each slot that is absent, and returns what each holds afterwards. All of that is
    /// durable when the call returns, whoever wrote it.
    async fn fill(&self, keys: &[(KeyName, SealedKey)]) -> Result<Vec<Slot>, BackendError>;

    /// Durably replaces each slot, absent ones too, with [`Slot::Destroyed`].
    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError>;

    /// See [`KeyRing::applied`](crate::KeyRing::applied).
    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError>;

    /// See [`KeyRing::set_applied`](crate::KeyRing::set_applied).
    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError>;

    /// Lets go of files and connections now, rather than when the last handle is dropped.
    async fn close(&self) -> Result<(), BackendError> {
        Ok(())
    }
}

/// What a slot holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot {
    /// A live wrapping key.
    Key(SealedKey),
    /// A permanent marker, so that nothing writes a destroyed key back.
    Destroyed,
}

/// A wrapping key encrypted under a root key: the root's number, then the wrapped key.
#[derive(Clone, PartialEq, Eq)]
pub struct SealedKey(pub [u8; Self::LEN]);

impl SealedKey {
    /// The length in bytes.
    pub const LEN: usize = size_of::<u32>() + SecretKey::WRAPPED_LEN;
}

impl Debug for SealedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<sealed key>")
    }
}

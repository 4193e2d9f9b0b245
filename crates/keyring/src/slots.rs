use crate::{BackendError, Bytes, KeyName, Mark, SecretKey};
use async_trait::async_trait;
use shredlog_tenancy::TenantId;
use std::fmt::{self, Debug};
use std::sync::Arc;

/// The most bytes of a ring's [state](Slots::state).
pub const MAX_STATE_LEN: usize = 480;

/// Gives the same key under another root, or `None` to leave it as it is.
pub type Reseal = Arc<dyn Fn(&KeyName, &SealedKey) -> Option<SealedKey> + Send + Sync>;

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
    ///
    /// No slot is filled unless the ring's state is `state` at that moment. The answer is then `None`.
    async fn fill(
        &self,
        keys: &[(KeyName, SealedKey)],
        state: Bytes,
    ) -> Result<Option<Vec<Slot>>, BackendError>;

    /// Durably replaces each slot, absent ones too, with [`Slot::Destroyed`].
    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError>;

    /// Some slots, in any order. A listing starts from no bytes, and reaches every slot that was
    /// there when it started.
    async fn list(&self, from: Bytes) -> Result<SlotPage, BackendError>;

    /// Durably replaces each key that was there at the start by what `reseal` makes of it. A slot
    /// that is destroyed meanwhile stays so, and a crash leaves each key in one form or the other.
    async fn reseal(&self, reseal: Reseal) -> Result<(), BackendError>;

    /// Removes every slot and every mark, once the keys have moved elsewhere. The state stays.
    async fn clear(&self) -> Result<(), BackendError>;

    /// The ring's own opaque bytes, which are empty at first.
    async fn state(&self) -> Result<Bytes, BackendError>;

    /// Durably stores `state` if it is still the `expected` one, and says whether it did.
    async fn swap_state(&self, expected: Bytes, state: Bytes) -> Result<bool, BackendError>;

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

impl Slot {
    /// The key, unless it is destroyed.
    pub fn key(&self) -> Option<&SealedKey> {
        match self {
            Self::Key(sealed) => Some(sealed),
            Self::Destroyed => None,
        }
    }
}

/// A part of a listing.
#[derive(Clone, Debug)]
pub struct SlotPage {
    /// At most 4,096. There may be none, also before the end.
    pub slots: Vec<(KeyName, Slot)>,
    /// Where to go on from, or `None` at the end.
    pub next: Option<Bytes>,
}

/// A wrapping key encrypted under a root key: a stamp, the root's number, then the wrapped key.
#[derive(Clone, PartialEq, Eq)]
pub struct SealedKey(pub [u8; Self::LEN]);

impl SealedKey {
    /// The length in bytes.
    pub const LEN: usize = 2 * size_of::<u16>() + SecretKey::WRAPPED_LEN;

    /// Joins the parts.
    ///
    /// # Panics
    /// Unless `wrapped` comes from [`SecretKey::wrap`].
    pub fn new(stamp: u16, root: u16, wrapped: &[u8]) -> Self {
        let sealed = [&stamp.to_be_bytes()[..], &root.to_be_bytes(), wrapped].concat();
        Self(sealed.try_into().expect("two numbers and a wrapped key"))
    }

    /// How many backups under that root had ended before the key was made, or 0.
    pub fn stamp(&self) -> u16 {
        u16::from_be_bytes([self.0[0], self.0[1]])
    }

    /// The root's number.
    pub fn root(&self) -> u16 {
        u16::from_be_bytes([self.0[2], self.0[3]])
    }

    /// The encrypted key.
    pub fn wrapped(&self) -> &[u8] {
        &self.0[4..]
    }
}

impl Debug for SealedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<sealed key>")
    }
}

use crate::{BackendError, SecretKey};
use async_trait::async_trait;
use std::fmt::Debug;

/// Keeps the root keys that [`Slots`](crate::Slots) are encrypted under. They are numbered from 1,
/// and there are two while one replaces the other.
#[async_trait]
pub trait Roots: Debug + Send + Sync + 'static {
    /// Whether the roots would be lost together with the slots.
    fn lie_with_the_keys(&self) -> bool {
        false
    }

    /// The root of this number, if it is kept here.
    async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError>;

    /// Durably keeps `root` unless that number has one, and returns the one that stands.
    async fn add(&self, number: u32, root: SecretKey) -> Result<SecretKey, BackendError>;

    /// Durably destroys a root. One that is already gone succeeds.
    async fn retire(&self, number: u32) -> Result<(), BackendError>;

    /// Notes that the ring with this id depends on a root. Only a place that several rings can be
    /// given needs this and [`check_only_user`](Self::check_only_user).
    async fn note_user(&self, _number: u32, _ring: [u8; 16]) -> Result<(), BackendError> {
        Ok(())
    }

    /// Fails if a ring with none of these ids is known to depend on a root, which must then not be
    /// retired.
    async fn check_only_user(&self, _number: u32, _ids: &[[u8; 16]]) -> Result<(), BackendError> {
        Ok(())
    }
}

/// A key by itself is root 1, for good.
#[async_trait]
impl Roots for SecretKey {
    async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError> {
        Ok((number == 1).then(|| self.clone()))
    }

    async fn add(&self, number: u32, _: SecretKey) -> Result<SecretKey, BackendError> {
        self.get(number).await?.ok_or_else(fixed)
    }

    async fn retire(&self, _: u32) -> Result<(), BackendError> {
        Err(fixed())
    }
}

fn fixed() -> BackendError {
    BackendError::refused("the root key was given as a value, so it cannot be replaced")
}

//! Secrets that are kept elsewhere, and only referred to.

use crate::BackendError;
use async_trait::async_trait;
use std::fmt::{self, Debug};
use zeroize::Zeroizing;

/// A secret's value. It is zeroed on drop, hidden in `Debug`, and cannot be serialised, so it cannot
/// end up in a record by accident.
#[derive(Clone)]
pub struct Secret(Zeroizing<Vec<u8>>);

impl Secret {
    /// Takes the value.
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self(Zeroizing::new(value.into()))
    }

    /// The value.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// One place where secrets are kept.
#[async_trait]
pub trait Resolver: Debug + Send + Sync + 'static {
    /// The present value of the secret called `name`, or `None` if there is none.
    ///
    /// Names come from records, so no name may reach outside the place. Each is made of segments
    /// between `/`, none of them empty, `.` or `..`.
    async fn resolve(&self, name: &str) -> Result<Option<Secret>, BackendError>;
}

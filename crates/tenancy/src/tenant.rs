use crate::TenantId;
use crate::name::{InvalidName, normalise};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// A validated name that leads every stored key. It is stored in the clear.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TenantName(Arc<str>);

impl TenantName {
    /// The longest tenant name, in UTF-8 bytes.
    pub const MAX_LEN: usize = 128;

    /// Trims and NFC-normalises `name`. Refuses `/`, `:`, control characters and the empty name.
    pub fn new(name: &str) -> Result<Self, InvalidName> {
        if name.chars().any(|c| c.is_control() || matches!(c, '/' | ':')) {
            return Err(InvalidName::TenantCharacter);
        }
        normalise("tenant name", name, Self::MAX_LEN).map(Self)
    }

    /// The part of a store that describes the store itself. No user's tenant has this name.
    pub fn system() -> Self {
        Self(":system".into())
    }

    /// The part of a store that holds this tenant's keys. No user's tenant has this name.
    pub fn of_keys(tenant: TenantId) -> Self {
        Self(format!(":keys:{tenant}").into())
    }

    /// The part of a store that holds this tenant's objects. No user's tenant has this name.
    pub fn of_objects(tenant: TenantId) -> Self {
        Self(format!(":objects:{tenant}").into())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TenantName {
    type Err = InvalidName;

    fn from_str(name: &str) -> Result<Self, InvalidName> {
        Self::new(name)
    }
}

impl fmt::Display for TenantName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

use serde::{Deserialize, Serialize};
use std::fmt;

/// Defines a newtype over a byte array that prints and parses as lower-case hex.
///
/// It serialises as hex in text formats and as bare bytes in binary ones. The calling crate must
/// depend on `hex` and `serde`.
#[macro_export]
macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $len:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name([u8; $len]);

        impl $name {
            /// The length in bytes.
            pub const LEN: usize = $len;

            /// Takes the bytes as they are.
            pub const fn from_bytes(bytes: [u8; $len]) -> Self {
                Self(bytes)
            }

            /// The stored form.
            pub const fn as_bytes(&self) -> &[u8; $len] {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl std::str::FromStr for $name {
            type Err = hex::FromHexError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                hex::FromHex::from_hex(text).map(Self)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match serializer.is_human_readable() {
                    true => serializer.collect_str(self),
                    false => self.0.serialize(serializer),
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                match input.is_human_readable() {
                    true => hex::deserialize(input).map(Self),
                    false => <[u8; $len]>::deserialize(input).map(Self),
                }
            }
        }
    };
}

hex_id! {
    /// Drawn at random when a tenant is created. It leads every key name, so two tenants never
    /// share a key, even under one name on one key service.
    TenantId, 16
}

hex_id! {
    /// A scope's keyed pseudonym: 8 bytes over its case-folded name, then 16 over its exact name.
    ScopeId, 24
}

impl ScopeId {
    /// The tenant's own scope, which holds its naming key.
    pub const TENANT: Self = Self::reserved(1);
    /// The scope that holds the tenant's signing key.
    pub const SIGNING: Self = Self::reserved(2);
    /// Names the register entry that ties a tenant's keys to its data. It has no key.
    pub const ANCHOR: Self = Self::reserved(3);

    const fn reserved(number: u8) -> Self {
        let mut bytes = [0; Self::LEN];
        bytes[Self::LEN - 1] = number;
        Self(bytes)
    }

    /// Whether shredlog keeps this id for itself.
    pub fn is_reserved(&self) -> bool {
        self.0[..Self::LEN - 1].iter().all(|&byte| byte == 0)
    }

    /// Whether it can be erased. Of the reserved ids only [`TENANT`](Self::TENANT) can, with the
    /// whole tenant.
    pub fn can_be_fenced(&self) -> bool {
        *self == Self::TENANT || !self.is_reserved()
    }

    /// The part shared by scopes whose names differ only by case.
    pub fn folded_part(&self) -> &[u8] {
        &self.0[..8]
    }

    /// The part that tells this scope from every other.
    pub fn exact_part(&self) -> &[u8] {
        &self.0[8..]
    }
}

/// One life of a scope's key, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(std::num::NonZeroU32);

impl Revision {
    /// A scope's first life.
    pub const FIRST: Self = Self(std::num::NonZeroU32::MIN);

    /// The revision with this number, unless it is 0.
    pub fn new(number: u32) -> Option<Self> {
        std::num::NonZeroU32::new(number).map(Self)
    }

    /// The number.
    pub fn get(self) -> u32 {
        self.0.get()
    }

    /// The life after this one.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// Every revision from the first to this one.
    pub fn and_earlier(self) -> impl Iterator<Item = Self> {
        (1..=self.get()).filter_map(Self::new)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

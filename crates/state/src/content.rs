//! What is inside an envelope.

use serde::{Deserialize, Serialize};
use shredlog_scopes::Error;
use shredlog_tenancy::Name;
use std::fmt;
use std::ops::Deref;

/// The bytes of a value, an item's version or a message. `Debug` hides them.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Data(pub(crate) Vec<u8>);

impl Data {
    /// The most bytes.
    pub const MAX_LEN: usize = 1 << 20;

    pub(crate) fn new(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        let over =
            "the content is over the limit of 1 MiB; store it as a blob, and its address here";
        let bytes = Some(bytes.into()).filter(|bytes| bytes.len() <= Self::MAX_LEN);
        bytes.map(Self).ok_or_else(|| Error::invalid(over))
    }

    /// The bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

/// The sorts of thing that are sealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sort {
    /// A value.
    Value,
    /// A value that was overwritten or deleted under a hold or a minimum.
    KeptValue,
    /// The name of the item that the scope is. It has no data.
    ItemName,
    /// The version of an item that the scope is.
    ItemVersion,
    /// The message that the scope is.
    Message,
}

/// Data, with the names that it is known by.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Content {
    /// The names.
    pub label: Label,
    /// The bytes.
    pub data: Data,
}

/// The names that are sealed with the data. `Display` gives them for people; `Debug` hides them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Label {
    /// A value's key.
    Value {
        #[serde(with = "text")]
        key: Name,
    },
    /// An item's name.
    Item {
        #[serde(with = "text")]
        name: Name,
    },
    /// Which version it is, and those that it was derived from.
    ItemVersion { version: VersionName, derived_from: Vec<VersionName> },
    /// Who sent a message, its id there, and the key that it is claimed by.
    Message {
        #[serde(with = "text")]
        source: Name,
        #[serde(with = "text")]
        id: Name,
        #[serde(with = "text")]
        correlation: Name,
    },
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value { key: name } | Self::Item { name } => f.write_str(name.as_str()),
            Self::ItemVersion { version, .. } => version.fmt(f),
            Self::Message { source, id, .. } => {
                write!(f, "{} from {}", id.as_str(), source.as_str())
            }
        }
    }
}

/// One version of an item. It is written `name@number`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VersionName {
    /// The item's name.
    #[serde(with = "text")]
    pub item: Name,
    /// The version's number, from 1.
    pub number: u64,
}

impl fmt::Display for VersionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.item.as_str(), self.number)
    }
}

/// A name does not serialise by itself, so that none is stored by accident.
mod text {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use shredlog_tenancy::Name;

    pub(super) fn serialize<S: Serializer>(name: &Name, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(name.as_str())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Name, D::Error> {
        Name::new(String::deserialize(input)?).map_err(de::Error::custom)
    }
}

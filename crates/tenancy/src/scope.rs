use crate::name::{InvalidName, Name, normalise};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// What sort of thing a scope is, such as `subject` or `case`. Kinds are stored in the clear, and
/// in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "CompactString")]
// Inline, since every write and read decodes one.
pub struct Kind(CompactString);

impl Kind {
    /// The longest kind, in bytes.
    pub const MAX_LEN: usize = 32;

    /// Accepts an ASCII letter followed by letters, digits, `-` and `_`.
    pub fn new(kind: &str) -> Result<Self, InvalidName> {
        let mut kind: CompactString = normalise("scope's kind", kind, Self::MAX_LEN)?;
        kind.make_ascii_lowercase();
        let valid = kind.starts_with(|c: char| c.is_ascii_lowercase())
            && kind.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        if valid { Ok(Self(kind)) } else { Err(InvalidName::KindCharacter) }
    }

    /// The kind for people.
    pub fn subject() -> Self {
        Self("subject".into())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Kind {
    type Err = InvalidName;

    fn from_str(kind: &str) -> Result<Self, InvalidName> {
        Self::new(kind)
    }
}

impl TryFrom<CompactString> for Kind {
    type Error = InvalidName;

    fn try_from(kind: CompactString) -> Result<Self, InvalidName> {
        Self::new(&kind)
    }
}

impl From<Kind> for String {
    fn from(kind: Kind) -> Self {
        kind.0.into()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The unit of erasure: a person or a matter. `Display` gives `kind:name`; `Debug` hides the name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    kind: Kind,
    name: Name,
}

impl Scope {
    /// A scope of any kind.
    pub fn new(kind: &str, name: impl fmt::Display) -> Result<Self, InvalidName> {
        Ok(Self::from_parts(Kind::new(kind)?, Name::new(name)?))
    }

    /// A person.
    pub fn subject(name: impl fmt::Display) -> Result<Self, InvalidName> {
        Ok(Self::from_parts(Kind::subject(), Name::new(name)?))
    }

    /// A scope from parts that are already valid.
    pub fn from_parts(kind: Kind, name: Name) -> Self {
        Self { kind, name }
    }

    /// The part before the colon.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The part after the colon.
    pub fn name(&self) -> &Name {
        &self.name
    }
}

impl FromStr for Scope {
    type Err = InvalidName;

    /// Splits at the first colon.
    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let (kind, name) = text.split_once(':').ok_or(InvalidName::MissingKind)?;
        Self::new(kind, name)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.name.as_str())
    }
}

use crate::Tombstone;
use std::fmt;

/// A value that belongs to another scope than its record, and can be erased apart from it.
///
/// Outside shredlog it serialises as its value, or as the placeholder once erased, and always
/// deserialises as present. `Debug` hides the value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Personal<T> {
    /// Its scope is live.
    Present(T),
    /// Its scope was erased. An event that holds this cannot be written.
    Erased(Tombstone),
}

impl<T> Personal<T> {
    /// The value, unless it was erased.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Erased(_) => None,
        }
    }

    /// The value, or when and why it was erased.
    pub fn into_result(self) -> Result<T, Tombstone> {
        match self {
            Self::Present(value) => Ok(value),
            Self::Erased(tombstone) => Err(tombstone),
        }
    }

    /// Whether its scope was erased.
    pub fn is_erased(&self) -> bool {
        self.get().is_none()
    }
}

impl<T> From<T> for Personal<T> {
    fn from(value: T) -> Self {
        Self::Present(value)
    }
}

impl From<&str> for Personal<String> {
    fn from(value: &str) -> Self {
        Self::Present(value.into())
    }
}

impl<T: Default> Default for Personal<T> {
    fn default() -> Self {
        Self::Present(T::default())
    }
}

impl<T> fmt::Debug for Personal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Present(_) => f.write_str("<personal>"),
            Self::Erased(tombstone) => f.debug_tuple("Erased").field(tombstone).finish(),
        }
    }
}

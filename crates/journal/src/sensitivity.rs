use serde::{Deserialize, Serialize};
use std::fmt;

/// How much harm a record's disclosure would do. It is stored in the clear, and later variants are
/// more sensitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sensitivity {
    /// Anyone may see it.
    Public,
    /// Ordinary data.
    #[default]
    Internal,
    /// Such as health or financial data.
    Confidential,
    /// Such as a credential.
    Secret,
}

impl Sensitivity {
    /// Every level, from the least sensitive. A level's index is its stored form.
    pub const ALL: [Self; 4] = [Self::Public, Self::Internal, Self::Confidential, Self::Secret];

    /// Its name, in lower case.
    pub fn as_str(self) -> &'static str {
        ["public", "internal", "confidential", "secret"][self as usize]
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

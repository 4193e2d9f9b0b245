use shredlog_tenancy::ScopeId;
use std::fmt;

/// One thing that an erasure still waits for.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Owing {
    /// The erased scope's pseudonym.
    pub scope: ScopeId,
    /// The ring that has not acknowledged, if it is one.
    pub ring: Option<String>,
    /// The copy that has not, if it is one. With neither, the data or the register failed.
    pub copy: Option<String>,
    /// Why.
    pub cause: String,
}

impl Owing {
    /// Something that `scope`'s erasure waits for.
    #[doc(hidden)]
    pub fn new(scope: ScopeId, ring: Option<String>, cause: impl fmt::Display) -> Self {
        Self { scope, ring, copy: None, cause: cause.to_string() }
    }

    /// A copy that it waits for.
    #[doc(hidden)]
    pub fn of_copy(scope: ScopeId, name: &str, cause: impl fmt::Display) -> Self {
        Self { copy: Some(name.into()), ..Self::new(scope, None, cause) }
    }
}

impl fmt::Display for Owing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.ring, &self.copy) {
            (Some(ring), _) => write!(f, "ring {ring:?} has not acknowledged ({})", self.cause),
            (_, Some(copy)) => write!(f, "copy {copy:?} has not acknowledged ({})", self.cause),
            _ => f.write_str(&self.cause),
        }
    }
}

/// Names each ring and copy once, however many scopes wait for it.
pub(crate) struct List<'a>(pub(crate) &'a [Owing]);

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut named = Vec::new();
        for owing in self.0 {
            if !named.contains(&(&owing.ring, &owing.copy)) {
                write!(f, "{}{owing}", if named.is_empty() { "" } else { "; " })?;
                named.push((&owing.ring, &owing.copy));
            }
        }
        Ok(())
    }
}

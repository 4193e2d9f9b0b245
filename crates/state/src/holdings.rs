//! Everything that one scope holds itself.

use crate::rows::tolerate;
use crate::sealed::{Facts, Sealed, whose};
use crate::walk::{Opened, Walk};
use crate::{Content, Sort};
use shredlog_fields::Personal;
use shredlog_scopes::{Error, Scopes};
use shredlog_store::KeyRange;
use shredlog_tenancy::{ScopeId, Timestamp};

/// One thing that is sealed under a scope. All but `content` outlives an erasure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// What it is.
    pub sort: Sort,
    /// The version of a value or of an item, and otherwise 1.
    pub version: u64,
    /// The length of its data, in bytes.
    pub size: u64,
    /// When it was written.
    pub stored_at: Timestamp,
    /// Its names and its data.
    pub content: Personal<Content>,
}

/// Lists the values of a scope, the values that were kept, and the item, version or message that it
/// is. It does not follow edges.
pub fn holdings(scopes: &Scopes, scope: ScopeId) -> Holdings {
    Holdings::of(scopes, scope, &Sort::ALL)
}

/// Lists what a scope holds. It goes on past what is erased, and fails on anything else.
#[derive(Debug)]
pub struct Holdings(Walk);

impl Holdings {
    pub(crate) fn of(scopes: &Scopes, scope: ScopeId, sorts: &[Sort]) -> Self {
        Self(Walk::over(scopes, sorts.iter().map(|sort| KeyRange::prefix(&sort.key(scope)))))
    }

    /// The next ones. Empty at the end. After a failure, it tries the same ones again.
    pub async fn next_page(&mut self) -> Result<Vec<Holding>, Error> {
        self.0.next_page(describe).await
    }
}

fn describe((row, opened): Opened<'_>) -> Result<Holding, Error> {
    let (content, Facts { version, at, size }) =
        (tolerate(opened)?, Sealed::decode(&row.value)?.facts);
    Ok(Holding { sort: whose(&row.key)?.0, version, size, stored_at: at, content })
}

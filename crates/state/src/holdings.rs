//! Everything that one scope holds itself.

use crate::rows::{first_rows, tolerate};
use crate::sealed::{Facts, Sealed, is_deleted, open_rows, whose};
use crate::{Content, Sort};
use shredlog_fields::Personal;
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{KeyRange, Limit, Row};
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
pub struct Holdings {
    scopes: Scopes,
    /// The next is the last.
    ranges: Vec<KeyRange>,
}

impl Holdings {
    pub(crate) fn of(scopes: &Scopes, scope: ScopeId, sorts: &[Sort]) -> Self {
        let ranges = sorts.iter().rev().map(|sort| KeyRange::prefix(&sort.key(scope)));
        Self { scopes: scopes.clone(), ranges: ranges.collect() }
    }

    /// The next ones. Empty at the end. After a failure, it tries the same ones again.
    pub async fn next_page(&mut self) -> Result<Vec<Holding>, Error> {
        while let Some(range) = self.ranges.last_mut() {
            let (mut rows, rest) = first_rows(&self.scopes, range, Limit::PAGE).await?;
            if rows.is_empty() {
                self.ranges.pop();
                continue;
            }
            rows.retain(|row| !is_deleted(row));
            let opened = open_rows(&self.scopes, &rows).await?;
            let page: Vec<_> = rows.iter().zip(opened).map(describe).collect::<Result<_, _>>()?;
            *range = rest;
            if !page.is_empty() {
                return Ok(page);
            }
        }
        Ok(Vec::new())
    }
}

fn describe((row, opened): (&Row, Result<Content, Error>)) -> Result<Holding, Error> {
    let (content, Facts { version, at, size }) =
        (tolerate(opened)?, Sealed::decode(&row.value)?.facts);
    Ok(Holding { sort: whose(&row.key)?.0, version, size, stored_at: at, content })
}

//! A walk over sealed rows, which opens a page at a time.

use crate::Content;
use crate::rows::first_rows;
use crate::sealed::{is_deleted, open_rows};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{KeyRange, Limit, Row};

/// A row, and how opening it went.
pub(crate) type Opened<'a> = (&'a Row, Result<Content, Error>);

#[derive(Debug)]
pub(crate) struct Walk {
    scopes: Scopes,
    /// The next is the last.
    ranges: Vec<KeyRange>,
}

impl Walk {
    pub(crate) fn over(scopes: &Scopes, ranges: impl DoubleEndedIterator<Item = KeyRange>) -> Self {
        Self { scopes: scopes.clone(), ranges: ranges.rev().collect() }
    }

    /// The next rows that are not deleted. Empty at the end. After a failure, it tries the same
    /// ones again.
    pub(crate) async fn next_page<T>(
        &mut self,
        describe: fn(Opened<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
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

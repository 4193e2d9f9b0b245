//! A file with a scope in each row. All of it is checked before any of it is acted on.

use super::{Cause, Columns, FileFlags, Row, Source, required};
use crate::{Failure, Result};
use shredlog::json::{Document, Path};
use shredlog::{BadRow, BadRows, ErrorKind, Kind, Name, Scope};
use std::path::PathBuf;

type Read<T> = std::result::Result<T, BadRow>;

#[derive(clap::Args)]
pub(crate) struct ListFlags {
    /// Take a scope from each row of this file, which is read as `import` reads it
    #[arg(long, value_name = "FILE", requires = "scope_from")]
    from: Option<PathBuf>,
    /// Where each row has its name or alias
    #[arg(long, value_name = "PATH", requires = "from")]
    scope_from: Option<Path>,
    /// The kind of those names
    #[arg(long, default_value = "subject", requires = "from")]
    kind: Kind,
}

pub(crate) struct List {
    source: Source,
    path: Path,
    kind: Kind,
}

impl ListFlags {
    pub(crate) fn is_given(&self) -> bool {
        self.from.is_some()
    }

    /// `also` is a further column that a flag names.
    pub(crate) fn open(self, flags: FileFlags, also: Option<&Path>) -> Result<List> {
        let (Some(file), Some(path)) = (self.from, self.scope_from) else {
            return Err(Failure::usage("name a scope, or give --from and --scope-from"));
        };
        let scope = path.key().map(String::from);
        let named = Vec::from_iter(also.and_then(Path::key).map(String::from));
        let columns = Columns { naming: Vec::from_iter(scope.clone()), scope, named };
        Ok(List { source: Source::open(&file, flags, columns)?, path, kind: self.kind })
    }
}

impl List {
    /// Each row with its scope, from the start.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Read<(Row, Scope)>> {
        self.source.rows().map(|row| {
            let row = row?;
            let name = self.name_in(&row).map_err(|cause| BadRow::at(row.line, cause))?;
            Ok((row, Scope::from_parts(self.kind.clone(), name)))
        })
    }

    fn name_in(&self, row: &Row) -> std::result::Result<Name, Cause> {
        Ok(Name::new(required(&Document::parse(&row.json)?, &self.path, "scope")?)?)
    }
}

/// The first pass: refuses the file if any row is bad, and otherwise counts those that `counts`.
pub(crate) fn check<T>(
    rows: impl Iterator<Item = Read<T>>,
    counts: impl Fn(&T) -> bool,
) -> Result<u64> {
    let (mut bad, mut total) = (BadRows::new(ErrorKind::Invalid), 0);
    for row in rows {
        match row {
            Ok(row) => total += u64::from(counts(&row)),
            Err(row) => bad.add(row),
        }
    }
    Ok(bad.check().map(|()| total)?)
}

/// The second pass, over rows that were checked, `len` at a time.
pub(crate) fn batches<T>(
    mut rows: impl Iterator<Item = Read<T>>,
    len: usize,
) -> impl Iterator<Item = Result<Vec<T>>> {
    std::iter::from_fn(move || match rows.by_ref().take(len).collect::<Read<Vec<T>>>() {
        Ok(batch) if batch.is_empty() => None,
        Ok(batch) => Some(Ok(batch)),
        Err(_) => Some(Err(Failure::usage("the file changed while it was being read"))),
    })
}

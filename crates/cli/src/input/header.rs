//! Finding a table's header, and with it the delimiter.

use crate::{Failure, Result};
use shredlog_tenancy::{Name, fold_case};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// The columns that the command's flags name.
pub(crate) struct Columns {
    /// The one that marks the header. `None` if the flag is a deeper path.
    pub(crate) scope: Option<String>,
    pub(crate) named: Vec<String>,
    /// Those whose cells become the names of scopes.
    pub(crate) naming: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Header {
    pub(super) delimiter: u8,
    pub(super) has_quotes: bool,
    /// Nobody said whether quotation marks quote, and files with tabs often mean them as text.
    pub(super) doubts_quotes: bool,
    /// Where it starts in the text.
    pub(super) offset: u64,
    pub(super) columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    /// Its key in each row's JSON.
    pub(super) key: String,
    pub(super) is_untitled: bool,
    pub(super) names_scopes: bool,
}

pub(super) fn reader(delimiter: u8, has_quotes: bool) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(has_quotes);
    builder
}

/// Titles match whatever their case, spacing at the ends, and Unicode form.
pub(super) fn fold_title(title: &str) -> Option<String> {
    Name::new(title).map(|title| fold_case(title.as_str())).ok()
}

fn same_title(a: &str, b: &str) -> bool {
    fold_title(a).is_some_and(|a| Some(a) == fold_title(b))
}

struct Candidate {
    delimiter: u8,
    offset: u64,
    titles: csv::ByteRecord,
}

/// The first row of `sample` that holds the scope's column.
pub(super) fn find(
    sample: &[u8],
    delimiter: Option<u8>,
    quotes: Option<bool>,
    columns: &Columns,
) -> Result<Header> {
    let has_quotes = quotes.unwrap_or(true);
    let deep = "the file is a table, so --scope-from must name a column; or say --format";
    let scope = columns.scope.as_deref().ok_or_else(|| Failure::usage(deep))?;
    let is_scope = |cell: &[u8]| str::from_utf8(cell).is_ok_and(|cell| same_title(cell, scope));
    let candidate = |&delimiter: &u8| {
        let rows = reader(delimiter, has_quotes).from_reader(sample).into_byte_records();
        let mut rows = rows.map_while(std::result::Result::ok).peekable();
        let mut titles = rows.find(|row| row.iter().any(is_scope))?;
        // A title above the table can be the column's name alone, as "Customer" is.
        let is_lone = |row: &csv::ByteRecord| row.iter().filter(|it| !it.is_empty()).count() == 1;
        if is_lone(&titles) {
            titles = rows
                .take(10)
                .find(|row| row.iter().any(is_scope) && !is_lone(row))
                .unwrap_or(titles);
        }
        Some(Candidate { delimiter, offset: titles.position()?.byte(), titles })
    };
    let delimiters = delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let mut found: Vec<Candidate> = delimiters.iter().filter_map(candidate).collect();
    // A delimiter that splits the header beats one that leaves it whole.
    found.sort_by_key(|it| (it.titles.len() == 1, it.offset));
    let Candidate { delimiter, offset, titles } = match &found[..] {
        [] => {
            return Err(Failure::usage(format!(
                "no row near the top has a column {scope:?}; check --scope-from, or say \
                 --delimiter, --encoding or --format"
            )));
        }
        [a, b, ..] if a.offset == b.offset && b.titles.len() > 1 => {
            return Err(Failure::usage("the header can be split in two ways; say --delimiter"));
        }
        _ => found.remove(0),
    };
    let not_utf8 = "the header is not UTF-8; say what it is, as in --encoding windows-1252";
    let titles =
        csv::StringRecord::from_byte_record(titles).map_err(|_| Failure::usage(not_utf8))?;
    let doubts_quotes = quotes.is_none() && delimiter == b'\t';
    Ok(Header {
        delimiter,
        has_quotes,
        doubts_quotes,
        offset,
        columns: name_columns(&titles, scope, columns)?,
    })
}

/// A column that a flag names gets the flag's spelling, so that the header's case changes nothing.
fn name_columns(titles: &csv::StringRecord, scope: &str, flags: &Columns) -> Result<Vec<Column>> {
    let titles: Vec<&str> = titles.iter().map(str::trim).collect();
    let named: Vec<&str> = flags.named.iter().map(String::as_str).chain([scope]).collect();
    let mut keys = std::collections::HashSet::new();
    let column = |(index, title): (usize, &&str)| {
        let respelt = named.iter().find(|name| !titles.contains(name) && same_title(name, title));
        let key = match *respelt.unwrap_or(title) {
            "" => format!("column {}", index + 1),
            key => key.to_owned(),
        };
        if !keys.insert(key.clone()) {
            let number = index + 1;
            return Err(Failure::usage(format!(
                "column {number} repeats an earlier title; rename it"
            )));
        }
        Ok(Column { names_scopes: flags.naming.contains(&key), is_untitled: title.is_empty(), key })
    };
    titles.iter().enumerate().map(column).collect()
}

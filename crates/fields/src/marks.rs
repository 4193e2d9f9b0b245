//! Marking values by path.

use crate::cut::sort;
use crate::{Cut, Document, Error, Field, Path};
use shredlog_tenancy::{Kind, Name, Scope};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// Says that the values at one path belong to the scope that another path names. It is written
/// `VALUES=OWNER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    values: Path,
    kind: Kind,
    owner: Path,
}

impl Mark {
    /// `owner` is a [`Path`], or starts at `@` to be read within each value.
    pub fn new(values: &str, kind: Kind, owner: &str) -> Result<Self, Error> {
        Ok(Self { values: values.parse()?, kind, owner: Path::owner(owner)? })
    }

    /// The same paths, with an owner of this kind.
    pub fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The path of the marked values.
    pub fn values(&self) -> &Path {
        &self.values
    }

    /// The path of their owner's name.
    pub fn owner(&self) -> &Path {
        &self.owner
    }

    /// Whether it selects anything in `document`, be it only a null.
    pub fn selects(&self, document: &Document<'_>) -> Result<bool, Error> {
        Ok(!document.select(&self.values)?.is_empty())
    }

    fn find(&self, document: &Document<'_>, fields: &mut Vec<Field>) -> Result<(), Error> {
        let mut common_owner = None;
        for node in document.select(&self.values)? {
            let scope_in = |document: &Document<'_>| {
                scope_named(&self.kind, document.text(&self.owner)?.as_deref(), self.owner.as_str())
            };
            let owner = || match self.owner.is_relative() {
                true => scope_in(&Document::at(node)?),
                false => common_owner.get_or_insert_with(|| scope_in(document)).clone(),
            };
            let paths = (self.values.as_str(), self.owner.as_str());
            if let Some(scope) = party_of(node.raw, owner, paths)? {
                fields.push(Field { range: node.range(), scope });
            }
            if fields.len() > Cut::MAX_FIELDS {
                return Err(Error::TooManyFields);
            }
        }
        Ok(())
    }
}

impl FromStr for Mark {
    type Err = Error;

    /// Splits at the first `=` that ends a whole path, since a filter can hold one. The owner is
    /// a `subject`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let whole = splits.clone().find(|(values, _)| values.parse::<Path>().is_ok());
        let (values, owner) = whole.or(splits.next_back()).ok_or(Error::BadMark)?;
        Self::new(values, Kind::subject(), owner)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.values, self.owner)
    }
}

/// Which values of a JSON payload belong to other scopes. It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks(Arc<[Mark]>);

impl Marks {
    /// Marks nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Marks each value at `values` as belonging to the subject named at `owner`, which is a
    /// [`Path`], or starts at `@` to be read within each value.
    pub fn field(self, values: &str, owner: &str) -> Result<Self, Error> {
        self.field_of_kind(values, Kind::subject(), owner)
    }

    /// Like [`Marks::field`], for a scope of any kind.
    pub fn field_of_kind(self, values: &str, kind: Kind, owner: &str) -> Result<Self, Error> {
        Ok(self.with(Mark::new(values, kind, owner)?))
    }

    /// Adds a mark.
    pub fn with(self, mark: Mark) -> Self {
        Self(self.0.iter().cloned().chain([mark]).collect())
    }

    /// The marks, in the order that they were added.
    pub fn as_slice(&self) -> &[Mark] {
        &self.0
    }

    /// Whether nothing is marked.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The marked values of `json`, in its order. With no marks, the bytes need not be JSON.
    pub fn find(&self, json: &[u8]) -> Result<Vec<Field>, Error> {
        if self.is_empty() { Ok(Vec::new()) } else { self.find_in(&Document::parse(json)?) }
    }

    /// Like [`Marks::find`], for a document that is already parsed.
    pub fn find_in(&self, document: &Document<'_>) -> Result<Vec<Field>, Error> {
        let mut fields = Vec::new();
        for mark in self.as_slice() {
            mark.find(document, &mut fields)?;
        }
        sort(&mut fields);
        Ok(fields)
    }
}

impl FromIterator<Mark> for Marks {
    fn from_iter<I: IntoIterator<Item = Mark>>(marks: I) -> Self {
        Self(marks.into_iter().collect())
    }
}

/// The scope that `name` names, unless it is blank. `owner` says where the name was read.
pub(crate) fn scope_named(
    kind: &Kind,
    name: Option<&str>,
    owner: &str,
) -> Result<Option<Scope>, Error> {
    let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(None) };
    let name = Name::new(name).map_err(|why| Error::BadOwner { owner: owner.into(), why })?;
    Ok(Some(Scope::from_parts(kind.clone(), name)))
}

/// Whom a marked value is sealed under, whether a path or the derive marked it. A null is no
/// value, and neither is a table's blank cell beside a blank owner.
pub(crate) fn party_of(
    json: &str,
    find_owner: impl FnOnce() -> Result<Option<Scope>, Error>,
    (values, owner): (&str, &str),
) -> Result<Option<Scope>, Error> {
    if json == "null" {
        return Ok(None);
    }
    match find_owner()? {
        None if json != r#""""# => {
            Err(Error::NoOwner { values: values.into(), owner: owner.into() })
        }
        party => Ok(party),
    }
}

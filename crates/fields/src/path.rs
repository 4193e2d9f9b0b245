use crate::Error;
use serde_json_path::JsonPath;
use std::fmt;
use std::str::FromStr;

/// A top-level key or column (`email`), or an RFC 9535 JSONPath (`$.subject.reference`).
///
/// It is a JSONPath if it is `$` or starts with `$.` or `$[`, so `$id` and `a.b` are keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    text: String,
    pub(crate) query: Query,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Query {
    /// Followed through the document's text, which is several times faster than building a tree.
    Plain(Vec<Step>),
    General(JsonPath),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Name(String),
    Index(usize),
    Wildcard,
}

impl Path {
    /// The longest path, in bytes.
    pub const MAX_LEN: usize = 1024;

    /// The top-level key or column, if that is all that it names.
    pub fn key(&self) -> Option<&str> {
        match &self.query {
            Query::Plain(steps) if !self.is_relative() => match &steps[..] {
                [Step::Name(key)] => Some(key),
                _ => None,
            },
            _ => None,
        }
    }

    /// Like `from_str`, but also takes a query that starts at `@`.
    pub(crate) fn owner(text: &str) -> Result<Self, Error> {
        let bad = |why: &str| Error::BadPath { path: text.into(), why: why.into() };
        if text.is_empty() || text.len() > Self::MAX_LEN {
            return Err(bad(&format!("a path has 1 to {} bytes", Self::MAX_LEN)));
        }
        if !starts_at('$', text) && !starts_at('@', text) {
            return Ok(Self {
                text: text.into(),
                query: Query::Plain(vec![Step::Name(text.into())]),
            });
        }
        let segments = &text[1..];
        let parse = |segments: &str| JsonPath::parse(&format!("${segments}"));
        let general = parse(segments).map_err(|error| bad(&error.to_string()))?;
        // The value stands in for the root, so a `$` in a filter would silently mean the wrong
        // thing. Only a `$` within quotes can be swapped for `#` and still parse.
        if starts_at('@', text) && parse(&segments.replace('$', "#")).is_err() {
            return Err(bad("a path that starts at @ cannot refer to $"));
        }
        let query = plain_steps(segments).map_or(Query::General(general), Query::Plain);
        Ok(Self { text: text.into(), query })
    }

    pub(crate) fn is_relative(&self) -> bool {
        starts_at('@', &self.text)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if starts_at('@', text) {
            let why = "only a field's owner can start at @; start this path at $".into();
            return Err(Error::BadPath { path: text.into(), why });
        }
        Self::owner(text)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn starts_at(root: char, text: &str) -> bool {
    let rest = text.strip_prefix(root).map(str::trim_start);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Recognises `.name`, `['name']`, `[0]`, `.*` and `[*]` in segments that are known to be valid.
/// `serde_json_path` keeps its syntax tree private.
fn plain_steps(segments: &str) -> Option<Vec<Step>> {
    let step = |piece: &str| {
        let name = match piece.strip_suffix(']') {
            None if piece == "*" => return Some(Step::Wildcard),
            Some("*") => return Some(Step::Wildcard),
            Some(quoted) if quoted.starts_with('\'') => quoted[1..].strip_suffix('\'')?,
            Some(index) => return index.parse().ok().map(Step::Index),
            None => piece,
        };
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        is_plain.then(|| Step::Name(name.into()))
    };
    segments.split(['.', '[']).skip(1).map(step).collect()
}

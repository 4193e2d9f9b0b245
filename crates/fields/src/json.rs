//! JSON values as slices of their document, so that each keeps its place and its spelling.

use crate::Error;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

/// One valid JSON value, with no space around it.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) raw: &'a str,
    /// Where it starts in its document.
    start: usize,
}

/// A member of an object, with its key unescaped, or an element of a list.
#[derive(Clone)]
pub(crate) struct Child<'a> {
    pub(crate) key: Option<Cow<'a, str>>,
    pub(crate) node: Node<'a>,
}

impl<'a> Node<'a> {
    /// Checks all of `json`, and gives its top value with that value's children.
    pub(crate) fn root(json: &'a [u8]) -> Result<(Self, Vec<Child<'a>>), Error> {
        let text = str::from_utf8(json).map_err(|e| Error::NotJson { offset: e.valid_up_to() })?;
        let root = Self { raw: text, start: 0 }.part(text.trim_matches([' ', '\t', '\r', '\n']));
        if !root.is_container() {
            root.parse::<&RawValue>()?;
        }
        Ok((root, root.children()?))
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.start + self.raw.len()
    }

    pub(crate) fn is_container(self) -> bool {
        self.raw.starts_with(['{', '['])
    }

    /// In the order written, duplicate keys included. A scalar has none.
    pub(crate) fn children(self) -> Result<Vec<Child<'a>>, Error> {
        if !self.is_container() {
            return Ok(Vec::new());
        }
        let mut parser = serde_json::Deserializer::from_str(self.raw);
        let children = parser.deserialize_any(ChildrenOf(self));
        children.and_then(|all| parser.end().map(|()| all)).map_err(|error| self.not_json(&error))
    }

    /// The string or the integer, or `None` for null. `path` is what selected it.
    pub(crate) fn text(self, path: &str) -> Result<Option<Cow<'a, str>>, Error> {
        let found = match self.raw.as_bytes()[0] {
            b'n' => return Ok(None),
            b'"' => return Ok(Some(self.parse::<Text>()?.0)),
            b'{' => "an object",
            b'[' => "a list",
            b't' | b'f' => "a boolean",
            _ if self.raw.contains(['.', 'e', 'E']) => "a number with a fraction or an exponent",
            _ => return Ok(Some(self.raw.into())),
        };
        Err(Error::NotText { path: path.into(), found })
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Result<T, Error> {
        serde_json::from_str(self.raw).map_err(|error| self.not_json(&error))
    }

    /// `raw` is a slice of this value's text.
    fn part(self, raw: &'a str) -> Self {
        Self { raw, start: self.start + (raw.as_ptr().addr() - self.raw.as_ptr().addr()) }
    }

    fn not_json(self, error: &serde_json::Error) -> Error {
        let lines = self.raw.split_inclusive('\n').take(error.line().saturating_sub(1));
        Error::NotJson { offset: self.start + lines.map(str::len).sum::<usize>() + error.column() }
    }
}

/// A string that is copied only if it has escapes.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct ChildrenOf<'a>(Node<'a>);

impl<'a> Visitor<'a> for ChildrenOf<'a> {
    type Value = Vec<Child<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        const USUAL_MEMBERS: usize = 16;
        let mut children = Vec::with_capacity(USUAL_MEMBERS);
        while let Some((Text(key), value)) = members.next_entry::<_, &RawValue>()? {
            children.push(Child { key: Some(key), node: self.0.part(value.get()) });
        }
        Ok(children)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let mut children = Vec::new();
        while let Some(value) = elements.next_element::<&RawValue>()? {
            children.push(Child { key: None, node: self.0.part(value.get()) });
        }
        Ok(children)
    }
}

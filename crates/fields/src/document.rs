//! Following paths through one JSON document.

use crate::json::{Child, Node};
use crate::path::{Query, Step};
use crate::{Error, Path};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;
use std::{fmt, ptr};

/// A JSON document, checked once and shared by all the paths that read it.
pub struct Document<'a> {
    root: Node<'a>,
    children: Vec<Child<'a>>,
    /// Built for the first path that is not plain.
    tree: OnceLock<Value>,
}

impl<'a> Document<'a> {
    /// How deep a document may nest for a path with a filter, a slice, a union or `..`.
    pub const MAX_DEPTH: usize = 128;

    /// Accepts one JSON value of any type, in UTF-8.
    pub fn parse(json: &'a [u8]) -> Result<Self, Error> {
        let (root, children) = Node::root(json)?;
        Ok(Self { root, children, tree: OnceLock::new() })
    }

    /// The one string or integer at `path`, so that `42` and `"42"` give the same text. `None` if
    /// it is absent or null.
    pub fn text(&self, path: &Path) -> Result<Option<Cow<'a, str>>, Error> {
        let mut texts = self.texts(path)?;
        texts.dedup();
        match texts.len() {
            0 | 1 => Ok(texts.pop()),
            _ => Err(Error::SeveralValues { path: path.to_string() }),
        }
    }

    /// Every string or integer at `path`, in the document's order. Nulls are left out.
    pub fn texts(&self, path: &Path) -> Result<Vec<Cow<'a, str>>, Error> {
        let nodes = self.select(path)?;
        nodes.into_iter().filter_map(|node| node.text(path.as_str()).transpose()).collect()
    }

    /// One of a document's values, as a document of its own.
    pub(crate) fn at(root: Node<'a>) -> Result<Self, Error> {
        Ok(Self { root, children: root.children()?, tree: OnceLock::new() })
    }

    /// The values at `path`, each once, in the document's order.
    pub(crate) fn select(&self, path: &Path) -> Result<Vec<Node<'a>>, Error> {
        let mut found = Vec::new();
        match &path.query {
            Query::Plain(steps) if steps.is_empty() => found.push(self.root),
            Query::Plain(steps) => follow(&self.children, steps, path, &mut found)?,
            Query::General(query) => {
                let tree = self.tree(path)?;
                let mut wanted = query.query(tree).into_iter().map(ptr::from_ref).collect();
                locate(self.root, tree, &mut wanted, &mut found)?;
            }
        }
        Ok(found)
    }

    fn tree(&self, path: &Path) -> Result<&Value, Error> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        let tree = build_tree(self.root, 0, path)?;
        Ok(self.tree.get_or_init(|| tree))
    }
}

impl fmt::Debug for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").finish_non_exhaustive()
    }
}

fn follow<'a>(
    children: &[Child<'a>],
    steps: &[Step],
    path: &Path,
    found: &mut Vec<Node<'a>>,
) -> Result<(), Error> {
    let (step, rest) = steps.split_first().expect("callers stop at the last step");
    let matching = children.iter().enumerate().filter(|(at, child)| match step {
        Step::Name(name) => child.key.as_deref() == Some(name),
        Step::Index(index) => child.key.is_none() && at == index,
        Step::Wildcard => true,
    });
    for (earlier, (_, child)) in matching.enumerate() {
        if earlier > 0 && *step != Step::Wildcard {
            return Err(Error::DuplicateKey { path: path.to_string() });
        }
        match rest {
            [] => found.push(child.node),
            _ => follow(&child.node.children()?, rest, path, found)?,
        }
    }
    Ok(())
}

/// `serde_json` alone would keep the last of two equal keys, and hide the first from the query.
fn build_tree(node: Node<'_>, depth: usize, path: &Path) -> Result<Value, Error> {
    if !node.is_container() {
        return node.parse();
    }
    if depth == Document::MAX_DEPTH {
        return Err(Error::TooDeep);
    }
    let (mut members, mut elements) = (Map::new(), Vec::new());
    for Child { key, node } in node.children()? {
        let value = build_tree(node, depth + 1, path)?;
        match key {
            None => elements.push(value),
            Some(key) if members.contains_key(&*key) => {
                return Err(Error::DuplicateKey { path: path.to_string() });
            }
            Some(key) => _ = members.insert(key.into_owned(), value),
        }
    }
    Ok(if node.raw.starts_with('{') { members.into() } else { elements.into() })
}

/// Walks the text beside its tree, to find the text of each value that a query chose.
fn locate<'a>(
    node: Node<'a>,
    value: &Value,
    wanted: &mut HashSet<*const Value>,
    found: &mut Vec<Node<'a>>,
) -> Result<(), Error> {
    if wanted.remove(&ptr::from_ref(value)) {
        found.push(node);
    }
    if !wanted.is_empty() {
        for (at, Child { key, node }) in node.children()?.into_iter().enumerate() {
            locate(node, key.map_or_else(|| &value[at], |key| &value[&*key]), wanted, found)?;
        }
    }
    Ok(())
}

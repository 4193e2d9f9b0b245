//! The RFC 6962 tree whose leaves are the records' hashes, in feed order.
//!
//! The feed holds the leaves already, so only the roots of large subtrees are kept in rows. Those
//! rows save work and prove nothing: whatever is built from them is checked against a signed root.

use shredlog_journal::{FeedCursor, Record};
use shredlog_scopes::{Error, rows};
use shredlog_store::{Bytes, Key, View, row};
use std::cell::RefCell;
use std::sync::Arc;
use tlog_tiles::{Hash, HashReader};

const NODE_TAG: u8 = b'n';
/// Subtrees of 256 records and more are kept.
const KEPT_FROM_LEVEL: u8 = 8;

/// The subtree of `1 << level` records that has `number` such subtrees before it.
#[derive(Clone, Copy)]
struct Node {
    level: u8,
    number: u64,
}

impl Node {
    fn key(self) -> Option<Key> {
        let key = || rows::key(NODE_TAG, &[&[self.level], &self.number.to_be_bytes()]);
        (self.level >= KEPT_FROM_LEVEL).then(key)
    }

    fn row(self, hash: Hash) -> Option<(Key, Bytes)> {
        Some((self.key()?, row::encode(&hash.0)))
    }
}

/// Hashes in the order that one computation of `tlog_tiles` asks for them.
struct Answers<'a>(&'a [Hash]);

impl HashReader for Answers<'_> {
    fn read_hashes(&self, _: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        Ok(self.0.to_vec())
    }
}

/// Notes what a computation asks for, since it cannot wait for a store.
#[derive(Default)]
struct Questions(RefCell<Vec<u64>>);

impl HashReader for Questions {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        self.0.replace(indexes.to_vec());
        Ok(vec![Hash::default(); indexes.len()])
    }
}

fn node_at(index: u64) -> Node {
    let (level, number) = tlog_tiles::split_stored_hash_index(index);
    Node { level, number }
}

/// The roots of the largest whole subtrees, which is all that it takes to go on.
#[derive(Clone, Default)]
pub(crate) struct Frontier {
    pub(crate) size: u64,
    roots: Vec<Hash>,
}

impl Frontier {
    /// Adds a leaf, and gives `keep` the row of each subtree that it completes.
    pub(crate) fn push(&mut self, record: &Record, keep: &mut impl Extend<(Key, Bytes)>) {
        let mut hash = tlog_tiles::record_hash(record.hash());
        for level in 1..=self.size.trailing_ones() as u8 {
            hash = tlog_tiles::node_hash(self.roots.pop().expect("one for each set bit"), hash);
            keep.extend(Node { level, number: self.size >> level }.row(hash));
        }
        self.roots.push(hash);
        self.size += 1;
    }

    pub(crate) fn root(&self) -> Hash {
        tlog_tiles::tree_hash(self.size, &Answers(&self.roots)).expect("it has every answer")
    }

    /// The rows from which it can be had again.
    pub(crate) fn rows(&self) -> Vec<(Key, Bytes)> {
        let nodes = Self::nodes(self.size).into_iter().zip(&self.roots);
        nodes.filter_map(|(node, hash)| node.row(*hash)).collect()
    }

    fn nodes(size: u64) -> Vec<Node> {
        tlog_tiles::sub_tree_index(0, size, Vec::new()).into_iter().map(node_at).collect()
    }
}

/// Where the roots of subtrees come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// The rows, and the feed for what they lack.
    Rows,
    /// The feed alone.
    Feed,
}

pub(crate) struct Tree<'a> {
    pub(crate) view: &'a Arc<dyn View>,
    pub(crate) source: Source,
}

/// Reads the records after the first `skipped`, as far as `end`.
pub(crate) struct Leaves {
    cursor: FeedCursor,
    left: u64,
}

impl Leaves {
    pub(crate) fn new(view: &Arc<dyn View>, skipped: u64, end: u64) -> Self {
        let cursor = FeedCursor::new(view.clone()).without_hash_checks().reading_ahead();
        let cursor = cursor.from(skipped + 1);
        Self { cursor, left: end - skipped }
    }

    /// Empty at the end. Hashes are not checked.
    pub(crate) async fn next_page(&mut self) -> Result<Vec<Record>, Error> {
        if self.left == 0 {
            return Ok(Vec::new());
        }
        let mut page = self.cursor.next_page().await?;
        if page.is_empty() {
            return Err(Error::Unsound("the feed became shorter while it was read".into()));
        }
        page.truncate(usize::try_from(self.left).unwrap_or(usize::MAX));
        self.left -= page.len() as u64;
        Ok(page)
    }
}

impl Tree<'_> {
    /// The tree over the first `size` records.
    pub(crate) async fn frontier(&self, size: u64) -> Result<Frontier, Error> {
        Ok(Frontier { size, roots: self.hashes(Frontier::nodes(size)).await? })
    }

    /// RFC 6962's audit path for the leaf at `index`, which is below `size`.
    pub(crate) async fn inclusion(&self, size: u64, index: u64) -> Result<Vec<Hash>, Error> {
        let (questions, valid) = (Questions::default(), "the leaf is in the tree");
        tlog_tiles::prove_record(size, index, &questions).expect(valid);
        let answers = self.answer(questions).await?;
        Ok(tlog_tiles::prove_record(size, index, &Answers(&answers)).expect(valid))
    }

    /// RFC 6962's consistency proof, for `old` from 1 to `size`.
    pub(crate) async fn consistency(&self, size: u64, old: u64) -> Result<Vec<Hash>, Error> {
        let (questions, valid) = (Questions::default(), "the old tree is not the larger");
        tlog_tiles::prove_tree(size, old, &questions).expect(valid);
        let answers = self.answer(questions).await?;
        Ok(tlog_tiles::prove_tree(size, old, &Answers(&answers)).expect(valid))
    }

    async fn answer(&self, questions: Questions) -> Result<Vec<Hash>, Error> {
        self.hashes(questions.0.into_inner().into_iter().map(node_at).collect()).await
    }

    async fn hashes(&self, nodes: Vec<Node>) -> Result<Vec<Hash>, Error> {
        let key = |node: &Node| node.key().filter(|_| self.source == Source::Rows);
        let keys: Vec<Key> = nodes.iter().filter_map(key).collect();
        let (mut rows, mut hashes) = (self.view.get(&keys).await?.into_iter(), Vec::new());
        for node in nodes {
            let stored = key(&node).and_then(|_| rows.next().flatten());
            hashes.push(match stored.and_then(|it| row::decode("a subtree's root", &it).ok()) {
                Some(hash) => Hash(hash),
                None => self.compute(node).await?,
            });
        }
        Ok(hashes)
    }

    async fn compute(&self, Node { level, number }: Node) -> Result<Hash, Error> {
        let mut leaves = Leaves::new(self.view, number << level, (number + 1) << level);
        let mut subtree = Frontier::default();
        while let page @ [_, ..] = &leaves.next_page().await?[..] {
            page.iter().for_each(|record| subtree.push(record, &mut Vec::new()));
        }
        Ok(subtree.root())
    }
}

//! Numbered strings that no data can imitate. Each starts with 128 random bits, which are drawn
//! once in a process and never stored or returned.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

const DIGITS: usize = 10;

static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
});

pub(super) fn new(number: usize) -> String {
    format!("{}{number:0DIGITS$}", *PREFIX)
}

/// The number of the token that `text` is.
pub(super) fn number(text: &str) -> Option<usize> {
    text.strip_prefix(&*PREFIX)?.parse().ok()
}

/// Where each token in `text` is, and its number.
pub(super) fn all(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    text.match_indices(&*PREFIX).filter_map(|(start, prefix)| {
        let range = start..start + prefix.len() + DIGITS;
        Some((range.clone(), number(text.get(range)?)?))
    })
}

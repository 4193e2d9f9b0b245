//! Spreading a page's computing over the cores.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::LazyLock;

/// Not rayon's global pool, where an application's long jobs would hold up reads and erasures.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().thread_name(|_| "shredlog".into()).build().ok());

/// Does `work` for each item, in order, and blocks meanwhile. No thread is woken for fewer than `least`.
pub(crate) fn map<I: Send, T: Send>(
    items: Vec<I>,
    least: usize,
    work: impl Fn(I) -> T + Send + Sync,
) -> Vec<T> {
    match (items.len() >= 2 * least).then(|| POOL.as_ref()).flatten() {
        Some(pool) => {
            pool.install(|| items.into_par_iter().with_min_len(least).map(work).collect())
        }
        None => items.into_iter().map(work).collect(),
    }
}

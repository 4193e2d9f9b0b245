//! What committers remember of the rows that they have read and written.

use crate::Key;
use bytes::Bytes;
use quick_cache::sync::Cache;
use quick_cache::{Equivalent, Weighter};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a remembered row takes beside its bytes.
const ROW_OVERHEAD: usize = 256;

/// Bounded memory for the rows that any number of committers remember. Clones share it.
#[derive(Clone)]
pub struct Guesses(Arc<Shared>);

struct Shared {
    rows: Cache<(u64, Key), Option<Bytes>, RowWeight>,
    committers: AtomicU64,
}

#[derive(Clone)]
struct RowWeight;

impl Weighter<(u64, Key), Option<Bytes>> for RowWeight {
    fn weight(&self, (_, key): &(u64, Key), value: &Option<Bytes>) -> u64 {
        (ROW_OVERHEAD + key.len() + value.as_ref().map_or(0, Bytes::len)) as u64
    }
}

impl Guesses {
    /// Room for about `len` bytes.
    pub fn with_len(len: usize) -> Self {
        let rows = Cache::with_weighter(len / ROW_OVERHEAD, len as u64, RowWeight);
        Self(Arc::new(Shared { rows, committers: 0.into() }))
    }

    /// A part that nobody else sees.
    pub fn share(&self) -> OwnGuesses {
        OwnGuesses { committer: self.0.committers.fetch_add(1, Relaxed), shared: self.clone() }
    }
}

impl Default for Guesses {
    /// 16 MiB, which holds what appends to about 15,000 streams read.
    fn default() -> Self {
        Self::with_len(16 << 20)
    }
}

impl fmt::Debug for Guesses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guesses").field("rows", &self.0.rows.len()).finish()
    }
}

/// One user's part of [`Guesses`]. A row that is remembered as absent has the value `None`.
#[derive(Debug)]
pub struct OwnGuesses {
    shared: Guesses,
    committer: u64,
}

#[derive(Hash)]
struct Lookup<'a>(u64, &'a Key);

impl Equivalent<(u64, Key)> for Lookup<'_> {
    fn equivalent(&self, (committer, key): &(u64, Key)) -> bool {
        (self.0, self.1) == (*committer, key)
    }
}

impl OwnGuesses {
    pub(crate) fn has(&self, key: &Key) -> bool {
        self.shared.0.rows.contains_key(&Lookup(self.committer, key))
    }

    /// The row, if it is still remembered.
    pub fn get(&self, key: &Key) -> Option<Option<Bytes>> {
        self.shared.0.rows.get(&Lookup(self.committer, key))
    }

    /// Remembers the row, or at least forgets its earlier value.
    pub fn insert(&self, key: Key, value: Option<Bytes>) {
        self.shared.0.rows.insert((self.committer, key), value);
    }

    pub(crate) fn remove(&self, key: &Key) {
        self.shared.0.rows.remove(&Lookup(self.committer, key));
    }
}

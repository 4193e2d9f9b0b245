//! What this process has lately put into the ledger, which saves reading it back.

use foldhash::HashMap;
use shredlog_journal::{Hash, Record};
use shredlog_keyring::Mark;
use std::sync::{Mutex, MutexGuard, PoisonError};

const MAX_LINKS: usize = 2048;

/// Links of the ledger's chain. A hash covers the one before it, so no restore makes a link untrue.
#[derive(Debug, Default)]
pub(crate) struct Recent(Mutex<HashMap<Hash, Hash>>);

impl Recent {
    pub(crate) fn note(&self, records: &[Record]) {
        let (mut previous, newest) = (self.previous(), records.iter().rev().take(MAX_LINKS));
        if previous.len() + newest.len() > MAX_LINKS {
            previous.clear();
        }
        previous.extend(newest.map(|record| (*record.hash(), *record.previous_hash())));
    }

    /// Whether the links show that a ledger which has `end` also has `mark`.
    pub(crate) fn leads_from(&self, mark: Mark, end: Mark) -> bool {
        let previous = self.previous();
        (mark.seq..end.seq).try_fold(&end.hash, |hash, _| previous.get(hash)) == Some(&mark.hash)
    }

    fn previous(&self) -> MutexGuard<'_, HashMap<Hash, Hash>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

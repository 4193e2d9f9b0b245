//! What an exclusive store knows of its own rows, which saves most lookups of a commit's checks.

use shredlog_store::{Batch, Guesses, OwnGuesses};
use shredlog_tenancy::TenantName;
use std::collections::HashMap;

const MEMORY_LEN: usize = 8 << 20;

/// Rows as they are stored. That holds only while every commit to the file is noted here, in order.
pub(crate) struct KnownRows {
    memory: Guesses,
    tenants: HashMap<TenantName, OwnGuesses>,
}

impl Default for KnownRows {
    fn default() -> Self {
        Self { memory: Guesses::with_len(MEMORY_LEN), tenants: HashMap::new() }
    }
}

impl KnownRows {
    pub(crate) fn of(&mut self, tenant: &TenantName) -> &OwnGuesses {
        self.tenants.entry(tenant.clone()).or_insert_with(|| self.memory.share())
    }
}

/// Notes what a commit wrote.
pub(crate) fn note_writes(known: &OwnGuesses, batch: &Batch, first_position: u64) {
    for write in &batch.writes {
        known.insert(write.key.clone(), write.change.value_at(first_position));
    }
}

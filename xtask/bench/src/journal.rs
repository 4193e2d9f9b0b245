//! shredlog's journal by itself, on the same store as the facade.

use crate::work::{PAYLOAD, RUNTIME, System, Turns, in_task, scratch};
use anyhow::{Result, ensure};
use shredlog::{Expect, StreamId, TenantName};
use shredlog_journal::{Appends, Direction, Journal};
use shredlog_redb::{Access, RedbStore};
use std::sync::Arc;
use tempfile::TempDir;

pub struct BareJournal {
    journal: Journal,
    folder: TempDir,
}

/// As long as the facade's ids, and as scattered.
fn stream(number: usize) -> StreamId {
    let scattered = (number as u32).wrapping_mul(0x9e37_79b9).to_be_bytes();
    StreamId::new([scattered; 5].as_flattened()).expect("20 bytes")
}

impl BareJournal {
    pub fn open() -> Result<Box<dyn System>> {
        let folder = scratch()?;
        let store = RedbStore::open_or_create(folder.path().join("log.redb"), Access::Exclusive);
        let journal = Journal::new(Arc::new(RUNTIME.block_on(store)?), TenantName::new("bench")?);
        Ok(Box::new(Self { journal, folder }))
    }
}

impl System for BareJournal {
    fn append(&self, writers: usize, records: usize, turns: Arc<Turns>) -> Result<()> {
        let journal = self.journal.clone();
        turns.in_tasks(writers, move |number| {
            let (journal, drafts) = (journal.clone(), std::iter::repeat_n(&*PAYLOAD, records));
            let appends = Appends::new().add(stream(number), Expect::Any, drafts);
            async move { Ok(journal.append(appends).await.map(drop)?) }
        })
    }

    fn fill(&self, scopes: usize, records: usize) -> Result<()> {
        self.append(64, records, Turns::once_each(0..scopes))
    }

    fn read(&self, scopes: usize) -> Result<usize> {
        let journal = self.journal.clone();
        in_task(async move {
            let mut read = 0;
            for number in 0..scopes {
                let mut cursor = journal.read(stream(number), Direction::Forward).await?;
                while let page @ [_, ..] = &cursor.next_page().await?[..] {
                    ensure!(page.iter().all(|record| record.body() == PAYLOAD.as_bytes()));
                    read += page.len();
                }
            }
            Ok(read)
        })
    }

    fn verify(&self, _scopes: usize) -> Result<()> {
        ensure!(RUNTIME.block_on(self.journal.verify())?.is_intact());
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<TempDir> {
        Ok(self.folder)
    }
}

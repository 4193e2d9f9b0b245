//! agentplane's sealed journal. One run is one scope, and its ring is in memory unless it is Vault.

use crate::rows::Backend;
use crate::work::{PAYLOAD, RUNTIME, System, Turns, in_task, scratch};
use agentplane::blob::{BlobStore, OpenDalBlobs};
use agentplane::core::{Digest, RunId, TenantId};
use agentplane::journal::{Append, JournalStore, RecordKind};
use agentplane::keyring::{EncryptedBlobs, KeyRing, SealedJournal, VaultTransit, scope};
use agentplane::store::{PostgresStore, RedbStore};
use agentplane::testkit::MemoryKeyRing;
use anyhow::{Context, Result, ensure};
use shredlog_test_servers::{Postgres, Vault};
use std::any::Any;
use std::sync::Arc;
use tempfile::TempDir;

pub struct Agentplane {
    store: Arc<dyn JournalStore>,
    sealed: Arc<SealedJournal>,
    runs: Arc<[RunId]>,
    blobs: EncryptedBlobs,
    last_blob: Option<Digest>,
    folder: TempDir,
    _server: Box<dyn Any>,
}

impl Agentplane {
    pub fn open(backend: Backend, scopes: usize) -> Result<Box<dyn System>> {
        let (folder, _context) = (scratch()?, RUNTIME.enter());
        let runs: Arc<[RunId]> = (0..scopes).map(|_| RunId::generate()).collect();
        let mut _server: Box<dyn Any> = Box::new(());
        let mut ring: Arc<dyn KeyRing> = Arc::new(MemoryKeyRing::new());
        let mut store: Arc<dyn JournalStore> =
            Arc::new(RedbStore::open(folder.path().join("journal.redb"))?);
        match backend {
            Backend::Embedded => {}
            Backend::Postgres => {
                let server = Postgres::start()?;
                // Its default pool has only two connections for each core.
                let (url, pool) = (server.url(), Some(64));
                store = Arc::new(RUNTIME.block_on(PostgresStore::connect_sized(&url, pool))?);
                _server = Box::new(server);
            }
            Backend::Vault => {
                let server = Vault::start()?;
                RUNTIME.block_on(create_transit_keys(&server, &runs))?;
                ring = Arc::new(VaultTransit::new(server.address(), "transit", server.token())?);
                _server = Box::new(server);
            }
        }
        let files = opendal::services::Fs::default().root(&folder.path().to_string_lossy());
        let files = Arc::new(OpenDalBlobs::new(opendal::Operator::new(files)?, "blobs"));
        let blobs = EncryptedBlobs::new(files, ring.clone(), "default/subject");
        let sealed = SealedJournal::wrap(store.clone(), ring, TenantId::default());
        Ok(Box::new(Self { store, sealed, runs, blobs, last_blob: None, folder, _server }))
    }
}

/// agentplane leaves this to the operator.
async fn create_transit_keys(server: &Vault, runs: &[RunId]) -> Result<()> {
    let http = reqwest::Client::new();
    for run in runs {
        let name = VaultTransit::key_name(&scope(&TenantId::default(), &run.to_string()));
        let request = http.post(format!("{}/v1/transit/keys/{name}", server.address()));
        request.header("X-Vault-Token", server.token()).send().await?.error_for_status()?;
    }
    Ok(())
}

impl System for Agentplane {
    fn append(&self, writers: usize, records: usize, turns: Arc<Turns>) -> Result<()> {
        let (sealed, runs) = (self.sealed.clone(), self.runs.clone());
        turns.in_tasks(writers, move |number| {
            let note = |_| Append::new(runs[number], RecordKind::Note { text: PAYLOAD.clone() });
            let (sealed, notes) = (sealed.clone(), (0..records).map(note).collect());
            // A run without a lease accepts any epoch.
            async move { Ok(sealed.append(1, notes).await.map(drop)?) }
        })
    }

    fn fill(&self, scopes: usize, records: usize) -> Result<()> {
        self.append(1, records, Turns::once_each(0..scopes))
    }

    fn read(&self, scopes: usize) -> Result<usize> {
        let (sealed, runs) = (self.sealed.clone(), self.runs.clone());
        in_task(async move {
            let mut opened = 0;
            for &run in &runs[..scopes] {
                for record in sealed.read(run, 1).await? {
                    ensure!(
                        matches!(record.kind(), RecordKind::Note { text } if *text == *PAYLOAD)
                    );
                    opened += 1;
                }
            }
            Ok(opened)
        })
    }

    /// On the bare store, since the sealed journal would open every payload too.
    fn verify(&self, scopes: usize) -> Result<()> {
        let (store, runs) = (self.store.clone(), self.runs.clone());
        in_task(async move {
            for &run in &runs[..scopes] {
                store.verify(run).await?;
            }
            Ok(())
        })
    }

    fn put_blob(&mut self, content: &[u8]) -> Result<()> {
        self.last_blob = Some(RUNTIME.block_on(self.blobs.put(content))?);
        Ok(())
    }

    fn get_blob(&self) -> Result<usize> {
        Ok(RUNTIME.block_on(self.blobs.get(self.last_blob.context("no blob")?))?.len())
    }

    fn close(self: Box<Self>) -> Result<TempDir> {
        Ok(self.folder)
    }
}

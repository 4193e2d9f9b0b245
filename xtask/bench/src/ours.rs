//! shredlog, through its facade. Every call names its scope afresh, as a server's handler would.

use crate::rows::Backend;
use crate::work::{PAYLOAD, RUNTIME, System, Turns, in_task, scratch};
use anyhow::{Context, Result, ensure};
use shredlog::{
    Actor, BlobAddress, Builder, Draft, Expect, Marks, Scope, Shredlog, Stream, Tenant,
};
use shredlog_test_servers::{Postgres, Vault};
use shredlog_vault::VaultConfig;
use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use tempfile::TempDir;

#[derive(Clone)]
pub enum Sealing {
    Whole,
    /// A field of each record is sealed under a second scope.
    Marked(Marks),
    Clear,
}

pub struct Ours {
    builder: Builder,
    log: Shredlog,
    tenant: Tenant,
    last_blob: Option<BlobAddress>,
    sealing: Sealing,
    folder: TempDir,
    _server: Box<dyn Any>,
}

fn scope(number: usize) -> Scope {
    Scope::subject(number).expect("a number is a name")
}

fn stream(tenant: &Tenant, number: usize) -> Stream {
    tenant.raw_stream(&scope(number), "main")
}

/// JSON as long as the plain payload. Its `name` is the other party's, who differs for each scope.
fn with_a_party(number: usize) -> String {
    let start = format!(r#"{{"to":"party-{number}","name":"Robert Baker","text":""#);
    format!(r#"{start}{}"}}"#, &PAYLOAD[start.len() + 2..])
}

fn open(builder: &Builder) -> Result<(Shredlog, Tenant)> {
    RUNTIME.block_on(async {
        let log = builder.clone().open_or_create().await?;
        Ok((log.clone(), log.tenant("bench").await?))
    })
}

impl Ours {
    pub fn open(backend: Backend, is_exclusive: bool, sealing: Sealing) -> Result<Box<dyn System>> {
        let folder = scratch()?;
        let builder = Shredlog::builder().exclusive(is_exclusive);
        let builder = builder.data(folder.path().join("data")).keys(folder.path().join("keys"));
        let (builder, _server): (_, Box<dyn Any>) = match backend {
            Backend::Embedded => (builder, Box::new(())),
            Backend::Postgres => {
                let server = Postgres::start()?;
                (builder.data(server.url() + "?prepare=true"), Box::new(server))
            }
            Backend::Vault => {
                let server = Vault::start()?;
                let config: VaultConfig = format!("vault+{}", server.address()).parse()?;
                let vault = shredlog_vault::Vault::new(config.token(server.token()))?;
                let (ring, register) = (Arc::new(vault.ring()), Arc::new(vault.register()));
                (builder.ring_and_register(ring, register), Box::new(server))
            }
        };
        let (log, tenant) = open(&builder)?;
        Ok(Box::new(Self { builder, log, tenant, last_blob: None, sealing, folder, _server }))
    }
}

impl System for Ours {
    fn append(&self, writers: usize, records: usize, turns: Arc<Turns>) -> Result<()> {
        let (tenant, sealing) = (self.tenant.clone(), self.sealing.clone());
        turns.in_tasks(writers, move |number| {
            let (stream, plain) = (stream(&tenant, number), Cow::from(PAYLOAD.as_str()));
            let (stream, payload) = match &sealing {
                Sealing::Whole => (stream, plain),
                Sealing::Marked(marks) => {
                    (stream.marks(marks.clone()), with_a_party(number).into())
                }
                Sealing::Clear => (stream.clear(), plain),
            };
            async move {
                let drafts = (0..records).map(|_| Draft::from(&*payload));
                Ok(stream.append(Expect::Any, drafts).await.map(drop)?)
            }
        })
    }

    fn fill(&self, scopes: usize, records: usize) -> Result<()> {
        self.append(64, records, Turns::once_each(0..scopes))
    }

    fn read(&self, scopes: usize) -> Result<usize> {
        let (tenant, is_marked) = (self.tenant.clone(), matches!(self.sealing, Sealing::Marked(_)));
        in_task(async move {
            let mut opened = 0;
            for number in 0..scopes {
                let payload = if is_marked { with_a_party(number) } else { PAYLOAD.clone() };
                for record in stream(&tenant, number).read().to_vec().await? {
                    ensure!(*record.data == *payload.as_bytes());
                    opened += 1;
                }
            }
            Ok(opened)
        })
    }

    fn verify(&self, _scopes: usize) -> Result<()> {
        Ok(RUNTIME.block_on(self.tenant.verify()).map(drop)?)
    }

    fn erase(&self, scopes: Range<usize>) -> Result<()> {
        let erasure = self.tenant.erasure(scopes.map(scope), Actor::asserted("bench"), "a test");
        Ok(RUNTIME.block_on(erasure.run()).map(drop)?)
    }

    fn put_blob(&mut self, content: &[u8]) -> Result<()> {
        self.last_blob =
            Some(RUNTIME.block_on(self.tenant.blobs().put(&scope(0), content))?.address);
        Ok(())
    }

    fn get_blob(&self) -> Result<usize> {
        let (blobs, address) = (self.tenant.blobs(), self.last_blob.context("no blob")?);
        Ok(RUNTIME.block_on(async { blobs.get(&scope(0), address).await?.to_vec().await })?.len())
    }

    fn cool(&mut self) -> Result<()> {
        RUNTIME.block_on(self.log.clone().close())?;
        (self.log, self.tenant) = open(&self.builder)?;
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<TempDir> {
        RUNTIME.block_on(self.log.close())?;
        Ok(self.folder)
    }
}

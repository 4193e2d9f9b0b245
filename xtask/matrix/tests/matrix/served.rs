//! The adapters that talk to a server. Each server is started by the first case that needs it.

use crate::relay::Route;
use shredlog_conformance::{Backend, BoxError, Fixture, async_trait};
use shredlog_keyring::{KeyRing, Register};
use shredlog_objects::S3Objects;
use shredlog_postgres::Connector;
use shredlog_store::{Objects, Store};
use shredlog_test_servers::{Minio, PgBouncer, Postgres, postgres_for_tests, vault_for_tests};
use shredlog_vault::{Vault, VaultConfig};
use std::sync::{Arc, LazyLock};

pub(crate) fn postgres() -> Backend<dyn Store> {
    Backend::new(|| async { Schema::at(&postgres_for_tests()?).await })
}

pub(crate) fn postgres_with_prepared_statements() -> Backend<dyn Store> {
    Backend::new(|| async {
        let url = postgres_for_tests()?;
        Schema::at(&format!("{url}{}prepare=true", if url.contains('?') { '&' } else { '?' })).await
    })
}

pub(crate) fn postgres_behind_pgbouncer() -> Backend<dyn Store> {
    static SERVERS: LazyLock<Result<(PgBouncer, Postgres), String>> = LazyLock::new(|| {
        let servers = Postgres::start().and_then(|it| Ok((PgBouncer::start(&it)?, it)));
        servers.map_err(|error| format!("{error:#}"))
    });
    Backend::new(|| async { Schema::at(&SERVERS.as_ref().map_err(String::clone)?.0.url()).await })
}

pub(crate) fn vault_ring() -> Backend<dyn KeyRing> {
    Backend::new(InVault::new)
}

pub(crate) fn vault_register() -> Backend<dyn Register> {
    Backend::new(InVault::new)
}

pub(crate) fn s3() -> Backend<dyn Objects> {
    static SERVER: LazyLock<Result<Minio, String>> =
        LazyLock::new(|| Minio::start().map_err(|error| format!("{error:#}")));
    Backend::new(|| async {
        let server = SERVER.as_ref().map_err(String::clone)?;
        Ok(Bucket { route: Route::to(&server.url("conformance")).await?, server })
    })
}

struct Bucket {
    route: Route,
    server: &'static Minio,
}

#[async_trait]
impl Fixture<dyn Objects> for Bucket {
    async fn open(&self) -> Result<Arc<dyn Objects>, BoxError> {
        Ok(Arc::new(S3Objects::from_url_and(&self.route.url, self.server.credentials())?))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.route.set_down(down)
    }
}

struct Schema {
    route: Route,
    name: String,
}

impl Schema {
    async fn at(url: &str) -> Result<Self, BoxError> {
        let name = format!("conformance_{:016x}", rand::random::<u64>());
        Ok(Self { route: Route::to(url).await?, name })
    }
}

#[async_trait]
impl Fixture<dyn Store> for Schema {
    async fn open(&self) -> Result<Arc<dyn Store>, BoxError> {
        let connector = Connector::from_url(&self.route.url)?.schema(&self.name);
        Ok(Arc::new(connector.open_or_create().await?))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.route.set_down(down)
    }
}

/// All cases share Vault's mounts, and are kept apart by their random tenants.
struct InVault {
    route: Route,
    token: &'static str,
}

impl InVault {
    async fn new() -> Result<Self, BoxError> {
        let server = vault_for_tests()?;
        Ok(Self { route: Route::to(server.address()).await?, token: server.token() })
    }

    fn client(&self) -> Result<Vault, BoxError> {
        let config: VaultConfig = format!("vault+{}", self.route.url).parse()?;
        Ok(Vault::new(config.token(self.token))?)
    }
}

#[async_trait]
impl Fixture<dyn KeyRing> for InVault {
    async fn open(&self) -> Result<Arc<dyn KeyRing>, BoxError> {
        Ok(Arc::new(self.client()?.ring()))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.route.set_down(down)
    }
}

#[async_trait]
impl Fixture<dyn Register> for InVault {
    async fn open(&self) -> Result<Arc<dyn Register>, BoxError> {
        Ok(Arc::new(self.client()?.register()))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.route.set_down(down)
    }
}

//! CNF-1: a crate outside the workspace runs the kit with one call.

use shredlog_conformance::{Backend, BoxError, Fixture, Suite, async_trait};
use shredlog_sqlite_example::SqliteStore;
use shredlog_store::Store;
use std::process::ExitCode;
use std::sync::Arc;
use tempfile::TempDir;

struct Folder(TempDir);

#[async_trait]
impl Fixture<dyn Store> for Folder {
    async fn open(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(SqliteStore::open(&self.0.path().join("data.sqlite")).await?))
    }
}

fn main() -> ExitCode {
    let sqlite = Backend::new(|| async { Ok(Folder(TempDir::new()?)) });
    Suite::new()
        .store("sqlite", sqlite.clone())
        .ring("sqlite", sqlite.as_ring())
        .register("sqlite", sqlite.as_register())
        .lifecycle("sqlite", sqlite.clone(), sqlite.as_ring(), sqlite.as_register())
        .main()
}

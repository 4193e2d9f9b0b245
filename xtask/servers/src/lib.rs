#![doc = include_str!("../README.md")]

mod folder;
mod minio;
mod pgbouncer;
mod postgres;
mod process;
mod program;
mod site;
mod vault;

pub use minio::Minio;
pub use pgbouncer::PgBouncer;
pub use postgres::{Postgres, PostgresOptions};
pub use program::Program;
pub use site::{Instance, Site};
pub use vault::Vault;

use anyhow::{Context, Result, anyhow};
use std::env;
use std::sync::OnceLock;

/// The URL of a database that all tests of this process share: the user's own if
/// `SHREDLOG_TEST_POSTGRES_URL` is set, and otherwise one that is started on first use.
pub fn postgres_for_tests() -> Result<String> {
    static SERVER: OnceLock<Result<Postgres>> = OnceLock::new();
    env::var("SHREDLOG_TEST_POSTGRES_URL").or_else(|_| Ok(shared(&SERVER, Postgres::start)?.url()))
}

/// A Vault that all tests of this process share: the user's own if `SHREDLOG_TEST_VAULT_ADDR` is
/// set, and otherwise one that is started on first use.
pub fn vault_for_tests() -> Result<&'static Vault> {
    static SERVER: OnceLock<Result<Vault>> = OnceLock::new();
    shared(&SERVER, || match env::var("SHREDLOG_TEST_VAULT_ADDR") {
        Ok(address) => {
            let token = env::var("SHREDLOG_TEST_VAULT_TOKEN")
                .context("SHREDLOG_TEST_VAULT_ADDR needs SHREDLOG_TEST_VAULT_TOKEN beside it")?;
            Vault::existing(address, token)
        }
        Err(_) => Vault::start(),
    })
}

fn shared<T>(cell: &OnceLock<Result<T>>, start: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(start).as_ref().map_err(|error| anyhow!("{error:#}"))
}

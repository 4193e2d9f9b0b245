//! What is particular to Postgres. The conformance battery covers what every store must do.

mod commits;
mod opening;
mod outages;
mod passwords;
mod proxy;
mod standby;
mod storage;
mod tls;

use anyhow::Result;
use futures_util::future::try_join_all;
use shredlog_postgres::deadpool_postgres::{Manager, Pool};
use shredlog_postgres::{OpenError, PostgresStore};
use shredlog_store::{
    BackendError, Batch, Bytes, Change, Check, Direction, Limit, Outcome, Store, Write,
};
use shredlog_tenancy::TenantName;

fn shop() -> TenantName {
    TenantName::new("shop").unwrap()
}

fn put(key: impl Into<Bytes>, value: impl Into<Bytes>) -> Write {
    Write { key: key.into(), change: Change::Put(value.into()) }
}

fn absent(key: impl Into<Bytes>) -> Check {
    Check { key: key.into(), expected: None }
}

fn writes(writes: impl IntoIterator<Item = Write>) -> Batch {
    Batch { writes: writes.into_iter().collect(), ..Batch::default() }
}

async fn append(store: &PostgresStore) -> Result<Outcome, BackendError> {
    store.commit(&shop(), Batch { feed: vec!["entry".into()], ..Batch::default() }).await
}

async fn feed_len(store: &PostgresStore) -> Result<u64, BackendError> {
    store.latest(&shop()).feed_len().await
}

fn at(first_position: u64) -> Outcome {
    Outcome::Applied { first_position }
}

fn pool_of_one(url: &str) -> Result<Pool> {
    Ok(Pool::builder(Manager::new(url.parse()?, tokio_postgres::NoTls)).max_size(1).build()?)
}

#[track_caller]
fn backend_error<T: std::fmt::Debug>(opened: Result<T, OpenError>) -> BackendError {
    match opened {
        Err(OpenError::Backend(error)) => error,
        other => panic!("expected a backend's error, got {other:?}"),
    }
}

/// Has eight handles race for each of many absent keys, and checks that each key has one winner.
async fn race_for_absent_keys(url: &str) -> Result<()> {
    const KEYS: u8 = 40;
    let stores = try_join_all((0..8).map(|_| PostgresStore::open_or_create(url))).await?;
    let tenant = shop();
    for key in 0..KEYS {
        let claim = Batch {
            checks: vec![absent(vec![key])],
            writes: vec![put(vec![key], "taken")],
            feed: vec![vec![key].into()],
            ..Batch::default()
        };
        let claims = stores.iter().map(|store| store.commit(&tenant, claim.clone()));
        let mut outcomes = try_join_all(claims).await?;
        outcomes.retain(|outcome| *outcome != Outcome::Refused { failed: vec![0] });
        assert_eq!(outcomes, [at(u64::from(key) + 1)]);
    }
    let everything = 0..u64::MAX;
    let feed =
        stores[0].latest(&tenant).feed(&[everything], Direction::Forward, Limit::PAGE).await?;
    assert!(feed.iter().map(|entry| entry.value[0]).eq(0..KEYS));
    Ok(())
}

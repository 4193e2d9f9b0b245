//! How the server stores and finds rows.

use crate::{absent, append, pool_of_one, put, shop, writes};
use anyhow::Result;
use shredlog_postgres::PostgresStore;
use shredlog_postgres::deadpool_postgres::Pool;
use shredlog_store::Direction::{Backward, Forward};
use shredlog_store::{Batch, Bytes, Change, KeyRange, Limit, Store, Write};
use shredlog_tenancy::TenantName;
use shredlog_test_servers::Postgres;
use std::hash::{DefaultHasher, Hasher};

/// Bytes that do not compress.
fn noise(len: usize) -> Bytes {
    let mut hasher = DefaultHasher::new();
    let mut next = || {
        hasher.write_u8(0);
        hasher.finish() as u8
    };
    (0..len).map(|_| next()).collect()
}

fn delete(key: impl Into<Bytes>) -> Write {
    Write { key: key.into(), change: Change::Delete }
}

/// The total of a statistic over the store's tables, counting all that the pool's connection did.
async fn statistic(pool: &Pool, expression: &str) -> Result<i64> {
    let client = pool.get().await?;
    client.batch_execute("SELECT pg_stat_force_next_flush()").await?;
    let total = format!(
        "SELECT sum({expression})::bigint FROM pg_stat_user_tables
        JOIN pg_statio_user_tables USING (relid)"
    );
    Ok(client.query_one(&total, &[]).await?.get(0))
}

#[tokio::test]
async fn the_longest_key_fits_the_index_and_may_hold_nul() -> Result<()> {
    let server = Postgres::start()?;
    let store = PostgresStore::open_or_create(&server.url()).await?;
    let tenant = TenantName::new(&"é".repeat(TenantName::MAX_LEN / 2))?;
    let longest = store.capabilities().max_key_len;
    let keys = [vec![0; longest].into(), noise(longest), vec![u8::MAX; longest].into()];
    store.commit(&tenant, writes(keys.clone().map(|key| put(key, "\0")))).await?;

    let rows = store.latest(&tenant).scan(&KeyRange::prefix(b""), Forward, Limit::PAGE).await?;
    assert!(rows.iter().map(|row| &row.key).eq(&keys));
    assert!(rows.iter().all(|row| row.value == "\0"));
    Ok(())
}

#[tokio::test]
async fn ten_2_the_tenant_leads_every_index() -> Result<()> {
    let server = Postgres::start()?;
    PostgresStore::open_or_create(&server.url()).await?;
    let indexes = "SELECT substring(indexdef, '\\(.*\\)') FROM pg_indexes
        WHERE schemaname = 'shredlog' ORDER BY 1";
    assert_eq!(server.sql(indexes)?, "(tenant, \"position\")\n(tenant, key)");
    Ok(())
}

/// This is why an erasure in a stored ring is final only once its root is retired.
#[tokio::test]
async fn a_deleted_row_stays_in_the_write_ahead_log() -> Result<()> {
    let server = Postgres::start()?;
    let store = PostgresStore::open_or_create(&server.url()).await?;
    store.commit(&shop(), writes([put("key", "a wrapped key")])).await?;
    store.commit(&shop(), writes([delete("key")])).await?;
    server.sql("VACUUM FULL shredlog.rows")?;

    assert_eq!(store.latest(&shop()).get_one("key".into()).await?, None);
    let in_log = "SELECT count(*) > 0 FROM pg_ls_waldir()
        WHERE position('a wrapped key' IN pg_read_binary_file('pg_wal/' || name)) > 0";
    assert_eq!(server.sql(in_log)?, "t");
    Ok(())
}

#[tokio::test]
async fn plans_made_for_tiny_tables_visit_few_rows_of_large_ones() -> Result<()> {
    let server = Postgres::options().setting("autovacuum", "off").start()?;
    for statistics in ["SELECT", "VACUUM ANALYZE"] {
        server.sql("DROP SCHEMA IF EXISTS shredlog CASCADE")?;
        let pool = pool_of_one(&server.url())?;
        let store = PostgresStore::open_or_create_in(pool.clone()).await?;
        append(&store).await?;
        store.commit(&shop(), writes([put("a", "")])).await?;
        server.sql(statistics)?;
        for _ in 0..10 {
            use_every_statement(&store).await?;
        }

        let rows = (0..5000_u16).map(|number| put(number.to_be_bytes().to_vec(), ""));
        store.commit(&shop(), Batch { feed: vec![Bytes::new(); 5000], ..writes(rows) }).await?;
        let visited = || statistic(&pool, "seq_tup_read + idx_tup_fetch");
        let before = visited().await?;
        use_every_statement(&store).await?;
        let visited = visited().await? - before;
        assert!((8..50).contains(&visited), "{visited} rows after {statistics}");
    }
    Ok(())
}

async fn use_every_statement(store: &PostgresStore) -> Result<()> {
    let changes = writes([put("a", ""), delete("b")]);
    store.commit(&shop(), Batch { checks: vec![absent("c")], ..changes }).await?;
    let view = store.latest(&shop());
    view.get(&["a".into(), "b".into()]).await?;
    view.feed_len().await?;
    for direction in [Forward, Backward] {
        view.scan(&KeyRange::prefix(b""), direction, Limit::items(2)).await?;
        view.feed(&[1..2000, 3000..u64::MAX], direction, Limit::items(2)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn values_past_the_byte_limit_are_not_fetched() -> Result<()> {
    const LEN: usize = 256 << 10;
    let server = Postgres::options().setting("autovacuum", "off").start()?;
    let pool = pool_of_one(&server.url())?;
    let store = PostgresStore::open_or_create_in(pool.clone()).await?;
    let value = noise(LEN);
    let rows = writes((0..30).map(|key| put(vec![key], value.clone())));
    store.commit(&shop(), Batch { feed: vec![value; 30], ..rows }).await?;

    let pages = || statistic(&pool, "toast_blks_hit + toast_blks_read");
    let (view, limit) = (store.latest(&shop()), Limit { items: usize::MAX, bytes: LEN + 1 });
    for direction in [Forward, Backward] {
        let before = pages().await?;
        assert_eq!(view.scan(&KeyRange::prefix(b""), direction, limit).await?.len(), 2);
        assert_eq!(view.feed(&[1..10, 20..30], direction, limit).await?.len(), 2);
        let values_fetched = (pages().await? - before) as usize * 8192 / LEN;
        assert_eq!(values_fetched, 4);
    }
    Ok(())
}

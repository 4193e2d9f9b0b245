use crate::proxy::Proxy;
use crate::{absent, append, at, feed_len, put, race_for_absent_keys, shop};
use anyhow::Result;
use shredlog_postgres::PostgresStore;
use shredlog_store::BackendErrorKind::OutcomeUnknown;
use shredlog_store::{Batch, Change, Direction, KeyRange, Limit, Outcome, Store, Write};
use shredlog_test_servers::{PgBouncer, Postgres};

#[tokio::test]
async fn cnf_4_commits_are_serialisable_under_any_default_isolation() -> Result<()> {
    let server = Postgres::start()?;
    for level in ["read committed", "repeatable read", "serializable"] {
        server
            .sql(&format!("ALTER ROLE postgres SET default_transaction_isolation = '{level}'"))?;
        race_for_absent_keys(&format!("{}?schema={level}", server.url())).await?;
    }
    Ok(())
}

#[tokio::test]
async fn cnf_6_works_behind_a_transaction_pooler() -> Result<()> {
    let server = Postgres::options().setting("default_transaction_isolation", "repeatable read");
    let server = server.start()?;
    let pooler = PgBouncer::start(&server)?;
    race_for_absent_keys(&pooler.url()).await?;

    // There are more snapshots than the pooler has connections, so each must give its own back.
    let store = PostgresStore::open(&pooler.url()).await?;
    for _ in 0..25 {
        let len = feed_len(&store).await?;
        let snapshot = store.snapshot(&shop()).await?;
        assert_eq!(append(&store).await?, at(len + 1));
        let (first, second) = tokio::try_join!(snapshot.feed_len(), snapshot.feed_len())?;
        assert_eq!((first, second), (len, len));
    }
    Ok(())
}

#[tokio::test]
async fn jrn_1_a_commit_survives_a_crash_though_synchronous_commit_is_off() -> Result<()> {
    let server = Postgres::options().setting("synchronous_commit", "off");
    let mut server = server.setting("wal_writer_delay", "10s").start()?;
    let store = PostgresStore::open_or_create(&server.url()).await?;
    for _ in 0..20 {
        append(&store).await?;
    }
    server.crash();
    server.restart()?;
    assert_eq!(feed_len(&store).await?, 20);
    Ok(())
}

#[tokio::test]
async fn a_commit_waits_for_replicas_as_the_owner_chose() -> Result<()> {
    let server = Postgres::start()?;
    PostgresStore::open_or_create(&server.url()).await?;
    server.sql(
        "ALTER TABLE shredlog.feed ADD mode text DEFAULT current_setting('synchronous_commit')",
    )?;
    for mode in ["off", "local", "remote_apply"] {
        server.sql(&format!("ALTER ROLE postgres SET synchronous_commit = {mode}"))?;
        append(&PostgresStore::open(&server.url()).await?).await?;
    }
    let modes = server.sql("SELECT mode FROM shredlog.feed ORDER BY position")?;
    assert_eq!(modes, "on\nlocal\nremote_apply");
    Ok(())
}

#[tokio::test]
async fn jrn_1_a_commit_that_its_synchronous_standby_lacks_is_not_acknowledged() -> Result<()> {
    let mut server = Postgres::start()?;
    PostgresStore::open_or_create(&server.url()).await?;
    server.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")?;
    server.restart()?;
    // The server demands the standby only once its checkpointer has started.
    server.sql("CHECKPOINT")?;
    let url = format!("{}?options=-c%20statement_timeout%3D2s", server.url());
    let outcome = append(&PostgresStore::open(&url).await?).await;
    assert_eq!(outcome.map_err(|error| error.kind()), Err(OutcomeUnknown));
    Ok(())
}

/// A transaction that has no ID has written nothing, and does not sync.
#[tokio::test]
async fn checks_alone_and_refused_commits_write_nothing() -> Result<()> {
    let server = Postgres::options().setting("autovacuum", "off").start()?;
    let store = PostgresStore::open_or_create(&server.url()).await?;
    let claim = Batch { checks: vec![absent("a")], writes: vec![put("a", "")], ..Batch::default() };
    let next_id = || server.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())");
    let before_claim = next_id()?;
    store.commit(&shop(), claim.clone()).await?;
    let after_claim = next_id()?;
    assert_ne!(before_claim, after_claim);

    let check = Batch { checks: vec![absent("b")], ..Batch::default() };
    assert_eq!(store.commit(&shop(), check).await?, at(1));
    assert_eq!(store.commit(&shop(), claim).await?, Outcome::Refused { failed: vec![0] });
    assert_eq!(next_id()?, after_claim);
    Ok(())
}

#[tokio::test]
async fn a_commit_and_each_read_are_one_round_trip() -> Result<()> {
    let server = Postgres::start()?;
    let proxy = Proxy::before(&server).await?;
    let store = PostgresStore::open_or_create(&proxy.url).await?;
    proxy.take_round_trips();

    let batch = Batch {
        checks: vec![absent("a"), absent("b")],
        writes: vec![
            put("a", "plain"),
            Write { key: "b".into(), change: Change::PutStamped("stamped".into()) },
            Write { key: "c".into(), change: Change::Delete },
        ],
        feed: vec!["entry".into(); 100],
        ..Batch::default()
    };
    assert_eq!(store.commit(&shop(), batch).await?, at(1));
    assert_eq!(proxy.take_round_trips(), 1);

    let view = store.latest(&shop());
    assert_eq!(view.get(&["a".into(), "c".into()]).await?, [Some("plain".into()), None]);
    let rows = view.scan(&KeyRange::prefix(b""), Direction::Backward, Limit::PAGE).await?;
    assert_eq!(rows[0].value, "stamped\0\0\0\0\0\0\0\x01");
    let feed = view.feed(&[2..4, 99..u64::MAX], Direction::Backward, Limit::PAGE).await?;
    assert!(feed.iter().map(|entry| entry.position).eq([100, 99, 3, 2]));
    assert_eq!(view.feed_len().await?, 100);
    assert_eq!(proxy.take_round_trips(), 4);
    Ok(())
}

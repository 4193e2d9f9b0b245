use crate::proxy::{Proxy, Replies};
use crate::{append, at, backend_error, feed_len, pool_of_one, shop};
use anyhow::Result;
use futures_util::future::try_join_all;
use shredlog_postgres::{Connector, PostgresStore};
use shredlog_store::BackendErrorKind::{OutcomeUnknown, Unavailable};
use shredlog_store::Store;
use shredlog_test_servers::Postgres;
use std::time::Duration;

async fn fill_pool(store: &PostgresStore) -> Result<()> {
    try_join_all((0..8).map(|_| feed_len(store))).await?;
    Ok(())
}

/// The restart blocks this runtime's only thread, so no connection has seen its end beforehand.
#[tokio::test]
async fn cnf_6_calls_work_again_after_a_restart() -> Result<()> {
    let mut server = Postgres::start()?;
    let own = PostgresStore::open_or_create(&server.url()).await?;
    let callers = PostgresStore::open_in(pool_of_one(&server.url())?).await?;
    for (store, len) in [(own, 1), (callers, 2)] {
        fill_pool(&store).await?;
        server.restart()?;
        assert_eq!(append(&store).await?, at(len));

        fill_pool(&store).await?;
        server.crash();
        server.restart()?;
        assert_eq!(feed_len(&store).await?, len);

        server.restart()?;
        assert_eq!(store.snapshot(&shop()).await?.feed_len().await?, len);
    }
    Ok(())
}

#[tokio::test]
async fn a_server_that_is_down_is_unavailable_and_not_empty() -> Result<()> {
    let mut server = Postgres::start()?;
    let store = PostgresStore::open_or_create(&server.url()).await?;
    let snapshot = store.snapshot(&shop()).await?;
    server.stop();
    assert_eq!(append(&store).await.unwrap_err().kind(), Unavailable);
    assert_eq!(feed_len(&store).await.unwrap_err().kind(), Unavailable);
    assert_eq!(backend_error(PostgresStore::open(&server.url()).await).kind(), Unavailable);

    // A snapshot that is lost does not go on at a later state.
    server.restart()?;
    assert_eq!(append(&store).await?, at(1));
    assert_eq!(snapshot.feed_len().await.unwrap_err().kind(), Unavailable);
    Ok(())
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_unknown_and_is_not_sent_again() -> Result<()> {
    let server = Postgres::start()?;
    let proxy = Proxy::before(&server).await?;
    let store = PostgresStore::open_or_create(&proxy.url).await?;
    proxy.set(Replies::CutNext);
    assert_eq!(append(&store).await.unwrap_err().kind(), OutcomeUnknown);
    assert_eq!(append(&store).await?, at(2));
    Ok(())
}

#[tokio::test]
async fn connections_that_died_without_a_word_are_replaced() -> Result<()> {
    let server = Postgres::start()?;
    let proxy = Proxy::before(&server).await?;
    let store = PostgresStore::open_or_create(&proxy.url).await?;
    fill_pool(&store).await?;
    proxy.forget_connections();
    assert_eq!(feed_len(&store).await?, 0);

    // A commit cannot be sent again, so it relies on idle connections being tried first.
    fill_pool(&store).await?;
    proxy.forget_connections();
    tokio::time::sleep(Duration::from_secs(5)).await;
    assert_eq!(append(&store).await?, at(1));
    Ok(())
}

#[tokio::test]
async fn nothing_waits_for_ever_on_a_silent_server() -> Result<()> {
    let server = Postgres::start()?;
    PostgresStore::open_or_create(&server.url()).await?;
    let proxy = Proxy::before(&server).await?;
    let open =
        async || Connector::from_url(&proxy.url)?.call_timeout(Duration::from_secs(3)).open().await;
    let (writer, reader) = (open().await?, open().await?);
    let snapshot = open().await?.snapshot(&shop()).await?;

    proxy.set(Replies::Swallow);
    let impatient = format!("{}?connect_timeout=1", proxy.url);
    let (written, read, read_before, opened) = tokio::join!(
        append(&writer),
        feed_len(&reader),
        snapshot.feed_len(),
        PostgresStore::open(&impatient)
    );
    assert_eq!(written.unwrap_err().kind(), OutcomeUnknown);
    assert_eq!(read.unwrap_err().kind(), Unavailable);
    assert_eq!(read_before.unwrap_err().kind(), Unavailable);
    assert!(backend_error(opened).to_string().contains("did not accept a connection in time"));

    proxy.set(Replies::Pass);
    assert_eq!(append(&writer).await?, at(2));
    Ok(())
}

#[tokio::test]
async fn a_cancelled_call_does_not_leave_its_connection_to_the_next() -> Result<()> {
    let server = Postgres::start()?;
    let proxy = Proxy::before(&server).await?;
    let store = PostgresStore::open_or_create(&proxy.url).await?;
    proxy.set(Replies::Swallow);
    assert!(tokio::time::timeout(Duration::from_millis(200), feed_len(&store)).await.is_err());
    proxy.set(Replies::Pass);
    assert_eq!(append(&store).await?, at(1));
    Ok(())
}

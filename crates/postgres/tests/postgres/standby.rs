//! A standby may not know of the latest erasure, so nothing is read from one.

use crate::{append, at, backend_error, feed_len, pool_of_one};
use anyhow::Result;
use shredlog_postgres::PostgresStore;
use shredlog_test_servers::Postgres;

fn demote(server: &mut Postgres) -> Result<()> {
    let folder = server.sql("SHOW data_directory")?;
    server.sql(&format!("COPY (SELECT) TO '{folder}/standby.signal'"))?;
    server.restart()
}

#[tokio::test]
async fn fen_4_a_server_that_became_a_standby_is_refused() -> Result<()> {
    let mut server = Postgres::start()?;
    let store = PostgresStore::open_or_create(&server.url()).await?;
    demote(&mut server)?;
    for error in [
        feed_len(&store).await.unwrap_err(),
        backend_error(PostgresStore::open(&server.url()).await),
        backend_error(PostgresStore::open_in(pool_of_one(&server.url())?).await),
    ] {
        assert!(error.to_string().contains("is a standby"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn of_several_hosts_the_primary_is_used() -> Result<()> {
    let (mut standby, primary) = (Postgres::start()?, Postgres::start()?);
    demote(&mut standby)?;
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", standby.port(), primary.port());
    let url = format!("postgres://postgres@{hosts}/postgres");
    assert_eq!(append(&PostgresStore::open_or_create(&url).await?).await?, at(1));
    Ok(())
}

use crate::backend_error;
use anyhow::Result;
use shredlog_postgres::{Connector, OpenError, PostgresStore, without_password};
use shredlog_store::{BackendErrorKind, Store};
use shredlog_test_servers::Postgres;
use std::process::Command;

#[track_caller]
fn assert_no_password(shown: impl std::fmt::Debug) {
    let shown = format!("{shown:?}");
    assert!(!shown.contains("hunter"), "{shown}");
}

fn server_with_password() -> Result<Postgres> {
    let rules = "host all all 127.0.0.1/32 scram-sha-256\n";
    let server = Postgres::options().file("pg_hba.conf", rules).start()?;
    server.sql("ALTER ROLE postgres PASSWORD 'hunter@2'")?;
    Ok(server)
}

#[test]
fn a_url_loses_its_password_and_nothing_else() -> Result<()> {
    for (url, expected) in [
        ("postgres://ada:hunter2@db/shop", "postgres://ada@db/shop"),
        ("postgresql://ada:hun:ter%402@a:1,[::1]:2/shop", "postgresql://ada@a:1,[::1]:2/shop"),
        ("postgres://db:5433/shop?password=hunter2", "postgres://db:5433/shop"),
        (
            "postgres://ada:hunter2@/shop?host=/run&pass%77ord=hunter2&schema=a%26b",
            "postgres://ada@/shop?host=/run&schema=a%26b",
        ),
        (
            "postgres://ada@db:5433/shop?sslmode=require",
            "postgres://ada@db:5433/shop?sslmode=require",
        ),
    ] {
        assert_eq!(without_password(url)?, expected);
    }
    Ok(())
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for url in [
        "mysql://ada:hunter2@db/shop",
        "host=db password=hunter2",
        "postgres://ada:hunter2/shop",
        "postgres://ada:x@hunter2@db/shop",
        "postgres://ada:x/hunter2@db/shop",
        "postgres://db/shop?password=x@hunter2",
        "postgres://ada:hunter2@/shop",
        "postgres://ada:hunter2@db:port/shop",
        "postgres://ada:hunter2@db/shop?sslmode=hunter2",
        "postgres://ada:hunter2@db/shop?sslpassword=hunter2",
    ] {
        let error = Connector::from_url(url).unwrap_err();
        assert!(matches!(error, OpenError::BadUrl(_)), "{url}");
        assert_eq!(without_password(url), Err(error.clone()));
        assert_no_password(error);
    }
}

#[tokio::test]
async fn no_password_is_in_errors_or_debug_output() -> Result<()> {
    let mut server = server_with_password()?;
    let url = server.url().replace('@', ":hunter%402@");
    let wrong = backend_error(PostgresStore::open(&url.replace("%402", "3")).await);
    assert_eq!(wrong.kind(), BackendErrorKind::Refused);
    assert_no_password(wrong);

    let store = PostgresStore::open_or_create(&url).await?;
    let snapshot = store.snapshot(&crate::shop()).await?;
    assert_no_password((Connector::from_url(&url)?, &store, snapshot));
    server.stop();
    assert_no_password(PostgresStore::open(&url).await.unwrap_err());
    Ok(())
}

/// Safe code cannot set a variable, so this test runs itself again in a process that has it.
#[tokio::test]
async fn pgpassword_serves_when_the_url_has_no_password() -> Result<()> {
    const CHILD_URL: &str = "SHREDLOG_TEST_PGPASSWORD_URL";
    if let Ok(url) = std::env::var(CHILD_URL) {
        PostgresStore::open_or_create(&url).await?;
        let own_password = PostgresStore::open(&url.replace('@', ":wrong@")).await;
        assert_eq!(backend_error(own_password).kind(), BackendErrorKind::Refused);
        return Ok(());
    }
    let server = server_with_password()?;
    let mut child = Command::new(std::env::current_exe()?);
    child.arg("pgpassword_serves").env(CHILD_URL, server.url()).env("PGPASSWORD", "hunter@2");
    let output = child.output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(server.sql("SELECT version FROM shredlog.shredlog_store")?, "1");
    Ok(())
}

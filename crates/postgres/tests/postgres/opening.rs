use crate::{append, at, backend_error, feed_len, pool_of_one, put, shop, writes};
use anyhow::Result;
use futures_util::future::try_join_all;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use shredlog_postgres::{Connector, OpenError, PostgresStore};
use shredlog_store::{BackendErrorKind, Store};
use shredlog_test_servers::{PgBouncer, Postgres};

/// The names of the schemas that hold a user's table, index or function.
const SCHEMAS_IN_USE: &str = "SELECT nspname FROM pg_namespace WHERE oid IN (
    SELECT relnamespace FROM pg_class UNION SELECT pronamespace FROM pg_proc
) AND nspname !~ '^(pg_|information_schema)' ORDER BY 1";

fn url_as(server: &Postgres, role: &str, database: &str) -> String {
    format!("postgres://{role}@localhost:{}/{database}", server.port())
}

#[tokio::test]
async fn opening_creates_nothing() -> Result<()> {
    let server = Postgres::start()?;
    let error = PostgresStore::open(&server.url()).await.unwrap_err();
    assert_eq!(error, OpenError::NoStore { schema: "shredlog".into() });
    assert_eq!(server.sql("SELECT to_regnamespace('shredlog') IS NULL")?, "t");

    let no_database = PostgresStore::open_or_create(&url_as(&server, "postgres", "typo")).await;
    assert_eq!(backend_error(no_database).kind(), BackendErrorKind::Refused);
    Ok(())
}

#[tokio::test]
async fn cnf_6_racing_first_starts_create_one_store() -> Result<()> {
    let server = Postgres::options().setting("default_transaction_isolation", "serializable");
    let server = server.start()?;
    for round in 0..5 {
        let url = format!("{}?schema=round{round}", server.url());
        let start =
            |_| async { anyhow::Ok(append(&PostgresStore::open_or_create(&url).await?).await?) };
        try_join_all((0..12).map(start)).await?;
        assert_eq!(feed_len(&PostgresStore::open(&url).await?).await?, 12);
    }
    Ok(())
}

#[tokio::test]
async fn rst_5_a_newer_schema_is_refused_by_name_and_untouched() -> Result<()> {
    let server = Postgres::start()?;
    append(&PostgresStore::open_or_create(&server.url()).await?).await?;
    server.sql("UPDATE shredlog.shredlog_store SET version = 7")?;

    let error = PostgresStore::open_or_create(&server.url()).await.unwrap_err();
    assert_eq!(error, OpenError::NewerSchema { schema: "shredlog".into(), found: 7, supported: 1 });
    assert_eq!(server.sql("SELECT version FROM shredlog.shredlog_store, shredlog.feed")?, "7");
    Ok(())
}

#[tokio::test]
async fn cnf_6_keeps_to_its_own_schema_whatever_its_name() -> Result<()> {
    let server = Postgres::start()?;
    let names = ["$user", "Mixed Case é", r#"x"; DROP SCHEMA public; --'\$$ {schema} $1 &?@/"#];
    for name in names {
        let url =
            format!("{}?schema={}", server.url(), utf8_percent_encode(name, NON_ALPHANUMERIC));
        let store = PostgresStore::open_or_create(&url).await?;
        assert_eq!(store.commit(&shop(), writes([put("name", name)])).await?, at(1));
        assert_eq!(append(&store).await?, at(1));

        let store = Connector::from_url(&server.url())?.schema(name).open().await?;
        assert_eq!(store.latest(&shop()).get_one("name".into()).await?, Some(name.into()));
    }
    assert_eq!(server.sql(SCHEMAS_IN_USE)?, names.join("\n"));
    assert_eq!(server.sql("SELECT to_regnamespace('public')")?, "public");

    for name in ["", "nul\0", &"x".repeat(64)] {
        let opened = Connector::from_url(&server.url())?.schema(name).open_or_create().await;
        assert!(matches!(opened, Err(OpenError::BadUrl(_))), "{name:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_schema_with_other_tables_or_a_new_name_is_refused() -> Result<()> {
    let server = Postgres::start()?;
    server.sql("CREATE TABLE public.orders ()")?;
    let shared = PostgresStore::open_or_create(&format!("{}?schema=public", server.url())).await;
    assert!(backend_error(shared).to_string().contains("holds other tables"));

    PostgresStore::open_or_create(&server.url()).await?;
    server.sql("ALTER SCHEMA shredlog RENAME TO old")?;
    let renamed = PostgresStore::open(&format!("{}?schema=old", server.url())).await;
    assert!(backend_error(renamed).to_string().contains(r#"rename it to "shredlog""#));
    Ok(())
}

/// These are the grants that the manual gives.
#[tokio::test]
async fn ordinary_roles_create_and_use_a_store() -> Result<()> {
    let server = Postgres::start()?;
    server.sql("CREATE ROLE setup LOGIN; CREATE ROLE app LOGIN")?;
    let (setup, app) = (url_as(&server, "setup", "postgres"), url_as(&server, "app", "postgres"));
    let denied = backend_error(PostgresStore::open_or_create(&setup).await);
    assert_eq!(denied.kind(), BackendErrorKind::Refused);

    server.sql("CREATE SCHEMA shredlog AUTHORIZATION setup")?;
    PostgresStore::open_or_create(&setup).await?;
    server.sql(
        "GRANT USAGE ON SCHEMA shredlog TO app;
        GRANT SELECT ON ALL TABLES IN SCHEMA shredlog TO app",
    )?;
    let store = PostgresStore::open_or_create(&app).await?;
    assert_eq!(append(&store).await.unwrap_err().kind(), BackendErrorKind::Refused);

    server.sql(
        "GRANT INSERT, UPDATE, DELETE ON shredlog.rows TO app;
        GRANT INSERT ON shredlog.feed TO app",
    )?;
    assert_eq!(append(&store).await?, at(1));
    Ok(())
}

#[tokio::test]
async fn key_7_a_database_is_recognised_however_it_is_reached() -> Result<()> {
    let (server, other_server) = (Postgres::start()?, Postgres::start()?);
    let pooler = PgBouncer::start(&server)?;
    server.sql("CREATE ROLE app LOGIN")?;
    server.sql("CREATE DATABASE keys")?;
    let id = async |url: &str| anyhow::Ok(Connector::from_url(url)?.database_id().await?);

    let data = PostgresStore::open_or_create(&server.url()).await?.database_id().await?;
    assert_eq!(data, id(&format!("{}?schema=keys", url_as(&server, "app", "postgres"))).await?);
    assert_eq!(data, id(&pooler.url()).await?);
    assert_ne!(data, id(&url_as(&server, "app", "keys")).await?);
    assert_ne!(data, id(&other_server.url()).await?);
    Ok(())
}

#[tokio::test]
async fn cnf_6_takes_the_callers_pool_and_leaves_it_as_it_was() -> Result<()> {
    let server = Postgres::options().setting("synchronous_commit", "off").start()?;
    let pool = pool_of_one(&server.url())?;
    assert!(matches!(PostgresStore::open_in(pool.clone()).await, Err(OpenError::NoStore { .. })));
    let store = PostgresStore::open_or_create_in(pool.clone()).await?;

    // A snapshot does not hold the pool's only place.
    let snapshot = store.snapshot(&shop()).await?;
    assert_eq!(append(&store).await?, at(1));
    assert_eq!((snapshot.feed_len().await?, feed_len(&store).await?), (0, 1));

    store.close().await?;
    let left_behind = "SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session')
        + (SELECT count(*) FROM pg_prepared_statements)
        + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')";
    assert_eq!(pool.get().await?.query_typed_one(left_behind, &[]).await?.get::<_, i64>(0), 0);
    Ok(())
}

#[tokio::test]
async fn a_local_socket_needs_no_tls() -> Result<()> {
    let server = Postgres::start()?;
    let (folder, port) = (server.sql("SHOW unix_socket_directories")?, server.port());
    let url = format!("postgresql://postgres@/postgres?host={folder}&port={port}&sslmode=require");
    assert_eq!(append(&PostgresStore::open_or_create(&url).await?).await?, at(1));
    Ok(())
}

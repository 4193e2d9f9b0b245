//! The tests that the pages' Rust fragments are taken from.

use serde::{Deserialize, Serialize};
use shredlog::adapter::shredlog_vault::{Vault, VaultConfig};
use shredlog::secrets::{Environment, Files, SecretRef, Secrets};
use shredlog::testing::Sandbox;
use shredlog::{Actor, Event, Expect, Marks, Personal, Scope, Shredlog};
use std::sync::Arc;
use std::time::Duration;

type Tested = Result<(), Box<dyn std::error::Error>>;

#[tokio::test]
async fn typed_events_marks_and_columns() -> Tested {
    let (tenant, ada) = (Sandbox::new().await.tenant, Scope::subject("ada")?);
    let patient = ada.clone();

    #[derive(Serialize, Deserialize, Event)]
    #[shredlog(name = "Transfer", version = 2)]
    struct Transfer {
        cents: u64,
        to: u64,
        #[shredlog(subject = to)]
        payee: Personal<String>,
    }

    let account = tenant.stream::<Transfer>(&ada, "account");
    account.append(Expect::New, [Transfer { cents: 500, to: 7, payee: "Bob".into() }]).await?;

    let marks = Marks::new().field("$.participant[*].individual", "@.reference")?;
    let visits = tenant.raw_stream(&patient, "visits").marks(marks);
    visits.append(Expect::New, [r#"{"participant":[{"individual":{"reference":7}}]}"#]).await?;

    let sealed = tenant.columns().seal(&ada, "users/17/phone", "555-0100").await?;
    let phone = tenant.columns().open(&ada, "users/17/phone", &sealed).await?;
    assert_eq!(phone, b"555-0100");

    tenant.erase(&Scope::subject(7)?, Actor::asserted("dpo"), "request 17").await?;
    assert!(account.read().to_vec().await?[0].data.payee.is_erased());
    assert_eq!(
        visits.read().tolerant().to_vec().await?[0].data.get().unwrap().erased_fields().len(),
        1
    );
    Ok(())
}

#[tokio::test]
async fn a_secret_in_vault() -> Tested {
    struct Configured {
        password: SecretRef,
    }
    let server = shredlog_test_servers::Vault::start()?;
    server.cli(&["kv", "put", "-mount=secret", "my-app/smtp", "password=hunter2"])?;
    let config: VaultConfig = format!("vault+{}", server.address()).parse()?;
    let vault = Vault::new(config.token(server.token()))?;
    let event = Configured { password: "vault:smtp#password".parse()? };

    let secrets = Secrets::new()
        .with("env", Environment::prefixed("APP_SECRET_"))
        .with("file", Files::in_folder("/run/secrets"))
        .with("vault", vault.secrets("my-app"));
    let password = secrets.resolve(&event.password).await?;
    assert_eq!(password.expose(), b"hunter2");
    Ok(())
}

/// No other test of this program has a relative path.
#[tokio::test]
async fn an_export_from_the_library() -> Tested {
    let (log, folder) = (Sandbox::new().await.log, tempfile::tempdir()?);
    let orders = log.tenant("shop").await?.raw_stream(&Scope::subject("ada")?, "orders");
    orders.append(Expect::New, ["two pencils"]).await?;
    std::env::set_current_dir(&folder)?;

    let mut file = shredlog::backup::NewFile::create("monday.export", false)?;
    log.export("shop").await?.write_to(file.writer()).await?;
    file.finish().await?;

    let export = tokio::fs::File::open("monday.export").await?;
    Shredlog::builder().data("./restored").check_and_restore(export, None).await?;

    let restored = Shredlog::builder().data("./restored").open_without_keys().await?;
    assert_eq!(restored.verify("shop").await?.records, 1);
    Ok(std::env::set_current_dir(env!("CARGO_MANIFEST_DIR"))?)
}

#[tokio::test]
async fn cnf_6_a_postgres_pool_of_ones_own() -> Tested {
    let (server, keys) = (shredlog_test_servers::Postgres::start()?, tempfile::tempdir()?);
    let pool = crate::application::pool(&server.url())?;

    use shredlog::adapter::shredlog_postgres::Connector;

    let store = Connector::from_pool(pool) // a deadpool_postgres::Pool
        .schema("audit")
        .call_timeout(Duration::from_secs(20))
        .open_or_create()
        .await?;
    let log = Shredlog::builder().store(Arc::new(store)).keys(&keys).open_or_create().await?;

    let orders = log.tenant("shop").await?.raw_stream(&Scope::subject("ada")?, "orders");
    orders.append(Expect::New, ["two pencils"]).await?;
    assert_eq!(server.sql("SELECT count(*) FROM audit.feed")?, "1");
    Ok(())
}

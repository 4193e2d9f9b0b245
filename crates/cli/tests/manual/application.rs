//! The service that docs/application.md is taken from.

use axum::extract::{Path, State};
use axum::http::{Request, StatusCode};
use axum::{Json, Router, routing::post};
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Client, Manager, Pool};
use serde::{Deserialize, Serialize};
use shredlog::copies::Projection;
use shredlog::testing::Sandbox;
use shredlog::{Actor, Error, ErrorKind, Event, Expect, Personal, Record, Scope, ScopeId};
use shredlog::{BadRow, ImportRow, Imported, Name, Shredlog, Tenant, Timestamp};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;
use tower::ServiceExt;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Serialize, Deserialize, Event)]
struct Transfer {
    cents: u64,
    to: u64,
    #[shredlog(subject = to)]
    payee: Personal<String>,
}

async fn send(
    State(bank): State<Tenant>,
    Path(customer): Path<u64>,
    Json(transfer): Json<Transfer>,
) -> Result<Json<u64>, StatusCode> {
    let account = bank.stream(&Scope::subject(customer).map_err(status)?, "account");
    Ok(Json(account.append(Expect::Any, [transfer]).await.map_err(status)?.version))
}

fn status(error: impl Into<Error>) -> StatusCode {
    match error.into().kind() {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Refused => StatusCode::CONFLICT, // a version conflict, a hold, a closed scope
        ErrorKind::Erased => StatusCode::GONE,
        ErrorKind::Backend | ErrorKind::Incomplete => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

const TABLE: &str = "
    CREATE TABLE payees (position bigint PRIMARY KEY, scopes text[], name text);
    CREATE INDEX ON payees USING gin (scopes)";

struct Payees(Client);

impl Projection for Payees {
    type Error = Failure;

    async fn put(&mut self, record: Record) -> Result<(), Failure> {
        if record.type_name == Transfer::TYPE {
            let Transfer { payee, .. } = record.data.decode()?;
            let scopes = Vec::from_iter(record.scopes().map(|scope| scope.to_string()));
            let sql = "INSERT INTO payees VALUES ($1, $2, $3)
                ON CONFLICT (position) DO UPDATE SET scopes = $2, name = $3";
            self.0.execute(sql, &[&(record.position as i64), &scopes, &payee.get()]).await?;
        }
        Ok(())
    }

    async fn remove(&mut self, position: u64) -> Result<(), Failure> {
        self.0.execute("DELETE FROM payees WHERE position = $1", &[&(position as i64)]).await?;
        Ok(())
    }

    async fn positions_of(&mut self, scope: ScopeId) -> Result<Vec<u64>, Failure> {
        let sql = "SELECT position FROM payees WHERE scopes @> ARRAY[$1]";
        let rows = self.0.query(sql, &[&scope.to_string()]).await?;
        Ok(rows.iter().map(|row| row.get::<_, i64>(0) as u64).collect())
    }

    async fn clear(&mut self) -> Result<(), Failure> {
        Ok(self.0.batch_execute("TRUNCATE payees").await?)
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        Ok(()) // each statement has committed
    }
}

#[derive(Deserialize)]
struct OldRow {
    customer: u64,
    at: Timestamp,
    body: Transfer,
}

fn row(number: u64, line: io::Result<String>) -> Result<ImportRow, BadRow> {
    let bad = |cause| BadRow::at(number, cause);
    let line = line.map_err(|_| bad("it cannot be read"))?;
    let old: OldRow = serde_json::from_str(&line).map_err(|_| bad("it is no transfer"))?;
    let owner = Scope::subject(old.customer).map_err(|_| bad("it has no customer"))?;
    let stream = Name::new("account").expect("a valid name");
    Ok(ImportRow::event(number, owner, stream, old.body)?.at(old.at))
}

async fn migrate(bank: &Tenant, file: PathBuf) -> Result<Imported, Error> {
    let lines = move || BufReader::new(File::open(&file).expect("psql wrote it")).lines();
    bank.import(move || (1..).zip(lines()).map(|(number, line)| row(number, line))).run().await
}

pub(crate) fn pool(url: &str) -> Result<Pool, Box<dyn std::error::Error>> {
    Ok(Pool::builder(Manager::new(url.parse()?, NoTls)).build()?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_on_postgres_forgets_in_its_events_its_projection_and_its_column()
-> Result<(), Failure> {
    let (server, shell) = (shredlog_test_servers::Postgres::start()?, crate::support::Shell::new());
    let (data, keys, pool) = (server.url(), shell.path("k"), pool(&server.url()).unwrap());
    server.sql(&format!("{TABLE}; CREATE TABLE customers (id int, phone bytea)"))?;
    server.sql("INSERT INTO customers VALUES (42)")?;
    shell.ok(&format!("init --tenant bank --data {data} --keys k"));

    let log = Shredlog::builder().data(data).keys(keys).open().await?;
    let bank = log.tenant("bank").await?;
    let app = Router::new().route("/customers/{id}/transfers", post(send)).with_state(bank.clone());

    let body = r#"{"cents":9,"to":8,"payee":"Cleo"}"#;
    shell.write(
        "old",
        format!(r#"{{"customer":42,"at":"2020-01-02T03:04:05+00:00","body":{body}}}"#),
    );
    migrate(&bank, shell.path("old")).await?;

    let mut follower = bank.copies().follow("payees", Actor::asserted("bank-api")).await?;
    let mut payees = Payees(pool.get().await?);
    let following = tokio::spawn(async move { follower.run(&mut payees).await });

    let transfer = async || {
        let request = Request::post("/customers/42/transfers");
        let body = r#"{"cents":500,"to":7,"payee":"Bob"}"#.to_owned();
        let request = request.header("content-type", "application/json").body(body).unwrap();
        app.clone().oneshot(request).await.unwrap().status()
    };
    assert_eq!(transfer().await, StatusCode::OK);

    let (db, customer) = (pool.get().await?, Scope::subject(42)?);
    let sealed = bank.columns().seal(&customer, "customers/42/phone", "555-0100").await?;
    db.execute("UPDATE customers SET phone = $1 WHERE id = 42", &[&sealed]).await?;

    let row = db.query_one("SELECT phone FROM customers WHERE id = 42", &[]).await?;
    let phone =
        bank.columns().open(&customer, "customers/42/phone", row.get::<_, &[u8]>(0)).await?;
    assert_eq!(phone, b"555-0100");

    let names =
        || server.sql("SELECT string_agg(coalesce(name, '-'), ' ' ORDER BY position) FROM payees");
    bank.erase(&Scope::subject(7)?, Actor::asserted("dpo"), "request 17").await?;
    assert_eq!(names()?, "Cleo -");
    bank.erase(&Scope::subject(8)?, Actor::asserted("dpo"), "request 17").await?;
    assert_eq!(names()?, "- -");
    bank.erase(&customer, Actor::asserted("dpo"), "request 18").await?;
    assert_eq!((&*names()?, transfer().await), ("", StatusCode::GONE));
    let phone = bank.columns().open(&customer, "customers/42/phone", sealed).await;
    assert!(matches!(phone, Err(Error::Erased(_))) && !following.is_finished());
    Ok(())
}

#[tokio::test]
async fn an_erased_payee_is_gone_and_an_outage_is_no_erasure() -> Result<(), Failure> {
    let Sandbox { tenant: bank, clock, key_faults, .. } = Sandbox::new().await;
    let account = bank.stream(&Scope::subject(42)?, "account");
    account.append(Expect::New, [Transfer { cents: 500, to: 7, payee: "Bob".into() }]).await?;

    bank.erase(&Scope::subject(7)?, Actor::asserted("dpo"), "request 17").await?;
    let transfers: Vec<Record<Transfer>> = account.read().to_vec().await?;
    assert!(transfers[0].data.payee.is_erased());

    clock.advance(Duration::from_secs(3600)); // past the age of cached keys
    key_faults.set_down(true);
    assert_eq!(account.read().to_vec().await.unwrap_err().kind(), ErrorKind::Backend);
    Ok(())
}

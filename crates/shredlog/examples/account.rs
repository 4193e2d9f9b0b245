//! An event-sourced account whose transfers name a second party.
//!
//! `cargo run -p shredlog --example account`

use serde::{Deserialize, Serialize};
use shredlog::{Actor, Error, Event, Expect, Personal, Scope, Shredlog, Stream};

#[derive(Serialize, Deserialize, Event)]
enum Account {
    Deposited {
        cents: i64,
    },
    Sent {
        cents: i64,
        to: u64,
        #[shredlog(subject = to)]
        payee: Personal<String>,
    },
}

#[derive(Debug, Default)]
struct Statement {
    cents: i64,
    payees: Vec<String>,
}

async fn statement(account: &Stream<Account>) -> Result<Statement, Error> {
    let apply = |mut statement: Statement, event| {
        match event {
            Account::Deposited { cents } => statement.cents += cents,
            Account::Sent { cents, payee, .. } => {
                statement.cents -= cents;
                statement.payees.push(payee.into_result().unwrap_or("(erased)".into()));
            }
        }
        statement
    };
    account.read().fold(Statement::default(), apply).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let builder = Shredlog::builder().data(folder.path().join("d")).keys(folder.path().join("k"));
    let bank = builder.open_or_create().await?.tenant("bank").await?;

    let (ada, bob) = (Scope::subject(42)?, Scope::subject(7)?);
    let account = bank.stream::<Account>(&ada, "account");
    account.append(Expect::New, [Account::Deposited { cents: 2000 }]).await?;
    let transfers = [(7, "Bob"), (8, "Cleo")].map(|(to, name)| Account::Sent {
        cents: 500,
        to,
        payee: name.into(),
    });
    account.append(Expect::Version(1), transfers).await?;
    println!("At first:        {:?}", statement(&account).await?);

    bank.erase(&bob, Actor::asserted("dpo"), "request 17").await?;
    let after = statement(&account).await?;
    println!("Bob is erased:   {after:?}");
    assert!(after.cents == 1000 && after.payees == ["(erased)", "Cleo"]);

    bank.erase(&ada, Actor::asserted("dpo"), "request 18").await?;
    println!("Ada is erased:   {}", statement(&account).await.unwrap_err());
    println!("The chain holds: {} records", bank.verify().await?.records);
    Ok(())
}

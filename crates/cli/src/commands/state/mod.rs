//! Values, items and the inbox.

mod forget;
mod inbox;
mod item;
mod value;

use crate::output::{Output, count};
use crate::{Context, Failure, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use shredlog::state::Data;
use shredlog::{Expect, Name, Period, Scope, Tenant, Tombstone};
use std::io::Read;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Store and change values that are sealed under a scope
    #[command(subcommand, after_help = value::EXAMPLE)]
    Value(value::Values),
    /// Store versioned items, each version under a key of its own
    #[command(subcommand, after_help = item::EXAMPLE)]
    Item(item::Items),
    /// Take in messages once, and hand them to waiters
    #[command(subcommand, after_help = inbox::EXAMPLE)]
    Inbox(inbox::Inbox),
    /// Manage the idempotency keys of appends
    #[command(subcommand, after_help = FORGET_KEYS)]
    Idempotency(Idempotency),
}

const FORGET_KEYS: &str = "Example:\n  shredlog idempotency forget --older-than 30d";

#[derive(clap::Subcommand)]
pub(crate) enum Idempotency {
    /// Forget old keys. An append that is retried with one of them lands a second time
    #[command(after_help = FORGET_KEYS)]
    Forget {
        /// How long ago a key must have been first used. Choose more than your longest retry
        #[arg(long, value_name = "DURATION")]
        older_than: Period,
    },
}

impl Command {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Value(command) => command.run(context).await,
            Self::Item(command) => command.run(context).await,
            Self::Inbox(command) => command.run(context).await,
            Self::Idempotency(Idempotency::Forget { older_than }) => {
                let tenant = context.tenant().await?;
                context
                    .confirm(&format!("Forget the idempotency keys older than {older_than}?"))?;
                let keys = tenant.forget_idempotency_keys(older_than.at_least()).await?;
                let text = format!("Forgot {}.", count(keys, "idempotency key"));
                context.out.result(&json!({ "forgotten": keys }), text)
            }
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Expected {
    /// Go ahead only if this is the present version, where 0 means that there is none
    #[arg(long, value_name = "VERSION")]
    expect: Option<u64>,
}

impl Expected {
    fn get(&self) -> Expect {
        self.expect.map_or(Expect::Any, Expect::Version)
    }
}

/// Standard input as it is, or enough of it to be refused. Call it before opening the tenant, which
/// the command that feeds it may have open.
fn read_input() -> Result<Vec<u8>> {
    let (mut input, mut bytes) = (std::io::stdin().take(Data::MAX_LEN as u64 + 1), Vec::new());
    input.read_to_end(&mut bytes).map_err(Failure::file("standard input".as_ref()))?;
    Ok(bytes)
}

/// Writes the bytes as they are, or with `--json` as the field `data` beside `facts`.
fn print_data(out: &mut Output, mut facts: Value, data: &[u8]) -> Result<()> {
    if !out.is_json {
        return out.raw(data);
    }
    let binary = |_| json!({ "$base64": BASE64_STANDARD.encode(data) });
    facts["data"] = str::from_utf8(data).map_or_else(binary, Value::from);
    out.result(&facts, "")
}

fn name_or_erased(name: Option<&Name>) -> String {
    name.map_or("(erased)", Name::as_str).to_owned()
}

fn erasure_of(tombstone: &Tombstone) -> Value {
    json!({ "at": tombstone.at, "reason": tombstone.reason })
}

async fn hold(tenant: &Tenant, scope: &Scope, reason: &str, context: &mut Context) -> Result<()> {
    for placed in tenant.hold(scope, context.actor()?, reason).place().await? {
        let (id, pseudonym) = (placed.hold.id, placed.hold.scope);
        let result = json!({ "id": id, "scope": scope.to_string(), "pseudonym": pseudonym });
        context.out.result(&result, format!("Placed hold {id}. `hold release` ends it."))?;
    }
    Ok(())
}

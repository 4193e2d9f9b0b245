//! What follows an erasure: finishing it, allowing a new key, and repair.

use super::{erase, receipt};
use crate::output::{self, Output, Table, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::{Decision, LedgerEntry, Scope};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub(crate) enum Erasure {
    /// List the erasures that are decided and not finished
    List,
    /// Finish them
    Run,
}

impl Erasure {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (tenant, out) = (context.tenant().await?, &mut context.out);
        let is_none_owed = match self {
            Self::List => {
                let owed = tenant.owed_erasures().await?;
                print_entries(out, &mut ledger_table(), &owed).map(|()| owed.is_empty())?
            }
            Self::Run => {
                let finished = tenant.finish_erasures().await;
                let receipts = finished.map_err(|error| erase::report_incomplete(error, out))?;
                for it in &receipts {
                    let text = format!("Finished:\n{}", receipt::describe(it.unverified()));
                    out.result(&receipt::summary(it), text)?;
                }
                receipts.is_empty()
            }
        };
        if is_none_owed {
            output::note("No erasure is owed.");
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Allow {
    /// The erased scope, as kind:name
    scope: Scope,
    /// Why. It is kept for good, so it must not name the person
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

impl Allow {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (actor, tenant) = (context.actor()?, context.tenant().await?);
        let allowed = tenant.allow(&self.scope, actor, &self.reason).await?;
        let (scope, revision, was_live) = (allowed.scope, allowed.revision, allowed.was_live);
        let text = match was_live {
            true => "The scope already takes writes.".to_owned(),
            false => format!(
                "The scope takes writes again, as revision {revision}. What was erased stays erased."
            ),
        };
        context
            .out
            .result(&json!({ "scope": scope, "revision": revision, "was_live": was_live }), text)
    }
}

#[derive(clap::Args)]
pub(crate) struct Reconcile {
    /// Erase again what these receipts name. Needed if the keys were restored too
    #[arg(long, value_name = "DIR")]
    receipts: Option<PathBuf>,
}

impl Reconcile {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (tenant, mut receipts) = (context.tenant().await?, Vec::new());
        let key = tenant.public_key();
        if let Some(folder) = &self.receipts {
            for file in folder.read_dir().map_err(Failure::file(folder))? {
                let path = file.map_err(Failure::file(folder))?.path();
                let checked = receipt::read(&path).and_then(|some| {
                    some.iter().try_for_each(|receipt| receipt.verify(&key).map(drop))?;
                    Ok(some)
                });
                let name_it = |_: &Failure| output::note(format!("Cannot use {}.", path.display()));
                receipts.extend(checked.inspect_err(name_it)?);
            }
        }
        let done = tenant.reconcile(&receipts).await;
        let done = done.map_err(|error| erase::report_incomplete(error, &mut context.out))?;
        let text = format!(
            "Reconciled: the data lacked {} and {}, and takes writes now.",
            count(done.erasures, "erasure"),
            count(done.allowances, "permission")
        );
        let result =
            json!({ "complete": true, "erasures": done.erasures, "allowances": done.allowances });
        context.out.result(&result, text)
    }
}

pub(super) async fn ledger(context: &mut Context) -> Result<()> {
    let (mut ledger, mut table) = (context.tenant().await?.ledger().await?, ledger_table());
    while let entries @ [_, ..] = &ledger.next_page().await?[..] {
        print_entries(&mut context.out, &mut table, entries)?;
        context.out.check_is_read()?;
    }
    Ok(())
}

fn ledger_table() -> Table<6> {
    Table::new(["ENTRY", "AT", "ACT", "SCOPE", "ACTOR", "REASON"])
}

fn print_entries(out: &mut Output, table: &mut Table<6>, entries: &[LedgerEntry]) -> Result<()> {
    let json = |entry: &LedgerEntry| {
        let mut json = json!(entry.decision());
        json["seq"] = entry.mark().seq.into();
        json
    };
    out.list(table, entries, json, |entry| {
        let Decision { act, scope, at, actor, reason, .. } = entry.decision();
        let (seq, at, act) =
            (entry.mark().seq.to_string(), format!("{at:.0}"), act.as_str().into());
        [seq, at, act, scope.to_string(), actor.to_string(), reason.clone()]
    })
}

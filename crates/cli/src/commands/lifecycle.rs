//! What follows an erasure: finishing it, allowing a new key, and repair.

use super::scope::Labels;
use super::{erase, receipt};
use crate::output::{self, Output, Table, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::{
    Act, Decision, Error, LedgerEntry, Owing, Period, Receipt, Reconciled, Scope, ScopeId, Settled,
    Tenant, Timestamp,
};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  shredlog erasure list")]
pub(crate) enum Erasure {
    /// List the erasures that are decided and not finished, and those that are deferred
    #[command(after_help = "Example:\n  shredlog erasure list")]
    List,
    /// Finish what is owed, and run what was deferred and has become free
    #[command(after_help = "Example:\n  shredlog erasure run --wait 1min")]
    Run {
        /// How long to wait for derived copies to acknowledge [default: 10s]
        #[arg(long, value_name = "DURATION")]
        wait: Option<Period>,
    },
    /// Cancel a deferred erasure
    #[command(after_help = "Example:\n  shredlog erasure cancel subject:ada@example.org")]
    Cancel {
        /// The scope or an alias, as kind:name
        scope: Scope,
    },
}

impl Erasure {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        if let Self::Run { wait } = self {
            context.copy_wait = wait;
        }
        let tenant = match context.tenant().await {
            Err(Failure::Library(Error::Incomplete(owing), _))
                if matches!(self, Self::Run { .. })
                    && owing.iter().all(|it| it.scope == ScopeId::TENANT) =>
            {
                let finished =
                    context.log().await?.finish_tenant_erasure(context.tenant_name()).await;
                return super::tenant::print_erased(finished, &mut context.out).map(drop);
            }
            tenant => tenant?,
        };
        match self {
            Self::List => list_pending(&tenant, &mut context.out).await,
            Self::Run { .. } => run_pending(&tenant, &mut context.out).await,
            Self::Cancel { scope } => {
                tenant.cancel_erasure(&scope, context.actor()?).await?;
                context.out.result(&json!({ "cancelled": true }), "The erasure is cancelled.")
            }
        }
    }
}

async fn list_pending(tenant: &Tenant, out: &mut Output) -> Result<()> {
    let pending = [tenant.owed_erasures().await?, tenant.deferred_erasures().await?].concat();
    if pending.is_empty() {
        output::note("No erasure is owed or deferred.");
    }
    let labels = Labels::of(tenant, pending.iter().map(|entry| entry.decision().scope)).await;
    let facts = |Decision { act, at, .. }: &Decision| {
        let days = Timestamp::now().duration_since(*at).as_hours() / 24;
        match act {
            Act::Defer { not_before, .. } => ("deferred", days, Some(*not_before)),
            _ => ("owed", days, None),
        }
    };
    let json = |entry: &LedgerEntry| {
        let (it, (state, days, not_before)) = (entry.decision(), facts(entry.decision()));
        json!({
            "state": state, "scope": it.scope, "name": labels.get(it.scope), "at": it.at,
            "age_days": days, "not_before": not_before, "actor": it.actor, "reason": it.reason,
        })
    };
    out.list(
        &mut Table::new(["STATE", "AGE", "NOT BEFORE", "SCOPE", "REASON"]),
        &pending,
        json,
        |entry| {
            let (it, (state, days, not_before)) = (entry.decision(), facts(entry.decision()));
            let not_before = not_before.map_or("-".into(), |at| format!("{at:.0}"));
            [
                state.into(),
                format!("{days}d"),
                not_before,
                labels.or_id(it.scope),
                it.reason.clone(),
            ]
        },
    )
}

/// Runs the deferred erasures that are free, and finishes all that are owed. It gives what the first
/// came to, the receipts of the second, and what is still not done.
pub(super) async fn settle_pending(tenant: &Tenant) -> Result<(Settled, Vec<Receipt>, Vec<Owing>)> {
    let deferred = tenant.run_deferred_erasures().await?;
    let (finished, mut owing) = match tenant.finish_erasures().await {
        Err(Error::Incomplete(owing)) => (Vec::new(), owing),
        finished => (finished?, Vec::new()),
    };
    let is_finished =
        |it: &Owing| finished.iter().any(|receipt| receipt.unverified().scope == it.scope);
    owing.extend(deferred.owing.iter().filter(|it| !is_finished(it)).cloned());
    Ok((deferred, finished, owing))
}

async fn run_pending(tenant: &Tenant, out: &mut Output) -> Result<()> {
    let waiting = tenant.deferred_erasures().await?;
    let labels = Labels::of(tenant, waiting.iter().map(|entry| entry.decision().scope)).await;
    let (deferred, finished, owing) = settle_pending(tenant).await?;
    erase::print_settled(tenant, &deferred, &labels, out).await?;
    for it in &finished {
        out.result(
            &receipt::summary(it),
            format!("Finished:\n{}", receipt::describe(it.unverified())),
        )?;
    }
    if !owing.is_empty() {
        return Err(erase::report_incomplete(Error::Incomplete(owing), out));
    }
    out.flush()?;
    let left = tenant.deferred_erasures().await?.len() as u64;
    output::note(format_args!("No erasure is owed. Still deferred: {left}."));
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shredlog allow subject:ada@example.org --reason 'new consent'")]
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
#[command(after_help = "\
Examples:
  shredlog reconcile --data restored
  shredlog reconcile --receipts ./receipts")]
pub(crate) struct Reconcile {
    /// Erase again what these receipts name. Needed if the keys were restored too
    #[arg(long, value_name = "DIR")]
    receipts: Option<PathBuf>,
}

impl Reconcile {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        let receipts = receipt::checked(self.receipts.as_slice(), &tenant.public_key())?;
        let done = tenant.reconcile(&receipts).await;
        let done = done.map_err(|error| erase::report_incomplete(error, &mut context.out))?;
        let Reconciled { erasures, allowances, other_acts, .. } = done;
        let text = format!(
            "Reconciled: the data lacked {}, {} and {}, and takes writes now.",
            count(erasures, "erasure"),
            count(allowances, "permission"),
            count(other_acts, "other act")
        );
        let result = json!({ "complete": true, "erasures": erasures, "allowances": allowances, "other_acts": other_acts });
        context.out.result(&result, text)
    }
}

pub(super) async fn ledger(context: &mut Context) -> Result<()> {
    let mut ledger = context.tenant_or_remains().await?.ledger().await?;
    let mut table = Table::new(["ENTRY", "AT", "ACT", "SCOPE", "ACTOR", "REASON"]);
    let json = |entry: &LedgerEntry| {
        let mut json = json!(entry.decision());
        json["details"] = json["act"].as_object().and_then(|it| it.values().next()).cloned().into();
        (json["act"], json["seq"]) =
            (entry.decision().act.as_str().into(), entry.mark().seq.into());
        json
    };
    while let entries @ [_, ..] = &ledger.next_page().await?[..] {
        context.out.list(&mut table, entries, json, |entry| {
            let Decision { act, scope, at, actor, reason, .. } = entry.decision();
            let (seq, at) = (entry.mark().seq.to_string(), format!("{at:.0}"));
            [seq, at, act.as_str().into(), scope.to_string(), actor.to_string(), reason.clone()]
        })?;
        context.out.check_is_read()?;
    }
    Ok(())
}

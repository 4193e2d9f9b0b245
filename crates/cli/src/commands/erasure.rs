//! The erasures that are owed or deferred.

use super::names::Labels;
use super::{erase, receipt};
use crate::output::{self, Output, Table};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::{
    Act, Decision, Error, LedgerEntry, Owing, Period, Receipt, Scope, ScopeId, Settled, Tenant,
    Timestamp,
};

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

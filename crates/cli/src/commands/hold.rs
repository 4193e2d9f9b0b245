use super::names::NameFlags;
use crate::output::{self, Table, count, escape};
use crate::{Context, Failure, Result};
use serde_json::{Value, json};
use shredlog::{Actor, ErrorKind, Hold, HoldId, PlaceHold, Placed, Scope, Timestamp};

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog hold place case:114 --reason 'order 9' --actor counsel"
)]
pub(crate) enum Holds {
    /// Keep a scope's data from being destroyed, until the hold is released
    #[command(
        after_help = "Example:\n  shredlog hold place case:114 --reason 'order 9' --actor counsel"
    )]
    Place {
        /// The scope or an alias, as kind:name
        scope: Scope,
        /// Why. It is sealed under the scope, and goes with its erasure
        #[arg(long, value_name = "TEXT")]
        reason: String,
        #[command(flatten)]
        names: NameFlags,
    },
    /// Release one hold
    #[command(after_help = "Example:\n  shredlog hold release 5f0c1d2e3a4b6c7d --actor counsel")]
    Release {
        /// What `hold place` printed
        #[arg(value_parser = hold_id)]
        id: HoldId,
    },
    /// List the holds that stand
    #[command(after_help = "Example:\n  shredlog hold list --released")]
    List {
        /// List those that were released too
        #[arg(long)]
        released: bool,
    },
}

fn hold_id(text: &str) -> std::result::Result<HoldId, &'static str> {
    text.trim().parse().map_err(|_| "a hold's id is 16 hex digits; `hold list` shows them")
}

fn summary(hold: &Hold) -> Value {
    json!({
        "id": hold.id,
        "scope": hold.details.as_ref().map(|(name, _)| name.to_string()),
        "pseudonym": hold.scope,
        "reason": hold.details.as_ref().map(|(_, reason)| reason),
        "placed_by": hold.placed.0,
        "placed_at": hold.placed.1,
        "released_by": hold.released.as_ref().map(|(actor, _)| actor),
        "released_at": hold.released.as_ref().map(|(_, at)| at),
    })
}

fn cells(hold: &Hold) -> [String; 5] {
    let act = |(actor, at): &(Actor, Timestamp)| format!("{at:.0} by {actor}");
    let (name, reason) = match &hold.details {
        Some((name, reason)) => (name.to_string(), reason.clone()),
        None => (format!("{} {}", hold.kind, hold.scope), "(gone with its key)".into()),
    };
    [
        hold.id.to_string(),
        name,
        act(&hold.placed),
        hold.released.as_ref().map_or("-".into(), act),
        reason,
    ]
}

impl Holds {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        match self {
            Self::Place { scope, reason, names } => {
                let request = tenant.hold(&scope, context.actor()?, &reason).unknown(names.unknown);
                let request =
                    names.case_variants().into_iter().fold(request, PlaceHold::case_variants);
                let advice =
                    "Check the name with `scope list`, or add --unknown to hold it all the same.";
                for Placed { hold, too_late_for, .. } in
                    request.place().await.map_err(Failure::advising(ErrorKind::NotFound, advice))?
                {
                    let mut result = summary(&hold);
                    result["too_late_for"] = json!(too_late_for);
                    let name = escape(&scope.to_string());
                    context.out.result(&result, format!("Placed hold {} on {name}.", hold.id))?;
                    if !too_late_for.is_empty() {
                        let scopes = count(too_late_for.len() as u64, "scope");
                        output::note(format_args!(
                            "It came too late for {scopes} that shared records with it."
                        ));
                    }
                }
                Ok(())
            }
            Self::Release { id } => {
                let hold = tenant.release(id, context.actor()?).await?;
                context.out.result(&summary(&hold), format!("Hold {id} is released."))?;
                // The release stands, whether or not this can be read.
                if tenant.deferred_erasures().await.is_ok_and(|deferred| !deferred.is_empty()) {
                    context.out.flush()?;
                    output::note(
                        "`shredlog erasure run` runs the deferred erasures that are free.",
                    );
                }
                Ok(())
            }
            Self::List { released } => {
                let holds =
                    if released { tenant.hold_history().await? } else { tenant.holds().await? };
                if holds.is_empty() {
                    output::note("There is no hold.");
                }
                let mut table = Table::new(["ID", "SCOPE", "PLACED", "RELEASED", "REASON"]);
                context.out.list(&mut table, &holds, summary, cells)
            }
        }
    }
}

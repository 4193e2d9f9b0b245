use super::receipt::{self, ReceiptFile};
use crate::output::{self, Output, count, escape};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::{CaseVariants, Error, ErrorKind, Plan, Scope, Standing, Target};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Erase {
    /// Each scope or alias, as kind:name
    #[arg(required = true, value_name = "SCOPE")]
    scopes: Vec<Scope>,
    /// Why. It is kept for good, so it must not name the person
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Show what would be erased and what stops it, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Fence a name that was never seen, so that it takes no writes
    #[arg(long)]
    unknown: bool,
    /// What to do about names that differ only by case
    #[arg(long, value_name = "CHOICE")]
    case_variants: Option<Variants>,
    /// Write the signed receipts to this file
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Variants {
    /// Erase them too
    Include,
    /// Leave them alone
    Ignore,
}

impl Erase {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (actor, tenant) = (context.actor()?, context.tenant().await?);
        let erasure = tenant.erasure(self.scopes, actor, &self.reason).unknown(self.unknown);
        let erasure = match self.case_variants {
            Some(Variants::Include) => erasure.case_variants(CaseVariants::Include),
            Some(Variants::Ignore) => erasure.case_variants(CaseVariants::Ignore),
            None => erasure,
        };
        let plan = erasure.plan().await?;
        if self.dry_run {
            print_plan(&plan, &mut context.out)?;
            return check_unblocked(&plan);
        }
        check_unblocked(&plan)?;
        if context.needs_confirming() {
            plan.targets.iter().for_each(|target| output::note(describe(target)));
            context.confirm(&format!("Erase {}?", count(plan.targets.len() as u64, "scope")))?;
        }

        let file = self.receipt.map(ReceiptFile::prepare).transpose()?;
        let outcomes = match erasure.run().await {
            Err(error) => return Err(report_incomplete(error, &mut context.out)),
            Ok(outcomes) => outcomes,
        };
        for outcome in &outcomes {
            let was_erased = outcome.target.standing == Standing::Erased;
            let mut result = receipt::summary(&outcome.receipt);
            result["already_erased"] = was_erased.into();
            let verb = if was_erased { "Already erased" } else { "Erased" };
            let text = receipt::describe(outcome.receipt.unverified());
            context.out.result(&result, format!("{verb}: {}\n{text}", name(&outcome.target)))?;
        }
        file.map_or(Ok(()), |file| file.write(outcomes.iter().map(|outcome| &outcome.receipt)))
    }
}

/// A script that reads only the result must not take an unfinished erasure for a finished one.
pub(super) fn report_incomplete(error: Error, out: &mut Output) -> Failure {
    if let Error::Incomplete(owed) = &error {
        let result = json!({ "complete": false, "final": false, "owed": owed });
        _ = out.result(&result, "The erasure is NOT complete.");
    }
    error.into()
}

fn check_unblocked(plan: &Plan) -> Result<()> {
    let Some(target) = plan.targets.iter().find(|target| target.blocker.is_some()) else {
        return Ok(());
    };
    output::note(format_args!("Cannot erase {}.", name(target)));
    let advice = "Check the name with `scope list`, or add --unknown to fence it all the same.";
    target
        .blocker
        .clone()
        .map_or(Ok(()), Err)
        .map_err(Failure::advising(ErrorKind::NotFound, advice))
}

fn name(target: &Target) -> String {
    let asked = escape(&target.asked.to_string());
    if target.is_case_variant { format!("a case variant of {asked}") } else { asked }
}

fn describe(target: &Target) -> String {
    let reach = match (&target.blocker, target.standing) {
        (Some(blocker), _) => format!("blocked: {blocker}"),
        (None, Standing::Erased) => "already erased; its keys would be checked again".to_owned(),
        (None, Standing::Unknown) => "never seen; it would be fenced".to_owned(),
        (None, _) => format!(
            "{}, its fields in {}, and all else that is sealed under it",
            count(target.streams(), "sealed stream"),
            count(target.linked_streams(), "other stream")
        ),
    };
    format!("{}: {reach}", name(target))
}

fn print_plan(plan: &Plan, out: &mut Output) -> Result<()> {
    for target in &plan.targets {
        let result = json!({
            "dry_run": true,
            "complete": false,
            "scope": target.id,
            "kind": target.kind(),
            "revision": target.revision(),
            "standing": format!("{:?}", target.standing).to_lowercase(),
            "case_variant": target.is_case_variant,
            "blocked_by": target.blocker.as_ref().map(ToString::to_string),
            "streams": target.streams(),
            "linked_streams": target.linked_streams(),
            "aliases": target.aliases(),
            "rings": plan.rings,
            "remains": target.remains(),
        });
        let remains = target.remains().join("\n    ");
        out.result(&result, format!("{}\n  Would remain:\n    {remains}", describe(target)))?;
    }
    out.flush()?;
    output::note("This was a dry run, and nothing was changed.");
    Ok(())
}

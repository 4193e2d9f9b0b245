use super::names::{Labels, NameFlags};
use super::receipt;
use super::receipt_files::ReceiptFile;
use super::requests::RequestList;
use crate::output::{self, Output, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::{
    Act, Error, ErrorKind, LedgerEntry, Outcome, Period, Plan, Reached, Scope, Settled, Standing,
    StreamInfo, Target, Tenant, Waiting,
};
use std::collections::HashMap;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shredlog erase subject:ada@example.org --reason 'request 17' --dry-run
  shredlog erase subject:ada@example.org --reason 'request 17' --receipt 17.json
  shredlog erase --from march.csv --scope-from email --reason 'March requests' --receipts march")]
pub(crate) struct Erase {
    /// Each scope or alias, as kind:name
    #[arg(required_unless_present = "from", conflicts_with = "from", value_name = "SCOPE")]
    scopes: Vec<Scope>,
    #[command(flatten)]
    how: How,
    /// Add the signed receipts to this file
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    receipt: Option<PathBuf>,
    /// Write each signed receipt to a file in this folder
    #[arg(long, value_name = "DIR")]
    receipts: Option<String>,
    /// How long to wait for derived copies to acknowledge [default: 10s]
    #[arg(long, value_name = "DURATION")]
    wait: Option<Period>,
    #[command(flatten)]
    list: RequestList,
}

/// What applies to one request and to a list alike.
#[derive(clap::Args)]
pub(super) struct How {
    /// Why. It is kept for good, so it must not name the person
    #[arg(long, value_name = "TEXT")]
    pub(super) reason: String,
    /// Show what would be erased and what stops it, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Erase what nothing stops now, and the rest once its holds and minimums end
    #[arg(long)]
    defer: bool,
    /// Wait this long first. Until then the erasure can be cancelled
    #[arg(long, value_name = "DURATION")]
    grace: Option<Period>,
    #[command(flatten)]
    names: NameFlags,
}

impl How {
    pub(super) fn waiting(&self) -> Waiting {
        let otherwise = if self.defer { Waiting::WhileBlocked } else { Waiting::Never };
        self.grace.map_or(otherwise, Waiting::Grace)
    }

    pub(super) async fn erasure(
        &self,
        scopes: Vec<Scope>,
        context: &mut Context,
    ) -> Result<shredlog::Erase> {
        let (actor, tenant) = (context.actor()?, context.tenant().await?);
        let erasure = tenant.erasure(scopes, actor, &self.reason).unknown(self.names.unknown);
        Ok(self.names.case_variants().into_iter().fold(erasure, shredlog::Erase::case_variants))
    }
}

impl Erase {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        context.more_receipts = self.receipts.map(PathBuf::from);
        context.copy_wait = self.wait;
        if self.list.is_given() {
            return self.list.run(&self.how, context).await;
        }
        let erasure = self.how.erasure(self.scopes, context).await?;
        let plan = erasure.plan().await?;
        let labels =
            Labels::of(&context.tenant().await?, plan.targets.iter().map(|it| it.id)).await;
        if self.how.dry_run {
            print_plan(&plan, &labels, &mut context.out)?;
        }
        if let Some((target, blocker)) = self.how.waiting().obstacle(&plan.targets) {
            output::note(format_args!("Cannot erase {}.", name(target, &labels)));
            let advice =
                "Check the name with `scope list`, or add --unknown to fence it all the same.";
            return Err(Failure::advising(ErrorKind::NotFound, advice)(blocker.clone()));
        }
        if self.how.dry_run {
            return Ok(());
        }
        if context.needs_confirming() {
            plan.targets.iter().for_each(|target| output::note(describe(target, &labels)));
            context.confirm(&format!("Erase {}?", count(plan.targets.len() as u64, "scope")))?;
        }

        let file = self.receipt.map(ReceiptFile::prepare).transpose()?;
        let settled = erasure.run_or_defer(self.how.waiting()).await;
        let settled = settled.map_err(|error| report_incomplete(error, &mut context.out))?;
        print_settled(&context.tenant().await?, &settled, &labels, &mut context.out).await?;
        let receipts = || settled.erased.iter().map(|outcome| &outcome.receipt);
        file.filter(|_| !settled.erased.is_empty())
            .map_or(Ok(()), |file| file.write(receipts()))?;
        context.write_more_receipts(receipts())
    }
}

/// With `--json`, one object for each scope. Those that are not erased come first.
pub(super) async fn print_settled(
    tenant: &Tenant,
    settled: &Settled,
    labels: &Labels,
    out: &mut Output,
) -> Result<()> {
    // An earlier request that would run sooner stands, so the date is the ledger's.
    let requests =
        if settled.deferred.is_empty() { Vec::new() } else { tenant.deferred_erasures().await? };
    let mut dates = HashMap::new();
    for request in requests.iter().map(LedgerEntry::decision) {
        if let Act::Defer { not_before, .. } = request.act {
            dates.entry(request.scope).or_insert(not_before);
        }
    }
    for target in &settled.deferred {
        let not_before = dates.get(&target.id).copied();
        let date = not_before.map(|at| format!("until {at:.0}")).unwrap_or_default();
        let waits_for = target.blocker().map_or(date, ToString::to_string);
        let result = json!({
            "complete": false, "final": false, "deferred": true,
            "scope": target.id, "kind": target.kind, "waits_for": waits_for, "not_before": not_before,
        });
        out.result(
            &result,
            format!(
                "Deferred, and NOT erased yet: {}\n  Waiting:    {waits_for}",
                name(target, labels)
            ),
        )?;
    }
    for Outcome { target, receipt, .. } in &settled.erased {
        let was_erased = target.standing == Standing::Erased;
        let mut result = receipt::summary(receipt);
        result["already_erased"] = was_erased.into();
        let verb = match target.standing {
            Standing::Erased => "Already erased",
            _ if target.is_in_data() => "Erased",
            _ => "Fenced, although this data held nothing of it",
        };
        let text = receipt::describe(receipt.unverified());
        out.result(&result, format!("{verb}: {}\n{text}", name(target, labels)))?;
    }
    out.flush()?;
    if !settled.deferred.is_empty() {
        output::note(
            "Nothing runs on a timer: `erasure run` and `retention apply` run what has become free.",
        );
    }
    Ok(())
}

/// A script that reads only the result must not take an unfinished erasure for a finished one.
pub(super) fn report_incomplete(error: Error, out: &mut Output) -> Failure {
    if let Error::Incomplete(owed) = &error {
        let result = json!({ "complete": false, "final": false, "owed": owed });
        _ = out.result(&result, "The erasure is NOT complete.");
    }
    error.into()
}

fn name(target: &Target, labels: &Labels) -> String {
    let asked = target.asked.as_ref().map(|asked| output::escape(&asked.to_string()));
    let own = labels.get(target.id);
    match (target.reached, asked, own) {
        (Reached::Directly, Some(asked), Some(own)) if asked != own => {
            format!("{own} (alias {asked})")
        }
        (Reached::Directly, Some(asked), _) => asked,
        (Reached::With(parent), ..) => {
            format!("{}, which is erased with {}", labels.or_id(target.id), labels.or_id(parent))
        }
        _ => labels.or_id(target.id),
    }
}

fn describe(target: &Target, labels: &Labels) -> String {
    let reach = match (target.blocker(), target.standing) {
        (Some(blocker), _) => format!("blocked: {blocker}"),
        (None, Standing::Erased) => "already erased; its keys would be checked again".to_owned(),
        (None, _) if !target.is_in_data() => {
            "this data holds nothing of it; it would be fenced".to_owned()
        }
        (None, _) => format!(
            "{}, its fields in {}, and all else that is sealed under it",
            count(target.streams(), "sealed stream"),
            count(target.linked_streams(), "other stream")
        ),
    };
    let more = match target.more() {
        0 => String::new(),
        more => format!("; {} go with it that are not listed", count(more, "more scope")),
    };
    format!("{}: {reach}{more}", name(target, labels))
}

fn print_plan(plan: &Plan, labels: &Labels, out: &mut Output) -> Result<()> {
    for target in &plan.targets {
        let disclosures = plan.disclosures.iter().filter(|(scope, _)| *scope == target.id);
        let remains =
            [target.remains(), disclosures.map(|(_, it)| it.fate(target.id)).collect()].concat();
        let forks = plan.forks.iter().filter(|(owner, _)| *owner == target.id);
        let name = |fork: &StreamInfo| {
            fork.name.as_ref().map_or(fork.id.to_string(), |it| it.as_str().into())
        };
        let forks: Vec<String> = forks.map(|(_, fork)| name(fork)).collect();
        let result = json!({
            "dry_run": true,
            "complete": false,
            "scope": target.id,
            "kind": target.kind,
            "revision": target.revision(),
            "standing": format!("{:?}", target.standing).to_lowercase(),
            "case_variant": target.reached == Reached::AsCaseVariant,
            "erased_with": if let Reached::With(parent) = target.reached { Some(parent) } else { None },
            "blocked_by": target.blocker().map(ToString::to_string),
            "streams": target.streams(),
            "linked_streams": target.linked_streams(),
            "forks": forks,
            "more_scopes": target.more(),
            "aliases": target.aliases(),
            "rings": plan.rings,
            "copies": plan.copies,
            "remains": remains,
        });
        let remains = remains.join("\n    ");
        let forks: String =
            forks.iter().map(|it| format!("\n  With its fork {}", output::escape(it))).collect();
        out.result(
            &result,
            format!("{}{forks}\n  Would remain:\n    {remains}", describe(target, labels)),
        )?;
    }
    out.flush()?;
    if !plan.copies.is_empty() {
        output::note(format_args!("It would wait for these copies: {}.", plan.copies.join(", ")));
    }
    output::note("This was a dry run, and nothing was changed.");
    Ok(())
}

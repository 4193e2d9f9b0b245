use super::names::Labels;
use crate::output::{self, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::{
    Error, Fate, Kind, Minimums, Period, Policy, Retained, RetentionReport, Rule, Since,
};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

/// How many scopes of each fate are named. All are counted.
const NAMED: usize = 50;

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog retention plan --kind case --older-than 7y --since closing"
)]
pub(crate) enum Retention {
    /// Show what is due, what is held, and what falls due next. It changes nothing
    #[command(after_help = "\
Examples:
  shredlog retention plan
  shredlog retention plan --kind case --older-than 7y --since closing")]
    Plan(Rules),
    /// Erase or archive what is due and free, and run the deferred erasures that have become free
    #[command(after_help = "Example:\n  shredlog retention apply --reason 'schedule 4.2' --yes")]
    Apply(Rules),
    /// List the minimums that bind every process, from every configuration that opened the tenant
    #[command(after_help = "Example:\n  shredlog retention minimums")]
    Minimums,
    /// End a kind's minimums that this configuration no longer has
    #[command(
        after_help = "Example:\n  shredlog retention lift case --reason 'schedule 4.3' --yes"
    )]
    Lift {
        /// The kind of scope
        kind: Kind,
        /// Why. The ledger keeps it
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Rules {
    /// Only scopes of this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// The window, in place of the configured rule's
    #[arg(long, value_name = "DURATION", requires_all = ["kind", "since"])]
    older_than: Option<Period>,
    /// What happens once the window has passed
    #[arg(long, requires = "older_than", default_value = "erase")]
    action: Doing,
    /// When the window starts
    #[arg(long, requires = "older_than")]
    since: Option<Start>,
    /// Why. It reaches every tombstone
    #[arg(long, value_name = "TEXT", default_value = "its retention period has ended")]
    reason: String,
    /// How far ahead to count what falls due
    #[arg(long, value_name = "DURATION", default_value = "6mo")]
    ahead: Period,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Start {
    Opening,
    Closing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Doing {
    Erase,
    Archive,
}

impl Rules {
    fn policy(&self, configured: &[Rule]) -> Result<Policy> {
        let rules: Vec<Rule> = match (self.kind.clone(), self.older_than.zip(self.since)) {
            (Some(kind), Some((window, start))) => {
                let since =
                    if matches!(start, Start::Opening) { Since::Opening } else { Since::Closing };
                vec![match self.action {
                    Doing::Erase => Rule::erase(kind, window, since),
                    Doing::Archive => Rule::archive(kind, window, since),
                }]
            }
            (kind, _) => configured
                .iter()
                .filter(|it| kind.iter().all(|kind| it.kind == *kind))
                .cloned()
                .collect(),
        };
        if rules.is_empty() {
            return Err(Failure::usage(
                "there is no such rule; give --kind, --older-than and --since, or add [[retention]] to \
                 shredlog.toml",
            ));
        }
        Policy::new(rules).map_err(Failure::usage)
    }
}

/// What a walk met, in bounded memory.
#[derive(Default)]
struct Seen {
    named: BTreeMap<&'static str, Vec<Retained>>,
    upcoming_by_month: BTreeMap<String, u64>,
    /// Why the first scope that could not be archived was not.
    not_archived: Option<Error>,
    /// What becomes of each. They are few, since a person makes each one.
    disclosures: BTreeSet<String>,
}

impl Seen {
    fn note(&mut self, scope: Retained) {
        let own = scope
            .disclosures
            .iter()
            .filter(|it| it.scope == scope.scope || !matches!(scope.fate, Fate::With(_)));
        self.disclosures.extend(own.map(|it| it.fate(scope.scope)));
        if let Fate::NotArchived(cause) = &scope.fate {
            self.not_archived.get_or_insert(cause.clone());
        }
        let fate = match &scope.fate {
            Fate::Upcoming(at) => {
                return *self
                    .upcoming_by_month
                    .entry(at.strftime("%Y-%m").to_string())
                    .or_default() += 1;
            }
            Fate::Due => "due",
            Fate::Erased => "erased",
            Fate::ToArchive => "to archive",
            Fate::Archived => "archived",
            Fate::With(_) => "to go with them",
            Fate::Held(_) => "held",
            Fate::Failed(_) | Fate::NotArchived(_) => "failed",
            _ => "blocked",
        };
        let named = self.named.entry(fate).or_default();
        named.extend((named.len() < NAMED).then_some(scope));
    }

    fn describe(&self, report: &RetentionReport, is_plan: bool, labels: &Labels) -> Vec<String> {
        let done = if is_plan { ("due", report.due) } else { ("erased", report.erased) };
        let fates = [
            done,
            ("to go with them", report.with_them),
            if is_plan { ("to archive", report.to_archive) } else { ("archived", report.archived) },
            ("held", report.held),
            ("blocked", report.blocked),
            ("failed", report.failed),
        ];
        let mut lines = Vec::new();
        for (fate, total) in fates.into_iter().filter(|(fate, total)| *total > 0 || *fate == done.0)
        {
            lines.push(format!("{} {fate}", count(total, "scope")));
            let named = self.named.get(fate).map_or(&[][..], Vec::as_slice);
            let mut named: Vec<String> =
                named.iter().map(|it| format!("  {}{}", labels.or_id(it.scope), why(it))).collect();
            named.sort();
            lines.extend(named);
            lines.extend(
                (total > NAMED as u64).then(|| format!("  and {} more", total - NAMED as u64)),
            );
        }
        lines.extend(self.disclosures.iter().cloned());
        let upcoming = self.upcoming_by_month.iter();
        lines.extend(
            upcoming.map(|(month, total)| format!("{} due in {month}", count(*total, "scope"))),
        );
        lines.push(format!(
            "{} open, and {} with no rule",
            count(report.open, "scope"),
            report.no_rule
        ));
        lines.push(format!(
            "Retention does not reach:\n  {}",
            RetentionReport::NOT_ERASABLE.join("\n  ")
        ));
        lines
    }
}

fn why(scope: &Retained) -> String {
    match &scope.fate {
        Fate::Held(by) if *by != scope.scope => format!(": by a hold on {by}"),
        Fate::Blocked(cause) | Fate::Failed(cause) | Fate::NotArchived(cause) => {
            format!(": {cause}")
        }
        _ => String::new(),
    }
}

fn print_minimums(minimums: &Minimums, verb: &str, context: &mut Context) -> Result<()> {
    minimums.iter().try_for_each(|it| {
        let (period, since) = it.period.unzip();
        let result = json!({ "kind": it.kind, "minimum": period, "since": since });
        context.out.result(&result, format!("{verb} {it}"))
    })
}

impl Retention {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Plan(rules) => Self::pass(rules, true, context).await,
            Self::Apply(rules) => Self::pass(rules, false, context).await,
            Self::Minimums => {
                let minimums = context.tenant().await?.minimums().await?;
                print_minimums(&minimums, "Kept", context)
            }
            Self::Lift { kind, reason } => {
                let (actor, tenant) = (context.actor()?, context.tenant().await?);
                context.confirm(&format!("Let each {kind} be erased sooner?"))?;
                let lifted = tenant.lift_minimums(&kind, actor, &reason).await?;
                if lifted.iter().len() == 0 {
                    output::note(
                        "Nothing was lifted. A minimum must leave the configuration first.",
                    );
                }
                print_minimums(&lifted, "Lifted", context)
            }
        }
    }

    async fn pass(rules: Rules, is_plan: bool, context: &mut Context) -> Result<()> {
        let (policy, tenant) =
            (rules.policy(&context.settings.retention)?, context.tenant().await?);
        let (seen, bar) =
            (Arc::new(Mutex::new(Seen::default())), output::progress_bar("{human_pos} scopes"));
        let noted = seen.clone();
        let pass =
            tenant.retention().rules(policy).looking_ahead(rules.ahead).on_scope(move |scope| {
                bar.inc(1);
                noted.lock().expect("noting does not panic").note(scope);
            });
        let (report, deferred, owing) = if is_plan {
            (
                pass.plan_as(context.actor()?, &rules.reason).await?,
                tenant.deferred_erasures().await?.len(),
                Vec::new(),
            )
        } else {
            context.confirm(
                "Erase what is due, and what was deferred and is free? See `retention plan`.",
            )?;
            let report = pass.apply(context.actor()?, &rules.reason).await?;
            let (deferred, _, owing) = super::erasure::settle_pending(&tenant).await?;
            (report, deferred.erased.len(), owing)
        };

        let seen = std::mem::take(&mut *seen.lock().expect("noting does not panic"));
        let labels = Labels::of(&tenant, seen.named.values().flatten().map(|it| it.scope)).await;
        let mut lines = seen.describe(&report, is_plan, &labels);
        let (key, text) = match is_plan {
            true => (
                "deferred",
                "deferred, which `retention apply` erases once free: see `erasure list`",
            ),
            false => ("deferred_erased", "erased too, whose erasure was deferred"),
        };
        lines.extend((deferred > 0).then(|| format!("{} {text}", count(deferred as u64, "scope"))));
        let mut result = json!(report);
        result[key] = deferred.into();
        result["upcoming_by_month"] = json!(seen.upcoming_by_month);
        result["disclosures"] = json!(seen.disclosures);
        result["not_erasable"] = json!(RetentionReport::NOT_ERASABLE);
        context.out.result(&result, lines.join("\n"))?;
        let incomplete = (!owing.is_empty()).then_some(Error::Incomplete(owing));
        incomplete.or(seen.not_archived).map_or(Ok(()), |error| Err(error.into()))
    }
}

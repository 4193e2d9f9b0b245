//! The two commands that erase items.

use super::item::Named;
use crate::commands::erase::report_incomplete;
use crate::commands::receipt;
use crate::output::{self, Output, count, escape};
use crate::{Context, Failure, Result};
use serde_json::{Value, json};
use shredlog::state::{self, Forgotten, Reach, ReachedVersion, Rest, Swept};
use shredlog::{Error, Standing, Tenant};

#[derive(clap::Args)]
pub(crate) struct Forget {
    #[command(flatten)]
    item: Named,
    /// Why. It is kept for good, so it must not name the item or the person
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Show which versions would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(crate) struct Sweep {
    /// Why. It is kept for good in each receipt
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Count what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn summary(ReachedVersion { scope, name, rest, .. }: &ReachedVersion) -> Value {
    json!({
        "name": name.as_ref().map(|it| it.item.as_str()),
        "version": name.as_ref().map(|it| it.number),
        "pseudonym": scope,
        "alone": rest.map(|rest| rest != Rest::Forgotten),
    })
}

fn describe(ReachedVersion { scope, name, rest, .. }: &ReachedVersion) -> String {
    let name = name.as_ref().map_or(scope.to_string(), |name| escape(&name.to_string()));
    let rest = match rest {
        Some(Rest::Unchanged) => " alone: it is an old version, and its item reads as before",
        Some(Rest::WithoutLatest) => " alone: its item reads as erased until the next put",
        _ => "",
    };
    format!("\n  {name}{rest}")
}

/// "2 versions", and a line for each.
fn listing(Reach { versions, more, .. }: &Reach) -> String {
    let lines: String = versions.iter().map(describe).collect();
    let more =
        if *more > 0 { format!(", and {} besides", count(*more, "scope")) } else { "".into() };
    format!("{}{more}.{lines}", count(versions.len() as u64, "version"))
}

/// Items are named otherwise than scopes, so the advice for `erase` would not fit.
pub(super) fn advise(error: Error, out: &mut Output) -> Failure {
    match error {
        Error::Held { .. } => Failure::Library(error, Some("`hold list` shows it.")),
        Error::MustKeep(_) => Failure::Library(error, None),
        _ => report_incomplete(error, out),
    }
}

impl Forget {
    pub(super) async fn run(self, tenant: &Tenant, context: &mut Context) -> Result<()> {
        let forget = tenant.forget_item(&self.item.name, context.actor()?, &self.reason);
        let forget = self.item.version.into_iter().fold(forget, state::Forget::version);
        if self.dry_run || context.needs_confirming() {
            let reach = forget.plan().await.map_err(|it| advise(it, &mut context.out))?;
            let text = format!("This would erase {}", listing(&reach));
            if self.dry_run {
                let versions = Vec::from_iter(reach.versions.iter().map(summary));
                let result = json!({ "dry_run": true, "complete": false, "versions": versions, "more": reach.more });
                return context.out.result(&result, text);
            }
            output::note(text);
            context.confirm("Go ahead?")?;
        }
        let Forgotten { erased, reach, .. } =
            forget.run().await.map_err(|it| advise(it, &mut context.out))?;
        let was_erased = erased.iter().all(|it| it.target.standing == Standing::Erased);
        // Each scope has a receipt, and the least final speaks for them all.
        let least_final =
            erased.iter().map(|it| &it.receipt).min_by_key(|it| it.unverified().is_final);
        let shown = least_final.expect("an erasure has the scope that was asked for");
        let mut result = receipt::summary(shown);
        result["already_erased"] = was_erased.into();
        result["versions"] = reach.versions.iter().map(summary).collect();
        result["more"] = reach.more.into();
        let title = match was_erased {
            true => "Already forgotten.".to_owned(),
            false => format!("Erased {}", listing(&reach)),
        };
        context.out.result(&result, format!("{title}\n{}", receipt::describe(shown.unverified())))
    }
}

impl Sweep {
    pub(super) async fn run(self, tenant: &Tenant, context: &mut Context) -> Result<()> {
        let describe = |verb: &str, Swept { items, versions, held, blocked, .. }: Swept| {
            let (items, versions) = (count(items, "expired item"), count(versions, "version"));
            format!(
                "{verb} {items} and {versions}, derived ones included. Held: {held}. Blocked: {blocked}."
            )
        };
        let (verb, swept) = match self.reason.filter(|_| !self.dry_run) {
            None => ("This would erase", tenant.plan_item_sweep().await?),
            Some(reason) => {
                if context.needs_confirming() {
                    output::note(describe("This would erase", tenant.plan_item_sweep().await?));
                    context.confirm("Go ahead?")?;
                }
                let swept = tenant.sweep_items(context.actor()?, &reason).await;
                ("Erased", swept.map_err(|it| advise(it, &mut context.out))?)
            }
        };
        let mut result = json!(swept);
        result["dry_run"] = self.dry_run.into();
        context.out.result(&result, describe(verb, swept))
    }
}

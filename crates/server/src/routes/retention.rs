//! Passes under the deployment's own rules. A request cannot bring others.

use super::prelude::*;
use shredlog::{Fate, Period, Retained, Retention, RetentionReport};
use std::sync::mpsc;

/// The counts cover every scope, and the list the first of them.
const LISTED: usize = 1000;

pub(super) fn add(api: &mut Api) {
    let summary = "Show what a retention pass would do, and change nothing";
    api.route(("/v1/retention/plan", Grant::Audit, Work::Read), summary, plan);
    let summary = "Erase or archive the scopes that are due";
    api.route(("/v1/retention/apply", Grant::Erase, Work::Act), summary, apply);
}

/// How many scopes came to what.
#[derive(Serialize, JsonSchema)]
struct RetentionPass {
    /// Due, with nothing to stop them.
    due: u64,
    erased: u64,
    /// Declared erased with one that is due.
    with_them: u64,
    to_archive: u64,
    archived: u64,
    /// Past their window, and held. That is no failure.
    held: u64,
    /// Past their window, and kept by a minimum or by an open scope.
    blocked: u64,
    /// Due within the horizon.
    upcoming: u64,
    /// Of a kind that has a rule, but open.
    open: u64,
    no_rule: u64,
    /// The first thousand that are due or upcoming.
    scopes: Vec<ScopeFate>,
    /// What no pass reaches.
    not_erasable: Vec<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct ScopeFate {
    pseudonym: Text<ScopeId>,
    kind: String,
    /// The name of the count that it is in.
    fate: &'static str,
}

impl From<Retained> for ScopeFate {
    fn from(it: Retained) -> Self {
        let fate = match it.fate {
            Fate::Upcoming(_) => "upcoming",
            Fate::Due => "due",
            Fate::Erased => "erased",
            Fate::ToArchive => "to_archive",
            Fate::Archived => "archived",
            Fate::With(_) => "with_them",
            Fate::Held(_) => "held",
            Fate::Blocked(_) => "blocked",
            _ => "failed",
        };
        Self { pseudonym: Text(it.scope), kind: it.kind.into(), fate }
    }
}

/// A pass, and where its first scopes arrive.
fn listing(call: &Call) -> (Retention, mpsc::Receiver<Retained>) {
    let (sender, listed) = mpsc::sync_channel(LISTED);
    (call.tenant.retention().on_scope(move |scope| _ = sender.try_send(scope)), listed)
}

fn describe(it: RetentionReport, listed: &mpsc::Receiver<Retained>) -> Json<RetentionPass> {
    Json(RetentionPass {
        due: it.due,
        erased: it.erased,
        with_them: it.with_them,
        to_archive: it.to_archive,
        archived: it.archived,
        held: it.held,
        blocked: it.blocked,
        upcoming: it.upcoming,
        open: it.open,
        no_rule: it.no_rule,
        scopes: listed.try_iter().map(ScopeFate::from).collect(),
        not_erasable: RetentionReport::NOT_ERASABLE.into(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlanRetention {
    /// Also reports what falls due within this time.
    horizon: Option<Text<Period>>,
}

async fn plan(call: Call, Json(it): Json<PlanRetention>) -> Result<Json<RetentionPass>> {
    let (pass, listed) = listing(&call);
    let pass = it.horizon.into_iter().fold(pass, |pass, horizon| pass.looking_ahead(horizon.0));
    Ok(describe(pass.plan().await?, &listed))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApplyRetention {
    /// It reaches every tombstone.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
}

async fn apply(call: Call, Json(it): Json<ApplyRetention>) -> Result<Json<RetentionPass>> {
    let (pass, listed) = listing(&call);
    match pass.apply(call.actor(), &it.reason).await? {
        report if report.failed == 0 => Ok(describe(report, &listed)),
        report => Err(Problem::new(
            crate::problem::Kind::Incomplete,
            format!(
                "{} scopes were erased, and {} failed; call /v1/erasures/run, and apply again",
                report.erased, report.failed
            ),
        )),
    }
}

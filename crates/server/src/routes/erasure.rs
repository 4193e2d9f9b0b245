use super::prelude::*;
use crate::reply::{Accepted, List};
use crate::wire::{Changed, OneScope, Receipt, Signature};
use shredlog::{Act, LedgerEntry, Period, Settled, Standing, Waiting};

pub(super) fn add(api: &mut Api) {
    let summary = "Destroy scopes' keys, so that no copy of their data opens again";
    api.route(("/v1/erase", Grant::Erase, Work::Act), summary, erase);
    let summary = "Show what an erasure would reach and what stops it, and change nothing";
    api.route(("/v1/erase/plan", Grant::Erase, Work::Read), summary, plan);
    let summary = "List the erasures that are owed or deferred";
    api.route(("/v1/erasures", Grant::Audit, Work::Read), summary, pending);
    let summary = "Finish the owed erasures, and run the deferred ones that are free";
    api.route(("/v1/erasures/run", Grant::Erase, Work::Act), summary, run);
    let summary = "Cancel a deferred erasure";
    api.route(("/v1/erasures/cancel", Grant::Erase, Work::Act), summary, cancel);
    let summary = "Let an erased scope take writes again, under a new key";
    api.route(("/v1/allow", Grant::Allow, Work::Act), summary, allow);
    api.route(("/v1/receipts/list", Grant::Audit, Work::Read), "List receipts by date", receipts);
    api.route(("/v1/receipts/show", Grant::Audit, Work::Read), "Show a scope's receipts", show);
}

/// Scopes to erase, together with all that is declared erased with them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Erase {
    #[schemars(length(min = 1))]
    #[serde(deserialize_with = "wire::items")]
    scopes: Vec<Text<Scope>>,
    /// It is kept for good, so it must not name the person.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
    /// Fences a name that was never seen. By default that is refused, since it may be mistyped.
    #[serde(default)]
    unknown: bool,
    case_variants: Option<wire::CaseVariants>,
    /// Erases what nothing stops now, and defers the rest. By default it is all or nothing.
    #[serde(default)]
    defer: bool,
    /// Defers all of it for this long.
    grace: Option<Text<Period>>,
}

impl Erase {
    fn prepare(self, call: &Call) -> Result<(shredlog::Erase, Waiting)> {
        wire::check_count("scopes", self.scopes.len())?;
        let scopes = self.scopes.into_iter().map(|scope| scope.0);
        let erase = call.tenant.erasure(scopes, call.actor(), &self.reason).unknown(self.unknown);
        let erase =
            self.case_variants.into_iter().fold(erase, |it, to| it.case_variants(to.into()));
        let waiting = if self.defer { Waiting::WhileBlocked } else { Waiting::Never };
        Ok((erase, self.grace.map_or(waiting, |grace| Waiting::Grace(grace.0))))
    }
}

/// One scope that an erasure reaches.
#[derive(Serialize, JsonSchema)]
struct Target {
    pseudonym: Text<ScopeId>,
    kind: String,
    /// The name that it was reached from.
    asked: Option<Text<Scope>>,
    /// `live`, `erased` or `unknown`, before the request.
    standing: &'static str,
    /// How many sealed streams it owns.
    streams: u64,
    /// How many other scopes' streams hold its fields.
    linked_streams: u64,
    /// How many more scopes go with it than are listed.
    more: u64,
    /// What keeps it from being erased now.
    blocker: Option<Box<Problem>>,
    /// What its erasure does not reach.
    remains: Vec<String>,
}

impl From<shredlog::Target> for Target {
    fn from(it: shredlog::Target) -> Self {
        Self {
            pseudonym: Text(it.id),
            kind: it.kind.to_string(),
            standing: match it.standing {
                Standing::Live => "live",
                Standing::Erased => "erased",
                _ => "unknown",
            },
            streams: it.streams(),
            linked_streams: it.linked_streams(),
            more: it.more(),
            blocker: it.blocker().cloned().map(Box::from),
            remains: it.remains(),
            asked: it.asked.map(Text),
        }
    }
}

/// What became of a request to erase.
#[derive(Serialize, JsonSchema)]
struct Erased {
    /// Whether all of it is erased.
    complete: bool,
    /// One for each scope that is erased.
    receipts: Vec<Receipt>,
    /// These are not erased yet. Their requests are durable.
    deferred: Vec<Target>,
}

fn settled(finished: Vec<shredlog::Receipt>, it: Settled, is_done: bool) -> Accepted<Erased> {
    let receipts = finished.into_iter().chain(it.erased.into_iter().map(|it| it.receipt));
    let deferred = it.deferred.into_iter().map(Target::from).collect();
    let body = Erased { complete: is_done, receipts: receipts.map(Receipt).collect(), deferred };
    Accepted { is_done, body }
}

async fn erase(call: Call, Json(it): Json<Erase>) -> Result<Accepted<Erased>> {
    let (erase, waiting) = it.prepare(&call)?;
    let outcome = erase.run_or_defer(waiting).await?;
    let is_done = outcome.deferred.is_empty();
    Ok(settled(Vec::new(), outcome, is_done))
}

/// What an erasure would do.
#[derive(Serialize, JsonSchema)]
struct Plan {
    targets: Vec<Target>,
    /// Why the same request would be refused.
    refusal: Option<Box<Problem>>,
}

async fn plan(call: Call, Json(it): Json<Erase>) -> Result<Json<Plan>> {
    let (erase, waiting) = it.prepare(&call)?;
    let targets = erase.plan().await?.targets;
    let refusal = waiting.obstacle(&targets).map(|(_, why)| why.clone().into());
    Ok(Json(Plan { targets: targets.into_iter().map(Target::from).collect(), refusal }))
}

/// An erasure that is not complete.
#[derive(Serialize, JsonSchema)]
struct Request {
    pseudonym: Text<ScopeId>,
    kind: String,
    asked: Signature,
    reason: String,
    /// For a deferred one, the end of its grace period.
    not_before: Option<Text<Timestamp>>,
}

#[derive(Serialize, JsonSchema)]
struct Pending {
    /// These are decided and cannot be undone. Some key may still exist.
    owed: Vec<Request>,
    /// These wait for a grace period, a hold or a minimum.
    deferred: Vec<Request>,
}

async fn pending(call: Call, (): ()) -> Result<Json<Pending>> {
    let describe = |entry: &LedgerEntry| {
        let it = entry.decision();
        Request {
            pseudonym: Text(it.scope),
            kind: it.kind.to_string(),
            asked: Signature::new(&it.actor, it.at),
            reason: it.reason.clone(),
            not_before: match it.act {
                Act::Defer { not_before, .. } => Some(Text(not_before)),
                _ => None,
            },
        }
    };
    let owed = call.tenant.owed_erasures().await?.iter().map(describe).collect();
    let deferred = call.tenant.deferred_erasures().await?.iter().map(describe).collect();
    Ok(Json(Pending { owed, deferred }))
}

async fn run(call: Call, _: Json<wire::Nothing>) -> Result<Accepted<Erased>> {
    // One that stays owed must not hold up those that are deferred.
    let finished = call.tenant.finish_erasures().await;
    let outcome = call.tenant.run_deferred_erasures().await?;
    if !outcome.owing.is_empty() {
        return Err(Error::Incomplete(outcome.owing).into());
    }
    Ok(settled(finished?, outcome, call.tenant.deferred_erasures().await?.is_empty()))
}

async fn cancel(call: Call, Json(it): Json<OneScope>) -> Result<Json<Changed>> {
    call.tenant.cancel_erasure(&it.scope.0, call.actor()).await?;
    Ok(Json(Changed { changed: true }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Allow {
    scope: Text<Scope>,
    /// It is kept for good, so it must not name the person.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
}

/// A scope that may have a key again. What was erased stays erased.
#[derive(Serialize, JsonSchema)]
struct Allowed {
    /// The life that its next write belongs to.
    revision: u32,
    /// False if it was live already.
    changed: bool,
}

async fn allow(call: Call, Json(it): Json<Allow>) -> Result<Json<Allowed>> {
    let allowed = call.tenant.allow(&it.scope.0, call.actor(), &it.reason).await?;
    Ok(Json(Allowed { revision: allowed.revision.get(), changed: !allowed.was_live }))
}

/// The erasures that were decided from `since`, and before `until`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Between {
    since: Option<Text<Timestamp>>,
    until: Option<Text<Timestamp>>,
}

async fn receipts(call: Call, Json(it): Json<Between>) -> Result<List<Receipt>> {
    let since = it.since.map_or(Timestamp::MIN, |at| at.0);
    let list = call.tenant.receipts_between(since..it.until.map_or(Timestamp::MAX, |at| at.0));
    List::new(list, |mut list| async {
        Ok((list.next_page().await?.into_iter().map(Receipt).collect(), list))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ShowReceipts {
    scope: Text<Scope>,
    /// Issues signed copies that name the person. They are never stored.
    #[serde(default)]
    named: bool,
}

async fn show(call: Call, Json(it): Json<ShowReceipts>) -> Result<Json<Vec<Receipt>>> {
    let receipts = match it.named {
        true => call.tenant.named_receipts(&it.scope.0).await?,
        false => call.tenant.receipts(&it.scope.0).await?,
    };
    Ok(Json(receipts.into_iter().map(Receipt).collect()))
}

use super::prelude::*;
use crate::reply::List;
use crate::wire::{Changed, Erasure, OneScope};
use shredlog::{ScopeInfo, ScopeStatus, StreamInfo};

pub(super) fn add(api: &mut Api) {
    api.route(("/v1/scopes", Grant::Read, Work::Read), "List the tenant's scopes", list);
    let summary = "Show a scope, with its aliases and streams";
    api.route(("/v1/scopes/show", Grant::Read, Work::Read), summary, show);
    let summary = "Find the scopes that have these pseudonyms";
    api.route(("/v1/scopes/resolve", Grant::Read, Work::Read), summary, resolve);
    let summary = "Open a new scope, or a closed one again";
    api.route(("/v1/scopes/open", Grant::Scopes, Work::Act), summary, open);
    let summary = "Close a scope, which then takes no writes and can fall due";
    api.route(("/v1/scopes/close", Grant::Scopes, Work::Act), summary, close);
    let summary = "Declare for good that a scope is erased with another";
    api.route(("/v1/scopes/link", Grant::Scopes, Work::Act), summary, link);
    api.route(("/v1/aliases/free", Grant::Allow, Work::Act), "Free an alias for another use", free);
}

/// A scope, as far as it can still be read.
#[derive(Serialize, JsonSchema)]
struct ScopeSummary {
    pseudonym: Text<ScopeId>,
    kind: String,
    /// Null from an erasure until the next write.
    scope: Option<Text<Scope>>,
    /// Its present life, from 1.
    revision: u32,
    /// Whether that life is erased.
    erased: bool,
    /// Every erasure, oldest first.
    erasures: Vec<Erasure>,
    opened_at: Text<Timestamp>,
    closed_at: Option<Text<Timestamp>>,
}

impl From<ScopeInfo> for ScopeSummary {
    fn from(it: ScopeInfo) -> Self {
        Self {
            pseudonym: Text(it.id),
            kind: it.kind.into(),
            scope: it.name.map(Text),
            revision: it.revision.get(),
            erased: it.status == ScopeStatus::Erased,
            erasures: it.erasures.into_iter().map(|it| Erasure::new(it.at, it.reason)).collect(),
            opened_at: Text(it.opened_at),
            closed_at: it.closed_at.map(Text),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct ScopeDetails {
    #[serde(flatten)]
    summary: ScopeSummary,
    /// Its own name and its aliases.
    names: Vec<Text<Scope>>,
    streams: Vec<StreamSummary>,
}

#[derive(Serialize, JsonSchema)]
struct StreamSummary {
    pseudonym: String,
    /// Null from its owner's erasure until its next record.
    name: Option<String>,
    /// The number of its last record.
    version: u64,
    clear: bool,
    closed: bool,
}

impl From<StreamInfo> for StreamSummary {
    fn from(it: StreamInfo) -> Self {
        let (pseudonym, name) = (it.id.to_string(), it.name.map(|name| name.as_str().into()));
        Self { pseudonym, name, version: it.version, clear: it.is_clear, closed: it.is_closed }
    }
}

async fn list(call: Call, (): ()) -> Result<List<ScopeSummary>> {
    List::new(call.tenant.scopes(), |mut list| async {
        Ok((list.next_page().await?.into_iter().map(ScopeSummary::from).collect(), list))
    })
    .await
}

async fn show(call: Call, Json(OneScope { scope }): Json<OneScope>) -> Result<Json<ScopeDetails>> {
    let (tenant, scope) = (&call.tenant, &scope.0);
    let info = tenant.scope(scope).await?.ok_or_else(|| Error::never_seen(scope.kind()))?;
    let names = tenant.names(scope).await?.into_iter().map(Text).collect();
    let streams = tenant.streams(scope).await?.into_iter().map(StreamSummary::from).collect();
    Ok(Json(ScopeDetails { summary: info.into(), names, streams }))
}

/// Pseudonyms, as the feed has them. Those that were never seen are left out of the answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resolve {
    #[schemars(length(min = 1))]
    pseudonyms: Vec<Text<ScopeId>>,
}

async fn resolve(call: Call, Json(it): Json<Resolve>) -> Result<Json<Vec<ScopeSummary>>> {
    wire::check_count("pseudonyms", it.pseudonyms.len())?;
    let ids = Vec::from_iter(it.pseudonyms.into_iter().map(|id| id.0));
    Ok(Json(call.tenant.scopes_by_id(&ids).await?.into_iter().map(ScopeSummary::from).collect()))
}

/// A scope to open or to close.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Phase {
    scope: Text<Scope>,
    /// When that happened, if not now.
    since: Option<Text<Timestamp>>,
}

async fn open(call: Call, Json(it): Json<Phase>) -> Result<Json<Changed>> {
    let opened = call.tenant.open_scope(&it.scope.0, it.since.map(|at| at.0), call.actor());
    Ok(Json(Changed { changed: opened.await? }))
}

async fn close(call: Call, Json(it): Json<Phase>) -> Result<Json<Changed>> {
    let closed = call.tenant.close_scope(&it.scope.0, it.since.map(|at| at.0), call.actor());
    Ok(Json(Changed { changed: closed.await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Link {
    scope: Text<Scope>,
    erased_with: Text<Scope>,
}

async fn link(call: Call, Json(it): Json<Link>) -> Result<Json<Changed>> {
    let changed = call.tenant.link(&it.scope.0, &it.erased_with.0, call.actor()).await?;
    Ok(Json(Changed { changed }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FreeAlias {
    alias: Text<Scope>,
    /// It is kept for good, so it must not name the person.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
}

async fn free(call: Call, Json(it): Json<FreeAlias>) -> Result<Json<Changed>> {
    call.tenant.free_alias(&it.alias.0, call.actor(), &it.reason).await?;
    Ok(Json(Changed { changed: true }))
}

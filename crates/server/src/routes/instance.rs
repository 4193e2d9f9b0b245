//! Routes about the caller, and about the instance itself.

use super::prelude::*;
use crate::openapi::Operation;
use crate::problem::Kind;
use crate::reply::{Reply, response};
use crate::service::Shared;
use crate::session::Turn;
use axum::response::Response;
use futures_util::stream::{FuturesUnordered, StreamExt};
use shredlog::{Period, PublicKey};
use std::sync::Arc;
use tokio::time::timeout;

pub(super) fn add(api: &mut Api) {
    let summary = "Show the caller, and its tenant's public key and quota";
    api.route(("/v1/tenant", Grant::Read, Work::Read), summary, tenant);
    api.route(("/metrics", Grant::Metrics, Work::Read), "Metrics for Prometheus", metrics);
    api.probe("/health", "Whether the process answers", async |_| Ok(yes()));
    api.probe("/ready", "Whether the instance should get requests", ready);
    api.probe("/openapi.json", "This document", async |shared: Arc<Shared>| {
        Ok(response("application/json", shared.openapi.clone()))
    });
}

fn yes() -> Response {
    response("application/json", r#"{"ok":true}"#)
}

/// One database is enough. Every instance has the same ones, so the outage of one would otherwise take
/// the service from the tenants of all the others.
async fn ready(shared: Arc<Shared>) -> Result<Response> {
    if shared.stopping.is_cancelled() {
        return Err(Problem::new(Kind::Unavailable, "the instance is shutting down"));
    }
    let mut pings = FuturesUnordered::new();
    pings.extend(shared.tenants.databases().iter().map(|it| it.tokens.ping()));
    let any_answers = pings.any(|ping| std::future::ready(ping.is_ok()));
    match timeout(shared.limits.timeout, any_answers).await {
        Ok(true) => Ok(yes()),
        _ => Err(Problem::new(Kind::Unavailable, "no database answers")),
    }
}

#[derive(Serialize, JsonSchema)]
struct TenantSummary {
    tenant: String,
    /// Who the ledger names for this caller's acts.
    actor: String,
    grants: Vec<&'static str>,
    public_key: Text<PublicKey>,
    /// Null if there is no limit.
    open_streams: Option<Allowance>,
    /// Null if there is no limit.
    bytes: Option<Allowance>,
}

/// A limit, and what is used of it.
#[derive(Serialize, JsonSchema)]
struct Allowance {
    limit: u64,
    used: u64,
    /// For bytes, the length of a period.
    per: Option<Text<Period>>,
    /// For bytes, the end of the period that runs.
    resets_at: Option<Text<Timestamp>>,
}

async fn tenant(call: Call, (): ()) -> Result<Json<TenantSummary>> {
    let usage = call.tenant.usage().await?;
    let streams = |limit| Allowance { limit, used: usage.open_streams, per: None, resets_at: None };
    let resets_at = usage.period_ends_at.map(Text);
    let bytes =
        |(limit, per)| Allowance { limit, used: usage.bytes, per: Some(Text(per)), resets_at };
    Ok(Json(TenantSummary {
        tenant: call.tenant.name().to_string(),
        actor: call.actor().name().into(),
        grants: call.grants().iter().map(Grant::as_str).collect(),
        public_key: Text(call.tenant.public_key()),
        open_streams: usage.quota.open_streams.map(streams),
        bytes: usage.quota.bytes.map(bytes),
    }))
}

struct Scrape(String);

impl Reply for Scrape {
    fn describe(operation: &mut Operation<'_>) {
        let schema = serde_json::json!({ "type": "string" });
        operation.gives(200, "The metrics.", "application/openmetrics-text", schema);
    }

    fn respond(self, _: Turn) -> Response {
        response(crate::metrics::MEDIA_TYPE, self.0)
    }
}

async fn metrics(call: Call, (): ()) -> Result<Scrape> {
    Ok(Scrape(call.metrics().await))
}

//! The cursors of derived copies. A copy reads `/v1/feed`, and acknowledges here.

use super::prelude::*;
use crate::wire::Nothing;
use shredlog::copies::CopyInfo;

pub(super) fn add(api: &mut Api) {
    let summary = "Register a derived copy, which every later erasure waits for";
    api.route(("/v1/copies/register", Grant::Follow, Work::Act), summary, register);
    api.route(("/v1/copies", Grant::Follow, Work::Follow), "List the copies' cursors", list);
    let summary = "State that a copy has dealt with the feed up to a position, erasures included";
    api.route(("/v1/copies/acknowledge", Grant::Follow, Work::Follow), summary, acknowledge);
    let summary = "Put a copy's cursor back to the start, to build it again";
    api.route(("/v1/copies/rewind", Grant::Follow, Work::Act), summary, rewind);
}

/// A copy outside the store.
#[derive(Serialize, JsonSchema)]
pub(super) struct OutsideCopy {
    name: String,
    /// The position of the feed up to which it has acknowledged.
    cursor: u64,
    /// Whether it is a forwarded store, whose cursor only forwarding moves.
    forwarded: bool,
    /// When erasures stopped waiting for it.
    retired_at: Option<Text<Timestamp>>,
}

impl From<CopyInfo> for OutsideCopy {
    fn from(it: CopyInfo) -> Self {
        let (forwarded, retired_at) = (it.store.is_some(), it.retired_at.map(Text));
        Self { name: it.name, cursor: it.cursor, forwarded, retired_at }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneCopy {
    /// It is stored in the clear.
    name: String,
}

async fn register(call: Call, Json(it): Json<OneCopy>) -> Result<Json<OutsideCopy>> {
    Ok(Json(call.tenant.copies().register(&it.name, call.actor()).await?.into()))
}

#[derive(Serialize, JsonSchema)]
struct Cursors {
    copies: Vec<OutsideCopy>,
    /// The feed's last position.
    end: u64,
}

async fn list(call: Call, (): ()) -> Result<Json<Cursors>> {
    let all = call.tenant.copies();
    let copies = all.list().await?.into_iter().map(OutsideCopy::from).collect();
    Ok(Json(Cursors { copies, end: all.end().await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Acknowledge {
    name: String,
    /// A page's `next`, less one. The cursor never moves back.
    position: u64,
}

async fn acknowledge(call: Call, Json(it): Json<Acknowledge>) -> Result<Json<Nothing>> {
    call.tenant.copies().acknowledge(&it.name, it.position).await?;
    Ok(Json(Nothing {}))
}

async fn rewind(call: Call, Json(it): Json<OneCopy>) -> Result<Json<Nothing>> {
    call.tenant.copies().rewind(&it.name).await?;
    Ok(Json(Nothing {}))
}

use super::prelude::*;
use crate::wire::Signature;
use shredlog::HoldId;

pub(super) fn add(api: &mut Api) {
    let summary = "Keep a scope's data from being destroyed";
    api.route(("/v1/holds/place", Grant::PlaceHold, Work::Act), summary, place);
    api.route(("/v1/holds/release", Grant::ReleaseHold, Work::Act), "Release one hold", release);
    api.route(("/v1/holds/list", Grant::ListHolds, Work::Read), "List holds, oldest first", list);
}

/// A legal hold.
#[derive(Serialize, JsonSchema)]
struct Hold {
    id: Text<HoldId>,
    pseudonym: Text<ScopeId>,
    /// The name that it was placed under. Null once the scope is erased.
    scope: Option<Text<Scope>>,
    /// Null once the scope is erased.
    reason: Option<String>,
    placed: Signature,
    released: Option<Signature>,
}

impl From<shredlog::Hold> for Hold {
    fn from(it: shredlog::Hold) -> Self {
        let (scope, reason) = it.details.unzip();
        Self {
            id: Text(it.id),
            pseudonym: Text(it.scope),
            scope: scope.map(Text),
            reason,
            placed: Signature::new(&it.placed.0, it.placed.1),
            released: it.released.map(|(actor, at)| Signature::new(&actor, at)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlaceHold {
    scope: Text<Scope>,
    /// It is sealed under the scope, and goes with its erasure.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
    /// Holds a name that was never seen. By default that is refused, since it may be mistyped.
    #[serde(default)]
    unknown: bool,
    case_variants: Option<wire::CaseVariants>,
}

/// A hold that now binds. There is one for each scope that the name stands for.
#[derive(Serialize, JsonSchema)]
struct Placed {
    #[serde(flatten)]
    hold: Hold,
    /// The scopes that share records with the held one, and whose erasure came first.
    too_late_for: Vec<Text<ScopeId>>,
}

async fn place(call: Call, Json(it): Json<PlaceHold>) -> Result<Json<Vec<Placed>>> {
    let hold = call.tenant.hold(&it.scope.0, call.actor(), &it.reason).unknown(it.unknown);
    let hold = it.case_variants.into_iter().fold(hold, |it, to| it.case_variants(to.into()));
    let describe = |it: shredlog::Placed| Placed {
        hold: it.hold.into(),
        too_late_for: it.too_late_for.into_iter().map(Text).collect(),
    };
    Ok(Json(hold.place().await?.into_iter().map(describe).collect()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReleaseHold {
    id: Text<HoldId>,
}

/// A hold that no longer binds. Only listing shows its name and its reason.
#[derive(Serialize, JsonSchema)]
struct Released {
    id: Text<HoldId>,
    released: Option<Signature>,
}

async fn release(call: Call, Json(it): Json<ReleaseHold>) -> Result<Json<Released>> {
    let Hold { id, released, .. } = call.tenant.release(it.id.0, call.actor()).await?.into();
    Ok(Json(Released { id, released }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListHolds {
    /// Lists those that were released too.
    #[serde(default)]
    released: bool,
}

async fn list(call: Call, Json(it): Json<ListHolds>) -> Result<Json<Vec<Hold>>> {
    let holds = match it.released {
        true => call.tenant.hold_history().await?,
        false => call.tenant.holds().await?,
    };
    Ok(Json(holds.into_iter().map(Hold::from).collect()))
}

use super::copies::OutsideCopy;
use super::prelude::*;
use crate::wire::{Nothing, OneScope};
use serde_json::{Map, Value};
use shredlog::audit::Checkpoint;
use shredlog::copies::{Disclosure, ScopeReport};

pub(super) fn add(api: &mut Api) {
    let summary = "Show where a scope's data is, what was derived from it, and where it was sent";
    api.route(("/v1/subject/report", Grant::Audit, Work::Read), summary, report);
    api.route(
        ("/v1/checkpoint", Grant::Audit, Work::Act),
        "Sign the feed as it is now",
        checkpoint,
    );
    let summary = "Prove that a checkpoint covers a record";
    api.route(("/v1/proofs/record", Grant::Audit, Work::Read), summary, prove_record);
    let summary = "Prove that a checkpoint only adds to an earlier one";
    api.route(("/v1/proofs/consistency", Grant::Audit, Work::Read), summary, prove_consistency);
}

/// What is kept of one scope. It holds names.
#[derive(Serialize, JsonSchema)]
struct SubjectReport {
    /// What it cannot see.
    not_covered: Vec<String>,
    cut_short: bool,
    /// Scopes whose names differ only by case. They may be the same person, and are not covered.
    case_variants: Vec<String>,
    /// The scope and all that is erased with it, as `shredlog subject report --json` gives them.
    #[schemars(with = "Vec<Map<String, Value>>")]
    scopes: Vec<ScopeReport>,
    /// The packages that may hold its data, likewise.
    #[schemars(with = "Vec<Map<String, Value>>")]
    disclosures: Vec<Disclosure>,
    copies: Vec<OutsideCopy>,
}

async fn report(call: Call, Json(it): Json<OneScope>) -> Result<Json<SubjectReport>> {
    let it = call.tenant.subject_report(&it.scope.0).await?;
    Ok(Json(SubjectReport {
        not_covered: it.not_covered,
        cut_short: it.cut_short,
        case_variants: it.case_variants,
        scopes: it.scopes,
        disclosures: it.disclosures,
        copies: it.copies.into_iter().map(OutsideCopy::from).collect(),
    }))
}

/// A checkpoint. Keep it apart from the data.
#[derive(Serialize, JsonSchema)]
struct Issued {
    /// How many positions of the feed it covers.
    size: u64,
    checkpoint: Text<Checkpoint>,
}

async fn checkpoint(call: Call, _: Json<Nothing>) -> Result<Json<Issued>> {
    let checkpoint = call.tenant.checkpoint().await?;
    Ok(Json(Issued { size: checkpoint.size(), checkpoint: Text(checkpoint) }))
}

/// A checkpoint that the tenant did not sign is the client's mistake, and no damage to the data.
fn own(call: &Call, Text(checkpoint): Text<Checkpoint>) -> Result<Checkpoint> {
    checkpoint.check(&call.tenant.public_key()).map(|()| checkpoint).map_err(Problem::invalid)
}

#[derive(Serialize, JsonSchema)]
struct Proof {
    /// The text that `shredlog prove` prints. It can be checked offline.
    proof: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProveRecord {
    checkpoint: Text<Checkpoint>,
    /// The record's place in the feed.
    position: u64,
}

async fn prove_record(call: Call, Json(it): Json<ProveRecord>) -> Result<Json<Proof>> {
    let proof =
        call.tenant.auditor().prove_record(it.position, &own(&call, it.checkpoint)?).await?;
    Ok(Json(Proof { proof: proof.to_string() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProveConsistency {
    earlier: Text<Checkpoint>,
    later: Text<Checkpoint>,
}

async fn prove_consistency(call: Call, Json(it): Json<ProveConsistency>) -> Result<Json<Proof>> {
    let (earlier, later) = (own(&call, it.earlier)?, own(&call, it.later)?);
    let proof = call.tenant.auditor().prove_consistency(&earlier, &later).await?;
    Ok(Json(Proof { proof: proof.to_string() }))
}

//! Values that the client stores itself.

use super::prelude::*;
use crate::wire::{Data, Form};
use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) fn add(api: &mut Api) {
    api.route(("/v1/seal", Grant::Write, Work::Act), "Seal values to store elsewhere", seal);
    api.route(("/v1/open", Grant::Read, Work::Read), "Open values that were sealed", open);
}

/// Values to seal.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Seal {
    #[schemars(length(min = 1))]
    values: Vec<PlainValue>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlainValue {
    scope: Text<Scope>,
    /// Where it belongs, as in `users/17/phone`. It opens under no other.
    context: String,
    data: Data,
}

/// Values to open.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Open {
    #[schemars(length(min = 1))]
    values: Vec<SealedValue>,
    #[serde(default, rename = "as")]
    form: Form,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SealedValue {
    scope: Text<Scope>,
    context: String,
    /// What sealing gave.
    sealed: String,
}

/// The answer for one value. One that fails, as an erased one does, fails no other.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ValueOutcome {
    /// In base64.
    Sealed(String),
    Data(Data),
    Problem(Box<Problem>),
}

type Owned = (Scope, String, Vec<u8>);
type Cell<'a> = (&'a Scope, &'a [u8], &'a [u8]);

fn cells(values: &[Owned]) -> Result<Vec<Cell<'_>>> {
    wire::check_count("values", values.len())?;
    Ok(values.iter().map(|(scope, context, bytes)| (scope, context.as_bytes(), &**bytes)).collect())
}

fn outcomes(
    results: Vec<std::result::Result<Vec<u8>, Error>>,
    success: impl Fn(Vec<u8>) -> ValueOutcome,
) -> Json<Vec<ValueOutcome>> {
    let failure = |error: Error| ValueOutcome::Problem(error.into());
    Json(results.into_iter().map(|result| result.map_or_else(failure, &success)).collect())
}

async fn seal(call: Call, Json(it): Json<Seal>) -> Result<Json<Vec<ValueOutcome>>> {
    let owned = |it: PlainValue| Ok((it.scope.0, it.context, it.data.into_bytes()?));
    let values = it.values.into_iter().map(owned).collect::<Result<Vec<_>>>()?;
    let sealed = call.tenant.columns().seal_all(&cells(&values)?).await?;
    Ok(outcomes(sealed, |bytes| ValueOutcome::Sealed(BASE64_STANDARD.encode(bytes))))
}

async fn open(call: Call, Json(it): Json<Open>) -> Result<Json<Vec<ValueOutcome>>> {
    let owned = |it: SealedValue| Ok((it.scope.0, it.context, wire::from_base64(&it.sealed)?));
    let values = it.values.into_iter().map(owned).collect::<Result<Vec<_>>>()?;
    let opened = call.tenant.columns().open_all(&cells(&values)?).await?;
    Ok(outcomes(opened, |bytes| ValueOutcome::Data(Data::new(bytes, it.form))))
}

use super::prelude::*;
use crate::input::{Incoming, Input, one_header};
use crate::openapi::Operation;
use axum::http::Method;
use serde::de::DeserializeOwned;
use shredlog::{Batch, Draft, Expect, Mark, Sensitivity};

const KEY_HEADER: &str = "idempotency-key";
const MAX_FIELDS: usize = 32;

pub(super) fn add(api: &mut Api) {
    api.route(("/v1/append", Grant::Write, Work::Append), "Append to a stream, durably", append);
    let summary = "Append to several streams, all or nothing";
    api.route(("/v1/batch", Grant::Write, Work::Append), summary, batch);
    let summary = "End a stream, also if its data is erased";
    api.route(("/v1/streams/close", Grant::Write, Work::Act), summary, close);
}

/// A body with its idempotency key.
struct Keyed<T>(T, Option<Vec<u8>>);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Keyed<T> {
    const METHOD: Method = Method::POST;

    fn describe(operation: &mut Operation<'_>) {
        Json::<T>::describe(operation);
        operation.header(KEY_HEADER, "Makes the request land once, however often it is sent.");
    }

    async fn read(request: &mut Incoming<'_>) -> Result<Self> {
        let key = one_header(&request.head.headers, KEY_HEADER)?.map(Vec::from);
        Ok(Self(Json::read(request).await?.0, key))
    }
}

/// Records for one stream.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Append {
    scope: Text<Scope>,
    #[serde(default = "wire::main_stream")]
    stream: String,
    /// Refuses unless the stream's last record has this number, which is 0 for a new stream.
    expect: Option<u64>,
    #[schemars(length(min = 1))]
    records: Vec<NewRecord>,
    /// Other names for the scope, which are claimed together with the append.
    #[serde(default, deserialize_with = "wire::items")]
    aliases: Vec<Text<Scope>>,
    /// The values in each record that belong to other people.
    #[serde(default, deserialize_with = "wire::at_most::<MAX_FIELDS, _, _>")]
    fields: Vec<Text<Mark>>,
    /// Seals only the `fields`. The rest outlives the owner's erasure.
    #[serde(default)]
    clear: bool,
    #[serde(default, with = "wire::Sensitivity")]
    sensitivity: Sensitivity,
}

/// A record of at most 1 MiB.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRecord {
    data: wire::Data,
    /// It is stored in the clear, and outlives an erasure.
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// The version of that type, 1 by default.
    type_version: Option<u16>,
}

/// Appends that land together, or not at all.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Appends {
    #[schemars(length(min = 1))]
    appends: Vec<Append>,
}

/// An append that is durable.
#[derive(Serialize, JsonSchema)]
struct Appended {
    /// The number of its last record.
    version: u64,
    /// Whether an earlier request with the same idempotency key did the work.
    replayed: bool,
}

impl NewRecord {
    fn into_draft(self) -> Result<Draft> {
        let draft = Draft::new(self.data.into_bytes()?);
        Ok(match (self.type_name, self.type_version) {
            (None, None) => draft,
            (name, version) => draft.of_type(name.unwrap_or_default(), version.unwrap_or(1)),
        })
    }
}

impl Append {
    fn add_to(self, batch: Batch, call: &Call) -> Result<Batch> {
        wire::check_count("records", self.records.len())?;
        let marks = self.fields.into_iter().map(|mark| mark.0).collect();
        let stream = call.tenant.raw_stream(&self.scope.0, self.stream);
        let stream = stream.classified(self.sensitivity).marks(marks);
        let stream = if self.clear { stream.clear() } else { stream };
        let drafts: Result<Vec<_>> = self.records.into_iter().map(NewRecord::into_draft).collect();
        let batch =
            batch.append(&stream, self.expect.map_or(Expect::Any, Expect::Version), drafts?);
        Ok(self.aliases.iter().fold(batch, |batch, alias| batch.claim(&alias.0, &self.scope.0)))
    }
}

async fn commit(call: &Call, appends: Vec<Append>, key: Option<Vec<u8>>) -> Result<Vec<Appended>> {
    let items = appends.iter().map(|it| it.records.len() + it.aliases.len()).sum();
    wire::check_count("records and aliases", items)?;
    let batch = key.into_iter().fold(call.tenant.batch(), Batch::idempotency_key);
    let batch = appends.into_iter().try_fold(batch, |batch, append| append.add_to(batch, call))?;
    wire::check_count("scopes", batch.scope_count())?;
    let appended = batch.commit().await?.into_iter();
    Ok(appended.map(|it| Appended { version: it.version, replayed: it.replayed }).collect())
}

async fn append(call: Call, Keyed(append, key): Keyed<Append>) -> Result<Json<Appended>> {
    Ok(Json(commit(&call, vec![append], key).await?.remove(0)))
}

async fn batch(call: Call, Keyed(it, key): Keyed<Appends>) -> Result<Json<Vec<Appended>>> {
    commit(&call, it.appends, key).await.map(Json)
}

/// A request about one stream.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneStream {
    scope: Text<Scope>,
    #[serde(default = "wire::main_stream")]
    stream: String,
}

/// A stream that takes no more records.
#[derive(Serialize, JsonSchema)]
struct ClosedStream {
    /// The number of the record that ends it.
    version: u64,
}

async fn close(call: Call, Json(it): Json<OneStream>) -> Result<Json<ClosedStream>> {
    let stream = call.tenant.raw_stream(&it.scope.0, it.stream);
    stream.close().await?;
    Ok(Json(ClosedStream { version: stream.version().await? }))
}

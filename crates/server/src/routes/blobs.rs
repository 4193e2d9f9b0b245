use super::prelude::*;
use crate::input::{Incoming, Input, Paced, one_header, text_header};
use crate::openapi::Operation;
use crate::reply::{self, List, Reply};
use crate::session::Turn;
use axum::http::header::{ACCEPT_RANGES, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http_range_header::{
    EndPosition, StartPosition, SyntacticallyCorrectRange, parse_range_header,
};
use serde_json::json;
use shredlog::{BlobAddress, BlobInfo, BlobReader, BlobStatus, Expiry};
use std::ops::Range;
use std::pin::pin;
use tokio_util::io::StreamReader;

const SCOPE_HEADER: &str = "shredlog-scope";
const BYTES: &str = "application/octet-stream";

pub(super) fn add(api: &mut Api) {
    api.route(("/v1/blobs", Grant::Write, Work::Transfer), "Store content of any size", put);
    let summary = "Fetch a blob, or a range of it";
    api.route(("/v1/blobs/{address}", Grant::Read, Work::Transfer), summary, get);
    api.route(("/v1/blobs/list", Grant::Read, Work::Read), "List a scope's blobs", list);
    let summary = "Delete one blob from the live store";
    api.route(("/v1/blobs/expire", Grant::Erase, Work::Act), summary, expire);
}

fn describe_scope(operation: &mut Operation<'_>) {
    let description = "The blob's scope as `kind:name`, percent-encoded.";
    operation.requires::<String>(SCOPE_HEADER, "header", description);
}

fn scope_of(request: &Incoming<'_>) -> Result<Scope> {
    let scope = text_header(&request.head.headers, SCOPE_HEADER)?;
    let scope = scope.ok_or_else(|| Problem::invalid("the header Shredlog-Scope is missing"))?;
    scope.parse().map_err(Problem::invalid)
}

/// What is known of a blob without its key.
#[derive(Serialize, JsonSchema)]
struct Blob {
    address: Text<BlobAddress>,
    size: u64,
    stored_at: Text<Timestamp>,
    /// `live`, `expired` or `erased`.
    status: &'static str,
}

impl From<BlobInfo> for Blob {
    fn from(it: BlobInfo) -> Self {
        let status = match it.status {
            BlobStatus::Live => "live",
            BlobStatus::Expired => "expired",
            _ => "erased",
        };
        Self { address: Text(it.address), size: it.size, stored_at: Text(it.stored_at), status }
    }
}

struct Upload(Scope, Paced);

impl Input for Upload {
    const METHOD: Method = Method::POST;

    fn describe(operation: &mut Operation<'_>) {
        describe_scope(operation);
        operation.takes(BYTES, json!({ "type": "string", "format": "binary" }), false);
    }

    async fn read(request: &mut Incoming<'_>) -> Result<Self> {
        Ok(Self(scope_of(request)?, request.take_body()))
    }
}

async fn put(call: Call, Upload(scope, body): Upload) -> Result<Json<Blob>> {
    // The library sees only that reading failed. The client is told why.
    let mut failure = None;
    let chunks = stream::try_unfold((body, &mut failure), async |(mut body, failure)| {
        match body.next().await {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, (body, failure)))),
            Err(problem) => Err(std::io::Error::other(&*failure.insert(problem).detail)),
        }
    });
    let stored = call.tenant.blobs().put(&scope, pin!(StreamReader::new(chunks))).await;
    failure.map_or_else(|| Ok(Json(stored?.into())), Err)
}

struct Fetch {
    scope: Scope,
    address: BlobAddress,
    range: Option<SyntacticallyCorrectRange>,
}

impl Input for Fetch {
    const METHOD: Method = Method::GET;

    fn describe(operation: &mut Operation<'_>) {
        operation.requires::<Text<BlobAddress>>("address", "path", "What storing it gave.");
        describe_scope(operation);
        operation.header("range", "One range, such as `bytes=0-1023`. Anything else is ignored.");
    }

    async fn read(request: &mut Incoming<'_>) -> Result<Self> {
        let address = request.head.uri.path().rsplit('/').next().and_then(|it| it.parse().ok());
        let address = address.ok_or_else(|| Problem::invalid("an address is 64 hex digits"))?;
        let range =
            one_header(&request.head.headers, "range")?.and_then(|range| match parse_range_header(
                str::from_utf8(range).ok()?,
            )
            .ok()?
            .ranges[..]
            {
                [only] => Some(only),
                _ => None,
            });
        Ok(Self { scope: scope_of(request)?, address, range })
    }
}

/// The bytes of a blob of `size` that a range selects (RFC 9110, section 14.1.2).
fn select(range: SyntacticallyCorrectRange, size: u64) -> Result<Range<u64>> {
    let start = match range.start {
        StartPosition::Index(first) => first,
        StartPosition::FromLast(len) => size.saturating_sub(len),
    };
    let end = match range.end {
        EndPosition::Index(last) => last.saturating_add(1).min(size),
        EndPosition::LastByte => size,
    };
    if start < end { Ok(start..end) } else { Err(Problem::outside_range(size)) }
}

struct Download {
    /// Read before the status is sent, so that most failures are problems.
    first: Option<Bytes>,
    rest: BlobReader,
    range: Option<Range<u64>>,
}

async fn get(call: Call, it: Fetch) -> Result<Download> {
    let reader = call.tenant.blobs().get(&it.scope, it.address).await?;
    let range = it.range.map(|range| select(range, reader.size())).transpose()?;
    let mut rest = range.clone().into_iter().fold(reader, BlobReader::range);
    Ok(Download { first: rest.next_chunk().await?, rest, range })
}

impl Reply for Download {
    fn describe(operation: &mut Operation<'_>) {
        let schema = json!({ "type": "string", "format": "binary" });
        operation.gives(200, "The blob.", BYTES, schema.clone());
        operation.gives(206, "The range.", BYTES, schema);
        operation.fails(416, "The blob has no byte in that range.");
    }

    fn respond(self, turn: Turn) -> Response {
        let size = self.rest.size();
        let rest = stream::try_unfold(self.rest, async |mut reader| {
            Ok(reader.next_chunk().await?.map(|chunk| (chunk, reader)))
        });
        let chunks = stream::iter(self.first.map(Ok)).chain(rest);
        let mut response = reply::response(BYTES, reply::streamed(chunks, turn));
        let Range { start, end } = self.range.clone().unwrap_or(0..size);
        let headers = response.headers_mut();
        headers.insert(CONTENT_LENGTH, (end - start).into());
        headers.insert(CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
        headers.insert(ACCEPT_RANGES, HeaderValue::from_static("bytes"));
        if self.range.is_some() {
            let range = format!("bytes {start}-{}/{size}", end - 1);
            headers.insert(CONTENT_RANGE, range.try_into().expect("digits"));
            *response.status_mut() = StatusCode::PARTIAL_CONTENT;
        }
        response
    }
}

async fn list(call: Call, Json(it): Json<wire::OneScope>) -> Result<List<Blob>> {
    List::new(call.tenant.blobs().list(&it.scope.0).await?, |mut list| async {
        Ok((list.next_page().await?.into_iter().map(Blob::from).collect(), list))
    })
    .await
}

/// A blob to delete.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExpireBlob {
    scope: Text<Scope>,
    address: Text<BlobAddress>,
    /// It is kept for good, so it must not name the person.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
}

/// A blob that is deleted from the live store.
#[derive(Serialize, JsonSchema)]
struct ExpiredBlob {
    expired: wire::Erasure,
    /// What this does not reach.
    remains: &'static str,
}

async fn expire(call: Call, Json(it): Json<ExpireBlob>) -> Result<Json<ExpiredBlob>> {
    let blobs = call.tenant.blobs();
    let expiry = blobs.expire(&it.scope.0, it.address.0, call.actor(), &it.reason).await?;
    let expired = wire::Erasure::new(expiry.at, expiry.reason);
    Ok(Json(ExpiredBlob { expired, remains: Expiry::CAVEAT }))
}

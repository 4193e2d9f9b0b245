//! Reading a request, in bounded memory and time.

use crate::Limits;
use crate::openapi::Operation;
use crate::problem::{Kind, Problem, Result};
use crate::service::Shared;
use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use bytes::Bytes;
use http_body_util::BodyExt;
use percent_encoding::percent_decode;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};

/// About what each object of a body takes, on its way into a commit.
const OBJECT_LEN: usize = 256;

/// What a route takes from a request, once its caller is admitted.
pub(crate) trait Input: Sized + Send + 'static {
    const METHOD: Method;

    fn describe(operation: &mut Operation<'_>);

    fn read(request: &mut Incoming<'_>) -> impl Future<Output = Result<Self>> + Send;
}

pub(crate) struct Incoming<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) head: Parts,
    pub(crate) body: Body,
    /// The body's share of the memory for all bodies.
    pub(crate) memory: Option<OwnedSemaphorePermit>,
}

impl Incoming<'_> {
    pub(crate) fn take_body(&mut self) -> Paced {
        let limit = self.shared.limits.timeout;
        Paced { body: std::mem::take(&mut self.body), patience: limit, limit }
    }

    /// Memory is taken as bytes arrive, so a client that only announces them takes none.
    fn take_memory(&mut self, len: usize) -> Result<()> {
        /// Stands for the rest of a request, which bounds how many there are.
        const OVERHEAD: usize = 4096;
        let len = len + if self.memory.is_none() { OVERHEAD } else { 0 };
        let more = self.shared.bodies.clone().try_acquire_many_owned(len as u32);
        match (more.map_err(|_| Problem::busy())?, &mut self.memory) {
            (more, Some(memory)) => memory.merge(more),
            (first, memory) => *memory = Some(first),
        }
        Ok(())
    }
}

/// A body that must keep coming. Waiting uses up patience, and bytes earn it back.
pub(crate) struct Paced {
    body: Body,
    patience: Duration,
    limit: Duration,
}

impl Paced {
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.body.is_end_stream() {
            return Ok(None);
        }
        let began = Instant::now();
        let frame = timeout(self.patience, self.body.frame()).await.map_err(|_| {
            let detail = "the body came too slowly; nothing was changed";
            Problem::with_status(StatusCode::REQUEST_TIMEOUT, Kind::Invalid, detail)
        })?;
        let frame = frame.transpose().map_err(|_| Problem::invalid("the body was cut short"))?;
        let bytes = frame.map(|frame| frame.into_data().unwrap_or_default());
        let len = bytes.as_ref().map_or(0, Bytes::len);
        let earned = Duration::from_secs(len as u64) / Limits::MIN_RATE;
        self.patience = (self.patience.saturating_sub(began.elapsed()) + earned).min(self.limit);
        Ok(bytes)
    }
}

/// A header's value. One that is sent twice is refused, since a proxy might read the other.
pub(crate) fn one_header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a [u8]>> {
    let mut values = headers.get_all(name).into_iter();
    match (values.next(), values.next()) {
        (value, None) => Ok(value.map(|value| value.as_bytes())),
        _ => Err(Problem::invalid(format!("the header {name} is given twice"))),
    }
}

/// A header that holds percent-encoded UTF-8.
pub(crate) fn text_header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<Cow<'a, str>>> {
    let text = one_header(headers, name)?.map(|value| percent_decode(value).decode_utf8());
    text.transpose()
        .map_err(|_| Problem::invalid(format!("the header {name} must be percent-encoded UTF-8")))
}

/// Nothing.
impl Input for () {
    const METHOD: Method = Method::GET;

    fn describe(_: &mut Operation<'_>) {}

    async fn read(_: &mut Incoming<'_>) -> Result<Self> {
        Ok(())
    }
}

/// A JSON object, in a request or in a reply.
pub(crate) struct Json<T>(pub(crate) T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Json<T> {
    const METHOD: Method = Method::POST;

    fn describe(operation: &mut Operation<'_>) {
        operation.takes_json::<T>();
    }

    async fn read(request: &mut Incoming<'_>) -> Result<Self> {
        let media_type = request.head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let media_type = media_type.and_then(|it| it.split(';').next()).unwrap_or_default();
        if !media_type.trim().eq_ignore_ascii_case("application/json") {
            let (status, detail) =
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json");
            return Err(Problem::with_status(status, Kind::Invalid, detail));
        }
        check_len(request.body.size_hint().lower())?;
        let (mut body, mut json) = (request.take_body(), Vec::new());
        while let Some(bytes) = body.next().await? {
            check_len((json.len() + bytes.len()) as u64)?;
            request.take_memory(bytes.len())?;
            json.extend_from_slice(&bytes);
        }
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        // A small record takes far more memory than its text, and is two objects.
        let objects = json.iter().filter(|byte| **byte == b'{').count();
        request.take_memory(objects.min(2 * Limits::ITEMS) * OBJECT_LEN)?;
        serde_json::from_slice(&json).map(Self).map_err(Problem::invalid)
    }
}

fn check_len(len: u64) -> Result<()> {
    if len <= Limits::BODY_LEN as u64 {
        return Ok(());
    }
    let detail = "the body is over the limit of 4 MiB; split it, or store the content as a blob";
    Err(Problem::with_status(StatusCode::PAYLOAD_TOO_LARGE, Kind::Invalid, detail))
}

//! What routes answer with.

use crate::input::Json;
use crate::openapi::Operation;
use crate::problem::Result;
use crate::session::Turn;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::Serialize;
use shredlog::Error;

pub(crate) trait Reply: Send + 'static {
    fn describe(operation: &mut Operation<'_>);

    /// The body keeps `turn` until it is sent, so slow readers cannot pile up pages.
    fn respond(self, turn: Turn) -> Response;
}

pub(crate) fn response(media_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// A failure after the first byte ends the connection, so the client never takes a part for the whole.
pub(crate) fn streamed(
    chunks: impl Stream<Item = std::result::Result<Bytes, Error>> + Send + 'static,
    turn: Turn,
) -> Body {
    Body::from_stream(chunks.inspect_err(move |error| {
        let _kept = &turn;
        tracing::warn!(%error, "a reply was cut short");
    }))
}

struct InTurn {
    bytes: Vec<u8>,
    _turn: Turn,
}

impl AsRef<[u8]> for InTurn {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_json::<T>(200, "Done.");
    }

    fn respond(self, turn: Turn) -> Response {
        let bytes = serde_json::to_vec(&self.0).expect("a reply is plain data");
        response("application/json", Bytes::from_owner(InTurn { bytes, _turn: turn }))
    }
}

/// A request that is durable, and may not be carried out yet.
pub(crate) struct Accepted<T> {
    pub(crate) is_done: bool,
    pub(crate) body: T,
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for Accepted<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_json::<T>(200, "All of it is erased.");
        operation.gives_json::<T>(202, "Some of it is deferred, and is not erased yet.");
    }

    fn respond(self, turn: Turn) -> Response {
        let mut response = Json(self.body).respond(turn);
        *response.status_mut() = if self.is_done { StatusCode::OK } else { StatusCode::ACCEPTED };
        response
    }
}

/// A JSON array of any length, which is sent a page at a time.
pub(crate) struct List<T>(BoxStream<'static, std::result::Result<Vec<T>, Error>>);

impl<T: Send + 'static> List<T> {
    /// `next` gives pages until an empty one. The first is read here, so that it can fail as a problem.
    pub(crate) async fn new<C, F>(cursor: C, next: fn(C) -> F) -> Result<Self>
    where
        C: Send + 'static,
        F: Future<Output = std::result::Result<(Vec<T>, C), Error>> + Send + 'static,
    {
        let (first, cursor) = next(cursor).await?;
        let rest =
            stream::try_unfold(cursor, move |cursor| async move { next(cursor).await.map(Some) });
        let pages = stream::iter([Ok(first)]).chain(rest);
        Ok(Self(pages.try_take_while(|page| std::future::ready(Ok(!page.is_empty()))).boxed()))
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for List<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation
            .gives_json::<Vec<T>>(200, "The whole list. One that is cut short is no valid JSON.");
    }

    fn respond(self, turn: Turn) -> Response {
        let items = self.0.enumerate().map(|(number, page)| {
            let mut json = serde_json::to_vec(&page?).expect("a reply is plain data");
            json.pop();
            json[0] = if number == 0 { b' ' } else { b',' };
            Ok(json.into())
        });
        let bracket = |bracket| stream::iter([Ok(Bytes::from_static(bracket))]);
        response(
            "application/json",
            streamed(bracket(b"[").chain(items).chain(bracket(b"]")), turn),
        )
    }
}

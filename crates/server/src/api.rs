//! The table of routes. The router and the OpenAPI document are both made from it, so neither can
//! have a route that the other lacks.

use crate::input::Input;
use crate::openapi::Document;
use crate::problem::{Kind, Problem, Result};
use crate::reply::Reply;
use crate::service::Shared;
use crate::session::{Session, Work};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, get, on};
use shredlog::access::Grant;
use std::sync::Arc;
use std::time::Instant;

/// What a route's handler is given.
pub(crate) type Call = Arc<Session>;

pub(crate) struct Api {
    router: Router<Arc<Shared>>,
    document: Document,
}

impl Api {
    pub(crate) fn new() -> Self {
        Self { router: Router::new(), document: Document::new() }
    }

    /// Adds a route that needs a caller with `grant`.
    pub(crate) fn route<I, R, F>(
        &mut self,
        (path, grant, work): (&'static str, Grant, Work),
        summary: &str,
        handler: impl Fn(Call, I) -> F + Copy + Send + Sync + 'static,
    ) where
        I: Input,
        R: Reply,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let mut operation = self.document.operation(&I::METHOD, path, summary);
        operation.needs(grant);
        I::describe(&mut operation);
        R::describe(&mut operation);

        let answer = move |shared: Arc<Shared>, request: Request| async move {
            let began = Instant::now();
            let answer = async {
                let (session, input) = Session::begin(&shared, (grant, work), request).await?;
                let call = Arc::new(session);
                let reply = handler(call.clone(), input).await?;
                Ok(reply.respond(call.swap_turn(None)))
            };
            let response = answer.await.unwrap_or_else(|problem: Box<Problem>| {
                // Only the library's own errors come to this, and they hold no name.
                if problem.status >= 500 {
                    tracing::warn!(route = path, kind = ?problem.kind, "{}", problem.detail);
                }
                problem.respond()
            });
            shared.metrics.observe(path, response.status(), began.elapsed());
            response
        };
        let serve = move |State(shared): State<Arc<Shared>>, request: Request| async move {
            let answer = Box::pin(answer(shared.clone(), request));
            inert(match work {
                Work::Act => shared.tasks.spawn(answer).await.unwrap_or_else(|_| {
                    Problem::new(Kind::Unexpected, "the request was cut short").respond()
                }),
                _ => answer.await,
            })
        };
        let method = MethodFilter::try_from(I::METHOD).expect("a standard method");
        self.router = std::mem::take(&mut self.router).route(path, on(method, serve));
    }

    /// Adds a route that anyone may call, and that says nothing of any tenant.
    pub(crate) fn probe<F>(
        &mut self,
        path: &'static str,
        summary: &str,
        handler: impl Fn(Arc<Shared>) -> F + Copy + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<Response>> + Send + 'static,
    {
        self.document.operation(&axum::http::Method::GET, path, summary).is_probe();
        let serve = move |State(shared): State<Arc<Shared>>| async move {
            inert(handler(shared).await.unwrap_or_else(|problem| problem.respond()))
        };
        self.router = std::mem::take(&mut self.router).route(path, get(serve));
    }

    pub(crate) fn finish(self) -> (Router<Arc<Shared>>, serde_json::Value) {
        let refuse = || async {
            let detail = "the route does not take this method";
            inert(
                Problem::with_status(StatusCode::METHOD_NOT_ALLOWED, Kind::Invalid, detail)
                    .respond(),
            )
        };
        (self.router.method_not_allowed_fallback(refuse), self.document.finish())
    }
}

pub(crate) async fn no_such_route() -> Response {
    inert(
        Problem::new(Kind::NotFound, "there is no such route; /openapi.json lists them").respond(),
    )
}

/// Keeps a browser from taking stored bytes for a page, and a cache from outliving an erasure.
fn inert(mut response: Response) -> Response {
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

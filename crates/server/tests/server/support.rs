use bytes::Bytes;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use shredlog::access::{Grant, Placement};
use shredlog::testing::Sandbox;
use shredlog_server::axum::Router;
use shredlog_server::axum::body::Body;
use shredlog_server::axum::http::{HeaderMap, HeaderValue, Request};
use shredlog_server::{Limits, Service};
use tower::ServiceExt;

pub(crate) const ADA: &str = "subject:ada@example.org";

/// One instance of the service.
pub(crate) struct Instance {
    pub(crate) sandbox: Sandbox,
    pub(crate) tenants: Placement,
    pub(crate) service: Service,
}

impl Instance {
    pub(crate) async fn new() -> Self {
        Self::over(Sandbox::new().await, Limits::default())
    }

    pub(crate) fn over(sandbox: Sandbox, limits: Limits) -> Self {
        let tenants = Placement::new(sandbox.log.clone());
        let service = Service::builder(tenants.clone()).limits(limits).build();
        Self { sandbox, tenants, service }
    }

    /// Another one, on the same backends.
    pub(crate) async fn another(&self) -> Self {
        Self::over(self.sandbox.reopen().await, Limits::default())
    }

    pub(crate) async fn client(&self, tenant: &str, grants: &[Grant]) -> Client {
        let (tenant, grants) = (tenant.parse().unwrap(), grants.iter().copied().collect());
        let created = self.tenants.create_token(&tenant, "app", grants, None).await.unwrap();
        self.presenting(&created.1.expose())
    }

    /// A client of the default tenant, with every grant within it.
    pub(crate) async fn owner(&self) -> Client {
        self.client("default", &all_but(&[Grant::OtherTenants])).await
    }

    pub(crate) fn presenting(&self, token: &str) -> Client {
        self.anonymous().with("authorization", format!("Bearer {token}"))
    }

    pub(crate) fn anonymous(&self) -> Client {
        Client { router: self.service.router(), headers: HeaderMap::new() }
    }
}

pub(crate) fn all_but(left_out: &[Grant]) -> Vec<Grant> {
    Grant::ALL.into_iter().filter(|grant| !left_out.contains(grant)).collect()
}

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) router: Router,
    pub(crate) headers: HeaderMap,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Client {
    pub(crate) fn with(&self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, HeaderValue::from_bytes(value.as_ref()).unwrap());
        client
    }

    /// The same credential, at another instance.
    pub(crate) fn at(&self, instance: &Instance) -> Self {
        Self { router: instance.service.router(), headers: self.headers.clone() }
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Answer {
        let mut request = Request::builder().method(method).uri(path).body(body.into()).unwrap();
        request.headers_mut().insert("content-type", "application/json".parse().unwrap());
        request.headers_mut().extend(self.headers.clone());
        let (head, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        // Copied, as a socket would: the reply's own bytes hold its turn.
        let body = Bytes::copy_from_slice(&body.collect().await.unwrap().to_bytes());
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, ()).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    pub(crate) async fn append(&self, scope: &str, text: &str) -> Answer {
        self.post("/v1/append", appending(scope, text)).await
    }

    pub(crate) async fn read(&self, scope: &str) -> Answer {
        self.post("/v1/read", json!({ "scope": scope })).await
    }

    pub(crate) async fn erase(&self, scope: &str) -> Answer {
        self.post("/v1/erase", json!({ "scopes": [scope], "reason": "request 17" })).await
    }

    pub(crate) async fn put_blob(&self, scope: &str, content: impl Into<Body>) -> Answer {
        self.with("shredlog-scope", scope).send("POST", "/v1/blobs", content).await
    }
}

pub(crate) fn appending(scope: &str, text: &str) -> Value {
    json!({ "scope": scope, "records": [{ "data": { "text": text } }] })
}

impl Answer {
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub(crate) fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        self.is(200)
    }

    /// Checks that it is a problem of this status and kind.
    #[track_caller]
    pub(crate) fn fails(self, status: u16, kind: &str) -> Value {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.text());
        let problem = self.is(status);
        assert_eq!((&problem["status"], &problem["kind"]), (&status.into(), &kind.into()));
        problem
    }
}

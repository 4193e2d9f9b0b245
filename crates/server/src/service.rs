use crate::metrics::Metrics;
use crate::{Authenticator, Limits, routes};
use axum::Router;
use bytes::Bytes;
use shredlog::access::Placement;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// One instance of the service. It keeps nothing that another instance needs, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Service {
    pub(crate) shared: Arc<Shared>,
    router: Router,
}

/// Changes a [`Service`]'s defaults.
#[derive(Debug)]
#[must_use = "nothing is served until `build`"]
pub struct ServiceBuilder {
    tenants: Placement,
    authenticator: Box<dyn Authenticator>,
    limits: Limits,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) tenants: Placement,
    pub(crate) authenticator: Box<dyn Authenticator>,
    pub(crate) limits: Limits,
    /// One permit for each byte of JSON bodies.
    pub(crate) bodies: Arc<Semaphore>,
    pub(crate) reads: Arc<Semaphore>,
    pub(crate) transfers: Arc<Semaphore>,
    pub(crate) metrics: Metrics,
    pub(crate) openapi: Bytes,
    /// What a shutdown waits for.
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

/// The OpenAPI 3.1 document of every route.
pub fn openapi() -> serde_json::Value {
    routes::all().finish().1
}

impl Service {
    /// Serves these tenants to the holders of their tokens, within the default limits.
    pub fn builder(tenants: Placement) -> ServiceBuilder {
        let authenticator = Box::new(tenants.clone());
        ServiceBuilder { tenants, authenticator, limits: Limits::default() }
    }

    /// Every route, to nest or merge into your own router. Limiting connections, headers and slow
    /// readers is then your server's job.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Reports the instance as not ready, ends followers' waits, and returns once the acts that it has
    /// accepted are finished, also those whose clients hung up.
    pub async fn drain(&self) {
        self.shared.stopping.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }
}

impl ServiceBuilder {
    /// Finds callers this way, in place of shredlog's tokens.
    pub fn authenticator(self, authenticator: impl Authenticator) -> Self {
        Self { authenticator: Box::new(authenticator), ..self }
    }

    /// Keeps to these limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The service.
    pub fn build(self) -> Service {
        let Self { tenants, authenticator, limits } = self;
        let (router, document) = routes::all().finish();
        let permits = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let shared = Arc::new(Shared {
            tenants,
            authenticator,
            limits,
            bodies: permits(Limits::BODIES_LEN),
            reads: permits(limits.reads),
            transfers: permits(limits.transfers),
            metrics: Metrics::new(),
            openapi: document.to_string().into(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        Service { router: router.with_state(shared.clone()), shared }
    }
}

use crate::case::{Checked, Stop};
use crate::fixture::{Backend, BoxError, Fixture, NoOutages};
use crate::steps::Steps;
use futures_util::future::BoxFuture;
use rand::Rng;
use shredlog_keyring::{KeyRing, Register, Slots};
use shredlog_store::{BackendError, Bytes, Objects, Store};
use shredlog_tenancy::{TenantId, TenantName};
use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a backend may take to notice that an outage is over.
const RECOVERY: Duration = Duration::from_secs(10);

/// A trait that has a battery.
pub(crate) trait Interface: Send + Sync + 'static {
    fn shut(&self) -> BoxFuture<'_, Result<(), BackendError>>;
}

impl Interface for dyn Store {
    fn shut(&self) -> BoxFuture<'_, Result<(), BackendError>> {
        self.close()
    }
}

impl Interface for dyn KeyRing {
    fn shut(&self) -> BoxFuture<'_, Result<(), BackendError>> {
        self.close()
    }
}

impl Interface for dyn Slots {
    fn shut(&self) -> BoxFuture<'_, Result<(), BackendError>> {
        self.close()
    }
}

impl Interface for dyn Register {
    fn shut(&self) -> BoxFuture<'_, Result<(), BackendError>> {
        self.close()
    }
}

impl Interface for dyn Objects {
    fn shut(&self) -> BoxFuture<'_, Result<(), BackendError>> {
        Box::pin(async { Ok(()) })
    }
}

/// What a case is given: a fresh backend, and a tenant that nothing else uses.
pub(crate) struct Context<T: ?Sized> {
    fixture: Box<dyn Fixture<T>>,
    steps: Steps,
    tenant: Namespace,
}

/// A tenant, as stores and as key services know it.
#[derive(Clone)]
pub(crate) struct Namespace {
    pub(crate) name: TenantName,
    pub(crate) id: TenantId,
}

impl Namespace {
    pub(crate) fn random() -> Self {
        let id = TenantId::from_bytes(rand::random());
        Self { name: TenantName::new(&format!("conformance-{id}")).expect("hex is a name"), id }
    }
}

impl<T: ?Sized + Interface> Context<T> {
    pub(crate) async fn new(backend: &Backend<T>, steps: Steps) -> Checked<Self> {
        let fixture = backend.make().await.map_err(not_started)?;
        Ok(Self { fixture, steps, tenant: Namespace::random() })
    }

    pub(crate) async fn open(&self) -> Checked<Handle<T>> {
        Ok(self.handle("A", self.fixture.open().await.map_err(not_started)?))
    }

    pub(crate) async fn open_second(&self, first: &Handle<T>) -> Checked<Handle<T>> {
        let second = self.fixture.open_second(&first.backend).await;
        Ok(self.handle("B", second.map_err(|error| failed("opening a second handle", error))?))
    }

    pub(crate) async fn open_two(&self) -> Checked<[Handle<T>; 2]> {
        let first = self.open().await?;
        let second = self.open_second(&first).await?;
        Ok([first, second])
    }

    /// Closes the only handle, and opens the backend again.
    pub(crate) async fn reopen(&self, handle: Handle<T>) -> Checked<Handle<T>> {
        handle.call("close", handle.backend.shut()).await?;
        drop(handle);
        let again = self.fixture.open().await.map_err(|error| failed("reopening", error))?;
        Ok(self.handle("reopened", again))
    }

    /// Starts an outage, or skips the case if the fixture cannot.
    pub(crate) async fn start_outage(&self) -> Checked {
        self.steps.note("an outage starts");
        self.fixture.set_down(true).await.map_err(|error| match error.is::<NoOutages>() {
            true => Stop::Skipped(error.to_string()),
            false => failed("starting an outage", error),
        })
    }

    /// Ends the outage, and tries `call` until it works.
    pub(crate) async fn end_outage<R, E, F>(&self, call: impl Fn() -> F) -> Checked<R>
    where
        F: Future<Output = Result<R, E>>,
        Stop: From<E>,
    {
        self.steps.note("the outage ends");
        self.fixture.set_down(false).await.map_err(|error| failed("ending an outage", error))?;
        let ended = Instant::now();
        loop {
            match call().await {
                Err(_) if ended.elapsed() < RECOVERY => {}
                answer => return Ok(answer?),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn handle(&self, label: &str, backend: Arc<T>) -> Handle<T> {
        let (steps, tenant) = (self.steps.clone(), self.tenant.clone());
        Handle { backend, label: label.into(), steps, tenant }
    }
}

fn not_started(error: BoxError) -> Stop {
    Stop::NotStarted(format!("{error:#}"))
}

fn failed(what: &str, error: BoxError) -> Stop {
    Stop::Failed(format!("{what} failed: {error:#}"))
}

/// A handle on a backend, for one tenant, that notes each call as a step.
pub(crate) struct Handle<T: ?Sized> {
    pub(crate) backend: Arc<T>,
    pub(crate) tenant: Namespace,
    label: Arc<str>,
    steps: Steps,
}

impl<T: ?Sized> Handle<T> {
    pub(crate) async fn call<R: Debug>(
        &self,
        call: impl Display,
        answer: impl Future<Output = Result<R, BackendError>>,
    ) -> Result<R, BackendError> {
        self.steps.call(format!("{}: {call}", self.label), answer).await
    }

    /// A handle on something that this one gave out, such as a view.
    pub(crate) fn derive<U: ?Sized>(&self, suffix: &str, backend: Arc<U>) -> Handle<U> {
        let label = format!("{}{suffix}", self.label).into();
        Handle { backend, label, steps: self.steps.clone(), tenant: self.tenant.clone() }
    }

    /// The same handle, for another tenant. The steps call it `label`.
    pub(crate) fn for_tenant(&self, label: &str, tenant: Namespace) -> Self {
        Self { tenant, ..self.derive(&format!(" as {label}"), self.backend.clone()) }
    }
}

impl<T: ?Sized> Clone for Handle<T> {
    fn clone(&self) -> Self {
        self.derive("", self.backend.clone())
    }
}

/// Bytes that do not compress, so that a backend has to store them all.
pub(crate) fn noise(len: usize) -> Bytes {
    // Drawing megabytes is slow in an unoptimised build, and no backend looks this far back.
    let mut block = vec![0; len.min(1_000_003)];
    rand::rng().fill_bytes(&mut block);
    let mut bytes = block.repeat(len.div_ceil(block.len().max(1)));
    bytes.truncate(len);
    bytes.into()
}

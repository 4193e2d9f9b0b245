use async_trait::async_trait;
use futures_util::future::BoxFuture;
use shredlog_keyring::{KeyRing, Register, SecretKey, Slots};
use shredlog_rings::{SlotRing, StoreRegister, StoreSlots};
use shredlog_store::{Objects, Store, StoreObjects};
use std::fmt;
use std::sync::Arc;

/// Any error of a fixture.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// One place where a backend keeps its data, such as a folder or a schema, for one case.
///
/// `T` is `dyn Store`, `dyn KeyRing`, `dyn Slots`, `dyn Register` or `dyn Objects`.
/// The fixture is dropped after
/// its handles, so it can own a temporary folder.
#[async_trait]
pub trait Fixture<T: ?Sized + Send + Sync>: Send + Sync + 'static {
    /// Opens a handle while no other is open. After a `close`, it must find what was written.
    async fn open(&self) -> Result<Arc<T>, BoxError>;

    /// Opens another handle while `first` is open. It should share as little with it as a second
    /// process would. A backend that admits only one handle returns a clone of `first`.
    async fn open_second(&self, _first: &Arc<T>) -> Result<Arc<T>, BoxError> {
        self.open().await
    }

    /// Starts or ends an outage for this fixture's handles. Without it, outage cases are skipped.
    async fn set_down(&self, _down: bool) -> Result<(), BoxError> {
        Err(NoOutages.into())
    }
}

/// What [`Fixture::set_down`] answers to have the outage cases skipped.
#[derive(Debug, thiserror::Error)]
#[error("the fixture cannot cause an outage")]
pub struct NoOutages;

type Make<T> = dyn Fn() -> BoxFuture<'static, Result<Box<dyn Fixture<T>>, BoxError>> + Send + Sync;

/// A way to make a backend afresh, once for each case.
pub struct Backend<T: ?Sized>(Arc<Make<T>>);

impl<T: ?Sized + Send + Sync + 'static> Backend<T> {
    /// `make` runs in the case's own Tokio runtime. If it fails, so does the case.
    pub fn new<F, Made>(make: impl Fn() -> Made + Send + Sync + 'static) -> Self
    where
        F: Fixture<T>,
        Made: Future<Output = Result<F, BoxError>> + Send + 'static,
    {
        Self(Arc::new(move || {
            let made = make();
            Box::pin(async move { Ok(Box::new(made.await?) as Box<dyn Fixture<T>>) })
        }))
    }

    pub(crate) async fn make(&self) -> Result<Box<dyn Fixture<T>>, BoxError> {
        self.0().await
    }

    /// This backend under a layer. `layer` is called once for each case, and what it returns is
    /// applied to each handle.
    pub fn layered<U, L>(&self, layer: impl Fn() -> L + Send + Sync + 'static) -> Backend<U>
    where
        U: ?Sized + Send + Sync + 'static,
        L: Fn(Arc<T>) -> Arc<U> + Send + Sync + 'static,
    {
        let backend = self.clone();
        Backend::new(move || {
            let (backend, layer) = (backend.clone(), layer());
            async move { Ok(Layered { below: backend.make().await?, layer, first: Default::default() }) }
        })
    }
}

impl Backend<dyn Store> {
    /// The register that shredlog keeps in this store.
    pub fn as_register(&self) -> Backend<dyn Register> {
        self.layered(|| |store| Arc::new(StoreRegister::new(store)) as Arc<dyn Register>)
    }

    /// The objects that shredlog keeps in this store.
    pub fn as_objects(&self) -> Backend<dyn Objects> {
        self.layered(|| |store| Arc::new(StoreObjects::new(store)) as Arc<dyn Objects>)
    }

    /// The slots that the stored ring keeps in this store.
    pub fn as_slots(&self) -> Backend<dyn Slots> {
        self.layered(|| |store| Arc::new(StoreSlots::new(store)) as Arc<dyn Slots>)
    }

    /// The stored ring over this store.
    pub fn as_ring(&self) -> Backend<dyn KeyRing> {
        self.as_slots().as_ring()
    }
}

impl Backend<dyn Slots> {
    /// The ring over these slots, under a random root key. Slots must pass its battery too.
    pub fn as_ring(&self) -> Backend<dyn KeyRing> {
        self.layered(|| {
            let root = SecretKey::random();
            move |slots| Arc::new(SlotRing::new(slots, root.clone())) as Arc<dyn KeyRing>
        })
    }
}

impl<T: ?Sized> Clone for Backend<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> fmt::Debug for Backend<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").finish_non_exhaustive()
    }
}

struct Layered<T: ?Sized, L> {
    below: Box<dyn Fixture<T>>,
    layer: L,
    /// The handle under the one that `open` last returned.
    first: tokio::sync::Mutex<Option<std::sync::Weak<T>>>,
}

#[async_trait]
impl<T, U, L> Fixture<U> for Layered<T, L>
where
    T: ?Sized + Send + Sync + 'static,
    U: ?Sized + Send + Sync + 'static,
    L: Fn(Arc<T>) -> Arc<U> + Send + Sync + 'static,
{
    async fn open(&self) -> Result<Arc<U>, BoxError> {
        let below = self.below.open().await?;
        *self.first.lock().await = Some(Arc::downgrade(&below));
        Ok((self.layer)(below))
    }

    async fn open_second(&self, _first: &Arc<U>) -> Result<Arc<U>, BoxError> {
        let first = self.first.lock().await.as_ref().and_then(|first| first.upgrade());
        let first = first.ok_or("the layer dropped the handle that it was given")?;
        Ok((self.layer)(self.below.open_second(&first).await?))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.below.set_down(down).await
    }
}

use crate::adapter::{self, Adapter, Backend};
use crate::location::{Given, Location};
use crate::{CacheLimits, Clock, Error, Keyless, Policy, Sensitivity, Shredlog};
use shredlog_keyring::{KeyRing, Register};
use shredlog_scopes::Settings;
use shredlog_store::{Objects, Store};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// Says where the data and the keys are. Neither has a default, and the order of calls is free.
#[derive(Clone)]
#[must_use = "nothing is opened until `open` or `open_or_create`"]
pub struct Builder {
    pub(crate) data: Option<Given>,
    pub(crate) keys: Option<Given>,
    pub(crate) root: Option<Given>,
    pub(crate) objects: Option<Given>,
    pub(crate) archive: Option<Given>,
    pub(crate) attached: Vec<(String, Given)>,
    pub(crate) rings: Vec<(String, Arc<dyn KeyRing>)>,
    pub(crate) adapters: Vec<Arc<dyn Adapter>>,
    pub(crate) is_exclusive: bool,
    pub(crate) cache: CacheLimits,
    pub(crate) settings: Settings,
}

fn text(location: impl AsRef<Path>) -> Option<Given> {
    Some(Given::Text(location.as_ref().to_owned()))
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            data: None,
            keys: None,
            root: None,
            objects: None,
            archive: None,
            attached: Vec::new(),
            rings: Vec::new(),
            adapters: adapter::built_in::all(),
            is_exclusive: false,
            cache: CacheLimits::default(),
            settings: Settings::default(),
        }
    }

    /// The data: a folder, or a `postgres://` URL. Back it up as you like.
    pub fn data(self, location: impl AsRef<Path>) -> Self {
        Self { data: text(location), ..self }
    }

    /// The keys: a folder, a `vault+https://` URL, or a `postgres://` URL with a
    /// [`root`](Self::root). A copy of them from before an erasure undoes that erasure.
    pub fn keys(self, location: impl AsRef<Path>) -> Self {
        Self { keys: text(location), ..self }
    }

    /// The root key that a key folder or a key database is encrypted under: a file, or a Vault URL.
    /// A key folder holds its own by default.
    pub fn root(self, location: impl AsRef<Path>) -> Self {
        Self { root: text(location), ..self }
    }

    /// The chunks of blobs: a folder, an `s3://` URL, or a `postgres://` URL. By default they lie with
    /// the data, in its folder or its store.
    pub fn objects(self, location: impl AsRef<Path>) -> Self {
        Self { objects: text(location), ..self }
    }

    /// The chunks of blobs, in a backend that is already open.
    pub fn objects_in(self, objects: Arc<dyn Objects>) -> Self {
        Self { objects: Some(Given::Opened(Backend::Objects(objects))), ..self }
    }

    /// Where archived records go: a folder, an `s3://` URL, or a `postgres://` URL. There is no default.
    /// Back it up with the data.
    pub fn archive(self, location: impl AsRef<Path>) -> Self {
        Self { archive: text(location), ..self }
    }

    /// Archived records, in a backend that is already open.
    pub fn archive_in(self, objects: Arc<dyn Objects>) -> Self {
        Self { archive: Some(Given::Opened(Backend::Objects(objects))), ..self }
    }

    /// The data, in a store that is already open.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { data: Some(Given::Opened(Backend::Store(store))), ..self }
    }

    /// The keys, in a ring and a register that are already open. Keep both apart from the data.
    pub fn ring_and_register(self, ring: Arc<dyn KeyRing>, register: Arc<dyn Register>) -> Self {
        Self { keys: Some(Given::Opened(Backend::Keys(ring, register))), ..self }
    }

    /// Wraps every key in this ring too, so that reads survive the outage of either. The ring is
    /// registered for good: no erasure is complete without it, in any process.
    pub fn also_ring(mut self, name: impl Into<String>, ring: Arc<dyn KeyRing>) -> Self {
        self.rings.push((name.into(), ring));
        self
    }

    /// Reaches the [forwarded store](crate::copies::Copies::attach) called `name` here, in place of the
    /// location that it was attached at.
    pub fn attached(mut self, name: impl Into<String>, location: impl AsRef<Path>) -> Self {
        self.attached.push((name.into(), Given::Text(location.as_ref().into())));
        self
    }

    /// Like [`attached`](Self::attached), for a store that is already open.
    pub fn attached_in(mut self, name: impl Into<String>, store: Arc<dyn Store>) -> Self {
        self.attached.push((name.into(), Given::Opened(Backend::Store(store))));
        self
    }

    /// How long an erasure waits for derived copies before it is reported as incomplete. The default
    /// is 10 seconds.
    pub fn copy_wait(mut self, limit: Duration) -> Self {
        self.settings.copy_wait = limit;
        self
    }

    /// Serves further URL schemes, or replaces a built-in one.
    pub fn adapter(mut self, adapter: Arc<dyn Adapter>) -> Self {
        self.adapters.push(adapter);
        self
    }

    /// Keeps every other process out of the folders, the command too. It saves a sync on each commit.
    pub fn exclusive(self, is_exclusive: bool) -> Self {
        Self { is_exclusive, ..self }
    }

    /// Refuses records that are more sensitive, in every tenant that this instance writes to.
    pub fn ceiling(mut self, ceiling: Sensitivity) -> Self {
        self.settings.ceiling = Some(ceiling);
        self
    }

    /// The rules for [`Tenant::retention`](crate::Tenant::retention). Their minimums are stored with each
    /// tenant that this instance opens, and then bind every process until they are
    /// [lifted](crate::Tenant::lift_minimums).
    pub fn retention(mut self, policy: Policy) -> Self {
        self.settings.retention = policy;
        self
    }

    /// Writes every receipt to this folder too, as part of its erasure.
    pub fn receipts(mut self, folder: impl AsRef<Path>) -> Self {
        self.settings.receipts = Some(folder.as_ref().into());
        self
    }

    /// Bounds the keys that are kept in memory.
    pub fn key_cache(self, cache: CacheLimits) -> Self {
        Self { cache, ..self }
    }

    /// Lowers the number of keys that are kept in memory, if it is higher.
    pub fn cache_at_most(mut self, keys: usize) -> Self {
        self.cache.keys = self.cache.keys.min(keys);
        self
    }

    /// Takes the time from `clock`.
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.settings.clock = clock;
        self
    }

    /// Opens data and keys that exist. It creates nothing, and neither does [`Shredlog::tenant`].
    pub async fn open(self) -> Result<Shredlog, Error> {
        self.open_with(false).await
    }

    /// Creates the data and the keys if neither exists, and each tenant at its first use. It never
    /// makes keys beside data that exists.
    pub async fn open_or_create(self) -> Result<Shredlog, Error> {
        self.open_with(true).await
    }

    /// Opens the data alone, to verify it.
    pub async fn open_without_keys(self) -> Result<Keyless, Error> {
        let data = self.locate(&self.data, "data")?;
        Ok(Keyless(self.required_store(&data).await?))
    }

    /// A location as it may be written into a file: a URL loses its password.
    pub fn without_secrets(&self, location: &str) -> Result<String, Error> {
        match Given::Text(location.into()).locate(&self.adapters)? {
            Location::Url(url, adapter) => adapter.without_secrets(url),
            _ => Ok(location.to_owned()),
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

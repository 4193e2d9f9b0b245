use crate::adapter::{self, Adapter, Backend};
use crate::copies::Finder;
use crate::folder;
use crate::location::{Given, Location, check_apart};
use crate::{CacheLimits, Clock, Error, Keyless, Policy, Sensitivity, Shredlog};
use shredlog_keyring::{KeyRing, Register};
use shredlog_scopes::{Deployment, Settings};
use shredlog_store::{Objects, Store, StoreObjects};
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
            adapters: adapter::built_in(),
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
        Ok(Keyless::new(self.existing_store(&data).await?.ok_or_else(|| no_store(&data))?))
    }

    /// A location as it may be written into a file: a URL loses its password.
    pub fn without_secrets(&self, location: &str) -> Result<String, Error> {
        match Given::Text(location.into()).locate(&self.adapters)? {
            Location::Url(url, adapter) => adapter.without_secrets(url),
            _ => Ok(location.to_owned()),
        }
    }

    async fn open_with(self, may_create: bool) -> Result<Shredlog, Error> {
        let (data, keys) = (self.locate(&self.data, "data")?, self.locate(&self.keys, "keys")?);
        let root = self.root.as_ref().map(|root| root.locate(&self.adapters)).transpose()?;
        self.check_keys_apart().await?;
        let existing = self.existing_store(&data).await?;
        if existing.is_none() && !may_create {
            return Err(no_store(&data));
        }
        let service = self.open_keys(&keys, root.as_ref(), existing.is_none()).await?;
        let store = match existing {
            Some(store) => store,
            None => self.open_store(&data, true).await?.ok_or_else(|| no_store(&data))?,
        };
        let objects = self.objects_of(&data, &store, may_create).await?;
        let mut settings = self.settings.clone();
        if let Some(archive) = &self.archive {
            settings.archive =
                Some(open_objects(&archive.locate(&self.adapters)?, may_create).await?);
        }
        let finder = Arc::new(Finder(Self { is_exclusive: false, ..self.clone() }));
        settings.stores = Some(finder.clone());
        settings.dedicated_keys = matches!(keys, Location::Path(_));
        let deployment = match may_create {
            true => Deployment::open_or_create(store, service, settings).await?,
            false => Deployment::open(store, service, settings).await?,
        };
        Ok(Shredlog::new(deployment, objects, finder, may_create))
    }

    pub(crate) async fn check_keys_apart(&self) -> Result<(), Error> {
        for ciphertext in self.objects.iter().chain(&self.archive).chain(&self.data) {
            for secret in self.root.iter().chain(&self.keys) {
                let adapters = &self.adapters;
                check_apart(&ciphertext.locate(adapters)?, &secret.locate(adapters)?).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn objects_of(
        &self,
        data: &Location<'_>,
        store: &Arc<dyn Store>,
        create: bool,
    ) -> Result<Arc<dyn Objects>, Error> {
        match (&self.objects, data) {
            (Some(objects), _) => open_objects(&objects.locate(&self.adapters)?, create).await,
            (None, Location::Path(data)) => folder::objects(&data.join(folder::OBJECTS_FOLDER)),
            (None, _) => Ok(Arc::new(StoreObjects::new(store.clone()))),
        }
    }

    pub(crate) fn locate<'a>(
        &'a self,
        given: &'a Option<Given>,
        what: &str,
    ) -> Result<Location<'a>, Error> {
        let missing = || Error::invalid(format!("no location is given for the {what}"));
        given.as_ref().ok_or_else(missing)?.locate(&self.adapters)
    }

    pub(crate) async fn existing_store(
        &self,
        data: &Location<'_>,
    ) -> Result<Option<Arc<dyn Store>>, Error> {
        match self.open_store(data, false).await? {
            Some(store) if Deployment::exists_in(&*store).await? => Ok(Some(store)),
            _ => Ok(None),
        }
    }

    pub(crate) async fn open_store(
        &self,
        data: &Location<'_>,
        create: bool,
    ) -> Result<Option<Arc<dyn Store>>, Error> {
        if let Location::Path(folder) = data {
            return folder::open_data(folder, self.is_exclusive, create).await;
        }
        match open_backend(data, create).await? {
            Some(Backend::Store(store)) => Ok(Some(store)),
            Some(_) => Err(Error::invalid("the data is kept in a folder or in a database")),
            None => Ok(None),
        }
    }
}

pub(crate) async fn open_backend(
    location: &Location<'_>,
    create: bool,
) -> Result<Option<Backend>, Error> {
    match location {
        Location::Url(url, adapter) => adapter.open(url, create).await,
        Location::Opened(backend) => Ok(Some((*backend).clone())),
        Location::Path(_) => Ok(None),
    }
}

pub(crate) async fn open_objects(
    location: &Location<'_>,
    create: bool,
) -> Result<Arc<dyn Objects>, Error> {
    if let Location::Path(folder) = location {
        return folder::objects(folder);
    }
    match open_backend(location, create).await? {
        Some(Backend::Objects(objects)) => Ok(objects),
        Some(Backend::Store(store)) => Ok(Arc::new(StoreObjects::new(store))),
        _ => Err(Error::invalid("the location for objects holds no store, or is a key service")),
    }
}

pub(crate) fn no_store(data: &Location<'_>) -> Error {
    let place = match data {
        Location::Path(folder) => format!("in {}", folder.display()),
        _ => "at the data's location".to_owned(),
    };
    Error::invalid(format!("there is no shredlog store {place}; check it, or create one first"))
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

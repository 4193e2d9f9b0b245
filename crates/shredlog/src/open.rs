//! From the locations that a [`Builder`] was given to open backends.

use crate::adapter::Backend;
use crate::copies::Finder;
use crate::location::{Given, Location, check_apart};
use crate::{Builder, Error, Shredlog, folder};
use shredlog_scopes::Deployment;
use shredlog_store::{Objects, Store, StoreObjects};
use std::sync::Arc;

impl Builder {
    pub(crate) async fn open_with(self, may_create: bool) -> Result<Shredlog, Error> {
        let (data, keys) = (self.locate(&self.data, "data")?, self.locate(&self.keys, "keys")?);
        let root = self.locate_root()?;
        self.check_keys_apart().await?;
        let existing = self.existing_store(&data).await?;
        if existing.is_none() && !may_create {
            return Err(no_store(&data));
        }
        let service = self.open_keys(&keys, root.as_ref(), existing.is_none()).await?;
        let store = match existing {
            Some(store) => store,
            None => self.create_store(&data).await?,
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
        for secret in self.root.iter().chain(&self.keys) {
            self.check_apart_from(&secret.locate(&self.adapters)?).await?;
        }
        Ok(())
    }

    /// Refuses a place for keys that shares a folder or a database with this builder's ciphertext.
    pub(crate) async fn check_apart_from(&self, secret: &Location<'_>) -> Result<(), Error> {
        for ciphertext in [&self.objects, &self.archive, &self.data].into_iter().flatten() {
            check_apart(&ciphertext.locate(&self.adapters)?, secret).await?;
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

    pub(crate) fn locate_root(&self) -> Result<Option<Location<'_>>, Error> {
        self.root.as_ref().map(|root| root.locate(&self.adapters)).transpose()
    }

    /// The store, which must hold a deployment.
    pub(crate) async fn required_store(
        &self,
        data: &Location<'_>,
    ) -> Result<Arc<dyn Store>, Error> {
        self.existing_store(data).await?.ok_or_else(|| no_store(data))
    }

    /// The store, after making an empty one if there is none.
    pub(crate) async fn create_store(&self, data: &Location<'_>) -> Result<Arc<dyn Store>, Error> {
        self.open_store(data, true).await?.ok_or_else(|| no_store(data))
    }

    /// The store, if it holds a deployment.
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

async fn open_objects(location: &Location<'_>, create: bool) -> Result<Arc<dyn Objects>, Error> {
    if let Location::Path(folder) = location {
        return folder::objects(folder);
    }
    match open_backend(location, create).await? {
        Some(Backend::Objects(objects)) => Ok(objects),
        Some(Backend::Store(store)) => Ok(Arc::new(StoreObjects::new(store))),
        _ => Err(Error::invalid("the location for objects holds no store, or is a key service")),
    }
}

fn no_store(data: &Location<'_>) -> Error {
    let place = match data {
        Location::Path(folder) => format!("in {}", folder.display()),
        _ => "at the data's location".to_owned(),
    };
    Error::invalid(format!("there is no shredlog store {place}; check it, or create one first"))
}

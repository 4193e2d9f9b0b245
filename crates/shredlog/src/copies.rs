//! Copies outside the store: followers, forwarded stores, disclosures, and one person's data.

use crate::location::{Given, Location, check_apart, real};
use crate::{Actor, Builder, Error, Scope, Tenant};
use shredlog_scopes::{Reason, Scopes, StoreFinder};
use shredlog_store::{BackendError, Store, async_trait};
use std::path::Path;
use std::sync::Arc;

pub use shredlog_copies::{
    Disclose, Exported, FieldsIn, Follower, Forwarded, Forwarder, Held, Projection, ScopeReport,
    StreamReport, SubjectReport,
};
pub use shredlog_scopes::{CopyInfo, Disclosure, DisclosureId};

/// Opens forwarded stores with an instance's adapters.
#[derive(Debug)]
pub(crate) struct Finder(pub(crate) Builder);

impl Finder {
    /// A location that the instance was given for the name beats the registered one.
    fn given(&self, name: &str, location: &Path) -> Given {
        let configured = self.0.attached.iter().rfind(|(known, _)| known == name);
        configured.map_or(Given::Text(location.into()), |(_, given)| given.clone())
    }
}

#[async_trait]
impl StoreFinder for Finder {
    async fn find(&self, name: &str, location: &str) -> Result<Arc<dyn Store>, Error> {
        let given = self.given(name, location.as_ref());
        let store = self.0.open_store(&given.locate(&self.0.adapters)?, false).await?;
        Ok(store.ok_or_else(|| BackendError::unavailable("there is no store at its location"))?)
    }
}

/// One tenant's derived copies and forwarded stores. No erasure is complete until each has acknowledged.
#[derive(Clone, Debug)]
pub struct Copies {
    scopes: Scopes,
    finder: Arc<Finder>,
}

impl Copies {
    /// Every copy that was ever registered, by name.
    pub async fn list(&self) -> Result<Vec<CopyInfo>, Error> {
        self.scopes.copies().await
    }

    /// The last position of the feed, which a copy that is up to date has as its cursor.
    pub async fn end(&self) -> Result<u64, Error> {
        Ok(self.scopes.view().feed_len().await?)
    }

    /// Follows the feed from the cursor of the copy called `name`, which it registers if need be.
    pub async fn follow(&self, name: &str, actor: Actor) -> Result<Follower, Error> {
        Follower::new(&self.scopes, name, actor).await
    }

    /// Registers a copy that reads the feed by other means, unless it is registered.
    pub async fn register(&self, name: &str, actor: Actor) -> Result<CopyInfo, Error> {
        self.scopes.register_copy(name, None, &Reason::unstated(actor)?).await
    }

    /// The word of such a copy that it has dealt with the feed up to `position`, erasures included.
    pub async fn acknowledge(&self, name: &str, position: u64) -> Result<(), Error> {
        self.check_derived(name).await?;
        self.scopes.acknowledge(name, position).await
    }

    /// Puts a derived copy's cursor back to the start, so that it can be built again.
    pub async fn rewind(&self, name: &str) -> Result<(), Error> {
        self.check_derived(name).await?;
        self.scopes.rewind(name).await
    }

    async fn check_derived(&self, name: &str) -> Result<(), Error> {
        match self.scopes.copy(name).await?.and_then(|copy| copy.store) {
            Some(_) => {
                Err(Error::Refused("only forwarding moves a forwarded store's cursor".into()))
            }
            None => Ok(()),
        }
    }

    /// Lets erasures complete without a copy, as an act of the ledger. Receipts then say that it may
    /// hold the data.
    pub async fn retire(&self, name: &str, actor: Actor, reason: &str) -> Result<(), Error> {
        self.scopes.retire_copy(name, &Reason::new(actor, reason)?).await
    }

    /// Attaches the folder or the database at `location` as a forwarded store, and creates it if need
    /// be. The ledger keeps the location without its password, so that every process can reach it.
    pub async fn attach(
        &self,
        name: &str,
        location: impl AsRef<Path>,
        actor: Actor,
    ) -> Result<Forwarder, Error> {
        let (builder, by) = (&self.finder.0, Reason::unstated(actor)?);
        let given = self.finder.given(name, location.as_ref());
        let target = given.locate(&builder.adapters)?;
        for keys in builder.keys.iter().chain(&builder.root) {
            check_apart(&target, &keys.locate(&builder.adapters)?).await?;
        }
        let kept = match Given::Text(location.as_ref().into()).locate(&builder.adapters)? {
            Location::Url(url, adapter) => adapter.without_secrets(url)?,
            _ => real(location.as_ref())?.display().to_string(),
        };
        let store = builder.open_store(&target, true).await?;
        let store = store.ok_or_else(|| Error::invalid("no store can be made at that location"))?;
        self.scopes.attach((name, &kept), store, &by).await?;
        self.forward(name).await
    }

    /// Forwards to a store that is attached.
    pub async fn forward(&self, name: &str) -> Result<Forwarder, Error> {
        Forwarder::new(&self.scopes, name).await
    }
}

/// Copies outside the store.
impl Tenant {
    /// Derived copies and forwarded stores.
    ///
    /// Those of a tenant that is being erased are reached by [`tenant_or_remains`](crate::Shredlog::tenant_or_remains).
    pub fn copies(&self) -> Copies {
        Copies { scopes: self.scopes.clone(), finder: self.finder.clone() }
    }

    /// Where a scope's data is, what was derived from it, and where it was sent. It writes nothing.
    pub async fn subject_report(&self, scope: &Scope) -> Result<SubjectReport, Error> {
        shredlog_copies::report(&self.scopes, &self.blobs(), scope).await
    }

    /// Writes a scope's data to a new folder as readable files, without other people's fields. It
    /// records nothing: to hand them to someone, [`disclose`](Self::disclose).
    pub async fn subject_export(
        &self,
        scope: &Scope,
        folder: impl AsRef<Path>,
    ) -> Result<Exported, Error> {
        shredlog_copies::export(&self.scopes, &self.blobs(), scope, folder.as_ref()).await
    }

    /// The same files as a package for `recipient`, on the record. Each later erasure names it.
    pub fn disclose(&self, scope: &Scope, recipient: &str, actor: Actor, reason: &str) -> Disclose {
        Disclose::new((&self.scopes, &self.blobs()), scope, recipient, actor, reason)
    }

    /// Writes the files of a sealed package to a new folder. It fails as erased if its scope is.
    pub async fn open_package(
        &self,
        package: impl AsRef<Path>,
        folder: impl AsRef<Path>,
    ) -> Result<DisclosureId, Error> {
        shredlog_copies::open_package(&self.scopes, package.as_ref(), folder.as_ref()).await
    }
}

//! Moving keys: finding both locations, and the checks before anything is changed.

use super::files::root_copy;
use super::losses::{Losses, check_whole};
use super::open::holds_none;
use super::transfer::{Side, Transfer};
use super::{explain, rewrite_receipts};
use crate::location::{Location, check_apart, real};
use crate::{Builder, Error};
use shredlog_fence::{KeyService, Stage};
use shredlog_scopes::Deployment;
use shredlog_store::Store;
use std::path::Path;
use std::sync::Arc;

/// A move that has ended.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Moved {
    /// Where the keys are now, without secrets.
    pub to: String,
    /// The keys that were copied, or `None` if an earlier run had copied them all.
    pub keys: Option<u64>,
}

impl Builder {
    /// Moves the keys and the register to the [`keys`](Self::keys) and [`root`](Self::root) of `to`,
    /// and retires the old ring. No data is rewritten.
    ///
    /// While keys are copied, other processes read, and write to scopes that have a key; new scopes
    /// and erasures wait for the new location. Afterwards they must be opened on that. After a
    /// failure, call it again to resume.
    pub async fn move_keys(self, to: Builder) -> Result<Moved, Error> {
        self.move_keys_with(to, None, Losses::default()).await
    }

    /// Like [`move_keys`](Self::move_keys), and saves the new root in `root_out`. If that file holds
    /// the old root, the new one replaces it.
    pub async fn move_keys_with(
        self,
        to: Builder,
        root_out: Option<&Path>,
        lost: Losses,
    ) -> Result<Moved, Error> {
        let (store, from) = self.reach_old().await?;
        let (keys, root) = (to.locate(&to.keys, "new keys")?, to.locate_root()?);
        for secret in root.iter().chain([&keys]) {
            self.check_apart_from(secret).await?;
        }
        let old_keys = self.locate(&self.keys, "keys")?;
        if matches!(keys, Location::Path(_)) && check_apart(&old_keys, &keys).await.is_err() {
            return Err(Error::invalid("the new key folder must lie apart from the old one"));
        }
        let name = to.name_of_keys()?;

        let deployment = match self.open_on(&store, &from.keys).await {
            Ok(deployment) => deployment,
            // The old ring opens nothing in the last steps of the move.
            Err(closed) => {
                let on_new = match to.reach_keys(&keys, root.as_ref(), false).await {
                    Ok(Some(new)) => self.open_on(&store, &new).await.ok(),
                    _ => None,
                };
                match on_new {
                    Some(deployment) => deployment,
                    // An ordinary opening says where the keys went.
                    None => return Err(self.clone().open().await.err().unwrap_or(closed)),
                }
            }
        };
        let note = from.keys.custody(deployment.id()).await?.ok_or_else(holds_none)?;
        match note.stage {
            Stage::Settled => check_whole(&deployment, Losses { keys: false, ..lost }).await?,
            Stage::Leaving | Stage::Retiring | Stage::Left if note.other == name => {}
            _ => from.keys.check_settled(deployment.id()).await?,
        }
        let may_create = matches!(note.stage, Stage::Settled | Stage::Leaving);
        let new = to.reach_keys(&keys, root.as_ref(), may_create).await?.ok_or_else(holds_none)?;
        let new = Side::new(new, name.clone(), matches!(keys, Location::Path(_)));
        let saved = match (root_out, &new.slots) {
            (None, _) => None,
            (Some(file), Some(ring)) => {
                Some(root_copy(file, &Vec::from_iter(from.slots.iter().chain([ring]))).await?)
            }
            (Some(_), None) => {
                return Err(Error::invalid("keys in a key service have no root key to save"));
            }
        };
        let transfer =
            Transfer { from: &from, deployment: &deployment, root_copy: saved.as_deref() };
        let copied = transfer.run(&new).await?;

        let keys = self.with_further_rings(new.keys);
        rewrite_receipts(&Deployment::open(store, keys, self.settings.clone()).await?).await?;
        Ok(Moved { to: name, keys: copied })
    }

    /// Ends a move that has not yet copied every key, and puts the old location back in service.
    ///
    /// The copies in `to` are destroyed first. Leave it out only if that location is gone for good,
    /// since no erasure would reach it. No move may be running.
    pub async fn cancel_key_move(self, to: Option<Builder>) -> Result<(), Error> {
        let (store, from) = self.reach_old().await?;
        let deployment = self.open_on(&store, &from.keys).await?;
        let new = match &to {
            Some(to) => {
                let (keys, root) = (to.locate(&to.keys, "new keys")?, to.locate_root()?);
                let new = to.reach_keys(&keys, root.as_ref(), false).await?;
                Some(Side::new(new.ok_or_else(holds_none)?, to.name_of_keys()?, false))
            }
            None => None,
        };
        Transfer { from: &from, deployment: &deployment, root_copy: None }
            .cancel(new.as_ref())
            .await
    }

    async fn reach_old(&self) -> Result<(Arc<dyn Store>, Side), Error> {
        let (data, keys) = (self.locate(&self.data, "data")?, self.locate(&self.keys, "keys")?);
        let store = self.required_store(&data).await?;
        let old = self.reach_keys(&keys, self.locate_root()?.as_ref(), false).await?;
        let old = Side::new(old.ok_or_else(holds_none)?, self.name_of_keys()?, false);
        if let Some(ring) = &old.slots
            && ring.state().await?.phase == shredlog_rings::Phase::Open
        {
            ring.check_root().await.map_err(explain)?;
        }
        Ok((store, old))
    }

    async fn open_on(
        &self,
        store: &Arc<dyn Store>,
        keys: &KeyService,
    ) -> Result<Deployment, Error> {
        let keys = self.with_further_rings(keys.clone()).for_moving();
        Deployment::open(store.clone(), keys, self.settings.clone()).await
    }

    fn name_of_keys(&self) -> Result<String, Error> {
        match self.locate(&self.keys, "keys")? {
            Location::Path(folder) => Ok(real(folder)?.display().to_string()),
            Location::Url(url, adapter) => adapter.without_secrets(url),
            Location::Opened(_) => Ok("another ring".into()),
        }
    }
}

//! Versioned items. An item is a scope that is erased with its subjects, and each version is a scope
//! that is erased with its item and with its sources.

mod expiry;
mod head;
mod list;
mod put;

pub use expiry::{Expired, ExpiredList};
pub use list::{ItemInfo, ItemList, VersionInfo, VersionList};
pub use put::PutItem;

use crate::rows::{self, CONTENTS_PER_READ};
use crate::sealed::{open_owned, unreadable};
use crate::{Content, Data, Label, Sort, VersionName};
use head::{Head, ItemId, Numbered, version_scope};
use shredlog_scopes::{Error, Scopes};
use shredlog_tenancy::{Name, Scope, ScopeId, Timestamp};
use std::fmt::Display;

/// A tenant's items, by name. Names are normalised as those of scopes are, and case is significant.
#[derive(Clone, Debug)]
pub struct Items {
    scopes: Scopes,
}

/// One version of an item, opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Item {
    /// Which.
    pub version: VersionName,
    /// The versions that it was derived from.
    pub derived_from: Vec<VersionName>,
    /// When it was put.
    pub stored_at: Timestamp,
    /// The bytes.
    pub data: Data,
}

impl Items {
    /// The kind of an item's scope.
    pub const KIND: &str = "shredlog-item";
    /// The kind of a version's scope.
    pub const VERSION_KIND: &str = "shredlog-item-version";

    /// The items of a tenant.
    pub fn new(scopes: &Scopes) -> Self {
        Self { scopes: scopes.clone() }
    }

    /// The newest version, or `None` if no item ever had the name. It fails as erased if that
    /// version is, and never falls back on an older one. An expired item reads until it is swept.
    pub async fn get(&self, name: impl Display) -> Result<Option<Item>, Error> {
        let (name, id) = self.identify(name)?;
        let Some(head) = Head::read(&self.scopes, id).await? else { return Ok(None) };
        self.get_version(name.as_str(), head.latest).await?.ok_or_else(unreadable).map(Some)
    }

    /// One version, or `None` if there never was one with that number.
    pub async fn get_version(
        &self,
        name: impl Display,
        number: u64,
    ) -> Result<Option<Item>, Error> {
        let id = self.identify(name)?.1;
        let Some(row) = Numbered::read(&self.scopes, id, number).await? else { return Ok(None) };
        let scope = version_scope(&self.scopes, &row.token).id();
        match open_owned(&self.scopes, Sort::ItemVersion, &[scope]).await?.remove(0)? {
            Content { label: Label::ItemVersion { version, derived_from }, data } => {
                Ok(Some(Item { version, derived_from, stored_at: row.stored_at, data }))
            }
            _ => Err(unreadable()),
        }
    }

    /// The scope of an item, or of one version of it, for a hold or an erasure. It needs no key of
    /// theirs.
    pub async fn scope(&self, name: impl Display, version: Option<u64>) -> Result<Scope, Error> {
        let (scopes, id) = (&self.scopes, self.identify(name)?.1);
        let head = Head::read(scopes, id).await?.ok_or_else(no_such_item)?;
        let Some(number) = version else { return Ok(head.scope(scopes).scope().clone()) };
        let row = Numbered::read(scopes, id, number).await?.ok_or_else(|| {
            Error::NotFound(format!(
                "the item has no version {number}; its last is {}",
                head.latest
            ))
        })?;
        Ok(version_scope(scopes, &row.token).scope().clone())
    }

    /// The scopes whose erasure leaves nothing under the name: the item's, and those of versions
    /// that a deferred erasure has left of earlier items.
    #[doc(hidden)]
    pub async fn roots(&self, name: impl Display) -> Result<Vec<Scope>, Error> {
        let (name, id) = self.identify(name)?;
        let head = Head::read(&self.scopes, id).await?.ok_or_else(no_such_item)?;
        let mut roots = vec![head.scope(&self.scopes).scope().clone()];
        let mut versions = self.versions(name.as_str())?;
        while let page @ [first, ..] = &versions.next_page().await?[..]
            && first.number < head.first
        {
            let left = page.iter().filter(|it| it.number < head.first && it.erased.is_none());
            roots.extend(left.map(|it| it.scope.clone()));
        }
        Ok(roots)
    }

    /// Which version each of these scopes is, or `None` where it is none or does not open.
    #[doc(hidden)]
    pub async fn versions_in(&self, scopes: &[ScopeId]) -> Result<Vec<Option<VersionName>>, Error> {
        let mut names = Vec::with_capacity(scopes.len());
        for scopes in scopes.chunks(CONTENTS_PER_READ) {
            let opened = open_owned(&self.scopes, Sort::ItemVersion, scopes).await?;
            names.extend(opened.into_iter().map(|content| match content.ok()?.label {
                Label::ItemVersion { version, .. } => Some(version),
                _ => None,
            }));
        }
        Ok(names)
    }

    fn identify(&self, name: impl Display) -> Result<(Name, ItemId), Error> {
        let name = rows::name("item's name", name)?;
        let id = ItemId::of(&self.scopes, &name);
        Ok((name, id))
    }
}

fn no_such_item() -> Error {
    Error::NotFound("this tenant has never had an item of that name".into())
}

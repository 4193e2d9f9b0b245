//! Listing items and their versions.

use super::head::{Head, ItemId, Numbered, version_scope};
use super::{Items, no_such_item};
use crate::rows::{self, first_rows, tag, tolerate};
use crate::sealed::{open_owned, unreadable};
use crate::{Content, Label, Sort};
use shredlog_fields::{Personal, Tombstone};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{KeyRange, Limit, Row};
use shredlog_tenancy::{Name, Revision, Scope, ScopeId, Timestamp};
use std::fmt::Display;

/// An item. All but its name outlives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ItemInfo {
    /// Its name, unless it is forgotten.
    pub name: Personal<Name>,
    /// The scope that all its versions are erased with.
    pub scope: Scope,
    /// The pseudonyms of the scopes that it is erased with.
    pub subjects: Vec<ScopeId>,
    /// The number of its first version. Lower ones are of forgotten items of the same name.
    pub first: u64,
    /// The number of its newest version.
    pub latest: u64,
    /// From when a sweep erases it.
    pub expires_at: Option<Timestamp>,
}

/// One version of an item. All of this outlives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VersionInfo {
    /// Its number, from 1.
    pub number: u64,
    /// Its own scope.
    pub scope: Scope,
    /// The length of its data, in bytes.
    pub size: u64,
    /// When it was put.
    pub stored_at: Timestamp,
    /// When and why it was erased, if it was.
    pub erased: Option<Tombstone>,
}

impl Items {
    /// Describes one item, forgotten or not.
    pub async fn info(&self, name: impl Display) -> Result<ItemInfo, Error> {
        let head = Head::read(&self.scopes, self.identify(name)?.1).await?;
        Ok(describe(&self.scopes, vec![head.ok_or_else(no_such_item)?]).await?.remove(0))
    }

    /// Lists the items, in the order of their names' pseudonyms. It goes on past forgotten ones.
    pub fn list(&self) -> ItemList {
        ItemList { scopes: self.scopes.clone(), range: KeyRange::prefix(&[tag::HEAD]) }
    }

    /// Lists every version that the name has had, oldest first. It needs no key of theirs.
    pub fn versions(&self, name: impl Display) -> Result<VersionList, Error> {
        let range = KeyRange::prefix(&rows::key(tag::NUMBER, &[&self.identify(name)?.1.0]));
        Ok(VersionList { scopes: self.scopes.clone(), range })
    }
}

/// See [`Items::list`].
#[derive(Debug)]
pub struct ItemList {
    scopes: Scopes,
    range: KeyRange,
}

impl ItemList {
    /// The next items. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<ItemInfo>, Error> {
        let (rows, rest) = first_rows(&self.scopes, &self.range, Limit::PAGE).await?;
        let head = |Row { key, value }: &Row| {
            Head::decode(&self.scopes, ItemId(rows::part(key, 1)?), Some(value))
        };
        let heads =
            rows.iter().filter_map(|row| head(row).transpose()).collect::<Result<_, _>>()?;
        describe(&self.scopes, heads).await.inspect(|_| self.range = rest)
    }
}

async fn describe(scopes: &Scopes, heads: Vec<Head>) -> Result<Vec<ItemInfo>, Error> {
    let ids: Vec<ScopeId> = heads.iter().map(|head| head.scope(scopes).id()).collect();
    let info = |(head, opened): (Head, Result<Content, Error>)| {
        let name = opened.and_then(|content| match content.label {
            Label::Item { name } => Ok(name),
            _ => Err(unreadable()),
        });
        let scope = head.scope(scopes).scope().clone();
        let Head { subjects, first, latest, expires_at, .. } = head;
        Ok(ItemInfo { name: tolerate(name)?, scope, subjects, first, latest, expires_at })
    };
    heads.into_iter().zip(open_owned(scopes, Sort::ItemName, &ids).await?).map(info).collect()
}

/// See [`Items::versions`].
#[derive(Debug)]
pub struct VersionList {
    scopes: Scopes,
    range: KeyRange,
}

impl VersionList {
    /// The next versions. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<VersionInfo>, Error> {
        let scopes = &self.scopes;
        let (rows, rest) = first_rows(scopes, &self.range, Limit::PAGE).await?;
        let (mut page, mut ids) = (Vec::new(), Vec::new());
        for Row { key, value } in rows {
            let Numbered { token, stored_at, size } = Numbered::decode(scopes, &key, &value)?;
            let number = u64::from_be_bytes(rows::part(&key, 1 + size_of::<ItemId>())?);
            let own = version_scope(scopes, &token);
            ids.push(own.id());
            page.push(VersionInfo {
                number,
                scope: own.scope().clone(),
                size,
                stored_at,
                erased: None,
            });
        }
        let mut opener =
            scopes.located(&ids).await?.into_iter().fold(scopes.opener(), |it, at| it.knowing(at));
        for (version, id) in page.iter_mut().zip(ids) {
            let live = opener.fence(id).await?.check(id, Revision::FIRST);
            version.erased = tolerate(live.map_err(Error::from))?.into_result().err();
        }
        self.range = rest;
        Ok(page)
    }
}

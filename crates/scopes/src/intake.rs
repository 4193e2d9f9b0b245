//! Taking a tenant out of a store, and into one, without its keys.
//!
//! While a tenant is taken in, its own row holds a token. So it neither opens nor is created anew,
//! and each commit that checks the token shuts out an earlier attempt that is still running.

use crate::deployment::{create_tenant_row, deployment_id, put_if_absent};
use crate::rows::{TENANT_KEY, TenantRow, tag};
use crate::{Error, PublicKey};
use serde::{Deserialize, Serialize};
use shredlog_envelope::random_bytes;
use shredlog_store::{
    Batch, Bytes, Change, Check, FeedEntry, KeyRange, Outcome, Row, Store, View, Write, row,
};
use shredlog_tenancy::{TenantId, TenantName};
use std::sync::Arc;

/// Starts a token. No format has the version 0.
const UNFINISHED: &[u8] = b"\0restoring";

pub(crate) fn check_finished(tenant_row: Option<&[u8]>) -> Result<(), Error> {
    match tenant_row.is_some_and(|row| row.starts_with(UNFINISHED)) {
        true => Err(Error::Refused("a tenant's restore has not finished; run it again".into())),
        false => Ok(()),
    }
}

/// Which tenant some data is, and whose keys open it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    deployment: TenantId,
    name: String,
    row: Vec<u8>,
}

impl Identity {
    /// The identity of the tenant `name` of `store`, as `view` has it.
    pub async fn read(
        store: &dyn Store,
        name: &TenantName,
        view: &dyn View,
    ) -> Result<Self, Error> {
        let absent = || Error::NotFound(format!("this data has no tenant {:?}", name.as_str()));
        let row = view.get_one(TENANT_KEY).await?.ok_or_else(absent)?;
        let deployment = deployment_id(store).await?.ok_or_else(absent)?;
        TenantRow::decode(Some(&row))?;
        Ok(Self { deployment, name: name.to_string(), row: row.into() })
    }

    /// Whether `row` is the one that an identity stands for.
    pub fn covers(row: &Row) -> bool {
        row.key == TENANT_KEY
    }

    /// The tenant's name.
    pub fn name(&self) -> Result<TenantName, Error> {
        Ok(TenantName::new(&self.name)?)
    }

    /// Its id.
    pub fn id(&self) -> Result<TenantId, Error> {
        Ok(TenantRow::decode(Some(&self.row))?.id)
    }

    /// The public key that its data names. Whoever can change the data can change this too.
    pub fn public_key(&self) -> Result<PublicKey, Error> {
        Ok(TenantRow::decode(Some(&self.row))?.public_key)
    }

    /// How many other tenants `store` lists.
    pub async fn others_in(&self, store: &dyn Store) -> Result<u64, Error> {
        let system = store.latest(&TenantName::system());
        let (mut range, mut others) = (KeyRange::prefix(&[tag::NAME]), 0);
        while let rows @ [_, ..] = &system.next_page(&mut range).await?[..] {
            others +=
                rows.iter().filter(|row| row.key[1..] != *self.name.as_bytes()).count() as u64;
        }
        Ok(others)
    }

    /// Fails unless `store` has room for this tenant. It changes nothing.
    pub async fn check_fits(&self, store: &dyn Store) -> Result<(), Error> {
        self.earlier_token(store).await.map(drop)
    }

    async fn earlier_token(&self, store: &dyn Store) -> Result<Option<Bytes>, Error> {
        let not_empty = |cause: &str| {
            Err(Error::Refused(format!(
                "the target is not empty: {cause}. Nothing was changed; restore into a new folder \
                 or database, which needs no `init`"
            )))
        };
        if deployment_id(store).await?.is_some_and(|id| id != self.deployment) {
            return not_empty("it is another deployment, with other keys");
        }
        let view = store.snapshot(&self.name()?).await?;
        let token = view.get_one(TENANT_KEY).await?.filter(|row| row.starts_with(UNFINISHED));
        let has_rows = !view.next_page(&mut KeyRange::prefix(&[])).await?.is_empty();
        match token.is_none() && (has_rows || view.feed_len().await? > 0) {
            true => not_empty(&format!("it already has the tenant {:?}", self.name)),
            false => Ok(token),
        }
    }
}

/// A tenant that is being taken into a store. It does not open until it is finished.
#[derive(Debug)]
pub struct Intake {
    store: Arc<dyn Store>,
    name: TenantName,
    row: Bytes,
    token: Bytes,
    kept: u64,
}

impl Intake {
    /// Claims an empty tenant, or takes over from an attempt that did not finish. That attempt's
    /// rows are removed. Its feed entries are written over, since no store takes any back.
    pub async fn begin(store: Arc<dyn Store>, identity: &Identity) -> Result<Self, Error> {
        let (name, deployment) = (identity.name()?, row::encode(&identity.deployment));
        let token: Bytes = [UNFINISHED, &random_bytes::<16>()].concat().into();
        identity.check_fits(&*store).await?;
        put_if_absent(&store, TenantName::system(), TENANT_KEY, deployment).await?;
        // Asked again, since a rival may have made the store another deployment's meanwhile.
        let earlier = identity.earlier_token(&*store).await?;
        create_tenant_row(&store, &name, token.clone()).await?;

        let row = identity.row.clone().into();
        let mut intake =
            Self { store, name, row, kept: 0, token: earlier.unwrap_or(token.clone()) };
        intake.put_tenant_row(token.clone()).await?;
        intake.token = token;
        let (view, mut range) = (intake.store.latest(&intake.name), KeyRange::prefix(&[]));
        intake.kept = view.feed_len().await?;
        while let rows @ [_, ..] = &view.next_page(&mut range).await?[..] {
            let stale = rows.iter().filter(|row| !Identity::covers(row));
            let delete = |row: &Row| Write { key: row.key.clone(), change: Change::Delete };
            intake.write(stale.map(delete).collect()).await?;
        }
        Ok(intake)
    }

    /// How many feed entries an earlier attempt left.
    pub fn kept(&self) -> u64 {
        self.kept
    }

    /// Stores rows, of which no two have the same key.
    pub async fn add_rows(&self, rows: Vec<Row>) -> Result<(), Error> {
        let longest = self.store.capabilities().max_key_len;
        if rows.iter().any(|row| !(1..=longest).contains(&row.key.len()) || Identity::covers(row)) {
            return Err(does_not_fit());
        }
        self.check_values(rows.iter().map(|row| &row.value))?;
        let put = |Row { key, value }| Write { key, change: Change::Put(value) };
        self.write(rows.into_iter().map(put).collect()).await
    }

    /// Stores the feed's next entries, after the first `before`.
    pub async fn add_to_feed(&self, before: u64, mut entries: Vec<Bytes>) -> Result<(), Error> {
        self.check_values(entries.iter())?;
        let feed = entries.split_off(entries.len().min(self.kept.saturating_sub(before) as usize));
        let kept =
            (before + 1..).zip(entries).map(|(position, value)| FeedEntry { position, value });
        self.commit(Batch { feed, rewrites: kept.collect(), ..Batch::default() }).await
    }

    fn check_values<'a>(&self, mut values: impl Iterator<Item = &'a Bytes>) -> Result<(), Error> {
        let longest = self.store.capabilities().max_value_len;
        if values.all(|value| value.len() <= longest) { Ok(()) } else { Err(does_not_fit()) }
    }

    /// Makes it a tenant.
    pub async fn finish(self) -> Result<(), Error> {
        self.put_tenant_row(self.row.clone()).await
    }

    async fn put_tenant_row(&self, value: Bytes) -> Result<(), Error> {
        self.write(vec![Write { key: TENANT_KEY, change: Change::Put(value) }]).await
    }

    async fn write(&self, writes: Vec<Write>) -> Result<(), Error> {
        self.commit(Batch { writes, ..Batch::default() }).await
    }

    async fn commit(&self, mut batch: Batch) -> Result<(), Error> {
        batch.checks.push(Check { key: TENANT_KEY, expected: Some(self.token.clone()) });
        match self.store.commit(&self.name, batch).await? {
            Outcome::Applied { .. } => Ok(()),
            Outcome::Refused { .. } => {
                Err(Error::Refused("another process is restoring or creating this tenant".into()))
            }
        }
    }
}

fn does_not_fit() -> Error {
    Error::invalid("a row or a record does not fit into this store")
}

//! A sandbox with an archive, and a fold over events that name other people.

use crate::support::*;
use serde::{Deserialize, Serialize};
use shredlog::testing::{Faults, MemoryStore, Sandbox};
use shredlog::{Builder, Error, Event, Expect, Fold, Personal, Stream, Tenant};
use shredlog_store::StoreObjects;
use std::sync::Arc;

#[derive(Serialize, Deserialize, Event)]
pub(crate) struct Paid {
    to: String,
    #[shredlog(subject = to)]
    memo: Personal<String>,
}

/// Every memo, in order.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memos(pub(crate) Vec<String>);

impl Fold for Memos {
    type Event = Paid;
    const NAME: &str = "memos";

    fn apply(&mut self, event: Paid) {
        self.0.push(event.memo.into_result().unwrap_or(ERASED.into()));
    }
}

pub(crate) async fn pay(stream: &Stream<Paid>, to: &str, memo: &str) -> Result<u64, Error> {
    Ok(stream.append(Expect::Any, [Paid { to: to.into(), memo: memo.into() }]).await?.version)
}

pub(crate) async fn memos(stream: &Stream<Paid>) -> Result<Vec<String>, Error> {
    Ok(stream.folding::<Memos>().load().await?.state.0)
}

pub(crate) struct Shelved {
    pub(crate) sandbox: Sandbox,
    pub(crate) archive: MemoryStore,
    pub(crate) archive_faults: Faults,
    /// The sandbox's own tenant has no archive. This one does.
    pub(crate) tenant: Tenant,
}

impl Shelved {
    pub(crate) async fn over(sandbox: Sandbox) -> Self {
        let (archive, archive_faults) = (MemoryStore::new(), Faults::new());
        let mut shelved = Self { tenant: sandbox.tenant.clone(), sandbox, archive, archive_faults };
        shelved.tenant = shelved.another(|builder| builder).await;
        shelved
    }

    /// Ada's account has paid Bob "m1" to "m4".
    pub(crate) async fn with_account() -> (Self, Stream<Paid>) {
        let shelved = Self::over(Sandbox::new().await).await;
        let account = shelved.tenant.stream(&subject(ADA), "account");
        for memo in ["m1", "m2", "m3", "m4"] {
            pay(&account, BOB, memo).await.unwrap();
        }
        (shelved, account)
    }

    pub(crate) async fn another(&self, configure: impl FnOnce(Builder) -> Builder) -> Tenant {
        let objects = StoreObjects::new(self.archive_faults.store(Arc::new(self.archive.clone())));
        self.sandbox.configured(|builder| configure(builder.archive_in(Arc::new(objects)))).await
    }

    /// How many records have no body in the store. The chain must verify.
    pub(crate) async fn absent(&self) -> u64 {
        self.sandbox.tenant.verify().await.unwrap().absent
    }

    /// Works on the archive's objects that hold records.
    pub(crate) async fn with_bundles(&self, mut change: impl FnMut(&mut Vec<u8>)) -> usize {
        let mut ledger = self.tenant.ledger().await.unwrap();
        let id = ledger.next_page().await.unwrap()[0].decision().tenant;
        self.archive.tamper(&shredlog::TenantName::of_objects(id), |rows, _| {
            let bundles = rows.values_mut().filter(|part| part.len() > 100);
            let change = |part: &mut shredlog_store::Bytes| {
                let mut bytes = part.to_vec();
                change(&mut bytes);
                *part = bytes.into();
            };
            bundles.map(change).count()
        })
    }
}

/// The name of each act in the ledger.
pub(crate) async fn acts(tenant: &Tenant) -> Vec<&'static str> {
    let entries = tenant.ledger().await.unwrap().next_page().await.unwrap();
    entries.iter().map(|entry| entry.decision().act.as_str()).collect()
}

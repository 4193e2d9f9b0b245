//! Slots with one flaw at a time.

use crate::Proofs;
use crate::site::{self, Site, gap};
use Flaw::*;
use shredlog_conformance::Suite;
use shredlog_keyring::{
    BackendError, Bytes, KeyName, Mark, Reseal, SealedKey, Slot, SlotPage, Slots, async_trait,
};
use shredlog_tenancy::TenantId;
use shredlog_testkit::MemorySlots;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    SwapsAnyState,
    LooksThenSwaps,
    FillsUnderAnyState,
    ListsOnePage,
    ListsNoMarkers,
    ResealsNothing,
    WritesKeysBack,
    ClearsNothing,
    ClearsTheState,
}

pub(crate) const PROOFS: Proofs<Flaw> = &[
    (SwapsAnyState, &["slots.state"]),
    (LooksThenSwaps, &["slots.state.race"]),
    (FillsUnderAnyState, &["slots.fill.outdated"]),
    (ListsOnePage, &["slots.list"]),
    (ListsNoMarkers, &["slots.list"]),
    (ResealsNothing, &["slots.reseal"]),
    (WritesKeysBack, &["slots.reseal.race"]),
    (ClearsNothing, &["slots.clear"]),
    (ClearsTheState, &["slots.clear"]),
];

pub(crate) fn suite(flaw: Option<Flaw>) -> Suite {
    let backend = site::backend(flaw, |site| Arc::new(BrokenSlots(site)) as Arc<dyn Slots>);
    Suite::new().slots("broken", backend)
}

#[derive(Debug)]
struct BrokenSlots(Arc<Site<Flaw, MemorySlots>>);

impl Deref for BrokenSlots {
    type Target = Site<Flaw, MemorySlots>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

type Answer<T> = Result<T, BackendError>;

#[async_trait]
impl Slots for BrokenSlots {
    fn overwrites(&self) -> bool {
        true
    }

    async fn read(&self, names: &[KeyName]) -> Answer<Vec<Option<Slot>>> {
        self.data.read(names).await
    }

    async fn fill(&self, keys: &[(KeyName, SealedKey)], state: Bytes) -> Answer<Option<Vec<Slot>>> {
        let state = if self.has(FillsUnderAnyState) { self.state().await? } else { state };
        self.data.fill(keys, state).await
    }

    async fn destroy(&self, names: &[KeyName]) -> Answer<()> {
        self.data.destroy(names).await
    }

    async fn list(&self, from: Bytes) -> Answer<SlotPage> {
        let mut page = self.data.list(from).await?;
        page.slots.retain(|(_, slot)| slot.key().is_some() || !self.has(ListsNoMarkers));
        page.next.take_if(|_| self.has(ListsOnePage));
        Ok(page)
    }

    async fn reseal(&self, reseal: Reseal) -> Answer<()> {
        if self.has(WritesKeysBack) {
            let read = self.data.copy();
            gap().await;
            self.data.restore(&read);
        }
        if self.has(ResealsNothing) { Ok(()) } else { self.data.reseal(reseal).await }
    }

    async fn clear(&self) -> Answer<()> {
        if self.has(ClearsTheState) {
            self.data.restore(&MemorySlots::new());
        }
        if self.has(ClearsNothing) { Ok(()) } else { self.data.clear().await }
    }

    async fn state(&self) -> Answer<Bytes> {
        self.data.state().await
    }

    async fn swap_state(&self, mut expected: Bytes, state: Bytes) -> Answer<bool> {
        if self.has(SwapsAnyState) || (self.has(LooksThenSwaps) && self.state().await? == expected)
        {
            gap().await;
            expected = self.state().await?;
        }
        self.data.swap_state(expected, state).await
    }

    async fn applied(&self, tenant: TenantId) -> Answer<Option<Mark>> {
        self.data.applied(tenant).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Answer<()> {
        self.data.set_applied(tenant, mark).await
    }
}

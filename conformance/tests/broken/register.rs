//! A register with one flaw at a time.

use crate::Proofs;
use crate::site::{self, Site, gap};
use Flaw::*;
use shredlog_conformance::{Backend, Suite};
use shredlog_keyring::{BackendError, Entry, Register, Swap, async_trait};
use shredlog_tenancy::{ScopeId, TenantId};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    AbsentIsEmpty,
    SortsReads,
    CreatesOverEntries,
    IgnoresTheVersion,
    SkipsUnchangedValues,
    StopsAtTheFirstRefusal,
    CutsLongValues,
    ListsTheCursorAgain,
    ListsOnePage,
    CachesReads,
    ComparesThenWrites,
    IgnoresTheTenant,
    ForgetsOnClose,
    OutageIsAbsence,
    DropsUpdates,
}

pub(crate) const PROOFS: Proofs<Flaw> = &[
    (AbsentIsEmpty, &["register.unwritten"]),
    (SortsReads, &["register.read.order"]),
    (CreatesOverEntries, &["register.swap.create"]),
    (IgnoresTheVersion, &["register.swap.stale"]),
    (SkipsUnchangedValues, &["register.swap.version"]),
    (StopsAtTheFirstRefusal, &["register.swap.alone"]),
    (CutsLongValues, &["register.swap.values"]),
    (ListsTheCursorAgain, &["register.list.order"]),
    (ListsOnePage, &["register.list.many"]),
    (CachesReads, &["register.race.fresh"]),
    (ComparesThenWrites, &["register.race.create", "register.race.update"]),
    (IgnoresTheTenant, &["register.tenants"]),
    (ForgetsOnClose, &["register.reopen"]),
    (OutageIsAbsence, &["register.outage"]),
];

pub(crate) fn suite(flaw: Option<Flaw>) -> Suite {
    Suite::new().register("broken", backend(flaw))
}

pub(crate) fn backend(flaw: Option<Flaw>) -> Backend<dyn Register> {
    site::backend(flaw, |site| {
        Arc::new(BrokenRegister { site, cache: Mutex::default() }) as Arc<dyn Register>
    })
}

const PAGE: usize = 1000;

type Place = (Option<TenantId>, ScopeId);

#[derive(Debug)]
struct BrokenRegister {
    site: Arc<Site<Flaw, Mutex<BTreeMap<Place, Entry>>>>,
    cache: Mutex<BTreeMap<Place, Option<Entry>>>,
}

impl BrokenRegister {
    fn entries(&self) -> MutexGuard<'_, BTreeMap<Place, Entry>> {
        self.site.data.lock().unwrap()
    }

    fn place(&self, tenant: TenantId, scope: ScopeId) -> Place {
        ((!self.site.has(IgnoresTheTenant)).then_some(tenant), scope)
    }

    fn read_one(&self, place: Place) -> Option<Entry> {
        let entry = self.entries().get(&place).cloned();
        match entry {
            None if self.site.has(AbsentIsEmpty) => {
                Some(Entry { version: 0, value: [][..].into() })
            }
            _ if self.site.has(CachesReads) => {
                self.cache.lock().unwrap().entry(place).or_insert(entry).clone()
            }
            _ => entry,
        }
    }

    async fn swap_one(&self, place: Place, Swap { expected, mut value, .. }: Swap) -> bool {
        let early = self.entries().get(&place).map(|entry| entry.version);
        if self.site.has(ComparesThenWrites) {
            gap().await;
        }
        self.cache.lock().unwrap().remove(&place);
        let mut entries = self.entries();
        let current = entries.get(&place);
        let version = current.map(|entry| entry.version);
        let holds = expected == if self.site.has(ComparesThenWrites) { early } else { version }
            || self.site.has(expected.map_or(CreatesOverEntries, |_| IgnoresTheVersion));
        let unchanged = current.is_some_and(|entry| entry.value == value);
        if self.site.has(CutsLongValues) {
            value.truncate(u16::MAX.into());
        }
        let is_dropped = (unchanged && self.site.has(SkipsUnchangedValues))
            || (version.is_some() && self.site.has(DropsUpdates));
        if holds && !is_dropped {
            entries.insert(place, Entry { version: version.unwrap_or(0) + 1, value });
        }
        holds
    }
}

#[async_trait]
impl Register for BrokenRegister {
    async fn read(
        &self,
        tenant: TenantId,
        scopes: &[ScopeId],
    ) -> Result<Vec<Option<Entry>>, BackendError> {
        if self.site.has(OutageIsAbsence) && self.site.reach().is_err() {
            return Ok(vec![None; scopes.len()]);
        }
        self.site.reach()?;
        let mut scopes = scopes.to_vec();
        if self.site.has(SortsReads) {
            scopes.sort();
        }
        Ok(scopes.into_iter().map(|scope| self.read_one(self.place(tenant, scope))).collect())
    }

    async fn list(
        &self,
        tenant: TenantId,
        after: Option<ScopeId>,
    ) -> Result<Vec<ScopeId>, BackendError> {
        self.site.reach()?;
        let entries = self.entries();
        let own = entries.keys().filter(|&&place| place == self.place(tenant, place.1));
        let reachable = own.take(if self.site.has(ListsOnePage) { PAGE } else { usize::MAX });
        let listed = |&scope: &ScopeId| {
            Some(scope) > after || (Some(scope) == after && self.site.has(ListsTheCursorAgain))
        };
        Ok(reachable.map(|place| place.1).filter(listed).take(PAGE).collect())
    }

    async fn swap(&self, tenant: TenantId, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError> {
        self.site.reach()?;
        let mut stored = Vec::new();
        for swap in swaps {
            let stopped = self.site.has(StopsAtTheFirstRefusal) && stored.contains(&false);
            stored.push(!stopped && self.swap_one(self.place(tenant, swap.scope), swap).await);
        }
        Ok(stored)
    }

    async fn close(&self) -> Result<(), BackendError> {
        if self.site.has(ForgetsOnClose) {
            self.entries().clear();
        }
        Ok(())
    }
}

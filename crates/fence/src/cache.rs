use crate::Want;
use quick_cache::sync::Cache;
use shredlog_envelope::ScopeKey;
use shredlog_tenancy::{ScopeId, TenantId, Timestamp};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Bounds the data keys that a process keeps in memory, over all its tenants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheLimits {
    /// How many keys, at about 400 bytes each. The default is 131,072.
    pub keys: usize,
    /// How long a key serves before the register and the ring are asked again. The default is five
    /// minutes.
    pub age: Duration,
}

impl Default for CacheLimits {
    fn default() -> Self {
        Self { keys: 1 << 17, age: Duration::from_secs(300) }
    }
}

#[derive(Clone)]
struct Cached {
    key: Arc<ScopeKey>,
    epoch: u64,
    loaded: Timestamp,
}

/// Holds one key for a scope, since only one revision is ever live. A caller keeps its own
/// reference, so eviction cannot harm it.
pub(crate) struct KeyCache {
    keys: Cache<(TenantId, ScopeId), Cached>,
    max_age: Duration,
    swept: Mutex<Timestamp>,
    removals: AtomicU64,
}

/// When the loading of some keys began.
#[derive(Clone, Copy)]
pub(crate) struct Begun {
    pub(crate) at: Timestamp,
    removals: u64,
}

impl KeyCache {
    pub(crate) fn new(limits: CacheLimits) -> Self {
        let keys = Cache::new(limits.keys.max(1));
        Self { keys, max_age: limits.age, swept: Timestamp::MIN.into(), removals: 0.into() }
    }

    /// A clock that went back makes a key old, not young.
    fn is_fresh(&self, since: Timestamp, now: Timestamp) -> bool {
        Duration::try_from(now.duration_since(since)).is_ok_and(|age| age < self.max_age)
    }

    pub(crate) fn newest(
        &self,
        tenant: TenantId,
        scope: ScopeId,
        epoch: u64,
        now: Timestamp,
    ) -> Option<Arc<ScopeKey>> {
        let cached = self.keys.get(&(tenant, scope))?;
        (cached.epoch == epoch && self.is_fresh(cached.loaded, now)).then_some(cached.key)
    }

    pub(crate) fn get(
        &self,
        tenant: TenantId,
        want: &Want,
        now: Timestamp,
    ) -> Option<Arc<ScopeKey>> {
        self.newest(tenant, want.scope, want.epoch, now).filter(|key| {
            key.revision() == want.revision
                && want.fingerprint.is_none_or(|f| f == key.fingerprint())
        })
    }

    pub(crate) fn begin_loading(&self, at: Timestamp) -> Begun {
        Begun { at, removals: self.removals.load(SeqCst) }
    }

    /// Keeps `key`, unless a fence was raised while it loaded: that may have been its own.
    pub(crate) fn insert(&self, tenant: TenantId, key: Arc<ScopeKey>, epoch: u64, begun: Begun) {
        let (place, now) = ((tenant, key.scope()), begun.at);
        if let Ok(mut swept) = self.swept.try_lock()
            && !self.is_fresh(*swept, now)
        {
            *swept = now;
            self.keys.retain(|_, cached| self.is_fresh(cached.loaded, now));
        }
        self.keys.insert(place, Cached { key, epoch, loaded: now });
        if self.removals.load(SeqCst) != begun.removals {
            self.keys.remove(&place);
        }
    }

    pub(crate) fn remove(&self, tenant: TenantId, scope: ScopeId) {
        self.removals.fetch_add(1, SeqCst);
        self.keys.remove(&(tenant, scope));
    }
}

impl fmt::Debug for KeyCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyCache").field("len", &self.keys.len()).finish_non_exhaustive()
    }
}

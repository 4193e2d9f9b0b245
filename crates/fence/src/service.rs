use crate::cache::KeyCache;
use crate::{CacheLimits, Error, Keychain};
use shredlog_keyring::{BackendError, KeyRing, Register};
use shredlog_tenancy::{Clock, SystemClock, TenantId, Timestamp};
use std::sync::Arc;

/// A register and one or more rings, with the key cache that all their tenants share.
#[derive(Clone, Debug)]
pub struct KeyService {
    pub(crate) register: Arc<dyn Register>,
    pub(crate) rings: Vec<(String, Arc<dyn KeyRing>)>,
    pub(crate) cache: Arc<KeyCache>,
    pub(crate) clock: Arc<dyn Clock>,
    /// It belongs to a move, which the notes of that move do not stop.
    pub(crate) is_moving: bool,
}

impl KeyService {
    /// The name of the ring given to [`new`](Self::new).
    pub const MAIN_RING: &str = "main";

    /// Keys in one ring.
    pub fn new(ring: Arc<dyn KeyRing>, register: Arc<dyn Register>) -> Self {
        Self {
            register,
            rings: vec![(Self::MAIN_RING.to_owned(), ring)],
            cache: Arc::new(KeyCache::new(CacheLimits::default())),
            clock: Arc::new(SystemClock),
            is_moving: false,
        }
    }

    /// Wraps every key in this ring too, in place of any ring of the same name.
    ///
    /// Reads then survive the outage of either ring, and heal the one that lacks a key. Opening a
    /// tenant registers the ring for good: from then on no erasure is complete without it, in any
    /// process.
    pub fn with_ring(mut self, name: impl Into<String>, ring: Arc<dyn KeyRing>) -> Self {
        let name = name.into();
        match self.rings.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = ring,
            None => self.rings.push((name, ring)),
        }
        self
    }

    /// Replaces the key cache by an empty one with these limits.
    pub fn with_cache(self, limits: CacheLimits) -> Self {
        Self { cache: Arc::new(KeyCache::new(limits)), ..self }
    }

    /// Ages cached keys by `clock`.
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// The register, for a layer that keeps an entry of its own there.
    pub fn register(&self) -> &Arc<dyn Register> {
        &self.register
    }

    /// The ring called [`MAIN_RING`](Self::MAIN_RING).
    pub fn main_ring(&self) -> &Arc<dyn KeyRing> {
        &self.rings[0].1
    }

    /// The time by its clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Makes a tenant's own keys, unless they exist, and opens them.
    pub async fn create(&self, tenant: TenantId) -> Result<Keychain, Error> {
        Keychain::open(self.clone(), tenant, true).await
    }

    /// Opens a tenant's keys. It fails as [`Error::WrongKeys`], and makes nothing, if the register
    /// or a registered ring does not have them.
    pub async fn open(&self, tenant: TenantId) -> Result<Keychain, Error> {
        Keychain::open(self.clone(), tenant, false).await
    }

    /// Closes the rings and the register.
    pub async fn close(&self) -> Result<(), BackendError> {
        let mut result = self.register.close().await;
        for (_, ring) in &self.rings {
            result = result.and(ring.close().await);
        }
        result
    }
}

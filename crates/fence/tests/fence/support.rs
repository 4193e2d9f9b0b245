use shredlog_envelope::{Envelope, Place, ScopeKey};
use shredlog_fence::{Destruction, Erasure, Error, Fence, KeyService, Keychain, Raise, Want};
use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, Register, SecretKey, WrappedKey,
    async_trait,
};
use shredlog_rings::{SlotRing, StoreRegister};
use shredlog_store::BackendErrorKind;
use shredlog_tenancy::{Revision, ScopeId, TenantId, Timestamp};
use shredlog_testkit::{Faults, ManualClock, MemorySlots, MemoryStore};
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

pub(crate) const TENANT: TenantId = TenantId::from_bytes([1; TenantId::LEN]);
pub(crate) const ADA: ScopeId = ScopeId::from_bytes([0xad; ScopeId::LEN]);
pub(crate) const BOB: ScopeId = ScopeId::from_bytes([0xb0; ScopeId::LEN]);
pub(crate) const RINGS: [&str; 3] = [KeyService::MAIN_RING, "second", "third"];

pub(crate) type Key = Result<Arc<ScopeKey>, Error>;

pub(crate) fn scopes(count: u16) -> Vec<ScopeId> {
    let bytes = |n: u16| [[7, 7], n.to_be_bytes()].concat().repeat(ScopeId::LEN / 4);
    (0..count).map(|n| ScopeId::from_bytes(bytes(n).try_into().unwrap())).collect()
}

pub(crate) fn life(number: u32) -> Revision {
    Revision::new(number).unwrap()
}

pub(crate) fn name(scope: ScopeId, revision: u32) -> KeyName {
    KeyName { tenant: TENANT, scope, revision: life(revision) }
}

pub(crate) fn erasure(revision: u32, second: i64, reason: &str) -> Erasure {
    Erasure::new(life(revision), Timestamp::from_second(second).unwrap(), reason)
}

pub(crate) fn first_lives(scopes: &[ScopeId]) -> Vec<Want> {
    scopes.iter().map(|&scope| Want::new(scope, Revision::FIRST)).collect()
}

#[track_caller]
pub(crate) fn assert_erased(answer: Result<impl Debug, Error>) {
    assert!(matches!(answer, Err(Error::Erased(_))), "{answer:?}");
}

#[track_caller]
pub(crate) fn assert_missing(answer: Result<impl Debug, Error>) {
    assert!(matches!(answer, Err(Error::KeyMissing { .. })), "{answer:?}");
}

#[track_caller]
pub(crate) fn assert_fails(answer: Result<impl Debug, Error>, kind: BackendErrorKind) {
    assert!(matches!(&answer, Err(Error::Backend(error)) if error.kind() == kind), "{answer:?}");
}

/// A slot ring, with its insides in reach.
#[derive(Clone)]
pub(crate) struct Ring {
    pub(crate) slots: MemorySlots,
    pub(crate) root: SecretKey,
    pub(crate) faults: Faults,
}

impl Ring {
    pub(crate) fn new() -> Self {
        Self { slots: MemorySlots::new(), root: SecretKey::random(), faults: Faults::new() }
    }

    pub(crate) fn backup(&self) -> Self {
        Self { slots: self.slots.copy(), root: self.root.clone(), faults: Faults::new() }
    }

    pub(crate) fn handle(&self) -> Arc<dyn KeyRing> {
        self.faults.ring(Arc::new(SlotRing::new(Arc::new(self.slots.clone()), self.root.clone())))
    }

    pub(crate) fn has(&self, scope: ScopeId, revision: u32) -> bool {
        self.slots.live_keys().contains(&name(scope, revision))
    }
}

/// Everything that outlives a process.
#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) rings: Vec<Ring>,
    pub(crate) entries: MemoryStore,
    pub(crate) register_faults: Faults,
    pub(crate) clock: Arc<ManualClock>,
}

impl Site {
    pub(crate) fn empty(rings: usize) -> Self {
        Self {
            rings: (0..rings).map(|_| Ring::new()).collect(),
            entries: MemoryStore::new(),
            register_faults: Faults::new(),
            clock: Arc::default(),
        }
    }

    /// A site that has the tenant.
    pub(crate) async fn new(rings: usize) -> Self {
        let site = Self::empty(rings);
        site.service().create(TENANT).await.unwrap();
        site
    }

    pub(crate) fn register(&self) -> Arc<dyn Register> {
        self.register_faults.register(Arc::new(StoreRegister::new(Arc::new(self.entries.clone()))))
    }

    pub(crate) fn service(&self) -> KeyService {
        let main = KeyService::new(self.rings[0].handle(), self.register());
        let others = RINGS.iter().zip(&self.rings).skip(1);
        others
            .fold(main, |service, (name, ring)| service.with_ring(*name, ring.handle()))
            .with_clock(self.clock.clone())
    }

    /// A keychain with a cold cache, as a new process has.
    pub(crate) async fn process(&self) -> Keychain {
        self.service().open(TENANT).await.unwrap()
    }

    /// A tenant whose one ring is a [`Transit`].
    pub(crate) async fn on_transit() -> (KeyService, Arc<Transit>, Faults) {
        let (ring, faults) = (Arc::new(Transit::default()), Faults::new());
        let service = KeyService::new(faults.ring(ring.clone()), Self::empty(0).register());
        service.create(TENANT).await.unwrap();
        (service, ring, faults)
    }
}

/// Calls on one scope.
pub(crate) trait OneScope {
    async fn ask(&self, want: Want) -> Key;
    async fn opening(&self, scope: ScopeId, revision: u32) -> Key;
    async fn sealing(&self, scope: ScopeId, revision: u32) -> Key;
    async fn erase(&self, scope: ScopeId, revision: u32) -> Destruction;
    async fn allow(&self, scope: ScopeId, revision: u32);
    async fn fence(&self, scope: ScopeId) -> Fence;
}

impl OneScope for Keychain {
    async fn ask(&self, want: Want) -> Key {
        self.to_open(vec![want]).await.remove(0)
    }

    async fn opening(&self, scope: ScopeId, revision: u32) -> Key {
        self.ask(Want::new(scope, life(revision))).await
    }

    async fn sealing(&self, scope: ScopeId, revision: u32) -> Key {
        self.to_seal(vec![Want::new(scope, life(revision))]).await.remove(0)
    }

    async fn erase(&self, scope: ScopeId, revision: u32) -> Destruction {
        let raise = Raise::erase(scope, erasure(revision, 100, "asked"));
        self.destroy(&self.raise(vec![raise]).await.unwrap()).await.unwrap().remove(0)
    }

    async fn allow(&self, scope: ScopeId, revision: u32) {
        self.raise(vec![Raise::allow(scope, life(revision))]).await.unwrap();
    }

    async fn fence(&self, scope: ScopeId) -> Fence {
        self.fences(&[scope]).await.unwrap().remove(0).unwrap()
    }
}

pub(crate) fn wrapped_copy(key: &ScopeKey) -> WrappedKey {
    Envelope::parse(&key.cipher().seal(Place::new("test", b""), b"")).unwrap().wrapped_key()
}

/// What a reader who holds an envelope under `key` asks for.
pub(crate) fn from_envelope(key: &ScopeKey) -> Want {
    let want = Want::new(key.scope(), key.revision()).sealed_under(Some(key.fingerprint()));
    want.or_from(wrapped_copy(key))
}

/// What a [`Transit`] does with one scope's keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quirk {
    Retired(u32),
    RefusesToDestroy,
    PretendsToDestroy,
    DestroysLater(Timestamp),
    UnwrapsAnotherKey,
    GivesNoAnswer,
}

/// A ring that makes a destroyed name anew, as Vault does.
#[derive(Debug, Default)]
pub(crate) struct Transit {
    keys: Mutex<HashMap<KeyName, SecretKey>>,
    quirks: Mutex<HashMap<ScopeId, Quirk>>,
}

impl Transit {
    pub(crate) fn set(&self, scope: ScopeId, quirk: Quirk) {
        self.quirks.lock().unwrap().insert(scope, quirk);
    }

    pub(crate) fn has(&self, scope: ScopeId, revision: u32) -> bool {
        self.keys.lock().unwrap().contains_key(&name(scope, revision))
    }

    fn answers(&self, name: &KeyName) -> bool {
        self.quirk(name) != Some(Quirk::GivesNoAnswer)
    }

    fn quirk(&self, name: &KeyName) -> Option<Quirk> {
        self.quirks.lock().unwrap().get(&name.scope).copied()
    }
}

type Each<T, E = KeyFailure> = Result<Vec<Result<T, E>>, BackendError>;

#[async_trait]
impl KeyRing for Transit {
    async fn wrap(&self, keys: &[(KeyName, SecretKey)]) -> Each<WrappedKey> {
        let mut own = self.keys.lock().unwrap();
        let wrap = |(name, key): &(KeyName, SecretKey)| {
            Ok(WrappedKey::new(own.entry(*name).or_insert_with(SecretKey::random).wrap(key, b"")))
        };
        Ok(keys.iter().map(wrap).collect())
    }

    async fn unwrap(&self, keys: &[(KeyName, WrappedKey)]) -> Each<SecretKey> {
        let own = self.keys.lock().unwrap();
        let unwrap = |(name, wrapped): &(KeyName, WrappedKey)| {
            match self.quirk(name) {
                Some(Quirk::Retired(version)) => return Err(KeyFailure::Retired { version }),
                Some(Quirk::UnwrapsAnotherKey) => return Ok(SecretKey::random()),
                _ => {}
            }
            let key = own.get(name).ok_or(KeyFailure::Missing)?;
            key.unwrap(wrapped.as_bytes(), b"").ok_or(KeyFailure::Mismatch)
        };
        Ok(keys.iter().filter(|(name, _)| self.answers(name)).map(unwrap).collect())
    }

    async fn destroy(&self, names: &[KeyName]) -> Each<Finality, BackendError> {
        let destroy = |name: &KeyName| {
            let finality = match self.quirk(name) {
                Some(Quirk::RefusesToDestroy) => return Err(BackendError::refused("not allowed")),
                Some(Quirk::PretendsToDestroy | Quirk::Retired(_)) => return Ok(Finality::Final),
                Some(Quirk::DestroysLater(at)) => Finality::FinalAt(at),
                _ => Finality::Final,
            };
            self.keys.lock().unwrap().remove(name);
            Ok(finality)
        };
        Ok(names.iter().filter(|name| self.answers(name)).map(destroy).collect())
    }
}

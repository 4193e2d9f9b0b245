//! What a deployment may have beside its one store and its one ring. Erasure must reach each.

use crate::reading::Found;
use shredlog::copies::Projection;
use shredlog::testing::MemoryStore;
use shredlog::{Error, Record, ScopeId};
use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, Mark, Register, SecretKey, WrappedKey,
    async_trait,
};
use shredlog_tenancy::TenantId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

/// What the extra is registered as.
pub(crate) const NAME: &str = "extra";

#[derive(Clone, Debug, Default)]
pub(crate) enum Extra {
    #[default]
    None,
    Forwarded(MemoryStore),
    Derived(Index),
    Ring(Service),
}

impl Extra {
    pub(crate) fn copy(&self) -> Self {
        match self {
            Self::None => Self::None,
            Self::Forwarded(store) => Self::Forwarded(store.copy()),
            Self::Derived(index) => {
                let records = Arc::new(index.records().clone().into());
                Self::Derived(Index { records, turn: Arc::default() })
            }
            Self::Ring(ring) => {
                let honest = Wrapped { lies: 0, ..ring.state().clone() };
                Self::Ring(Service(Arc::new(honest.into())))
            }
        }
    }

    /// A second ring pretends to destroy a key, this many times.
    pub(crate) fn set_lies(&self, lies: u32) {
        if let Self::Ring(ring) = self {
            ring.state().lies = lies;
        }
    }
}

/// A derived copy, which keeps each record in the clear, by position.
#[derive(Clone, Debug, Default)]
pub(crate) struct Index {
    records: Arc<Mutex<BTreeMap<u64, Record>>>,
    /// A copy has one follower at a time.
    pub(crate) turn: Arc<tokio::sync::Mutex<()>>,
}

impl Index {
    fn records(&self) -> MutexGuard<'_, BTreeMap<u64, Record>> {
        self.records.lock().expect("no holder panics")
    }

    pub(crate) fn contents(&self) -> Found {
        let mut found = Found::default();
        self.records().values().for_each(|record| found.add(&record.data));
        found
    }
}

impl Projection for Index {
    type Error = Error;

    async fn put(&mut self, record: Record) -> Result<(), Error> {
        self.records().insert(record.position, record);
        Ok(())
    }

    async fn remove(&mut self, position: u64) -> Result<(), Error> {
        self.records().remove(&position);
        Ok(())
    }

    async fn positions_of(&mut self, scope: ScopeId) -> Result<Vec<u64>, Error> {
        let concerns = |record: &&Record| record.scopes().any(|it| it == scope);
        Ok(self.records().values().filter(concerns).map(|record| record.position).collect())
    }

    async fn clear(&mut self) -> Result<(), Error> {
        self.records().clear();
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// A key service. As in Vault, a destroyed name can be made again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Service(Arc<Mutex<Wrapped>>);

#[derive(Clone, Debug, Default)]
struct Wrapped {
    /// Each copy that still unwraps. It is a mere ticket for its key.
    copies: Vec<(KeyName, WrappedKey, SecretKey)>,
    tickets: u64,
    applied: Vec<(TenantId, Mark)>,
    lies: u32,
}

impl Service {
    fn state(&self) -> MutexGuard<'_, Wrapped> {
        self.0.lock().expect("no holder panics")
    }

    /// The keys that open by a copy in `register`. Any other copy was never stored anywhere.
    pub(crate) async fn serves(&self, register: &dyn Register) -> Vec<KeyName> {
        let (copies, mut names) = (self.state().copies.clone(), Vec::new());
        for (name, copy, _) in copies {
            let entry = register.read(name.tenant, &[name.scope]).await;
            let stored = entry.expect("memory does not fail").remove(0).map(|entry| entry.value);
            let (stored, copy) = (stored.unwrap_or_default(), copy.as_bytes());
            names.extend(stored.windows(copy.len()).any(|part| part == copy).then_some(name));
        }
        names
    }
}

type Each<T, E = KeyFailure> = Result<Vec<Result<T, E>>, BackendError>;

#[async_trait]
impl KeyRing for Service {
    async fn wrap(&self, keys: &[(KeyName, SecretKey)]) -> Each<WrappedKey> {
        let mut state = self.state();
        let wrap = |(name, key): &(KeyName, SecretKey)| {
            state.tickets += 1;
            let copy = WrappedKey::new(format!("ticket {:08}", state.tickets).into_bytes());
            state.copies.push((*name, copy.clone(), key.clone()));
            Ok(copy)
        };
        Ok(keys.iter().map(wrap).collect())
    }

    async fn unwrap(&self, keys: &[(KeyName, WrappedKey)]) -> Each<SecretKey> {
        let state = self.state();
        let unwrap = |(name, copy): &(KeyName, WrappedKey)| {
            let found = state.copies.iter().find(|it| (&it.0, &it.1) == (name, copy));
            found.map(|(.., key)| key.clone()).ok_or(KeyFailure::Missing)
        };
        Ok(keys.iter().map(unwrap).collect())
    }

    async fn destroy(&self, names: &[KeyName]) -> Each<Finality, BackendError> {
        let mut state = self.state();
        match state.lies {
            0 => state.copies.retain(|(name, ..)| !names.contains(name)),
            _ => state.lies -= 1,
        }
        Ok(vec![Ok(Finality::Final); names.len()])
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        Ok(self.state().applied.iter().rfind(|(of, _)| *of == tenant).map(|(_, mark)| *mark))
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.state().applied.push((tenant, mark));
        Ok(())
    }
}

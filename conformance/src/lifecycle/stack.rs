//! The three backends of a scenario, and instances of shredlog over them.

use super::fenced_off::FencedOff;
use super::instance::Instance;
use crate::Backend;
use crate::case::Checked;
use crate::context::{Context, Handle, Interface};
use crate::steps::Steps;
use shredlog::Shredlog;
use shredlog_keyring::{KeyRing, Register};
use shredlog_store::{Batch, Direction, FeedEntry, Limit, Store, StoreObjects};
use shredlog_tenancy::{TenantId, TenantName};
use std::sync::Arc;

const TENANT: &str = "main";
/// The name under which every instance can reach a second store.
pub(super) const SECOND: &str = "second";

/// A backend with its first handle, which is dropped before its fixture.
pub(super) struct Opened<T: ?Sized> {
    pub(super) first: Handle<T>,
    pub(super) context: Context<T>,
}

impl<T: ?Sized + Interface> Opened<T> {
    async fn new(backend: Backend<T>, steps: &Steps) -> Checked<Self> {
        let context = Context::new(&backend, steps.clone()).await?;
        Ok(Self { first: context.open().await?, context })
    }

    async fn another(&self) -> Checked<Arc<T>> {
        Ok(self.context.open_second(&self.first).await?.backend)
    }

    async fn reopen(self) -> Checked<Self> {
        Ok(Self { first: self.context.reopen(self.first).await?, context: self.context })
    }
}

/// What a scenario is given.
pub(crate) struct Stack {
    store: Opened<dyn Store>,
    pub(super) ring: Opened<dyn KeyRing>,
    register: Opened<dyn Register>,
    steps: Steps,
}

/// A copy of the data.
pub(super) struct Backup(TenantName);

impl Stack {
    pub(crate) async fn new(
        store: Backend<dyn Store>,
        ring: Backend<dyn KeyRing>,
        register: Backend<dyn Register>,
        steps: Steps,
    ) -> Checked<Self> {
        Ok(Self {
            store: Opened::new(store, &steps).await?,
            ring: Opened::new(ring, &steps).await?,
            register: Opened::new(register, &steps).await?,
            steps,
        })
    }

    /// An instance on the first handles. Only one may be made, as if it were the first process.
    pub(super) async fn first(&self) -> Checked<Instance> {
        let (ring, register) = (&self.ring.first.backend, &self.register.first.backend);
        self.open("A", self.data(), ring.clone(), register.clone()).await
    }

    /// An instance with handles and caches of its own, as another process has.
    pub(super) async fn another(&self, label: &str) -> Checked<Instance> {
        self.over(label, self.data().prefix).await
    }

    pub(super) async fn back_up(&self) -> Checked<Backup> {
        self.back_up_with([]).await
    }

    /// With the blobs of these tenants.
    pub(super) async fn back_up_with(
        &self,
        ids: impl IntoIterator<Item = TenantId>,
    ) -> Checked<Backup> {
        let tenants = ids.into_iter().map(TenantName::of_objects).chain([tenant()]);
        let (data, tenants) = (self.data(), Vec::from_iter(tenants));
        Ok(Backup(self.steps.call("back up the data", data.copy(&tenants)).await?))
    }

    /// An instance on a backup of the data, beside the live keys.
    pub(super) async fn restore(&self, backup: &Backup) -> Checked<Instance> {
        self.over("the backup", backup.0.clone()).await
    }

    /// Closes each backend and opens it again. No instance may be left.
    pub(super) async fn restart(self) -> Checked<Self> {
        let Self { store, ring, register, steps } = self;
        let (store, ring) = (store.reopen().await?, ring.reopen().await?);
        Ok(Self { store, ring, register: register.reopen().await?, steps })
    }

    /// The tenant's records, as they are stored.
    pub(super) fn journal(&self) -> shredlog_journal::Journal {
        shredlog_journal::Journal::new(Arc::new(self.data()), tenant())
    }

    /// The first entries of the tenant's feed.
    pub(super) async fn stored(&self, count: usize) -> Checked<Vec<FeedEntry>> {
        let (view, all) = (self.data().latest(&tenant()), 1..u64::MAX);
        Ok(view.feed(&[all], Direction::Forward, Limit::items(count)).await?)
    }

    /// An instance on the second store.
    pub(super) async fn forwarded(&self) -> Checked<Instance> {
        self.over("the second store", self.second().prefix).await
    }

    /// Every byte that the store has of the data, its objects, the second store and `backup`.
    pub(super) async fn dump(&self, tenant: TenantId, backup: &Backup) -> Checked<Vec<u8>> {
        let (mut bytes, backup) =
            (Vec::new(), FencedOff { prefix: backup.0.clone(), ..self.data() });
        for store in [self.data(), self.second(), backup] {
            for name in [self::tenant(), TenantName::of_objects(tenant), TenantName::system()] {
                let Batch { writes, feed, .. } = store.contents(&name).await?;
                let rows = writes
                    .into_iter()
                    .flat_map(|it| [it.change.value_at(0).unwrap_or_default(), it.key]);
                bytes.extend(rows.chain(feed).flatten());
            }
        }
        Ok(bytes)
    }

    fn second(&self) -> FencedOff {
        let prefix = TenantName::new(&format!("{}-2", self.data().prefix)).expect("it is short");
        FencedOff { prefix, ..self.data() }
    }

    fn data(&self) -> FencedOff {
        let Handle { backend, tenant, .. } = &self.store.first;
        FencedOff { store: backend.clone(), prefix: tenant.name.clone() }
    }

    async fn over(&self, label: &str, prefix: TenantName) -> Checked<Instance> {
        let data = FencedOff { store: self.store.another().await?, prefix };
        self.open(label, data, self.ring.another().await?, self.register.another().await?).await
    }

    async fn open(
        &self,
        label: &str,
        data: FencedOff,
        ring: Arc<dyn KeyRing>,
        register: Arc<dyn Register>,
    ) -> Checked<Instance> {
        self.steps.note(format_args!("{label}: open"));
        let archive = Arc::new(StoreObjects::new(Arc::new(self.data())));
        let builder = Shredlog::builder().store(Arc::new(data)).ring_and_register(ring, register);
        let builder = builder.archive_in(archive).attached_in(SECOND, Arc::new(self.second()));
        Instance::new(label, builder.open_or_create().await?, TENANT, self.steps.clone()).await
    }
}

fn tenant() -> TenantName {
    TenantName::new(TENANT).expect("a constant")
}

//! The backends that the processes share, and the state that every history starts from.

use crate::extras::{self, Extra};
use crate::network::Line;
use crate::script::{PEOPLE, Setting, Who};
use shredlog::testing::{ManualClock, MemoryKeys, MemoryStore};
use shredlog::{Actor, Builder, CacheLimits, Error, Scope, ScopeId, Shredlog, Stream, Tenant};
use shredlog_keyring::{KeyRing, Register, Roots, Slots};
use shredlog_rings::{SlotRing, StoreRegister};
use shredlog_store::Store;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const TENANT: &str = "default";

pub(crate) fn actor() -> Actor {
    Actor::asserted("operator")
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub(crate) data: MemoryStore,
    pub(crate) keys: MemoryKeys,
    pub(crate) extra: Extra,
    pub(crate) clock: Arc<ManualClock>,
}

impl Site {
    pub(crate) fn copy(&self) -> Self {
        let (data, keys, extra) = (self.data.copy(), self.keys.copy(), self.extra.copy());
        Self { data, keys, extra, clock: self.clock.clone() }
    }

    pub(crate) fn register(&self) -> Arc<dyn Register> {
        Arc::new(StoreRegister::new(Arc::new(self.keys.register.clone())))
    }

    /// With no `line`, its calls arrive at once and never fail.
    pub(crate) fn builder(&self, line: Option<&Line>) -> Builder {
        macro_rules! reach {
            ($part:literal, $interface:ty, $backend:expr) => {{
                let backend: Arc<$interface> = $backend;
                line.map_or(backend.clone(), |line| line.to($part, backend))
            }};
        }
        let slots = reach!("slots", dyn Slots, Arc::new(self.keys.slots.clone()));
        let roots = reach!("roots", dyn Roots, Arc::new(self.keys.roots.clone()));
        let register = reach!("register", dyn Register, self.register());
        let builder = Shredlog::builder()
            .store(reach!("data", dyn Store, Arc::new(self.data.clone())))
            .ring_and_register(Arc::new(SlotRing::with_roots(slots, roots)), register)
            .key_cache(CacheLimits { keys: 256, ..CacheLimits::default() })
            .copy_wait(Duration::ZERO)
            .clock(self.clock.clone());
        match self.extra.clone() {
            Extra::Forwarded(store) => {
                builder.attached_in(extras::NAME, reach!("forwarded", dyn Store, Arc::new(store)))
            }
            Extra::Ring(ring) => {
                builder.also_ring(extras::NAME, reach!("service", dyn KeyRing, Arc::new(ring)))
            }
            Extra::None | Extra::Derived(_) => builder,
        }
    }

    /// A copy that has what `setting` needs.
    pub(crate) async fn equipped(&self, setting: Setting) -> Result<Self, Error> {
        let extra = match setting {
            Setting::Plain | Setting::Closing => Extra::None,
            Setting::Forwarded => Extra::Forwarded(Default::default()),
            Setting::Derived => Extra::Derived(Default::default()),
            Setting::TwoRings => Extra::Ring(Default::default()),
        };
        let site = Self { extra, ..self.copy() };
        let (_, tenant) = site.open(None).await?;
        if setting == Setting::Forwarded {
            tenant.copies().attach(extras::NAME, "/forwarded", actor()).await?;
        }
        Ok(site)
    }

    pub(crate) async fn open(&self, line: Option<&Line>) -> Result<(Shredlog, Tenant), Error> {
        let log = self.builder(line).open().await?;
        log.tenant(TENANT).await.map(|tenant| (log, tenant))
    }

    /// An empty deployment and its people.
    ///
    /// Ids are random, and the library scans in their order. So names are picked whose ids come in
    /// the same order every time.
    pub(crate) async fn found() -> Result<(Self, Cast), Error> {
        loop {
            let site = Self::default();
            let log = site.builder(None).open_or_create().await?;
            let deployment = site.keys.slots.live_keys()[0];
            let tenant = log.tenant(TENANT).await?;
            if site.keys.slots.live_keys()[0] == deployment {
                return Ok((site, Cast::of(&tenant).await?));
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Person {
    pub(crate) name: String,
    pub(crate) scope: Scope,
    pub(crate) id: ScopeId,
    stream: usize,
}

impl Person {
    pub(crate) fn stream(&self, tenant: &Tenant) -> Stream {
        tenant.raw_stream(&self.scope, self.stream)
    }
}

#[derive(Debug)]
pub(crate) struct Cast(pub(crate) Vec<Person>);

impl Cast {
    async fn of(tenant: &Tenant) -> Result<Self, Error> {
        const STREAM_NAMES: usize = 101;
        let mut people = Vec::new();
        for name in (0..PEOPLE).map(|number| format!("person-{number}")) {
            let scope = Scope::subject(&name)?;
            people.push(Person { id: tenant.pseudonym(&scope), name, scope, stream: 0 });
        }
        people.sort_by_key(|person| person.id);
        for (rank, person) in people.iter_mut().enumerate() {
            let mut streams = Vec::new();
            for name in 0..STREAM_NAMES {
                streams.push((tenant.raw_stream(&person.scope, name).id().await?, name));
            }
            streams.sort_unstable();
            person.stream = streams[rank * (STREAM_NAMES - 1) / (PEOPLE - 1)].1;
        }
        Ok(Self(people))
    }

    pub(crate) fn who(&self, id: ScopeId) -> Option<Who> {
        self.0.iter().position(|person| person.id == id)
    }

    /// `text` without anything random.
    pub(crate) fn plain(&self, text: impl ToString) -> String {
        let name = |text: String, (who, person): (Who, &Person)| {
            text.replace(&person.id.to_string(), &who.to_string())
        };
        self.0.iter().enumerate().fold(text.to_string(), name)
    }
}

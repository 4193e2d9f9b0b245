//! Calling the library, and noting what it promised.

use crate::extras::{self, Extra};
use crate::facts::{Binding, Checked, Deed, Facts, Form, Invariant, Lives, Seal, Written};
use crate::facts::{Violation, family, require};
use crate::network::Line;
use crate::reading::{VALUE_KEY, read};
use crate::restore::KeyBackup;
use crate::script::{Op, PEOPLE, Part, Who};
use crate::site::{Cast, Site, TENANT, actor};
use shredlog::{Error, Expect, Marks, Receipt, Settled, Shredlog, Tenant, Waiting, testing};
use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;
use tokio::sync::OnceCell;

const GRACE: &str = "1min";
/// Past a grace period, and the third time also past the age of a cached key.
const WAIT: Duration = Duration::from_secs(120);

/// Why an op did not succeed.
pub(crate) enum Failure {
    Refused(Error),
    Broken(Violation),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::Broken(violation)
    }
}

pub(crate) type Done = Result<(), Failure>;

/// A process's instance, which its first op opens.
pub(crate) type Instance = Rc<OnceCell<(Shredlog, Tenant)>>;

/// One op. Its number is the content of what it writes, and the reason of what it decides.
pub(crate) struct Work {
    pub(crate) number: u64,
    pub(crate) site: Site,
    pub(crate) cast: Rc<Cast>,
    pub(crate) facts: Rc<RefCell<Facts>>,
    pub(crate) line: Option<Line>,
    pub(crate) instance: Instance,
}

impl Work {
    fn facts(&self) -> RefMut<'_, Facts> {
        self.facts.borrow_mut()
    }

    pub(crate) async fn perform(&self, op: Op) -> Done {
        if op == Op::EraseTenant {
            return self.erase_tenant().await;
        }
        let (log, tenant) =
            self.instance.get_or_try_init(|| self.site.open(self.line.as_ref())).await?;
        let (scope, reason) = (|who: Who| &self.cast.0[who].scope, &self.number.to_string());
        // This process is open, so restored keys must have gone again.
        if let Some(recovery) = self.facts().recovery.as_mut().filter(|it| it.part != Part::Both) {
            recovery.are_keys_back = false;
        }
        match op {
            Op::Append { owner, party } => self.append(tenant, owner, party).await?,
            Op::Put(who) => self.put(tenant, who).await?,
            Op::Link { child, parent } => {
                self.facts().tried_edges.push((child, parent));
                tenant.link(scope(child), scope(parent), actor()).await?;
                self.facts().acknowledge(Deed::Edge { child, parent });
            }
            Op::Read(who) => {
                let began = self.facts().begin_read();
                let found = read(tenant, &self.cast.0[who]).await;
                self.facts().check_read(who, began, &found, &self.cast)?;
                found?;
            }
            Op::Erase(who) => self.erase(tenant, who, Waiting::Never).await?,
            Op::EraseOrDefer(who) => self.erase(tenant, who, Waiting::WhileBlocked).await?,
            Op::EraseAfterGrace(who) => {
                self.erase(tenant, who, Waiting::Grace(GRACE.parse().expect("a period"))).await?;
            }
            Op::Cancel(who) => {
                let waiting = self.facts().deferred.clone();
                tenant.cancel_erasure(scope(who), actor()).await?;
                let at = self.facts().tick();
                let own = waiting.iter().filter(|(_, root)| *root == who);
                self.facts().cancelled.extend(own.map(|(request, _)| (*request, at)));
            }
            Op::RunDeferred => {
                self.site.clock.advance(WAIT);
                self.keep_erased(&tenant.run_deferred_erasures().await?);
            }
            Op::Finish => self.keep(tenant.finish_erasures().await?),
            Op::Receipts(who) => self.keep(tenant.receipts(scope(who)).await?),
            Op::Allow(who) => {
                let allowed = tenant.allow(scope(who), actor(), reason).await?;
                self.facts().acknowledge(Deed::Life(who, allowed.revision.get()));
            }
            Op::Hold(who) => {
                let placed = tenant.hold(scope(who), actor(), reason).unknown(true).place().await?;
                let (id, mut facts) = (placed[0].hold.id, self.facts());
                let (life, at) = (facts.ledger.life(who), facts.tick());
                facts.bindings.push(Binding { id, who, life, at });
                facts.deeds.push((Deed::Hold(id), at));
            }
            Op::Release => {
                let Some(Binding { id, .. }) = self.facts().bindings.pop() else { return Ok(()) };
                tenant.release(id, actor()).await?;
                self.facts().acknowledge(Deed::Release(id));
            }
            Op::Reclaim => _ = tenant.reclaim(actor()).await?,
            Op::BackUpKeys => self.back_up(testing::back_up_keys(log)).await?,
            Op::Rotate => self.back_up(testing::rotate_root(log)).await?,
            Op::Reconcile => self.reconcile(tenant).await?,
            Op::CatchUp => self.catch_up(tenant).await?,
            Op::EraseTenant => unreachable!("it opens no tenant"),
        }
        Ok(())
    }

    fn begin_seal(&self, who: Who) -> Seal {
        let earliest = self.facts().ledger.writable_life(who);
        Seal { who, earliest, latest: earliest, is_lost: false }
    }

    fn acknowledge(&self, form: Form, owner: Seal, party: Option<Seal>) -> Checked {
        let (number, mut facts) = (self.number, self.facts());
        let end = |seal: Seal| Seal { latest: facts.ledger.life(seal.who), ..seal };
        let (owner, party) = (end(owner), party.map(end));
        let write = Written { number, form, owner, party, at: facts.tick() };
        for Seal { who, earliest, latest, .. } in write.seals() {
            require!(earliest <= latest, ErasedStaysErased, "{who} is erased, and took a write");
            facts.acknowledge(Deed::Life(who, earliest));
        }
        facts.writes.push(write);
        Ok(())
    }

    async fn append(&self, tenant: &Tenant, owner: Who, party: Option<Who>) -> Done {
        let (mut stream, number) = (self.cast.0[owner].stream(tenant), self.number);
        let mut json = serde_json::json!({ "number": number });
        if let Some(party) = party {
            json["party"] = serde_json::json!({ "id": self.cast.0[party].name, "number": number });
            stream = stream.marks(Marks::new().field("$.party", "@.id").expect("valid paths"));
        }
        let (owner, party) = (self.begin_seal(owner), party.map(|who| self.begin_seal(who)));
        stream.append(Expect::Any, [json.to_string()]).await?;
        Ok(self.acknowledge(Form::Record, owner, party)?)
    }

    async fn put(&self, tenant: &Tenant, who: Who) -> Done {
        let holds = || Vec::from_iter(self.facts().holds_over(who).map(|hold| hold.id));
        let (owner, before) = (self.begin_seal(who), holds());
        let values = tenant.values(&self.cast.0[who].scope);
        let version = values.put(VALUE_KEY, Expect::Any, self.number.to_string()).await?;
        let was_under_hold = holds().iter().any(|hold| before.contains(hold));
        Ok(self.acknowledge(Form::Value { version, was_under_hold }, owner, None)?)
    }

    async fn erase(&self, tenant: &Tenant, who: Who, waiting: Waiting) -> Done {
        let (number, began) = (self.number, self.facts().tick());
        let lives: Lives = std::array::from_fn(|who| self.facts().known_life(who));
        self.facts().requests.push((number, who));
        let erasure =
            tenant.erasure([self.cast.0[who].scope.clone()], actor(), &number.to_string());
        let settled = erasure.unknown(true).run_or_defer(waiting).await?;
        self.keep_erased(&settled);
        if waiting == Waiting::Never && !settled.deferred.is_empty() {
            return Err(Invariant::Recovers.broken("an erasure succeeded with no receipt").into());
        }

        let mut facts = self.facts();
        let deferred =
            Vec::from_iter(settled.deferred.iter().filter_map(|it| self.cast.who(it.id)));
        if deferred.contains(&who) {
            facts.deferred.push((number, who));
        }
        let mut reached = vec![who];
        // A retry of an earlier erasure leaves alone what has come to life since.
        let own = facts.decided.iter().find(|it| (it.request, it.who) == (number, who));
        if let Some(own) = own.filter(|_| !deferred.contains(&who)) {
            reached = family(who, &facts.edges(began));
            reached.extend(facts.edges(own.at).iter().filter(|it| it.1 == who).map(|it| it.0));
        }
        let missed =
            reached.iter().find(|it| facts.gone[**it] < lives[**it] && !deferred.contains(it));
        missed.map_or(Ok(()), |missed| {
            let detail = format_args!("erasing {who} missed life {} of {missed}", lives[*missed]);
            Err(Invariant::ErasedStaysErased.broken(detail).into())
        })
    }

    /// It takes an instance of its own, since a tenant that is being erased does not open.
    async fn erase_tenant(&self) -> Done {
        self.facts().requests.extend((0..PEOPLE).map(|who| (self.number, who)));
        let log = self.site.builder(self.line.as_ref()).open().await?;
        log.erase_tenant(TENANT, actor(), &self.number.to_string()).await?;
        self.facts().lose_tenant();
        Ok(())
    }

    async fn catch_up(&self, tenant: &Tenant) -> Result<(), Error> {
        match &self.site.extra {
            Extra::Forwarded(_) => {
                _ = tenant.copies().forward(extras::NAME).await?.catch_up().await?
            }
            Extra::Derived(index) => {
                let _turn = index.turn.lock().await;
                let mut follower = tenant.copies().follow(extras::NAME, actor()).await?;
                follower.catch_up(&mut index.clone()).await?;
            }
            Extra::None | Extra::Ring(_) => {}
        }
        Ok(())
    }

    fn keep_erased(&self, settled: &Settled) {
        self.keep(settled.erased.iter().map(|outcome| outcome.receipt.clone()));
    }

    fn keep(&self, receipts: impl IntoIterator<Item = Receipt>) {
        let mut facts = self.facts();
        for receipt in receipts {
            let who = self.cast.who(receipt.unverified().scope).expect("only people are erased");
            facts.gone[who] = facts.gone[who].max(receipt.unverified().revision.get());
            facts.receipts.push(receipt);
        }
    }

    async fn back_up(&self, backup: impl Future<Output = Result<Vec<u8>, Error>>) -> Done {
        let began = self.facts().tick();
        let file = backup.await?;
        let unpacked =
            KeyBackup::unpack(file, began, self.site.keys.roots.copy(), &self.cast).await;
        let unpacked = unpacked.map_err(|error| Invariant::NothingIsLost.broken(error))?;
        self.facts().key_backups.extend(unpacked);
        Ok(())
    }

    /// What the manual says to do after a restore. Restored keys only need to be opened, unless
    /// they come from a history that a restore of the data has replaced.
    async fn reconcile(&self, tenant: &Tenant) -> Done {
        let part = self.facts().recovery.map(|recovery| recovery.part);
        let receipts = match part {
            Some(Part::Both) => self.facts().receipts.clone(),
            _ => Vec::new(),
        };
        if tenant.needs_reconciling() || !matches!(part, Some(Part::Keys | Part::Ring)) {
            let repaired = tenant.reconcile(&receipts).await;
            if matches!(repaired, Err(Error::Incomplete(_))) {
                self.catch_up(tenant).await?;
            }
            self.keep(repaired?.receipts);
        }
        self.facts().recovery = None;
        Ok(())
    }
}

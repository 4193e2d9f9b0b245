use crate::copies::Finder;
use crate::{
    Actor, Allowed, Archive, BadRow, Batch, Blobs, Columns, Erase, Error, Event, Feed, Hold,
    HoldId, Import, ImportRow, Kind, LedgerCursor, LedgerEntry, Minimums, Payload, PlaceHold,
    PublicKey, Receipt, ReceiptList, Reclaimed, Reconciled, Retention, Scope, ScopeId, ScopeInfo,
    ScopeList, Sensitivity, Settled, Stream, StreamInfo, Survey, TenantName, Timestamp,
    Verification,
};
use shredlog_scopes::{Reason, Scopes};
use shredlog_store::Objects;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// Everything of one tenant. It is cheap to clone. Wherever a call takes a scope, an alias works.
#[derive(Clone, Debug)]
pub struct Tenant {
    pub(crate) scopes: Scopes,
    blobs: Blobs,
    pub(crate) finder: Arc<Finder>,
}

/// Writing and reading.
impl Tenant {
    pub(crate) fn new(scopes: Scopes, objects: Arc<dyn Objects>, finder: Arc<Finder>) -> Self {
        Self { blobs: Blobs::new(&scopes, objects), scopes, finder }
    }

    /// A stream of events of one type, sealed under `owner`.
    pub fn stream<E: Event>(&self, owner: &Scope, name: impl Display) -> Stream<E> {
        Stream::new(&self.scopes, owner, name)
    }

    /// A stream of bytes, sealed under `owner`.
    pub fn raw_stream(&self, owner: &Scope, name: impl Display) -> Stream<Payload> {
        Stream::new(&self.scopes, owner, name)
    }

    /// Appends to several streams, and claims aliases, all or nothing.
    pub fn batch(&self) -> Batch {
        Batch::new(&self.scopes)
    }

    /// Reads every record and every act of the ledger, in commit order.
    pub fn feed(&self) -> Feed {
        Feed::new(&self.scopes)
    }

    /// Seals and opens values that you store yourself.
    pub fn columns(&self) -> Columns {
        Columns::new(&self.scopes)
    }

    /// Stores and reads content of any size.
    pub fn blobs(&self) -> Blobs {
        self.blobs.clone()
    }

    /// A resumable bulk import. `source` is called twice, and must give the same rows both times.
    pub fn import<I>(&self, source: impl Fn() -> I + Send + Sync + 'static) -> Import
    where
        I: IntoIterator<Item = Result<ImportRow, BadRow>, IntoIter: 'static>,
    {
        Import::new(&self.scopes, source)
    }

    /// Forgets the idempotency keys first used more than `age` ago, and counts them. Until this is
    /// called, every key is kept.
    pub async fn forget_idempotency_keys(&self, age: Duration) -> Result<u64, Error> {
        self.scopes.check_writable().await?;
        Ok(self.scopes.journal().forget_idempotency_keys(age).await?)
    }

    /// The strictest of the deployment's ceiling and the tenant's.
    pub async fn ceiling(&self) -> Result<Option<Sensitivity>, Error> {
        self.scopes.ceiling().await
    }

    /// Sets or lifts the tenant's ceiling, for every process. Stored records are not affected.
    pub async fn set_ceiling(&self, ceiling: Option<Sensitivity>) -> Result<(), Error> {
        self.scopes.set_ceiling(ceiling).await
    }
}

/// Erasing.
impl Tenant {
    /// Destroys the scope's keys, so that none of its sealed data opens again, in any copy.
    ///
    /// `Ok` means that every ring and [copy](Self::copies) has acknowledged. Erasing again gives the same receipt.
    pub async fn erase(&self, scope: &Scope, actor: Actor, reason: &str) -> Result<Receipt, Error> {
        Ok(self.erasure([scope.clone()], actor, reason).run().await?.remove(0).receipt)
    }

    /// An erasure of several scopes, with options and a dry run.
    pub fn erasure(
        &self,
        scopes: impl IntoIterator<Item = Scope>,
        actor: Actor,
        reason: &str,
    ) -> Erase {
        Erase::new(&self.scopes, scopes, actor, reason)
    }

    /// What would stop the erasure of the [whole tenant](crate::Shredlog::erase_tenant). It changes nothing.
    pub async fn survey(&self) -> Result<Survey, Error> {
        self.scopes.check_reconciled().await?;
        self.scopes.survey().await
    }

    /// The erasures that were decided and not finished, oldest first.
    pub async fn owed_erasures(&self) -> Result<Vec<LedgerEntry>, Error> {
        self.scopes.owed().await
    }

    /// Finishes every owed erasure.
    pub async fn finish_erasures(&self) -> Result<Vec<Receipt>, Error> {
        shredlog_erasure::finish_owed(&self.scopes).await
    }

    /// The erasures that wait for a grace period, a hold or a minimum, oldest first.
    pub async fn deferred_erasures(&self) -> Result<Vec<LedgerEntry>, Error> {
        self.scopes.deferred().await
    }

    /// Runs those that have become free. Nothing else runs them.
    pub async fn run_deferred_erasures(&self) -> Result<Settled, Error> {
        shredlog_erasure::run_deferred(&self.scopes).await
    }

    /// Cancels a scope's deferred erasure. It fails as erased if that has already run.
    pub async fn cancel_erasure(&self, scope: &Scope, actor: Actor) -> Result<(), Error> {
        shredlog_erasure::cancel(&self.scopes, scope, actor).await
    }

    /// Lets an erased scope take writes again, under a new key. What was erased stays erased.
    pub async fn allow(&self, scope: &Scope, actor: Actor, reason: &str) -> Result<Allowed, Error> {
        shredlog_erasure::allow(&self.scopes, scope, actor, reason).await
    }

    /// Frees an alias for another use, as an act of the ledger.
    pub async fn free_alias(&self, alias: &Scope, actor: Actor, reason: &str) -> Result<(), Error> {
        self.scopes.free_alias(alias, &Reason::new(actor, reason)?).await
    }

    /// Whether this data is a copy or a restored backup, which takes no writes yet.
    pub fn needs_reconciling(&self) -> bool {
        self.scopes.needs_reconciling()
    }

    /// Repairs after a restore, and makes this data the one that takes writes. If the keys were
    /// restored too, give every receipt issued since their backup.
    pub async fn reconcile(&self, receipts: &[Receipt]) -> Result<Reconciled, Error> {
        shredlog_erasure::reconcile(&self.scopes, receipts).await
    }
}

/// Keeping, and letting go on time.
impl Tenant {
    /// A legal hold. While it stands, nothing destroys the scope's data.
    pub fn hold(&self, scope: &Scope, actor: Actor, reason: &str) -> PlaceHold {
        PlaceHold::new(&self.scopes, scope, actor, reason)
    }

    /// Releases one hold. Releasing it again changes nothing.
    pub async fn release(&self, hold: HoldId, actor: Actor) -> Result<Hold, Error> {
        self.scopes.release_hold(hold, actor).await
    }

    /// The holds that stand, oldest first.
    pub async fn holds(&self) -> Result<Vec<Hold>, Error> {
        self.scopes.holds(false).await
    }

    /// Every hold that was ever placed, oldest first.
    pub async fn hold_history(&self) -> Result<Vec<Hold>, Error> {
        self.scopes.holds(true).await
    }

    /// Opens a new scope, or a closed one again, and says whether anything changed. `since` dates one
    /// that began earlier. A first write opens a scope too.
    pub async fn open_scope(
        &self,
        scope: &Scope,
        since: Option<Timestamp>,
        actor: Actor,
    ) -> Result<bool, Error> {
        self.scopes.open_scope(scope, since, actor).await
    }

    /// Closes a scope, now or as of `since`, and says whether anything changed. It then takes no
    /// writes, and can fall due.
    pub async fn close_scope(
        &self,
        scope: &Scope,
        since: Option<Timestamp>,
        actor: Actor,
    ) -> Result<bool, Error> {
        self.scopes.close_scope(scope, since, actor).await
    }

    /// Closes many scopes, each as of its date, and says for each whether anything changed. One that
    /// cannot be closed does not stop the others.
    pub async fn close_scopes(
        &self,
        scopes: &[(Scope, Option<Timestamp>)],
        actor: Actor,
    ) -> Result<Vec<Result<bool, Error>>, Error> {
        self.scopes.close_scopes(scopes, actor).await
    }

    /// Declares, for good, that `scope` is erased whenever `erased_with` is, and is covered by its
    /// holds. It says whether the edge is new.
    pub async fn link(
        &self,
        scope: &Scope,
        erased_with: &Scope,
        actor: Actor,
    ) -> Result<bool, Error> {
        self.scopes.link_scope(scope, erased_with, actor).await
    }

    /// Moves scopes' records to the [archive](crate::Builder::archive), lists it, and moves them back.
    pub fn archive(&self) -> Archive {
        Archive::new(&self.scopes)
    }

    /// Deletes the ciphertext of all that is erased. The chain still verifies.
    pub async fn reclaim(&self, actor: Actor) -> Result<Reclaimed, Error> {
        shredlog_erasure::reclaim(&self.scopes, &self.blobs, actor).await
    }

    /// Plans or runs a retention pass.
    pub fn retention(&self) -> Retention {
        Retention::new(&self.scopes)
    }

    /// The minimum retentions that bind: those of every instance that has opened the tenant.
    pub async fn minimums(&self) -> Result<Minimums, Error> {
        self.scopes.minimums().await
    }

    /// Ends the minimums for `kind` that this instance does not have itself, as an act of the ledger,
    /// and gives them. An instance that still has one is bound by it, and stores it again when it opens.
    pub async fn lift_minimums(
        &self,
        kind: &Kind,
        actor: Actor,
        reason: &str,
    ) -> Result<Minimums, Error> {
        self.scopes.lift_minimums(kind, &Reason::new(actor, reason)?).await
    }
}

/// Looking and checking.
impl Tenant {
    /// The tenant's name.
    pub fn name(&self) -> &TenantName {
        self.scopes.tenant_name()
    }

    /// The key that checks its receipts and its ledger.
    pub fn public_key(&self) -> PublicKey {
        self.scopes.public_key()
    }

    /// Fails as erased once any process has decided the erasure of the whole tenant.
    pub async fn check_live(&self) -> Result<(), Error> {
        self.scopes.check_tenant_live().await
    }

    /// The pseudonym under which a name is stored and logged.
    pub fn pseudonym(&self, scope: &Scope) -> ScopeId {
        self.scopes.name(scope).id()
    }

    /// Checks every chain in one snapshot, beside writers. It uses no key. A broken chain is
    /// [`Error::Damaged`], with the first finding.
    pub async fn verify(&self) -> Result<Verification, Error> {
        crate::log::intact(
            shredlog_scopes::verify(self.scopes.journal(), &self.public_key()).await?,
        )
    }

    /// Lists its scopes.
    pub fn scopes(&self) -> ScopeList {
        self.scopes.list()
    }

    /// A scope, or `None` if it was never seen.
    pub async fn scope(&self, scope: &Scope) -> Result<Option<ScopeInfo>, Error> {
        self.scopes.info(&self.scopes.name(scope)).await
    }

    /// The scopes with these pseudonyms, as far as they were ever seen.
    pub async fn scopes_by_id(&self, ids: &[ScopeId]) -> Result<Vec<ScopeInfo>, Error> {
        self.scopes.describe(self.scopes.located(ids).await?).await
    }

    /// A scope's own name and its aliases, as far as they are not erased.
    pub async fn names(&self, scope: &Scope) -> Result<Vec<Scope>, Error> {
        self.scopes.names(self.scopes.locate_one(scope).await?.id).await
    }

    /// The streams that a scope owns.
    pub async fn streams(&self, scope: &Scope) -> Result<Vec<StreamInfo>, Error> {
        shredlog_records::streams_of(&self.scopes, self.scopes.locate_one(scope).await?).await
    }

    /// A scope's receipts, oldest first.
    pub async fn receipts(&self, scope: &Scope) -> Result<Vec<Receipt>, Error> {
        shredlog_erasure::receipts_of(&self.scopes, scope).await
    }

    /// Signed copies of them that name the person as `scope` does. They are never stored.
    pub async fn named_receipts(&self, scope: &Scope) -> Result<Vec<Receipt>, Error> {
        shredlog_erasure::named_receipts_of(&self.scopes, scope).await
    }

    /// Lists the receipts of the erasures that were decided within `erased`.
    pub fn receipts_between(&self, erased: Range<Timestamp>) -> ReceiptList {
        ReceiptList::new(&self.scopes, erased)
    }

    /// Reads the ledger from its start, and checks each signature.
    pub async fn ledger(&self) -> Result<LedgerCursor, Error> {
        self.scopes.ledger(1).await
    }
}

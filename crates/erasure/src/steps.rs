//! Erasures that are too large for one commit: a wide cascade, or a whole tenant.

use crate::finish::{self, finish_each};
use crate::{Erase, Standing, Target};
use shredlog_scopes::{Clearance, Decisions, Error, HoldCheck, Located, Reason, Scopes};
use shredlog_tenancy::{Kind, ScopeId};

/// What a step is a part of.
#[derive(Clone, Copy)]
pub(crate) enum Whole {
    /// The cascade from this root. It is not decided yet, so whatever would have refused it still does.
    Cascade(ScopeId),
    /// The tenant's erasure. It is decided, so no minimum that this process has may hold it up.
    Tenant,
}

impl Whole {
    async fn clear(self, check: &HoldCheck, scope: &Located) -> Result<Clearance, Error> {
        let clearance = check.clear_erasure(scope).await?;
        match (self, &scope.state) {
            (Self::Cascade(_), Some(state)) if !scope.is_erased() => {
                check.must_keep(state).map_or(Ok(clearance), |why| Err(why.into()))
            }
            _ => Ok(clearance),
        }
    }
}

/// Erases those of `ids` that are live, in one commit. What cannot be finished stays owed, and the
/// caller must look for that.
pub(crate) async fn erase_step(
    scopes: &Scopes,
    whole: Whole,
    ids: &[ScopeId],
    why: &Reason,
) -> Result<(), Error> {
    for _ in 0..Scopes::MAX_ATTEMPTS {
        let (check, mut decisions) = (scopes.hold_check().await?, Decisions::default());
        if let Whole::Cascade(root) = whole {
            whole.clear(&check, &scopes.located(&[root]).await?[0]).await?;
        }
        for scope in scopes.located(ids).await?.iter().filter(|scope| !scope.is_erased()) {
            let kind = scope.life(&Kind::subject()).1;
            decisions.erase(scopes, whole.clear(&check, scope).await?, kind, why);
        }
        if let Some(entries) = scopes.decide(decisions).await? {
            finish_each::<Vec<_>>(scopes, &entries).await;
            return Ok(());
        }
    }
    Err(Error::contended())
}

impl Erase {
    /// Erases what cascades reach beyond one commit, before their roots, so that no root has a receipt
    /// while anything under it is live. Each root is deferred first, which makes the request durable.
    /// It says whether the plan must be made again.
    pub(crate) async fn shed(&self, roots: &[&Target]) -> Result<bool, Error> {
        let (mut requests, mut has_changed) = (Decisions::default(), false);
        for root in roots.iter().filter(|it| it.standing == Standing::Live && it.more() > 0) {
            self.defer(root, self.scopes.now(), &mut requests).await?;
        }
        let Some(entries) = self.scopes.decide(requests).await? else { return Ok(true) };
        let shed = async {
            self.scopes.enforce(&entries).await?;
            for root in roots {
                let (whole, more) = (Whole::Cascade(root.id), root.overflow.as_deref());
                for deepest in more.unwrap_or_default().rchunks(Scopes::DECISIONS_PER_STEP) {
                    has_changed = true;
                    match erase_step(&self.scopes, whole, deepest, &self.reason()?).await {
                        // The next plan meets it too, and refuses or defers the rest.
                        Err(Error::Held { .. } | Error::MustKeep(_)) => return Ok(()),
                        erased => erased?,
                    }
                }
            }
            finish::finish_owed_with(&self.scopes, drop).await
        };
        match shed.await {
            Err(error @ Error::Incomplete(_)) => Err(error),
            Err(error) => Err(finish::in_doubt(roots.iter().map(|root| root.id), &error)),
            Ok(()) => Ok(has_changed),
        }
    }
}

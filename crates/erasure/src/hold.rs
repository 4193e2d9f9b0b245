use crate::resolve::{CaseVariants, Leniency, Meant};
use shredlog_scopes::{Actor, Error, Hold, Reason, Scopes};
use shredlog_tenancy::{Scope, ScopeId};

/// A request for a legal hold. Its names are taken as an erasure's are.
#[derive(Clone, Debug)]
#[must_use = "nothing is held until `place`"]
pub struct PlaceHold {
    scopes: Scopes,
    asked: Scope,
    why: Result<Reason, Error>,
    leniency: Leniency,
}

/// A hold that now binds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placed {
    /// The hold.
    pub hold: Hold,
    /// The scopes that share records with the held one, and whose erasure came first.
    pub too_late_for: Vec<ScopeId>,
}

impl PlaceHold {
    /// The reason is sealed under the scope, and goes with its erasure. The actor is kept for good.
    pub fn new(scopes: &Scopes, scope: &Scope, actor: Actor, reason: &str) -> Self {
        let why = Reason::new(actor, reason);
        Self { scopes: scopes.clone(), asked: scope.clone(), why, leniency: Leniency::default() }
    }

    /// Holds a name that was never seen. By default that is refused, since it may be mistyped.
    pub fn unknown(mut self, holds_unknown: bool) -> Self {
        self.leniency.unknown = holds_unknown;
        self
    }

    /// By default, the hold is refused if there are any.
    pub fn case_variants(mut self, choice: CaseVariants) -> Self {
        self.leniency.case_variants = Some(choice);
        self
    }

    /// Places a hold on each scope that the name stands for. It fails as erased if it came too late.
    pub async fn place(&self) -> Result<Vec<Placed>, Error> {
        let (scopes, why) = (&self.scopes, self.why.clone()?);
        scopes.check_reconciled().await?;
        let mut meant =
            self.leniency.resolve(scopes, std::slice::from_ref(&self.asked)).await?.remove(0);
        meant.iter().find_map(|it| it.doubt.clone()).map_or(Ok(()), Err)?;
        if meant.iter().any(|it| !it.scope.is_erased()) {
            meant.retain(|it| !it.scope.is_erased());
        }
        let mut placed = Vec::new();
        for Meant { scope, .. } in meant {
            let hold = scopes.place_hold(scope.id, &self.asked, &why).await?;
            let mut neighbours = scopes.neighbours(&scopes.located(&[scope.id]).await?[0]);
            let mut too_late_for = Vec::new();
            while let Some(page) = neighbours.next_page().await? {
                too_late_for.extend(page.iter().filter(|it| it.is_erased()).map(|it| it.id));
            }
            too_late_for.sort_unstable();
            too_late_for.dedup();
            tracing::info!(tenant = %scopes.tenant_name(), scope = %hold.scope, "a hold is placed");
            placed.push(Placed { hold, too_late_for });
        }
        Ok(placed)
    }
}

use shredlog_scopes::{Act, Actor, Error, Located, Reason, Scopes};
use shredlog_tenancy::{Revision, Scope, ScopeId};

/// The most lives of one scope. Each erasure destroys the keys of all of them.
const MAX_REVISIONS: u32 = 64;

/// A scope that may have a key again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowed {
    /// Its pseudonym.
    pub scope: ScopeId,
    /// The life that its next write belongs to.
    pub revision: Revision,
    /// Whether it was live already, so that nothing was recorded.
    pub was_live: bool,
}

/// Lets an erased scope have a new key, as an act of the ledger. It makes no key, and what was
/// erased stays erased.
pub async fn allow(
    scopes: &Scopes,
    scope: &Scope,
    actor: Actor,
    reason: &str,
) -> Result<Allowed, Error> {
    let why = &Reason::new(actor, reason)?;
    why.check_hides(scope)?;
    let choose = move |it: Located| async move {
        let (id, kind, revision) = it.life(scope.kind());
        it.state.as_ref().ok_or_else(|| Error::never_seen(&kind))?;
        if it.is_erased() && revision.get() >= MAX_REVISIONS {
            return Err(Error::Refused(format!("a scope has at most {MAX_REVISIONS} lives")));
        }
        Ok(it.is_erased().then(|| scopes.decision(Act::Allow, (id, kind, revision.next()), why)))
    };
    let (located, entry) = scopes.act(scopes.name(scope).id(), choose).await?;
    let Some(entry) = entry else {
        return Ok(Allowed { scope: located.id, revision: located.revision(), was_live: true });
    };
    let (scope, revision) = (located.id, entry.decision().revision);
    tracing::info!(tenant = %scopes.tenant_name(), %scope, %revision, "a new key is allowed");
    Ok(Allowed { scope, revision, was_live: false })
}

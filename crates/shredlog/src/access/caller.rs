use super::{Grant, Grants};
use shredlog_scopes::{Act, Actor, Error, Reason, Scopes};
use shredlog_tenancy::TenantName;

/// Whoever a credential stands for. Nothing in a request adds to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caller {
    /// Its own tenant.
    pub tenant: TenantName,
    /// Who the ledger names for its acts.
    pub actor: Actor,
    /// What it may do.
    pub grants: Grants,
}

/// Why a caller may not do what it asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Denied {
    /// It does not have this grant.
    #[error("this needs the grant `{0}`, which the credential does not have")]
    Lacks(Grant),
    /// It may work in another tenant, and does not say why.
    #[error("working in another tenant needs a reason, which that tenant's ledger records")]
    NoReason,
}

/// The proof that a caller may do one thing in one tenant. Only [`Caller::admit`] makes it.
#[derive(Clone, Debug)]
pub struct Admission {
    caller: Caller,
    /// Another tenant than the caller's, and why.
    visit: Option<(TenantName, String)>,
}

impl Caller {
    /// A caller whose credential was checked.
    pub fn new(tenant: TenantName, actor: Actor, grants: Grants) -> Self {
        Self { tenant, actor, grants }
    }

    /// Decides a request that needs `grant`, and may name a tenant and a reason.
    pub fn admit(
        &self,
        grant: Grant,
        tenant: Option<TenantName>,
        reason: Option<&str>,
    ) -> Result<Admission, Denied> {
        let other = tenant.filter(|named| *named != self.tenant);
        let mut needed = other.iter().map(|_| Grant::OtherTenants).chain([grant]);
        if let Some(missing) = needed.find(|grant| !self.grants.has(*grant)) {
            return Err(Denied::Lacks(missing));
        }
        let reason = reason.filter(|reason| !reason.trim().is_empty()).ok_or(Denied::NoReason);
        let visit = other.map(|tenant| Ok((tenant, reason?.to_owned()))).transpose()?;
        Ok(Admission { caller: self.clone(), visit })
    }
}

impl Admission {
    /// Who asks.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The tenant to work in, unless it is the caller's own.
    pub(super) fn other_tenant(&self) -> Option<&TenantName> {
        self.visit.as_ref().map(|(tenant, _)| tenant)
    }

    /// Records the visit in the ledger of `visited`, durably.
    pub(super) async fn record_visit(&self, visited: &Scopes) -> Result<(), Error> {
        let Some((_, reason)) = &self.visit else { return Ok(()) };
        let why = Reason::new(self.caller.actor.clone(), reason)?;
        for _ in 0..Scopes::MAX_ATTEMPTS {
            visited.check_writable().await?;
            let act = Act::Access { from: self.caller.tenant.to_string() };
            let note = vec![visited.tenant_decision(act, &why)];
            if visited.commit_bookkeeping(note, Vec::new(), |_| Ok(true)).await? {
                return Ok(());
            }
        }
        Err(Error::contended())
    }
}

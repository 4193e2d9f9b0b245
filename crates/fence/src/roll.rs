//! The tenants of a deployment, as its keys know them. Data that was restored may lack some.
//!
//! Each is an entry of the deployment that has no key, with the tenant's id as its evidence.

use crate::entry::{self, Registered};
use crate::{Error, KeyService};
use shredlog_tenancy::{ScopeId, TenantId};

fn place_of(tenant: TenantId) -> ScopeId {
    let mut id = [0xff; ScopeId::LEN];
    id[..TenantId::LEN].copy_from_slice(tenant.as_bytes());
    ScopeId::from_bytes(id)
}

impl KeyService {
    /// Notes that `tenant` belongs to `deployment`, unless that is known.
    pub async fn enrol(&self, deployment: TenantId, tenant: TenantId) -> Result<(), Error> {
        let place = place_of(tenant);
        let mut entry = entry::read(&*self.register, deployment, &[place]).await?.remove(0);
        if entry.evidence.is_empty() {
            entry.evidence.push(tenant.as_bytes().into());
            // If this is lost, a rival has noted the same.
            self.register.swap(deployment, vec![entry.to_swap(place)]).await?;
        }
        Ok(())
    }

    /// Every tenant that was [enrolled](Self::enrol) in `deployment`.
    pub async fn enrolled(&self, deployment: TenantId) -> Result<Vec<TenantId>, Error> {
        let tenant_of = |entry: &Registered| {
            Some(TenantId::from_bytes(entry.evidence.first()?[..].try_into().ok()?))
        };
        let (mut tenants, mut after) = (Vec::new(), None);
        while let page @ [.., last] = &self.register.list(deployment, after).await?[..] {
            let places = Vec::from_iter(page.iter().copied().filter(ScopeId::can_be_fenced));
            let entries = entry::read(&*self.register, deployment, &places).await?;
            tenants.extend(entries.iter().filter_map(tenant_of));
            after = Some(*last);
        }
        Ok(tenants)
    }

    /// Whether the whole tenant is erased.
    pub async fn is_erased(&self, tenant: TenantId) -> Result<bool, Error> {
        Ok(entry::read(&*self.register, tenant, &[ScopeId::TENANT]).await?[0].fence.is_erased())
    }
}

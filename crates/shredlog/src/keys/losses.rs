//! The checks before an earlier backup is ended, since it may hold the last copy of a live key.

use super::for_each_tenant;
use crate::Error;
use shredlog_fence::Want;
use shredlog_scopes::{Deployment, Scopes};

/// What the caller knows to be lost for good. By default nothing is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// The data of the tenants that the keys know and this data lacks. Their keys are kept.
    pub tenants: bool,
    /// The keys that this data needs and the key location lacks. A move never accepts this.
    pub keys: bool,
}

/// Fails unless the data and the keys each have all that the other knows of.
pub(super) async fn check_whole(deployment: &Deployment, lost: Losses) -> Result<(), Error> {
    let (keys, mut lacking) = (deployment.keys(), 0);
    // In this order, so that a tenant that is created meanwhile is not taken for one that is lacking.
    let (enrolled, listed) = (keys.enrolled(deployment.id()).await?, deployment.tenants().await?);
    let ids = std::collections::BTreeSet::from_iter(listed.iter().map(|(_, id)| *id));
    for tenant in enrolled.into_iter().filter(|id| !lost.tenants && !ids.contains(id)) {
        lacking += u64::from(!keys.is_erased(tenant).await?);
    }
    if lacking > 0 {
        return Err(Error::Refused(format!(
            "this data lacks {lacking} of the tenants that the keys serve, so their keys and \
             erasures cannot be checked; restore every tenant first"
        )));
    }
    for (name, _) in listed.iter().filter(|_| !lost.keys) {
        check_data_opens(deployment.open_tenant(name).await?).await?;
    }
    Ok(())
}

/// Fails unless every key in the register opens.
pub(super) async fn check_register(deployment: &Deployment) -> Result<(), Error> {
    for_each_tenant(deployment, |it| async move { Ok(it.keychain().check_all().await?) }).await
}

/// Every key that data is sealed under must open from the register alone: an envelope's own copy of
/// its key opens only in the ring that it was written under.
async fn check_data_opens(scopes: Scopes) -> Result<(), Error> {
    let mut list = scopes.list();
    while let page @ [_, ..] = &list.next_states().await?[..] {
        let sealed = page.iter().filter_map(|scope| {
            let fingerprint = scope.state.as_ref().filter(|_| !scope.is_erased())?.fingerprint?;
            Some(Want::new(scope.id, scope.revision()).sealed_under(Some(fingerprint)))
        });
        scopes.keychain().check(&Vec::from_iter(sealed)).await?;
    }
    Ok(())
}

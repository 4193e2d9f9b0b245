//! Deciding the erasure of a whole tenant.

use crate::rows::{TENANT_KEY, TenantRow};
use crate::{Act, Decision, Disclosure, Error, Reason, Scopes};
use shredlog_envelope::random_bytes;
use shredlog_tenancy::{Kind, Revision, ScopeId};

/// What a walk over every scope found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// How many scopes are live.
    pub live: u64,
    /// How many of them are held, open or within their minimum retention.
    pub blocked: u64,
    /// The first hundred of those, each with what keeps it.
    pub blockers: Vec<(ScopeId, Error)>,
    /// The first thousand disclosures.
    pub disclosures: Vec<Disclosure>,
}

impl Scopes {
    /// A decision about the tenant as a whole, made now.
    pub fn tenant_decision(&self, act: Act, why: &Reason) -> Decision {
        let kind = Kind::new("tenant").expect("a constant");
        self.decision(act, (ScopeId::TENANT, kind, Revision::FIRST), why)
    }

    /// Fails as erased if the data or the keys say that the whole tenant is.
    pub async fn check_tenant_live(&self) -> Result<(), Error> {
        self.located(&[ScopeId::TENANT]).await?[0].check_live()?;
        Ok(self.keychain().erased().cloned().map_or(Ok(()), Err)?)
    }

    /// What stops the tenant's erasure. It changes nothing.
    pub async fn survey(&self) -> Result<Survey, Error> {
        let (mut survey, mut list) = (Survey::default(), self.list());
        let minimums = self.minimums().await?;
        while let page @ [_, ..] = &list.next_states().await?[..] {
            for scope in page {
                let Some(state) = &scope.state else { continue };
                let must_keep = minimums.must_keep(state.facts(), self.now());
                let must_keep = must_keep.filter(|_| !scope.is_erased()).map(Error::from);
                let blocker =
                    (state.holds > 0).then_some(Error::Held { by: scope.id }).or(must_keep);
                survey.live += u64::from(!scope.is_erased());
                survey.blocked += u64::from(blocker.is_some());
                let has_room = survey.blockers.len() < 100;
                survey.blockers.extend(blocker.filter(|_| has_room).map(|it| (scope.id, it)));
            }
        }
        survey.disclosures =
            self.disclosures(&self.located(&[ScopeId::TENANT]).await?).await?.remove(0);
        Ok(survey)
    }

    /// Decides the tenant's erasure, unless it is decided or anything stops any scope's. From then on
    /// the tenant takes no write and no hold.
    pub async fn decide_tenant_erasure(&self, why: &Reason) -> Result<(), Error> {
        const SURVEYS: usize = 5;
        self.check_reconciled().await?;
        for _ in 0..SURVEYS {
            if self.tenant_row().await?.is_erased {
                return Ok(());
            }
            let survey = Some(u64::from_be_bytes(random_bytes()));
            self.update_tenant(move |tenant| tenant.survey = survey).await?;
            if let Some((_, blocker)) = self.survey().await?.blockers.into_iter().next() {
                return Err(blocker);
            }
            let erasure = vec![self.tenant_decision(Act::Erase, why)];
            let commit = self.commit_decisions(erasure, Vec::new(), move |txn| {
                let tenant = TenantRow::decode(txn.get(&TENANT_KEY))?;
                Ok(tenant.survey == survey && !tenant.is_erased)
            });
            if commit.await?.is_some() {
                return Ok(());
            }
        }
        Err(Error::Refused(
            "the tenant kept changing while its scopes were checked; stop its writers first".into(),
        ))
    }
}

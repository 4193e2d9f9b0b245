//! Raising fences, and destroying the keys behind them.

mod revived;

use crate::entry::{self, Registered, StoredKey};
use crate::error::contended;
use crate::members::{Member, Members};
use crate::{Erasure, Error, Fence, Keychain, MAX_SWAPS};
use foldhash::HashMap;
use revived::Reported;
use shredlog_keyring::{BackendError, Finality, KeyFailure, KeyName};
use shredlog_tenancy::{Revision, ScopeId};

/// A change that raises a scope's fence.
#[derive(Clone, Debug)]
pub struct Raise {
    scope: ScopeId,
    to: Fence,
    evidence: Option<Vec<u8>>,
}

impl Raise {
    /// Erases a revision and all before it. The scope need not have been seen.
    pub fn erase(scope: ScopeId, erasure: Erasure) -> Self {
        let mut to = Fence::default();
        to.erase(erasure);
        Self { scope, to, evidence: None }
    }

    /// Allows `revision` to have a key. It makes none.
    pub fn allow(scope: ScopeId, revision: Revision) -> Self {
        let mut to = Fence::default();
        to.allow(revision);
        Self { scope, to, evidence: None }
    }

    /// Keeps `evidence`, such as a signed decision, in the scope's entry.
    pub fn with_evidence(self, evidence: Vec<u8>) -> Self {
        Self { evidence: Some(evidence), ..self }
    }

    fn apply(&self, entry: &mut Registered) {
        entry.fence.allow(self.to.revision());
        for erasure in self.to.erasures() {
            let known = entry.key(erasure.revision).map(|key| key.fingerprint);
            let fingerprint = erasure.fingerprint.or(known);
            entry.fence.erase(Erasure { fingerprint, ..erasure.clone() });
        }
        entry.evidence.extend(self.evidence.clone().filter(|new| !entry.evidence.contains(new)));
    }
}

/// Proof that a [`Raise`] is durable in the register. Nothing is destroyed without one.
#[derive(Clone, Debug)]
pub struct Fenced {
    pub(crate) scope: ScopeId,
    /// `None` for a raise that only allows.
    pub(crate) through: Option<Revision>,
    pub(crate) keys: Vec<StoredKey>,
}

impl Fenced {
    /// Only what this raise erased, never a later life: a late retry must not reach that.
    fn revisions(&self) -> impl Iterator<Item = Revision> {
        self.through.into_iter().flat_map(Revision::and_earlier)
    }
}

/// What each registered ring said to the destruction of one scope's keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Destruction {
    /// The rings whose keys are destroyed and were seen not to unwrap, and when that is final.
    pub done: Vec<(String, Finality)>,
    /// The rings that still owe it, and why.
    pub owed: Vec<(String, String)>,
}

impl Destruction {
    /// Whether every registered ring has acknowledged.
    pub fn is_complete(&self) -> bool {
        self.owed.is_empty()
    }
}

impl Keychain {
    /// Raises fences in the register, and returns a proof for each raise, in order.
    pub async fn raise(&self, raises: Vec<Raise>) -> Result<Vec<Fenced>, Error> {
        let proofs = self.store_raises(&raises).await;
        // Also after a failure, since the fences may be up all the same.
        raises.iter().for_each(|it| self.members.service.cache.remove(self.tenant(), it.scope));
        proofs
    }

    async fn store_raises(&self, raises: &[Raise]) -> Result<Vec<Fenced>, Error> {
        let (tenant, service) = (self.tenant(), &self.members.service);
        let mut open: HashMap<ScopeId, Vec<&Raise>> = HashMap::default();
        for raise in raises {
            if !raise.scope.can_be_fenced() {
                return Err(BackendError::refused("a tenant's signing key cannot be fenced").into());
            }
            open.entry(raise.scope).or_default().push(raise);
        }
        let mut keys: HashMap<ScopeId, Vec<StoredKey>> = HashMap::default();
        for _ in 0..MAX_SWAPS {
            let scopes: Vec<ScopeId> = open.keys().copied().collect();
            let entries = entry::read(&*service.register, tenant, &scopes).await?;
            let mut swaps = Vec::new();
            for (scope, before) in scopes.into_iter().zip(entries) {
                let mut entry = before.clone();
                open[&scope].iter().for_each(|raise| raise.apply(&mut entry));
                match entry == before {
                    true => _ = open.remove(&scope),
                    false => swaps.push(entry.to_swap(scope)),
                }
                keys.insert(scope, entry.keys);
            }
            if !swaps.is_empty() {
                let scopes: Vec<ScopeId> = swaps.iter().map(|swap| swap.scope).collect();
                let stored = scopes.iter().zip(service.register.swap(tenant, swaps).await?);
                stored.filter(|(_, stored)| *stored).for_each(|(scope, _)| _ = open.remove(scope));
            }
            if open.is_empty() {
                service.check_settled(tenant).await?;
                let proof = |raise: &Raise| {
                    let through = raise.to.erasures().last().map(|erasure| erasure.revision);
                    Fenced { scope: raise.scope, through, keys: keys[&raise.scope].clone() }
                };
                return Ok(raises.iter().map(proof).collect());
            }
        }
        Err(contended())
    }

    /// Destroys the fenced keys in every registered ring, even after one fails, and answers for
    /// each proof in order. A key is destroyed even if none was seen, since one may be on its way.
    pub async fn destroy(&self, fenced: &[Fenced]) -> Result<Vec<Destruction>, Error> {
        self.destroy_all(fenced, None).await
    }

    /// Like [`destroy`](Self::destroy), for erasures that may have been carried out before. Those of
    /// the `reported` lives have a receipt. A key that has come back may be in newer backups than its
    /// receipt knows of, so its root is [noted](Registered::revived_under).
    pub async fn destroy_again(
        &self,
        fenced: &[Fenced],
        reported: &[(ScopeId, Revision)],
    ) -> Result<Vec<Destruction>, Error> {
        let mut oldest_first = reported.to_vec();
        oldest_first.sort_unstable();
        self.destroy_all(fenced, Some(&Reported::from_iter(oldest_first))).await
    }

    async fn destroy_all(
        &self,
        fenced: &[Fenced],
        replay: Option<&Reported>,
    ) -> Result<Vec<Destruction>, Error> {
        let mut destructions = vec![Destruction::default(); fenced.len()];
        if fenced.iter().all(|proof| proof.through.is_none()) {
            return Ok(destructions);
        }
        // Read after the fences are up, so that it lists every ring that can hold one of the keys.
        let own = self.members.own_key().await?;
        for (ring, _) in &own.copies {
            let answers = match self.members.all.iter().find(|member| member.name == *ring) {
                Some(member) => self.members.destroy_in(member, &own, fenced, replay).await,
                None => Err("it is not configured in this process".to_owned()),
            };
            let answers = answers.unwrap_or_else(|cause| vec![Err(cause); fenced.len()]);
            let erasing = destructions.iter_mut().zip(answers).zip(fenced);
            for ((destruction, answer), _) in erasing.filter(|(_, proof)| proof.through.is_some()) {
                match answer {
                    Ok(finality) => destruction.done.push((ring.clone(), finality)),
                    Err(cause) => destruction.owed.push((ring.clone(), cause)),
                }
            }
        }
        Ok(destructions)
    }
}

impl Members {
    async fn destroy_in(
        &self,
        member: &Member,
        own: &StoredKey,
        fenced: &[Fenced],
        replay: Option<&Reported>,
    ) -> Result<Vec<Result<Finality, String>>, String> {
        let (mut owners, mut names) = (Vec::new(), Vec::<KeyName>::new());
        let (mut probe_owners, mut probes) = (Vec::new(), Vec::new());
        for (index, proof) in fenced.iter().enumerate() {
            for revision in proof.revisions() {
                let name = self.key_name(proof.scope, revision);
                owners.push(index);
                names.push(name);
                let key = proof.keys.iter().find(|key| key.revision == revision);
                if let Some(copy) = key.and_then(|key| key.copy_in(&member.name)) {
                    probe_owners.push(index);
                    probes.push((name, copy.clone()));
                }
            }
        }

        // Only a ring under a root has backups that are counted.
        let replay = replay.filter(|_| member.ring.slots().is_some());
        if let Some(reported) = replay {
            self.open_notes(member, &names, reported).await.map_err(|error| error.to_string())?;
        }
        let destroyed = member.ring.destroy(&names).await.map_err(|error| error.to_string())?;
        if destroyed.len() != names.len() {
            return Err("it did not answer for every key".to_owned());
        }
        if replay.is_some() {
            let gone = names.iter().zip(&destroyed);
            let gone = gone.filter_map(|(name, answer)| Some((*name, *answer.as_ref().ok()?)));
            self.close_notes(member, gone.collect()).await.map_err(|error| error.to_string())?;
        }
        let mut answers = vec![Ok(Finality::Final); fenced.len()];
        for (index, answer) in owners.into_iter().zip(destroyed) {
            let answer = answer.map_err(|error| error.to_string());
            answers[index] = answers[index].clone().and_then(|weakest| Ok(weakest.max(answer?)));
        }

        // A ring's word is not enough: the old copy must fail where the tenant's own key opens.
        for (index, probe) in probe_owners.into_iter().zip(self.unwrap(member, &probes).await) {
            let cause = match probe {
                Err(KeyFailure::Missing | KeyFailure::Mismatch) => continue,
                Err(failure) => format!("the destruction could not be checked: {failure}"),
                Ok(_) => "the key still unwraps".to_owned(),
            };
            answers[index] = answers[index].clone().and(Err(cause));
        }
        self.confirm(member, own).await.map_err(|error| error.to_string())?;
        Ok(answers)
    }
}

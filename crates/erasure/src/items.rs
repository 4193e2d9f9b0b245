//! Forgetting items and messages, and sweeping expired items. All are erasures like any other.

use crate::{Erase, Outcome, Settled, Standing, Target, Waiting};
use foldhash::{HashMap, HashSet};
use shredlog_scopes::{Actor, Error, Reason, Scopes};
use shredlog_state::{Expired, Inbox, Items, VersionName};
use shredlog_tenancy::{Scope, ScopeId};
use std::fmt::{self, Display};

/// A request to forget an item, and the versions of others that were derived from it.
#[derive(Clone)]
#[must_use = "nothing is forgotten until it is run"]
pub struct Forget {
    scopes: Scopes,
    name: String,
    version: Option<u64>,
    actor: Actor,
    reason: String,
}

/// What forgetting an item did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forgotten {
    /// Each scope with its receipt. The one that was asked for is first.
    pub erased: Vec<Outcome>,
    /// What was live until now.
    pub reach: Reach,
}

/// The live versions that an erasure reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// By name and number.
    pub versions: Vec<ReachedVersion>,
    /// How many more scopes go than a plan lists. See [`Target::more`].
    pub more: u64,
}

/// A version that an erasure reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReachedVersion {
    /// Its scope's pseudonym.
    pub scope: ScopeId,
    /// Which it is. `None` if it did not open, or if its put never finished.
    pub name: Option<VersionName>,
    /// What becomes of the rest of its item, if that is known.
    pub rest: Option<Rest>,
}

/// What becomes of an item when one of its versions is erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rest {
    /// The whole item goes.
    Forgotten,
    /// This is an old version, and goes alone. The item reads as before.
    Unchanged,
    /// This is the newest. The item reads as erased until its next put, and older versions stay.
    WithoutLatest,
}

impl Forget {
    /// The reason and the actor are kept for good, so neither may hold the item's name.
    pub fn new(scopes: &Scopes, name: impl Display, actor: Actor, reason: &str) -> Self {
        let (scopes, name, reason) = (scopes.clone(), name.to_string(), reason.to_owned());
        Self { scopes, name, version: None, actor, reason }
    }

    /// Forgets only this version, and what was derived from it.
    pub fn version(self, number: u64) -> Self {
        Self { version: Some(number), ..self }
    }

    /// The erasure that it is, for its plan or to defer it.
    pub async fn erasure(&self) -> Result<Erase, Error> {
        let items = Items::new(&self.scopes);
        let roots = match self.version {
            Some(_) => vec![items.scope(&self.name, self.version).await?],
            None => items.roots(&self.name).await?,
        };
        let why = Reason::new(self.actor.clone(), &self.reason)?;
        why.check_hides(&Scope::new(Items::KIND, &self.name)?)?;
        Ok(Erase::new(&self.scopes, roots, self.actor.clone(), &self.reason))
    }

    /// A dry run: the versions that would go. It fails as the erasure would if something stops that.
    pub async fn plan(&self) -> Result<Reach, Error> {
        self.survey(&self.erasure().await?).await
    }

    /// Destroys the key of every version, unless something keeps one. Forgetting again gives the same receipts.
    pub async fn run(&self) -> Result<Forgotten, Error> {
        let erasure = self.erasure().await?;
        // The names go with the keys, so they are read first.
        let Reach { versions, more } = self.survey(&erasure).await?;
        let planned = versions.into_iter().map(|it| (it.scope, it));
        let (mut planned, erased): (HashMap<_, _>, _) = (planned.collect(), erasure.run().await?);
        let targets = erased.iter().map(|outcome| &outcome.target).filter(|it| is_live_version(it));
        let unplanned = |scope| ReachedVersion { scope, name: None, rest: None };
        let versions = targets.map(|it| planned.remove(&it.id).unwrap_or_else(|| unplanned(it.id)));
        Ok(Forgotten { reach: Reach { versions: sorted(versions.collect()), more }, erased })
    }

    async fn survey(&self, erasure: &Erase) -> Result<Reach, Error> {
        let plan = erasure.plan().await?;
        plan.blocker().cloned().map_or(Ok(()), Err)?;
        reached_versions(&self.scopes, &plan.targets).await
    }
}

impl fmt::Debug for Forget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forget").field("version", &self.version).finish_non_exhaustive()
    }
}

/// The erasure of one message that was taken in. The reason and the actor may not hold its id.
pub async fn message_erasure(
    scopes: &Scopes,
    source: impl Display,
    id: impl Display,
    actor: Actor,
    reason: &str,
) -> Result<Erase, Error> {
    let scope = Inbox::new(scopes).known_scope(source, &id).await?;
    Reason::new(actor.clone(), reason)?.check_hides(&Scope::new(Inbox::KIND, id)?)?;
    Ok(Erase::new(scopes, [scope], actor, reason))
}

fn is_live_version(target: &Target) -> bool {
    target.standing == Standing::Live && target.kind.as_str() == Items::VERSION_KIND
}

fn unlisted(targets: &[Target]) -> u64 {
    targets.iter().map(Target::more).sum()
}

fn sorted(mut versions: Vec<ReachedVersion>) -> Vec<ReachedVersion> {
    versions.sort_by(|a, b| (&a.name, a.scope).cmp(&(&b.name, b.scope)));
    versions
}

/// The live versions among the targets of any erasure's plan, by name and number.
pub async fn reached_versions(scopes: &Scopes, targets: &[Target]) -> Result<Reach, Error> {
    let (items, reached): (_, HashSet<_>) =
        (Items::new(scopes), targets.iter().map(|it| it.id).collect());
    let ids: Vec<_> = targets.iter().filter(|it| is_live_version(it)).map(|it| it.id).collect();
    let (mut versions, mut heads) = (Vec::with_capacity(ids.len()), HashMap::default());
    for (&scope, name) in ids.iter().zip(items.versions_in(&ids).await?) {
        let mut rest = None;
        if let Some(VersionName { item, number }) = &name {
            if !heads.contains_key(item) {
                // What cannot be described must not be kept from being erased.
                let info = items.info(item.as_str()).await.ok();
                heads.insert(item.clone(), info.map(|it| (scopes.name(&it.scope).id(), it.latest)));
            }
            rest = heads[item].map(|(own, latest)| match reached.contains(&own) {
                true => Rest::Forgotten,
                false if *number == latest => Rest::WithoutLatest,
                false => Rest::Unchanged,
            });
        }
        versions.push(ReachedVersion { scope, name, rest });
    }
    Ok(Reach { versions: sorted(versions), more: unlisted(targets) })
}

/// How many expired items came to what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Swept {
    /// Erased, or in a plan free to be.
    pub items: u64,
    /// Their versions, and those of other items that were derived from them.
    pub versions: u64,
    /// Kept by a hold. That is no failure, and a later sweep takes them.
    pub held: u64,
    /// Kept because something that is erased with them is within its minimum, or open.
    pub blocked: u64,
}

impl Swept {
    /// Counts the scopes that one item leads to, and says whether they are free.
    fn count(&mut self, group: &[Target], seen: &mut HashSet<ScopeId>) -> bool {
        let blocker = group.iter().find_map(Target::blocker);
        match blocker {
            Some(Error::Held { .. }) => self.held += 1,
            Some(_) => self.blocked += 1,
            None => {
                for target in
                    group.iter().filter(|it| it.standing == Standing::Live && seen.insert(it.id))
                {
                    self.items += u64::from(target.kind.as_str() == Items::KIND);
                    self.versions += u64::from(is_live_version(target));
                }
            }
        }
        blocker.is_none()
    }
}

/// What a sweep would do now. It changes nothing.
pub async fn plan_sweep(scopes: &Scopes) -> Result<Swept, Error> {
    let (mut expired, mut swept) = (Items::new(scopes).expired(), Swept::default());
    while let page @ [_, ..] = &expired.next_page().await?[..] {
        let roots = page.iter().map(|item| item.scope().clone());
        let groups = Erase::new(scopes, roots, Actor::asserted("plan"), "plan").plan_each().await?;
        let mut seen = HashSet::default();
        for group in &groups {
            if swept.count(group, &mut seen) {
                swept.versions += unlisted(group);
            }
        }
    }
    Ok(swept)
}

/// Erases the expired items that nothing keeps, in bounded memory. [`Error::Incomplete`] means that
/// it must be run again, which also finishes what it decided.
pub async fn sweep(scopes: &Scopes, actor: Actor, reason: &str) -> Result<Swept, Error> {
    Reason::new(actor.clone(), reason)?;
    let (items, mut swept) = (Items::new(scopes), Swept::default());
    let erasure = |page: &[Expired]| {
        Erase::new(scopes, page.iter().map(|item| item.scope().clone()), actor.clone(), reason)
    };
    let mut expired = items.expired();
    while let page @ [_, ..] = &expired.next_page().await?[..] {
        // A held item is left as it is, so that it can still be given a new expiry.
        let (mut free, mut seen, mut more) = (Vec::new(), HashSet::default(), HashMap::default());
        for (item, group) in page.iter().zip(erasure(page).plan_each().await?) {
            more.insert(item.scope(), unlisted(&group));
            match group.iter().all(|target| target.blocker().is_none()) {
                true => free.push(item.clone()),
                false => _ = swept.count(&group, &mut seen),
            }
        }
        let doomed = items.doom(free).await?;
        if doomed.is_empty() {
            continue;
        }
        let (ends, mut gone, mut owing) =
            (erasure(&doomed).run_each(Waiting::Never).await?, Vec::new(), Vec::new());
        for (item, Settled { erased, refused, owing: some, .. }) in doomed.into_iter().zip(ends) {
            let group: Vec<_> = erased.into_iter().map(|it| it.target).chain(refused).collect();
            if swept.count(&group, &mut seen) && some.is_empty() {
                swept.versions += more[item.scope()];
                gone.push(item);
            }
            owing.extend(some);
        }
        items.strike_off(gone).await?;
        if !owing.is_empty() {
            return Err(Error::Incomplete(owing));
        }
    }
    Ok(swept)
}

//! What may be deleted without a check for holds, because nothing can open it any more.

use crate::{Error, Scopes};
use foldhash::HashMap;
use shredlog_tenancy::{Revision, ScopeId};

/// The erased lives of some scopes.
#[derive(Debug)]
pub struct DeadLives(HashMap<ScopeId, Revision>);

impl DeadLives {
    /// Whether this life is among them.
    pub fn has(&self, scope: ScopeId, revision: Revision) -> bool {
        self.0.get(&scope).is_some_and(|through| revision <= *through)
    }
}

/// How much was deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Freed {
    /// How many things.
    pub count: u64,
    /// About how many bytes they took.
    pub bytes: u64,
}

impl Freed {
    /// Counts one more.
    #[doc(hidden)]
    pub fn add(&mut self, bytes: u64) {
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
    }
}

impl Scopes {
    /// The lives of `scopes` that both the data and the register say are erased. The register learns
    /// only from signed decisions, so a damaged row cannot cause a deletion.
    pub async fn dead_lives(
        &self,
        scopes: impl IntoIterator<Item = ScopeId>,
    ) -> Result<DeadLives, Error> {
        let scopes = Vec::from_iter(std::collections::BTreeSet::from_iter(scopes));
        let located = self.located(&scopes).await?.into_iter();
        let erased =
            |it: crate::Located| Some((it.id, it.state?.fence.erasures().last()?.revision));
        let (scopes, in_data): (Vec<_>, Vec<_>) = located.filter_map(erased).unzip();
        if scopes.is_empty() {
            return Ok(DeadLives(HashMap::default()));
        }
        let in_register = self.keychain().fences(&scopes).await?;
        let agreed =
            scopes.into_iter().zip(in_data).zip(in_register).filter_map(|((id, ours), it)| {
                Some((id, it?.erasures().last()?.revision.min(ours)))
            });
        Ok(DeadLives(agreed.collect()))
    }
}

//! The record of who was given a scope's data.

use crate::rows::{self, tag};
use crate::{Act, Actor, DisclosureId, Error, LedgerEntry, Located, Reason, Scopes};
use foldhash::HashSet;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use shredlog_envelope::random_bytes;
use shredlog_store::{Key, KeyRange, row};
use shredlog_tenancy::{Revision, Scope, ScopeId, Timestamp};
use std::fmt;

/// A receipt is one row. Each scope's own still names its disclosures.
const MAX_IN_A_RECEIPT: usize = 1000;

pub(crate) fn disclosure_key(scope: ScopeId, id: DisclosureId) -> Key {
    rows::key(tag::DISCLOSURE, &[scope.as_bytes(), id.as_bytes()])
}

/// A package of a scope's data that was given to someone. The record outlives the scope's erasure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Disclosure {
    /// What names it.
    pub id: DisclosureId,
    /// The scope whose data it holds, with all that is erased with that scope alone.
    pub scope: ScopeId,
    /// The life of that scope.
    pub revision: Revision,
    /// Who got it.
    pub recipient: String,
    /// Who sent it.
    pub sender: Actor,
    /// When.
    pub at: Timestamp,
    /// Whether it opens only with that life's key.
    #[serde(rename = "sealed")]
    pub is_sealed: bool,
}

impl Disclosure {
    fn of(entry: &LedgerEntry) -> Result<Self, Error> {
        let it = entry.decision().clone();
        let Act::Disclose { id, recipient, is_sealed } = it.act else {
            return Err(row::FormatError::Unreadable("a disclosure's row").into());
        };
        Ok(Self {
            id,
            scope: it.scope,
            revision: it.revision,
            recipient,
            sender: it.actor,
            at: it.at,
            is_sealed,
        })
    }

    /// What the erasure of `scope` does to that copy.
    pub fn fate(&self, scope: ScopeId) -> String {
        match (self.is_sealed, [self.scope, ScopeId::TENANT].contains(&scope)) {
            (true, true) => {
                format!("{self} no longer opens. Whatever was taken out of it before remains.")
            }
            (true, false) => format!(
                "{self} no longer gives this scope's files. Its fields in other files open until scope {} is erased.",
                self.scope
            ),
            (false, _) => format!("{self} stays readable. Ask the recipient to delete it."),
        }
    }
}

impl fmt::Display for Disclosure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.is_sealed { "sealed" } else { "in the clear" };
        write!(f, "Disclosure {} to {:?} ({how}, {:.0})", self.id, self.recipient, self.at)
    }
}

impl Scopes {
    /// Records a disclosure of a live scope, and answers once the register knows. The recipient and the
    /// reason are kept for good, so neither may hold the scope's name.
    pub async fn record_disclosure(
        &self,
        scope: &Scope,
        (recipient, is_sealed): (&str, bool),
        why: &Reason,
    ) -> Result<Disclosure, Error> {
        let (id, recipient) = (DisclosureId::from_bytes(random_bytes()), recipient.trim());
        if !(1..=Actor::MAX_LEN).contains(&recipient.len()) {
            return Err(Error::invalid("the recipient must have 1 to 128 bytes"));
        }
        let choose = move |it: Located| async move {
            it.live_state(scope)?;
            self.check_hides_names(why, &it).await?;
            let named =
                self.check_hides_names(&Reason::new(why.actor.clone(), recipient)?, &it).await;
            named.map_err(|error| match error {
                Error::Invalid(_) => Error::invalid(
                    "the recipient holds the scope's name or an alias, and would outlive its erasure; \
                     write \"the subject\" instead",
                ),
                other => other,
            })?;
            let act = Act::Disclose { id, recipient: recipient.into(), is_sealed };
            Ok(Some(self.decision(act, it.life(scope.kind()), why)))
        };
        Disclosure::of(&self.act(self.name(scope).id, choose).await?.1.expect("an act was chosen"))
    }

    /// For each scope, the disclosures that may hold its data, oldest first: its own, and those of the
    /// scopes that it is erased with. For the tenant's own scope, they are the first thousand of all.
    pub async fn disclosures(&self, scopes: &[Located]) -> Result<Vec<Vec<Disclosure>>, Error> {
        let mut rest = KeyRange::prefix(&[tag::DISCLOSURE]);
        let first = self.view().next_page(&mut rest).await?;
        if first.is_empty() {
            return Ok(vec![Vec::new(); scopes.len()]);
        }
        // Most tenants' disclosures fit one page, which then says which scopes have none.
        let disclosed: HashSet<_> =
            first.iter().map(|row| rows::scope_in(&row.key)).collect::<Result<_, _>>()?;
        let may_have_any = |scope| !rest.is_empty() || disclosed.contains(&scope);
        let lists = Vec::from_iter(scopes.iter().map(|it| self.disclosures_of(it, &may_have_any)));
        stream::iter(lists).buffered(Self::SCANS_IN_FLIGHT).try_collect().await
    }

    async fn disclosures_of(
        &self,
        scope: &Located,
        may_have_any: &(dyn Fn(ScopeId) -> bool + Sync),
    ) -> Result<Vec<Disclosure>, Error> {
        let (mut open, mut seen, mut seqs) =
            (vec![scope.clone()], HashSet::<_>::default(), Vec::new());
        while let Some(scope) = open.pop() {
            if seen.insert(scope.id) {
                if may_have_any(scope.id) {
                    seqs.extend(
                        self.listed(&rows::key(tag::DISCLOSURE, &[scope.id.as_bytes()])).await?,
                    );
                }
                open.extend(self.parents(&scope).all().await?);
            }
        }
        if scope.id == ScopeId::TENANT {
            seqs = self.listed(&[tag::DISCLOSURE]).await?;
            seqs.truncate(MAX_IN_A_RECEIPT);
        }
        seqs.sort_unstable();
        self.ledger_entries(&seqs).await?.iter().map(Disclosure::of).collect()
    }
}

//! The record of who was given a scope's data.

use crate::decide::seq_in;
use crate::rows::{self, tag};
use crate::{Act, Actor, DisclosureId, Error, LedgerEntry, Located, Reason, Scopes};
use foldhash::{HashMap, HashSet};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use shredlog_envelope::random_bytes;
use shredlog_store::{Key, KeyRange, Limit, row};
use shredlog_tenancy::{Revision, Scope, ScopeId, Timestamp};
use std::fmt;

/// A receipt is one row. Each scope's own still names its disclosures.
const MAX_IN_A_RECEIPT: usize = 1000;
/// About how many rows take as long to read as one more round trip.
const ROWS_WORTH_A_SCAN: usize = 64;

/// Each scope that was disclosed, with the numbers of those acts in the ledger.
type Listing = HashMap<ScopeId, Vec<u64>>;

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
            let names = self.names_to_hide(&[&it]).await?.remove(0)?;
            why.check_hides_all(&names)?;
            if Reason::new(why.actor.clone(), recipient)?.check_hides_all(&names).is_err() {
                return Err(Error::invalid(
                    "the recipient holds the scope's name or an alias, and would outlive its erasure; \
                     write \"the subject\" instead",
                ));
            }
            let act = Act::Disclose { id, recipient: recipient.into(), is_sealed };
            Ok(Some(self.decision(act, it.life(scope.kind()), why)))
        };
        Disclosure::of(&self.act(self.name(scope).id, choose).await?.1.expect("an act was chosen"))
    }

    /// For each scope, the disclosures that may hold its data, oldest first: its own, and those of the
    /// scopes that it is erased with. For the tenant's own scope, they are the first thousand of all.
    pub async fn disclosures(&self, scopes: &[Located]) -> Result<Vec<Vec<Disclosure>>, Error> {
        let all = match scopes {
            [only] if only.state.iter().all(|state| state.parents == 0) => None,
            _ => self.all_disclosures_if_few(scopes.len()).await?,
        };
        if all.as_ref().is_some_and(Listing::is_empty) {
            return Ok(vec![Vec::new(); scopes.len()]);
        }
        let lists = Vec::from_iter(scopes.iter().map(|it| self.disclosures_of(it, all.as_ref())));
        stream::iter(lists).buffered(Self::SCANS_IN_FLIGHT).try_collect().await
    }

    /// All of the tenant's, unless reading them would cost more than a scan for each of `scopes`.
    async fn all_disclosures_if_few(&self, scopes: usize) -> Result<Option<Listing>, Error> {
        let limit = Limit::items((scopes * ROWS_WORTH_A_SCAN).clamp(1, Limit::PAGE.items));
        let (mut rest, mut all) = (KeyRange::prefix(&[tag::DISCLOSURE]), Listing::default());
        for row in self.view().next_rows(&mut rest, limit).await? {
            all.entry(rows::scope_in(&row.key)?).or_default().push(seq_in(&row)?);
        }
        Ok(rest.is_empty().then_some(all))
    }

    async fn disclosures_of(
        &self,
        scope: &Located,
        all: Option<&Listing>,
    ) -> Result<Vec<Disclosure>, Error> {
        let seqs = match scope.id {
            ScopeId::TENANT => {
                let mut seqs = self.listed(&[tag::DISCLOSURE]).await?;
                seqs.truncate(MAX_IN_A_RECEIPT);
                seqs
            }
            _ => self.disclosed_with_parents(scope, all).await?,
        };
        self.ledger_entries(&seqs).await?.iter().map(Disclosure::of).collect()
    }

    /// The numbers in the ledger, in ascending order.
    async fn disclosed_with_parents(
        &self,
        scope: &Located,
        all: Option<&Listing>,
    ) -> Result<Vec<u64>, Error> {
        let (mut open, mut seen, mut seqs) = (vec![scope.clone()], HashSet::default(), Vec::new());
        while let Some(scope) = open.pop() {
            if seen.insert(scope.id) {
                let own = rows::key(tag::DISCLOSURE, &[scope.id.as_bytes()]);
                match all {
                    Some(all) => seqs.extend(all.get(&scope.id).into_iter().flatten()),
                    None => seqs.extend(self.listed(&own).await?),
                }
                open.extend(self.parents(&scope).all().await?);
            }
        }
        seqs.sort_unstable();
        Ok(seqs)
    }
}

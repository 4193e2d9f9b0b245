//! Other names for a scope.

use crate::rows::ScopeRow;
use crate::{Act, Error, Located, Named, Permit, Reason, Scopes};
use shredlog_store::{Key, Txn, row};
use shredlog_tenancy::Scope;

impl Named {
    /// The row that [`Permit::claim`] reads.
    pub fn claim_row(&self) -> Key {
        self.row.clone()
    }
}

impl Permit {
    /// The most aliases of one scope.
    const MAX_ALIASES: u64 = 100_000;

    /// Makes `alias` name this scope. Claiming it again changes nothing.
    pub fn claim(&self, txn: &mut Txn, alias: &Named) -> Result<(), Error> {
        let (target, revision) = (self.scope(), self.key().revision());
        match ScopeRow::decode(txn.get(&alias.row))? {
            None => {
                let mut aliases = 0;
                self.count(txn, |state| {
                    state.aliases += 1;
                    aliases = state.aliases;
                })?;
                if aliases > Self::MAX_ALIASES {
                    let limit = Self::MAX_ALIASES;
                    return Err(Error::invalid(format!("a scope has at most {limit} aliases")));
                }
            }
            Some(ScopeRow::Scope(_)) if alias.id == target => return Ok(()),
            Some(ScopeRow::Scope(_)) => return Err(Error::AliasTaken { holder: alias.id }),
            Some(ScopeRow::Alias { target: holder, .. }) if holder != target => {
                return Err(Error::AliasTaken { holder });
            }
            Some(ScopeRow::Alias { revision: sealed, .. }) if sealed == revision => return Ok(()),
            // Its text went with an earlier life of the scope.
            Some(ScopeRow::Alias { .. }) => {}
        }
        self.put_name(txn, alias);
        txn.put(alias.row.clone(), row::encode(&ScopeRow::Alias { target, revision }));
        Ok(())
    }
}

impl Scopes {
    /// Frees an alias for another use, as an act of the ledger. Its scope may be erased or live.
    pub async fn free_alias(&self, alias: &Scope, why: &Reason) -> Result<(), Error> {
        why.check_hides(alias)?;
        let alias = self.name(alias).id;
        let choose = move |it: Located| async move {
            let state = it.state.as_ref().filter(|_| it.id != alias);
            let state = state.ok_or_else(|| Error::NotFound("there is no such alias".into()))?;
            let act = Act::FreeAlias { turn: state.alias_turn + 1, alias };
            Ok(Some(self.decision(act, it.life(&state.kind), why)))
        };
        self.act(alias, choose).await.map(drop)
    }
}

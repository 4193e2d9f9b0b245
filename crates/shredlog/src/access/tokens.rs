//! Tokens are rows of the store's own tenant, so that no export of a tenant carries them.

use super::lookup::Lookup;
use super::{Caller, Grants, Secret, TokenId};
use serde::{Deserialize, Serialize};
use shredlog_scopes::{Actor, Deployment, Error, Reason, Scopes, rows};
use shredlog_store::{Committer, Key, KeyRange, Resend, Txn, row};
use shredlog_tenancy::{Clock, Period, TenantName, Timestamp};
use std::sync::Arc;

const TAG: u8 = b't';

/// What is kept of a token. Its secret is not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Token {
    /// What revokes it.
    pub id: TokenId,
    /// Who the ledger names for its acts.
    pub actor: String,
    /// What it may do.
    pub grants: Grants,
    /// When it was made.
    pub created_at: Timestamp,
    /// From when it no longer works.
    pub expires_at: Option<Timestamp>,
    /// When it was revoked.
    pub revoked_at: Option<Timestamp>,
}

/// Whether a token works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenStatus {
    /// It does.
    Active,
    /// Its time is over.
    Expired,
    /// It was revoked.
    Revoked,
}

#[derive(Serialize, Deserialize)]
struct TokenRow {
    token: Token,
    hash: [u8; 32],
}

impl TokenRow {
    /// No tenant's name holds a colon, so none is a prefix of another here.
    fn prefix(tenant: &TenantName) -> Key {
        rows::key(TAG, &[tenant.as_str().as_bytes(), b":"])
    }

    fn key(tenant: &TenantName, id: TokenId) -> Key {
        rows::key(TAG, &[tenant.as_str().as_bytes(), b":", id.as_bytes()])
    }

    fn decode(stored: &[u8]) -> Result<Self, Error> {
        Ok(row::decode("a token's row", stored)?)
    }
}

/// The tokens of one store's tenants. It is cheap to clone, and clones share their reads.
#[derive(Clone, Debug)]
pub struct Tokens {
    committer: Committer,
    lookup: Lookup,
    clock: Arc<dyn Clock>,
}

impl Tokens {
    /// Those of this deployment.
    pub(super) fn new(deployment: &Deployment) -> Self {
        let committer = Committer::new(deployment.store().clone(), TenantName::system());
        let lookup = Lookup::new(committer.latest().clone());
        Self { committer, lookup, clock: deployment.settings().clock.clone() }
    }

    /// Makes a token of the tenant that `scopes` belongs to. Its secret cannot be had again.
    pub(super) async fn create(
        &self,
        scopes: &Scopes,
        actor: &str,
        grants: Grants,
        lifetime: Option<Period>,
    ) -> Result<(Token, Secret), Error> {
        if grants == Grants::default() {
            return Err(Error::invalid("a token needs at least one grant"));
        }
        let actor = Reason::unstated(Actor::authenticated(actor))?.actor().name().to_owned();
        let (secret, created_at) = (Secret::draw(scopes.tenant_name().clone()), self.clock.now());
        let (id, expires_at) = (secret.id(), lifetime.map(|it| it.after(created_at)));
        let token = Token { id, actor, grants, created_at, expires_at, revoked_at: None };
        let key = TokenRow::key(secret.tenant(), id);
        let stored = row::encode(&TokenRow { token: token.clone(), hash: secret.hash() });
        let put = move |txn: &mut Txn| {
            txn.put(key.clone(), stored.clone());
            Ok::<(), Error>(())
        };
        self.committer.transact(Vec::new(), put).await.map(|_| (token, secret))
    }

    /// Every token that a tenant ever had, oldest first.
    pub async fn list(&self, tenant: &TenantName) -> Result<Vec<Token>, Error> {
        let (mut range, mut tokens) = (KeyRange::prefix(&TokenRow::prefix(tenant)), Vec::new());
        while let rows @ [_, ..] = &self.committer.latest().next_page(&mut range).await?[..] {
            for row in rows {
                tokens.push(TokenRow::decode(&row.value)?.token);
            }
        }
        tokens.sort_by_key(|token| token.created_at);
        Ok(tokens)
    }

    /// Once this returns, no check that begins accepts the token, in any process. Revoking it again
    /// changes nothing.
    pub async fn revoke(&self, tenant: &TenantName, id: TokenId) -> Result<Token, Error> {
        let (key, now) = (TokenRow::key(tenant, id), self.clock.now());
        let commit = self.committer.transact_with(Resend::Once, vec![key.clone()], move |txn| {
            let absent = || Error::NotFound("this tenant has no token with that id".into());
            let mut row = TokenRow::decode(txn.get(&key).ok_or_else(absent)?)?;
            row.token.revoked_at.get_or_insert(now);
            txn.put(key.clone(), row::encode(&row));
            Ok::<Token, Error>(row.token)
        });
        Ok(commit.await?.value)
    }

    /// Whether a token works now.
    pub fn status(&self, token: &Token) -> TokenStatus {
        match (token.revoked_at, token.expires_at) {
            (Some(_), _) => TokenStatus::Revoked,
            (_, Some(end)) if end <= self.clock.now() => TokenStatus::Expired,
            _ => TokenStatus::Active,
        }
    }

    /// The caller that a secret stands for, or `None` if it is unknown, expired or revoked. It asks
    /// the store each time, and concurrent checks share a read.
    pub(super) async fn check(&self, secret: &Secret) -> Result<Option<Caller>, Error> {
        let stored = self.lookup.get(TokenRow::key(secret.tenant(), secret.id())).await?;
        let row = stored.map(|stored| TokenRow::decode(&stored)).transpose()?;
        let token = row.filter(|row| row.hash == secret.hash()).map(|row| row.token);
        Ok(token.filter(|token| self.status(token) == TokenStatus::Active).map(|token| {
            Caller::new(secret.tenant().clone(), Actor::authenticated(token.actor), token.grants)
        }))
    }

    /// Fails unless the store answers.
    pub async fn ping(&self) -> Result<(), Error> {
        Ok(self.lookup.get(rows::key(TAG, &[])).await.map(drop)?)
    }
}

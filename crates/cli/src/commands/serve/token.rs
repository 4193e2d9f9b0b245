use crate::output::{self, Table, escape};
use crate::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use shredlog::access::{Grant, Placement, Token, TokenId, TokenStatus};
use shredlog::{Period, TenantName};

const GRANTS: &str = "\
Grants, of which none implies another:
  read           records, the feed, blobs, scopes, and opening sealed values
  write          appending, storing blobs, sealing values, closing streams
  erase          erasing, cancelling a deferred erasure, applying retention, expiring blobs
  allow          allowing an erased scope a new key, freeing an alias
  list-holds, place-hold, release-hold
  scopes         opening, closing and linking scopes
  audit          receipts, pending erasures, retention plans, subject reports, checkpoints
  follow         registering derived copies and moving their cursors
  metrics        the service's metrics, summed over all tenants
  other-tenants  using the other grants in ANY tenant, with a reason that its ledger records

Example:
  shredlog token create counsel --tenant acme --grant place-hold,list-holds --expires 90d";

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  shredlog token create shop --tenant acme --grant read,write")]
pub(crate) enum Tokens {
    /// Print a new token. Only its hash is kept
    #[command(after_help = GRANTS)]
    Create {
        /// The program or role that gets it. The ledger keeps this for good, as the actor of its acts
        holder: String,
        /// What it may do
        #[arg(long, required = true, value_delimiter = ',', value_parser = grant(), hide_possible_values = true)]
        grant: Vec<Grant>,
        /// How long it works [default: until it is revoked]
        #[arg(long, value_name = "DURATION")]
        expires: Option<Period>,
    },
    /// List the tokens, without their secrets
    #[command(after_help = "Example:\n  shredlog token list --tenant acme")]
    List,
    /// Stop a token from working, at once and on every instance
    #[command(after_help = "Example:\n  shredlog token revoke 9f2c41d07a6be385 --tenant acme")]
    Revoke {
        /// What `token list` shows
        id: String,
    },
}

fn grant() -> impl TypedValueParser<Value = Grant> {
    PossibleValuesParser::new(Grant::ALL.map(Grant::as_str)).try_map(|name| name.parse::<Grant>())
}

fn summary(token: &Token, status: &str) -> Value {
    json!({
        "id": token.id,
        "holder": token.actor,
        "grants": Vec::from_iter(token.grants.iter().map(Grant::as_str)),
        "status": status,
        "created_at": token.created_at,
        "expires_at": token.expires_at,
        "revoked_at": token.revoked_at,
    })
}

impl Tokens {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (log, tenant) = (context.log().await?, TenantName::new(context.tenant_name())?);
        if !log.tenants().await?.contains(&tenant) {
            context.tenant().await?;
        }
        let tenants = Placement::new(log);
        let tokens = &tenants.of(&tenant).tokens;
        let status = |token: &Token| match tokens.status(token) {
            TokenStatus::Active => "active",
            TokenStatus::Expired => "expired",
            _ => "revoked",
        };
        match self {
            Self::Create { holder, grant, expires } => {
                let grants = grant.into_iter().collect();
                let (token, secret) =
                    tenants.create_token(&tenant, &holder, grants, expires).await?;
                let mut result = summary(&token, status(&token));
                result["token"] = secret.expose().into();
                context.out.result(&result, secret.expose())?;
                context.out.flush()?;
                let (id, tenant) = (token.id, escape(tenant.as_str()));
                output::note(format_args!(
                    "That is token {id} of tenant \"{tenant}\". It cannot be shown again."
                ));
                Ok(())
            }
            Self::List => {
                let all = tokens.list(&tenant).await?;
                if all.is_empty() {
                    output::note("This tenant has no token.");
                }
                let cells = |it: &Token| {
                    let expires = it.expires_at.map_or("never".into(), |at| format!("{at:.0}"));
                    let (id, grants) = (it.id.to_string(), it.grants.to_string());
                    [id, it.actor.clone(), status(it).into(), expires, grants]
                };
                let mut table = Table::new(["ID", "HOLDER", "STATUS", "EXPIRES", "GRANTS"]);
                context.out.list(&mut table, &all, |it| summary(it, status(it)), cells)
            }
            Self::Revoke { id } => {
                // Not left to clap, which would print a secret that is pasted here by mistake.
                let id: TokenId = id.trim().parse().map_err(|_| {
                    crate::Failure::usage("a token's id is 16 hex digits; `token list` shows them")
                })?;
                let token = tokens.revoke(&tenant, id).await?;
                context
                    .out
                    .result(&summary(&token, status(&token)), format!("Token {id} is revoked."))
            }
        }
    }
}

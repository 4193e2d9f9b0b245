use super::erase::report_incomplete;
use super::receipt::{self, ReceiptFile};
use super::scope::Labels;
use crate::output::{self, Output, Table, count, escape};
use crate::{Context, Result};
use serde_json::json;
use shredlog::{Error, PublicKey, Receipt, Shredlog, Survey, Tenant};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog tenant erase acme --reason 'contract ended' --receipt acme.json"
)]
pub(crate) enum Tenants {
    /// Create a tenant, unless it exists
    Create {
        /// Its name
        name: String,
    },
    /// List the tenants, erased ones included
    List,
    /// Show a tenant's standing and its public key
    Show {
        /// Its name [default: --tenant]
        name: Option<String>,
    },
    /// Erase every scope of a tenant, and delete its data
    Erase(Erase),
}

#[derive(clap::Args)]
pub(crate) struct Erase {
    /// Its name. It has no default
    name: String,
    /// Why. It is kept for good
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Show what would be erased and what stops it, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Add the signed receipt to this file
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
}

#[derive(serde::Serialize)]
struct Standing {
    tenant: String,
    status: &'static str,
    public_key: PublicKey,
}

impl Standing {
    async fn of(log: &Shredlog, name: &str) -> Result<Self> {
        let status = match log.tenant(name).await {
            Ok(_) => "live",
            Err(Error::Erased(_)) => "erased",
            Err(Error::Incomplete(_)) => "being erased",
            Err(error) => return Err(error.into()),
        };
        Ok(Self { tenant: name.to_owned(), status, public_key: log.public_key(name).await? })
    }

    async fn print(context: &mut Context, name: &str) -> Result<()> {
        let it = Self::of(&context.log().await?, name).await?;
        let text = format!(
            "Tenant \"{}\" is {}.\nIts public key checks its receipts: {}",
            escape(name),
            it.status,
            it.public_key
        );
        context.out.result(&it, text)
    }
}

impl Tenants {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let log = context.log().await?;
        match self {
            Self::Create { name } => {
                log.create_tenant(&name).await?;
                Standing::print(context, &name).await
            }
            Self::Show { name } => {
                let name = name.unwrap_or_else(|| context.tenant_name().to_owned());
                Standing::print(context, &name).await
            }
            Self::List => {
                let mut all = Vec::new();
                for name in log.tenants().await? {
                    all.push(Standing::of(&log, name.as_str()).await?);
                }
                let cells = |it: &Standing| {
                    [it.tenant.clone(), it.status.into(), it.public_key.to_string()]
                };
                let mut table = Table::new(["TENANT", "STATUS", "PUBLIC KEY"]);
                context.out.list(&mut table, &all, |it| json!(it), cells)
            }
            Self::Erase(erase) => erase.run(&log, context).await,
        }
    }
}

impl Erase {
    async fn run(self, log: &Shredlog, context: &mut Context) -> Result<()> {
        match log.tenant(&self.name).await {
            Err(Error::Erased(_) | Error::Incomplete(_)) if !self.dry_run => {}
            tenant => {
                let live = self.survey(&tenant?, &mut context.out).await?;
                if self.dry_run {
                    output::note("This was a dry run, and nothing was changed.");
                    return Ok(());
                }
                let (name, scopes) = (escape(&self.name), count(live, "scope"));
                context.confirm(&format!("Erase the whole tenant \"{name}\", with {scopes}?"))?;
            }
        }
        let file = self.receipt.map(ReceiptFile::prepare).transpose()?;
        let erased = log.erase_tenant(&self.name, context.actor()?, &self.reason).await;
        let receipt = print_erased(erased, &mut context.out)?;
        file.map_or(Ok(()), |file| file.write([&receipt].into_iter()))
    }

    /// How many scopes would go, unless something stops the erasure.
    async fn survey(&self, tenant: &Tenant, out: &mut Output) -> Result<u64> {
        let Survey { live, blocked, blockers, .. } = tenant.survey().await?;
        let labels = Labels::of(tenant, blockers.iter().map(|(scope, _)| *scope)).await;
        let mut lines: Vec<_> = blockers
            .iter()
            .map(|(scope, why)| format!("{}: {why}", labels.or_id(*scope)))
            .collect();
        lines.sort();
        if self.dry_run {
            let remains = shredlog::remains_of_tenant();
            let result = json!({
                "dry_run": true, "complete": false, "scopes": live, "blocked": blocked,
                "blocked_by": lines, "remains": remains,
            });
            let text = format!(
                "{} would be erased.\n  Would remain:\n    {}",
                count(live, "scope"),
                remains.join("\n    ")
            );
            out.result(&result, text)?;
            out.flush()?;
        }
        let Some((_, first)) = blockers.into_iter().next() else { return Ok(live) };
        output::note(format_args!(
            "{} must be kept:\n  {}",
            count(blocked, "scope"),
            lines.join("\n  ")
        ));
        Err(crate::Failure::Library(first, None))
    }
}

pub(super) fn print_erased(
    erased: std::result::Result<Receipt, Error>,
    out: &mut Output,
) -> Result<Receipt> {
    let receipt = erased.map_err(|error| report_incomplete(error, out))?;
    let it = receipt.unverified();
    let text =
        format!("Erased: the whole tenant \"{}\"\n{}", escape(&it.tenant), receipt::describe(it));
    out.result(&receipt::summary(&receipt), text).map(|()| receipt)
}

use super::erase::report_incomplete;
use super::names::Labels;
use super::receipt;
use super::receipt_files::ReceiptFile;
use super::serve::{self, quota};
use crate::output::{self, Output, Table, count, escape};
use crate::{Context, Result};
use serde_json::json;
use shredlog::{Error, PublicKey, Receipt, Shredlog, Survey, Tenant, TenantName};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog tenant erase acme --reason 'contract ended' --receipt acme.json"
)]
pub(crate) enum Tenants {
    /// Create a tenant, unless it exists
    #[command(after_help = "Example:\n  shredlog tenant create acme")]
    Create {
        /// Its name
        name: String,
    },
    /// List the tenants, erased ones included
    #[command(after_help = "Example:\n  shredlog tenant list")]
    List,
    /// Show a tenant's standing and its public key
    #[command(after_help = "Example:\n  shredlog tenant show acme")]
    Show {
        /// Its name [default: --tenant]
        name: Option<String>,
    },
    /// Show or change how much a tenant may write
    Quota(quota::Change),
    /// Erase every scope of a tenant, and delete its data
    Erase(Erase),
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shredlog tenant erase acme --reason 'contract ended' --dry-run
  shredlog tenant erase acme --reason 'contract ended' --receipt acme.json")]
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
    database: String,
}

impl Standing {
    async fn of(log: &Shredlog, database: &str, name: &str) -> Result<Self> {
        let status = match log.tenant(name).await {
            Ok(_) => "live",
            Err(Error::Erased(_)) => "erased",
            Err(Error::Incomplete(_)) => "being erased",
            Err(error) => return Err(error.into()),
        };
        let public_key = log.public_key(name).await?;
        Ok(Self { tenant: name.to_owned(), status, public_key, database: database.to_owned() })
    }

    async fn print(context: &mut Context, name: &str) -> Result<()> {
        let database = context.settings.database_of(name);
        let it = Self::of(&context.log().await?, &database, name).await?;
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
        let named = match &self {
            Self::List => return list(context).await,
            Self::Create { name } | Self::Erase(Erase { name, .. }) => Some(name),
            Self::Show { name } | Self::Quota(quota::Change { name, .. }) => name.as_ref(),
        };
        let name = named.map_or(context.tenant_name(), String::as_str).to_owned();
        if let Self::Create { .. } = self {
            check_is_nowhere_else(context, &name).await?;
        }
        context.settings.select(&context.settings.database_of(&name));
        let log = context.log().await?;
        match self {
            Self::Quota(change) => return change.run(&log.tenant(&name).await?, context).await,
            Self::Erase(erase) => return erase.run(&log, context).await,
            Self::Create { .. } => _ = log.create_tenant(&name).await?,
            Self::List | Self::Show { .. } => {}
        }
        Standing::print(context, &name).await
    }
}

async fn list(context: &mut Context) -> Result<()> {
    let (databases, mut all) = (serve::database_names(context), Vec::new());
    for database in &databases {
        let log = serve::open_database(context, database).await?;
        for name in log.tenants().await? {
            all.push(Standing::of(&log, database, name.as_str()).await?);
        }
        log.close().await?;
    }
    let cells = |it: &Standing| {
        let place =
            if databases.len() > 1 { format!(" in {}", it.database) } else { String::new() };
        [it.tenant.clone(), it.status.to_owned() + &place, it.public_key.to_string()]
    };
    let mut table = Table::new(["TENANT", "STATUS", "PUBLIC KEY"]);
    context.out.list(&mut table, &all, |it| json!(it), cells)
}

/// A second tenant of one name would take erasures that were meant for the first one's data.
async fn check_is_nowhere_else(context: &mut Context, name: &str) -> Result<()> {
    let (name, home) = (TenantName::new(name)?, context.settings.database_of(name));
    for database in serve::database_names(context).into_iter().filter(|it| *it != home) {
        // One that `init` has yet to create has no tenants.
        let log = match serve::open_database(context, &database).await {
            Err(crate::Failure::Library(Error::Invalid(_), _)) => continue,
            log => log?,
        };
        let is_there = log.tenants().await?.contains(&name);
        log.close().await?;
        if is_there {
            return Err(Error::Refused(format!(
                "the tenant exists in database {database:?}, and the configuration places it in \
                 {home:?}; placing a tenant moves no data"
            ))
            .into());
        }
    }
    Ok(())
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
        let Survey { live, blocked, blockers, disclosures, .. } = tenant.survey().await?;
        let labels = Labels::of(tenant, blockers.iter().map(|(scope, _)| *scope)).await;
        let mut lines: Vec<_> = blockers
            .iter()
            .map(|(scope, why)| format!("{}: {why}", labels.or_id(*scope)))
            .collect();
        lines.sort();
        if self.dry_run {
            let mut remains = shredlog::remains_of_tenant();
            remains.extend(disclosures.iter().map(|it| it.fate(shredlog::ScopeId::TENANT)));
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

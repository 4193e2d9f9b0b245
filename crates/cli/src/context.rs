//! What every command gets: its settings, its output, and a way to the tenant.

use crate::output::{self, Output};
use crate::settings::{GlobalFlags, Settings};
use crate::{Failure, Result};
use shredlog::{Actor, Builder, Error, ErrorKind, Period, Policy, Receipt, Shredlog, Tenant};
use std::path::PathBuf;

pub(crate) struct Context {
    pub(crate) settings: Settings,
    pub(crate) config: PathBuf,
    pub(crate) out: Output,
    pub(crate) adapters: Builder,
    /// A folder for the receipts of this command alone.
    pub(crate) more_receipts: Option<PathBuf>,
    /// How long this command's erasures wait for derived copies.
    pub(crate) copy_wait: Option<Period>,
    is_confirmed: bool,
    opened: Option<Shredlog>,
}

fn required<'a>(location: &'a Option<String>, name: &str) -> Result<&'a str> {
    let variable = name.to_uppercase();
    location.as_deref().ok_or_else(|| {
        Failure::usage(format!(
            "say where the {name} should be found: --{name}, SHREDLOG_{variable}, or the \
             shredlog.toml that `shredlog init` writes"
        ))
    })
}

impl Context {
    pub(crate) fn new(adapters: Builder, flags: GlobalFlags, may_create: bool) -> Result<Self> {
        let (out, is_confirmed) = (Output::new(flags.json), flags.yes);
        let (settings, config) = flags.resolve(may_create)?;
        Ok(Self {
            settings,
            config,
            out,
            adapters,
            more_receipts: None,
            copy_wait: None,
            is_confirmed,
            opened: None,
        })
    }

    pub(crate) fn tenant_name(&self) -> &str {
        self.settings.tenant.as_deref().unwrap_or("default")
    }

    /// A builder that knows where the data is.
    pub(crate) fn data(&self) -> Result<Builder> {
        Ok(self.adapters.clone().data(required(&self.settings.data, "data")?))
    }

    /// Opens the data and the keys, which must exist.
    pub(crate) async fn log(&mut self) -> Result<Shredlog> {
        match self.opened.clone() {
            Some(log) => Ok(log),
            None => Ok(self.opened.insert(self.builder()?.open().await?).clone()),
        }
    }

    /// Opens the tenant, which must exist.
    pub(crate) async fn tenant(&mut self) -> Result<Tenant> {
        let log = self.log().await?;
        let advice = "`shredlog tenant create NAME` creates one.";
        self.tenant_of(log).await.map_err(Failure::advising(ErrorKind::NotFound, advice))
    }

    /// For what outlives a tenant's erasure, and needs no name.
    pub(crate) async fn tenant_or_remains(&mut self) -> Result<Tenant> {
        Ok(self.log().await?.tenant_or_remains(self.tenant_name()).await?)
    }

    pub(crate) async fn create_tenant(&mut self) -> Result<Tenant> {
        shredlog::TenantName::new(self.tenant_name())?;
        let log = self.builder()?.open_or_create().await?;
        Ok(self.tenant_of(log).await?)
    }

    async fn tenant_of(&mut self, log: Shredlog) -> std::result::Result<Tenant, Error> {
        self.opened = Some(log.clone());
        log.tenant(self.tenant_name()).await
    }

    /// A builder with every setting.
    pub(crate) fn builder(&self) -> Result<Builder> {
        let builder = self.data()?.keys(required(&self.settings.keys, "keys")?);
        let builder = self.settings.root.iter().fold(builder, Builder::root);
        let builder = self.settings.objects.iter().fold(builder, Builder::objects);
        let builder = self.settings.archive.iter().fold(builder, Builder::archive);
        let builder =
            self.copy_wait.map(Period::at_least).into_iter().fold(builder, Builder::copy_wait);
        let builder = self.settings.receipts.iter().fold(builder, Builder::receipts);
        let policy = Policy::new(self.settings.retention.clone()).map_err(Failure::usage)?;
        let builder = builder.retention(
            self.settings.must_close.clone().into_iter().fold(policy, Policy::must_close),
        );
        Ok(self.settings.ceiling.into_iter().fold(builder, Builder::ceiling))
    }

    pub(crate) fn actor(&self) -> Result<Actor> {
        let name = self.settings.actor.clone().or_else(|| whoami::username().ok());
        let unknown = || Failure::usage("say who asks for this: --actor, or SHREDLOG_ACTOR");
        name.map(Actor::asserted).ok_or_else(unknown)
    }

    pub(crate) fn write_more_receipts<'a>(
        &self,
        receipts: impl Iterator<Item = &'a Receipt>,
    ) -> Result<()> {
        let Some(folder) = &self.more_receipts else { return Ok(()) };
        let written = shredlog::write_receipts(folder, &Vec::from_iter(receipts.cloned()));
        let advice = "The erasures are done. Run this again to write their receipts.";
        written.map_err(|error| Failure::Library(error, Some(advice)))
    }

    pub(crate) fn needs_confirming(&self) -> bool {
        !self.is_confirmed
    }

    /// Asks before something that cannot be undone.
    pub(crate) fn confirm(&self, question: &str) -> Result<()> {
        if self.is_confirmed {
            return Ok(());
        }
        match output::ask(&format!("{question} This cannot be undone. [y/N]")) {
            Some(answer) if matches!(&*answer.to_lowercase(), "y" | "yes") => Ok(()),
            Some(_) => Err(Error::Refused("not confirmed; nothing was changed".into()).into()),
            None => Err(Failure::usage("this cannot be undone; add --yes to go ahead")),
        }
    }

    pub(crate) async fn close(mut self) -> Result<()> {
        // What was acknowledged is durable already, so a failure here changes no result.
        if let Some(log) = self.opened
            && let Err(error) = log.close().await
        {
            output::note(format_args!("note: {error}"));
        }
        self.out.flush()
    }
}

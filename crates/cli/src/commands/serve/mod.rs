//! The service, its tokens and its quotas.

pub(super) mod quota;
mod service;
mod token;

use crate::{Context, Failure, Result};
use shredlog::access::Placement;
use shredlog::{ErrorKind, Shredlog};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve every tenant over HTTP, to the holders of tokens
    Serve(service::Serve),
    /// Create, list and revoke the tenant's tokens for the service
    #[command(subcommand)]
    Token(token::Tokens),
}

impl Command {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Serve(command) => command.run(context).await,
            Self::Token(command) => command.run(context).await,
        }
    }
}

/// The databases in force, the main one first.
pub(super) fn database_names(context: &Context) -> Vec<String> {
    let configured = context.settings.databases.keys().map(String::as_str);
    let others = configured.filter(|it| *it != Placement::MAIN && !context.settings.is_data_given);
    [Placement::MAIN].into_iter().chain(others).map(String::from).collect()
}

/// Opens one of them. The caller closes it.
pub(super) async fn open_database(context: &mut Context, name: &str) -> Result<Shredlog> {
    context.settings.select(name);
    let opened = context.builder()?.open().await;
    match name {
        Placement::MAIN => Ok(opened?),
        _ => opened.map_err(Failure::advising(
            ErrorKind::Invalid,
            "That is one of the [databases]. `shredlog init --tenant NAME` creates the one that \
             the tenant is placed in.",
        )),
    }
}

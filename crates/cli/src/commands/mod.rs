//! One module for each command: it parses, calls the library, and prints.

mod allow;
mod append;
mod archive;
mod audit;
mod backup;
mod blob;
mod closings;
mod completions;
mod copy;
mod erase;
mod erasure;
mod hold;
mod import;
mod init;
mod keys;
mod ledger;
mod names;
mod read;
mod receipt;
mod receipt_files;
mod reconcile;
mod requests;
mod retention;
mod scope;
mod serve;
mod state;
mod subject;
mod tenant;

use crate::{Context, Result};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create the data, the keys and the tenant
    #[command(after_help = "\
Examples:
  shredlog init --data ./data --keys ./keys
  shredlog init --data postgres://db/shop --keys vault+https://vault.example.org:8200")]
    Init,
    /// Append each row of a file to its scope's stream
    Import(Box<import::Import>),
    /// Append standard input as one record
    Append(append::Append),
    /// Print a stream's payloads, or everyone's
    Read(read::Read),
    /// Store and fetch files of any size
    #[command(subcommand)]
    Blob(blob::Blob),
    /// Destroy a scope's keys, so that no copy of its data opens again
    Erase(Box<erase::Erase>),
    /// List, run and cancel erasures that are owed or deferred
    #[command(subcommand)]
    Erasure(erasure::Erasure),
    /// Let an erased scope take writes again, under a new key
    Allow(allow::Allow),
    /// Place, release and list legal holds
    #[command(subcommand)]
    Hold(hold::Holds),
    /// Erase or archive closed scopes once their time has come
    #[command(subcommand)]
    Retention(retention::Retention),
    /// Move records to the archive and back, and list it
    #[command(subcommand)]
    Archive(archive::Archive),
    /// Delete the ciphertext of all that is erased. The chain still verifies
    Reclaim(archive::Reclaim),
    /// Report on one person's data, or export it as files
    #[command(subcommand)]
    Subject(subject::Subject),
    /// Give a scope's data to someone as a package, on the record
    Disclose(subject::Disclose),
    /// Write the files of a sealed package to a folder
    Unpack(subject::Unpack),
    /// Register, feed and retire the copies that erasures wait for
    #[command(subcommand)]
    Copy(copy::Copies),
    /// Copy the feed into a second store, which erasures then reach too
    Forward(copy::Forward),
    /// Create, list, show and erase tenants
    #[command(subcommand)]
    Tenant(tenant::Tenants),
    /// Check and show the receipts of erasures
    #[command(subcommand)]
    Receipt(receipt::Receipts),
    /// Repair after the data, the keys or both were restored
    Reconcile(reconcile::Reconcile),
    /// List, open, close and link scopes, and manage their aliases
    #[command(subcommand)]
    Scope(scope::Scopes),
    /// Print the signed record of erasures and other acts
    #[command(after_help = "Example:\n  shredlog ledger --json")]
    Ledger,
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Backup(backup::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Keys(keys::Command),
    #[command(flatten)]
    State(state::Command),
    /// Print the script that completes commands and flags in a shell
    Completions(completions::Completions),
}

impl Command {
    pub(crate) fn may_create_config(&self) -> bool {
        matches!(self, Self::Init)
    }

    pub(crate) fn serves(&self) -> bool {
        matches!(self, Self::Serve(serve::Command::Serve(_)))
    }

    pub(crate) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Init => init::run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Append(command) => command.run(context).await,
            Self::Read(command) => command.run(context).await,
            Self::Blob(command) => command.run(context).await,
            Self::Erase(command) => command.run(context).await,
            Self::Erasure(command) => command.run(context).await,
            Self::Allow(command) => command.run(context).await,
            Self::Hold(command) => command.run(context).await,
            Self::Retention(command) => command.run(context).await,
            Self::Archive(command) => command.run(context).await,
            Self::Reclaim(command) => command.run(context).await,
            Self::Tenant(command) => command.run(context).await,
            Self::Subject(command) => command.run(context).await,
            Self::Disclose(command) => command.run(context).await,
            Self::Unpack(command) => command.run(context).await,
            Self::Copy(command) => command.run(context).await,
            Self::Forward(command) => command.run(context).await,
            Self::Receipt(command) => command.run(context).await,
            Self::Reconcile(command) => command.run(context).await,
            Self::Scope(command) => command.run(context).await,
            Self::State(command) => command.run(context).await,
            Self::Keys(command) => command.run(context).await,
            Self::Audit(command) => command.run(context).await,
            Self::Backup(command) => command.run(context).await,
            Self::Serve(command) => command.run(context).await,
            Self::Completions(command) => command.run(),
            Self::Ledger => ledger::run(context).await,
        }
    }
}

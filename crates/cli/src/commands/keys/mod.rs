//! Key backups, rotation and moves.

mod backup;
mod moving;
mod status;

use crate::{Context, Result};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Back up, restore, rotate and move the keys of all tenants
    #[command(subcommand)]
    Keys(Keys),
}

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog keys backup /backups/keys.backup --root-out /safe/root.key"
)]
pub(crate) enum Keys {
    /// Show the root key, the backups, and the erasures that are not final
    #[command(after_help = "Example:\n  shredlog keys status")]
    Status,
    /// Write the keys to a file, encrypted under the root key
    Backup(backup::Backup),
    /// Fill an empty key location from a backup
    Restore(backup::Restore),
    /// Say that the location which these keys were restored from is gone for good
    TakeOver(backup::TakeOver),
    /// Replace the root key, which makes earlier erasures final
    Rotate(backup::Rotate),
    /// Move the keys to another ring, and retire the old one
    Move(moving::Move),
}

impl Command {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let Self::Keys(command) = self;
        match command {
            Keys::Status => status::run(context).await,
            Keys::Backup(command) => command.run(context).await,
            Keys::Restore(command) => command.run(context).await,
            Keys::TakeOver(command) => command.run(context).await,
            Keys::Rotate(command) => command.run(context).await,
            Keys::Move(command) => command.run(context).await,
        }
    }
}

use super::backup::advise;
use crate::output::{self, count};
use crate::{Context, Result};
use serde_json::json;
use shredlog::Builder;
use shredlog::keys::Losses;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
No data is rewritten. Until the move has ended, no scope gets its first key and no erasure is
completed. If it is stopped, run it again.

Examples:
  shredlog keys move --to vault+https://vault.example.org:8200
  shredlog keys move --to postgres://db/keys --to-root /safe/root.key")]
pub(crate) struct Move {
    /// The new place: a folder, vault+https://host:port, or a postgres:// URL with --to-root
    #[arg(long, value_name = "KEYS", required_unless_present = "cancel")]
    to: Option<String>,
    /// The new place's root key: a file or a Vault URL. A key folder holds its own by default
    #[arg(long, value_name = "ROOT", requires = "to")]
    to_root: Option<String>,
    /// Save the new place's root key in this file, in place of the old one
    #[arg(long, value_name = "FILE", conflicts_with = "cancel")]
    root_out: Option<PathBuf>,
    /// Go on although the data lacks tenants that the keys serve: their data is gone for good
    #[arg(long, conflicts_with = "cancel")]
    lost_tenants: bool,
    /// Undo a move that was stopped. Leave out --to only if that place is gone for good
    #[arg(long)]
    cancel: bool,
}

impl Move {
    fn placed(&self, builder: Builder) -> Option<Builder> {
        Some(self.to_root.iter().fold(builder.keys(self.to.as_ref()?), Builder::root))
    }

    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (from, to) = (context.builder()?, self.placed(context.data()?));
        let to = match to {
            Some(to) if !self.cancel => to,
            to => return cancel(from, to, context).await,
        };
        context.confirm("Move the keys, and destroy the old ring and its root key?")?;
        let mut lost = Losses::default();
        lost.tenants = self.lost_tenants;
        let moved =
            from.move_keys_with(to, self.root_out.as_deref(), lost).await.map_err(advise)?;
        let keys = moved.keys.map_or("the keys".into(), |keys| count(keys, "key"));
        let text = format!("Moved {keys} to {}. The old ring opens nothing.", moved.to);
        context.out.result(&moved, text)?;
        context.out.flush()?;
        let root = if self.to_root.is_some() { "and --root" } else { "with no --root" };
        output::note(format_args!(
            "Give every process the new --keys, {root}, also in {}. Then back the keys up there. A copy \
             of the old root key in a file that this command was not given still opens the old \
             backups, with erased keys: destroy it.",
            context.config.display()
        ));
        Ok(())
    }
}

async fn cancel(from: Builder, to: Option<Builder>, context: &mut Context) -> Result<()> {
    context.confirm(match to {
        Some(_) => "Destroy the keys that were copied so far?",
        None => "Is the new place gone for good, with the keys that were copied to it?",
    })?;
    from.cancel_key_move(to).await?;
    context.out.result(&json!({ "cancelled": true }), "The move is cancelled.")
}

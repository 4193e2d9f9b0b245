use crate::output::{self, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::Error;
use shredlog::keys::Losses;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
The backup holds no root key. Erasing a key that it holds is not final until `keys rotate`.

Example:
  shredlog keys backup /backups/keys.backup --root-out /safe/root.key")]
pub(crate) struct Backup {
    /// Where to write it. An earlier backup of the same keys is replaced
    file: PathBuf,
    /// Save the root key in this file. A key folder that holds its own root needs this once
    #[arg(long, value_name = "FILE")]
    root_out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Stop every process first. Keys that were made after the backup are lost, and what was erased since
is erased again. If the first location is gone for good, run `keys take-over` next.

Example:
  shredlog keys restore /backups/keys.backup --keys ./keys --root /safe/root.key")]
pub(crate) struct Restore {
    /// A file that `keys backup` or `keys rotate` wrote
    file: PathBuf,
}

#[derive(clap::Args)]
#[command(after_help = "\
Other processes go on working. If it is stopped, run it again.

Example:
  shredlog keys rotate --backup /backups/keys.backup --root-out /safe/root.key")]
pub(crate) struct Rotate {
    /// Where to write the backup under the new root. The old root is retired only after it
    #[arg(long, value_name = "FILE")]
    backup: PathBuf,
    /// Save the new root key in this file, in place of the old one. A key folder that holds its own
    /// root needs this
    #[arg(long, value_name = "FILE")]
    root_out: Option<PathBuf>,
    /// Go on although the data lacks tenants that the keys serve: their data is gone for good
    #[arg(long)]
    lost_tenants: bool,
    /// Go on although keys are missing: no backup has them, and their data stays unreadable
    #[arg(long)]
    lost_keys: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Restored keys share their root key with the location that was backed up. Until this is run they are
not rotated or moved, and replace none of its backups. Never run it in a rehearsal.

Example:
  shredlog keys take-over")]
pub(crate) struct TakeOver {}

pub(super) fn advise(error: Error) -> Failure {
    match &error {
        Error::Refused(cause) if cause.contains("restore every tenant") => Failure::Library(
            error,
            Some(
                "If their data is gone for good, `keys rotate` and `keys move` take --lost-tenants.",
            ),
        ),
        Error::KeyMissing { .. } => Failure::Library(
            error,
            Some(
                "A later key backup may have it. If none does, erase that scope, or rotate with --lost-keys.",
            ),
        ),
        Error::Refused(cause) if cause.contains("only in the key folder") => {
            Failure::Library(error, Some("Add --root-out FILE."))
        }
        _ => error.into(),
    }
}

impl Backup {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let log = context.log().await?;
        let backup = log.back_up_keys(&self.file, self.root_out.as_deref()).await;
        let backup = backup.map_err(advise)?;
        let (keys, file, root) = (count(backup.keys, "key"), self.file.display(), backup.root);
        context.out.result(&backup, format!("Wrote {keys} to {file}, under root key {root}."))?;
        context.out.flush()?;
        output::note(
            "Keep it apart from the root key. Erasing a key that it holds is not final until \
             `shredlog keys rotate`.",
        );
        Ok(())
    }
}

impl Restore {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let Some(keys) = &context.settings.keys else {
            return Err(Failure::usage("say where the keys should go: --keys, or SHREDLOG_KEYS"));
        };
        let builder = match context.settings.data {
            Some(_) => context.builder()?,
            None => (context.settings.root.iter())
                .fold(context.adapters.clone().keys(keys), shredlog::Builder::root),
        };
        let restored = builder.restore_keys(&self.file).await.map_err(|error| match &error {
            Error::Invalid(cause) if cause.contains("no root key") => {
                Failure::Library(error, Some("Add --root FILE."))
            }
            Error::WrongKeys(_) => Failure::Library(error, Some("Check --root and --data.")),
            _ => error.into(),
        })?;
        let erasures = match restored.has_erased_again {
            true => "What the data's ledger says was erased since is erased again.",
            false => {
                "What the data's ledger says was erased since is erased again when it is opened."
            }
        };
        context
            .out
            .result(&restored, format!("Restored {}. {erasures}", count(restored.keys, "key")))
    }
}

impl TakeOver {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let log = context.log().await?;
        context.confirm("Is the key location that these keys were restored from gone for good?")?;
        log.take_over_keys().await?;
        let text = "These keys have taken over. They can be rotated and moved.";
        context.out.result(&json!({ "taken_over": true }), text)
    }
}

impl Rotate {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let log = context.log().await?;
        context.confirm("Destroy the root key, so that no earlier key backup opens?")?;
        let mut lost = Losses::default();
        (lost.tenants, lost.keys) = (self.lost_tenants, self.lost_keys);
        let rotated = log.rotate_root_with(&self.backup, self.root_out.as_deref(), lost).await;
        let rotated = rotated.map_err(advise)?;
        let (keys, file) = (count(rotated.backup.keys, "key"), self.backup.display());
        let (new, old) = (rotated.backup.root, rotated.retired);
        let text = format!(
            "Root key {new} has replaced root key {old}. Erasures from before it was made are final.\n\
             Wrote {keys} to {file}."
        );
        context.out.result(&rotated, text)?;
        context.out.flush()?;
        output::note(format_args!(
            "Destroy any other copy of root key {old}: with an earlier backup, it still opens erased \
             keys."
        ));
        Ok(())
    }
}

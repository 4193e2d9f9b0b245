//! Checkpoints, proofs, the drill and the doctor.

mod checkpoint;
mod health;
mod prove;
mod verify;

use crate::{Context, Failure, Result, input, output};
use serde_json::Value;
use shredlog::Error;
use shredlog::audit::Auditor;
use std::path::Path;
use std::str::FromStr;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check every hash chain, and the data against a checkpoint. It needs no keys
    #[command(after_help = "Example:\n  shredlog verify --checkpoint monday.txt --public-key KEY")]
    Verify(verify::Verify),
    /// Print a signed root over all records, to keep apart from the data
    #[command(after_help = "Example:\n  shredlog checkpoint > monday.txt")]
    Checkpoint(checkpoint::Issue),
    /// Prove that a checkpoint covers a record or an earlier checkpoint, and check such proofs
    #[command(subcommand, after_help = prove::EXAMPLES)]
    Prove(prove::Prove),
    /// Open everything, and sort it into readable, erased, and findings with their remedies
    #[command(after_help = "Example:\n  shredlog drill --data restored")]
    Drill,
    /// Check that keys can be destroyed, that commits are durable, and that nothing is overdue
    #[command(after_help = "Example:\n  shredlog doctor --json")]
    Doctor,
    /// Bundle the receipts, the ledger, a checkpoint and the public key for an auditor
    #[command(after_help = "Example:\n  shredlog evidence --out audit-2027")]
    Evidence(checkpoint::Bundle),
}

impl Command {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Verify(command) => command.run(context).await,
            Self::Checkpoint(command) => command.run(context).await,
            Self::Prove(command) => command.run(context).await,
            Self::Drill => health::drill(context).await,
            Self::Doctor => health::doctor(context).await,
            Self::Evidence(command) => command.run(context).await,
        }
    }
}

/// Reads a checkpoint or a proof, or the `field` of the JSON that it was printed in.
fn read<T: FromStr<Err = Error>>(path: &Path, field: &str) -> Result<T> {
    let text = input::read_text(path)?;
    let json = serde_json::from_str::<Value>(&text).unwrap_or_default();
    let parsed = json[field].as_str().unwrap_or(&text).parse();
    parsed
        .map_err(Failure::from)
        .inspect_err(|_| output::note(format!("Cannot use {}.", path.display())))
}

/// Runs `work` on the data alone.
async fn keyless<T>(
    context: &Context,
    work: impl AsyncFnOnce(Auditor) -> std::result::Result<T, Error>,
) -> Result<T> {
    let data = context.data()?.open_without_keys().await?;
    let result = async { work(data.auditor(context.tenant_name()).await?).await }.await;
    _ = data.close().await;
    Ok(result?)
}

//! Checkpoints, proofs, the drill and the doctor.

mod verify;

use crate::{Context, Result};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check every hash chain. It needs no keys
    Verify,
}

impl Command {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Verify => verify::run(context).await,
        }
    }
}

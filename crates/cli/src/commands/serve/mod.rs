//! The service, its tokens and its quotas.

use crate::{Context, Result};

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(super) async fn run(self, _context: &mut Context) -> Result<()> {
        match self {}
    }
}

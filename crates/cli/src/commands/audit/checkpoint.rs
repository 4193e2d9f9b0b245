use crate::output::count;
use crate::{Context, Result};
use serde_json::json;
use shredlog::audit::Evidence;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Issue {
    /// Verify every record first, and not only those since the last checkpoint
    #[arg(long)]
    full: bool,
}

impl Issue {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant_or_remains().await?;
        let checkpoint = match self.full {
            true => tenant.full_checkpoint().await?,
            false => tenant.checkpoint().await?,
        };
        let (note, key) = (checkpoint.to_string(), tenant.public_key());
        let result = json!({
            "checkpoint": note, "origin": checkpoint.origin(), "size": checkpoint.size(),
            "root": checkpoint.root(), "public_key": key,
            "verifier_key": checkpoint.verifier_key(&key), "findings": [],
        });
        context.out.result(&result, note.trim_end())
    }
}

#[derive(clap::Args)]
pub(crate) struct Bundle {
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Bundle {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let Evidence { public_key, checkpoint, ledger_entries, receipts, owed, deferred, .. } =
            context.tenant_or_remains().await?.write_evidence(&self.out).await?;
        let result = json!({
            "public_key": public_key, "records": checkpoint.size(), "ledger_entries": ledger_entries,
            "receipts": receipts, "owed": owed, "deferred": deferred,
        });
        let mut text = format!(
            "Wrote a checkpoint of {}, {} and {} to {}. Its README.txt says how to check them.",
            count(checkpoint.size(), "record"),
            count(ledger_entries, "signed act"),
            count(receipts, "receipt"),
            self.out.display()
        );
        if owed > 0 {
            let owed = count(owed, "unfinished erasure");
            text += &format!("\nThere is no receipt yet for {owed}: run `shredlog erasure run`.");
        }
        context.out.result(&result, text)
    }
}

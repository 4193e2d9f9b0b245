use super::{erase, receipt_files};
use crate::output::count;
use crate::{Context, Result};
use serde_json::json;
use shredlog::Reconciled;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shredlog reconcile --data restored
  shredlog reconcile --receipts ./receipts")]
pub(crate) struct Reconcile {
    /// Erase again what these receipts name. Needed if the keys were restored too
    #[arg(long, value_name = "DIR")]
    receipts: Option<PathBuf>,
}

impl Reconcile {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        let receipts = receipt_files::checked(self.receipts.as_slice(), &tenant.public_key())?;
        let done = tenant.reconcile(&receipts).await;
        let done = done.map_err(|error| erase::report_incomplete(error, &mut context.out))?;
        let Reconciled { erasures, allowances, other_acts, .. } = done;
        let text = format!(
            "Reconciled: the data lacked {}, {} and {}, and takes writes now.",
            count(erasures, "erasure"),
            count(allowances, "permission"),
            count(other_acts, "other act")
        );
        let result = json!({ "complete": true, "erasures": erasures, "allowances": allowances, "other_acts": other_acts });
        context.out.result(&result, text)
    }
}

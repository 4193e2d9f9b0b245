use crate::output::count;
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::audit::{Audit, Checkpoint};
use shredlog::{Error, PublicKey, Verification};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// Also check that the data starts with the records that this checkpoint covers
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The tenant's public key, as `init` printed it [default: the one that the data names]
    #[arg(long, value_name = "KEY", value_parser = crate::input::parse_public_key)]
    public_key: Option<PublicKey>,
}

impl Verify {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let read = |path| super::read::<Checkpoint>(path, "checkpoint");
        let checkpoint = self.checkpoint.as_deref().map(read).transpose().inspect_err(|_| {
            _ = context.out.result(&json!({ "ok": false }), "Nothing was verified.");
        })?;
        let (audit, key) = super::keyless(context, async |auditor| {
            let key = self.public_key.unwrap_or(auditor.public_key());
            Ok((auditor.trusting(key).verify(checkpoint.as_ref()).await?, key))
        })
        .await?;
        let Audit {
            chains: Verification { records, streams, absent, findings, .. },
            contradiction,
            ..
        } = &audit;

        let described = findings.iter().map(ToString::to_string);
        let described: Vec<_> = described.chain(contradiction.map(|it| it.to_string())).collect();
        let not_checked = self.not_checked(checkpoint.as_ref(), *records);
        let mut text = match (findings.is_empty(), contradiction) {
            (false, _) => format!("The chain is broken:\n  {}", described.join("\n  ")),
            (true, Some(it)) => format!("The chain holds, but it is not the expected one:\n  {it}"),
            (true, None) => {
                let (records, streams) = (count(*records, "record"), count(*streams, "stream"));
                format!("The chain holds: {records} in {streams}.")
            }
        };
        if audit.is_intact() {
            if *absent > 0 {
                let absent = count(*absent, "record");
                text += &format!(
                    "\nThe ledger accounts for {absent} with no body: reclaimed, archived or dropped. `drill` reads the archive."
                );
            }
            text += &match &checkpoint {
                None => format!(
                    "\nWithout a checkpoint this cannot tell {}.",
                    not_checked.join(", or ")
                ),
                Some(checkpoint) => {
                    let rest = not_checked.iter().map(|it| format!("\nThis cannot tell {it}."));
                    let covered = count(checkpoint.size(), "record");
                    format!("\nIt matches the checkpoint of {covered}.{}", rest.collect::<String>())
                }
            };
        }
        let result = json!({
            "ok": audit.is_intact(),
            "records": records,
            "streams": streams,
            "absent": absent,
            "checkpoint_size": checkpoint.as_ref().map(Checkpoint::size),
            "public_key": key,
            "public_key_from": if self.public_key.is_some() { "flag" } else { "data" },
            "findings": described,
            "not_checked": not_checked,
        });
        context.out.result(&result, text)?;
        let (error, advice) = match (findings.first(), contradiction) {
            (Some(finding), _) => (
                Error::Damaged(*finding),
                "Restore the data from a backup. A forwarded store verifies only once it has caught up.",
            ),
            (None, Some(it)) => ((*it).into(), "Change nothing, and find out why."),
            (None, None) => return Ok(()),
        };
        Err(Failure::Library(error, Some(advice)))
    }

    fn not_checked(&self, checkpoint: Option<&Checkpoint>, records: u64) -> Vec<String> {
        let Some(checkpoint) = checkpoint else {
            return Verification::NOT_CHECKED.map(String::from).into();
        };
        let later = (records > checkpoint.size())
            .then_some("whether records after the checkpoint were cut off or rewritten");
        let key = self.public_key.is_none().then_some(
            "whose signature that is: the public key came from the data. Give your own copy with \
             --public-key",
        );
        later.into_iter().chain(key).map(String::from).collect()
    }
}

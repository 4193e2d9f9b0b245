use super::receipt_files::{ReceiptFile, checked};
use crate::output::{Table, escape};
use crate::{Context, Failure, Result, input};
use serde_json::{Value, json};
use shredlog::{Attestation, ErrorKind, PublicKey, Receipt, Scope, Timestamp};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  shredlog receipt verify 17.json --public-key KEY")]
pub(crate) enum Receipts {
    /// Check a receipt's signature. It needs neither data nor keys
    #[command(after_help = "Example:\n  shredlog receipt verify 17.json --public-key KEY")]
    Verify {
        /// Files of one or more receipts, folders of such files, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        paths: Vec<PathBuf>,
        /// The tenant's public key, which `tenant show` prints
        #[arg(long, value_name = "KEY", value_parser = input::parse_public_key)]
        public_key: PublicKey,
    },
    /// Show the receipts that are kept for a scope
    #[command(
        after_help = "Example:\n  shredlog receipt show subject:ada@example.org --named --out 17.json"
    )]
    Show {
        /// The scope or an alias, as kind:name
        scope: Scope,
        /// Add them to this file too
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Issue signed copies that name the person. They are not stored
        #[arg(long)]
        named: bool,
    },
    /// List the receipts that are kept
    #[command(
        after_help = "Example:\n  shredlog receipt list --since 2027-01-01 --before 2027-04-01"
    )]
    List {
        /// Only erasures from this date on
        #[arg(long, value_name = "DATE", value_parser = input::parse_date)]
        since: Option<Timestamp>,
        /// Only erasures before this date
        #[arg(long, value_name = "DATE", value_parser = input::parse_date)]
        before: Option<Timestamp>,
    },
}

impl Receipts {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Verify { paths, public_key } => verify(&paths, &public_key, context),
            Self::List { since, before } => {
                let erased = since.unwrap_or(Timestamp::MIN)..before.unwrap_or(Timestamp::MAX);
                let mut list = context.tenant_or_remains().await?.receipts_between(erased);
                let mut table =
                    Table::new(["ERASED AT", "KIND", "SCOPE", "FINAL", "ACTOR", "REASON"]);
                while let mut page = list.next_page().await?
                    && !page.is_empty()
                {
                    page.sort_by_key(|receipt| receipt.unverified().erased_at);
                    context.out.list(&mut table, &page, summary, |receipt| {
                        let Attestation { erased_at, kind, scope, actor, reason, is_final, .. } =
                            receipt.unverified();
                        [
                            format!("{erased_at:.0}"),
                            kind.to_string(),
                            scope.to_string(),
                            if *is_final { "yes" } else { "not yet" }.into(),
                            actor.to_string(),
                            reason.clone(),
                        ]
                    })?;
                    context.out.check_is_read()?;
                }
                Ok(())
            }
            Self::Show { scope, out, named } => {
                let tenant = context.tenant().await?;
                let receipts = match named {
                    true => tenant.named_receipts(&scope).await?,
                    false => tenant.receipts(&scope).await?,
                };
                if receipts.is_empty() {
                    return Err(Failure::not_found("no receipt is kept for that scope"));
                }
                for receipt in &receipts {
                    context.out.result(&summary(receipt), describe(receipt.unverified()))?;
                }
                out.map_or(Ok(()), |path| ReceiptFile::prepare(path)?.write(receipts.iter()))
            }
        }
    }
}

fn verify(paths: &[PathBuf], key: &PublicKey, context: &mut Context) -> Result<()> {
    let checked = checked(paths, key).and_then(|receipts| match receipts.is_empty() {
        true => Err(Failure::not_found("the folder holds no receipt")),
        false => Ok(receipts),
    });
    let receipts = checked.inspect_err(|failure| {
        let verdict = match failure {
            Failure::Library(error, _) if error.kind() == ErrorKind::Integrity => {
                "The receipt is NOT valid."
            }
            _ => "Nothing was verified.",
        };
        _ = context.out.result(&json!({ "ok": false }), verdict);
    })?;
    let attestations = Vec::from_iter(receipts.iter().map(Receipt::unverified));
    let text = attestations.iter().map(|it| format!("The receipt is valid.\n{}", describe(it)));
    let total = (receipts.len() > 1).then(|| format!("All {} receipts are valid.", receipts.len()));
    let text = text.chain(total).collect::<Vec<_>>().join("\n");
    context.out.result(&json!({ "ok": true, "receipts": attestations }), text)
}

pub(super) fn summary(receipt: &Receipt) -> Value {
    let mut summary = json!(receipt.unverified());
    summary["complete"] = true.into();
    summary["receipt"] = json!(receipt);
    summary
}

pub(super) fn describe(it: &Attestation) -> String {
    let rings: Vec<_> = it.destroyed.iter().map(|keys| escape(&keys.ring)).collect();
    let name = escape(it.name.as_deref().unwrap_or(it.kind.as_str()));
    let finality = if it.is_final { "final" } else { "not final yet: see below" };
    [
        format!("  Scope:      {name} {}, revision {}", it.scope, it.revision),
        format!("  Tenant:     {}", escape(&it.tenant)),
        format!("  Erased at:  {}", it.erased_at),
        format!("  Asked by:   {}", escape(&it.actor.to_string())),
        format!("  Reason:     {}", escape(&it.reason)),
        format!("  Destroyed:  its keys in ring {} ({finality})", rings.join(", ")),
        format!("  Remains:\n    {}", it.remains.join("\n    ")),
    ]
    .join("\n")
}

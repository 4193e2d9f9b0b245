//! Receipts as files, and as text.

use crate::output::escape;
use crate::{Context, Failure, Result, input};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shredlog::{Attestation, Error, PublicKey, Receipt, Scope};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub(crate) enum Receipts {
    /// Check a receipt's signature. It needs neither data nor keys
    Verify {
        /// A file of one or more receipts, or - for standard input
        file: PathBuf,
        /// The tenant's public key, as `init` printed it
        #[arg(long, value_name = "KEY", value_parser = public_key)]
        public_key: PublicKey,
    },
    /// Show the receipts that are kept for a scope
    Show {
        /// The scope or an alias, as kind:name
        scope: Scope,
        /// Write them to this file too
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

fn public_key(text: &str) -> std::result::Result<PublicKey, &'static str> {
    text.trim().parse().map_err(|_| "a public key is 64 hex digits")
}

impl Receipts {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Verify { file, public_key } => verify(&file, &public_key, context),
            Self::Show { scope, out } => {
                let receipts = context.tenant().await?.receipts(&scope).await?;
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

fn verify(file: &Path, key: &PublicKey, context: &mut Context) -> Result<()> {
    let check = |receipts: Vec<Receipt>| {
        let checked = receipts.iter().map(|receipt| Ok(receipt.verify(key)?.clone()));
        checked.collect::<Result<Vec<Attestation>>>()
    };
    let attestations = read(file).and_then(check).inspect_err(|_| {
        _ = context.out.result(&json!({ "ok": false }), "The receipt is NOT valid.");
    })?;
    let text = attestations.iter().map(|it| format!("The receipt is valid.\n{}", describe(it)));
    let text = text.collect::<Vec<_>>().join("\n");
    context.out.result(&json!({ "ok": true, "receipts": attestations }), text)
}

/// The one or more receipts in a file, with their signatures unchecked.
pub(super) fn read(path: &Path) -> Result<Vec<Receipt>> {
    let text = input::read_text(path)?;
    let not_one = || Failure::usage(format!("{} is not a receipt", path.display()));
    let mut receipts = Vec::new();
    for json in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let json = json.map_err(|_| not_one())?.get();
        let value: Value = serde_json::from_str(json).map_err(|_| not_one())?;
        // What `erase --json` prints holds a receipt, but the fields around it are not signed.
        if value.get("signature").or(value.get("statement")).is_none() {
            return Err(not_one());
        }
        receipts.push(Receipt::from_json(json.as_bytes())?);
    }
    if receipts.is_empty() { Err(not_one()) } else { Ok(receipts) }
}

pub(super) fn summary(receipt: &Receipt) -> Value {
    let mut summary = json!(receipt.unverified());
    summary["complete"] = true.into();
    summary["receipt"] = json!(receipt);
    summary
}

pub(super) fn describe(it: &Attestation) -> String {
    let rings: Vec<_> = it.destroyed.iter().map(|keys| escape(&keys.ring)).collect();
    let finality = if it.is_final { "final" } else { "not final yet: see below" };
    [
        format!("  Scope:      {} {}, revision {}", it.kind, it.scope, it.revision),
        format!("  Tenant:     {}", escape(&it.tenant)),
        format!("  Erased at:  {}", it.erased_at),
        format!("  Asked by:   {}", escape(&it.actor.to_string())),
        format!("  Reason:     {}", escape(&it.reason)),
        format!("  Destroyed:  its keys in ring {} ({finality})", rings.join(", ")),
        format!("  Remains:\n    {}", it.remains.join("\n    ")),
    ]
    .join("\n")
}

/// A place for receipts that was found usable before anything was destroyed.
pub(super) struct ReceiptFile(PathBuf);

impl ReceiptFile {
    pub(super) fn prepare(path: PathBuf) -> Result<Self> {
        let usable = match path.metadata() {
            Ok(file) if file.is_file() && file.len() > 0 && read(&path).is_err() => {
                let path = path.display();
                return Err(Failure::usage(format!(
                    "{path} is no receipt, and would be overwritten"
                )));
            }
            Ok(_) => File::options().append(true).open(&path).map(drop),
            Err(_) => File::create_new(&path).and_then(|_| std::fs::remove_file(&path)),
        };
        usable.map_err(Failure::file(&path))?;
        Ok(Self(path))
    }

    pub(super) fn write<'a>(self, receipts: impl Iterator<Item = &'a Receipt>) -> Result<()> {
        let pretty = |it| serde_json::to_string_pretty(it).expect("plain data") + "\n";
        let text: String = receipts.map(pretty).collect();
        let written = File::create(&self.0).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
        });
        written.map_err(|error| {
            let cause = format!("the erasure is done, but {} is not: {error}", self.0.display());
            let error = Error::Backend(shredlog::adapter::BackendError::unavailable(cause));
            Failure::Library(
                error,
                Some("`shredlog receipt show SCOPE --out FILE` writes it again."),
            )
        })
    }
}

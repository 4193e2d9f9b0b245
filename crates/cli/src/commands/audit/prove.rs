use super::{keyless, read};
use crate::output::{count, escape};
use crate::{Context, Failure, Result};
use serde_json::{Value, json};
use shredlog::PublicKey;
use shredlog::audit::{Checkpoint, Proof, ProvenRecord};
use std::path::{Path, PathBuf};

pub(super) const EXAMPLES: &str = "\
Examples:
  shredlog prove record 17 --checkpoint monday.txt > 17.tlog-proof
  shredlog prove check 17.tlog-proof --public-key KEY

  shredlog prove consistency monday.txt friday.txt > week.proof
  shredlog prove check week.proof --since monday.txt --public-key KEY";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub(crate) enum Prove {
    /// Print a proof that a checkpoint covers one record. It shows nothing of the payload
    #[command(after_help = EXAMPLES)]
    Record {
        /// The record's position in the feed, as `read --json` prints it
        position: u64,
        /// The checkpoint [default: a new one, which needs the keys]
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
    },
    /// Print a proof that a later checkpoint only adds records to an earlier one
    #[command(after_help = EXAMPLES)]
    Consistency {
        /// The earlier checkpoint
        earlier: PathBuf,
        /// The later checkpoint [default: a new one, which needs the keys]
        later: Option<PathBuf>,
    },
    /// Check a proof. It needs neither data nor keys
    #[command(after_help = EXAMPLES)]
    Check {
        /// The proof, or - for standard input
        file: PathBuf,
        /// The tenant's public key, as `init` printed it
        #[arg(long, value_name = "KEY", value_parser = crate::input::parse_public_key)]
        public_key: PublicKey,
        /// For a proof of consistency, your own copy of the earlier checkpoint
        #[arg(long, value_name = "FILE")]
        since: Option<PathBuf>,
    },
}

async fn given_or_new(path: Option<PathBuf>, context: &mut Context) -> Result<Checkpoint> {
    match path {
        Some(path) => read(&path, "checkpoint"),
        None => Ok(context.tenant_or_remains().await?.checkpoint().await?),
    }
}

impl Prove {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let proof = match self {
            Self::Record { position, checkpoint } => {
                let checkpoint = given_or_new(checkpoint, context).await?;
                keyless(context, async |it| it.prove_record(position, &checkpoint).await)
                    .await?
                    .to_string()
            }
            Self::Consistency { earlier, later } => {
                let earlier = read(&earlier, "checkpoint")?;
                let later = given_or_new(later, context).await?;
                keyless(context, async |it| it.prove_consistency(&earlier, &later).await)
                    .await?
                    .to_string()
            }
            Self::Check { file, public_key, since } => {
                let (result, text) =
                    check(&file, &public_key, since.as_deref()).inspect_err(|failure| {
                        if let Failure::Library(error, _) = failure
                            && error.kind() == shredlog::ErrorKind::Integrity
                        {
                            let result = json!({ "ok": false, "findings": [error.to_string()] });
                            _ = context.out.result(&result, "The proof is NOT valid.");
                        }
                    })?;
                return context.out.result(&result, format!("The proof is valid. {text}"));
            }
        };
        context.out.result(&json!({ "proof": proof, "findings": [] }), proof.trim_end())
    }
}

fn check(file: &Path, key: &PublicKey, since: Option<&Path>) -> Result<(Value, String)> {
    match (read(file, "proof")?, since) {
        (Proof::Inclusion(proof), None) => {
            let ProvenRecord { position, stream, seq, time, type_name, hash, .. } =
                proof.check(key)?;
            let size = proof.checkpoint().size();
            let result = json!({
                "ok": true, "findings": [], "size": size, "position": position,
                "stream": stream.to_string(), "seq": seq, "time": time, "type": type_name, "hash": hash,
            });
            let type_name = if type_name.is_empty() { "-".into() } else { escape(&type_name) };
            let text = format!(
                "A checkpoint of {} has this one at position {position}:\n  Record:  {seq} of \
                 stream {stream}\n  Time:    {time}\n  Type:    {type_name}\n  Hash:    {hash}",
                count(size, "record")
            );
            Ok((result, text))
        }
        (Proof::Consistency(proof), Some(since)) => {
            let earlier: Checkpoint = read(since, "checkpoint")?;
            proof.check(&earlier, key)?;
            let (old, size) = (earlier.size(), proof.checkpoint().size());
            let result = json!({
                "ok": true, "findings": [], "old_size": old, "size": size,
                "checkpoint": proof.checkpoint().to_string(),
            });
            let text =
                format!("A checkpoint of {} starts with the earlier {old}.", count(size, "record"));
            Ok((result, text))
        }
        (_, Some(_)) => Err(Failure::usage("this proves one record, so leave out --since")),
        (_, None) => Err(Failure::usage(
            "this proves consistency; give your own copy of the earlier checkpoint with --since",
        )),
    }
}

use crate::output::{self, Table, count};
use crate::{Context, Failure, Result};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use shredlog::{BlobAddress, BlobInfo, Blobs, ErrorKind, Expiry, Period, Scope};
use std::path::{Path, PathBuf};
use tokio::io::AsyncRead;

const PROGRESS: &str = "{bytes} {wide_bar} {bytes_per_sec} {eta}";

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  shredlog blob put subject:ada@example.org scan.pdf")]
pub(crate) enum Blob {
    /// Store a file of any size, sealed under a scope, and print its address
    #[command(after_help = "Example:\n  shredlog blob put subject:ada@example.org scan.pdf")]
    Put {
        /// The owner, as kind:name
        scope: Scope,
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Write a blob to standard output
    #[command(
        after_help = "Example:\n  shredlog blob get subject:ada@example.org ADDRESS > scan.pdf"
    )]
    Get {
        #[command(flatten)]
        blob: Named,
        /// Start at this byte
        #[arg(long, default_value_t = 0, value_name = "BYTES")]
        offset: u64,
        /// Write at most this much
        #[arg(long, value_name = "BYTES")]
        length: Option<u64>,
    },
    /// List a scope's blobs
    #[command(after_help = "Example:\n  shredlog blob list subject:ada@example.org")]
    List {
        /// The owner, as kind:name
        scope: Scope,
    },
    /// Delete one blob from the live store. Backups keep it until its scope is erased
    #[command(after_help = "Example:\n  shredlog blob expire case:114 ADDRESS --reason superseded")]
    Expire {
        #[command(flatten)]
        blob: Named,
        /// Why. It is kept for good, so it must not name the person
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Delete what is left of interrupted uploads and expiries
    #[command(after_help = "Example:\n  shredlog blob sweep --idle 2h")]
    Sweep {
        /// How long an upload must have made no progress
        #[arg(long, default_value = "1d", value_name = "DURATION")]
        idle: Period,
    },
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The owner, as kind:name
    scope: Scope,
    /// What `blob put` printed
    #[arg(value_parser = address)]
    address: BlobAddress,
}

fn address(text: &str) -> std::result::Result<BlobAddress, &'static str> {
    text.trim().parse().map_err(|_| "an address is 64 hex digits")
}

fn summary(BlobInfo { address, size, stored_at, status, .. }: &BlobInfo) -> Value {
    let status = format!("{status:?}").to_lowercase();
    json!({ "address": address, "size": size, "stored_at": stored_at, "status": status })
}

impl Blob {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        let blobs = tenant.blobs();
        match self {
            Self::Put { scope, file } => {
                let stored = put(&blobs, &scope, &file).await?;
                context.out.result(&summary(&stored), stored.address)
            }
            Self::Get { blob, offset, length } => {
                let end = length.map_or(u64::MAX, |length| offset.saturating_add(length));
                let mut reader = blobs.get(&blob.scope, blob.address).await?.range(offset..end);
                let bar = output::progress_bar(PROGRESS);
                bar.set_length(reader.remaining());
                while let Some(chunk) = reader.next_chunk().await? {
                    context.out.raw(&chunk)?;
                    bar.inc(chunk.len() as u64);
                }
                Ok(())
            }
            Self::List { scope } => {
                super::names::find(&tenant, &scope).await?;
                let mut table = Table::new(["ADDRESS", "SIZE", "STORED", "STATUS"]);
                let mut list = blobs.list(&scope).await?;
                while let page @ [_, ..] = &list.next_page().await?[..] {
                    context.out.list(&mut table, page, summary, |it| {
                        let (size, at) = (HumanBytes(it.size), format!("{:.0}", it.stored_at));
                        let status = format!("{:?}", it.status).to_lowercase();
                        [it.address.to_string(), size.to_string(), at, status]
                    })?;
                    context.out.check_is_read()?;
                }
                Ok(())
            }
            Self::Expire { blob: Named { scope, address }, reason } => {
                context.confirm("Expire this blob?")?;
                let Expiry { at, reason, .. } =
                    blobs.expire(&scope, address, context.actor()?, &reason).await?;
                let result = json!({ "address": address, "expired_at": at, "reason": reason, "note": Expiry::CAVEAT });
                context.out.result(&result, format!("The blob is expired. {}", Expiry::CAVEAT))
            }
            Self::Sweep { idle } => {
                let swept = blobs.sweep(idle.at_least()).await?;
                context.out.result(
                    &json!({ "swept": swept }),
                    format!("Swept {}.", count(swept, "leftover")),
                )
            }
        }
    }
}

async fn put(blobs: &Blobs, scope: &Scope, path: &Path) -> Result<BlobInfo> {
    let bar = output::progress_bar(PROGRESS);
    let content: Box<dyn AsyncRead + Unpin> = match path == "-" {
        true => Box::new(tokio::io::stdin()),
        false => {
            let file = tokio::fs::File::open(path).await.map_err(Failure::file(path))?;
            bar.set_length(file.metadata().await.map_err(Failure::file(path))?.len());
            Box::new(file)
        }
    };
    let advice = "Those bytes stay refused until the scope is allowed a new key.";
    let stored = blobs.put(scope, bar.wrap_async_read(content)).await;
    stored.map_err(Failure::advising(ErrorKind::Erased, advice))
}

//! Export and restore.

use crate::output::{self, count, escape};
use crate::{Context, Failure, Result};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use shredlog::backup::{self, Contents};
use shredlog::{Builder, Error, ErrorKind};
use std::path::PathBuf;
use tokio::io::{AsyncRead, BufReader};

const PROGRESS: &str = "{spinner} {bytes} {bytes_per_sec}";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write one tenant's data and blobs to a file, as ciphertext. It needs no keys
    #[command(after_help = "Examples:\n  shredlog export monday.export\n  \
                            shredlog export - | shredlog restore - --data postgres://db/shredlog")]
    Export(Export),
    /// Restore an export into a new folder or database. It needs no keys, and no `init`
    #[command(after_help = "Example:\n  shredlog restore monday.export --data restored")]
    Restore(Restore),
}

impl Command {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Export(command) => command.run(context).await,
            Self::Restore(command) => command.run(context).await,
        }
    }
}

/// The data and the objects. The keys are named only so that the data is kept apart from them.
fn builder(context: &Context) -> Result<Builder> {
    let builder = context.settings.objects.iter().fold(context.data()?, Builder::objects);
    let builder = context.settings.keys.iter().fold(builder, Builder::keys);
    Ok(context.settings.root.iter().fold(builder, Builder::root))
}

fn describe(verb: &str, contents: &Contents) -> (Value, String) {
    let Contents { tenant, public_key, taken_at, records, bytes, damaged_blobs, .. } = contents;
    let json = json!({
        "tenant": tenant.as_str(), "public_key": public_key, "taken_at": taken_at,
        "records": records, "bytes": bytes, "damaged_blobs": damaged_blobs,
        "archived_objects": contents.archived_objects,
    });
    let (tenant, records) = (escape(tenant.as_str()), count(*records, "record"));
    let size = HumanBytes(*bytes);
    let archived = match contents.archived_objects {
        0 => String::new(),
        objects => format!(
            "\nIt needs {} of the archive, which an export does NOT hold. Back that up too.",
            count(objects, "object")
        ),
    };
    (json, format!("{verb} tenant \"{tenant}\" as of {taken_at:.0}: {records}, {size}.{archived}"))
}

fn check_blobs(contents: &Contents) -> Result<()> {
    let cause = match contents.damaged_blobs {
        0 => return Ok(()),
        blobs => format!("the export's source had {}", count(blobs, "damaged blob")),
    };
    let advice =
        "Everything else was copied. Keep older exports; `shredlog drill` names the blobs.";
    Err(Failure::Library(Error::Unsound(cause), Some(advice)))
}

#[derive(clap::Args)]
pub(crate) struct Export {
    /// The new file, or - for standard output
    file: PathBuf,
    /// Replace the file if it is an export, once the new one is whole
    #[arg(long)]
    overwrite: bool,
}

impl Export {
    async fn run(self, context: &mut Context) -> Result<()> {
        let is_piped = self.file.as_os_str() == "-";
        if is_piped && context.out.is_terminal {
            return Err(Failure::usage("an export is not text; name a file, or pipe it"));
        }
        let mut export = builder(context)?.export(context.tenant_name()).await?;
        let (bar, others) = (output::progress_bar(PROGRESS), export.other_tenants());
        let contents = if is_piped {
            while let Some(chunk) = export.next_chunk().await? {
                context.out.raw(&chunk)?;
                bar.inc(chunk.len() as u64);
            }
            context.out.flush().map(|()| export.contents())?
        } else {
            let advice = "Name another file, or add --overwrite.";
            let mut file = backup::NewFile::create(self.file, self.overwrite)
                .map_err(Failure::advising(ErrorKind::Refused, advice))?;
            let contents = export.write_to(bar.wrap_async_write(file.writer())).await?;
            file.finish().await.map(|()| contents)?
        };
        bar.finish_and_clear();

        let (mut json, text) = describe("Exported", &contents);
        json["other_tenants"] = others.into();
        match is_piped {
            true => output::note(text),
            false => context.out.result(&json, text).and(context.out.flush())?,
        }
        if others > 0 {
            let others = count(others, "other tenant");
            output::note(format!("This store has {others}. Export each with --tenant."));
        }
        check_blobs(&contents)
    }
}

#[derive(clap::Args)]
pub(crate) struct Restore {
    /// The export, or - for standard input
    file: PathBuf,
    /// Only check that the export is whole. It needs no --data
    #[arg(long)]
    check: bool,
}

impl Restore {
    async fn run(self, context: &mut Context) -> Result<()> {
        let bar = output::progress_bar(PROGRESS);
        let contents = if self.file.as_os_str() == "-" {
            self.read_once(context, bar.wrap_async_read(tokio::io::stdin())).await?
        } else {
            let file =
                tokio::fs::File::open(&self.file).await.map_err(Failure::file(&self.file))?;
            let kind = file.metadata().await.map_err(Failure::file(&self.file))?.file_type();
            let file = bar.wrap_async_read(file);
            if kind.is_dir() {
                return Err(Failure::usage("that is a folder; give the file that `export` wrote"));
            } else if kind.is_file() && !self.check {
                let (file, tenant) = (BufReader::new(file), context.settings.tenant.as_deref());
                builder(context)?.check_and_restore(file, tenant).await?
            } else {
                self.read_once(context, file).await?
            }
        };
        bar.finish_and_clear();

        let verb = if self.check { "The export is whole. It holds" } else { "Restored" };
        let (json, text) = describe(verb, &contents);
        context.out.result(&json, text).and(context.out.flush())?;
        if !self.check {
            output::note(
                "It opens with the keys that it was written with. To make it the live data, stop \
                 all use of the old copy and run `shredlog reconcile`.",
            );
        }
        check_blobs(&contents)
    }

    async fn read_once(
        &self,
        context: &Context,
        input: impl AsyncRead + Unpin,
    ) -> Result<Contents> {
        let (input, tenant) = (BufReader::new(input), context.settings.tenant.as_deref());
        Ok(match self.check {
            true => backup::Restore::open(input).await?.check().await?,
            false => builder(context)?.restore(input, tenant).await?,
        })
    }
}

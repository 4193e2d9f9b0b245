//! Making room in the store: archiving, compacting and reclaiming.

use super::names::Labels;
use crate::output::{self, Table, count};
use crate::{Context, Result};
use indicatif::HumanBytes;
use serde_json::json;
use shredlog::{Archived, Compacted, Freed, Reclaimed, Scope};

#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  shredlog archive move case:2019-114 --archive s3://bucket/archive"
)]
pub(crate) enum Archive {
    /// Copy scopes' records to the archive, check the copy, and delete them from the store
    #[command(after_help = "Example:\n  shredlog archive move case:2019-114 --archive ./archive")]
    Move {
        /// Each scope or alias, as kind:name
        #[arg(required = true, value_name = "SCOPE")]
        scopes: Vec<Scope>,
    },
    /// Put scopes' archived records back into the store
    #[command(
        after_help = "Example:\n  shredlog archive rehydrate case:2019-114 --archive ./archive"
    )]
    Rehydrate {
        /// Each scope or alias, as kind:name
        #[arg(required = true, value_name = "SCOPE")]
        scopes: Vec<Scope>,
    },
    /// List the archive's objects
    #[command(after_help = "Example:\n  shredlog archive list case:2019-114")]
    List {
        /// Only this scope's, as kind:name
        scope: Option<Scope>,
    },
    /// Move the records that an application's snapshots of a stream cover
    #[command(after_help = "Example:\n  shredlog archive compact case:114 --stream docket")]
    Compact {
        /// The stream's owner, as kind:name
        scope: Scope,
        /// The stream
        #[arg(long, default_value = "main")]
        stream: String,
        /// Delete them from the store, and make no copy. What the archive has already stays there
        #[arg(long, requires = "reason")]
        drop: bool,
        /// Why they are dropped. It is kept for good, so it must not name the person
        #[arg(long, value_name = "TEXT", requires = "drop")]
        reason: Option<String>,
    },
}

fn amount(freed: Freed, noun: &str) -> String {
    format!("{} ({})", count(freed.count, noun), HumanBytes(freed.bytes))
}

fn cells(it: &Archived, labels: &Labels) -> [String; 6] {
    let status = if it.is_rehydrated { "rehydrated" } else { "archived" };
    let (size, at) = (HumanBytes(it.bytes).to_string(), format!("{:.0}", it.at));
    [labels.or_id(it.scope), it.object.to_string(), it.records.to_string(), size, at, status.into()]
}

impl Archive {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        let (archive, is_move) = (tenant.archive(), matches!(self, Self::Move { .. }));
        match self {
            Self::Move { scopes } | Self::Rehydrate { scopes } => {
                for scope in &scopes {
                    let (verb, moved) = match is_move {
                        true => ("Archived", archive.move_out(scope, context.actor()?).await?),
                        false => ("Rehydrated", archive.rehydrate(scope, context.actor()?).await?),
                    };
                    let result = json!({ "name": scope.to_string(), "records": moved.count, "bytes": moved.bytes });
                    let name = output::escape(&scope.to_string());
                    context.out.result(
                        &result,
                        format!("{verb} {} of {name}.", amount(moved, "record")),
                    )?;
                }
                Ok(())
            }
            Self::List { scope } => {
                let mut list = match scope {
                    Some(scope) => archive.list_of(&scope).await?,
                    None => archive.list(),
                };
                let mut table =
                    Table::new(["SCOPE", "OBJECT", "RECORDS", "SIZE", "WRITTEN", "STATUS"]);
                while let page @ [_, ..] = &list.next_page().await?[..] {
                    let labels = Labels::of(&tenant, page.iter().map(|it| it.scope)).await;
                    context.out.list(&mut table, page, |it| *it, |it| cells(it, &labels))?;
                    context.out.check_is_read()?;
                }
                Ok(())
            }
            Self::Compact { scope, stream, reason, .. } => {
                let (stream, actor) = (tenant.raw_stream(&scope, stream), context.actor()?);
                let (verb, compacted) = match reason {
                    None => ("Archived", stream.compact(actor).await?),
                    Some(reason) => {
                        context.confirm("Delete the records that the stream's snapshots cover?")?;
                        ("Dropped", stream.compact_and_drop(actor, &reason).await?)
                    }
                };
                let Compacted { removed, through, kept_through, .. } = compacted;
                let text = format!(
                    "{verb} {}. The snapshots cover the records up to {through}, and those up to \
                     {kept_through} stay.",
                    amount(removed, "record")
                );
                context.out.result(&compacted, text)
            }
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shredlog reclaim --shrink")]
pub(crate) struct Reclaim {
    /// Also make an embedded store's file smaller. Other processes wait meanwhile
    #[arg(long)]
    shrink: bool,
}

impl Reclaim {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let reclaimed = context.tenant().await?.reclaim(context.actor()?).await?;
        let Reclaimed { records, blobs, values, snapshots, archived, damaged, .. } = reclaimed;
        let text = format!(
            "Reclaimed {}, {}, {}, {} and {}.",
            amount(records, "record"),
            amount(blobs, "blob"),
            amount(values, "value"),
            amount(snapshots, "snapshot"),
            amount(archived, "archived object")
        );
        context.out.result(&reclaimed, text)?;
        context.out.flush()?;
        if damaged > 0 {
            output::note(format_args!(
                "Left {} for `shredlog verify`.",
                count(damaged, "damaged record")
            ));
        }
        if self.shrink {
            context.log().await?.shrink().await?;
        } else if records.count > 0 {
            output::note(
                "The store reuses that space. --shrink makes an embedded store's file smaller.",
            );
        }
        Ok(())
    }
}

//! The copies that erasures wait for.

use super::read::described;
use crate::output::{self, Table, count};
use crate::{Context, Failure, Result};
use serde_json::json;
use shredlog::copies::{CopyInfo, Forwarded};
use shredlog::{Act, ErrorKind, FeedItem, ScopeId};
use std::time::Duration;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
#[command(after_help = "\
Example:
  shredlog copy add search
  shredlog copy read search | my-indexer && shredlog copy ack search LAST_POSITION")]
pub(crate) enum Copies {
    /// List the copies, and how far behind each is
    #[command(after_help = "Example:\n  shredlog copy list")]
    List,
    /// Register a derived copy, such as a search index. From then on erasures wait for it
    #[command(after_help = "Example:\n  shredlog copy add search")]
    Add {
        /// Its name
        name: String,
    },
    /// Print the feed after a copy's cursor, erasures included, as JSON Lines
    #[command(after_help = "Example:\n  shredlog copy read search | my-indexer")]
    Read {
        /// The copy's name
        name: String,
    },
    /// Say that a copy has dealt with the feed up to a position, and holds nothing that it erases
    #[command(after_help = "Example:\n  shredlog copy ack search 1215")]
    Ack {
        /// The copy's name
        name: String,
        /// The last position that it has dealt with
        position: u64,
    },
    /// Put a copy's cursor back to the start, to build it again
    #[command(after_help = "Example:\n  shredlog copy rewind search")]
    Rewind {
        /// The copy's name
        name: String,
    },
    /// Let erasures complete without a copy. Receipts then say that it may hold the data
    #[command(after_help = "Example:\n  shredlog copy retire search --reason 'switched off'")]
    Retire {
        /// The copy's name
        name: String,
        /// Why. It is kept for good
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Copies {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let copies = context.tenant_or_remains().await?.copies();
        let (name, text) = match self {
            Self::List => return list(&copies, context).await,
            Self::Read { name } => return read(&copies, &name, context).await,
            Self::Add { name } => {
                copies.register(&name, context.actor()?).await?;
                (name, "The copy is registered. No erasure is complete until it has acknowledged.")
            }
            Self::Ack { name, position } => {
                copies.acknowledge(&name, position).await?;
                (name, "Acknowledged. `shredlog erasure run` completes what waited for it.")
            }
            Self::Rewind { name } => {
                copies.rewind(&name).await?;
                (name, "The cursor is at the start.")
            }
            Self::Retire { name, reason } => {
                context.confirm("Retire the copy, so that erasures no longer reach it?")?;
                copies.retire(&name, context.actor()?, &reason).await?;
                (name, "The copy is retired. Delete it yourself: it may hold erased data.")
            }
        };
        let copy = copies.list().await?.into_iter().find(|copy| copy.name == name);
        context.out.result(&copy, text)
    }
}

async fn list(copies: &shredlog::copies::Copies, context: &mut Context) -> Result<()> {
    let (all, end) = (copies.list().await?, copies.end().await?);
    if all.is_empty() {
        output::note("No copy is registered.");
    }
    let json = |it: &CopyInfo| {
        let mut json = json!(it);
        json["behind"] = end.saturating_sub(it.cursor).into();
        json
    };
    let cells = |it: &CopyInfo| {
        let status = if it.retired_at.is_some() { "retired" } else { "active" };
        let (cursor, behind) = (it.cursor.to_string(), end.saturating_sub(it.cursor).to_string());
        [it.name.clone(), status.into(), cursor, behind, it.store.clone().unwrap_or("-".into())]
    };
    context.out.list(
        &mut Table::new(["NAME", "STATUS", "CURSOR", "BEHIND", "STORE"]),
        &all,
        json,
        cells,
    )
}

async fn read(copies: &shredlog::copies::Copies, name: &str, context: &mut Context) -> Result<()> {
    // Following would register a mistyped name, and every erasure would then wait for it.
    if !copies.list().await?.iter().any(|copy| copy.name == name && copy.retired_at.is_none()) {
        return Err(Failure::not_found("there is no such copy; `shredlog copy add` registers one"));
    }
    let mut follower = copies.follow(name, context.actor()?).await?;
    while let page @ [_, ..] = &follower.next_page().await?[..] {
        for item in page {
            let position = item.position();
            let (event, mut line) = match item {
                FeedItem::Record(record) => ("record", described(record, &context.out)),
                FeedItem::Act(entry) if entry.decision().act == Act::Erase => {
                    let scope = entry.decision().scope;
                    (
                        if scope == ScopeId::TENANT { "erase_all" } else { "erase" },
                        json!({ "position": position, "scope": scope }),
                    )
                }
                _ => ("other", json!({ "position": position })),
            };
            line["event"] = event.into();
            context.out.line(line.to_string().as_bytes())?;
        }
        context.out.check_is_read()?;
    }
    Ok(())
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  shredlog forward warehouse --to postgres://db/warehouse --follow"
)]
pub(crate) struct Forward {
    /// The store's name among the copies
    name: String,
    /// Its folder or postgres:// URL. It is needed the first time, and after a move
    #[arg(long, value_name = "LOCATION")]
    to: Option<String>,
    /// Wait for more, until interrupted
    #[arg(long)]
    follow: bool,
}

impl Forward {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let copies = context.tenant().await?.copies();
        let advice = Failure::advising(ErrorKind::NotFound, "--to LOCATION attaches one.");
        let forwarder = match self.to {
            Some(location) => copies.attach(&self.name, location, context.actor()?).await?,
            None => copies.forward(&self.name).await.map_err(advice)?,
        };
        let (bar, mut total) = (output::progress_bar("{human_pos} {wide_bar} {eta}"), 0);
        bar.set_length(copies.end().await?);
        let position = loop {
            let Forwarded { copied, position, .. } = forwarder.step().await?;
            total += copied;
            bar.set_position(position);
            match copied {
                0 if self.follow => tokio::time::sleep(FOLLOW_INTERVAL).await,
                0 => break position,
                _ => {}
            }
        };
        drop(bar);
        let text = format!(
            "Forwarded {}. The store has the feed up to position {position}.",
            count(total, "record")
        );
        context.out.result(&json!({ "copied": total, "position": position }), text)
    }
}

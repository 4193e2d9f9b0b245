use super::forget::advise;
use super::{erasure_of, name_or_erased, print_data, read_input};
use crate::commands::erase::print_settled;
use crate::commands::names::Labels;
use crate::output::{self, Table, count, escape};
use crate::{Context, Failure, Result};
use serde_json::{Value, json};
use shredlog::state::{DeadReason, Message, MessageInfo, MessageStatus, Receive, Received};
use shredlog::{Period, Personal, Scope, ScopeId, Waiting};

pub(super) const EXAMPLE: &str = "\
Example:
  shredlog inbox receive bank evt-1 --correlation order-17 --about subject:ada < event.json
  shredlog inbox claim order-17 --waiter worker-1 --json
  shredlog inbox ack bank evt-1 --waiter worker-1";

#[derive(clap::Subcommand)]
pub(crate) enum Inbox {
    /// Take in standard input as a message, unless its source and id came before
    #[command(after_help = EXAMPLE)]
    Receive {
        #[command(flatten)]
        message: Named,
        /// The key that it is claimed by
        #[arg(long, value_name = "KEY")]
        correlation: String,
        /// Erase the message with this scope
        #[arg(long, value_name = "SCOPE")]
        about: Vec<Scope>,
    },
    /// Write the oldest waiting message of a correlation key. The waiter gets it again until `ack`
    #[command(
        after_help = "Example:\n  shredlog inbox claim order-17 --waiter worker-1 --wait 30s --json"
    )]
    Claim {
        /// The correlation key
        correlation: String,
        /// Who claims. Each waiter needs a name of its own
        #[arg(long, value_name = "NAME")]
        waiter: String,
        /// If there is none, keep looking for this long
        #[arg(long, value_name = "DURATION")]
        wait: Option<Period>,
    },
    /// End a claim, so that the message is never given again
    #[command(after_help = "Example:\n  shredlog inbox ack bank evt-1 --waiter worker-1")]
    Ack {
        #[command(flatten)]
        message: Named,
        /// Who claimed it
        #[arg(long, value_name = "NAME")]
        waiter: String,
    },
    /// Write a message's payload without claiming it
    #[command(after_help = "Example:\n  shredlog inbox get bank evt-1")]
    Get(Named),
    /// List the messages that are waiting, claimed or dead
    #[command(after_help = "Example:\n  shredlog inbox list --dead")]
    List {
        /// Only the dead letters
        #[arg(long)]
        dead: bool,
    },
    /// Make dead letters of the messages that nobody has claimed. They keep their payloads
    #[command(after_help = "Example:\n  shredlog inbox expire --older-than 7d")]
    Expire {
        /// How long a message must have waited
        #[arg(long, value_name = "DURATION")]
        older_than: Period,
    },
    /// Let a dead letter, or a message whose waiter is gone, wait again
    #[command(after_help = "Example:\n  shredlog inbox requeue bank evt-1")]
    Requeue(Named),
    /// Take a dead letter off the list. Its payload stays until it is erased
    #[command(
        after_help = "Example:\n  shredlog inbox list --dead\n  shredlog inbox dismiss PSEUDONYM"
    )]
    Dismiss {
        /// What `inbox list` shows
        #[arg(value_parser = pseudonym)]
        pseudonym: ScopeId,
    },
    /// Place a legal hold on a message
    #[command(after_help = "Example:\n  shredlog inbox hold bank evt-1 --reason 'case 114'")]
    Hold {
        #[command(flatten)]
        message: Named,
        /// Why. It is sealed under the message, and goes with its erasure
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Destroy a message's key. It is never delivered, and still counts as taken in
    #[command(after_help = "Example:\n  shredlog inbox erase bank evt-1 --reason 'request 17'")]
    Erase {
        #[command(flatten)]
        message: Named,
        /// Why. It is kept for good, so it must not name the message or the person
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// Who sent it
    source: String,
    /// What its source calls it
    id: String,
}

fn pseudonym(text: &str) -> std::result::Result<ScopeId, &'static str> {
    text.trim().parse().map_err(|_| "a pseudonym is 48 hex digits; `inbox list` shows them")
}

fn names(message: Option<&Message>) -> Value {
    json!({
        "source": message.map(|it| it.source.as_str()),
        "id": message.map(|it| it.id.as_str()),
        "correlation": message.map(|it| it.correlation.as_str()),
    })
}

/// The status, and a dead letter's reason.
fn words(status: MessageStatus) -> (&'static str, Option<&'static str>) {
    match status {
        MessageStatus::Waiting => ("waiting", None),
        MessageStatus::Claimed => ("claimed", None),
        MessageStatus::Dead(DeadReason::Erased) => ("dead", Some("erased")),
        MessageStatus::Dead(_) => ("dead", Some("unclaimed")),
        _ => ("done", None),
    }
}

fn summary(info: &MessageInfo) -> Value {
    let (mut summary, (status, reason)) = (names(info.message.get()), words(info.status));
    summary["pseudonym"] = json!(info.pseudonym);
    summary["received_at"] = json!(info.received_at);
    summary["size"] = info.size.into();
    summary["status"] = status.into();
    summary["reason"] = reason.into();
    if let Personal::Erased(tombstone) = &info.message {
        summary["erased"] = erasure_of(tombstone);
    }
    summary
}

fn cells(info: &MessageInfo) -> [String; 6] {
    let (message, (status, reason)) = (info.message.get(), words(info.status));
    [
        name_or_erased(message.map(|it| &it.source)),
        name_or_erased(message.map(|it| &it.id)),
        name_or_erased(message.map(|it| &it.correlation)),
        reason.map_or(status.into(), |reason| format!("{status}: {reason}")),
        format!("{:.0}", info.received_at),
        info.pseudonym.to_string(),
    ]
}

impl Inbox {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let input = if let Self::Receive { .. } = self { read_input()? } else { Vec::new() };
        let tenant = context.tenant().await?;
        let (inbox, out) = (tenant.inbox(), &mut context.out);
        match self {
            Self::Receive { message: Named { source, id }, correlation, about } => {
                let receive = inbox.receive(&source, &id, correlation, input);
                let is_new =
                    about.iter().fold(receive, Receive::about).commit().await? == Received::New;
                let result =
                    json!({ "duplicate": !is_new, "scope": inbox.scope(source, id)?.to_string() });
                out.result(
                    &result,
                    if is_new { "Taken in." } else { "This came before, and nothing was changed." },
                )
            }
            Self::Claim { correlation, waiter, wait } => {
                let patience = wait.map(Period::at_least).unwrap_or_default();
                let message = inbox.wait(correlation, waiter, patience).await?;
                let message = message
                    .ok_or_else(|| Failure::not_found("no message is waiting for that key"))?;
                if !out.is_json {
                    let (source, id) =
                        (escape(message.source.as_str()), escape(message.id.as_str()));
                    output::note(format_args!(
                        "Claimed {id} from {source}. `inbox ack` ends the claim."
                    ));
                }
                print_data(out, names(Some(&message)), &message.data)
            }
            Self::Ack { message: Named { source, id }, waiter } => {
                inbox.acknowledge(source, id, waiter).await?;
                out.result(&json!({ "status": "done" }), "Acknowledged.")
            }
            Self::Get(Named { source, id }) => {
                let (info, message) =
                    (inbox.info(&source, &id).await?, inbox.get(source, id).await?);
                print_data(out, summary(&info), &message.data)
            }
            Self::List { dead } => {
                let mut list = if dead { inbox.dead_letters() } else { inbox.list() };
                let mut table =
                    Table::new(["SOURCE", "ID", "CORRELATION", "STATUS", "RECEIVED", "PSEUDONYM"]);
                while let page @ [_, ..] = &list.next_page().await?[..] {
                    out.list(&mut table, page, summary, cells)?;
                    out.check_is_read()?;
                }
                Ok(())
            }
            Self::Expire { older_than } => {
                let expired = inbox.expire(older_than).await?;
                out.result(
                    &json!({ "expired": expired }),
                    format!("Made {}.", count(expired, "dead letter")),
                )
            }
            Self::Requeue(Named { source, id }) => {
                inbox.requeue(source, id).await?;
                out.result(&json!({ "status": "waiting" }), "It is waiting.")
            }
            Self::Dismiss { pseudonym } => {
                inbox.dismiss(pseudonym).await?;
                out.result(&json!({ "status": "done" }), "Dismissed.")
            }
            Self::Hold { message: Named { source, id }, reason } => {
                super::hold(&tenant, &inbox.known_scope(source, id).await?, &reason, context).await
            }
            Self::Erase { message: Named { source, id }, reason } => {
                let erasure = tenant.message_erasure(source, id, context.actor()?, &reason).await?;
                context.confirm("Erase this message?")?;
                let settled = erasure.run_or_defer(Waiting::Never).await;
                let settled = settled.map_err(|it| advise(it, &mut context.out))?;
                let labels = Labels::of(&tenant, std::iter::empty()).await;
                print_settled(&tenant, &settled, &labels, &mut context.out).await
            }
        }
    }
}

use super::closings::ClosingList;
use super::names::find;
use crate::input::parse_date;
use crate::output::{Table, count, escape};
use crate::{Context, Result};
use serde_json::{Value, json};
use shredlog::{Name, Scope, ScopeInfo, ScopeStatus, StreamInfo, Tenant, Timestamp};

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  shredlog scope show subject:ada@example.org")]
pub(crate) enum Scopes {
    /// List every scope. An erased one shows only its pseudonym
    #[command(after_help = "Example:\n  shredlog scope list")]
    List,
    /// Show a scope's pseudonym, streams, aliases and erasures
    #[command(after_help = "Example:\n  shredlog scope show subject:ada@example.org")]
    Show {
        /// The scope or an alias, as kind:name
        scope: Scope,
    },
    /// Open a new scope, or a closed one again
    #[command(after_help = "Example:\n  shredlog scope open case:114 --at 2019-03-01")]
    Open(Dated),
    /// Close a scope. It then takes no writes, and can fall due
    #[command(after_help = "\
Examples:
  shredlog scope close case:114 --at 2020-01-15
  shredlog scope close --from matters.csv --kind case --scope-from id --time-from closed")]
    Close {
        /// The scope or an alias, as kind:name
        #[arg(required_unless_present = "from", conflicts_with = "from")]
        scope: Option<Scope>,
        /// When that happened, in ISO 8601. Without a zone it is UTC
        #[arg(long, value_name = "DATE", value_parser = parse_date)]
        at: Option<Timestamp>,
        #[command(flatten)]
        list: Box<ClosingList>,
    },
    /// Declare, for good, that a scope is erased whenever another is
    #[command(after_help = "Example:\n  shredlog scope link marketing:42 --erased-with subject:42")]
    Link {
        /// The scope that follows, as kind:name
        scope: Scope,
        /// The scope that it follows, and whose holds cover it
        #[arg(long, value_name = "SCOPE")]
        erased_with: Scope,
    },
    /// Manage other names for a scope
    #[command(subcommand)]
    Alias(Aliases),
}

#[derive(clap::Args)]
pub(crate) struct Dated {
    /// The scope or an alias, as kind:name
    scope: Scope,
    /// When that happened, in ISO 8601. Without a zone it is UTC
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    at: Option<Timestamp>,
}

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  shredlog scope alias add subject:42 email:ada@example.org")]
pub(crate) enum Aliases {
    /// Give a scope another name
    #[command(after_help = "Example:\n  shredlog scope alias add subject:42 email:ada@example.org")]
    Add {
        /// The scope, as kind:name
        scope: Scope,
        /// The alias, as kind:name
        alias: Scope,
    },
    /// Free an alias for another use, as an act of the ledger
    #[command(
        after_help = "Example:\n  shredlog scope alias free email:ada@example.org --reason 'new account'"
    )]
    Free {
        /// The alias, as kind:name
        alias: Scope,
        /// Why. It is kept for good, so it must not name the person
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Scopes {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let tenant = context.tenant().await?;
        match self {
            Self::List => list(&tenant, context).await,
            Self::Show { scope } => show(&tenant, &scope, context).await,
            Self::Open(Dated { scope, at }) => {
                tenant.open_scope(&scope, at, context.actor()?).await?;
                show(&tenant, &scope, context).await
            }
            Self::Close { scope: None, at, list } => list.run(at, context).await,
            Self::Close { scope: Some(scope), at, .. } => {
                tenant.close_scope(&scope, at, context.actor()?).await?;
                show(&tenant, &scope, context).await
            }
            Self::Link { scope, erased_with } => {
                let was_known = tenant.scope(&scope).await?.is_some();
                tenant.link(&scope, &erased_with, context.actor()?).await?;
                let new = if was_known { "" } else { ", which was never seen before," };
                let [scope, with] = [scope, erased_with].map(|it| escape(&it.to_string()));
                let result = json!({ "linked": true, "was_known": was_known });
                context.out.result(&result, format!("{scope}{new} is erased whenever {with} is."))
            }
            Self::Alias(Aliases::Add { scope, alias }) => {
                let id = find(&tenant, &scope).await?.id;
                tenant.batch().claim(&alias, &scope).commit().await?;
                context.out.result(&json!({ "scope": id }), "The alias names the scope now.")
            }
            Self::Alias(Aliases::Free { alias, reason }) => {
                tenant.free_alias(&alias, context.actor()?, &reason).await?;
                context.out.result(&json!({ "freed": true }), "The alias is free.")
            }
        }
    }
}

fn status(info: &ScopeInfo) -> &'static str {
    match (info.status, info.closed_at) {
        (ScopeStatus::Live, None) => "live",
        (ScopeStatus::Live, Some(_)) => "closed",
        _ => "erased",
    }
}

fn summary(info: &ScopeInfo) -> Value {
    let erasures = info.erasures.iter();
    let erasures =
        erasures.map(|it| json!({ "revision": it.revision, "at": it.at, "reason": it.reason }));
    json!({
        "scope": info.name.as_ref().map(Scope::to_string),
        "id": info.id,
        "kind": info.kind,
        "status": status(info),
        "revision": info.revision,
        "erasures": erasures.collect::<Vec<_>>(),
        "streams": info.streams,
        "linked_streams": info.links,
        "opened_at": info.opened_at,
        "closed_at": info.closed_at,
        "holds": info.holds,
        "erased_with_it": info.children,
        "erasure_deferred": info.is_deferred,
    })
}

async fn list(tenant: &Tenant, context: &mut Context) -> Result<()> {
    let mut table = Table::new(["PSEUDONYM", "STATUS", "REVISION", "STREAMS", "SCOPE"]);
    let mut scopes = tenant.scopes();
    while let page @ [_, ..] = &scopes.next_page().await?[..] {
        context.out.list(&mut table, page, summary, |info| {
            let name = info.name.as_ref().map_or(format!("{}:?", info.kind), Scope::to_string);
            let ScopeInfo { id, revision, streams, .. } = info;
            [id.to_string(), status(info).into(), revision.to_string(), streams.to_string(), name]
        })?;
        context.out.check_is_read()?;
    }
    Ok(())
}

async fn show(tenant: &Tenant, scope: &Scope, context: &mut Context) -> Result<()> {
    let (info, streams) = (find(tenant, scope).await?, tenant.streams(scope).await?);
    let mut aliases = tenant.names(scope).await?;
    aliases.retain(|name| tenant.pseudonym(name) != info.id);
    let aliases: Vec<String> = aliases.iter().map(Scope::to_string).collect();

    let mut lines = vec![
        escape(&info.name.as_ref().unwrap_or(scope).to_string()),
        format!("  Pseudonym:  {}", info.id),
        format!("  Status:     {}, revision {}", status(&info), info.revision),
        format!("  Opened:     {:.0}", info.opened_at),
    ];
    lines.extend(info.closed_at.map(|at| format!("  Closed:     {at:.0}")));
    lines.extend((info.holds > 0).then(|| format!("  Held by:    {}", count(info.holds, "hold"))));
    lines.extend(
        (info.children > 0)
            .then(|| format!("  Takes:      {} with it", count(info.children, "scope"))),
    );
    lines.extend(info.is_deferred.then(|| "  Erasure:    deferred".to_owned()));
    for it in &info.erasures {
        lines.push(format!(
            "  Erased:     revision {} at {}: {}",
            it.revision,
            it.at,
            escape(&it.reason)
        ));
    }
    lines.extend(aliases.iter().map(|alias| format!("  Alias:      {}", escape(alias))));
    lines.extend(streams.iter().map(|stream| format!("  Stream:     {}", describe(stream))));
    lines
        .extend((info.links > 0).then(|| format!("  Fields in:  {}", count(info.links, "stream"))));

    let stream = |it: &StreamInfo| {
        let (name, id) = (it.name.as_ref().map(Name::as_str), it.id.to_string());
        json!({ "name": name, "id": id, "records": it.version, "clear": it.is_clear, "closed": it.is_closed })
    };
    let mut result = summary(&info);
    result["aliases"] = json!(aliases);
    result["stream_list"] = streams.iter().map(stream).collect();
    context.out.result(&result, lines.join("\n"))
}

fn describe(stream: &StreamInfo) -> String {
    let name = stream.name.as_ref().map_or("(name erased)".into(), |name| escape(name.as_str()));
    let clear = if stream.is_clear { ", clear" } else { "" };
    let closed = if stream.is_closed { ", closed" } else { "" };
    format!("{name}, {}{clear}{closed}", count(stream.version, "record"))
}

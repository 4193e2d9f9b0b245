use crate::output::{Table, count, escape};
use crate::{Context, Failure, Result};
use serde_json::{Value, json};
use shredlog::{Name, Scope, ScopeInfo, ScopeStatus, StreamInfo, Tenant};

#[derive(clap::Subcommand)]
pub(crate) enum Scopes {
    /// List every scope. An erased one shows only its pseudonym
    List,
    /// Show a scope's pseudonym, streams, aliases and erasures
    Show {
        /// The scope or an alias, as kind:name
        scope: Scope,
    },
    /// Manage other names for a scope
    #[command(subcommand)]
    Alias(Aliases),
}

#[derive(clap::Subcommand)]
pub(crate) enum Aliases {
    /// Give a scope another name
    Add {
        /// The scope, as kind:name
        scope: Scope,
        /// The alias, as kind:name
        alias: Scope,
    },
    /// Free an alias for another use, as an act of the ledger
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

pub(super) async fn find(tenant: &Tenant, scope: &Scope) -> Result<ScopeInfo> {
    tenant.scope(scope).await?.ok_or_else(|| {
        let (kind, id) = (scope.kind(), tenant.pseudonym(scope));
        Failure::not_found(format!("this tenant has never seen a {kind} of that name ({id})"))
    })
}

fn status(info: &ScopeInfo) -> &'static str {
    if info.status == ScopeStatus::Live { "live" } else { "erased" }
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
    ];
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

use crate::output::Table;
use crate::{Context, Result};
use serde_json::json;
use shredlog::{Decision, LedgerEntry};

pub(super) async fn run(context: &mut Context) -> Result<()> {
    let mut ledger = context.tenant_or_remains().await?.ledger().await?;
    let mut table = Table::new(["ENTRY", "AT", "ACT", "SCOPE", "ACTOR", "REASON"]);
    let json = |entry: &LedgerEntry| {
        let mut json = json!(entry.decision());
        json["details"] = json["act"].as_object().and_then(|it| it.values().next()).cloned().into();
        (json["act"], json["seq"]) =
            (entry.decision().act.as_str().into(), entry.mark().seq.into());
        json
    };
    while let entries @ [_, ..] = &ledger.next_page().await?[..] {
        context.out.list(&mut table, entries, json, |entry| {
            let Decision { act, scope, at, actor, reason, .. } = entry.decision();
            let (seq, at) = (entry.mark().seq.to_string(), format!("{at:.0}"));
            [seq, at, act.as_str().into(), scope.to_string(), actor.to_string(), reason.clone()]
        })?;
        context.out.check_is_read()?;
    }
    Ok(())
}

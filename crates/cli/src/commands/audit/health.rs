//! The drill and the doctor.

use crate::output::{Table, count, escape};
use crate::{Context, Failure, Result};
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::json;
use shredlog::Error;
use shredlog::audit::{Check, DrillReport, Finding, Tally};

/// Enough for a screen. `--json` has them all.
const SHOWN_OF_A_KIND: usize = 10;

fn words(name: &impl Serialize) -> String {
    json!(name).as_str().unwrap_or_default().replace('_', " ")
}

fn conclude(who: &str, findings: usize) -> Result<()> {
    match findings {
        0 => Ok(()),
        _ => Err(Failure::from(Error::Unsound(format!(
            "{who} has {}",
            count(findings as u64, "finding")
        )))),
    }
}

pub(super) async fn drill(context: &mut Context) -> Result<()> {
    context.tenant().await?;
    let report = context.log().await?.drill(context.tenant_name()).await?;
    let (DrillReport { opened, findings, not_checked, .. }, total) = (&report, report.total());
    if !context.out.is_json {
        let cells = |(sort, Tally { readable, erased, failed, .. }): &(&&str, &Tally)| {
            let [readable, erased, failed] =
                [readable, erased, failed].map(|it| HumanCount(*it).to_string());
            [sort.to_string(), readable, erased, failed]
        };
        let mut table = Table::new(["", "READABLE", "ERASED", "FAILED"]);
        context.out.list(&mut table, &Vec::from_iter(opened), |_| (), cells)?;
    }
    let mut paragraphs: Vec<_> = findings.chunk_by(|a, b| a.kind == b.kind).map(describe).collect();
    paragraphs.extend(findings.is_empty().then(|| "No findings.".into()));
    let text =
        format!("\n{}\n\nNot checked:\n  {}", paragraphs.join("\n\n"), not_checked.join("\n  "));
    let result = json!({
        "ok": findings.is_empty(), "readable": total.readable, "erased": total.erased,
        "opened": opened, "findings": findings, "not_checked": not_checked,
    });
    context.out.result(&result, text)?;
    conclude("the drill", findings.len())
}

/// The findings of one kind.
fn describe(findings: &[Finding]) -> String {
    let mut text = format!("Finding: {}", words(&findings[0].kind));
    for Finding { scope, count, first, cause, .. } in findings.iter().take(SHOWN_OF_A_KIND) {
        let scope = scope.map(|scope| format!("scope {scope}: ")).unwrap_or_default();
        let more = if *count > 1 { format!(", and {} more", count - 1) } else { String::new() };
        text += &format!("\n  {scope}{first}{more}\n    {}", escape(cause));
    }
    if let more @ 1.. = findings.len().saturating_sub(SHOWN_OF_A_KIND) {
        text += &format!("\n  and {}, which --json lists", count(more as u64, "more scope"));
    }
    format!("{text}\n  Remedy: {}", findings[0].remedy)
}

pub(super) async fn doctor(context: &mut Context) -> Result<()> {
    context.tenant().await?;
    let log = context.log().await?;
    let checkup = context.builder()?.doctor(&log, context.tenant_name()).await?;
    let findings: Vec<_> = checkup.findings().collect();
    let line = |Check { check, verdict, detail, remedy, .. }: &Check| {
        let remedy =
            remedy.as_ref().map(|remedy| format!("\n{:26}{remedy}", "")).unwrap_or_default();
        format!("{:13}{check:13}{}{remedy}", words(verdict), escape(detail))
    };
    let result =
        json!({ "ok": findings.is_empty(), "checks": checkup.checks, "findings": findings });
    context.out.result(&result, checkup.checks.iter().map(line).collect::<Vec<_>>().join("\n"))?;
    conclude("the doctor", findings.len())
}

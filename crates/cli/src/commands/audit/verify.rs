use crate::output::count;
use crate::{Context, Result};
use serde_json::json;
use shredlog::{Error, Verification};

pub(super) async fn run(context: &mut Context) -> Result<()> {
    let data = context.data()?.open_without_keys().await?;
    let examined = data.examine(context.tenant_name()).await;
    _ = data.close().await;
    let Verification { records, streams, findings, .. } = examined?;

    let [cut_off, rewritten] = Verification::NOT_CHECKED;
    let described: Vec<String> = findings.iter().map(ToString::to_string).collect();
    let text = match findings.is_empty() {
        true => format!(
            "The chain holds: {} in {}.\nWithout a checkpoint this cannot tell {cut_off}, or \
             {rewritten}.",
            count(records, "record"),
            count(streams, "stream")
        ),
        false => format!("The chain is broken:\n  {}", described.join("\n  ")),
    };
    let result = json!({
        "ok": findings.is_empty(),
        "records": records,
        "streams": streams,
        "findings": described,
        "not_checked": Verification::NOT_CHECKED,
    });
    context.out.result(&result, text)?;
    let advice = Some("Restore the data from a backup.");
    findings.first().map_or(Ok(()), |it| Err(crate::Failure::Library(Error::Damaged(*it), advice)))
}

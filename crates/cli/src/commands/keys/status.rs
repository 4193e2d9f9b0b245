use crate::output::{count, escape};
use crate::{Context, Result};
use shredlog::keys::{KeyStatus, RootStatus};

pub(super) async fn run(context: &mut Context) -> Result<()> {
    let status = context.log().await?.key_status().await?;
    context.out.result(&status, describe(&status))
}

fn describe(status: &KeyStatus) -> String {
    let mut lines = match &status.root {
        Some(root) => describe_root(root),
        None => vec!["Root key:   none, since the keys are in a key service".to_owned()],
    };
    lines.extend(status.retiring.map(|old| {
        format!("Rotation:   root key {} is not retired yet; run `keys rotate` again", old.number)
    }));
    lines.extend(
        status.moving_to.iter().map(|to| {
            format!("Move:       to {} has not ended; run `keys move` again", escape(to))
        }),
    );
    lines.push(match (status.oldest_not_final, status.erasures_need_rotation) {
        (Some(oldest), _) => format!(
            "Not final:  {}, since {oldest:.0}; `keys rotate` settles that",
            count(status.not_final, "erasure")
        ),
        (None, true) => "Not final:  none, but further erasures may wait for a rotation".to_owned(),
        (None, false) => "Not final:  none, and further erasures are final at once".to_owned(),
    });
    lines.join("\n")
}

fn describe_root(root: &RootStatus) -> Vec<String> {
    let since = root.since.map(|since| format!(", since {since:.0}")).unwrap_or_default();
    let saved = if root.is_saved { "" } else { ", only in the key folder" };
    let backups = match (root.backups, root.last_backup) {
        (0, _) => "none".to_owned(),
        (begun, None) => format!("{begun} begun, and none complete"),
        (begun, Some(last)) => format!("{begun}, the last complete at {last:.0}"),
    };
    vec![format!("Root key:   {}{since}{saved}", root.number), format!("Backups:    {backups}")]
}

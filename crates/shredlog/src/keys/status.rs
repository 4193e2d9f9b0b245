use super::all_receipts;
use crate::{Error, Shredlog, Timestamp};
use serde::Serialize;
use shredlog_fence::Stage;

/// The state of a deployment's keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KeyStatus {
    /// The current root key. Keys in a key service have none.
    pub root: Option<RootStatus>,
    /// The root that an unfinished rotation has yet to retire.
    pub retiring: Option<RootStatus>,
    /// Where an unfinished move leads.
    pub moving_to: Option<String>,
    /// Whether an erasure may have to wait for a rotation to be final.
    pub erasures_need_rotation: bool,
    /// The erasures, in all tenants, whose receipts do not read as final.
    pub not_final: u64,
    /// When the oldest of them was decided.
    pub oldest_not_final: Option<Timestamp>,
}

/// A root key that is not retired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RootStatus {
    /// Its number.
    pub number: u32,
    /// When it was made, if that is known.
    pub since: Option<Timestamp>,
    /// Whether it is kept, or was saved, outside the key folder.
    #[serde(rename = "saved")]
    pub is_saved: bool,
    /// The key backups that were begun under it, complete or not.
    pub backups: u32,
    /// When the last of them was complete.
    pub last_backup: Option<Timestamp>,
}

impl Shredlog {
    /// The root, the backups, and what is unfinished. It reads every receipt.
    pub async fn key_status(&self) -> Result<KeyStatus, Error> {
        let mut status = KeyStatus::default();
        if let Ok(ring) = self.slot_ring() {
            let describe = |root: &shredlog_rings::Root| RootStatus {
                number: root.number.into(),
                since: root.since,
                is_saved: root.is_saved || !ring.needs_saving(),
                backups: root.backups.into(),
                last_backup: root.last_backup,
            };
            let state = ring.state().await?;
            (status.root, status.retiring) =
                (Some(describe(&state.root)), state.retiring.as_ref().map(describe));
            status.erasures_need_rotation = !ring.is_final_at_once(&state);
        }
        let custody = self.deployment.keys().custody(self.deployment.id()).await?;
        status.moving_to = custody.filter(|it| it.stage != Stage::Settled).map(|it| it.other);

        for (name, _) in self.deployment.tenants().await? {
            let scopes = match self.deployment.open_tenant(&name).await {
                // An erasure that waits for the move keeps its tenant from opening.
                Err(Error::Refused(_)) if status.moving_to.is_some() => continue,
                opened => opened?,
            };
            let (count, oldest) = all_receipts(&scopes).count_not_final().await?;
            status.not_final += count;
            status.oldest_not_final = status.oldest_not_final.into_iter().chain(oldest).min();
        }
        Ok(status)
    }
}

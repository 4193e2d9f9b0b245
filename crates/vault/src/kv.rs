use crate::Vault;
use crate::call::{Call, Effect, Failure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use shredlog_keyring::{BackendErrorKind, Entry};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Everything that shredlog keeps in a KV mount is in this folder.
const ROOT: &str = "shredlog";

/// Versioned bytes in a KV version 2 engine.
pub(crate) struct Kv<'a> {
    pub(crate) vault: &'a Vault,
    pub(crate) mount: &'a str,
    /// Set once the mount has passed [`check_mount`](Self::check_mount).
    pub(crate) checked: &'a AtomicBool,
}

#[derive(Deserialize)]
struct Secret {
    data: Value,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    version: u64,
}

impl Kv<'_> {
    pub(crate) async fn read(&self, path: &str) -> Result<Option<Entry>, Failure> {
        let reply = self.vault.send(Call::get(self.path("data", path))).await?;
        if reply.is_absent() {
            return self.check_mount().await.map(|()| None);
        }
        if reply.status() == 404 && reply.any_data::<Secret>().is_some() {
            let problem = "an entry was deleted in Vault: restore it with `vault kv undelete`";
            return Err(reply.error(BackendErrorKind::Damaged, problem).into());
        }
        let Secret { data, metadata: Metadata { version } } = reply.data()?;
        match data["value"].as_str().map(|value| BASE64_STANDARD.decode(value)) {
            Some(Ok(value)) => Ok(Some(Entry { version, value: value.into() })),
            _ => {
                let problem = "an entry in Vault is not one that shredlog wrote";
                Err(reply.error(BackendErrorKind::Damaged, problem).into())
            }
        }
    }

    /// Stores `value` if the entry is at the `expected` version, and says whether it did.
    pub(crate) async fn swap(
        &self,
        path: &str,
        expected: Option<u64>,
        value: &[u8],
    ) -> Result<bool, Failure> {
        self.check_mount().await?;
        // No entry has these versions. Vault reads 0 as "absent", and cannot parse the others.
        if expected.is_some_and(|version| version == 0 || i64::try_from(version).is_err()) {
            return Ok(false);
        }
        let body = json!({
            "options": { "cas": expected.unwrap_or(0) },
            "data": { "value": BASE64_STANDARD.encode(value) },
        });
        let call = Call::post(self.path("data", path), &body, Effect::Once).confidential();
        let reply = self.vault.send(call).await?;
        if reply.says(400, "check-and-set parameter did not match") {
            return Ok(false);
        }
        Ok(reply.data::<Metadata>().map(|_| true)?)
    }

    /// The names in a folder. Those of folders end in `/`.
    pub(crate) async fn list(&self, folder: &str) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct Listing {
            keys: Vec<String>,
        }
        let call = Call::get(self.path("metadata", folder) + "/?list=true");
        let reply = self.vault.send(call).await?;
        if reply.is_absent() {
            return self.check_mount().await.map(|()| Vec::new());
        }
        Ok(reply.data::<Listing>()?.keys)
    }

    /// Makes sure, before an absence is believed or anything is written, that the mount is KV
    /// version 2. Version 1 reports absence in the same words, and ignores check-and-set.
    async fn check_mount(&self) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Settings {
            delete_version_after: String,
        }
        if self.checked.load(Relaxed) {
            return Ok(());
        }
        let reply = self.vault.send(Call::get(format!("{}/config", self.mount))).await?;
        let refuse = |problem| Failure::General(reply.error(BackendErrorKind::Refused, problem));
        if reply.is_absent() {
            return Err(refuse("the Vault mount is not KV version 2: name one that is with `kv`"));
        }
        let lifetime = reply.data::<Settings>().map_err(Failure::General)?.delete_version_after;
        // A negative one forbids expiry, also where an entry's own settings ask for it.
        if lifetime != "0s" && !lifetime.starts_with('-') {
            return Err(refuse("the KV mount lets entries expire: unset its delete_version_after"));
        }
        self.checked.store(true, Relaxed);
        Ok(())
    }

    fn path(&self, endpoint: &str, path: &str) -> String {
        format!("{}/{endpoint}/{ROOT}/{path}", self.mount)
    }
}

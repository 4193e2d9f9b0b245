use crate::Vault;
use crate::call::Call;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Map, Value};
use shredlog_keyring::{BackendError, Resolver, Secret, async_trait};

/// Secrets in one folder of the KV version 2 mount. A name is `PATH#FIELD`, and the field is `value`
/// if it is left out.
#[derive(Clone, Debug)]
pub struct VaultSecrets {
    pub(crate) vault: Vault,
    pub(crate) folder: String,
}

#[derive(Deserialize)]
struct Version {
    /// `None` once it is deleted.
    data: Option<Map<String, Value>>,
}

#[async_trait]
impl Resolver for VaultSecrets {
    async fn resolve(&self, name: &str) -> Result<Option<Secret>, BackendError> {
        let (path, field) = name.rsplit_once('#').unwrap_or((name, "value"));
        let segments = self.folder.split('/').chain(path.split('/')).filter(|it| !it.is_empty());
        if segments.clone().any(|segment| matches!(segment, "." | "..")) {
            return Ok(None);
        }
        let encoded = segments.map(|it| format!("/{}", utf8_percent_encode(it, NON_ALPHANUMERIC)));
        let call =
            Call::get(format!("{}/data{}", self.vault.kv().mount, encoded.collect::<String>()));
        let reply = self.vault.send(call).await?;
        if reply.is_absent() || reply.any_data().is_some_and(|it: Version| it.data.is_none()) {
            return Ok(None);
        }
        let value = reply.data::<Version>()?.data.and_then(|mut data| data.remove(field));
        Ok(value.map(|value| match value {
            Value::String(text) => Secret::new(text),
            other => Secret::new(other.to_string()),
        }))
    }
}

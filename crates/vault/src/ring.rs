use crate::Vault;
use crate::call::{Call, Effect, Failure};
use crate::ciphertext::Ciphertext;
use crate::client::each;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shredlog_keyring::{
    BackendError, BackendErrorKind, Finality, KeyFailure, KeyName, KeyRing, Mark, SecretKey,
    WrappedKey, async_trait,
};
use shredlog_tenancy::TenantId;
use zeroize::Zeroizing;

const NO_KEY: &str = "encryption key not found";
/// How often a deletion is tried while racing writers and erasers keep making the key again.
const DELETE_ROUNDS: usize = 32;

/// A key ring in Vault's transit engine, with one transit key for each name.
///
/// Only `applied` and `set_applied` use the KV engine.
#[derive(Clone, Debug)]
pub struct VaultRing(Vault);

impl VaultRing {
    pub(crate) fn new(vault: Vault) -> Self {
        Self(vault)
    }

    fn path(&self, endpoint: &str, name: &KeyName) -> String {
        format!("{}/{endpoint}/{}", self.0.transit_mount(), hex::encode(name.to_bytes()))
    }

    /// Makes the key if there is none. It answers `false` while a deletion is under way.
    async fn create(&self, name: &KeyName) -> Result<bool, Failure> {
        let create = Call::post(self.path("keys", name), &json!({}), Effect::Harmless);
        let reply = self.0.send(create).await?;
        if reply.says(500, "returned policy was nil") {
            return Ok(false);
        }
        Ok(reply.data::<KeySettings>().map(|_| true)?)
    }

    async fn encrypt(
        &self,
        name: &KeyName,
        key: &SecretKey,
    ) -> Result<Result<WrappedKey, KeyFailure>, Failure> {
        #[derive(Serialize)]
        struct Request {
            plaintext: Zeroizing<String>,
            associated_data: String,
        }
        #[derive(Deserialize)]
        struct Encrypted {
            ciphertext: String,
        }
        let request = Request {
            plaintext: BASE64_STANDARD.encode(key.expose()).into(),
            associated_data: associated_data(name),
        };
        // At worst this makes a key that nothing is wrapped under.
        let encrypt = Call::post(self.path("encrypt", name), &request, Effect::Harmless);
        let encrypt = encrypt.confidential();

        // Encrypting makes the key, unless the mount has `disable_upsert` or a deletion is under way.
        let mut reply = self.0.send(encrypt.clone()).await?;
        if reply.says(400, NO_KEY) && self.create(name).await? {
            reply = self.0.send(encrypt).await?;
        }
        if reply.says(400, NO_KEY) {
            return Ok(Err(KeyFailure::Missing));
        }
        let Encrypted { ciphertext } = reply.data()?;
        Ok(Ok(Ciphertext::parse(&ciphertext).ok_or_else(|| reply.unexpected())?.pack()))
    }

    async fn decrypt(
        &self,
        name: &KeyName,
        wrapped: &WrappedKey,
    ) -> Result<Result<SecretKey, KeyFailure>, Failure> {
        #[derive(Deserialize)]
        struct Decrypted {
            plaintext: Zeroizing<String>,
        }
        // Vault is asked even about bytes that it never made, to tell a missing key from a mismatch.
        let ciphertext = Ciphertext::unpack(wrapped).unwrap_or(Ciphertext::OF_NO_KEY);
        let request =
            json!({ "ciphertext": ciphertext.to_text(), "associated_data": associated_data(name) });
        let call = Call::post(self.path("decrypt", name), &request, Effect::Harmless);
        let reply = self.0.send(call).await?;

        if reply.says(400, NO_KEY) {
            return Ok(Err(KeyFailure::Missing));
        }
        if reply.says(400, "disallowed by policy (too old)") {
            return Ok(Err(KeyFailure::Retired { version: ciphertext.version }));
        }
        if reply.says(400, "message authentication failed") || reply.says(400, "version is too new")
        {
            return Ok(Err(KeyFailure::Mismatch));
        }
        let Decrypted { plaintext } = reply.data()?;
        let key = BASE64_STANDARD.decode(&plaintext).ok().map(Zeroizing::new);
        Ok(Ok(key.and_then(|key| SecretKey::from_slice(&key)).ok_or_else(|| reply.unexpected())?))
    }

    async fn delete(&self, name: &KeyName) -> Result<Finality, Failure> {
        let key = self.path("keys", name);
        let allowed = json!({ "deletion_allowed": true });
        let allow = Call::post(format!("{key}/config"), &allowed, Effect::Harmless);
        let mut is_remade = false;
        for _ in 0..DELETE_ROUNDS {
            // Only transit gives these answers, so the bare 204 below is transit's too.
            let reply = self.0.send(allow.clone()).await?;
            if !reply.says(400, "no existing key named") && !reply.says(500, "key has been deleted")
            {
                reply.data::<KeySettings>()?;
            }
            // A key looks absent as soon as another's deletion begins, and that can still fail.
            // Deleting waits for it, so it is the one answer to trust.
            let reply = self.0.send(Call::delete(key.clone())).await?;
            let is_absent = reply.says(400, "could not delete key; not found");
            if reply.status() == 204 || (is_absent && is_remade) {
                return Ok(Finality::Final);
            }
            // Vault deletes a key, and then its archive, which holds the key's bytes too. If it
            // stopped between the two, only deleting another key of that name reaches the archive.
            if is_absent {
                is_remade = self.create(name).await?;
                continue;
            }
            // Vault reports a failure of its storage as a bad request too.
            if reply.says(400, "error deleting key") {
                let problem = "Vault's storage failed while it deleted a key";
                return Err(reply.error(BackendErrorKind::OutcomeUnknown, problem).into());
            }
            if !reply.says(400, "deletion is not allowed") {
                return Err(reply.unexpected().into());
            }
        }
        let problem = "Vault will not delete the key: its deletion_allowed does not stay set";
        Err(Call::delete(key).error(BackendErrorKind::Refused, problem).into())
    }
}

#[async_trait]
impl KeyRing for VaultRing {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError> {
        let answers = each(keys, |(name, key)| self.encrypt(name, key)).await;
        Ok(answers.into_iter().map(|answer| answer?).collect())
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError> {
        let answers = each(keys, |(name, wrapped)| self.decrypt(name, wrapped)).await;
        Ok(answers.into_iter().map(|answer| answer?).collect())
    }

    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError> {
        Ok(each(names, |name| self.delete(name)).await)
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        let unreadable = || BackendError::damaged("the applied mark in Vault is unreadable");
        let entry = self.0.kv().read(&applied_path(tenant)).await?;
        entry.map(|entry| Mark::from_bytes(&entry.value).ok_or_else(unreadable)).transpose()
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        // A mount can demand check-and-set. Losing it is the same as being overwritten at once.
        let (kv, path) = (self.0.kv(), applied_path(tenant));
        let version = kv.read(&path).await?.map(|entry| entry.version);
        kv.swap(&path, version, &mark.to_bytes()).await?;
        Ok(())
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.disconnect();
        Ok(())
    }
}

fn applied_path(tenant: TenantId) -> String {
    format!("{tenant}/applied")
}

fn associated_data(name: &KeyName) -> String {
    BASE64_STANDARD.encode(name.to_bytes())
}

/// The form of transit's answer about a key.
#[derive(Deserialize)]
struct KeySettings {
    #[serde(rename = "deletion_allowed")]
    _deletion_allowed: bool,
}

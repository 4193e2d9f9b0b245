use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use shredlog_keyring::{
    BackendError, BackendErrorKind, Bytes, Finality, KeyFailure, KeyName, KeyRing, Mark, Register,
    SecretKey, Swap, WrappedKey,
};
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use shredlog_test_servers::Vault as Server;
use shredlog_vault::{Vault, VaultConfig};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub(crate) const TENANT: TenantId = TenantId::from_bytes([0xAB; 16]);

/// Ids that start with `shard`, and ascend with `number`.
pub(crate) fn scope(shard: u8, number: u16) -> ScopeId {
    let mut bytes = [shard; ScopeId::LEN];
    bytes[1..3].copy_from_slice(&number.to_be_bytes());
    ScopeId::from_bytes(bytes)
}

pub(crate) fn name(number: u16) -> KeyName {
    KeyName { tenant: TENANT, scope: scope(0xCD, number), revision: Revision::FIRST }
}

pub(crate) fn hex_of(name: KeyName) -> String {
    hex::encode(name.to_bytes())
}

pub(crate) fn config_for(address: &str) -> VaultConfig {
    // Far beyond what a loaded machine needs.
    format!("vault+{address}?timeout=2m").parse().unwrap()
}

/// One request that does not go through the adapter.
pub(crate) async fn http(method: &str, url: &str, token: &str, body: Bytes) -> (u16, Bytes) {
    let request = Request::builder().method(method).uri(url).header("x-vault-token", token);
    let client = Client::builder(TokioExecutor::new()).build_http();
    let response = client.request(request.body(Full::new(body)).unwrap()).await.unwrap();
    (response.status().as_u16(), response.collect().await.unwrap().to_bytes())
}

/// A server with a transit and a KV mount, seen as its operator.
pub(crate) struct Site<'a> {
    pub(crate) server: &'a Server,
    /// Unique on the server, for naming policies and further mounts.
    pub(crate) id: String,
    pub(crate) transit: String,
    pub(crate) kv: String,
}

impl<'a> Site<'a> {
    /// Fresh mounts on a server that the tests share.
    pub(crate) async fn new() -> Self {
        static SERVER: LazyLock<Server> = LazyLock::new(|| Server::start().unwrap());
        static SITES: AtomicU32 = AtomicU32::new(0);
        let id = format!("site-{}", SITES.fetch_add(1, Ordering::Relaxed));
        let (transit, kv) = (format!("{id}/keys"), format!("{id}/register"));
        let site = Self { server: &SERVER, id, transit, kv };
        site.post(&format!("sys/mounts/{}", site.transit), json!({ "type": "transit" })).await;
        site.post(&format!("sys/mounts/{}", site.kv), json!({ "type": "kv-v2" })).await;
        let settings = format!("{}/config", site.kv);
        eventually(async || site.call("GET", &settings, json!({})).await.0 == 200).await;
        site
    }

    pub(crate) fn with_default_mounts(server: &'a Server) -> Self {
        Self { server, id: "own".into(), transit: "transit".into(), kv: "secret".into() }
    }

    /// The settings for these mounts, reached at `address`.
    pub(crate) fn config_via(&self, address: &str) -> VaultConfig {
        config_for(address).transit(&self.transit).kv(&self.kv).token(self.server.token())
    }

    pub(crate) fn config(&self) -> VaultConfig {
        self.config_via(self.server.address())
    }

    pub(crate) fn client(&self) -> Vault {
        Vault::new(self.config()).unwrap()
    }

    pub(crate) async fn call_as(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: Value,
    ) -> (u16, Value) {
        let url = format!("{}/v1/{path}", self.server.address());
        let (status, body) = http(method, &url, token, body.to_string().into()).await;
        (status, serde_json::from_slice(&body).unwrap_or_default())
    }

    pub(crate) async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.call_as(self.server.token(), method, path, body).await
    }

    async fn must(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, body) = self.call(method, path, body).await;
        assert!(status < 300, "{method} {path}: {status} {body}");
        body
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.must("GET", path, json!({})).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.must("POST", path, body).await
    }

    pub(crate) async fn delete(&self, path: &str) {
        self.must("DELETE", path, json!({})).await;
    }

    pub(crate) fn key(&self, endpoint: &str, name: KeyName) -> String {
        format!("{}/{endpoint}/{}", self.transit, hex_of(name))
    }

    pub(crate) fn entry(&self, endpoint: &str, scope: ScopeId) -> String {
        let shard = &scope.to_string()[..2];
        format!("{}/{endpoint}/shredlog/{TENANT}/scopes/{shard}/{scope}", self.kv)
    }

    pub(crate) async fn has_key(&self, name: KeyName) -> bool {
        let (status, body) = self.call("GET", &self.key("keys", name), json!({})).await;
        assert!(status == 200 || (status, &body) == (404, &json!({ "errors": [] })), "{body}");
        status == 200
    }

    /// Stores `policy` under the site's id.
    pub(crate) async fn set_policy(&self, policy: &str) {
        self.post(&format!("sys/policies/acl/{}", self.id), json!({ "policy": policy })).await;
    }

    /// A token with `policy` and no other.
    pub(crate) async fn token_with(&self, policy: &str, ttl: &str) -> String {
        self.set_policy(policy).await;
        let token = json!({ "policies": [self.id], "no_default_policy": true, "ttl": ttl });
        text(&self.post("auth/token/create", token).await["auth"]["client_token"])
    }
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub(crate) async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    for _ in 0..2400 {
        if condition().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    panic!("the condition did not come true in a minute");
}

pub(crate) async fn wrap(
    vault: &Vault,
    name: KeyName,
    key: &SecretKey,
) -> Result<WrappedKey, KeyFailure> {
    vault.ring().wrap(&[(name, key.clone())]).await?.remove(0)
}

pub(crate) async fn unwrap(
    vault: &Vault,
    name: KeyName,
    wrapped: &WrappedKey,
) -> Result<[u8; 32], KeyFailure> {
    Ok(*vault.ring().unwrap(&[(name, wrapped.clone())]).await?.remove(0)?.expose())
}

/// A random key, and its wrapped form.
pub(crate) async fn wrap_new(vault: &Vault, name: KeyName) -> ([u8; 32], WrappedKey) {
    let key = SecretKey::random();
    (*key.expose(), wrap(vault, name, &key).await.unwrap())
}

pub(crate) async fn destroy(vault: &Vault, name: KeyName) -> Result<Finality, BackendError> {
    vault.ring().destroy(&[name]).await?.remove(0)
}

pub(crate) async fn swap(
    vault: &Vault,
    scope: ScopeId,
    expected: Option<u64>,
    value: &'static str,
) -> Result<bool, BackendError> {
    let swap = Swap { scope, expected, value: value.into() };
    Ok(vault.register().swap(TENANT, vec![swap]).await?[0])
}

pub(crate) async fn read(
    vault: &Vault,
    scope: ScopeId,
) -> Result<Option<(u64, Bytes)>, BackendError> {
    let entry = vault.register().read(TENANT, &[scope]).await?.remove(0);
    Ok(entry.map(|entry| (entry.version, entry.value)))
}

/// The errors of wrapping, unwrapping and destroying, which must all fail in the backend.
pub(crate) async fn transit_errors(vault: &Vault) -> Vec<BackendError> {
    let backend = |failure| match failure {
        KeyFailure::Backend(error) => error,
        other => panic!("a failure read as a fact about the key: {other}"),
    };
    vec![
        backend(wrap(vault, name(1), &SecretKey::random()).await.unwrap_err()),
        backend(unwrap(vault, name(1), &WrappedKey::new(vec![1; 64])).await.unwrap_err()),
        destroy(vault, name(1)).await.unwrap_err(),
    ]
}

/// The errors of every operation on the KV mount, which must all fail.
pub(crate) async fn kv_errors(vault: &Vault) -> Vec<BackendError> {
    vec![
        read(vault, scope(1, 1)).await.unwrap_err(),
        swap(vault, scope(1, 1), None, "value").await.unwrap_err(),
        vault.register().list(TENANT, None).await.unwrap_err(),
        vault.ring().applied(TENANT).await.unwrap_err(),
        vault.ring().set_applied(TENANT, Mark::default()).await.unwrap_err(),
    ]
}

pub(crate) async fn all_errors(config: VaultConfig) -> Vec<BackendError> {
    let vault = Vault::new(config).unwrap();
    [transit_errors(&vault).await, kv_errors(&vault).await].concat()
}

#[track_caller]
pub(crate) fn assert_all(errors: &[BackendError], kind: BackendErrorKind, words: &str) {
    for error in errors {
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
}

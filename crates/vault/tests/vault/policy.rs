//! The policy that the manual gives.

use crate::support::*;
use serde_json::json;
use shredlog_keyring::{Finality, KeyFailure, KeyRing, Mark, Register, SecretKey};
use shredlog_test_servers::Vault as Server;
use shredlog_vault::Vault;
use std::error::Error;

fn documented() -> String {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/vault.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    manual.split_once("```hcl\n").unwrap().1.split_once("```").unwrap().0.to_owned()
}

/// The documented policy, for the mounts of `site`.
pub(crate) fn for_site(site: &Site<'_>) -> String {
    documented()
        .replace("\"transit/", &format!("\"{}/", site.transit))
        .replace("\"secret/", &format!("\"{}/", site.kv))
}

/// Runs every operation under `policy` alone, on keys and entries that belong to `round`.
async fn use_everything(site: &Site<'_>, policy: &str, round: u16) -> Result<(), Box<dyn Error>> {
    let token = site.token_with(policy, "1h").await;
    let vault = Vault::new(config_for(site.server.address()).token(&token))?;
    let (name, key) = (name(round), SecretKey::random());
    for disable_upsert in [false, true] {
        site.post("transit/config/keys", json!({ "disable_upsert": disable_upsert })).await;
        wrap(&vault, name, &key).await?;
        let wrapped = wrap(&vault, name, &key).await?;
        assert_eq!(&unwrap(&vault, name, &wrapped).await?, key.expose());
        assert_eq!(destroy(&vault, name).await?, Finality::Final);
        assert_eq!(destroy(&vault, name).await?, Finality::Final);
        assert_eq!(unwrap(&vault, name, &wrapped).await, Err(KeyFailure::Missing));
    }

    assert_eq!(read(&vault, name.scope).await?, None);
    assert!(swap(&vault, name.scope, None, "first").await?);
    assert!(swap(&vault, name.scope, Some(1), "second").await?);
    assert_eq!(read(&vault, name.scope).await?, Some((2, "second".into())));
    assert!(vault.register().list(TENANT, None).await?.contains(&name.scope));

    let mark = Mark { seq: round.into(), hash: [1; 32] };
    vault.ring().set_applied(TENANT, mark).await?;
    assert_eq!(vault.ring().applied(TENANT).await?, Some(mark));

    match site.call_as(&token, "POST", "auth/token/renew-self", json!({})).await.0 {
        200 => Ok(()),
        status => Err(format!("renewal denied: {status}").into()),
    }
}

#[tokio::test]
async fn the_documented_policy_is_enough_and_has_nothing_to_spare() {
    let server = Server::start().unwrap();
    let (site, policy) = (Site::with_default_mounts(&server), documented());
    use_everything(&site, &policy, 0).await.unwrap();

    let mut rounds = 1..;
    for (start, _) in policy.match_indices("capabilities") {
        let line = policy[start..].lines().next().unwrap();
        for capability in line.split('"').skip(1).step_by(2) {
            // No path here asks for sudo, so it stands in for nothing.
            let mut less = policy.clone();
            less.replace_range(start..start + line.len(), &line.replace(capability, "sudo"));
            let outcome = use_everything(&site, &less, rounds.next().unwrap()).await;
            let error = outcome.expect_err(&format!("{capability} is spare in {less}"));
            assert!(error.to_string().contains("denied"), "{error}");
        }
    }
    assert!(rounds.next() > Some(1));
}

#[tokio::test]
async fn the_documented_policy_lets_no_key_out_and_no_entry_go() {
    let site = Site::new().await;
    let token = site.token_with(&for_site(&site), "1h").await;
    wrap_new(&site.client(), name(1)).await;
    for (method, path, body) in [
        ("POST", site.key("keys", name(1)) + "/config", json!({ "exportable": true })),
        ("POST", site.key("keys", name(2)), json!({ "exportable": true })),
        ("GET", site.key("export/encryption-key", name(1)), json!({})),
        ("DELETE", site.entry("data", scope(1, 1)), json!({})),
        ("DELETE", site.entry("metadata", scope(1, 1)), json!({})),
    ] {
        assert_eq!(site.call_as(&token, method, &path, body).await.0, 403, "{method} {path}");
    }
}

#[tokio::test]
async fn a_root_key_needs_no_kv_mount() {
    let site = Site::new().await;
    let vault = Vault::new(site.config().kv("nowhere")).unwrap();
    let (key, wrapped) = wrap_new(&vault, name(1)).await;
    assert_eq!(unwrap(&vault, name(1), &wrapped).await, Ok(key));
    assert_eq!(destroy(&vault, name(1)).await, Ok(Finality::Final));
}

//! Tokens, AppRole and renewal, under the documented policy.

use crate::policy;
use crate::proxy::{Act, Proxy};
use crate::support::*;
use futures_util::future::join_all;
use serde_json::{Value, json};
use shredlog_keyring::BackendErrorKind::{Refused, Unavailable};
use shredlog_keyring::Register;
use shredlog_vault::{Vault, VaultConfig};
use std::sync::Arc;
use std::time::Duration;

/// A client of a new role with these settings, and the proxy that sees its requests.
async fn approle(site: &Site<'_>, mut role: Value) -> (VaultConfig, Arc<Proxy>) {
    site.set_policy(&policy::for_site(site)).await;
    site.post(&format!("sys/auth/{}", site.id), json!({ "type": "approle" })).await;
    let path = format!("auth/{}/role/shredlog", site.id);
    role["token_policies"] = json!([site.id]);
    role["token_no_default_policy"] = json!(true);
    site.post(&path, role).await;
    let role_id = text(&site.get(&format!("{path}/role-id")).await["data"]["role_id"]);
    let secret = site.post(&format!("{path}/secret-id"), json!({})).await;

    let proxy = Proxy::start(site.server.address()).await;
    let config = site.config_via(&proxy.address).approle_mount(&site.id);
    (config.approle(role_id, text(&secret["data"]["secret_id"])), proxy)
}

fn last_token(proxy: &Proxy) -> String {
    proxy.seen().last().unwrap().headers["x-vault-token"].to_str().unwrap().to_owned()
}

async fn is_valid(site: &Site<'_>, token: &str) -> bool {
    site.call("POST", "auth/token/lookup", json!({ "token": token })).await.0 == 200
}

#[tokio::test]
async fn an_idle_client_keeps_its_token_alive_until_it_is_dropped() {
    let site = Site::new().await;
    let token = site.token_with(&policy::for_site(&site), "4s").await;
    let vault = Vault::new(site.config().token(&token)).unwrap();
    let (key, wrapped) = wrap_new(&vault, name(1)).await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(unwrap(&vault, name(1), &wrapped).await, Ok(key));

    drop(vault);
    eventually(async || !is_valid(&site, &token).await).await;
}

#[tokio::test]
async fn concurrent_calls_share_one_login_which_is_renewed() {
    let site = Site::new().await;
    let (config, proxy) = approle(&site, json!({ "token_ttl": "6s" })).await;
    let vault = Vault::new(config).unwrap();
    join_all((0..20).map(|number| wrap_new(&vault, name(number)))).await;
    eventually(async || proxy.count("renew-self") >= 3).await;
    wrap_new(&vault, name(1)).await;
    assert_eq!(proxy.count("/login"), 1);
}

#[tokio::test]
async fn a_token_at_its_maximum_age_is_replaced_before_it_is_refused() {
    for token_type in ["service", "batch"] {
        let site = Site::new().await;
        let role = json!({ "token_ttl": "5s", "token_max_ttl": "6s", "token_type": token_type });
        let (config, proxy) = approle(&site, role).await;
        let vault = Vault::new(config).unwrap();
        wrap_new(&vault, name(1)).await;
        let first = last_token(&proxy);
        eventually(async || !is_valid(&site, &first).await).await;

        let before = proxy.count("/encrypt/");
        wrap_new(&vault, name(1)).await;
        assert_eq!(proxy.count("/encrypt/"), before + 1);
    }
}

#[tokio::test]
async fn a_revoked_token_brings_one_new_login_and_a_denied_path_none() {
    let site = Site::new().await;
    let (config, proxy) = approle(&site, json!({})).await;
    let vault = Vault::new(config).unwrap();
    wrap_new(&vault, name(1)).await;
    site.post("auth/token/revoke", json!({ "token": last_token(&proxy) })).await;
    join_all((0..20).map(|number| wrap_new(&vault, name(number)))).await;
    assert_eq!(proxy.count("/login"), 2);

    site.set_policy("path \"nothing\" { capabilities = [\"read\"] }").await;
    assert_all(&transit_errors(&vault).await, Refused, "check the policy");
    assert_eq!(proxy.count("/login"), 2);
}

#[tokio::test]
async fn a_wrong_secret_id_is_refused_without_a_login_for_each_item() {
    let site = Site::new().await;
    let (config, proxy) = approle(&site, json!({})).await;
    let vault = Vault::new(config.approle("no-such-role", "no-such-secret")).unwrap();
    let scopes: Vec<_> = (0..200).map(|number| scope(1, number)).collect();
    let error = vault.register().read(TENANT, &scopes).await.unwrap_err();
    assert!(!format!("{error:?} {vault:?}").contains("no-such"));
    assert_all(&[error], Refused, "AppRole login");
    assert_eq!(proxy.count("/login"), 1);
}

#[tokio::test]
async fn a_login_whose_reply_was_lost_changed_nothing_and_is_tried_later() {
    let site = Site::new().await;
    let (config, proxy) = approle(&site, json!({})).await;
    let vault = Vault::new(config).unwrap();
    proxy.on("/login", 1, Act::LoseReply);
    assert_eq!(swap(&vault, scope(1, 1), None, "value").await.unwrap_err().kind(), Unavailable);
    eventually(async || swap(&vault, scope(1, 1), None, "value").await == Ok(true)).await;
    assert_eq!(proxy.count("/login"), 2);
}

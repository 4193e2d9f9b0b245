//! Connections, retries, limits, and answers that are not Vault's.

use crate::proxy::{Act, Proxy};
use crate::support::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use shredlog_keyring::BackendErrorKind::{OutcomeUnknown, Refused, Unavailable};
use shredlog_keyring::{Finality, KeyRing, SecretKey};
use shredlog_test_servers::Vault as Server;
use shredlog_vault::Vault;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use tokio::net::TcpSocket;

async fn proxied() -> (Site<'static>, Arc<Proxy>, Vault) {
    let site = Site::new().await;
    let proxy = Proxy::start(site.server.address()).await;
    let vault = Vault::new(site.config_via(&proxy.address)).unwrap();
    (site, proxy, vault)
}

#[tokio::test]
async fn a_cold_read_is_two_requests_on_connections_that_stay_open_until_closed() {
    let (site, proxy, vault) = proxied().await;
    let (key, wrapped) = wrap_new(&site.client(), name(1)).await;
    swap(&site.client(), scope(1, 1), None, "entry").await.unwrap();
    for _ in 0..50 {
        assert!(read(&vault, scope(1, 1)).await.unwrap().is_some());
        assert_eq!(unwrap(&vault, name(1), &wrapped).await, Ok(key));
    }
    assert_eq!(proxy.count("/v1/") - proxy.count("renew-self"), 100);
    assert!(proxy.opened.load(SeqCst) < 10);

    vault.ring().close().await.unwrap();
    eventually(async || proxy.closed.load(SeqCst) == proxy.opened.load(SeqCst)).await;
    assert!(read(&vault, scope(1, 1)).await.unwrap().is_some());
}

#[tokio::test]
async fn tls_trusts_the_ca_file_and_no_other() {
    let (server, other) = (Server::start_tls().unwrap(), Server::start_tls().unwrap());
    let config = config_for(server.address()).token(server.token());
    let vault = Vault::new(config.clone().ca_file(server.ca_file().unwrap())).unwrap();
    let (key, wrapped) = wrap_new(&vault, name(1)).await;
    assert_eq!(unwrap(&vault, name(1), &wrapped).await, Ok(key));
    assert_all(&all_errors(config.ca_file(other.ca_file().unwrap())).await, Refused, "certificate");
}

/// Open-source Vault has no namespaces, so this checks only what is sent.
#[tokio::test]
async fn the_namespace_goes_with_every_request() {
    let (site, proxy, _) = proxied().await;
    proxy.set(|_| Act::Answer(403, json!({ "errors": [] }).to_string()));
    let config = site.config_via(&proxy.address).namespace("bank/eu");
    all_errors(config.clone()).await;
    all_errors(config.approle("role", "secret")).await;
    assert!(proxy.count("/login") > 0 && proxy.count("/decrypt/") > 0);
    assert!(proxy.seen().iter().all(|seen| seen.headers["x-vault-namespace"] == "bank/eu"));
}

#[tokio::test]
async fn key_3_no_answer_of_a_proxy_reads_as_absence_or_destruction() {
    let (site, proxy, _) = proxied().await;
    for (status, body) in [
        (404, "<html>Not Found</html>"),
        (404, ""),
        (404, "{}"),
        (404, r#"{"errors":[]}"#),
        (400, "encryption key not found"),
        (200, "<html>Sign in</html>"),
        (200, r#"{"data":{}}"#),
        (204, ""),
    ] {
        proxy.set(move |_| Act::Answer(status, body.into()));
        assert_all(&all_errors(site.config_via(&proxy.address)).await, Refused, "");
    }
}

#[tokio::test]
async fn a_bare_404_is_no_absence_after_the_mount_was_checked() {
    let (_site, proxy, vault) = proxied().await;
    assert_eq!(read(&vault, scope(1, 1)).await, Ok(None));
    proxy.set(|_| Act::Answer(404, "{}".into()));
    assert_all(&kv_errors(&vault).await, Refused, "check the address");
}

#[tokio::test]
async fn a_redirect_takes_the_token_nowhere() {
    let (site, proxy, _) = proxied().await;
    let elsewhere = Proxy::start(site.server.address()).await;
    let target = elsewhere.address.clone();
    proxy.set(move |_| Act::Redirect(format!("{target}/v1/sys/health")));
    assert_all(&all_errors(site.config_via(&proxy.address)).await, Refused, "redirects");
    assert_eq!(elsewhere.opened.load(SeqCst), 0);
}

#[tokio::test]
async fn a_closed_port_is_unavailable_for_writes_too() {
    // Bound but not listening, so that no other server can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let config = config_for(&format!("http://{}", socket.local_addr().unwrap())).token("token");
    assert_all(&all_errors(config).await, Unavailable, "cannot reach Vault");
}

#[tokio::test]
async fn a_silent_vault_costs_a_batch_one_time_limit() {
    let (site, proxy, _) = proxied().await;
    proxy.set(|_| Act::Hang);
    let config = site.config_via(&proxy.address).timeout(Duration::from_secs(1));
    let names: Vec<_> = (0..500).map(name).collect();
    let destroyed = Vault::new(config).unwrap().ring().destroy(&names).await.unwrap();
    let errors: Vec<_> = destroyed.into_iter().map(Result::unwrap_err).collect();
    assert_eq!(errors.len(), names.len());
    assert_all(&errors, Unavailable, "did not answer in 1s");
    assert!(proxy.count("/keys/") <= 16);
}

#[tokio::test]
async fn reads_are_retried_a_few_times_and_not_after_a_500() {
    let (_site, proxy, vault) = proxied().await;
    swap(&vault, scope(1, 1), None, "value").await.unwrap();
    let tries = async |times, act| {
        let before = proxy.count("GET");
        proxy.on("GET", times, act);
        let outcome = read(&vault, scope(1, 1)).await.map(drop).map_err(|error| error.kind());
        (outcome, proxy.count("GET") - before)
    };
    assert_eq!(tries(3, Act::LoseReply).await, (Ok(()), 4));
    for status in [412, 429, 502, 503, 504] {
        assert_eq!(tries(1, Act::Answer(status, String::new())).await, (Ok(()), 2));
    }
    assert_eq!(tries(99, Act::Answer(503, String::new())).await, (Err(Unavailable), 4));
    assert_eq!(tries(99, Act::Answer(500, String::new())).await, (Err(Unavailable), 1));
}

#[tokio::test]
async fn a_swap_is_sent_again_only_if_it_cannot_have_arrived() {
    let (_site, proxy, vault) = proxied().await;
    let tries = async |number, act| {
        let before = proxy.count("/data/");
        proxy.on("/data/", 1, act);
        let outcome = swap(&vault, scope(1, number), None, "value").await;
        (outcome.map_err(|error| error.kind()), proxy.count("/data/") - before)
    };
    assert_eq!(tries(1, Act::LoseReply).await, (Err(OutcomeUnknown), 1));
    assert_eq!(read(&vault, scope(1, 1)).await, Ok(Some((1, "value".into()))));
    for status in [200, 500, 502, 503, 504] {
        assert_eq!(tries(2, Act::Answer(status, String::new())).await, (Err(OutcomeUnknown), 1));
    }
    assert_eq!(tries(2, Act::Answer(429, String::new())).await, (Ok(true), 2));
}

#[tokio::test]
async fn a_deletion_whose_reply_was_lost_is_confirmed_or_unknown() {
    let (_site, proxy, vault) = proxied().await;
    wrap_new(&vault, name(1)).await;
    proxy.on("DELETE", 1, Act::LoseReply);
    assert_eq!(destroy(&vault, name(1)).await, Ok(Finality::Final));
    proxy.on("DELETE", usize::MAX, Act::LoseReply);
    assert_eq!(destroy(&vault, name(1)).await.unwrap_err().kind(), OutcomeUnknown);
}

#[tokio::test]
async fn an_oversized_answer_is_cut_off() {
    let (_site, proxy, vault) = proxied().await;
    proxy.on("GET", 1, Act::Answer(200, " ".repeat(17 << 20)));
    assert_all(&[read(&vault, scope(1, 1)).await.unwrap_err()], Unavailable, "over 16 MiB");
}

#[tokio::test]
async fn env_6_an_answer_that_echoes_the_request_leaks_nothing() {
    let (site, proxy, vault) = proxied().await;
    read(&vault, scope(1, 1)).await.unwrap();
    proxy.set(|seen| {
        let token = seen.headers.get("x-vault-token").map(|token| token.to_str().unwrap());
        let echo = format!("echo \x1b[2J\n{token:?} {}", seen.body);
        Act::Answer(400, json!({ "errors": [echo, "x".repeat(9999)] }).to_string())
    });
    let key = SecretKey::random();
    let role = Vault::new(site.config_via(&proxy.address).approle("role-1", "secret-1")).unwrap();
    let shown = [
        format!("{vault:?} {:?} {:?} {role:?}", vault.ring(), vault.register()),
        wrap(&vault, name(1), &key).await.unwrap_err().to_string(),
        swap(&vault, scope(1, 1), None, "stored").await.unwrap_err().to_string(),
        read(&vault, scope(1, 1)).await.unwrap_err().to_string(),
        read(&role, scope(1, 1)).await.unwrap_err().to_string(),
    ]
    .concat();
    let (key, stored) = (BASE64_STANDARD.encode(key.expose()), BASE64_STANDARD.encode("stored"));
    for secret in [site.server.token(), &key, &stored, "role-1", "secret-1", "\x1b", "\n"] {
        assert!(!shown.contains(secret), "{secret:?} is in {shown}");
    }
    assert!(shown.contains("echo") && shown.len() < 4000, "{shown}");
}

//! How KV version 2 behaves, and what the register makes of it.

use crate::proxy::{Act, Proxy};
use crate::support::*;
use serde_json::json;
use shredlog_keyring::BackendErrorKind::{Damaged, OutcomeUnknown, Refused};
use shredlog_keyring::{Bytes, KeyRing, Mark, Register, Swap};
use shredlog_tenancy::ScopeId;
use shredlog_vault::Vault;

fn creations(scopes: &[ScopeId]) -> Vec<Swap> {
    scopes.iter().map(|&scope| Swap { scope, expected: None, value: Bytes::new() }).collect()
}

#[tokio::test]
async fn a_failed_check_and_set_is_an_answer_and_no_error() {
    let (vault, scope) = (Site::new().await.client(), scope(1, 1));
    for expected in [0, 1, u64::MAX] {
        assert_eq!(swap(&vault, scope, Some(expected), "early").await, Ok(false));
    }
    assert_eq!(swap(&vault, scope, None, "first").await, Ok(true));
    assert_eq!(swap(&vault, scope, None, "second").await, Ok(false));
    assert_eq!(read(&vault, scope).await, Ok(Some((1, "first".into()))));
}

#[tokio::test]
async fn old_versions_remain_until_a_write_prunes_them() {
    let site = Site::new().await;
    let (vault, scope) = (site.client(), scope(1, 1));
    let kept = async |version: u64| {
        let path = format!("{}?version={version}", site.entry("data", scope));
        site.call("GET", &path, json!({})).await.0 == 200
    };
    swap(&vault, scope, None, "first").await.unwrap();
    swap(&vault, scope, Some(1), "second").await.unwrap();
    site.post(&format!("{}/config", site.kv), json!({ "max_versions": 1 })).await;
    assert!(kept(1).await);

    swap(&vault, scope, Some(2), "third").await.unwrap();
    assert!(!kept(1).await && !kept(2).await);
    assert_eq!(read(&vault, scope).await, Ok(Some((3, "third".into()))));
}

#[tokio::test]
async fn a_deleted_entry_is_damage_and_is_not_made_afresh() {
    let site = Site::new().await;
    let (vault, scope) = (site.client(), scope(1, 1));
    swap(&vault, scope, None, "fence").await.unwrap();

    site.delete(&site.entry("data", scope)).await;
    assert_all(&[read(&vault, scope).await.unwrap_err()], Damaged, "undelete");
    assert_eq!(swap(&vault, scope, None, "no fence").await, Ok(false));
    assert_eq!(vault.register().list(TENANT, None).await, Ok(vec![scope]));

    site.post(&site.entry("undelete", scope), json!({ "versions": [1] })).await;
    assert_eq!(read(&vault, scope).await, Ok(Some((1, "fence".into()))));
    site.post(&site.entry("destroy", scope), json!({ "versions": [1] })).await;
    assert_eq!(read(&vault, scope).await.unwrap_err().kind(), Damaged);
}

/// The one loss that cannot be seen, which is why the policy does not allow it.
#[tokio::test]
async fn deleting_the_metadata_restarts_the_versions() {
    let site = Site::new().await;
    let (vault, scope) = (site.client(), scope(1, 1));
    swap(&vault, scope, None, "first").await.unwrap();
    swap(&vault, scope, Some(1), "second").await.unwrap();
    site.delete(&site.entry("metadata", scope)).await;

    assert_eq!(swap(&vault, scope, Some(2), "third").await, Ok(false));
    assert_eq!(swap(&vault, scope, None, "again").await, Ok(true));
    assert_eq!(read(&vault, scope).await, Ok(Some((1, "again".into()))));
}

#[tokio::test]
async fn what_shredlog_did_not_write_is_damage() {
    let site = Site::new().await;
    let (vault, scope) = (site.client(), scope(1, 1));
    for data in [json!({ "other": "AAAA" }), json!({ "value": 1 }), json!({ "value": "?" })] {
        site.post(&site.entry("data", scope), json!({ "data": data })).await;
        assert_eq!(read(&vault, scope).await.unwrap_err().kind(), Damaged);
    }
    let short = json!({ "data": { "value": "AAAA" } });
    site.post(&(site.entry("data", scope) + "-copy"), short.clone()).await;
    assert_eq!(vault.register().list(TENANT, None).await.unwrap_err().kind(), Damaged);
    site.post(&format!("{}/data/shredlog/{TENANT}/applied", site.kv), short).await;
    assert_eq!(vault.ring().applied(TENANT).await.unwrap_err().kind(), Damaged);
}

#[tokio::test]
async fn a_mount_whose_entries_expire_is_refused() {
    let site = Site::new().await;
    site.post(&format!("{}/config", site.kv), json!({ "delete_version_after": "720h" })).await;
    assert_all(&kv_errors(&site.client()).await, Refused, "delete_version_after");
}

#[tokio::test]
async fn a_mount_that_forbids_expiry_is_used() {
    let site = Site::new().await;
    site.post(&format!("{}/config", site.kv), json!({ "delete_version_after": "-1s" })).await;
    assert_eq!(swap(&site.client(), scope(1, 1), None, "kept").await, Ok(true));
}

#[tokio::test]
async fn marks_are_kept_on_a_mount_that_demands_check_and_set() {
    let site = Site::new().await;
    site.post(&format!("{}/config", site.kv), json!({ "cas_required": true })).await;
    for mark in [2, 1].map(|seq| Mark { seq, hash: [7; 32] }) {
        site.client().ring().set_applied(TENANT, mark).await.unwrap();
        assert_eq!(site.client().ring().applied(TENANT).await, Ok(Some(mark)));
    }
}

#[tokio::test]
async fn the_largest_entry_fits_and_a_larger_one_is_refused() {
    let register = Site::new().await.client().register();
    let of_size = |len| Swap { scope: scope(1, 1), expected: None, value: vec![0xFF; len].into() };
    let too_large = register.swap(TENANT, vec![of_size((256 << 10) + 1)]).await;
    assert_all(&[too_large.unwrap_err()], Refused, "256 KiB");
    assert_eq!(register.swap(TENANT, vec![of_size(256 << 10)]).await, Ok(vec![true]));
}

#[tokio::test]
async fn a_batch_that_was_partly_stored_has_an_unknown_outcome() {
    let site = Site::new().await;
    let proxy = Proxy::start(site.server.address()).await;
    let register = Vault::new(site.config_via(&proxy.address)).unwrap().register();
    proxy.on("/scopes/01/", 2, Act::Answer(403, json!({ "errors": ["denied"] }).to_string()));
    let kind = async |scopes| register.swap(TENANT, creations(scopes)).await.unwrap_err().kind();
    let scopes = [scope(1, 1), scope(2, 1)];
    assert_eq!(kind(&scopes[..1]).await, Refused);
    assert_eq!(kind(&scopes).await, OutcomeUnknown);
}

#[tokio::test]
async fn a_page_lists_only_the_folders_that_it_needs() {
    let site = Site::new().await;
    let proxy = Proxy::start(site.server.address()).await;
    let register = Vault::new(site.config_via(&proxy.address)).unwrap().register();
    let list = async |after| {
        let before = proxy.count("list=true");
        (register.list(TENANT, after).await.unwrap(), proxy.count("list=true") - before)
    };
    assert_eq!(list(None).await, (vec![], 1));

    let crowded = (0..1100).map(|number| scope(0, number));
    let scopes: Vec<_> = crowded.chain((216..=255).map(|shard| scope(shard, 0))).collect();
    site.client().register().swap(TENANT, creations(&scopes)).await.unwrap();
    assert_eq!(list(None).await, (scopes[..1000].to_vec(), 2));
    assert_eq!(list(Some(scopes[999])).await, (scopes[1000..].to_vec(), 42));
    assert_eq!(list(Some(scope(254, 0))).await, (vec![scope(255, 0)], 3));
    assert_eq!(list(Some(scope(255, 0))).await, (vec![], 2));
}

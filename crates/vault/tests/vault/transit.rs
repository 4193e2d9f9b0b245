//! How transit behaves, and what the ring makes of it.

use crate::proxy::{Act, Proxy};
use crate::support::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use serde_json::{Value, json};
use shredlog_keyring::BackendErrorKind::{OutcomeUnknown, Refused, Unavailable};
use shredlog_keyring::KeyFailure::{Mismatch, Missing, Retired};
use shredlog_keyring::{Finality, KeyRing, SecretKey, WrappedKey};
use shredlog_test_servers::Vault as Server;
use shredlog_vault::Vault;

fn as_text(wrapped: &WrappedKey) -> String {
    format!("vault:v1:{}", BASE64_STANDARD.encode(&wrapped.as_bytes()[4..]))
}

fn altered(wrapped: &WrappedKey, at: usize) -> WrappedKey {
    let mut bytes = wrapped.as_bytes().to_vec();
    bytes[at] ^= 1;
    WrappedKey::new(bytes)
}

#[tokio::test]
async fn a_wrapped_key_is_the_version_and_transits_bytes_bound_to_the_name() {
    let site = Site::new().await;
    let (key, wrapped) = wrap_new(&site.client(), name(1)).await;
    assert_eq!((wrapped.as_bytes().len(), &wrapped.as_bytes()[..4]), (64, &[0, 0, 0, 1][..]));

    let (path, ciphertext) = (site.key("decrypt", name(1)), as_text(&wrapped));
    let bound = BASE64_STANDARD.encode(name(1).to_bytes());
    let opened = site.post(&path, json!({ "ciphertext": ciphertext, "associated_data": bound }));
    assert_eq!(opened.await["data"]["plaintext"], BASE64_STANDARD.encode(key));
    assert_eq!(site.call("POST", &path, json!({ "ciphertext": ciphertext })).await.0, 400);
}

#[tokio::test]
async fn key_2_a_destroyed_name_comes_back_as_another_key() {
    let site = Site::new().await;
    let vault = site.client();
    let (_, old) = wrap_new(&vault, name(1)).await;
    site.post(&(site.key("keys", name(1)) + "/rotate"), json!({})).await;
    let (_, rotated) = wrap_new(&vault, name(1)).await;
    assert_eq!(destroy(&vault, name(1)).await, Ok(Finality::Final));

    let (key, new) = wrap_new(&vault, name(1)).await;
    assert_eq!(unwrap(&vault, name(1), &new).await, Ok(key));
    assert_eq!(unwrap(&vault, name(1), &old).await, Err(Mismatch));
    assert_eq!(unwrap(&vault, name(1), &rotated).await, Err(Mismatch));
}

#[tokio::test]
async fn keys_are_made_where_encrypting_may_not_make_them() {
    let site = Site::new().await;
    site.post(&format!("{}/config/keys", site.transit), json!({ "disable_upsert": true })).await;
    let plain = site.call("POST", &site.key("encrypt", name(1)), json!({ "plaintext": "" })).await;
    assert_eq!(plain.0, 400);

    let (key, wrapped) = wrap_new(&site.client(), name(1)).await;
    assert_eq!(unwrap(&site.client(), name(1), &wrapped).await, Ok(key));
}

#[tokio::test]
async fn key_4_unwrapping_under_no_key_is_missing_and_makes_none() {
    let site = Site::new().await;
    let vault = site.client();
    let (_, wrapped) = wrap_new(&vault, name(1)).await;
    for wrapped in [wrapped, WrappedKey::new(Vec::new())] {
        assert_eq!(unwrap(&vault, name(2), &wrapped).await, Err(Missing));
    }
    assert!(!site.has_key(name(2)).await);
}

#[tokio::test]
async fn tampering_and_another_name_are_mismatches() {
    let site = Site::new().await;
    let vault = site.client();
    let (_, wrapped) = wrap_new(&vault, name(1)).await;
    let odd_sizes = [0, 63, 2 << 20].map(|len| WrappedKey::new(vec![1; len]));
    for bad in (0..64).map(|at| altered(&wrapped, at)).chain(odd_sizes) {
        assert_eq!(unwrap(&vault, name(1), &bad).await, Err(Mismatch));
    }

    // With the same key under both names, only the associated data differs.
    let exportable = json!({ "exportable": true, "allow_plaintext_backup": true });
    site.post(&(site.key("keys", name(1)) + "/config"), exportable).await;
    let backup = site.get(&site.key("backup", name(1))).await;
    site.post(&site.key("restore", name(2)), backup["data"].clone()).await;
    assert_eq!(unwrap(&vault, name(2), &wrapped).await, Err(Mismatch));
}

#[tokio::test]
async fn key_3_a_missing_mount_is_refused() {
    let site = Site::new().await;
    let nowhere = || site.config().transit("nowhere").kv("nowhere");
    assert_all(&all_errors(nowhere()).await, Refused, "no such mount");
    let token = site.token_with(&crate::policy::for_site(&site), "1h").await;
    assert_all(&all_errors(nowhere().token(token)).await, Refused, "mount names");
}

#[tokio::test]
async fn a_mount_of_another_engine_finds_and_destroys_nothing() {
    let site = Site::new().await;
    let swapped = site.config().transit(&site.kv).kv(&site.transit);
    assert_all(&all_errors(swapped).await, Refused, "check the address and the mounts");

    // KV version 1 accepts every write and every deletion.
    let mount = format!("{}/v1", site.id);
    site.post(&format!("sys/mounts/{mount}"), json!({ "type": "kv" })).await;
    let vault = Vault::new(site.config().transit(&mount).kv(&mount)).unwrap();
    assert_all(&transit_errors(&vault).await, Refused, "check the address and the mounts");
    assert_all(&kv_errors(&vault).await, Refused, "not KV version 2");
}

#[tokio::test]
async fn key_3_a_bad_token_is_refused_and_a_sealed_vault_is_unavailable() {
    let server = Server::start().unwrap();
    let site = Site::with_default_mounts(&server);
    assert_all(&all_errors(site.config().token("wrong")).await, Refused, "not accept the token");
    site.post("sys/seal", json!({})).await;
    assert_all(&all_errors(site.config()).await, Unavailable, "sealed");
}

// KEY-3, KEY-8
#[tokio::test]
async fn rotation_keeps_old_keys_readable_until_their_version_is_retired() {
    let site = Site::new().await;
    let (vault, path) = (site.client(), site.key("keys", name(1)));
    let mut versions = Vec::new();
    for _ in 0..3 {
        versions.push(wrap_new(&vault, name(1)).await);
        site.post(&format!("{path}/rotate"), json!({})).await;
    }
    let read_all = async || {
        let read =
            async |(key, wrapped): &_| unwrap(&vault, name(1), wrapped).await.map(|k| k == *key);
        join_all(versions.iter().map(read)).await
    };
    let admit_from = async |version: u32| {
        let minimum = json!({ "min_decryption_version": version, "min_encryption_version": 4 });
        site.post(&format!("{path}/config"), minimum).await
    };
    let retired = [Err(Retired { version: 1 }), Err(Retired { version: 2 }), Ok(true)];
    assert_eq!(read_all().await, [Ok(true), Ok(true), Ok(true)]);
    admit_from(3).await;
    assert_eq!(read_all().await, retired);
    admit_from(1).await;
    assert_eq!(read_all().await, [Ok(true), Ok(true), Ok(true)]);

    admit_from(3).await;
    site.post(&format!("{path}/trim"), json!({ "min_available_version": 3 })).await;
    assert_eq!(read_all().await, retired);
}

#[tokio::test]
async fn destroying_allows_deletion_first_and_can_be_repeated() {
    let site = Site::new().await;
    let vault = site.client();
    let made = site.post(&site.key("keys", name(1)), json!({ "deletion_allowed": true })).await;
    assert_eq!(made["data"]["deletion_allowed"], false);
    for _ in 0..2 {
        assert_eq!(destroy(&vault, name(1)).await, Ok(Finality::Final));
        assert!(!site.has_key(name(1)).await);
    }
}

#[tokio::test]
async fn key_8_a_key_that_vault_will_not_delete_fails_alone_and_loudly() {
    let site = Site::new().await;
    let deny = |path| format!("path \"{path}\" {{ capabilities = [\"deny\"] }}\n");
    let policy = crate::policy::for_site(&site)
        + &deny(site.key("keys", name(0)))
        + &deny(site.key("keys", name(1)) + "/config");
    let vault = Vault::new(site.config().token(site.token_with(&policy, "1h").await)).unwrap();
    let names: Vec<_> = (0..40).map(name).collect();
    let wrapped = join_all(names.iter().map(|&name| wrap_new(&vault, name))).await;

    let destroyed = vault.ring().destroy(&names).await.unwrap();
    for (index, (key, wrapped)) in wrapped.iter().enumerate() {
        let (kind, after) = (
            destroyed[index].clone().map_err(|error| error.kind()),
            unwrap(&vault, names[index], wrapped).await,
        );
        match index {
            0 | 1 => assert_eq!((kind, after), (Err(Refused), Ok(*key))),
            _ => assert_eq!((kind, after), (Ok(Finality::Final), Err(Missing))),
        }
    }
}

#[tokio::test]
async fn key_8_only_the_deletion_itself_says_that_a_key_is_gone() {
    let site = Site::new().await;
    let proxy = Proxy::start(site.server.address()).await;
    let vault = Vault::new(site.config_via(&proxy.address)).unwrap();
    wrap_new(&vault, name(1)).await;
    let refusal = |words: &str| Act::Answer(400, json!({ "errors": [words] }).to_string());

    proxy.on("/config", usize::MAX, refusal("no existing key named x could be found"));
    assert_all(&[destroy(&vault, name(1)).await.unwrap_err()], Refused, "will not delete");
    proxy.on("DELETE", 1, refusal("error deleting policy x: error deleting key \"x\": disk full"));
    assert_all(&[destroy(&vault, name(1)).await.unwrap_err()], OutcomeUnknown, "disk full");
    proxy.on("DELETE", 1, Act::Answer(404, json!({ "errors": [] }).to_string()));
    assert_eq!(destroy(&vault, name(1)).await.unwrap_err().kind(), Refused);
    assert!(site.has_key(name(1)).await);
}

/// Vault's storage is put as a failure between the two steps of a deletion leaves it.
#[tokio::test]
async fn key_2_destroying_again_removes_the_archive_that_a_broken_deletion_left() {
    let site = Site::new().await;
    let vault = site.client();
    wrap_new(&vault, name(1)).await;
    let mount = text(&site.get(&format!("sys/mounts/{}", site.transit)).await["data"]["uuid"]);
    let archive = format!("sys/raw/logical/{mount}/archive/{}", hex_of(name(1)));
    let stored = site.get(&archive).await["data"]["value"].take();
    let keys: Value = serde_json::from_str(&text(&stored)).unwrap();
    assert_eq!(BASE64_STANDARD.decode(text(&keys["keys"][1]["key"])).unwrap().len(), 32);
    destroy(&vault, name(1)).await.unwrap();
    site.post(&archive, json!({ "value": stored })).await;

    assert_eq!(destroy(&vault, name(1)).await, Ok(Finality::Final));
    assert_eq!(site.call("GET", &archive, json!({})).await.0, 404);
    assert!(!site.has_key(name(1)).await);
}

/// Why the ring uses neither `datakey` nor `rewrap`.
#[tokio::test]
async fn transit_binds_associated_data_only_in_encrypt() {
    let site = Site::new().await;
    let vault = site.client();
    let (_, wrapped) = wrap_new(&vault, name(1)).await;
    let bound = BASE64_STANDARD.encode(name(1).to_bytes());

    let path = site.key("datakey/wrapped", name(1));
    let made =
        text(&site.post(&path, json!({ "associated_data": bound })).await["data"]["ciphertext"]);
    let unbound = [vec![0, 0, 0, 1], BASE64_STANDARD.decode(&made["vault:v1:".len()..]).unwrap()];
    assert_eq!(unwrap(&vault, name(1), &WrappedKey::new(unbound.concat())).await, Err(Mismatch));

    let rewrap = json!({ "ciphertext": as_text(&wrapped), "associated_data": bound });
    assert_eq!(site.call("POST", &site.key("rewrap", name(1)), rewrap).await.0, 400);
}

#[tokio::test]
async fn a_batch_beyond_vaults_own_limit_answers_item_by_item() {
    let site = Site::new().await;
    let vault = site.client();
    let (key, wrapped) = wrap_new(&vault, name(1)).await;
    let bound = BASE64_STANDARD.encode(name(1).to_bytes());
    let item = |wrapped| json!({ "ciphertext": as_text(wrapped), "associated_data": bound });
    let path = site.key("decrypt", name(1));
    let bad = altered(&wrapped, 40);

    let mixed = json!({ "batch_input": [item(&wrapped), item(&bad)] });
    let (status, body) = site.call("POST", &path, mixed).await;
    assert!(status == 400 && body["errors"].is_null() && body["data"]["batch_results"].is_array());
    let too_many = json!({ "batch_input": vec![item(&wrapped); 10_001] });
    assert_eq!(site.call("POST", &path, too_many).await.0, 500);
    let too_long = json!({ "ciphertext": "A".repeat((1 << 20) + 1) });
    assert_eq!(site.call("POST", &path, too_long).await.0, 500);

    let mut batch = vec![(name(1), wrapped); 10_001];
    batch[7].1 = bad;
    let answers = vault.ring().unwrap(&batch).await.unwrap();
    assert_eq!(answers.len(), batch.len());
    for (index, answer) in answers.into_iter().enumerate() {
        assert_eq!(
            answer.map(|key| *key.expose()),
            if index == 7 { Err(Mismatch) } else { Ok(key) }
        );
    }
}

#[tokio::test]
async fn key_8_key_names_are_lower_case_hex() {
    let site = Site::new().await;
    wrap_new(&site.client(), name(0x2F2F)).await;
    let listed = site.get(&format!("{}/keys?list=true", site.transit)).await;
    let expected = format!("{}cd2f2f{}00000001", "ab".repeat(16), "cd".repeat(21));
    assert_eq!(listed["data"]["keys"], json!([expected]));

    // A name with a slash would be a command.
    let rotated = site.post(&format!("{}/keys/{expected}/rotate", site.transit), json!({})).await;
    assert_eq!(rotated["data"]["latest_version"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn wraps_that_race_on_a_new_name_share_one_key() {
    for disable_upsert in [false, true] {
        let site = Site::new().await;
        let settings = json!({ "disable_upsert": disable_upsert });
        site.post(&format!("{}/config/keys", site.transit), settings).await;
        let clients = [(); 12].map(|()| site.client());
        for name in (0..25).map(name) {
            for (key, wrapped) in join_all(clients.iter().map(|vault| wrap_new(vault, name))).await
            {
                assert_eq!(unwrap(&clients[0], name, &wrapped).await, Ok(key));
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn key_2_destroys_that_race_wraps_and_each_other_all_take_effect() {
    for disable_upsert in [false, true] {
        let site = Site::new().await;
        let settings = json!({ "disable_upsert": disable_upsert });
        site.post(&format!("{}/config/keys", site.transit), settings).await;
        let vault = site.client();
        for name in (0..60).map(name) {
            let (_, before) = wrap_new(&vault, name).await;
            let eraser = async |_| {
                assert_eq!(destroy(&vault, name).await, Ok(Finality::Final));
                assert!(matches!(unwrap(&vault, name, &before).await, Err(Missing | Mismatch)));
            };
            let writer = async |_| {
                for _ in 0..3 {
                    let wrapped = wrap(&vault, name, &SecretKey::random()).await;
                    assert!(matches!(wrapped, Ok(_) | Err(Missing)), "{wrapped:?}");
                }
            };
            tokio::join!(join_all((0..4).map(eraser)), join_all((0..4).map(writer)));
        }
    }
}

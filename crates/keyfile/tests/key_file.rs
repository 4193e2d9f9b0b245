//! What is in the file's bytes. The conformance kit covers the ring's contract.

use shredlog_keyfile::{KeyFile, root};
use shredlog_keyring::{
    BackendErrorKind, Bytes, KeyName, Roots, SealedKey, SecretKey, Slot, Slots,
};
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

fn key(number: u32) -> (KeyName, SealedKey) {
    let mut scope = [7; 24];
    scope[..4].copy_from_slice(&number.to_be_bytes());
    let (tenant, scope) = (TenantId::from_bytes([1; 16]), ScopeId::from_bytes(scope));
    let random = SecretKey::random().expose().repeat(3);
    (
        KeyName { tenant, scope, revision: Revision::FIRST },
        SealedKey(*random.first_chunk().unwrap()),
    )
}

fn names(keys: &[(KeyName, SealedKey)]) -> Vec<KeyName> {
    keys.iter().map(|(name, _)| *name).collect()
}

fn live(keys: &[(KeyName, SealedKey)]) -> Vec<Option<Slot>> {
    keys.iter().map(|(_, sealed)| Some(Slot::Key(sealed.clone()))).collect()
}

#[tokio::test]
async fn key_6_no_piece_of_a_destroyed_key_stays_in_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys");
    let file = KeyFile::open_or_create(&path).await.unwrap();
    let keys: Vec<_> = (0..3000).map(key).collect();
    for batch in keys.chunks(500) {
        file.fill(batch, Bytes::new()).await.unwrap();
    }
    let (destroyed, kept) = keys.split_at(700);
    file.destroy(&names(destroyed)).await.unwrap();

    let bytes = fs::read(&path).unwrap();
    let pieces: HashSet<&[u8]> = bytes.windows(8).collect();
    let is_there = |(_, key): &(_, SealedKey)| key.0.windows(8).any(|piece| pieces.contains(piece));
    assert!(kept.iter().all(is_there) && !destroyed.iter().any(is_there));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(KeyFile::open(&path).await.unwrap().read(&names(kept)).await.unwrap(), live(kept));
}

/// KEY-6: each write is cut off after each of its bytes, from either end.
#[tokio::test]
async fn key_6_a_torn_write_loses_no_live_key_and_can_be_done_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys");
    let file = KeyFile::open_or_create(&path).await.unwrap();
    let (bystanders, victim) = ((0..100).map(key).collect::<Vec<_>>(), [key(100)]);
    file.fill(&bystanders, Bytes::new()).await.unwrap();
    let empty = fs::read(&path).unwrap();
    file.fill(&victim, Bytes::new()).await.unwrap();
    let filled = fs::read(&path).unwrap();
    file.destroy(&names(&victim)).await.unwrap();
    let destroyed = fs::read(&path).unwrap();

    let slot = (0..empty.len()).find(|&i| empty[i] != filled[i]).unwrap();
    let pairs =
        [(&empty, &filled), (&filled, &empty), (&filled, &destroyed), (&destroyed, &filled)];
    for (old, new) in pairs {
        for cut in slot..slot + 128 {
            fs::write(&path, [&new[..cut], &old[cut..]].concat()).unwrap();
            assert_eq!(file.read(&names(&bystanders)).await.unwrap(), live(&bystanders));
            if old == &empty || new == &empty {
                assert_eq!(
                    file.fill(&victim, Bytes::new()).await.unwrap().unwrap(),
                    [Slot::Key(victim[0].1.clone())]
                );
            } else {
                file.destroy(&names(&victim)).await.unwrap();
                assert!(fs::read(&path).unwrap() == destroyed);
            }
        }
    }
}

#[tokio::test]
async fn a_file_that_is_foreign_newer_cut_short_or_replaced_is_an_error_and_no_absence() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys");
    let (file, keys) = (KeyFile::open_or_create(&path).await.unwrap(), [key(1)]);
    file.fill(&keys, Bytes::new()).await.unwrap();
    let mut bytes = fs::read(&path).unwrap();

    fs::write(&path, &bytes[..5000]).unwrap();
    assert_eq!(file.read(&names(&keys)).await.unwrap_err().kind(), BackendErrorKind::Damaged);

    fs::remove_file(&path).unwrap();
    fs::write(&path, &bytes).unwrap();
    assert!(file.destroy(&names(&keys)).await.unwrap_err().to_string().contains("replaced"));

    bytes[14] = 2;
    fs::write(&path, &bytes).unwrap();
    assert!(KeyFile::open(&path).await.unwrap_err().to_string().contains("format version 2"));
    fs::write(&path, "notes").unwrap();
    assert_eq!(KeyFile::open_or_create(&path).await.unwrap_err().kind(), BackendErrorKind::Damaged);
}

/// The state lists the key backups, so without it an erasure would be called final too early.
#[tokio::test]
async fn key_9_a_header_of_zeros_is_damage_and_no_new_ring() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys");
    let file = KeyFile::open_or_create(&path).await.unwrap();
    file.swap_state(Bytes::new(), "state".into()).await.unwrap();
    let mut bytes = fs::read(&path).unwrap();

    bytes[512..1024].fill(0);
    fs::write(&path, &bytes).unwrap();
    assert_eq!(file.state().await, Ok("state".into()));
    bytes[1024..1536].fill(0);
    fs::write(&path, &bytes).unwrap();
    assert_eq!(file.state().await.unwrap_err().kind(), BackendErrorKind::Damaged);
}

/// The other tests here use absolute paths.
#[tokio::test]
async fn key_9_a_root_is_retired_though_the_working_directory_has_changed() {
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    std::env::set_current_dir(&first).unwrap();
    let roots = root::RootFile::new("root.key");
    roots.add(1, SecretKey::random()).await.unwrap();
    std::env::set_current_dir(&second).unwrap();
    roots.retire(1).await.unwrap();
    std::env::set_current_dir(env!("CARGO_MANIFEST_DIR")).unwrap();
    assert_eq!(first.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_root_key_is_made_once_and_survives_an_editor() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("root.key");
    let made = root::read_or_create(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    fs::write(&path, format!(" {}\r\n", hex::encode_upper(made.expose()))).unwrap();
    assert_eq!(root::read_or_create(&path).unwrap().expose(), made.expose());

    fs::write(&path, "hunter2").unwrap();
    assert!(
        root::read_or_create(&path)
            .unwrap_err()
            .to_string()
            .ends_with("a root key is 64 hex digits")
    );
}

//! On real files.

use crate::support::*;
use shredlog::{Builder, Error, ErrorKind, Shredlog, Tenant};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use tempfile::TempDir;

struct Site(TempDir);

impl Site {
    /// With data in `d` and keys in `k`, where Ada and Bob have each written their name.
    async fn new() -> Result<(Self, Shredlog, Tenant), Box<dyn std::error::Error>> {
        let site = Self(TempDir::new()?);
        let log = site.with_keys("k").open_or_create().await?;
        let tenant = log.tenant("default").await?;
        tenant.write(ADA, ADA).await?;
        tenant.write(BOB, BOB).await?;
        Ok((site, log, tenant))
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with_keys(&self, keys: &str) -> Builder {
        Shredlog::builder().data(self.at("d")).keys(self.at(keys))
    }
}

#[tokio::test]
async fn key_9_a_backup_is_refused_until_the_root_is_saved_outside_the_key_folder() -> Tested {
    let (site, log, tenant) = Site::new().await?;
    assert_eq!(kind(log.back_up_keys(site.at("b"), None).await), ErrorKind::Refused);
    assert_eq!(kind(log.rotate_root(site.at("b"), None).await), ErrorKind::Refused);
    for (backup, root) in
        [("b", "k/r"), ("b", "d/r"), ("k/b", "r"), ("d/b", "r"), ("b", "b"), ("b", "no/r")]
    {
        let refused = log.back_up_keys(site.at(backup), Some(&site.at(root))).await;
        assert_eq!(kind(refused), ErrorKind::Invalid, "{backup} {root}");
    }
    assert_eq!(site.0.path().read_dir()?.count(), 2);
    assert!(tenant.forget(ADA).await?.unverified().is_final);

    log.save_root(site.at("r")).await?;
    log.back_up_keys(site.at("b"), None).await?;
    assert_eq!(log.key_status().await?.root.map(|root| (root.number, root.backups)), Some((1, 1)));
    assert!(!tenant.forget(BOB).await?.unverified().is_final);
    for file in ["b", "r"] {
        assert_eq!(site.at(file).metadata()?.permissions().mode() & 0o777, 0o600);
    }
    Ok(())
}

#[tokio::test]
async fn a_backup_or_a_saved_root_replaces_no_other_file() -> Tested {
    let ((site, log, _), (other, other_log, _)) = (Site::new().await?, Site::new().await?);
    other_log.back_up_keys(other.at("b"), Some(&other.at("r"))).await?;
    std::fs::write(other.at("notes"), "notes")?;
    let before = files(other.0.path());
    for taken in ["b", "r", "notes"].map(|name| other.at(name)) {
        assert_eq!(kind(log.rotate_root(&taken, Some(&site.at("r"))).await), ErrorKind::Refused);
        assert_eq!(kind(log.rotate_root(site.at("b"), Some(&taken)).await), ErrorKind::Refused);
    }
    assert!(files(other.0.path()) == before);
    Ok(())
}

#[tokio::test]
async fn rst_3_restored_keys_are_destroyed_again_before_anything_is_served() -> Tested {
    let (site, log, tenant) = Site::new().await?;
    log.back_up_keys(site.at("b"), Some(&site.at("r"))).await?;
    tenant.forget(ADA).await?;
    let ada = [tenant.pseudonym(&subject(ADA)).as_bytes(), &[0, 0, 0, 1, 0, 0, 0, 1][..]].concat();
    let has_her_key = |keys: &str| holds(&files(&site.at(keys).join("keys.slots")), &ada);

    let alone = Shredlog::builder().keys(site.at("k2")).root(site.at("r"));
    assert!(!alone.restore_keys(site.at("b")).await?.has_erased_again && has_her_key("k2"));
    let restored = site.with_keys("k2").open().await?.tenant("default").await?;
    assert!(!has_her_key("k2") && restored.read(BOB).await? == [BOB]);

    let beside_data = || site.with_keys("k3").root(site.at("r")).restore_keys(site.at("b"));
    assert!(beside_data().await?.has_erased_again && !has_her_key("k3"));
    assert_eq!(kind(beside_data().await), ErrorKind::Refused);
    Ok(())
}

#[tokio::test]
async fn key_9_a_rotation_leaves_the_old_root_in_no_file_and_open_instances_go_on() -> Tested {
    let (site, log, tenant) = Site::new().await?;
    let (backup, root) = (site.at("b"), site.at("r"));
    log.back_up_keys(site.at("old"), Some(&root)).await?;
    // The second is opened by the saved copy, and must reach the folder's own file as well.
    for builder in [site.with_keys("k"), site.with_keys("k").root(&root)] {
        let old = std::fs::read_to_string(&root)?;
        builder.open().await?.rotate_root(&backup, Some(&root)).await?;
        assert!(!holds(&files(site.0.path()), old.trim()));
        assert_eq!(site.at("k").read_dir()?.count(), 3);
        tenant.write(&old, "new").await?;
    }
    let restore = |file| site.with_keys("k2").root(&root).restore_keys(site.at(file));
    assert!(matches!(restore("old").await, Err(Error::WrongKeys(_))) && !site.at("k2").exists());
    restore("b").await?;
    for builder in [site.with_keys("k"), site.with_keys("k2").root(&root)] {
        assert_eq!(builder.open().await?.tenant("default").await?.read(ADA).await?, [ADA]);
    }
    Ok(())
}

#[tokio::test]
async fn key_10_a_folder_that_took_the_keys_serves_no_other_data() -> Tested {
    let (site, ..) = Site::new().await?;
    assert_eq!(
        kind(site.with_keys("k").move_keys(site.with_keys("d/k")).await),
        ErrorKind::Invalid
    );
    site.with_keys("k").move_keys(site.with_keys("k2")).await?;
    assert!(!site.at("k/root.key").exists());
    let typo = site.with_keys("k2").data(site.at("typo")).open_or_create().await;
    assert!(matches!(typo, Err(Error::WrongKeys(_))));
    Ok(())
}

#[tokio::test]
async fn a_root_that_another_location_uses_is_not_retired() -> Tested {
    let site = Site(TempDir::new()?);
    let place =
        |name: &str| site.with_keys(name).data(site.at(&format!("{name}-data"))).root(site.at("r"));
    let (one, _) = (place("one").open_or_create().await?, place("two").open_or_create().await?);
    let refused = one.rotate_root(site.at("b"), None).await.unwrap_err();
    assert!(refused.to_string().contains("another key location"));
    assert!(place("two").move_keys(site.with_keys("new")).await.is_err());
    place("two").open().await?;

    std::fs::copy(site.at("r"), site.at("r2"))?;
    std::fs::remove_file(site.at("r.users"))?;
    one.rotate_root(site.at("b"), None).await?;
    Ok(place("two").root(site.at("r2")).open().await.map(drop)?)
}

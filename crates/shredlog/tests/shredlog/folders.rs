//! The embedded default, on real files.

use crate::support::*;
use shredlog::{Builder, Error, ErrorKind, Expect, Shredlog, Tenant};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Arc;
use tempfile::TempDir;

fn at(folder: &TempDir, data: &str, keys: &str) -> Builder {
    Shredlog::builder().keys(folder.path().join(keys)).data(folder.path().join(data))
}

async fn create(builder: Builder) -> Result<Tenant, Error> {
    builder.open_or_create().await?.tenant("default").await
}

#[tokio::test]
async fn ten_5_and_aud_5_files_and_logs_hold_the_pseudonym_and_never_the_name() -> Tested {
    let folder = TempDir::new()?;
    let log = Arc::new(std::fs::File::create(folder.path().join("log"))?);
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log);
    // For the whole process, since a test on another thread could otherwise switch events off.
    tracing::subscriber::set_global_default(logger.finish())?;

    let (tenant, ada) = (create(at(&folder, "d", "k")).await?, subject(ADA));
    let batch = tenant.batch().append(&tenant.raw_stream(&ada, ADA), Expect::New, [ADA]);
    batch.claim(&format!("email:{ADA}").parse()?, &ada).idempotency_key(ADA).commit().await?;
    assert!(!holds(&files(folder.path()), "example.org"));
    tenant.forget(ADA).await?;
    tenant.allow(&ada, dpo(), "came back").await?;
    assert!(!holds(&files(folder.path()), "example.org"));

    let log = std::fs::read_to_string(folder.path().join("log"))?;
    let pseudonym = tenant.pseudonym(&ada).to_string();
    let lines: Vec<_> = log.lines().filter(|line| line.contains(&pseudonym)).collect();
    assert!(matches!(lines[..], [one, two] if one.contains("erased") && two.contains("allowed")));
    Ok(())
}

#[tokio::test]
async fn ten_7_other_or_empty_keys_are_refused_and_nothing_is_made() -> Tested {
    let folder = TempDir::new()?;
    create(at(&folder, "d", "k")).await?.write(ADA, "a1").await?;
    create(at(&folder, "d2", "k2")).await?.write(ADA, "other").await?;
    std::fs::create_dir(folder.path().join("empty"))?;
    let other_root = at(&folder, "d", "k").root(folder.path().join("k2/root.key"));
    let wrong = [("d", "k2"), ("d", "empty"), ("d", "absent"), ("typo", "k")];
    for builder in wrong.map(|(data, keys)| at(&folder, data, keys)).into_iter().chain([other_root])
    {
        let opened = create(builder).await;
        assert!(matches!(opened, Err(Error::WrongKeys(_))), "{opened:?}");
    }
    assert!(files(&folder.path().join("empty")).is_empty());
    assert!(!folder.path().join("absent").exists());
    assert_eq!(create(at(&folder, "d", "k")).await?.read(ADA).await?, ["a1"]);
    Ok(())
}

#[tokio::test]
async fn opening_creates_nothing() -> Tested {
    let folder = TempDir::new()?;
    assert_eq!(kind(at(&folder, "d", "k").open().await), ErrorKind::Invalid);
    assert_eq!(folder.path().read_dir()?.count(), 0);
    create(at(&folder, "d", "k")).await?;
    assert_eq!(kind(at(&folder, "d", "k").open().await?.tenant("typo").await), ErrorKind::NotFound);
    Ok(())
}

#[tokio::test]
async fn key_6_only_their_owner_can_read_the_key_files() -> Tested {
    let folder = TempDir::new()?;
    create(at(&folder, "d", "k")).await?.write(ADA, "a1").await?;
    let keys = folder.path().join("k");
    let paths = keys.read_dir()?.map(|entry| entry.unwrap().path()).chain([keys]);
    let modes: Vec<_> =
        paths.map(|path| path.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600, 0o600, 0o600, 0o700]);
    Ok(())
}

#[tokio::test]
async fn key_7_neither_folder_may_lie_inside_the_other() -> Tested {
    let folder = TempDir::new()?;
    std::fs::create_dir(folder.path().join("d"))?;
    symlink(folder.path().join("d"), folder.path().join("link"))?;
    let nested = [("d", "d"), ("d", "d/k"), ("k/d", "k"), ("d", "link/k"), ("d", "x/../d/k")];
    let root_in_data = at(&folder, "d", "k").root(folder.path().join("d/root.key"));
    for builder in
        nested.map(|(data, keys)| at(&folder, data, keys)).into_iter().chain([root_in_data])
    {
        assert!(create(builder).await.unwrap_err().to_string().contains("kept apart"));
    }
    assert!(files(folder.path()).is_empty());
    Ok(create(at(&folder, "d", "d-keys")).await.map(drop)?)
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_first_starts_create_one_tenant() -> Tested {
    let folder = TempDir::new()?;
    let starts: Vec<_> = (0..4).map(|_| tokio::spawn(create(at(&folder, "d", "k")))).collect();
    for start in starts {
        start.await??.write(ADA, "hello").await?;
    }
    assert_eq!(create(at(&folder, "d", "k")).await?.read(ADA).await?, ["hello"; 4]);
    Ok(())
}

#[tokio::test]
async fn an_exclusive_instance_keeps_others_out_until_it_closes() -> Tested {
    let folder = TempDir::new()?;
    let alone = at(&folder, "d", "k").exclusive(true).open_or_create().await?;
    assert!(at(&folder, "d", "k").open().await.unwrap_err().to_string().contains("exclusively"));
    alone.close().await?;
    Ok(at(&folder, "d", "k").open().await.map(drop)?)
}

#[tokio::test]
async fn key_7_an_adapters_file_cannot_hold_both_or_lie_in_the_other_folder() -> Tested {
    use shredlog::adapter::{Adapter, Backend, async_trait};
    use std::sync::Arc;

    #[derive(Debug, Default)]
    struct OneFile(shredlog::testing::MemoryStore);

    #[async_trait]
    impl Adapter for OneFile {
        fn serves(&self, scheme: &str) -> bool {
            scheme == "file"
        }

        async fn open(&self, _: &str, _: bool) -> Result<Option<Backend>, shredlog::Error> {
            Ok(Some(Backend::Store(Arc::new(self.0.clone()))))
        }

        fn local_path(&self, url: &str) -> Option<std::path::PathBuf> {
            url.strip_prefix("file://").map(Into::into)
        }

        fn without_secrets(&self, url: &str) -> Result<String, shredlog::Error> {
            Ok(url.into())
        }
    }
    let folder = TempDir::new()?;
    let builder = Shredlog::builder().adapter(Arc::new(OneFile::default()));
    let path = |name| folder.path().join(name).display().to_string();
    let url = |name| format!("file://{}", path(name));
    for (data, keys) in
        [(url("a"), url("b")), (url("k/a"), path("k")), (path("d"), url("x/../d/b"))]
    {
        let builder = builder.clone().data(data).keys(keys).root(path("root"));
        assert!(create(builder).await.unwrap_err().to_string().contains("kept apart"));
    }
    assert_eq!(folder.path().read_dir()?.count(), 0);
    Ok(create(builder.data(url("a")).keys(path("k"))).await.map(drop)?)
}

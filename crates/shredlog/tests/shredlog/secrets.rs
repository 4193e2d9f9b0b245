//! REC-7: references to secrets.

use crate::support::*;
use serde::{Deserialize, Serialize};
use shredlog::secrets::{Environment, Files, SecretRef, Secrets};
use shredlog::testing::Sandbox;
use shredlog::{ErrorKind, Event, Expect};

#[derive(Serialize, Deserialize, Event)]
struct Connected {
    password: SecretRef,
}

#[tokio::test]
async fn rec_7_the_reference_is_stored_and_the_value_is_fetched_at_each_use() -> Tested {
    let (tenant, folder) = (Sandbox::new().await.tenant, tempfile::tempdir()?);
    let stream = tenant.stream::<Connected>(&subject(ADA), "main");
    stream.append(Expect::New, [Connected { password: "file:smtp".parse()? }]).await?;
    assert_eq!(tenant.read(ADA).await?, [r#"{"password":"file:smtp"}"#]);

    let secrets = Secrets::new().with("file", Files::in_folder(&folder));
    let reference = stream.read().next().await?.unwrap().data.password;
    assert_eq!(kind(secrets.resolve(&reference).await), ErrorKind::NotFound);
    for (saved, value) in [("hunter2\r\n", "hunter2"), (" rotated\n\n", " rotated\n")] {
        std::fs::write(folder.path().join("smtp"), saved)?;
        let secret = secrets.resolve(&reference).await?;
        assert_eq!((secret.expose(), &*format!("{secret:?}")), (value.as_bytes(), "<secret>"));
    }
    Ok(())
}

#[tokio::test]
async fn rec_7_a_reference_reaches_only_what_its_source_was_given() -> Tested {
    let secrets = Secrets::new().with("env", Environment::prefixed("PA"));
    let path = secrets.resolve(&"env:TH".parse()?).await?;
    assert_eq!(path.expose(), std::env::var("PATH")?.as_bytes());
    assert_eq!(kind(secrets.resolve(&"env:PATH".parse()?).await), ErrorKind::NotFound);
    assert_eq!(kind(secrets.resolve(&"file:smtp".parse()?).await), ErrorKind::Invalid);
    for text in ["hunter2", "file:../hunter2", "file:/hunter2", "file:a/../../hunter2", "env:"] {
        assert!(!text.parse::<SecretRef>().unwrap_err().to_string().contains("hunter2"));
        assert!(serde_json::from_value::<SecretRef>(text.into()).is_err());
    }
    Ok(())
}

use shredlog_keyring::Resolver;
use shredlog_vault::{Vault, VaultConfig};

#[tokio::test]
async fn rec_7_a_secret_is_read_from_its_folder_and_from_nowhere_else() {
    let server = shredlog_test_servers::Vault::start().unwrap();
    for (path, field) in [
        ("app/mail box", "value=one"),
        ("app/db", "user=two"),
        ("app/old", "value=x"),
        ("other", "value=x"),
    ] {
        server.cli(&["kv", "put", "-mount=secret", path, field]).unwrap();
    }
    server.cli(&["kv", "delete", "-mount=secret", "app/old"]).unwrap();
    let config: VaultConfig = format!("vault+{}", server.address()).parse().unwrap();
    let secrets = Vault::new(config.clone().token(server.token())).unwrap().secrets("app");
    let read = async |name| secrets.resolve(name).await.unwrap().map(|it| it.expose().to_vec());

    assert_eq!(
        [read("mail box").await, read("db#user").await],
        [Some("one".into()), Some("two".into())]
    );
    for name in ["db", "typo", "old", "../other", "..#value", "%2e%2e/other", "db?version=1#user"] {
        assert_eq!(read(name).await, None, "{name}");
    }
    assert!(
        Vault::new(config.token("wrong")).unwrap().secrets("app").resolve("db#user").await.is_err()
    );
}

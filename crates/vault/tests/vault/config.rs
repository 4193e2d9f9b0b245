//! Settings. A client connects only at its first call, so nothing here reaches the network.

use shredlog_vault::{ConfigError, Vault, VaultConfig};
use std::time::Duration;

fn parsed(url: &str) -> VaultConfig {
    url.parse().unwrap()
}

fn open(url: &str) -> Result<Vault, ConfigError> {
    Vault::new(url.parse::<VaultConfig>()?.token("token"))
}

#[track_caller]
fn assert_same(left: VaultConfig, right: VaultConfig) {
    assert_eq!(format!("{left:?}"), format!("{right:?}"));
}

#[test]
fn each_parameter_is_its_method() {
    let base = "vault+https://vault.invalid:8200";
    let query = "ca_file=my%20ca.pem&namespace=a/b&transit=t/&kv=/k&approle_mount=r&timeout=1500ms";
    let built = parsed(base).ca_file("my ca.pem").namespace("a/b").transit("t").kv("k");
    let built = built.approle_mount("r").timeout(Duration::from_millis(1500)).allow_http(true);
    assert_same(parsed(&format!("{base}/?{query}&allow_http=true")), built);
}

#[test]
fn bad_urls_are_refused_with_the_cause_and_without_the_value() {
    for (url, cause) in [
        ("", "vault+https://host:port"),
        ("http://localhost:8200", "vault+https://host:port"),
        ("vault+http://:8200", "vault+https://host:port"),
        ("vault+http://localhost:99999", "vault+https://host:port"),
        ("vault+http://localhost/hvs.x", "no path"),
        ("vault+http://localhost#hvs.x", "no path"),
        ("vault+http://me:hvs.x@localhost", "VAULT_TOKEN"),
        ("vault+http://localhost?kv=a&token=hvs.x", "parameter 2"),
        ("vault+http://localhost?hvs.x", "parameter 1"),
        ("vault+http://localhost?timeout=hvs.x", "`timeout`"),
        ("vault+http://localhost?timeout=0s", "`timeout`"),
        ("vault+http://localhost?timeout=-1s", "`timeout`"),
        ("vault+http://localhost?timeout=2h", "`timeout`"),
        ("vault+http://localhost?allow_http=yes", "true or false"),
        ("vault+http://localhost?transit=", "`transit`"),
        ("vault+http://localhost?transit=a/../sys", "`transit`"),
        ("vault+http://localhost?kv=a%3Fb", "`kv`"),
        ("vault+http://localhost?approle_mount=a//b", "`approle_mount`"),
        ("vault+http://localhost?namespace=a%0D%0Ab", "`namespace`"),
        ("vault+https://localhost?ca_file=no-such.pem", "no-such.pem"),
        ("vault+https://localhost?ca_file=Cargo.toml", "no certificate"),
    ] {
        let message = open(url).expect_err(url).to_string();
        assert!(message.contains(cause) && !message.contains("hvs.x"), "{url}: {message}");
    }
}

#[test]
fn plain_http_is_for_loopback_unless_allowed() {
    for host in ["localhost", "127.0.0.1:8200", "127.8.9.10", "[::1]:8200"] {
        open(&format!("vault+http://{host}")).unwrap();
    }
    for host in ["vault.invalid", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1:8200"] {
        assert!(matches!(open(&format!("vault+http://{host}")), Err(ConfigError::PlainHttp)));
        open(&format!("vault+http://{host}?allow_http=true")).unwrap();
    }
}

#[test]
fn variables_fill_in_what_is_not_set() {
    let base = || parsed("vault+http://localhost");
    let with = |config: VaultConfig, vars: &[(&str, &str)]| {
        config.with_vars(|name| vars.iter().find(|var| var.0 == name).map(|var| var.1.into()))
    };
    let (token, role, secret) =
        (("VAULT_TOKEN", "t"), ("VAULT_ROLE_ID", "r"), ("VAULT_SECRET_ID", "s"));
    let all = [token, role, secret, ("VAULT_CACERT", "ca.pem"), ("VAULT_NAMESPACE", "n")];
    assert_same(with(base(), &all).unwrap(), base().token("t").ca_file("ca.pem").namespace("n"));

    let explicit = base().approle("a", "b").ca_file("own.pem").namespace("own");
    assert_same(with(explicit.clone(), &all).unwrap(), explicit);
    let empty_token = [("VAULT_TOKEN", ""), role, secret];
    assert_same(with(base(), &empty_token).unwrap(), base().approle("r", "s"));
    for vars in [&[][..], &[role], &[secret]] {
        assert!(matches!(with(base(), vars), Err(ConfigError::NoCredentials)));
    }
}

#[test]
fn a_client_needs_a_usable_token() {
    let base = || parsed("vault+http://localhost");
    assert!(matches!(Vault::new(base()), Err(ConfigError::NoCredentials)));
    for token in ["", "two\nlines"] {
        let error = Vault::new(base().token(token)).unwrap_err();
        assert!(matches!(error, ConfigError::Invalid { setting: "token", .. }));
    }
}

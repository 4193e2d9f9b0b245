//! The Vault server starts with its mounts, and ends.

use anyhow::Result;
use shredlog_test_servers::Vault;

#[test]
fn both_mounts_work_with_and_without_tls() -> Result<()> {
    for mut vault in [Vault::start()?, Vault::start_tls()?] {
        assert_eq!(vault.ca_file().is_some(), vault.address().starts_with("https:"));
        vault.cli(&["write", "-force", "transit/keys/k"])?;
        vault.cli(&["kv", "put", "secret/a", "b=c"])?;
        assert_eq!(vault.cli(&["kv", "get", "-field=b", "secret/a"])?, "c");
        vault.stop();
        assert!(vault.cli(&["status"]).is_err());
    }
    Ok(())
}

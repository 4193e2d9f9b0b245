//! The command with its keys, or its root key, in Vault.

#[path = "cli/keys/kills.rs"]
mod kills;
mod support;

use kills::Site;
use shredlog_test_servers::{Postgres, Vault};
use support::{IMPORT, Shell, story, visits};

fn shell_for(server: &Vault) -> (Shell, String) {
    let mut shell = Shell::new();
    shell.variables.push(("VAULT_TOKEN", server.token().into()));
    (shell, format!("vault+{}", server.address()))
}

fn tell_the_story(shell: &Shell, locations: &str) {
    story::import_back_up_and_erase(shell, locations, || {
        shell.sh("cp -r d backup").exits(0);
        "backup".into()
    });
}

fn transit_keys(server: &Vault) -> String {
    server.cli(&["list", "-format=yaml", "transit/keys"]).unwrap()
}

#[test]
fn key_8_and_ten_5_every_command_works_with_keys_in_vault_which_sees_no_name() {
    let server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    tell_the_story(&shell, &format!("--data d --keys {url}"));
    assert!(!transit_keys(&server).contains("secret") && !shell.holds(".", server.token()));
}

#[test]
fn every_command_works_with_the_stored_ring_in_postgres_and_vault_sees_one_key() {
    let (server, postgres) = (Vault::start().unwrap(), Postgres::start().unwrap());
    let (shell, url) = shell_for(&server);
    tell_the_story(&shell, &format!("--data d --keys {} --root {url}", postgres.url()));
    assert_eq!(transit_keys(&server).trim().lines().count(), 1);
}

#[test]
fn fen_4_processes_write_and_erase_at_once() {
    let server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    story::write_and_erase_at_once(&shell, &format!("--data d --keys {url}"));
}

#[test]
fn key_3_a_bad_token_or_an_outage_is_never_an_erasure_and_no_token_is_shown() {
    let mut server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    shell.ok(&format!("init --data d --keys {url}"));
    shell.pipe("one", "append subject:ada").exits(0);
    let refused = shell.sh("VAULT_TOKEN=hunter2 shredlog read --all --verbose").exits(7);
    shell.sh("unset VAULT_TOKEN; shredlog read --all").fails(2, "VAULT_TOKEN");
    server.stop();
    let down = shell.run("read --all --verbose").exits(7);
    let said = format!("{refused:?} {down:?}");
    assert!(!["hunter2", server.token(), "$erased"].iter().any(|it| said.contains(it)), "{said}");
    shell.ok("verify");
}

#[test]
fn key_9_a_root_in_vault_is_rotated_under_kills_and_takes_its_backups_with_it() {
    let server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    let keys = format!("--keys k --root {url}");
    let mut site = Site::new(&shell, &keys);
    shell.ok(&format!("keys backup first {keys}"));
    site.rotate_under_kills(&keys, 12);

    let restore = |file| shell.run(&format!("keys restore {file} --keys new --root {url}"));
    restore("first").fails(6, "root key 1");
    restore("backup").exits(0);
    let rotate = format!("keys rotate --backup other --yes --keys new --root {url}");
    shell.run(&rotate).fails(4, "keys take-over");
    assert!(
        shell.ok(&format!("read --all {keys}"))
            == shell.ok(&format!("read --all --keys new --root {url}"))
    );
}

#[test]
fn key_10_a_move_to_vault_and_back_can_be_killed() {
    let server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    Site::new(&shell, "--keys k").move_under_kills(&[("k", None), (&url, None)], 25);
}

#[test]
fn key_10_a_move_leaves_no_key_in_vault_and_does_not_begin_with_a_bad_token() {
    let server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    shell.ok("init --data d --keys k");
    shell.sh(&format!("VAULT_TOKEN=wrong shredlog keys move --to {url} --yes")).exits(7);
    shell.pipe("one", "append subject:ada").exits(0);

    shell.ok(&format!("keys move --to {url} --yes"));
    shell.run(&format!("keys backup b --keys {url}")).fails(2, "snapshots");
    shell.ok(&format!("keys move --keys {url} --to k --yes"));
    assert_eq!(shell.ok("read subject:ada"), "one\n");
    assert!(
        server.cli(&["list", "transit/keys"]).is_err_and(|it| it.to_string().contains("No value"))
    );
}

#[test]
fn key_10_a_deployment_grows_from_folders_to_postgres_and_vault() {
    let (server, postgres) = (Vault::start().unwrap(), Postgres::start().unwrap());
    let (shell, url) = shell_for(&server);
    shell.ok("init --data d --keys k");
    shell.write("visits.jsonl", visits(300, 30));
    shell.ok(IMPORT);
    let address = shell.pipe("a scan", "blob put subject:Patient/9-secret -").exits(0).out;
    shell.ok("keys backup backup --root-out root");
    let erase = |person| format!("erase subject:Patient/{person}-secret --reason asked --yes");
    assert_eq!(shell.json(&erase(0))["final"], false);
    let (before, verified) = (shell.ok("read --all"), shell.json("verify"));

    shell.ok("export export");
    shell.write("shredlog.toml", format!("data = '{}'\nkeys = 'k'", postgres.url()));
    shell.ok("restore export");
    shell.ok("reconcile");
    shell.ok(&format!("keys move --to {url} --yes"));
    shell.run("read --all").fails(4, &url);
    shell.write("shredlog.toml", format!("data = '{}'\nkeys = '{url}'", postgres.url()));
    shell.sh("rm -r k root").exits(0);

    assert!(shell.ok("read --all") == before && shell.json("verify") == verified);
    assert_eq!(shell.ok(&format!("blob get subject:Patient/9-secret {address}")), "a scan");
    assert_eq!(shell.json("receipt show subject:Patient/0-secret")["final"], true);
    shell.pipe("back", "append subject:Patient/0-secret").exits(3);
    shell.pipe("life goes on", "append subject:newcomer").exits(0);
    // An erasure in the new place reaches the data that was left behind.
    assert_eq!(shell.json(&erase(1))["final"], true);
    shell.run("read subject:Patient/1-secret --data d").exits(3);
}

#[test]
fn key_10_a_move_out_of_vault_strands_no_tenant_and_none_begins_with_a_root_to_save_from_vault() {
    let server = Vault::start().unwrap();
    let (shell, url) = shell_for(&server);
    shell.ok("init --data d --keys k");
    shell.run(&format!("keys move --to {url} --root-out root --yes")).fails(2, "no root key");
    shell.pipe("one", "append subject:ada").exits(0);
    shell.ok(&format!("keys move --to {url} --yes"));

    shell.sh("cp -r d stale").exits(0);
    shell.ok(&format!("tenant create two --keys {url}"));
    shell.pipe("two", &format!("append subject:bob --tenant two --keys {url}")).exits(0);
    let back = format!("keys move --data stale --keys {url} --to k --yes");
    shell.run(&back).fails(4, "lacks 1 of the tenants");
    shell.ok(&format!("{back} --lost-tenants"));
    assert_eq!(shell.ok("read subject:bob --tenant two"), "two\n");
}

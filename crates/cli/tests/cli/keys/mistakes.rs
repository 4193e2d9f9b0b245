//! A wrong backup, a stale copy or a shared file neither costs a key nor makes a receipt lie.

use super::with_ada_and_bob;
use crate::support::*;

const ERASE: &str = "erase subject:ada --reason asked --yes";
const RESTORE: &str = "keys restore backup --root root";
const ROTATE: &str = "keys rotate --backup backup --root-out root --yes";
const TAKE_OVER: &str = "keys take-over --yes";

fn backed_up() -> Shell {
    let shell = with_ada_and_bob(Shell::initialised());
    shell.ok("keys backup backup --root-out root");
    shell
}

fn is_final(shell: &Shell, flags: &str) -> bool {
    shell.json(&format!("receipt show subject:ada {flags}"))["final"] == true
}

fn contents(shell: &Shell, name: &str) -> Vec<u8> {
    std::fs::read(shell.path(name)).unwrap()
}

#[test]
fn key_9_a_key_that_came_back_in_an_absent_tenant_waits_for_the_next_rotation() {
    let shell = Shell::initialised();
    shell.ok("tenant create two");
    shell.pipe("ada", "append subject:ada --tenant two").exits(0);
    shell.ok("keys backup backup --root-out root");
    shell.ok(&format!("{ERASE} --tenant two"));
    shell.ok("export one.export");
    shell.ok("export two.export --tenant two");
    shell.sh("rm -r d k").exits(0);

    for step in ["restore one.export", RESTORE, TAKE_OVER] {
        shell.ok(step);
    }
    shell.run(ROTATE).fails(4, "--lost-tenants");
    shell.run("keys move --to new --yes").fails(4, "lacks 1 of the tenants");
    shell.ok(&format!("{ROTATE} --lost-tenants"));
    shell.ok("restore two.export");
    assert!(!is_final(&shell, "--tenant two"));
    shell.ok("reconcile --tenant two");
    assert!(!is_final(&shell, "--tenant two"));
    shell.ok(ROTATE);
    assert!(is_final(&shell, "--tenant two"));
}

#[test]
fn key_9_a_key_that_stale_data_carried_under_a_new_root_waits_for_that_root() {
    let moved = ["keys move --to new --root-out root --yes", "keys backup later --keys new"];
    for (steps, keys) in [(&[ROTATE][..], "--keys k"), (&moved, "--keys new")] {
        let shell = backed_up();
        shell.sh("cp -r d stale").exits(0);
        shell.ok(ERASE);
        shell.sh("rm -r k").exits(0);
        for step in [RESTORE, TAKE_OVER].iter().chain(steps) {
            shell.ok(&format!("{step} --data stale"));
        }
        assert!(!is_final(&shell, keys));
        assert!(shell.ok(&format!("receipt show subject:ada {keys}")).contains("root key 2"));
        assert_eq!(shell.json(&format!("keys status {keys}"))["not_final"], 1);
        shell.ok(&format!("keys rotate --backup last --root-out root --yes {keys}"));
        assert!(is_final(&shell, keys));
    }
}

#[test]
fn key_9_keys_from_too_early_a_backup_end_no_later_one() {
    let shell = backed_up();
    shell.pipe("cy", "append subject:cy").exits(0);
    shell.ok("tenant create two");
    shell.ok("keys backup later");
    shell.sh("rm -r k").exits(0);
    shell.ok(RESTORE);
    shell.ok(TAKE_OVER);
    for step in [ROTATE, "keys backup later"] {
        shell.run(step).fails(6, "A later key backup may have it");
    }
    shell.ok("keys restore later --root root --keys right");
    assert_eq!(shell.ok("read subject:cy --keys right"), "cy\n");
    shell.ok(&format!("{ROTATE} --lost-keys"));
}

#[test]
fn key_9_a_restored_copy_leaves_the_live_root_and_the_live_backup_alone() {
    for live in ["", "--root root"] {
        let shell = Shell::new();
        shell.ok(&format!("init --data d --keys k {live}"));
        let shell = with_ada_and_bob(shell);
        shell.ok("keys backup backup --root-out root");
        shell.ok(&format!("{RESTORE} --keys copy"));
        let before = ["backup", "root"].map(|name| contents(&shell, name));
        for step in [
            "keys backup backup",
            "keys rotate --backup other --root-out root --yes",
            "keys move --to new --yes",
        ] {
            shell.run(&format!("{step} --keys copy")).fails(4, "keys take-over");
        }
        assert!(before == ["backup", "root"].map(|name| contents(&shell, name)));
        assert_eq!(shell.ok("read --all"), "ada\nbob\n");
        shell.run(TAKE_OVER).fails(4, "were not restored");
        shell.ok(&format!("{TAKE_OVER} --keys copy"));
        shell.ok(&format!("{ROTATE} --keys copy"));
    }
}

#[test]
fn key_9_a_folders_own_root_and_its_saved_copy_are_no_other_locations_to_retire() {
    let shell = backed_up();
    shell
        .run("init --data d2 --keys k2 --root k/root.key --config two.toml")
        .fails(2, "another key folder");
    shell.run("keys move --to new --to-root k/root.key --yes").fails(2, "another key folder");
    shell.write("two.toml", "data = 'd2'\nkeys = 'k2'\nroot = 'root'");
    shell.ok("init --config two.toml");
    let refused = shell.run("keys rotate --backup other --yes --config two.toml");
    assert!(refused.code != Some(0) && refused.err.contains("another key location"));
    assert!(shell.run(ROTATE).err.contains("another key location"));
    assert!(shell.json("keys status")["retiring"].is_null());
    shell.ok(&format!("{RESTORE} --keys restored"));
}

#[test]
fn key_10_a_move_retires_the_old_root_in_each_file_that_it_is_given() {
    for (flag, keys) in [("--to-root", "--keys new --root root"), ("--root-out", "--keys new")] {
        let shell = backed_up();
        shell.ok(ERASE);
        shell.ok(&format!("keys move --to new {flag} root --yes"));
        assert!(is_final(&shell, keys));
        shell.run(&format!("{RESTORE} --keys old")).fails(6, "root key 1");
        shell.ok(&format!("keys backup later {keys}"));
        shell.ok("keys restore later --root root --keys restored");
    }
}

#[test]
fn key_10_a_move_does_not_begin_if_the_new_root_cannot_be_saved() {
    let shell = backed_up();
    for (file, code) in [("backup", 4), ("absent/root", 2), ("new/copy", 2)] {
        shell.run(&format!("keys move --to new --root-out {file} --yes")).exits(code);
        assert!(shell.json("keys status")["moving_to"].is_null());
    }
}

#[test]
fn keys_are_not_restored_beside_other_data() {
    let shell = backed_up();
    shell.ok("init --data d2 --keys k2 --config two.toml");
    shell.run(&format!("{RESTORE} --keys new --data d2")).fails(6, "nothing was restored");
    assert!(!shell.path("new").exists());
}

#[test]
fn an_export_replaces_only_an_export_and_stays_out_of_the_folders() {
    let shell = backed_up();
    for file in ["k/root.key", "d/data.redb", "root", "backup"] {
        let before = contents(&shell, file);
        shell.run(&format!("export {file} --overwrite")).exits(2);
        assert!(file.starts_with('d') || contents(&shell, file) == before);
    }
    shell.run("export k/new").fails(2, "outside the key folder");
    shell.ok("export export");
    shell.ok("export export --overwrite");
}

#[test]
fn the_doctor_checks_every_tenant() {
    let shell = Shell::initialised();
    for step in
        ["tenant create two", "tenant create gone", "tenant erase gone --reason ended --yes"]
    {
        shell.ok(step);
    }
    shell.pipe("ada", "append subject:ada --tenant two").exits(0);
    shell.sh("cp -a d stale").exits(0);
    shell.ok(&format!("{ERASE} --tenant two"));
    shell.ok("doctor");
    let said = shell.run("doctor --data stale");
    assert!(said.code != Some(0) && said.out.contains("tenant \"two\": the data is a copy"));
}

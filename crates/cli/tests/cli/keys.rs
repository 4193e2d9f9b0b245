//! Key backups, rotation and moves.

mod kills;
mod mistakes;
mod rehearsals;

use crate::support::*;
use kills::Site;
use shredlog_test_servers::Postgres;

fn with_ada_and_bob(shell: Shell) -> Shell {
    for name in ["ada", "bob"] {
        shell.pipe(name, &format!("append subject:{name}")).exits(0);
    }
    shell
}

fn transcript(shell: &Shell, lines: &[&str]) -> String {
    let folder = shell.path(".").canonicalize().unwrap();
    shell.transcript(lines).replace(folder.to_str().unwrap(), "[folder]")
}

#[test]
fn key_9_backing_up_erasing_and_rotating() {
    snapshot!(transcript(
        &with_ada_and_bob(Shell::initialised()),
        &[
            "shredlog keys status",
            "shredlog keys backup b1",
            "shredlog keys backup b1 --root-out k/copy",
            "shredlog keys backup b1 --root-out root",
            "(shredlog erase subject:ada --reason asked --yes) | grep -i 'final\\|leftover'",
            "shredlog keys status",
            "shredlog keys rotate --backup b2 --root-out root",
            "shredlog keys rotate --backup b2 --yes",
            "shredlog keys rotate --backup b2 --root-out root --yes",
            "(shredlog receipt show subject:ada) | grep -i 'final\\|leftover'",
            "shredlog receipt list",
            "shredlog keys status --json",
            "shredlog keys restore b2 --keys new",
            "shredlog keys restore root --keys new --root root",
            "shredlog keys restore b1 --keys new --root root",
            "shredlog keys restore b2 --root root",
            "shredlog keys restore b2 --keys new --root root",
            "shredlog read --all --keys new",
        ]
    ));
}

#[test]
fn key_10_moving_to_another_folder() {
    snapshot!(transcript(
        &with_ada_and_bob(Shell::initialised()),
        &[
            "shredlog keys move --to k --yes",
            "shredlog keys move --cancel --yes",
            "shredlog keys move --to new",
            "shredlog keys move --to new --root-out root --yes",
            "shredlog read --all",
            "shredlog keys move --to new --yes",
            "shredlog keys move --to third --yes",
            "shredlog read --all --keys new",
            "shredlog keys status --keys new",
        ]
    ));
}

#[test]
fn key_9_a_full_disk_stops_a_rotation_and_loses_nothing() {
    let shell = with_ada_and_bob(Shell::initialised());
    let rotate = "keys rotate --backup b --root-out root --yes";
    shell.sh(&format!("trap '' XFSZ; ulimit -f 64; shredlog {rotate}")).exits(7);
    assert_eq!(shell.ok("read --all"), "ada\nbob\n");
    assert_eq!(shell.json(rotate)["retired"], 1);
    assert_eq!(shell.ok("read --all"), "ada\nbob\n");
}

#[test]
fn key_9_an_import_goes_on_beside_rotations_in_other_processes() {
    let (shell, file) = (Shell::initialised(), visits(6000, 6000));
    shell.write("visits.jsonl", &file);
    let mut import = shell.spawn(&format!("shredlog {IMPORT}"));
    while import.try_wait().unwrap().is_none() {
        shell.ok("keys rotate --backup b --root-out root --yes");
    }
    Said::from(import.wait_with_output().unwrap()).exits(0);
    assert!(shell.ok("read --all") == file);
}

#[test]
fn key_9_a_rotation_that_is_killed_loses_no_key_and_revives_none() {
    Site::new(&Shell::new(), "--keys k").rotate_under_kills("--keys k", 25);
}

#[test]
fn key_9_a_rotation_of_the_stored_ring_in_postgres_can_be_killed() {
    let server = Postgres::start().unwrap();
    let keys = format!("--keys {} --root root", server.url());
    Site::new(&Shell::new(), &keys).rotate_under_kills(&keys, 15);
}

#[test]
fn key_10_a_move_to_postgres_and_back_can_be_killed() {
    let (server, shell) = (Postgres::start().unwrap(), Shell::new());
    let url = server.url();
    let places = [("k", None), (&*url, Some("root"))];
    Site::new(&shell, "--keys k").move_under_kills(&places, 25);
    let keys = server.sql("select count(*) from shredlog.rows where get_byte(key, 0) = 75");
    assert_eq!(keys.unwrap().trim(), "0");
}

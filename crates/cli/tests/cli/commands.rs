//! What each command prints, and how it exits.

use crate::support::story::{self, PATIENT};
use crate::support::*;
use std::io::{BufRead, BufReader};

#[test]
fn era_1_and_ten_5_the_backup_no_longer_opens_and_no_file_holds_a_name() {
    let shell = Shell::new();
    story::import_back_up_and_erase(&shell, "--data d --keys k", || {
        shell.sh("cp -r d backup").exits(0);
        "backup".into()
    });
    for (place, text) in
        ["d", "k", "backup", "r"].iter().flat_map(|it| [(it, "secret"), (it, "lorem")])
    {
        assert!(!shell.holds(place, text), "{place} holds {text}");
    }
}

#[test]
fn fen_4_processes_write_and_erase_at_once() {
    story::write_and_erase_at_once(&Shell::new(), "--data d --keys k");
}

#[test]
fn a_first_day() {
    snapshot!(Shell::new().transcript(&[
        "shredlog read subject:ada",
        "shredlog init --data d --keys k",
        "echo one | shredlog append subject:ada@example.org --alias order:17",
        "echo two | shredlog append order:17 --expect 0",
        "echo two | shredlog append order:17 --expect 1 --type Note --json",
        "shredlog read subject:ada@example.org --backward",
        "shredlog read order:17 --from 2 --meta",
        "shredlog read order:17 --stream notes",
        "shredlog read subject:bob",
        "shredlog read ada",
        "shredlog scope list",
        "shredlog scope show order:17",
        "shredlog verify",
        "shredlog verify --tenant other",
        "shredlog verify --data typo",
    ]));
}

#[test]
fn a_request_to_be_forgotten() {
    let shell = Shell::initialised();
    shell.pipe("one", "append subject:ada@example.org").exits(0);
    shell.pipe("two", "append subject:Ada@example.org").exits(0);
    snapshot!(shell.transcript(&[
        "shredlog erase subject:adda@example.org --reason asked --yes",
        "shredlog erase subject:ada@example.org --reason 'ada@example.org asked' --yes",
        "shredlog erase subject:ada@example.org --reason asked --yes",
        "shredlog erase subject:ada@example.org --reason asked --case-variants ignore --dry-run",
        "shredlog erase subject:ada@example.org --reason asked --case-variants ignore",
        "shredlog erase subject:ada@example.org --reason asked --case-variants ignore --yes",
        "shredlog erase subject:ada@example.org --reason again --case-variants ignore --yes --json",
        "shredlog read subject:ada@example.org",
        "shredlog read --all",
        "shredlog allow subject:ada@example.org --reason 'new consent'",
        "shredlog ledger",
    ]));
}

#[test]
fn rec_2_a_payload_that_is_not_one_line_of_text_prints_as_base64() {
    let shell = Shell::initialised();
    for payload in [&b"two\nlines\n"[..], b"\xff", b"\x1b[2J", b"tab\there\r\n", b""] {
        shell.pipe(payload, "append subject:ada").exits(0);
    }
    let expected =
        [r#"{"$base64":"dHdvCmxpbmVz"}"#, r#"{"$base64":"/w=="}"#, r#"{"$base64":"G1sySg=="}"#];
    assert_eq!(shell.ok("read subject:ada"), expected.join("\n") + "\ntab\there\n\n");
}

#[test]
fn jrn_5_a_record_over_the_limit_is_refused() {
    let shell = Shell::initialised();
    shell.pipe("x".repeat(1 << 20) + "\n", "append subject:ada").exits(0);
    shell
        .pipe("x".repeat((1 << 20) + 1), "append subject:ada")
        .fails(2, "1 MiB; store it as a blob");
}

#[test]
fn control_characters_in_names_and_reasons_are_escaped() {
    let shell = Shell::initialised();
    shell.pipe("x", "append 'subject:a\x1b[2J\nz' --stream 'c\x07'").exits(0);
    let mut shown = shell.ok("scope list") + &shell.ok("scope show 'subject:a\x1b[2J\nz'");
    shown += &shell.ok("erase 'subject:a\x1b[2J\nz' --reason 'r\x1b\nz' --yes");
    shown += &(shell.ok("ledger") + &shell.run("read 'subject:a\x1b[2J\nz'").exits(3).err);
    assert!(!shown.contains(['\x1b', '\x07']) && !shown.contains("\nz"), "{shown}");
}

#[test]
fn jrn_6_a_follower_prints_what_another_process_appends() {
    let shell = Shell::initialised();
    shell.pipe("one", "append subject:ada").exits(0);
    let mut follower = shell.spawn("shredlog read --all --follow");
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "one");
    shell.pipe("two", "append subject:bob").exits(0);
    assert_eq!(lines.next().unwrap(), "two");
    // A closed pipe is no error.
    drop(lines);
    shell.pipe("three", "append subject:bob").exits(0);
    assert!(Said::from(follower.wait_with_output().unwrap()).exits(0).err.is_empty());
}

#[test]
fn era_5_a_receipt_verifies_however_it_was_saved_and_not_once_it_is_changed() {
    let shell = Shell::initialised();
    let verify = format!("receipt verify r --public-key {}", shell.json("init")["public_key"]);
    shell.write("notes", "precious");
    let erase = format!("erase {PATIENT} --unknown --reason asked --yes --receipt");
    shell.run(&format!("{erase} notes")).fails(2, "something else than receipts");
    shell.run(&format!("{erase} no/such/folder")).exits(2);
    assert!(shell.list("ledger").is_empty());

    shell.ok(&format!("{erase} r"));
    let receipt = std::fs::read_to_string(shell.path("r")).unwrap();
    shell.write("r", format!("\u{feff}{}", receipt.replace('\n', "\r\n")));
    shell.ok(&verify);
    shell.write("r", receipt.replace("asked", "told"));
    assert_eq!(shell.run(&format!("{verify} --json")).exits(6).out, "{\"ok\":false}\n");
}

#[test]
fn rst_4_receipts_erase_again_after_both_folders_were_restored() {
    let shell = Shell::initialised();
    shell.pipe("one", &format!("append {PATIENT}")).exits(0);
    shell.sh("mkdir old receipts; cp -r d k old").exits(0);
    shell.ok(&format!("erase {PATIENT} --reason asked --yes --receipt receipts/1"));
    shell.sh("rm -r d k; cp -r old/d old/k .; echo note > receipts/2").exits(0);
    shell.run("reconcile --receipts receipts").fails(2, "receipts/2");
    assert_eq!(shell.ok(&format!("read {PATIENT}")), "one\n");
    shell.sh("rm receipts/2; shredlog reconcile --receipts receipts").exits(0);
    shell.run(&format!("read {PATIENT}")).exits(3);
}

#[test]
fn rst_4_a_receipt_file_keeps_its_earlier_receipts() {
    let shell = Shell::initialised();
    for name in ["a", "b", "a"] {
        shell.ok(&format!("erase subject:{name} --unknown --reason asked --yes --receipt r"));
    }
    let verified =
        shell.json(&format!("receipt verify r --public-key {}", shell.json("init")["public_key"]));
    assert_eq!(verified["receipts"].as_array().unwrap().len(), 2);
}

#[test]
fn a_second_store_and_a_name_whose_only_write_failed_are_pointed_out() {
    let shell = Shell::initialised();
    assert!(shell.run("init --data d2 --keys k2").exits(0).err.contains("names another store"));
    assert!(!shell.run("init").exits(0).err.contains("another store"));
    shell.pipe("x", "append subject:typo --expect 5").exits(4);
    assert!(shell.ok("erase subject:typo --reason asked --yes").contains("held nothing of it"));
}

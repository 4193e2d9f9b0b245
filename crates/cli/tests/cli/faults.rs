//! `kill -9`, a full disk and damage. Nothing acknowledged is lost.

use crate::support::*;
use std::time::{Duration, Instant};

/// Runs a command again and again, each time killing it a little later, until it ends by itself.
/// `check` runs after each kill.
fn kill_until_done(shell: &Shell, args: &str, step: Duration, mut check: impl FnMut()) {
    for attempt in 1.. {
        let mut child = shell.spawn(&format!("shredlog {args} >/dev/null"));
        std::thread::sleep(step * attempt);
        child.kill().unwrap();
        match Said::from(child.wait_with_output().unwrap()) {
            Said { code: None, .. } => check(),
            ended => return drop(ended.exits(0)),
        }
    }
}

/// A small part of the time that a command takes on this machine, in a store of its own.
fn step_of(prepare: impl Fn() -> Shell, args: &str, parts: u32) -> Duration {
    let (shell, start) = (prepare(), Instant::now());
    shell.ok(args);
    start.elapsed() / parts
}

#[test]
fn jrn_9_an_import_that_is_killed_keeps_a_whole_prefix_and_finishes_without_duplicates() {
    let file = visits(20_000, 50);
    let prepare = || {
        let shell = Shell::initialised();
        shell.write("visits.jsonl", &file);
        shell
    };
    let (step, shell, mut stored) = (step_of(prepare, IMPORT, 12), prepare(), 0);
    kill_until_done(&shell, IMPORT, step, || {
        let read = shell.ok("read --all");
        assert!(file.starts_with(&read) && read.len() >= stored);
        stored = read.len();
    });
    assert!(shell.ok("read --all") == file);
    assert_eq!(shell.json("verify")["records"], 20_000);
}

#[test]
fn era_4_an_erasure_that_is_killed_is_not_begun_or_can_be_finished() {
    let prepare = || {
        let shell = Shell::initialised();
        shell.write("visits.jsonl", visits(200, 200));
        shell.ok(IMPORT);
        shell.sh("cp -r d backup").exits(0);
        shell
    };
    let names: String = (0..100).map(|it| format!(" subject:Patient/{it}-secret")).collect();
    let erase = format!("erase --reason asked --yes{names}");
    let (step, shell) = (step_of(prepare, &erase, 20), prepare());
    let erased = |data| shell.ok(&format!("read --all --data {data}")).matches("$erased").count();
    kill_until_done(&shell, &erase, step, || {
        let (owed, erased_here) = (shell.list("erasure list").len(), erased("d"));
        assert!(
            [(0, 0), (100, 100), (0, 100)].contains(&(owed, erased_here)),
            "{owed} {erased_here}"
        );
        assert!(owed > 0 || erased("backup") == erased_here);
    });
    assert_eq!([erased("d"), erased("backup"), shell.list("ledger").len()], [100; 3]);
    assert!(shell.list("erasure list").is_empty());
    shell.ok("verify");
}

/// A limit on the size of files fails a write as a full disk does, and needs no privilege.
fn with_blocks(blocks: u32, args: &str) -> String {
    format!("trap '' XFSZ; ulimit -f {blocks}; shredlog {args}")
}

#[test]
fn a_full_disk_stops_an_import_which_resumes_once_there_is_room() {
    let (shell, file) = (Shell::initialised(), visits(30_000, 10));
    shell.write("visits.jsonl", &file);
    shell.sh(&with_blocks(20_000, IMPORT)).fails(7, "free some space");
    let read = shell.ok("read --all");
    assert!(!read.is_empty() && file.starts_with(&read));
    assert!(shell.ok(IMPORT).contains("An earlier run had done"));
    assert!(shell.ok("read --all") == file);
}

#[test]
fn a_full_disk_never_reports_an_erasure() {
    let shell = Shell::initialised();
    shell.pipe("one", "append subject:ada").exits(0);
    let erase = "erase subject:ada --reason asked --yes --json";
    let said = shell.sh(&with_blocks(1, erase));
    assert!(
        matches!(said.code, Some(5 | 7)) && !said.out.contains("\"complete\":true"),
        "{said:?}"
    );
    shell.ok(erase);
    shell.run("read subject:ada").exits(3);
}

#[test]
fn jrn_4_a_changed_byte_in_the_file_is_an_integrity_finding() {
    let shell = Shell::initialised();
    shell.pipe("one", "append subject:ada --type Original").exits(0);
    let mut file = std::fs::read(shell.path("d/data.redb")).unwrap();
    let at = memchr::memmem::find(&file, b"Original").unwrap();
    file[at] = b'o';
    shell.write("d/data.redb", file);
    assert!(shell.run("verify --json").exits(6).out.contains("\"ok\":false"));
    shell.run("read subject:ada").exits(6);
}

//! `kill -9` at seeded moments of imports, erasures and retention passes, and a full disk under the
//! data, the keys and the archive. Nothing acknowledged is lost, and no destroyed key returns.

mod support;

use std::ops::Range;
use std::time::{Duration, Instant};
use support::*;

/// For each of the four commands.
const KILLS: usize = 60;
const SCOPES_PER_ROUND: usize = 2;
const RECORDS_PER_SCOPE: usize = 3;

/// Kills commands by their ids, at random moments of the time that they take.
struct Killer {
    seed: u64,
    /// How long the command took when it last ended by itself.
    took: Option<Duration>,
    kills: usize,
}

impl Killer {
    fn new(seed: u64) -> Self {
        Self { seed, took: None, kills: 0 }
    }

    /// Runs a command until it ends by itself, and calls `check` after each kill.
    fn run(&mut self, shell: &Shell, args: &str, mut check: impl FnMut()) {
        for attempt in 0.. {
            let start = Instant::now();
            let mut child = shell.spawn(&format!("shredlog {args} >/dev/null"));
            let took = self.took.filter(|_| attempt < 6);
            if let Some(took) = took {
                self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                std::thread::sleep(took * (self.seed >> 54) as u32 / 1024);
                child.kill().unwrap();
            }
            let said = Said::from(child.wait_with_output().unwrap());
            if said.code.is_some() {
                // A first try that outlives its kill shows that the machine has become faster.
                if took.is_none() || attempt == 0 {
                    self.took = Some(start.elapsed());
                }
                return drop(said.exits(0));
            }
            self.kills += 1;
            check();
        }
    }
}

fn rows(scopes: Range<usize>) -> String {
    let row = |(who, row)| format!("{{\"who\":\"{who}\",\"row\":{row}}}\n");
    scopes.flat_map(|who| (0..RECORDS_PER_SCOPE).map(move |row| (who, row))).map(row).collect()
}

const IMPORT_ROWS: &str = "import rows.jsonl --scope-from '$.who'";

/// Scopes with a few records each, and a copy of the data from before anything was erased.
struct Site {
    shell: Shell,
    scopes: usize,
}

impl Site {
    fn new(scopes: usize) -> Self {
        let shell = Shell::initialised();
        shell.write("rows.jsonl", rows(0..scopes));
        shell.ok(IMPORT_ROWS);
        shell.sh("cp -r d before; echo \"archive = 'shelf'\" >> shredlog.toml").exits(0);
        Self { shell, scopes }
    }

    /// Whether each scope is erased. Any other reads as it was written.
    fn erased(&self, data: &str) -> Vec<bool> {
        let read = self.shell.ok(&format!("read --all --data {data}"));
        let lines = Vec::from_iter(read.lines());
        assert_eq!(lines.len(), self.scopes * RECORDS_PER_SCOPE);
        let is_erased = |(who, lines): (usize, &[&str])| {
            let is_erased = lines.iter().all(|line| line.contains("$erased"));
            assert!(is_erased || rows(who..who + 1).lines().eq(lines.iter().copied()), "{lines:?}");
            is_erased
        };
        lines.chunks(RECORDS_PER_SCOPE).enumerate().map(is_erased).collect()
    }

    /// The scopes before `doubtful` are erased, also in the copy, and those after it are whole.
    fn check(&self, doubtful: Range<usize>) {
        assert_eq!(self.shell.json("verify")["ok"], true);
        for erased in ["before", "d"].map(|data| self.erased(data)) {
            assert!(!erased[..doubtful.start].contains(&false), "{erased:?}");
            assert!(!erased[doubtful.end..].contains(&true), "{erased:?}");
        }
    }

    /// Calls `round` with the next few scopes until there were enough kills, and counts the scopes.
    fn rounds(seed: u64, mut round: impl FnMut(&Self, &mut Killer, Range<usize>)) -> (Self, usize) {
        let (site, mut killer) = (Self::new(SCOPES_PER_ROUND * KILLS), Killer::new(seed));
        let mut done = 0;
        while killer.kills < KILLS {
            assert!(done < site.scopes, "only {} kills came in time", killer.kills);
            round(&site, &mut killer, done..done + SCOPES_PER_ROUND);
            done += SCOPES_PER_ROUND;
        }
        (site, done)
    }

    fn close(&self, scopes: Range<usize>) {
        for who in scopes {
            self.shell.ok(&format!("scope close subject:{who} --at 2001-01-01"));
        }
    }

    /// The first `count` scopes are erased once each, with nothing owed, and their keys are gone.
    fn check_settled(&self, count: usize) {
        self.check(count..count);
        assert!(self.shell.list("erasure list").is_empty());
        assert_eq!(self.shell.list("receipt list").len(), count);
        // It fails if a key that is fenced still unwraps.
        self.shell.ok("drill");
    }
}

fn erase(scopes: Range<usize>) -> String {
    let names: String = scopes.map(|who| format!(" subject:{who}")).collect();
    format!("erase --reason asked --yes{names}")
}

fn retention(action: &str) -> String {
    let rule = format!("--kind subject --older-than 1y --since closing --action {action}");
    format!("retention apply {rule} --reason schedule --yes")
}

#[test]
fn jrn_9_killed_imports_lose_and_repeat_nothing() {
    let (shell, mut killer, mut stored) = (Shell::initialised(), Killer::new(1), String::new());
    for round in 0.. {
        let file = rows(round * 40..(round + 1) * 40);
        shell.write("rows.jsonl", &file);
        let mut shown = stored.len();
        stored += &file;
        killer.run(&shell, IMPORT_ROWS, || {
            let read = shell.ok("read --all");
            assert!(stored.starts_with(&read) && read.len() >= shown);
            shown = read.len();
            assert_eq!(shell.json("verify")["ok"], true);
        });
        assert!(shell.ok("read --all") == stored);
        if killer.kills >= KILLS {
            break;
        }
    }
}

#[test]
fn era_4_killed_erasures_take_no_other_scope_and_bring_no_key_back() {
    let (site, erased) = Site::rounds(2, |site, killer, scopes| {
        killer.run(&site.shell, &erase(scopes.clone()), || site.check(scopes.clone()));
    });
    site.check_settled(erased);
}

#[test]
fn ret_5_killed_passes_erase_what_is_due_and_nothing_else() {
    let (site, erased) = Site::rounds(3, |site, killer, scopes| {
        site.close(scopes.clone());
        killer.run(&site.shell, &retention("erase"), || site.check(scopes.clone()));
    });
    site.check_settled(erased);
}

#[test]
fn ret_6_killed_passes_archive_without_losing_a_record() {
    let (site, archived) = Site::rounds(4, |site, killer, scopes| {
        site.close(scopes);
        killer.run(&site.shell, &retention("archive"), || {
            assert_eq!(site.shell.json("verify")["ok"], true);
            assert!(!site.erased("d").contains(&true));
        });
    });
    site.check_settled(0);
    let listed = site.shell.list("archive list");
    let records: u64 = listed.iter().map(|it| it["records"].as_u64().unwrap()).sum();
    assert_eq!(records, (archived * RECORDS_PER_SCOPE) as u64);
}

/// No file can be written past this many bytes. That fails a write as a full disk does, and needs no
/// privilege.
fn run_within(shell: &Shell, bytes: u64, args: &str) -> Said {
    shell.sh(&format!("trap '' XFSZ; ulimit -f {}; shredlog {args}", bytes / 512))
}

/// Raises the limit until the command succeeds, so that each file in turn is the one that is full.
/// It gives what the failures said.
fn run_with_ever_more_room(shell: &Shell, args: &str, mut check: impl FnMut()) -> String {
    let mut failures = String::new();
    for bytes in std::iter::successors(Some(4096), |bytes| Some(bytes * 2)) {
        let said = run_within(shell, bytes, args);
        if said.code == Some(0) {
            break;
        }
        assert!(matches!(said.code, Some(5 | 7)), "{said:?}");
        failures += &said.err;
        check();
    }
    failures
}

#[test]
fn a_full_disk_under_an_erasure_takes_no_other_scope() {
    let site = Site::new(200);
    let failures = run_with_ever_more_room(&site.shell, &erase(0..4), || site.check(0..4));
    assert!(failures.contains("free some space"), "{failures}");
    site.check_settled(4);
}

#[test]
fn a_full_disk_under_the_keys_stores_nothing_that_has_no_key() {
    let site = Site::new(10);
    let shell = &site.shell;
    shell.write("rows.jsonl", rows(10..1000));
    let (all, before) = (rows(0..1000), rows(0..10));
    let failures = run_with_ever_more_room(shell, IMPORT_ROWS, || {
        let read = shell.ok("read --all");
        assert!(all.starts_with(&read) && read.starts_with(&before));
    });
    assert!(failures.contains("k/") && failures.contains("free some space"), "{failures}");
    assert!(shell.ok("read --all") == all);
    shell.ok("drill");
}

#[test]
fn ret_6_a_full_disk_under_the_archive_deletes_nothing() {
    let shell = Shell::initialised();
    let file = visits(500, 2);
    shell.write("visits.jsonl", &file);
    shell.ok(IMPORT);
    shell.sh("echo \"archive = 'shelf'\" >> shredlog.toml").exits(0);
    // The first use of an archive begins with a write to the data.
    shell.ok("archive move subject:Patient/1-secret");
    let failures = run_with_ever_more_room(&shell, "archive move subject:Patient/0-secret", || {
        assert!(shell.ok("read --all") == file);
    });
    assert!(failures.contains("shelf"), "{failures}");
    assert!(shell.ok("read --all") == file && shell.list("archive list").len() == 2);
    shell.ok("verify");
}

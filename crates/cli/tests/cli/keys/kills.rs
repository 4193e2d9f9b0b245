//! `kill -9` at random moments of a rotation and of a move.

use crate::support::*;
use std::time::{Duration, Instant};

const PEOPLE: usize = 120;

/// What the people have said, and how many of them are erased.
pub(crate) struct Site<'a> {
    shell: &'a Shell,
    said: Vec<String>,
    erased: usize,
    seed: u64,
    /// How long the command last took when it was left alone.
    took: Option<Duration>,
    kills: usize,
}

impl<'a> Site<'a> {
    /// `keys` are the flags for the keys, which no file remembers.
    pub(crate) fn new(shell: &'a Shell, keys: &str) -> Self {
        let file = visits(PEOPLE, PEOPLE);
        shell.write("visits.jsonl", &file);
        shell.ok(&format!("init --data d {keys}"));
        shell.ok(IMPORT);
        shell.write("shredlog.toml", "data = 'd'");
        shell.sh("cp -r d before").exits(0);
        let said = file.lines().map(String::from).collect();
        Self { shell, said, erased: 0, seed: 1, took: None, kills: 0 }
    }

    /// Runs the command to its end, or kills it by its id. It says whether it ended.
    fn try_to(&mut self, args: &str, is_left_alone: bool) -> bool {
        let (mut child, start) = (self.shell.spawn(&format!("shredlog {args}")), Instant::now());
        let moment = self.took.filter(|_| !is_left_alone);
        if let Some(took) = moment {
            self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            std::thread::sleep(took * (self.seed >> 54) as u32 / 1024);
            child.kill().unwrap();
        }
        let said = Said::from(child.wait_with_output().unwrap());
        self.took = moment.or(Some(start.elapsed()));
        self.kills += usize::from(said.code.is_none());
        said.code.map(|_| said.exits(0)).is_some()
    }

    /// Erases one more person and adds another.
    fn work(&mut self, keys: &str) {
        let new = format!("newcomer {}", self.said.len());
        self.shell.pipe(&new, &format!("append 'subject:{new}' {keys}")).exits(0);
        self.said.push(new);
        self.erased += 1;
        let erase = format!("erase subject:Patient/{}-secret --reason asked", self.erased - 1);
        self.shell.ok(&format!("{erase} --yes {keys}"));
    }

    /// All that was acknowledged is there, and no erased key opens the copy from before.
    fn check(&self, keys: &str) {
        let read = self.shell.ok(&format!("read --all {keys}"));
        assert!(read.lines().skip(self.erased).eq(&self.said[self.erased..]));
        let before = self.shell.ok(&format!("read --all --data before {keys}"));
        assert_eq!(before.matches("$erased").count(), self.erased);
    }

    pub(crate) fn rotate_under_kills(&mut self, keys: &str, kills: usize) {
        let rotate = format!("keys rotate --backup backup --root-out saved --yes {keys}");
        while self.kills < kills {
            // The time is taken anew after a run that outlived its kill.
            if self.try_to(&rotate, false) && self.erased % 2 == 1 {
                self.took = None;
            }
            self.work(keys);
            self.check(keys);
        }
        // The first may end a rotation that was begun before some of the erasures.
        for _ in 0..2 {
            self.try_to(&rotate, true);
        }
        assert_eq!(self.shell.json(&format!("keys status {keys}"))["not_final"], 0);
        self.shell.ok("keys restore backup --root saved --keys restored");
        self.check("--keys restored --root saved");
    }

    /// Moves the keys round `places`, each a location and perhaps a root, and ends in the first.
    pub(crate) fn move_under_kills(&mut self, places: &[(&str, Option<&str>)], kills: usize) {
        let flags = |(keys, root): (&str, Option<&str>), names: [&str; 2]| {
            let root = root.map(|root| format!(" --{} {root}", names[1]));
            format!("--{} {keys}{}", names[0], root.unwrap_or_default())
        };
        while self.kills < kills {
            for (index, &from) in places.iter().enumerate() {
                let to = places[(index + 1) % places.len()];
                let [old, new] = [from, to].map(|place| flags(place, ["keys", "root"]));
                let command = format!("keys move --yes {old} {}", flags(to, ["to", "to-root"]));
                for attempt in 0.. {
                    if self.try_to(&command, attempt == 3) {
                        break;
                    }
                    let opens =
                        |keys: &&String| self.shell.run(&format!("ledger {keys}")).code == Some(0);
                    let serving = Vec::from_iter([&old, &new].into_iter().filter(opens));
                    assert!(serving.len() < 2);
                    serving.into_iter().for_each(|keys| self.check(keys));
                }
                self.shell.run(&format!("read --all {old}")).fails(4, "were moved to");
                assert_eq!(self.shell.json(&format!("keys status {new}"))["not_final"], 0);
                self.work(&new);
                self.check(&new);
            }
        }
    }
}

//! Checks of a deployment, to run before an erasure or a power cut does it for you.

use serde::Serialize;
use shredlog_erasure::{Retention, count_overdue};
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{Durability, Store};
use std::fmt::Display;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// How one check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// All is well.
    Ok,
    /// It may be meant, as in a test, but is wrong for real data.
    Warning,
    /// Someone must act.
    Finding,
    /// The doctor cannot tell.
    NotChecked,
}

/// One check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// `destroy`, `durability`, `permissions`, `archive`, `reconciled`, `owed`, `overdue` or `rotation`.
    pub check: &'static str,
    /// How it came out.
    pub verdict: Verdict,
    /// What was seen.
    pub detail: String,
    /// What to do about a finding or a warning.
    pub remedy: Option<String>,
}

/// The checks, in the order that they were made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checkup {
    /// Each of them.
    pub checks: Vec<Check>,
}

/// What a folder or a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Nobody else should be able to change it.
    Ciphertext,
    /// Nobody else should be able to read it either.
    Keys,
}

impl Checkup {
    /// The checks that call for action.
    pub fn findings(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.verdict == Verdict::Finding)
    }
}

/// Makes a [`Checkup`], one check after another.
#[derive(Debug, Default)]
pub struct Doctor {
    checks: Vec<Check>,
}

impl Doctor {
    /// All that it has checked.
    pub fn finish(self) -> Checkup {
        Checkup { checks: self.checks }
    }

    /// Adds a check that needs no remedy.
    pub fn note(&mut self, check: &'static str, verdict: Verdict, detail: impl Display) {
        self.checks.push(Check { check, verdict, detail: detail.to_string(), remedy: None });
    }

    /// Adds one that does.
    pub fn advise(
        &mut self,
        check: &'static str,
        verdict: Verdict,
        detail: impl Display,
        remedy: impl Display,
    ) {
        let (detail, remedy) = (detail.to_string(), Some(remedy.to_string()));
        self.checks.push(Check { check, verdict, detail, remedy });
    }

    /// Makes a throwaway key in each ring, and destroys it as an erasure would.
    pub async fn check_rings(&mut self, scopes: &Scopes) -> Result<(), Error> {
        let rehearsal = scopes.keychain().rehearse().await?;
        for (ring, _) in rehearsal.done {
            self.note("destroy", Verdict::Ok, format!("ring {ring:?} made a key and destroyed it"));
        }
        for (ring, cause) in rehearsal.owed {
            let detail = format!("ring {ring:?} failed with a throwaway key: {cause}");
            let remedy =
                "No erasure can complete. Configure the ring here, and let it delete keys.";
            self.advise("destroy", Verdict::Finding, detail, remedy);
        }
        Ok(())
    }

    /// Looks for erasures that should have happened by now.
    pub async fn check_erasures(&mut self, scopes: &Scopes) -> Result<(), Error> {
        let owed = scopes.owed().await?;
        match owed.first().map(|oldest| oldest.decision().at) {
            None => self.note("owed", Verdict::Ok, "no erasure is unfinished"),
            Some(since) => {
                let detail = format!("unfinished erasures: {}, since {since:.0}", owed.len());
                self.advise("owed", Verdict::Finding, detail, "Run `shredlog erasure run`.");
            }
        }
        match scopes.check_reconciled().await {
            Ok(()) => {
                self.note("reconciled", Verdict::Ok, "the data has every act that the keys know")
            }
            Err(Error::NotReconciled) => {
                let remedy = "If this is to be the live data, run `shredlog reconcile`.";
                self.advise(
                    "reconciled",
                    Verdict::Finding,
                    "the data is a copy or a restored backup",
                    remedy,
                );
                self.note("overdue", Verdict::NotChecked, "the data is not reconciled");
                return Ok(());
            }
            Err(error) => return Err(error),
        }
        let (overdue, waiting) = (count_overdue(scopes).await?, scopes.deferred().await?.len());
        if overdue > 0 {
            let detail = format!("deferred erasures that are free to run: {overdue}");
            self.advise(
                "overdue",
                Verdict::Finding,
                detail,
                "Run `shredlog erasure run`, and daily.",
            );
        }
        let has_rules = scopes.settings().retention.rules().next().is_some();
        let due = if has_rules { Retention::new(scopes).plan().await?.due } else { 0 };
        if due > 0 {
            let detail = format!("scopes that are past their retention: {due}");
            self.advise("overdue", Verdict::Finding, detail, "Run `shredlog retention apply`.");
        }
        if overdue + due == 0 {
            self.note(
                "overdue",
                Verdict::Ok,
                format!("nothing is due; deferred and waiting: {waiting}"),
            );
        }
        Ok(())
    }

    /// Checks that the archive is at hand, if anything is in it.
    pub async fn check_archive(&mut self, scopes: &Scopes) -> Result<(), Error> {
        if !shredlog_records::Archive::new(scopes).list().next_page().await?.is_empty()
            && let Err(error) = scopes.archive().await
        {
            self.advise("archive", Verdict::Finding, error, "Check --archive, or restore it.");
        }
        Ok(())
    }

    /// Adds the findings of [`check_erasures`](Self::check_erasures) in a further tenant, or that it
    /// could not be checked. Each takes the place of a check that had passed.
    pub async fn check_other_tenant(&mut self, name: &str, scopes: Result<Scopes, Error>) {
        let mut other = Self::default();
        if let Err(error) = async { other.check_erasures(&scopes?).await }.await {
            let detail = format!("its erasures cannot be checked: {error}");
            other.advise("owed", Verdict::Finding, detail, "Run `shredlog doctor`.");
        }
        for Check { check, detail, remedy, .. } in other.finish().findings() {
            self.checks.retain(|it| (it.check, it.verdict) != (*check, Verdict::Ok));
            let remedy = format!(
                "{} Name that tenant with --tenant.",
                remedy.as_deref().unwrap_or_default()
            );
            self.advise(check, Verdict::Finding, format!("tenant {name:?}: {detail}"), remedy);
        }
    }

    /// Asks the store of `what` about its settings.
    pub async fn check_store(&mut self, what: &str, store: &dyn Store) -> Result<(), Error> {
        match store.durability().await? {
            Durability::Synced => self.synced(what),
            Durability::AtRisk(cause) => {
                let detail = format!("a crash can lose or damage {what}: {cause}");
                self.advise("durability", Verdict::Finding, detail, "Change that in the database.");
            }
            _ => self.cannot_tell_durability(what),
        }
        Ok(())
    }

    /// Notes a backend that says nothing of its disks.
    pub fn cannot_tell_durability(&mut self, what: &str) {
        self.note(
            "durability",
            Verdict::NotChecked,
            format!("the backend for {what} does not say"),
        );
    }

    fn synced(&mut self, what: &str) {
        self.note("durability", Verdict::Ok, format!("each commit of {what} waits for the disk"));
    }

    /// Checks the folder or the file of `what`, and the files right in it.
    pub fn check_path(&mut self, what: &str, path: &Path, holds: Holds) {
        if !path.exists() {
            return;
        }
        match is_in_memory(path) {
            false => self.synced(what),
            true => {
                let detail = format!("a restart loses {what}: {} is in memory", path.display());
                self.advise("durability", Verdict::Warning, detail, "Move it to a disk.");
            }
        }
        let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<_> = inside.chain([path.into()]).collect();
        paths.sort();
        let checks = self.checks.len();
        for path in paths {
            let Ok(found) = path.metadata() else { continue };
            let (forbidden, verb, change) = match holds == Holds::Keys && found.is_file() {
                true => (0o077, "use", "go="),
                false => (0o022, "write to", "go-w"),
            };
            let mode = found.permissions().mode() & 0o777;
            // Its folder may be all that keeps others from a file of ciphertext.
            let is_shut_in = holds == Holds::Ciphertext && path.parent().is_some_and(is_private);
            if mode & forbidden != 0 && !is_shut_in {
                let detail = format!("others can {verb} {} (mode {mode:o})", path.display());
                self.advise(
                    "permissions",
                    Verdict::Finding,
                    detail,
                    format!("Run `chmod {change}` on it."),
                );
            }
        }
        if self.checks.len() == checks {
            let verb = if holds == Holds::Keys { "read" } else { "change" };
            self.note("permissions", Verdict::Ok, format!("only the owner can {verb} {what}"));
        }
    }
}

fn is_private(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|it| it.permissions().mode() & 0o011 == 0)
}

#[cfg(target_os = "linux")]
fn is_in_memory(path: &Path) -> bool {
    const TMPFS_AND_RAMFS: [u32; 2] = [0x0102_1994, 0x8584_58f6];
    rustix::fs::statfs(path).is_ok_and(|it| TMPFS_AND_RAMFS.contains(&(it.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}

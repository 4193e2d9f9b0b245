//! What the drill found, and what to do about it.

use serde::Serialize;
use shredlog_envelope::EnvelopeError;
use shredlog_journal::Problem;
use shredlog_scopes::{Error, ErrorKind, Examined};
use shredlog_store::row::FormatError;
use shredlog_tenancy::ScopeId;
use std::collections::BTreeMap;

/// What can be wrong with something that was not erased, or with an erasure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trouble {
    /// A ring still unwraps a key that was erased.
    ErasedButUnwraps,
    /// Its key is gone, and no erasure says why.
    KeyMissing,
    /// The key service no longer admits its key's version.
    KeyRetired,
    /// It is sealed under another scope than its owner.
    WrongScope,
    /// It fails its hash, its signature or its authentication.
    Altered,
    /// The location for objects or for the archive does not hold this tenant's.
    Missing,
    /// It does not have the shape of a record, an envelope or a row.
    UnreadableHeader,
    /// The record of a blob's expiry is damaged.
    UnreadableTombstone,
    /// It has a format version that this release does not read.
    NewerFormat,
}

impl Trouble {
    /// What to do.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::ErasedButUnwraps => {
                "Backups of this data still open. Finish the owed erasures; if none is owed, \
                 reconcile, which destroys every erased key again. Then find out how the key came back."
            }
            Self::KeyMissing => {
                "This is an incident, not an erasure. Check that these are the right keys, and \
                 restore them from a key backup."
            }
            Self::KeyRetired => "Lower the key's minimum version in the key service to readmit it.",
            Self::WrongScope => {
                "Erasing its owner would not reach it. Restore the data from a backup, and find out \
                 who can write to the store."
            }
            Self::Altered => {
                "Restore the data or the archive from a backup. For a blob, put the same file again."
            }
            Self::Missing => {
                "Give the location that it was stored in, or restore that from a backup."
            }
            Self::UnreadableHeader => "Restore the data from a backup.",
            Self::UnreadableTombstone => {
                "The blob stays refused, but when and why is lost. Restore the data from a backup \
                 that was taken after the expiry."
            }
            Self::NewerFormat => "Nothing is lost. Read it with the newer release that wrote it.",
        }
    }

    /// `None` for a failure that says nothing about the data, such as an outage.
    fn of(error: &Error) -> Option<Self> {
        Some(match error {
            Error::KeyMissing { .. } => Self::KeyMissing,
            Error::KeyRetired { .. } => Self::KeyRetired,
            Error::WrongObjects | Error::WrongArchive => Self::Missing,
            Error::Envelope(EnvelopeError::UnknownVersion { .. })
            | Error::Format(FormatError::UnknownVersion { .. }) => Self::NewerFormat,
            Error::Envelope(EnvelopeError::UnreadableHeader) | Error::Format(_) => {
                Self::UnreadableHeader
            }
            Error::Damaged(finding) => match finding.problem {
                Problem::UnknownVersion(_) => Self::NewerFormat,
                Problem::Unreadable => Self::UnreadableHeader,
                _ => Self::Altered,
            },
            _ if error.kind() == ErrorKind::Integrity => Self::Altered,
            _ => return None,
        })
    }
}

/// Things of one scope that have the same trouble.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub kind: Trouble,
    /// Their scope's pseudonym, if that can be told.
    pub scope: Option<ScopeId>,
    /// How many there are.
    pub count: u64,
    /// The first of them.
    pub first: String,
    /// Why that one failed.
    pub cause: String,
    /// What to do.
    pub remedy: &'static str,
}

/// How many things of one sort there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// They open, though some of their fields may be erased.
    pub readable: u64,
    /// They were erased, expired or dropped.
    pub erased: u64,
    /// They are among the findings.
    pub failed: u64,
}

/// What the drill found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrillReport {
    /// For each sort that there is any of: `records`, `acts`, `blobs`, `tombstones`, `snapshots`,
    /// `values`, `items`, `messages`, `names`, `receipts` and `keys`.
    pub opened: BTreeMap<&'static str, Tally>,
    /// The gravest kind first. Past [`MAX_SCOPES`](Self::MAX_SCOPES), they name no scope.
    pub findings: Vec<Finding>,
    /// What this says nothing about.
    pub not_checked: Vec<String>,
}

impl DrillReport {
    /// The most findings that name a scope.
    pub const MAX_SCOPES: usize = 1000;

    /// The sum over all sorts.
    pub fn total(&self) -> Tally {
        self.opened.values().fold(Tally::default(), |sum, it| Tally {
            readable: sum.readable + it.readable,
            erased: sum.erased + it.erased,
            failed: sum.failed + it.failed,
        })
    }
}

/// Sorts each thing as it is opened, in bounded memory.
#[derive(Default)]
pub(super) struct Sorter {
    opened: BTreeMap<&'static str, Tally>,
    findings: BTreeMap<(Trouble, Option<ScopeId>), Finding>,
    not_checked: Vec<String>,
    /// Archived records, while no archive is configured.
    out_of_reach: u64,
}

impl Sorter {
    /// Fails only for an error that is no finding.
    pub(super) fn sort(
        &mut self,
        sort: &'static str,
        Examined { owner, is_foreign, opened }: Examined,
        place: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        let tally = self.opened.entry(sort).or_default();
        match opened {
            _ if is_foreign => {
                tally.failed += 1;
                self.add(Trouble::WrongScope, owner, place, "it is sealed under another scope");
            }
            Ok(()) => tally.readable += 1,
            Err(Error::NoArchive) => self.out_of_reach += 1,
            Err(error) if error.kind() == ErrorKind::Erased => tally.erased += 1,
            Err(error) => {
                tally.failed += 1;
                let kind = match Trouble::of(&error).ok_or_else(|| error.clone())? {
                    Trouble::UnreadableHeader if sort == "tombstones" => {
                        Trouble::UnreadableTombstone
                    }
                    kind => kind,
                };
                let scope = match error {
                    Error::KeyMissing { scope } | Error::KeyRetired { scope, .. } => Some(scope),
                    _ => owner,
                };
                self.add(kind, scope, place, error);
            }
        }
        Ok(())
    }

    /// Notes a failure that belongs to no one thing, unless it is no finding.
    pub(super) fn fail(&mut self, place: &str, error: Error) -> Result<(), Error> {
        let kind = Trouble::of(&error).ok_or_else(|| error.clone())?;
        self.add(kind, None, || place.into(), error);
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        kind: Trouble,
        scope: Option<ScopeId>,
        place: impl FnOnce() -> String,
        cause: impl ToString,
    ) {
        let has_room = self.findings.len() < DrillReport::MAX_SCOPES;
        let scope = scope.filter(|_| has_room || self.findings.contains_key(&(kind, scope)));
        let first = || {
            let (first, cause, remedy) = (place(), cause.to_string(), kind.remedy());
            Finding { kind, scope, count: 0, first, cause, remedy }
        };
        self.findings.entry((kind, scope)).or_insert_with(first).count += 1;
    }

    pub(super) fn skip(&mut self, what: impl Into<String>) {
        self.not_checked.push(what.into());
    }

    pub(super) fn finish(mut self) -> DrillReport {
        if self.out_of_reach > 0 {
            let records = self.out_of_reach;
            self.skip(format!("archived records ({records}), since no archive is configured"));
        }
        let Self { opened, findings, not_checked, .. } = self;
        DrillReport { opened, findings: findings.into_values().collect(), not_checked }
    }
}

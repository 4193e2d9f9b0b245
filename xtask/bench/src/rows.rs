//! The rows of the benchmark: the work, the backend, and the peers that could be the fastest.

use crate::agentplane::Agentplane;
use crate::batpak::{Batpak, Tuning};
use crate::journal::BareJournal;
use crate::measure::Work;
use crate::ours::{Ours, Sealing};
use crate::work::System;
use anyhow::Result;

const SCOPES: usize = 1_000;
const RECORDS: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Embedded,
    /// The data is in Postgres.
    Postgres,
    /// The keys are in Vault.
    Vault,
}

#[derive(Clone, Copy)]
pub enum Peer {
    Agentplane,
    Batpak(Tuning),
    /// shredlog, with no marked field.
    Unmarked,
    /// shredlog's journal alone, with no scopes or keys.
    Journal,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agentplane => "agentplane",
            Self::Batpak(_) => "batpak",
            Self::Unmarked => "unmarked",
            Self::Journal => "journal",
        }
    }

    pub fn open(self, row: &Row) -> Result<Box<dyn System>> {
        match self {
            Self::Agentplane => Agentplane::open(row.backend, row.scopes),
            Self::Batpak(tuning) => Batpak::open(tuning),
            Self::Unmarked => Ours::open(row.backend, row.is_exclusive, Sealing::Whole),
            Self::Journal => BareJournal::open(),
        }
    }
}

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub work: Work,
    pub backend: Backend,
    pub peers: Vec<Peer>,
    pub scopes: usize,
    /// How many records are stored before reading, verifying, or measuring the disk.
    pub records: usize,
    /// Both peers open their store exclusively.
    pub is_exclusive: bool,
}

pub fn all() -> Vec<Row> {
    use Backend::{Embedded, Postgres, Vault};
    let (agentplane, batpak) = (Peer::Agentplane, Peer::Batpak(Tuning::Batches));
    let groups = |size| Peer::Batpak(Tuning::Groups(size));
    let append = |writers, records| Work::Append { writers, records };
    let row = |name: &str, work, backend, peers: &[Peer]| Row {
        name: name.into(),
        work,
        backend,
        peers: peers.into(),
        scopes: SCOPES,
        records: RECORDS,
        is_exclusive: true,
    };
    let embedded = [
        row("append-64", append(64, 1), Embedded, &[groups(16), groups(24), groups(32)]),
        row("append-batch", append(1, 100), Embedded, &[batpak]),
        row("append-1-redb", append(1, 1), Embedded, &[agentplane]),
        row("append-1", append(1, 1), Embedded, &[groups(1)]),
        row("new-scopes", Work::NewScopes, Embedded, &[groups(1), groups(16)]),
        row("read", Work::Read, Embedded, &[agentplane, batpak]),
        row("verify", Work::Verify, Embedded, &[agentplane, batpak]),
        row("erase", Work::Erase, Embedded, &[batpak]),
        row("disk", Work::Disk, Embedded, &[batpak]),
    ];
    let served = [
        row("vault-append", append(64, 1), Vault, &[agentplane]),
        // agentplane calls Vault for each record, and would take minutes over more.
        Row { scopes: 100, records: 10_000, ..row("vault-read", Work::Read, Vault, &[agentplane]) },
        row("pg-append-1", append(1, 1), Postgres, &[agentplane]),
        row("pg-append-64", append(64, 1), Postgres, &[agentplane]),
        row("pg-append-batch", append(1, 100), Postgres, &[agentplane]),
        row("pg-read", Work::Read, Postgres, &[agentplane]),
    ];
    let other = [
        Row { scopes: 1, ..row("blob-put", Work::PutBlob, Embedded, &[agentplane]) },
        Row { scopes: 1, ..row("blob-get", Work::GetBlob, Embedded, &[agentplane]) },
        row("marked-append", append(64, 1), Embedded, &[Peer::Unmarked]),
        row("marked-batch", append(1, 100), Embedded, &[Peer::Unmarked]),
        row("marked-read", Work::Read, Embedded, &[Peer::Unmarked]),
        row("clear-append", append(64, 1), Embedded, &[Peer::Journal]),
        row("clear-batch", append(1, 100), Embedded, &[Peer::Journal]),
        row("clear-read", Work::Read, Embedded, &[Peer::Journal]),
    ];
    let shared = |row: Row| Row { name: row.name + "/shared", is_exclusive: false, ..row };
    let wide = |row: Row| Row { name: row.name + "/100k", scopes: 100_000, ..row };
    let variants = [embedded.clone().map(shared), embedded.clone().map(wide)];
    embedded.into_iter().chain(other).chain(served).chain(variants.concat()).collect()
}

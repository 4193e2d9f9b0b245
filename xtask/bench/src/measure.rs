//! Timing. The systems of a row take their samples in turn, so that a slow moment hits them all.

use crate::ours::Ours;
use crate::rows::{Backend, Peer, Row};
use crate::work::{System, Turns, disk_use};
use anyhow::{Result, ensure};
use shredlog::Marks;
use std::time::{Duration, Instant};

const SAMPLES: usize = 3;
const WINDOW: Duration = Duration::from_secs(2);
const BLOB_LEN: usize = 64 << 20;
const NEW_SCOPES: usize = 1_000;
const ERASED_SCOPES: usize = 500;

#[derive(Clone, Copy)]
pub enum Work {
    /// Appends to scopes that have their keys.
    Append {
        writers: usize,
        records: usize,
    },
    NewScopes,
    Read,
    Verify,
    Erase,
    Disk,
    PutBlob,
    GetBlob,
}

impl Work {
    pub fn unit(self) -> &'static str {
        match self {
            Self::NewScopes | Self::Erase => "scopes/s",
            Self::Disk => "bytes/record",
            Self::PutBlob | Self::GetBlob => "MB/s",
            _ => "records/s",
        }
    }

    /// Above 1 if `figure` is better than `other`.
    pub fn ratio(self, figure: f64, other: f64) -> f64 {
        if matches!(self, Self::Disk) { other / figure } else { figure / other }
    }
}

/// Our median, and each peer's.
pub fn measure(row: &Row) -> Result<(f64, Vec<f64>)> {
    let marks = matches!(row.peers[..], [Peer::Unmarked]).then(|| Marks::new().field("name", "to"));
    let mut systems = vec![Ours::open(row.backend, row.is_exclusive, marks.transpose()?)?];
    for peer in &row.peers {
        systems.push(peer.open(row)?);
    }
    let (scopes, records) = match row.work {
        Work::Read | Work::Verify | Work::Disk => (row.scopes, row.records / row.scopes),
        Work::Erase => (row.scopes.max(SAMPLES * ERASED_SCOPES), 1),
        _ => (row.scopes, 1),
    };
    systems.iter().try_for_each(|system| system.fill(scopes, records))?;

    let mut samples = vec![Vec::new(); systems.len()];
    if let Work::Disk = row.work {
        for (system, samples) in systems.into_iter().zip(&mut samples) {
            samples.push(disk_use(system.close()?.path())? as f64 / row.records as f64);
        }
    } else {
        for round in 0..SAMPLES {
            for (system, samples) in systems.iter_mut().zip(&mut samples) {
                samples.push(rate(row, &mut **system, round)?);
            }
        }
    }
    let mut medians: Vec<f64> = samples.into_iter().map(median).collect();
    Ok((medians.remove(0), medians))
}

fn rate(row: &Row, system: &mut dyn System, round: usize) -> Result<f64> {
    if matches!((row.work, row.backend), (Work::Read, Backend::Vault)) {
        system.cool()?;
    }
    let is_blob = matches!(row.work, Work::PutBlob | Work::GetBlob);
    let blob = vec![round as u8 + 1; if is_blob { BLOB_LEN } else { 0 }];
    if let Work::GetBlob = row.work {
        system.put_blob(&blob)?;
    }
    let start = Instant::now();
    let done = match row.work {
        Work::Append { writers, records } => {
            let turns = Turns::lasting(WINDOW, 0..row.scopes);
            system.append(writers, records, turns.clone())?;
            turns.taken() * records
        }
        Work::NewScopes => {
            let first = row.scopes + round * NEW_SCOPES;
            system.append(64, 1, Turns::once_each(first..first + NEW_SCOPES))?;
            NEW_SCOPES
        }
        Work::Erase => {
            system.erase(round * ERASED_SCOPES..(round + 1) * ERASED_SCOPES)?;
            ERASED_SCOPES
        }
        Work::PutBlob => system.put_blob(&blob).map(|()| BLOB_LEN / 1_000_000)?,
        Work::GetBlob => system.get_blob()? / 1_000_000,
        Work::Verify => system.verify(row.scopes).map(|()| row.records)?,
        Work::Read | Work::Disk => {
            ensure!(system.read(row.scopes)? == row.records, "records are missing");
            row.records
        }
    };
    Ok(done as f64 / start.elapsed().as_secs_f64())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

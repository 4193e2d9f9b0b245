//! Timing. The systems of a row take their samples in turn, so that a slow moment hits them all.

use crate::ours::{Ours, Sealing};
use crate::rows::{Backend, Peer, Row};
use crate::work::{System, Turns, disk_use};
use anyhow::{Result, ensure};
use shredlog::Marks;
use std::cmp::Ordering;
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

/// One system's result for a row.
#[derive(Default)]
pub struct Figures {
    samples: Vec<f64>,
    /// Of every append in every sample.
    latencies: Vec<Duration>,
}

impl Figures {
    pub fn median(&self) -> f64 {
        percentile(&self.samples, 50, f64::total_cmp).expect("there is a sample")
    }

    /// The median and the 99th percentile, in milliseconds.
    pub fn latency(&self) -> Option<[f64; 2]> {
        let at = |percent| percentile(&self.latencies, percent, Duration::cmp);
        Some([at(50)?, at(99)?].map(|time| time.as_secs_f64() * 1e3))
    }
}

/// Ours, and each peer's.
pub fn measure(row: &Row) -> Result<(Figures, Vec<Figures>)> {
    let sealing = match row.peers[..] {
        [Peer::Unmarked] => Sealing::Marked(Marks::new().field("name", "to")?),
        [Peer::Journal] => Sealing::Clear,
        _ => Sealing::Whole,
    };
    let mut systems = vec![Ours::open(row.backend, row.is_exclusive, sealing)?];
    for peer in &row.peers {
        systems.push(peer.open(row)?);
    }
    let (scopes, records) = match row.work {
        Work::Read | Work::Verify | Work::Disk => (row.scopes, row.records / row.scopes),
        Work::Erase => (row.scopes.max(SAMPLES * ERASED_SCOPES), 1),
        _ => (row.scopes, 1),
    };
    systems.iter().try_for_each(|system| system.fill(scopes, records))?;

    let mut figures = Vec::from_iter(systems.iter().map(|_| Figures::default()));
    if let Work::Disk = row.work {
        for (system, figures) in systems.into_iter().zip(&mut figures) {
            figures.samples.push(disk_use(system.close()?.path())? as f64 / row.records as f64);
        }
    } else {
        for round in 0..SAMPLES {
            for (system, Figures { samples, latencies }) in systems.iter_mut().zip(&mut figures) {
                samples.push(rate(row, &mut **system, round, latencies)?);
            }
        }
    }
    Ok((figures.remove(0), figures))
}

fn rate(
    row: &Row,
    system: &mut dyn System,
    round: usize,
    latencies: &mut Vec<Duration>,
) -> Result<f64> {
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
            latencies.extend(turns.latencies());
            turns.taken() * records
        }
        Work::NewScopes => {
            let first = row.scopes + round * NEW_SCOPES;
            let turns = Turns::once_each(first..first + NEW_SCOPES);
            system.append(64, 1, turns.clone())?;
            latencies.extend(turns.latencies());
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

fn percentile<T: Copy>(values: &[T], percent: usize, order: fn(&T, &T) -> Ordering) -> Option<T> {
    let mut values = values.to_vec();
    values.sort_by(order);
    values.get(values.len() * percent / 100).copied()
}

//! Runs shredlog and its peers on the same work. `docs/performance.md` gives the method.

mod agentplane;
mod batpak;
mod journal;
mod measure;
mod ours;
mod rows;
mod work;

use anyhow::{Context, Result};
use measure::Figures;
use rows::Row;
use serde_json::json;

fn main() -> Result<()> {
    let (flags, names): (Vec<String>, _) = std::env::args().skip(1).partition(|it| it == "--json");
    let (rows, is_json) = (select(&names)?, !flags.is_empty());
    if !is_json {
        println!(
            "{:<22}{:>10}{:>10}  {:<12}{:<14}{:<7}median and p99 in ms: ours, peer",
            "row", "ours", "peer", "", "unit", "ratio"
        );
    }
    for row in rows {
        let (ours, peers) = measure::measure(&row).with_context(|| format!("in {}", row.name))?;
        let ratio = |peer: &Figures| row.work.ratio(ours.median(), peer.median());
        let fastest = peers.iter().zip(&row.peers).min_by(|a, b| ratio(a.0).total_cmp(&ratio(b.0)));
        let (peer, peer_name) = fastest.map(|(it, peer)| (it, peer.name())).context("no peer")?;
        let (ratio, unit, latencies) =
            (ratio(peer), row.work.unit(), [&ours, peer].map(Figures::latency));
        let (row, ours, peer) = (&row.name, ours.median(), peer.median());
        if is_json {
            let result = json!({
                "row": row, "ours": ours, "peer": peer, "peer_name": peer_name, "unit": unit,
                "ratio": ratio, "latency_ms": latencies[0], "peer_latency_ms": latencies[1],
            });
            println!("{result}");
        } else {
            let latencies = String::from_iter(
                latencies.iter().flatten().flatten().map(|ms| format!("{ms:>8.2}")),
            );
            println!(
                "{row:<22}{ours:>10.0}{peer:>10.0}  {peer_name:<12}{unit:<14}{ratio:<7.2}{latencies}"
            );
        }
    }
    Ok(())
}

/// The rows with these names, or all of them.
fn select(names: &[String]) -> Result<Vec<Row>> {
    let all = rows::all();
    let find = |name: &String| {
        all.iter().find(|row| row.name == *name).cloned().with_context(|| {
            let known: Vec<&str> = all.iter().map(|row| &*row.name).collect();
            format!("there is no row {name:?}; there are {}", known.join(", "))
        })
    };
    if names.is_empty() { Ok(all) } else { names.iter().map(find).collect() }
}

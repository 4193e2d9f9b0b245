//! Runs shredlog and its peers on the same work. `docs/performance.md` gives the method.

mod agentplane;
mod batpak;
mod measure;
mod ours;
mod rows;
mod work;

use anyhow::{Context, Result};
use rows::Row;
use serde_json::json;

fn main() -> Result<()> {
    let (flags, names): (Vec<String>, _) = std::env::args().skip(1).partition(|it| it == "--json");
    let (rows, is_json) = (select(&names)?, !flags.is_empty());
    if !is_json {
        println!("{:<22}{:>10}{:>10}  {:<12}{:<14}ratio", "row", "ours", "peer", "", "unit");
    }
    for row in rows {
        let (ours, peers) = measure::measure(&row).with_context(|| format!("in {}", row.name))?;
        let ratios = peers.into_iter().zip(&row.peers);
        let ratios =
            ratios.map(|(figure, peer)| (row.work.ratio(ours, figure), figure, peer.name()));
        let (ratio, peer, peer_name) =
            ratios.min_by(|a, b| a.0.total_cmp(&b.0)).context("no peer")?;
        let (row, unit) = (row.name, row.work.unit());
        if is_json {
            let result = json!({
                "row": row, "ours": ours, "peer": peer, "peer_name": peer_name, "unit": unit,
                "ratio": ratio,
            });
            println!("{result}");
        } else {
            println!("{row:<22}{ours:>10.0}{peer:>10.0}  {peer_name:<12}{unit:<14}{ratio:.2}");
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

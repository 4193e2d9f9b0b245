//! Checks of `shredlog serve`, which must be built beside this program. Every server is a throwaway
//! one on loopback.

mod load;
mod openapi;
mod scale_out;

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["openapi"] => openapi::run(),
        ["scale-out"] => scale_out::run(20),
        ["scale-out", seconds] => scale_out::run(seconds.parse().context("give whole seconds")?),
        _ => bail!("give openapi or scale-out [SECONDS]"),
    }
}

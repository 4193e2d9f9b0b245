#![doc = include_str!("../README.md")]

mod commands;
mod context;
#[cfg(test)]
mod examples;
mod failure;
mod input;
mod output;
mod settings;

use clap::Parser;
use context::Context;
use failure::{Failure, Result};
use shredlog::Builder;
use std::process::ExitCode;

const EXAMPLE: &str = "\
Example:
  shredlog init --data ./data --keys ./keys
  shredlog import customers.csv --scope-from email
  shredlog erase subject:ada@example.org --reason 'request 17' --receipt 17.json";

/// Records that never change and can still be forgotten.
#[derive(Parser)]
#[command(name = "shredlog", version, after_help = format!("{EXAMPLE}\n\n{}", failure::EXIT_CODES))]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: settings::GlobalFlags,
}

/// Runs the command with the process's arguments. `builder` brings the adapters.
pub fn main(builder: Builder) -> ExitCode {
    let Arguments { command, global } = Arguments::parse();
    if global.verbose {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).init();
    }
    // A command meets most keys once, and need not keep as many as a service does.
    let builder = if command.serves() { builder } else { builder.cache_at_most(1 << 15) };
    let run = || -> Result<()> {
        // A shell may run this as it starts, beside any configuration, sound or not.
        if let commands::Command::Completions(completions) = &command {
            return completions.run();
        }
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::unexpected("cannot start", error))?;
        let mut context = Context::new(builder, global, command.may_create_config())?;
        runtime.block_on(async {
            let result = command.run(&mut context).await;
            result.and(context.close().await)
        })
    };
    run().map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

//! The `shredlog` command, with the built-in adapters.

fn main() -> std::process::ExitCode {
    shredlog_cli::main(shredlog::Shredlog::builder())
}

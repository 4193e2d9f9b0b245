use crate::folder::Folder;
use anyhow::{Context, Result, bail, ensure};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

const START_LIMIT: Duration = Duration::from_secs(90);

/// Sends the server (`$1`) the signal that it is told. If its input closes instead, the test
/// process is gone, so it sends the default signal (`$2`) and removes the folder (`$3`).
const WATCHDOG: &str = r#"
if read -r signal; then kill -s "$signal" "$1"; exit; fi
kill -s "$2" "$1"; sleep 2; rm -rf "$3"
"#;

/// A running server, which ends on drop or with this process.
#[derive(Debug)]
pub(crate) struct Process {
    server: Child,
    watchdog: Child,
    signal: &'static str,
}

impl Process {
    /// Starts `command` and waits until it logs `ready`. `signal` is what ends it at once.
    pub(crate) fn start(
        command: &mut Command,
        folder: &Folder,
        ready: &str,
        signal: &'static str,
    ) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let log_path = folder.path().join("server.log");
        let log = fs::File::create(&log_path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
        let server = command.spawn().with_context(|| format!("cannot run {program}"))?;
        // A group of its own keeps the watchdog alive through a Ctrl-C.
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG, "watchdog", &server.id().to_string(), signal])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let mut process = Self { server, watchdog, signal };

        let started = Instant::now();
        loop {
            let exit = process.server.try_wait()?;
            let log = String::from_utf8_lossy(&fs::read(&log_path)?).into_owned();
            if let Some(status) = exit {
                bail!("{program} ended at once ({status}):\n{log}");
            }
            if log.contains(ready) {
                return Ok(process);
            }
            ensure!(started.elapsed() < START_LIMIT, "{program} did not get ready:\n{log}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Ends the server with another signal than its default, and waits for it.
    pub(crate) fn end_with(mut self, signal: &'static str) {
        self.signal = signal;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once a process has been waited for, its ID may be another's.
        let running = matches!(self.server.try_wait(), Ok(None));
        let told = running
            && (self.watchdog.stdin.as_ref())
                .is_some_and(|mut input| writeln!(input, "{}", self.signal).is_ok());
        if !told {
            let _ = self.watchdog.kill();
            let _ = self.server.kill();
        }
        let _ = self.watchdog.wait();
        let _ = self.server.wait();
    }
}

/// Starts a server on a free port, and tries again in case another process took the port first.
pub(crate) fn on_free_port(start: impl Fn(u16) -> Result<Process>) -> Result<(u16, Process)> {
    let attempt = || -> Result<_> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        Ok((port, start(port)?))
    };
    attempt().or_else(|_| attempt()).or_else(|_| attempt())
}

/// Runs `command` to its end and returns what it printed, trimmed.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}):\n{complaint}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

use crate::Program;
use crate::folder::Folder;
use crate::process::{Process, on_free_port, output_of};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, thread};

/// A Vault with transit at `transit` and KV v2 at `secret`.
pub struct Vault {
    process: Option<Process>,
    folder: Folder,
    address: String,
    token: String,
    ca_file: Option<PathBuf>,
}

impl Vault {
    /// Starts a development server over HTTP. It keeps everything in memory.
    pub fn start() -> Result<Self> {
        Self::serve(false)
    }

    /// Starts a development server over HTTPS, under a CA of its own.
    pub fn start_tls() -> Result<Self> {
        Self::serve(true)
    }

    pub(crate) fn existing(address: String, token: String) -> Result<Self> {
        Ok(Self { process: None, folder: Folder::new()?, address, token, ca_file: None })
    }

    fn serve(tls: bool) -> Result<Self> {
        let program = Program::VAULT.locate()?;
        let folder = Folder::new()?;
        let token = format!("root-{:016x}", getrandom::u64()?);
        let (port, process) = on_free_port(|port| {
            let mut server = folder.command(&program);
            server.args(["server", "-dev", "-dev-no-store-token", "-log-level=warn"]);
            server.arg(format!("-dev-listen-address=127.0.0.1:{port}"));
            if tls {
                server.args(["-dev-tls", "-dev-tls-cert-dir"]).arg(folder.path());
            }
            server.env("VAULT_DEV_ROOT_TOKEN_ID", &token);
            Process::start(&mut server, &folder, "Root Token:", "KILL")
        })?;
        let scheme = if tls { "https" } else { "http" };
        let vault = Self {
            process: Some(process),
            address: format!("{scheme}://127.0.0.1:{port}"),
            token,
            ca_file: tls.then(|| folder.path().join("vault-ca.pem")),
            folder,
        };
        vault.cli(&["secrets", "enable", "transit"])?;
        vault.wait_for_kv()?;
        Ok(vault)
    }

    /// A new KV v2 mount refuses requests for a moment while it sets itself up.
    fn wait_for_kv(&self) -> Result<()> {
        for _ in 0..50 {
            if self.cli(&["read", "secret/config"]).is_ok() {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(100));
        }
        self.cli(&["read", "secret/config"]).map(drop)
    }

    /// The address, such as `http://127.0.0.1:41234`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The root token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The PEM file of the CA, if the server was started with TLS.
    pub fn ca_file(&self) -> Option<&Path> {
        self.ca_file.as_deref()
    }

    /// The `vault` command, aimed at this server with its token.
    pub fn command(&self) -> Result<Command> {
        let mut command = self.folder.command(&Program::VAULT.locate()?);
        command.env("VAULT_ADDR", &self.address).env("VAULT_TOKEN", &self.token);
        command.envs(self.ca_file.iter().map(|file| ("VAULT_CACERT", file)));
        Ok(command)
    }

    /// Runs the `vault` command against this server, and returns what it printed, trimmed.
    pub fn cli(&self, args: &[&str]) -> Result<String> {
        output_of(self.command()?.args(args))
    }

    /// Ends the server. Its keys are gone with it.
    pub fn stop(&mut self) {
        self.process = None;
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vault").field("address", &self.address).finish_non_exhaustive()
    }
}

//! The real command, in a folder of its own.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

const LOG: &str = "serve.log";

/// A folder for `shredlog`, which must be built beside the running program.
#[derive(Debug)]
pub struct Site {
    folder: TempDir,
    program: PathBuf,
    variables: Vec<(String, String)>,
}

/// A running `shredlog serve`. Dropping it kills it, with no chance to finish anything.
#[derive(Debug)]
pub struct Instance {
    process: Child,
    /// Where it listens.
    pub url: String,
}

impl Site {
    /// With this configuration file, and no other variables than these.
    pub fn new(config: &str, variables: Vec<(String, String)>) -> Result<Self> {
        let (folder, program) =
            (TempDir::new()?, std::env::current_exe()?.with_file_name("shredlog"));
        std::fs::write(folder.path().join("shredlog.toml"), config)?;
        Ok(Self { folder, program, variables })
    }

    /// With data and keys in folders, and the tenant `default`.
    pub fn embedded() -> Result<Self> {
        let site = Self::new("data = 'data'\nkeys = 'keys'", Vec::new())?;
        site.run("init").map(|_| site)
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The command with these arguments, which are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args.split(' ')).current_dir(self.path());
        command.env_clear().envs(self.variables.clone());
        command
    }

    /// What the command printed.
    pub fn run(&self, args: &str) -> Result<String> {
        let output = self.command(args).output().context("cannot run shredlog")?;
        ensure!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    /// Starts an instance on a free port of loopback.
    pub fn serve(&self) -> Result<Instance> {
        self.serve_with(&[])
    }

    /// Like [`serve`](Self::serve), with further flags.
    pub fn serve_with(&self, flags: &[&str]) -> Result<Instance> {
        let log = File::options().create(true).append(true).open(self.path().join(LOG))?;
        let mut serve = self.command("serve --listen 127.0.0.1:0");
        let process = serve.args(flags).stdout(Stdio::piped()).stderr(log).spawn()?;
        let (mut instance, mut line) = (Instance { process, url: String::new() }, String::new());
        BufReader::new(instance.process.stdout.as_mut().context("it is piped")?)
            .read_line(&mut line)?;
        let url = line.trim().strip_prefix("Listening on ");
        instance.url = url.with_context(|| format!("it did not start:\n{}", self.log()))?.into();
        Ok(instance)
    }

    /// What its instances have logged.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path().join(LOG)).unwrap_or_default()
    }
}

impl Instance {
    /// The id of its process.
    pub fn id(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

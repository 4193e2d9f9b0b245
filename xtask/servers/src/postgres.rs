use crate::Program;
use crate::folder::Folder;
use crate::process::{Process, on_free_port, output_of};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// A throwaway Postgres that really syncs. It trusts the superuser `postgres` on loopback.
#[derive(Debug)]
pub struct Postgres {
    // Declared first, so that the server ends before its folder goes.
    process: Option<Process>,
    folder: Folder,
    program: PathBuf,
    settings: Vec<String>,
    port: u16,
}

/// What a test adds to a [`Postgres`], such as TLS or passwords.
#[derive(Debug, Default)]
pub struct PostgresOptions {
    settings: Vec<String>,
    files: Vec<(String, Vec<u8>)>,
}

impl PostgresOptions {
    /// Sets a server parameter, such as `ssl` to `on`.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push(format!("--{name}={value}"));
        self
    }

    /// Puts a file in the data folder, such as `pg_hba.conf`, `server.crt` or `server.key`.
    pub fn file(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.to_owned(), content.into()));
        self
    }

    /// Makes the database cluster and starts the server.
    pub fn start(self) -> Result<Postgres> {
        let program = Program::POSTGRES.locate()?;
        let folder = Folder::unprivileged()?;
        let mut initdb = folder.command(&program.with_file_name("initdb"));
        initdb.args(["--pgdata=data", "--username=postgres", "--auth=trust", "--no-sync"]);
        output_of(initdb.args(["--encoding=UTF8", "--locale=C"])).context(
            "cannot make a Postgres cluster; under root it is made by the user `nobody`, so set \
             SHREDLOG_TEST_TOOLS to a folder that all can read if target/tools is not one",
        )?;
        for (name, content) in &self.files {
            folder.write(&format!("data/{name}"), content)?;
        }
        // The local socket stays trusted, so that `sql` works under any rules for the network.
        let rules = std::fs::read_to_string(folder.path().join("data/pg_hba.conf"))?;
        folder.write("data/pg_hba.conf", format!("local all postgres trust\n{rules}"))?;

        let (port, process) = on_free_port(|port| serve(&program, &folder, &self.settings, port))?;
        Ok(Postgres { process: Some(process), folder, program, settings: self.settings, port })
    }
}

impl Postgres {
    /// Starts a server with default settings.
    pub fn start() -> Result<Self> {
        Self::options().start()
    }

    /// Prepares a server with further settings or files.
    pub fn options() -> PostgresOptions {
        PostgresOptions::default()
    }

    /// The URL of the database `postgres`, as the superuser.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// The port on 127.0.0.1. It stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Runs SQL as the superuser, and returns the rows as `psql` prints them unaligned.
    pub fn sql(&self, sql: &str) -> Result<String> {
        let mut psql = self.folder.command(&self.program.with_file_name("psql"));
        psql.arg("--host").arg(self.folder.path()).arg(format!("--port={}", self.port));
        psql.args(["--username=postgres", "--no-psqlrc", "--no-align", "--tuples-only", "--quiet"]);
        output_of(psql.args(["--command", sql]))
    }

    /// Shuts down cleanly, cutting every connection.
    pub fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            process.end_with("INT");
        }
    }

    /// Ends the server with no checkpoint, so that the next start must recover from its log.
    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Stops the server if it runs, and starts it again on the same port and data.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        self.process = Some(serve(&self.program, &self.folder, &self.settings, self.port)?);
        Ok(())
    }
}

fn serve(program: &Path, folder: &Folder, settings: &[String], port: u16) -> Result<Process> {
    let mut server = folder.command(program);
    server.args(["-D", "data", "-h", "127.0.0.1", "-p", &port.to_string(), "-k"]);
    server.arg(folder.path()).arg("--max_connections=300").args(settings);
    Process::start(&mut server, folder, "is ready to accept", "QUIT")
}

//! One release's files, in a temporary folder.

use anyhow::{Result, ensure};
use shredlog::testing::ManualClock;
use shredlog::{Builder, Shredlog};
use shredlog_test_servers::{Postgres, Program};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;

const SETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/sets");

/// The files of one release.
#[derive(Debug)]
pub struct Set {
    version: String,
    folder: TempDir,
    pub(crate) clock: Arc<ManualClock>,
}

impl Set {
    /// A set that is yet to be written.
    pub fn empty(version: &str) -> Result<Self> {
        Ok(Self { version: version.into(), folder: TempDir::new()?, clock: Arc::default() })
    }

    /// A fresh copy of each set, a day after it was written.
    pub fn all() -> Result<Vec<Self>> {
        let mut sets = Vec::new();
        for entry in Path::new(SETS).read_dir()? {
            if let Some(version) = entry?.file_name().to_string_lossy().strip_suffix(".tar.gz") {
                let set = Self::empty(version)?;
                set.tar(&["--extract", "--no-same-owner"])?;
                set.clock.advance(Duration::from_secs(86_400));
                sets.push(set);
            }
        }
        ensure!(!sets.is_empty(), "there is no set in {SETS}");
        Ok(sets)
    }

    /// Stores the files in the repository.
    pub fn pack(&self) -> Result<()> {
        std::fs::create_dir_all(SETS)?;
        self.tar(&["--create", "--owner=0", "--group=0", "--numeric-owner", "."])
    }

    fn tar(&self, args: &[&str]) -> Result<()> {
        let file = format!("--file={SETS}/{}.tar.gz", self.version);
        run(Command::new("tar").current_dir(&self.folder).args(["--gzip", &file]).args(args))
    }

    /// The file that lists its contents.
    pub fn listing(&self) -> PathBuf {
        Path::new(SETS).join(format!("{}.txt", self.version))
    }

    /// One of its files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// That file's text.
    pub fn text(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(self.path(name))?)
    }

    /// A builder for its data folder, its key folder and its archive.
    pub fn builder(&self) -> Builder {
        let builder = Shredlog::builder().clock(self.clock.clone()).copy_wait(Duration::ZERO);
        builder.data(self.path("data")).keys(self.path("keys")).archive(self.path("archive"))
    }

    /// A server with two empty databases, and a builder for the data and the keys in them.
    pub fn on_postgres(&self) -> Result<(Postgres, Builder)> {
        let server = Postgres::start()?;
        server.sql("CREATE DATABASE data")?;
        server.sql("CREATE DATABASE keys")?;
        let builder = self.builder().data(url(&server, "data")).keys(url(&server, "keys"));
        Ok((server, builder.root(self.path("root.key"))))
    }

    /// Runs `pg_dump` or `psql` on each of those databases, with its file.
    pub fn with_dumps(&self, server: &Postgres, program: &str, args: &[&str]) -> Result<()> {
        let program = Program::POSTGRES.locate()?.with_file_name(program);
        ["data", "keys"].into_iter().try_for_each(|name| {
            let file = self.path(&format!("{name}.sql"));
            run(Command::new(&program).args(args).arg("--file").arg(file).arg(url(server, name)))
        })
    }
}

fn url(server: &Postgres, database: &str) -> String {
    format!("postgres://postgres@127.0.0.1:{}/{database}", server.port())
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

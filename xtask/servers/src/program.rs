use crate::process::output_of;
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// A program that the tests need, and where to get it.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    name: &'static str,
    conda_package: Option<&'static str>,
    by_hand: &'static str,
}

impl Program {
    /// The Postgres server. `initdb` and `psql` are beside it.
    pub const POSTGRES: Self = Self {
        name: "postgres",
        conda_package: Some("postgresql"),
        by_hand: "install it (on Debian: apt-get install postgresql)",
    };

    /// The PgBouncer connection pooler.
    pub const PGBOUNCER: Self = Self {
        name: "pgbouncer",
        conda_package: None,
        by_hand: "install it (on Debian: apt-get install pgbouncer)",
    };

    /// Vault's server and command.
    pub const VAULT: Self =
        Self { name: "vault", conda_package: Some("vault"), by_hand: "put vault on the PATH" };

    /// The MinIO server, which speaks S3.
    pub const MINIO: Self = Self {
        name: "minio",
        conda_package: Some("minio-server"),
        by_hand: "put minio on the PATH",
    };

    /// Finds the program on this machine, or else installs it into the tools folder.
    pub fn locate(self) -> Result<PathBuf> {
        let Self { name, conda_package, by_hand } = self;
        if let Some(path) = on_this_machine(name) {
            // A link on the PATH would hide the programs beside the real one.
            return Ok(path.canonicalize()?);
        }
        let Some(package) = conda_package else { bail!("{name} was not found: {by_hand}") };
        let prefix = install(package).with_context(|| {
            format!(
                "{name} was not found and could not be installed: {by_hand}, \
                 or install micromamba so that it can be taken from conda-forge"
            )
        })?;
        Ok(prefix.join("bin").join(name))
    }
}

fn on_this_machine(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let debian_postgres = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    env::split_paths(&path)
        .chain(debian_postgres.map(|version| version.path().join("bin")))
        .chain([PathBuf::from("/usr/sbin")])
        .map(|folder| folder.join(name))
        .find(|candidate| candidate.is_file())
}

fn install(package: &str) -> Result<PathBuf> {
    let tools = tools_folder();
    fs::create_dir_all(&tools)?;
    let lock = fs::File::create(tools.join(format!("{package}.lock")))?;
    lock.lock()?;

    let prefix = tools.join(package);
    let finished = prefix.join(".installed");
    if !finished.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        eprintln!("installing {package} from conda-forge into {}", prefix.display());
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        output_of(create.arg(&prefix).arg(package))?;
        fs::write(finished, "")?;
    }
    Ok(prefix)
}

fn tools_folder() -> PathBuf {
    env::var_os("SHREDLOG_TEST_TOOLS").map(PathBuf::from).unwrap_or_else(|| {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
        workspace.expect("this crate is in xtask/servers").join("target/tools")
    })
}

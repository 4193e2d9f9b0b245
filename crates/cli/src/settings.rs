//! Where things are: flags, then variables, then the configuration file.

use crate::{Failure, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use shredlog::access::Placement;
use shredlog::{Kind, Period, Rule, Sensitivity, TenantName};
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

const DEFAULT_CONFIG: &str = "shredlog.toml";
const MAX_CONFIG_LEN: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct GlobalFlags {
    #[command(flatten)]
    settings: Settings,
    /// The configuration file [default: ./shredlog.toml]
    #[arg(long, global = true, env = "SHREDLOG_CONFIG", value_name = "FILE")]
    config: Option<String>,
    /// Print results as JSON, and lists as JSON Lines
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Do not ask before destroying anything
    #[arg(long, short, global = true)]
    pub(crate) yes: bool,
    /// Log to standard error
    #[arg(long, short, global = true)]
    pub(crate) verbose: bool,
}

/// What a flag, a variable or the file can each say.
#[derive(Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The data: a folder, or a postgres:// URL
    #[arg(long, global = true, env = "SHREDLOG_DATA", hide_env_values = true)]
    pub(crate) data: Option<String>,
    /// The keys: a folder, vault+https://host:port, or a postgres:// URL with --root
    #[arg(long, global = true, env = "SHREDLOG_KEYS", hide_env_values = true)]
    pub(crate) keys: Option<String>,
    /// The root key: a file or a Vault URL. A key folder holds its own by default
    #[arg(long, global = true, env = "SHREDLOG_ROOT", hide_env_values = true)]
    pub(crate) root: Option<String>,
    /// The chunks of blobs: a folder, or an s3:// or postgres:// URL [default: with the data]
    #[arg(long, global = true, env = "SHREDLOG_OBJECTS", hide_env_values = true)]
    pub(crate) objects: Option<String>,
    /// Archived records: a folder, or an s3:// or postgres:// URL
    #[arg(long, global = true, env = "SHREDLOG_ARCHIVE", hide_env_values = true)]
    pub(crate) archive: Option<String>,
    /// The tenant [default: default]
    #[arg(long, global = true, env = "SHREDLOG_TENANT")]
    pub(crate) tenant: Option<String>,
    /// Who asks, for acts that the ledger records [default: your user name]
    #[arg(long, global = true, env = "SHREDLOG_ACTOR")]
    pub(crate) actor: Option<String>,
    #[arg(skip)]
    pub(crate) ceiling: Option<Sensitivity>,
    #[arg(skip)]
    pub(crate) receipts: Option<String>,
    #[arg(skip)]
    pub(crate) must_close: Option<Vec<Kind>>,
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) retention: Vec<Rule>,
    #[arg(skip)]
    #[serde(default, skip_serializing)]
    pub(crate) serve: Serve,
    /// Once resolved, it has the main database too.
    #[arg(skip)]
    #[serde(default, skip_serializing)]
    pub(crate) databases: BTreeMap<String, Database>,
    /// A flag or a variable names the data, and so beats `databases`.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) is_data_given: bool,
}

/// The `[serve]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Serve {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) tls_cert: Option<String>,
    pub(crate) tls_key: Option<String>,
    #[serde(default)]
    pub(crate) behind_tls_proxy: bool,
    pub(crate) connections: Option<NonZeroUsize>,
    pub(crate) reads: Option<NonZeroUsize>,
    pub(crate) transfers: Option<NonZeroUsize>,
    pub(crate) timeout: Option<Period>,
    pub(crate) copy_wait: Option<Period>,
}

/// A `[databases.NAME]` table: where some tenants are, in place of `data`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Database {
    data: String,
    keys: Option<String>,
    root: Option<String>,
    tenants: Vec<String>,
}

impl Database {
    pub(crate) fn tenants(&self) -> impl Iterator<Item = TenantName> {
        self.tenants.iter().flat_map(|name| TenantName::new(name))
    }
}

impl Settings {
    /// The name of the database where a tenant belongs.
    pub(crate) fn database_of(&self, tenant: &str) -> String {
        let has = |it: &Database| it.tenants().any(|placed| Ok(placed) == TenantName::new(tenant));
        let found = self.databases.iter().find(|(_, it)| has(it) && !self.is_data_given);
        found.map_or(Placement::MAIN, |(name, _)| name).to_owned()
    }

    /// Makes `data`, `keys` and `root` those of this database.
    pub(crate) fn select(&mut self, database: &str) {
        if let Some(Database { data, keys, root, .. }) = self.databases.get(database).cloned() {
            (self.data, self.keys, self.root) = (Some(data), keys, root);
        }
    }

    /// Checks the placing of tenants, and adds the main database, whose keys the others default to.
    fn add_main_database(&mut self) -> Result<()> {
        if self.databases.is_empty() {
            return Ok(());
        }
        let mut placed = HashSet::new();
        for tenant in self.databases.values().flat_map(|it| &it.tenants) {
            if !placed.insert(TenantName::new(tenant)?) {
                return Err(Failure::usage(format!("tenant {tenant:?} is placed twice")));
            }
        }
        let data = self.data.clone().filter(|_| !self.databases.contains_key(Placement::MAIN));
        let data = data.ok_or_else(|| {
            Failure::usage("beside [databases], give the main database as the top-level `data`")
        })?;
        let main = Database { data, keys: None, root: None, tenants: Vec::new() };
        self.databases.insert(Placement::MAIN.into(), main);
        for database in self.databases.values_mut().filter(|it| it.keys.is_none()) {
            database.keys = self.keys.clone();
            database.root = database.root.take().or(self.root.clone());
        }
        // A backup or a rotation covers one database's tenants, and would miss the other's keys.
        let (keys, mut seen) = (self.databases.values().flat_map(|it| &it.keys), HashSet::new());
        match keys.filter(|keys| !keys.starts_with("vault+")).all(|keys| seen.insert(keys)) {
            true => Ok(()),
            false => Err(Failure::usage("each of [databases] needs its own `keys`, or a Vault")),
        }
    }
}

/// An empty variable is how people unset one.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

pub(crate) fn is_url(location: &str) -> bool {
    location.contains("://")
}

impl GlobalFlags {
    /// The settings in force, and the configuration file's path.
    pub(crate) fn resolve(self, may_be_absent: bool) -> Result<(Settings, PathBuf)> {
        let named = given(self.config);
        let path = PathBuf::from(named.as_deref().unwrap_or(DEFAULT_CONFIG));
        let file = match File::open(&path) {
            Err(error)
                if error.kind() == ErrorKind::NotFound && (named.is_none() || may_be_absent) =>
            {
                Settings::default()
            }
            opened => read(&path, opened.map_err(Failure::file(&path))?)?,
        };
        // The file's paths are relative to the file, so that it works from any folder.
        let beside_file = |location: Option<String>| match (given(location), path.parent()) {
            (Some(it), Some(folder)) if !is_url(&it) => Some(folder.join(it).display().to_string()),
            (location, _) => location,
        };
        let flags = self.settings;
        let database = |(name, it): (String, Database)| {
            let data = beside_file(Some(it.data)).unwrap_or_default();
            (name, Database { data, keys: beside_file(it.keys), root: beside_file(it.root), ..it })
        };
        let mut settings = Settings {
            is_data_given: given(flags.data.clone()).is_some(),
            databases: file.databases.into_iter().map(database).collect(),
            serve: Serve {
                tls_cert: beside_file(file.serve.tls_cert),
                tls_key: beside_file(file.serve.tls_key),
                ..file.serve
            },
            data: given(flags.data).or(beside_file(file.data)),
            keys: given(flags.keys.clone()).or(beside_file(file.keys)),
            root: given(flags.root.clone()).or(beside_file(file.root)),
            objects: given(flags.objects).or(beside_file(file.objects)),
            archive: given(flags.archive).or(beside_file(file.archive)),
            // An empty tenant is refused later. Taking it for the default could erase in the wrong one.
            tenant: flags.tenant.or(file.tenant),
            actor: given(flags.actor).or(file.actor),
            receipts: beside_file(file.receipts),
            ..file
        };
        settings.add_main_database()?;
        settings.select(&settings.database_of(settings.tenant.as_deref().unwrap_or("default")));
        settings.keys = given(flags.keys).or(settings.keys);
        settings.root = given(flags.root).or(settings.root);
        Ok((settings, path))
    }
}

pub(crate) fn read(path: &Path, file: File) -> Result<Settings> {
    let mut text = String::new();
    let mut decoder =
        DecodeReaderBytesBuilder::new().strip_bom(true).build(file.take(MAX_CONFIG_LEN));
    decoder.read_to_string(&mut text).map_err(Failure::file(path))?;
    toml::from_str(&text).map_err(|error| {
        // The error's own text would quote the line, which may hold a password.
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        Failure::usage(format!("{}, line {line}: {}", path.display(), error.message()))
    })
}

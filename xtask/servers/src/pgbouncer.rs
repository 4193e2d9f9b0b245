use crate::folder::Folder;
use crate::process::{Process, on_free_port};
use crate::{Postgres, Program};
use anyhow::Result;

/// A throwaway PgBouncer in transaction mode.
#[derive(Debug)]
pub struct PgBouncer {
    _process: Process,
    _folder: Folder,
    port: u16,
}

impl PgBouncer {
    /// Starts a pooler before `postgres`. It hands out its few server connections in turn, so a
    /// client that keeps state on one soon fails.
    pub fn start(postgres: &Postgres) -> Result<Self> {
        let program = Program::PGBOUNCER.locate()?;
        let folder = Folder::unprivileged()?;
        let (port, process) = on_free_port(|port| {
            folder.write("pgbouncer.ini", config(postgres.port(), port))?;
            let mut server = folder.command(&program);
            Process::start(server.arg("pgbouncer.ini"), &folder, "process up", "KILL")
        })?;
        Ok(Self { _process: process, _folder: folder, port })
    }

    /// The URL of the database `postgres` through the pooler, as the superuser.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }
}

fn config(postgres_port: u16, port: u16) -> String {
    format!(
        "[databases]
* = host=127.0.0.1 port={postgres_port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
default_pool_size = 10
max_client_conn = 500
"
    )
}

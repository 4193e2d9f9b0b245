//! The Postgres and PgBouncer servers start, restart and end.

use anyhow::Result;
use shredlog_test_servers::{PgBouncer, Postgres};
use std::net::TcpStream;

#[test]
fn data_and_settings_survive_a_crash() -> Result<()> {
    let mut postgres = Postgres::options().setting("work_mem", "7MB").start()?;
    postgres.sql("create table t as select 42")?;
    postgres.crash();
    assert!(postgres.sql("table t").is_err());
    postgres.restart()?;
    assert_eq!(postgres.sql("table t")?, "42");
    assert_eq!(postgres.sql("show work_mem")?, "7MB");
    assert_eq!(postgres.sql("show fsync")?, "on");
    Ok(())
}

#[test]
fn servers_listen_until_dropped() -> Result<()> {
    let postgres = Postgres::start()?;
    let pooler = PgBouncer::start(&postgres)?;
    let ports = [postgres.port(), pooler.port()];
    let listening = || ports.map(|port| TcpStream::connect(("127.0.0.1", port)).is_ok());
    assert_eq!(listening(), [true, true]);
    drop((pooler, postgres));
    assert_eq!(listening(), [false, false]);
    Ok(())
}

//! CNF-2: every battery on every adapter.
//!
//! A backend that needs a server has `postgres`, `vault` or `minio` in its name, which is how
//! `cargo xtask test` leaves it out on a machine that lacks the server.

mod embedded;
mod relay;
mod served;

use shredlog_conformance::Suite;
use shredlog_redb::Access;
use std::process::ExitCode;

fn main() -> ExitCode {
    let memory = embedded::memory_store();
    let redb = embedded::redb(Access::Shared);
    let key_file = embedded::key_file().as_ring();
    let (postgres, pooled) = (served::postgres(), served::postgres_behind_pgbouncer());

    Suite::new()
        .store("memory", memory.clone())
        .store("redb", redb.clone())
        .store("redb-exclusive", embedded::redb(Access::Exclusive))
        .store("postgres", postgres.clone())
        .store("postgres-prepared", served::postgres_with_prepared_statements())
        .store("postgres-pgbouncer", pooled.clone())
        .ring("memory", embedded::memory_slots().as_ring())
        .ring("keyfile", key_file.clone())
        .ring("stored-memory", memory.as_ring())
        .ring("stored-redb", redb.as_ring())
        .ring("stored-postgres", postgres.as_ring())
        .ring("vault", served::vault_ring())
        .slots("memory", embedded::memory_slots())
        .slots("keyfile", embedded::key_file())
        .slots("stored-redb", redb.as_slots())
        .slots("stored-postgres", postgres.as_slots())
        .register("memory", memory.as_register())
        .register("redb", redb.as_register())
        .register("postgres", postgres.as_register())
        .register("vault", served::vault_register())
        .objects("folder", embedded::folder())
        .objects("redb", redb.as_objects())
        .objects("postgres", postgres.as_objects())
        .objects("s3-minio", served::s3())
        .lifecycle("memory", memory.clone(), memory.as_ring(), memory.as_register())
        .lifecycle("redb+keyfile", redb.clone(), key_file.clone(), redb.as_register())
        .lifecycle("redb+vault", redb.clone(), served::vault_ring(), served::vault_register())
        .lifecycle("postgres+keyfile", postgres.clone(), key_file, redb.as_register())
        .lifecycle("postgres+stored", pooled, postgres.as_ring(), postgres.as_register())
        .lifecycle("postgres+vault", postgres, served::vault_ring(), served::vault_register())
        .main()
}

//! The command with its data, or its keys, in Postgres.

mod support;

use shredlog_test_servers::{PgBouncer, Postgres, Program};
use support::{Shell, story};

fn database(server: &Postgres, name: &str, template: &str) -> String {
    server.sql(&format!("create database {name} template {template}")).unwrap();
    format!("postgres://postgres@127.0.0.1:{}/{name}", server.port())
}

#[test]
fn cnf_6_every_command_works_with_data_in_postgres_beside_a_key_folder_or_the_stored_ring() {
    let server = Postgres::start().unwrap();
    let stored = format!("{} --root root.key", database(&server, "keys", "template1"));
    for (name, keys) in [("one", "k"), ("two", &stored)] {
        let locations = format!("--data {} --keys {keys}", database(&server, name, "template1"));
        let back_up = || database(&server, &format!("{name}_backup"), name);
        story::import_back_up_and_erase(&Shell::new(), &locations, back_up);
    }
}

#[test]
fn cnf_6_processes_write_and_erase_at_once_through_a_transaction_pooler() {
    let server = Postgres::start().unwrap();
    let (pooler, keys) =
        (PgBouncer::start(&server).unwrap(), database(&server, "keys", "template1"));
    let locations = format!("--data {} --keys {keys} --root root.key", pooler.url());
    story::write_and_erase_at_once(&Shell::new(), &locations);
}

#[test]
fn key_2_the_stored_rings_receipt_says_that_it_is_not_final() {
    let (server, shell) = (Postgres::start().unwrap(), Shell::new());
    shell.run(&format!("init --data d --keys {}", server.url())).fails(2, "need a root");
    shell.ok(&format!("init --data d --keys {} --root root.key", server.url()));
    shell.pipe("one", "append subject:ada").exits(0);
    let erased = shell.json("erase subject:ada --reason asked --yes");
    assert_eq!((&erased["complete"], &erased["final"]), (&true.into(), &false.into()));
    assert!(erased["remains"].to_string().contains("until root key 1 is retired"));
}

#[test]
fn cnf_4_a_second_instance_that_cannot_reach_the_keys_is_refused() {
    let (server, [first, second]) = (Postgres::start().unwrap(), [Shell::new(), Shell::new()]);
    let locations = format!("--data {} --keys k", server.url());
    first.ok(&format!("init {locations}"));
    for command in ["init", "scope list"] {
        second.run(&format!("{command} {locations}")).fails(6, "must all reach the same keys");
    }
    assert!(!second.path("k").exists());
}

#[test]
fn key_7_keys_and_data_share_no_database() {
    let server = Postgres::start().unwrap();
    let (data, keys) = (server.url(), server.url().replace("127.0.0.1", "localhost"));
    Shell::new().run(&format!("init --data {data} --keys {keys} --root r")).fails(2, "kept apart");
}

#[test]
fn a_password_reaches_no_file_no_error_and_no_log() {
    let (mut server, shell) = (Postgres::start().unwrap(), Shell::new());
    let data = format!("--verbose --data {}", server.url().replace('@', ":hunter2@"));
    let mut said = vec![shell.run(&format!("init {data} --keys k")).exits(0)];
    said.push(shell.run(&format!("verify {data}?no_such_setting=1")).exits(2));
    said.push(shell.run(&format!("init {data} --keys d --root {}", &data[17..])).exits(2));
    server.stop();
    said.push(shell.run(&format!("verify {data}")).exits(7));
    assert!(!format!("{said:?}").contains("hunter2") && !shell.holds(".", "hunter2"));
}

#[test]
fn hld_3_holds_race_erasures_from_separate_processes() {
    let server = Postgres::start().unwrap();
    story::hold_and_erase_at_once(&Shell::new(), &format!("--data {} --keys k", server.url()));
}

/// An export holds every row, hash and position as it is stored, so equal exports mean equal data.
#[test]
fn jrn_3_a_tenant_moves_to_postgres_and_back_byte_for_byte() {
    let (server, shell) = (Postgres::start().unwrap(), Shell::initialised());
    let (file, url) = (support::visits(9000, 13), server.url());
    shell.write("visits.jsonl", &file);
    shell.ok(support::IMPORT);
    let address = shell.ok(&format!("blob put {} visits.jsonl", story::PATIENT));
    shell.ok("erase subject:Patient/4-secret --reason asked --yes");
    for (name, from, to) in [("out", "d", &*url), ("back", &url, "again")] {
        shell.ok(&format!("export {name} --data {from}"));
        shell.ok(&format!("restore {name} --data {to}"));
        shell.run(&format!("restore {name} --data {to}")).fails(4, "not empty");
        assert_eq!(shell.json(&format!("verify --data {to}"))["records"], 9001);
        assert!(
            shell.ok(&format!("read --all --json --data {to}")) == shell.ok("read --all --json")
        );
        assert!(shell.ok(&format!("blob get --data {to} {} {address}", story::PATIENT)) == file);
    }
    // The first frame holds the time, and so changes every checksum.
    let bodies = |name| {
        let (bytes, mut bodies) = (std::fs::read(shell.path(name)).unwrap(), Vec::new());
        let mut rest = &bytes[17..];
        while let Some((len, frame)) = rest.split_first_chunk() {
            let (body, after) = frame.split_at(u32::from_be_bytes(*len) as usize);
            bodies.push(body.to_vec());
            rest = &after[32..];
        }
        bodies.split_off(1)
    };
    assert!(bodies("out") == bodies("back"));
}

#[test]
fn rst_1_exports_of_postgres_are_consistent_beside_a_writer() {
    let (server, shell) = (Postgres::start().unwrap(), Shell::new());
    shell.ok(&format!("init --data {} --keys k", server.url()));
    shell.write("visits.jsonl", support::visits(20_000, 100));
    let mut import = shell.spawn(&format!("shredlog {}", support::IMPORT));
    for round in 0.. {
        let is_done = import.try_wait().unwrap().is_some();
        let records = shell.json(&format!("export e{round}"))["records"].take();
        shell.ok(&format!("restore e{round} --data r{round}"));
        assert_eq!(shell.json(&format!("verify --data r{round}"))["records"], records);
        if is_done {
            assert_eq!(records, 20_000);
            break;
        }
    }
    assert!(import.wait().unwrap().success());
}

#[test]
fn rst_2_a_backup_by_pg_dump_and_pg_restore_reads_as_erased() {
    let (server, shell) = (Postgres::start().unwrap(), Shell::new());
    let tools = Program::POSTGRES.locate().unwrap().with_file_name("");
    story::import_back_up_and_erase(&shell, &format!("--data {} --keys k", server.url()), || {
        let (tools, from, to) =
            (tools.display(), server.url(), database(&server, "r", "template1"));
        shell.sh(&format!("'{tools}pg_dump' --format=custom --file=dump {from}")).exits(0);
        shell.sh(&format!("'{tools}pg_restore' --single-transaction --dbname={to} dump")).exits(0);
        to
    });
}

#[test]
fn aud_4_postgres_settings_that_lose_commits_are_findings() {
    let (sound, shell) = (Postgres::start().unwrap(), Shell::new());
    let careless = Postgres::options().setting("fsync", "off").start().unwrap();
    shell.ok(&format!("init --data {} --keys k", sound.url()));
    assert!(shell.ok("doctor").contains("each commit of the data waits for the disk"));
    sound.sql("alter table shredlog.feed set unlogged").unwrap();
    assert!(shell.run("doctor").exits(6).out.contains("the data: the table feed is unlogged"));

    let locations = format!("--data d --keys {} --root root.key", careless.url());
    shell.ok(&format!("init {locations}"));
    assert!(
        shell.run(&format!("doctor {locations}")).exits(6).out.contains("the keys: fsync is off")
    );
}

#[test]
fn aud_1_a_read_only_postgres_gets_a_checkpoint_that_finds_a_cut_off_end() {
    let (server, shell) = (Postgres::start().unwrap(), Shell::new());
    shell.ok(&format!("init --data {} --keys k", database(&server, "data", "template1")));
    shell.pipe("one", "append subject:ada").exits(0);
    let older = database(&server, "older", "data");
    shell.pipe("two", "append subject:ada").exits(0);
    server.sql("alter database data set default_transaction_read_only = on").unwrap();
    shell.write("monday", shell.ok("checkpoint"));
    shell.ok("verify --checkpoint monday");
    shell.run(&format!("verify --checkpoint monday --data {older}")).fails(6, "cut off");
}

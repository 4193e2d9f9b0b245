//! Copies outside the store, from the command alone.

use crate::support::*;

fn with_a_visit() -> Shell {
    let shell = Shell::initialised();
    shell.write(
        "visit.json",
        r#"{"patient":"ada","doctor":{"id":"bob","said":"rest"},"pain":"a marker"}"#,
    );
    shell.ok("import visit.json --scope-from patient --field '$.doctor=@.id'");
    shell
}

#[test]
fn out_1_an_indexer_in_another_language() {
    snapshot!(with_a_visit().transcript(&[
        "shredlog copy read search",
        "shredlog copy add search",
        "shredlog erase subject:bob --reason asked --yes --wait 0s",
        "shredlog copy list",
        "shredlog copy read search",
        "shredlog copy ack search 3",
        "shredlog erasure run --json 2>/dev/null | grep -o '\"copies\":[^]]*]' | head -n 1",
        "shredlog copy retire search --reason 'switched off' --yes",
        "shredlog erase subject:ada --reason asked --yes | tail -n 1",
    ]));
}

#[test]
fn out_2_a_second_folder_is_reached_also_after_it_was_away() {
    let shell = with_a_visit();
    snapshot!(shell.transcript(&[
        "shredlog forward second",
        "shredlog forward second --to d",
        "shredlog forward second --to k/d2",
        "shredlog forward second --to d2",
        "shredlog read subject:ada --data d2",
        "echo x | shredlog append subject:ada --data d2",
        "mv d2 away; shredlog erase subject:ada --reason asked --yes",
        "mv away d2; shredlog erasure run 2>/dev/null | head -n 1",
        "shredlog read subject:ada --data d2",
        "shredlog forward second",
    ]));
    assert!(!shell.holds("d", "a marker") && !shell.holds("d2", "a marker"));
}

#[test]
fn out_3_to_5_an_access_request_and_a_court_order() {
    let shell = with_a_visit();
    shell.ok("blob put subject:ada visit.json");
    shell.pipe("approved", "value put subject:ada status").exits(0);
    snapshot!(shell.transcript(&[
        "shredlog subject export subject:ada --out ada",
        "find ada -type f | sort; cat ada/records/*; stat -c %a ada",
        "shredlog subject export subject:bob --out bob --json 2>/dev/null | grep -o '\"fields\":1'; cat bob/fields/*",
        "shredlog subject export subject:bob --out bob",
        "shredlog disclose subject:ada --to 'District Court' --reason 'order 9' --out court --sealed | head -n 1",
        "shredlog unpack court --out opened",
        "shredlog subject report subject:ada",
        "shredlog erase subject:ada --reason asked --yes | tail -n 1",
        "shredlog unpack court --out again",
    ]));
}

#[test]
fn out_2_a_folder_is_forwarded_to_postgres_which_one_erasure_then_reaches() {
    let (server, shell) = (shredlog_test_servers::Postgres::start().unwrap(), Shell::initialised());
    let (rows, there) = (visits(5000, 7).replace(".0,", ","), format!("--data {}", server.url()));
    shell.write("visits.jsonl", &rows);
    shell.ok(&format!("{IMPORT} --alias row=row"));
    assert_eq!(shell.json(&format!("forward warehouse --to {}", server.url()))["copied"], 5001);
    assert!(shell.ok(&format!("read --all {there}")) == shell.ok("read --all"));
    let erased = shell.json("erase subject:Patient/3-secret --reason asked --yes");
    assert_eq!(erased["copies"][0], "warehouse");
    shell.run(&format!("read row:3 {there}")).exits(3);
    shell.ok("reclaim");
    shell.ok("forward warehouse");
    assert_eq!(shell.json(&format!("verify {there}")), shell.json("verify"));
}

use crate::support::*;

#[test]
fn an_export_from_file_to_restore() {
    let shell = Shell::initialised();
    shell.pipe("hello", "append subject:ada").exits(0);
    shell.ok("init --tenant shop");
    let transcript = shell.transcript(&[
        "shredlog export monday",
        "shredlog export monday",
        "shredlog export typo/monday",
        "shredlog export d --overwrite",
        "shredlog export tuesday --tenant typo",
        "shredlog restore monday --check",
        "shredlog restore monday",
        "shredlog restore monday --data k/inside",
        "shredlog restore monday --data k --keys elsewhere",
        "shredlog restore monday --data r --tenant shop",
        "shredlog restore shredlog.toml --data r",
        "head -c 500 monday > cut; shredlog restore cut --data r",
        "ls -A",
        "shredlog restore - --data r < cut",
        "shredlog read --all --data r",
        "shredlog init --data r",
        "shredlog restore monday --data r",
        "shredlog read --all --data r",
    ]);
    insta::with_settings!({ filters => vec![(r"[\d.]+ (Ki)?B\b", "[size]"), (r"\d{4}-\S+Z", "[time]")], omit_expression => true },
        { insta::assert_snapshot!(transcript) });
}

#[test]
fn rst_1_a_restored_export_does_all_that_a_copy_does() {
    let shell = Shell::new();
    story::import_back_up_and_erase(&shell, "--data d --keys k", || {
        let moved =
            "(shredlog export - --keys nowhere) | shredlog restore - --data e --keys nowhere";
        shell.sh(moved).exits(0);
        "e".into()
    });
}

#[test]
fn rst_1_an_export_that_fails_leaves_the_older_file() {
    let shell = Shell::initialised();
    shell.ok("export monday");
    shell.pipe("a letter", "blob put subject:ada -").exits(0);
    shell.run("export monday --overwrite --objects elsewhere").fails(6, "--objects");
    assert_eq!(shell.sh("ls -A").out, "d\nk\nmonday\nshredlog.toml\n");
    let older = shell.json("restore monday --check")["bytes"].as_u64();
    assert!(shell.json("export monday --overwrite")["bytes"].as_u64() > older);
}

#[test]
fn rst_1_a_restore_that_is_killed_is_run_again() {
    use std::io::Write;
    let shell = Shell::initialised();
    let file = visits(20_000, 50);
    shell.write("visits.jsonl", &file);
    shell.ok(IMPORT);
    shell.ok("export monday");
    let bytes = std::fs::read(shell.path("monday")).unwrap();

    let mut restore = shell.spawn("shredlog restore - --data r");
    restore.stdin.as_mut().unwrap().write_all(&bytes[..bytes.len() - 1000]).unwrap();
    restore.kill().and_then(|()| restore.wait()).unwrap();
    shell.run("verify --data r").fails(4, "has not finished");
    assert_eq!(shell.json("restore monday --data r")["records"], 20_000);
    assert!(shell.ok("read --all --data r") == file);
}

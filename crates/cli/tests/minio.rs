//! The command with the chunks of its blobs in S3.

mod support;

use shredlog_test_servers::Minio;
use support::{Shell, story};

#[test]
fn blb_3_every_command_works_with_objects_in_s3() {
    let (server, mut shell) = (Minio::start().unwrap(), Shell::new());
    let locations = format!("--data d --keys k --objects '{}'", server.url("blobs"));
    let [(_, key), (_, secret)] = server.credentials();
    shell.variables.extend([("AWS_ACCESS_KEY_ID", key), ("AWS_SECRET_ACCESS_KEY", secret.clone())]);
    story::import_back_up_and_erase(&shell, &locations, || {
        shell.sh("cp -r d backup").exits(0);
        "backup".into()
    });
    assert!(!shell.path("d/objects").exists() && !shell.holds(".", &secret));
}

#[test]
fn ret_6_records_go_to_an_archive_in_s3_and_come_back() {
    let (server, mut shell) = (Minio::start().unwrap(), Shell::new());
    let [(_, key), (_, secret)] = server.credentials();
    shell.variables.extend([("AWS_ACCESS_KEY_ID", key), ("AWS_SECRET_ACCESS_KEY", secret)]);
    shell.ok(&format!("init --data d --keys k --archive '{}'", server.url("archive")));
    let rows = support::visits(9000, 1);
    shell.write("visits.jsonl", &rows);
    shell.ok(support::IMPORT);
    for verb in ["move", "rehydrate", "move"] {
        assert_eq!(
            shell.json(&format!("archive {verb} subject:Patient/0-secret"))["records"],
            9000
        );
        assert!(shell.ok("read subject:Patient/0-secret") == rows);
    }
    shell.ok("erase subject:Patient/0-secret --reason asked --yes");
    assert!(shell.json("reclaim")["archived"]["count"].as_u64() > Some(2));
    assert_eq!(shell.json("verify")["ok"], true);
}

#[test]
fn rst_1_an_export_takes_blobs_out_of_s3_and_a_restore_puts_them_in() {
    let (server, mut shell) = (Minio::start().unwrap(), Shell::new());
    let [(_, key), (_, secret)] = server.credentials();
    shell.variables.extend([("AWS_ACCESS_KEY_ID", key), ("AWS_SECRET_ACCESS_KEY", secret)]);
    shell.ok(&format!("init --data d --keys k --objects '{}'", server.url("first")));
    let scan = support::visits(9000, 1);
    shell.write("scan", &scan);
    let [ada, bob] = ["subject:ada", "subject:bob"].map(|scope| {
        let address = shell.json(&format!("blob put {scope} scan"))["address"].clone();
        format!("blob get {scope} {}", address.as_str().unwrap())
    });
    shell.ok("export monday");
    assert!(!shell.holds("monday", "lorem ipsum"));
    shell.ok("erase subject:ada --reason asked --yes");

    for (data, objects) in [("in-s3", server.url("second")), ("on-disk", "chunks".into())] {
        let place = format!("--data {data} --objects '{objects}'");
        shell.ok(&format!("restore monday {place}"));
        assert!(shell.ok(&format!("{bob} {place}")) == scan);
        shell.run(&format!("{ada} {place}")).exits(3);
        assert!(!shell.path(data).join("objects").exists());
    }
}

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

use crate::support::*;

#[test]
fn a_blob_from_put_to_expiry() {
    let shell = Shell::initialised();
    shell.write("scan.txt", "a scanned letter\n");
    snapshot!(shell.transcript(&[
        "shredlog blob put subject:ada scan.txt | tee address",
        "shredlog blob put subject:ada - --json < scan.txt",
        "shredlog blob put subject:ada typo.txt",
        "shredlog blob get subject:ada $(cat address) --offset 10",
        "shredlog blob get subject:bob $(cat address)",
        "shredlog blob expire subject:ada $(cat address) --reason superseded",
        "shredlog blob expire subject:ada $(cat address) --reason superseded --yes",
        "shredlog blob get subject:ada $(cat address)",
        "shredlog blob put subject:ada scan.txt",
        "shredlog blob list subject:ada",
        "shredlog blob sweep --idle 1m",
        "shredlog blob sweep",
    ]));
}

/// The limit is on the process's data, which counts every thread's stack too.
#[test]
fn blb_3_a_blob_larger_than_the_memory_allowed_goes_in_and_out() {
    let mut shell = Shell::initialised();
    shell
        .variables
        .extend([("TOKIO_WORKER_THREADS", "2".into()), ("MALLOC_ARENA_MAX", "2".into())]);
    let (content, limited) = ("head -c 200000000 /dev/zero", "ulimit -d 100000; shredlog blob");
    let address = shell.sh(&format!("{content} | ({limited} put subject:ada -)")).exits(0).out;
    let read = shell.sh(&format!("({limited} get subject:ada {address}) | cksum")).out;
    assert_eq!(read, shell.sh(&format!("{content} | cksum")).out);
}

#[test]
fn a_full_disk_leaves_no_blob() {
    let shell = Shell::initialised();
    shell.sh("head -c 3000000 /dev/zero > big").exits(0);
    shell
        .sh("trap '' XFSZ; ulimit -f 1000; shredlog blob put subject:ada big")
        .fails(7, "free some space");
    assert_eq!(shell.ok("blob list subject:ada"), "");
}

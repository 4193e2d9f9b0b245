//! The day on which the machine is gone.

use crate::support::*;

#[test]
fn rst_3_and_rst_4_an_export_a_key_backup_and_the_root_bring_back_all_that_was_not_erased() {
    let (old, new, file) = (Shell::initialised(), Shell::new(), visits(300, 30));
    let erase = |person| format!("erase subject:Patient/{person}-secret --reason asked --yes");
    old.write("visits.jsonl", &file);
    old.ok(IMPORT);
    let address = old.pipe("a scan", "blob put subject:Patient/9-secret -").exits(0).out;
    old.sh("mkdir -p safe/receipts").exits(0);
    // One is erased before both backups, one between them, and one after both.
    old.ok(&erase(0));
    old.ok("keys backup safe/keys --root-out safe/root");
    old.ok(&erase(1));
    old.ok("export safe/data");
    old.ok(&format!("{} --receipt safe/receipts/last.json", erase(2)));
    let before = old.ok("read --all");
    std::fs::rename(old.path("safe"), new.path("safe")).unwrap();
    drop(old);

    new.write("shredlog.toml", "data = 'd'\nkeys = 'k'");
    new.ok("keys restore safe/keys --root safe/root");
    new.ok("restore safe/data");
    new.run("read subject:Patient/1-secret").exits(3);
    new.ok("reconcile --receipts safe/receipts");
    assert!(new.ok("read --all") == before && before.matches("$erased").count() == 30);
    assert_eq!(new.ok(&format!("blob get subject:Patient/9-secret {address}")), "a scan");
    new.ok("verify");

    new.pipe("life goes on", "append subject:newcomer").exits(0);
    new.pipe("back", "append subject:Patient/2-secret").exits(3);
    new.ok("keys take-over --yes");
    new.ok("keys rotate --backup safe/keys --root-out safe/root --yes");
    let receipts = new.list("receipt list");
    assert!(receipts.len() == 3 && receipts.iter().all(|receipt| receipt["final"] == true));
}

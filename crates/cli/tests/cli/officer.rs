//! A privacy officer's month, from the command alone.

use crate::support::*;

fn with_people(names: &[&str]) -> Shell {
    let shell = Shell::initialised();
    shell.write("people.csv", format!("name\n{}\n", names.join("\n")));
    shell.ok("import people.csv --scope-from name");
    shell
}

#[test]
fn hld_3_holds_race_erasures_from_separate_processes() {
    story::hold_and_erase_at_once(&Shell::new(), "--data d --keys k");
}

#[test]
fn a_litigation_hold() {
    snapshot!(with_people(&["ada", "bob"]).transcript(&[
        "shredlog scope link marketing:ada --erased-with subject:ada",
        "shredlog hold place subject:adda --reason 'Smith v. Ada'",
        "shredlog hold place subject:ada --reason 'Smith v. Ada' --actor counsel | tee placed",
        "shredlog erase marketing:ada --reason 'request 17' --yes",
        "shredlog erase subject:ada --reason 'request 17' --defer --yes",
        "shredlog erase subject:bob --reason 'request 18' --grace 30d --yes --json",
        "shredlog erasure cancel subject:bob",
        "shredlog erasure list",
        "shredlog hold release $(cut -d ' ' -f 3 placed)",
        "shredlog erasure run | grep -E '^[A-Z]|Reason' | sort",
        "shredlog hold list --released",
        "shredlog receipt list --before 2000-01-01",
        "shredlog receipt show subject:ada --named | head -n 1",
        "shredlog ledger",
    ]));
}

#[test]
fn era_13_a_spreadsheet_of_requests() {
    let shell = with_people(&["ada", "bob", "cleo", "Cleo", "dora"]);
    shell.ok("hold place subject:bob --reason suit");
    shell.ok("erase subject:dora --reason asked --yes");
    shell.write(
        "march.csv",
        "\u{feff}Requests\r\n\r\nNo;Name\r\n1;ada\r\n2;bob\r\n3;cleo\r\n4;dora\r\n5;eve\r\n",
    );
    shell.write("torn.csv", "no,name\n1,ada\n2,\n");
    let erase = "shredlog erase --scope-from name --reason March --from";
    snapshot!(shell.transcript(&[
        &format!("{erase} torn.csv --yes"),
        &format!("{erase} march.csv --dry-run"),
        &format!("{erase} march.csv --yes --receipts march"),
        "ls march",
        &format!("{erase} march.csv --yes --defer --case-variants ignore"),
    ]));
}

#[test]
fn ret_4_a_seven_year_rule() {
    let shell = Shell::initialised();
    let rule = "[[retention]]\nkind = 'case'\naction = 'erase'\nolder_than = '7y'\nsince = 'closing'\nminimum = '5y'";
    for case in ["old", "held", "new", "open"] {
        shell.pipe("x", &format!("append case:{case}")).exits(0);
    }
    shell.ok("scope close case:held --at 2001-02-03");
    shell.ok("scope close case:new");
    shell.ok("hold place case:held --reason suit");
    shell.run("retention plan").fails(2, "no such rule");
    shell.run("retention plan --kind case --older-than 7y").fails(2, "--since");
    shell.sh(&format!("echo \"receipts = 'receipts'\n{rule}\" >> shredlog.toml")).exits(0);
    snapshot!(shell.transcript(&[
        "shredlog scope close case:old --at 2001-02-03",
        "shredlog scope close case:old --at 03/02/2001",
        "echo x | shredlog append case:old",
        "shredlog erase case:open --reason asked --yes",
        "shredlog erase case:new --reason asked --yes",
        "shredlog retention plan",
        "shredlog retention apply",
        "shredlog retention apply --yes --json",
        "shredlog read case:old",
        "ls receipts",
        "sed -i s/minimum/minimun/ shredlog.toml; shredlog retention apply --yes",
    ]));
}

#[test]
fn ret_4_a_list_closes_each_matter_as_of_its_own_date() {
    let shell = Shell::initialised();
    for case in ["a", "b", "c", "open"] {
        shell.pipe("x", &format!("append case:{case}")).exits(0);
    }
    let list = "id,closed\\na,03/02/2001\\nopen,\\nb,01/01/2002\\nb,01/01/2002\\nnobody,01/01/2002\\nc,01/01/2003\\nc,01/01/2004";
    shell.sh(&format!("printf '{list}' > list.csv")).exits(0);
    let close =
        "shredlog scope close --from list.csv --scope-from id --kind case --time-from closed";
    snapshot!(shell.transcript(&[
        &format!("{close} 2>&1 | head -n 2"),
        &format!("{close} --time-format %d/%m/%Y"),
        "for id in a b c open; do shredlog scope show case:$id | grep -o 'Closed: *....'; done",
    ]));
}

#[test]
fn ret_6_a_matter_is_archived_erased_and_reclaimed() {
    let shell = with_people(&["ada", "bob"]);
    shell.pipe("minutes", "append case:114").exits(0);
    shell.ok("scope close case:114 --at 2001-02-03");
    let rule = "--kind case --older-than 1y --since closing --action archive";
    snapshot!(shell.transcript(&[
        "shredlog archive move case:114",
        "shredlog archive move case:114 --archive k/shelf",
        &format!("shredlog retention apply {rule} --archive shelf --yes | head -n 3"),
        "shredlog read case:114",
        "shredlog read case:114 --archive mistyped",
        "echo \"archive = 'shelf'\" >> shredlog.toml; shredlog read case:114",
        "shredlog archive rehydrate case:114",
        "shredlog archive move case:114 subject:ada --json",
        "shredlog archive list case:114 | cut -d ' ' -f 1",
        "shredlog export all | tail -n 1",
        "shredlog doctor --archive mistyped 2>&1 | grep -A 1 'not in the given'",
        "shredlog archive compact subject:bob",
        "shredlog erase case:114 subject:bob --reason old --yes | grep -c Erased:",
        "shredlog reclaim --shrink --json | tr , '\\n' | grep count",
        "shredlog read --all | cut -c 1-14",
        "shredlog verify --json | grep -o '\"ok\":true'",
    ]));
}

#[test]
fn era_10_a_tenant_leaves() {
    let shell = with_people(&["ada", "bob"]);
    snapshot!(shell.transcript(&[
        "shredlog tenant create acme",
        "shredlog hold place subject:ada --reason suit > placed",
        "shredlog tenant erase default --reason ended --dry-run",
        "shredlog hold release $(cut -d ' ' -f 3 placed)",
        "shredlog tenant erase default --reason ended",
        "shredlog tenant erase default --reason ended --yes --receipt r",
        "shredlog read subject:ada",
        "shredlog init",
        "shredlog tenant list",
        "shredlog receipt list --json | wc -l",
        "shredlog receipt verify r --public-key $(shredlog tenant show | grep -o '[0-9a-f]\\{64\\}') | head -n 1",
    ]));
}

#[test]
fn era_5_a_folder_of_receipts_is_valid_only_if_each_file_is() {
    let shell = Shell::initialised();
    shell.ok("erase subject:ada subject:bob --unknown --reason March --receipts march --yes");
    let verify = format!("receipt verify --public-key {}", shell.json("tenant show")["public_key"]);
    for paths in ["march", "march/*"] {
        assert!(shell.ok(&format!("{verify} {paths}")).ends_with("All 2 receipts are valid.\n"));
    }
    shell.sh("mkdir empty; cat march/* | sed s/March/April/ > forged").exits(0);
    shell.run(&format!("{verify} empty")).fails(8, "no receipt");
    assert_eq!(shell.run(&format!("{verify} typo")).exits(2).out, "Nothing was verified.\n");

    shell.sh("mv forged march").exits(0);
    let said = shell.run(&format!("{verify} march")).fails(6, "march/forged");
    assert_eq!(said.out, "The receipt is NOT valid.\n");
}

#[test]
fn ret_3_a_minimum_outlasts_its_configuration_until_it_is_lifted() {
    let shell = Shell::initialised();
    let rule = "[[retention]]\nkind = 'bill'\naction = 'erase'\nolder_than = '7y'\nsince = 'opening'\nminimum = '5y'";
    shell.pipe("x", "append bill:1").exits(0);
    shell.sh(&format!("cp shredlog.toml bare.toml; echo \"{rule}\" >> shredlog.toml")).exits(0);
    snapshot!(shell.transcript(&[
        "shredlog retention minimums",
        "shredlog erase bill:1 --reason asked --yes --config bare.toml",
        "shredlog retention lift bill --reason repealed --yes",
        "shredlog retention lift bill --reason repealed --yes --config bare.toml",
        "shredlog retention minimums --json --config bare.toml",
        "shredlog erase bill:1 --reason asked --yes --config bare.toml | head -n 1",
    ]));
}

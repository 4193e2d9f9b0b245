use crate::support::*;
use serde_json::Value;
use shredlog_test_servers::Vault;

/// Ada and Bob have a record each, and `KEY` is the public key.
fn two_people() -> Shell {
    let mut shell = Shell::new();
    let key = shell.json("init --data d --keys k")["public_key"].take();
    shell.variables.push(("KEY", key.as_str().unwrap().into()));
    shell.pipe("one", "append subject:ada").exits(0);
    shell.pipe("two", "append subject:bob").exits(0);
    shell
}

/// Hides base64, which differs from run to run.
fn steady(transcript: String) -> String {
    let word = |word: &str| {
        if word.len() >= 44 && word.ends_with('=') { "[base64]".into() } else { word.to_owned() }
    };
    let line = |line: &str| match line.starts_with("extra ") {
        true => "extra [base64]\n".into(),
        false => line.split(' ').map(word).collect::<Vec<_>>().join(" ") + "\n",
    };
    transcript.lines().map(line).collect()
}

fn findings(shell: &Shell, command: &str, field: &str) -> Vec<Value> {
    let said: Value = shell.run(&format!("{command} --json")).exits(6).out.parse().unwrap();
    assert_eq!(said["ok"], false);
    said["findings"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn aud_1_the_newest_records_are_cut_off() {
    let shell = two_people();
    snapshot!(steady(shell.transcript(&[
        "cp -r d older; echo three | shredlog append subject:ada",
        "shredlog checkpoint | tee monday",
        "shredlog verify --checkpoint monday --keys nowhere",
        "shredlog verify --checkpoint monday --public-key $KEY --json",
        "shredlog verify --data older",
        "shredlog verify --data older --checkpoint monday",
        "echo other | shredlog append subject:ada --data older",
        "shredlog verify --data older --checkpoint monday --json",
        "sed 2s/3/2/ monday > forged; shredlog verify --data older --checkpoint forged",
        "shredlog verify --checkpoint shredlog.toml",
        "shredlog verify --public-key $(echo $KEY | tr 0-9a-f 1-9a-f0)",
    ])));
}

#[test]
fn aud_1_a_checkpoint_is_read_as_people_save_it_and_holds_for_a_restored_export() {
    let shell = two_people();
    let note = shell.ok("checkpoint").replace('\n', "\r\n");
    let utf16 =
        format!("\u{feff}{note}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    shell.write("windows", utf16);
    shell.write("json", shell.ok("checkpoint --json"));
    shell.sh("(shredlog export -) | shredlog restore - --data r").exits(0);
    for file in ["windows", "json"] {
        assert_eq!(
            shell.json(&format!("verify --data r --checkpoint {file}"))["checkpoint_size"],
            2
        );
    }
}

#[test]
fn aud_2_proofs_are_checked_with_neither_data_nor_keys() {
    let shell = two_people();
    snapshot!(steady(shell.transcript(&[
        "shredlog checkpoint > monday",
        "shredlog prove record 2 --checkpoint monday --keys nowhere | tee record",
        "shredlog prove record 3 --checkpoint monday",
        "echo three | shredlog append subject:ada",
        "shredlog prove consistency monday | tee week",
        "rm -r d k shredlog.toml",
        "shredlog prove check record --public-key $KEY",
        "sed 's/index 1/index 0/' record | shredlog prove check - --public-key $KEY",
        "shredlog prove check week --public-key $KEY",
        "shredlog prove check week --since monday --public-key $KEY",
    ])));
}

#[test]
fn evidence_is_checked_as_its_page_says_and_names_nobody() {
    let shell = two_people();
    shell.ok("hold place subject:bob --reason 'a claim by bob'");
    shell.ok("erase subject:ada --reason asked --yes");
    let wrote = shell.json("evidence --out audits/2027");
    assert_eq!((&wrote["ledger_entries"], &wrote["receipts"]), (&2.into(), &1.into()));
    shell.run("evidence --out audits/2027").fails(4, "not empty");
    assert_eq!(shell.sh("ls -A audits").out, "2027\n");
    assert!(!shell.holds("audits", "subject:") && !shell.holds("audits", "by bob"));

    let page = std::fs::read_to_string(shell.path("audits/2027/README.txt")).unwrap();
    let commands: Vec<_> = page.lines().filter(|line| line.starts_with("  shredlog ")).collect();
    assert_eq!(commands.len(), 2);
    for command in commands {
        let command = command.replace("FILE", "*").replace("COPY", "../../d");
        shell.sh(&format!("cd audits/2027; {command}")).exits(0);
    }
    let (ledger, key) = (
        shell.sh("cat audits/2027/ledger.jsonl").out,
        shell.sh("cat audits/2027/public-key.txt").out,
    );
    for line in ledger.lines() {
        let entry = line.parse::<Value>().unwrap()["entry"].to_string();
        let entry = shredlog::Signed::<shredlog::Decision>::from_json(entry.as_bytes()).unwrap();
        entry.verify(&key.trim().parse().unwrap()).unwrap();
    }
}

#[test]
fn aud_3_a_drill_before_and_after_a_chunk_is_damaged() {
    let shell = two_people();
    shell.pipe("a letter", "blob put subject:bob -").exits(0);
    shell.ok("erase subject:ada --reason asked --yes");
    snapshot!(shell.transcript(&[
        "shredlog drill",
        "for part in d/objects/*/*/0; do echo >> $part; done; shredlog drill",
    ]));
}

#[test]
fn aud_3_keys_from_before_a_person_came_are_a_missing_key() {
    let shell = two_people();
    shell.sh("cp -r k old").exits(0);
    shell.pipe("three", "append subject:eve").exits(0);
    assert_eq!(findings(&shell, "drill --keys old", "kind"), ["key_missing"]);
    assert_eq!(shell.json("drill")["findings"], Value::Array(Vec::new()));
}

#[test]
fn aud_3_and_aud_4_vault_retires_a_key_and_refuses_to_delete() {
    let (server, mut shell) = (Vault::start().unwrap(), Shell::new());
    shell.variables.push(("VAULT_TOKEN", server.token().into()));
    shell.ok(&format!("init --data d --keys vault+{}", server.address()));
    shell.pipe("one", "append subject:ada").exits(0);
    let list = || server.cli(&["list", "-format=yaml", "transit/keys"]).unwrap();
    let (keys, ada) = (list(), shell.list("scope list")[0]["id"].take());
    shell.ok("doctor");
    assert_eq!(list(), keys);

    let key = keys.lines().find(|line| line.contains(ada.as_str().unwrap())).unwrap();
    let key = format!("transit/keys/{}", key.trim_matches(['-', ' ', '"']));
    let admit = |version| {
        server.cli(&[
            "write",
            &format!("{key}/config"),
            &format!("min_decryption_version={version}"),
        ])
    };
    server.cli(&["write", "-f", &format!("{key}/rotate")]).unwrap();
    admit(2).unwrap();
    assert_eq!(findings(&shell, "drill", "kind"), ["key_retired"]);
    admit(1).unwrap();
    shell.ok("drill");

    shell.write("policy", r#"path "*" { capabilities = ["create", "read", "update", "list"] }"#);
    server.cli(&["policy", "write", "keeps", shell.path("policy").to_str().unwrap()]).unwrap();
    let token = server.cli(&["token", "create", "-policy=keeps", "-field=token"]).unwrap();
    shell.variables.push(("VAULT_TOKEN", token.trim().into()));
    assert_eq!(findings(&shell, "doctor", "check"), ["destroy"]);
    shell.run("erase subject:ada --reason asked --yes").exits(5);
    assert_eq!(findings(&shell, "doctor", "check"), ["destroy", "owed"]);
    assert_eq!(findings(&shell, "drill", "kind"), ["erased_but_unwraps"]);
}

#[test]
fn aud_4_files_that_others_can_use_are_findings() {
    let shell = two_people();
    shell.pipe("a letter", "blob put subject:bob -").exits(0);
    assert_eq!(shell.json("doctor")["ok"], true);
    for (loosen, path) in
        [("g+r", "k/root.key"), ("o+r", "k/keys.slots"), ("o+w", "k"), ("o+w", "d")]
    {
        shell.sh(&format!("chmod {loosen} {path}")).exits(0);
        let details = findings(&shell, "doctor", "detail");
        assert!(
            matches!(&details[..], [Value::String(it)] if it.contains(&format!(" {path} "))),
            "{details:?}"
        );
        shell.sh(&format!("chmod go= {path}")).exits(0);
    }
}

#[test]
fn aud_4_a_rotation_is_due_once_a_key_backup_holds_an_erased_key() {
    let shell = two_people();
    shell.ok("keys backup monday --root-out root-1");
    shell.ok("doctor");
    shell.ok("erase subject:ada --reason asked --yes");
    assert_eq!(findings(&shell, "doctor", "check"), ["rotation"]);
    shell.ok("keys rotate --backup friday --root-out root-2 --yes");
    shell.ok("doctor");
    shell.ok("drill");
}

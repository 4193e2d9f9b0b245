//! What every pair of backends must do, through every command.

use super::{IMPORT, Said, Shell, visits};

pub(crate) const PATIENT: &str = "subject:Patient/3-secret";

/// `back_up` copies the data, and gives the copy's location.
pub(crate) fn import_back_up_and_erase(
    shell: &Shell,
    locations: &str,
    back_up: impl Fn() -> String,
) {
    let key = shell.json(&format!("init {locations}"))["public_key"].take();
    let file = visits(260, 13);
    shell.write("visits.jsonl", &file);
    let imported = shell.json(IMPORT);
    assert_eq!((&imported["records"], &imported["scopes"]), (&260.into(), &13.into()));
    assert_eq!(shell.ok("read --all"), file);
    let address = shell.json(&format!("blob put {PATIENT} visits.jsonl"))["address"].take();
    assert_eq!(shell.ok(&format!("blob get {PATIENT} {address}")), file);
    let backup = format!("--data '{}'", back_up());

    let erased = shell.json(&format!("erase {PATIENT} --reason 'request 17' --receipt r --yes"));
    assert_eq!((&erased["complete"], &erased["reason"]), (&true.into(), &"request 17".into()));
    let placeholder =
        format!(r#"{{"$erased":{{"at":{},"reason":"request 17"}}}}"#, erased["erased_at"]);
    let left = file.lines().map(|line| if line.contains("/3-") { &placeholder } else { line });
    for data in ["", &backup] {
        assert!(shell.ok(&format!("read --all {data}")).lines().eq(left.clone()));
        shell.run(&format!("read {PATIENT} {data}")).fails(3, "request 17");
        shell.run(&format!("blob get {PATIENT} {address} {data}")).fails(3, "request 17");
        shell.run(&format!("read --all --strict {data}")).exits(3);
        assert_eq!(shell.json(&format!("verify --keys nowhere {data}"))["ok"], true);
        assert_eq!(shell.json(&format!("scope show {PATIENT} {data}"))["status"], "erased");
    }
    let offline = format!("receipt verify r --public-key {key} --data nowhere --keys nowhere");
    assert_eq!(shell.json(&offline)["ok"], true);
    assert_eq!(shell.json(&format!("receipt show {PATIENT}"))["erased_at"], erased["erased_at"]);
    assert_eq!((shell.list("scope list").len(), shell.list("ledger").len()), (13, 1));
    assert_eq!(shell.ok("erasure list") + &shell.ok("erasure run"), "");

    shell.pipe("new", &format!("append {PATIENT}")).fails(3, "shredlog allow");
    shell.ok(&format!("allow {PATIENT} --reason 'new consent'"));
    shell.pipe("new\n", &format!("append {PATIENT} --expect 20")).exits(0);
    assert_eq!(
        shell.ok(&format!("read {PATIENT}")),
        format!("{placeholder}\n").repeat(20) + "new\n"
    );

    shell.pipe("x", &format!("append subject:other {backup}")).fails(4, "reconcile");
    assert_eq!(shell.json(&format!("reconcile {backup}"))["erasures"], 1);
    shell.pipe("x", &format!("append subject:other {backup}")).exits(0);
}

/// FEN-4, JRN-2 and KEY-1: processes write for the same people while others erase half of them.
pub(crate) fn write_and_erase_at_once(shell: &Shell, locations: &str) {
    const ROUNDS: usize = 12;
    shell.ok(&format!("init {locations}"));
    let append = |round: usize| shell.pipe("hello", &format!("append subject:{}", round % 4));
    let erase = |person: usize| {
        std::thread::sleep(std::time::Duration::from_millis(150 * person as u64));
        shell.ok(&format!("erase subject:{person} --unknown --reason asked --yes"));
        append(person).exits(3);
    };
    let written: Vec<Vec<Said>> = std::thread::scope(|threads| {
        let writers = [(); 3].map(|()| threads.spawn(|| (0..ROUNDS).map(append).collect()));
        for person in [0, 1, 1] {
            threads.spawn(move || erase(person));
        }
        writers.map(|writer| writer.join().unwrap()).into()
    });
    let mut acknowledged = [0; 4];
    for (round, said) in written.iter().flat_map(|said| said.iter().enumerate()) {
        assert!(said.code == Some(0) || (said.code == Some(3) && round % 4 < 2), "{said:?}");
        acknowledged[round % 4] += usize::from(said.code == Some(0));
    }
    let all = shell.ok("read --all");
    assert_eq!(all.matches("$erased").count(), acknowledged[0] + acknowledged[1]);
    assert_eq!(all.matches("hello").count(), acknowledged[2] + acknowledged[3]);
    assert_eq!(shell.list("ledger").len(), 2);
    shell.ok("verify");
}

/// HLD-3: of a hold and an erasure that start together, exactly one wins, and the other is told.
pub(crate) fn hold_and_erase_at_once(shell: &Shell, locations: &str) {
    shell.ok(&format!("init {locations}"));
    for person in (0..10).map(|number| format!("subject:{number}")) {
        shell.pipe("hello", &format!("append {person}")).exits(0);
        let racers = ["hold place", "erase --yes"]
            .map(|it| shell.spawn(&format!("shredlog {it} {person} --reason r")));
        let codes = racers.map(|racer| racer.wait_with_output().unwrap().status.code().unwrap());
        let read = shell.run(&format!("read {person}")).code.unwrap();
        assert!([([0, 4], 0), ([3, 0], 3)].contains(&(codes, read)), "{codes:?}, and then {read}");
    }
}

use crate::support::*;

#[test]
fn sta_1_a_value_from_put_to_erasure() {
    let shell = Shell::initialised();
    snapshot!(shell.transcript(&[
        "echo applied | shredlog value put subject:ada status --expect 0",
        "shredlog value get subject:ada status --json",
        "shredlog value get subject:ada typo",
        "shredlog hold place subject:ada --reason 'case 114' | cut -d' ' -f3 > hold",
        "echo approved | shredlog value put subject:ada status --expect 1",
        "shredlog value list subject:ada",
        "shredlog value delete subject:ada status",
        "shredlog value delete subject:ada status --yes",
        "shredlog value list subject:ada --kept",
        "shredlog value get subject:ada status --kept 1",
        "shredlog value discard subject:ada --yes",
        "(shredlog hold release $(cat hold)) && shredlog value discard subject:ada --yes",
        "printf '\\377' | shredlog value put subject:ada status",
        "shredlog value get subject:ada status --json",
        "head -c 1048577 /dev/zero | shredlog value put subject:ada large",
        "shredlog erase subject:ada --reason 'request 17' --yes > /dev/null",
        "shredlog value get subject:ada status",
        "shredlog value list subject:ada --json",
        "echo again | shredlog value put subject:ada status",
    ]));
    shell.pipe("x", "value put subject:bob status --expect 4").fails(4, "0, not 4");
}

#[test]
fn sta_3_sta_4_items_are_derived_held_swept_and_forgotten() {
    let shell = Shell::initialised();
    snapshot!(shell.transcript(&[
        "echo mornings | shredlog item put ada@example.org --about subject:ada",
        "echo early | shredlog item put digest --derived-from ada@example.org@1",
        "echo nobody | shredlog item put digest",
        "echo x | shredlog item put digest --derived-from ada@example.org",
        "echo x | shredlog item put digest --about subject:bob",
        "shredlog item get digest --version 1 --json",
        "shredlog item show ada@example.org",
        "shredlog item forget ada@example.org --reason 'request 17' --dry-run",
        "shredlog item forget ada@example.org --reason 'request 17' --yes | head -3",
        "shredlog item forget ada@example.org --reason 'request 17' --yes | head -1",
        "shredlog item forget typo --reason 'request 17' --yes",
        "shredlog item get ada@example.org",
        "shredlog item versions digest",
        "shredlog item expiry digest --expires-at 2020-01-31",
        "shredlog item list",
        "shredlog item hold digest --reason 'case 114' | tee hold",
        "shredlog item forget digest --reason 'request 18' --yes",
        "shredlog item sweep --reason expired --yes",
        "shredlog item get digest",
        "shredlog hold release $(cut -c13-28 hold)",
        "shredlog item sweep --reason expired",
        "shredlog item sweep --reason expired --yes --json",
        "shredlog item get digest",
    ]));
    shell.run("item expiry digest").fails(2, "--never-expires");
    assert_eq!((shell.list("item list").len(), shell.list("item list --forgotten").len()), (0, 2));
    assert!(!shell.holds("d", "example.org") && !shell.holds("k", "digest"));
}

#[test]
fn sta_5_sta_6_messages_are_claimed_erased_and_left_unclaimed() {
    let shell = Shell::initialised();
    snapshot!(shell.transcript(&[
        "echo paid | shredlog inbox receive bank evt-1 --correlation order-17 --about subject:ada",
        "echo paid | shredlog inbox receive bank evt-1 --correlation order-17",
        "echo shipped | shredlog inbox receive depot evt-1 --correlation order-17",
        "shredlog inbox claim order-17 --waiter w1",
        "shredlog erase subject:ada --reason 'request 17' --yes > /dev/null",
        "shredlog inbox claim order-17 --waiter w1 --json",
        "shredlog inbox ack depot evt-1 --waiter w2",
        "shredlog inbox ack depot evt-1 --waiter w1",
        "shredlog inbox claim order-17 --waiter w1",
        "shredlog inbox get bank evt-1",
        "shredlog inbox list --dead | tee dead",
        "shredlog inbox dismiss $(grep -oE '[0-9a-f]{48}' dead)",
        "echo late | shredlog inbox receive bank evt-2 --correlation order-9",
        "shredlog inbox expire --older-than 0s",
        "shredlog inbox get bank evt-2 --json",
        "shredlog inbox requeue bank evt-2",
        "shredlog inbox list",
        "shredlog inbox erase bank evt-3 --reason spam --yes",
        "shredlog inbox erase bank evt-2 --reason spam --yes | head -1",
        "shredlog inbox hold depot evt-1 --reason 'case 114'",
        "shredlog inbox erase depot evt-1 --reason spam --yes",
    ]));
}

#[test]
fn jrn_7_idempotency_keys_are_forgotten_only_by_an_explicit_age() {
    let shell = Shell::initialised();
    let append = || shell.pipe("x", "append subject:ada --idempotency-key k --json").exits(0).out;
    append();
    shell.run("idempotency forget --yes").fails(2, "--older-than");
    assert_eq!(shell.json("idempotency forget --older-than 1d --yes")["forgotten"], 0);
    assert!(append().contains(r#""seq":1"#));
    assert_eq!(shell.json("idempotency forget --older-than 0s --yes")["forgotten"], 1);
    assert!(append().contains(r#""seq":2"#));
}

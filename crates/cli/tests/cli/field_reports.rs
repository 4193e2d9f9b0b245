//! Ways in which other systems have failed their users, and that no one layer's tests play whole.

use crate::serve::Served;
use crate::support::Shell;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shredlog::testing::Sandbox;
use shredlog::{Actor, Event, Expect, Fold, Scope, Shredlog};
use std::collections::BTreeSet;

type Tested = Result<(), Box<dyn std::error::Error>>;

#[test]
fn rec_2_an_erased_record_has_one_answer_by_stream_feed_archive_and_http() {
    let mut shell = Shell::initialised();
    shell.variables.push(("SHREDLOG_ARCHIVE", "shelf".into()));
    shell.pipe("archived", "append subject:ada").exits(0);
    shell.ok("archive move subject:ada");
    shell.pipe("stored", "append subject:ada").exits(0);
    let at = shell.json("erase subject:ada --reason 'request 17' --yes")["erased_at"].take();
    let tombstone = json!({ "at": at, "reason": "request 17" });
    let placeholders = vec![json!({ "$erased": tombstone }); 2];

    let (token, served) = (shell.ok("token create app --grant read"), Served::start(&shell));
    let ask = |path| served.ask(&token, path, json!({ "scope": "subject:ada" }));
    let printed = |args| Vec::from_iter(shell.ok(args).lines().flat_map(str::parse::<Value>));
    let placeholder = |record: &Value| json!({ "$erased": record["erased"] });
    shell.run("read subject:ada").fails(3, "request 17");
    let (status, problem) = ask("/v1/read");
    assert_eq!((status, &problem["erased"]), (410, &tombstone));
    assert_eq!(printed("read --all"), placeholders);
    let events = served.ask(&token, "/v1/feed", json!({})).1["events"].take();
    let records = events.as_array().unwrap().iter().filter_map(|event| event.get("record"));
    assert_eq!(Vec::from_iter(records.map(placeholder)), placeholders);

    shell.ok("allow subject:ada --reason 'new consent'");
    assert_eq!(printed("read subject:ada"), placeholders);
    let records = ask("/v1/read").1["records"].take();
    assert_eq!(Vec::from_iter(records.as_array().unwrap().iter().map(placeholder)), placeholders);
}

#[test]
fn key_6_after_hundreds_of_erasures_none_of_their_keys_is_in_any_file() {
    let shell = Shell::initialised();
    let people = |count| String::from_iter((0..count).map(|id| format!("{{\"id\":{id}}}\n")));
    shell.pipe(people(310), "import - --scope-from id").exits(0);
    let files = || {
        let entries = ["k", "d"].iter().flat_map(|it| shell.path(it).read_dir().unwrap());
        Vec::from_iter(entries.filter_map(|entry| std::fs::read(entry.unwrap().path()).ok()))
    };
    // As docs/formats.md has it: after a first page, slots of a tag, a name and a sealed key.
    let key_file = files().into_iter().find(|it| it.starts_with(b"shredlog keys\n")).unwrap();
    let live = key_file[4096..].chunks(128).filter(|slot| slot[0] == 1);
    let keys = Vec::from_iter(live.map(|slot| &slot[45..][..48]));
    let missing = || {
        let bytes = files().concat();
        keys.iter().filter(|key| memchr::memmem::find(&bytes, key).is_none()).count()
    };
    assert_eq!(missing(), 0);
    shell.pipe(people(300), "erase --from - --scope-from id --reason asked --yes").exits(0);
    assert_eq!(missing(), 300);
    assert_eq!(shell.ok("read --all").matches("\"id\"").count(), 10);
}

/// Each command that can destroy a scope's data, a try at held data, and its exit code. A pass
/// counts what is held, and goes on.
const DESTRUCTIVE: [(&str, &str, i32); 12] = [
    ("erase", "subject:ada --reason r", 4),
    ("erasure run", "", 0),
    ("retention apply", "--kind subject --older-than 0d --since opening", 0),
    ("tenant erase", "default --reason r", 4),
    ("reclaim", "", 0),
    ("archive compact", "subject:ada --drop --reason r", 4),
    ("blob expire", "subject:ada $(cat address) --reason r", 4),
    ("blob sweep", "", 0),
    ("value discard", "subject:ada", 4),
    ("item forget", "notes --reason r", 4),
    ("item sweep", "--reason r", 0),
    ("inbox erase", "bank 1 --reason r", 4),
];

/// Every other command. A new one goes in one of the two lists.
const HARMLESS: &str = "allow, append, archive list, archive move, archive rehydrate, blob get, \
    blob list, blob put, checkpoint, completions, copy ack, copy add, copy list, copy read, \
    copy retire, copy rewind, disclose, doctor, drill, erasure cancel, erasure list, evidence, \
    export, forward, hold list, hold place, hold release, idempotency forget, import, inbox ack, \
    inbox claim, inbox dismiss, inbox expire, inbox get, inbox hold, inbox list, inbox receive, \
    inbox requeue, init, item expiry, item get, item hold, item list, item put, item show, \
    item versions, keys backup, keys move, keys restore, keys rotate, keys status, keys take-over, \
    ledger, prove check, prove consistency, prove record, read, receipt list, receipt show, \
    receipt verify, reconcile, restore, retention lift, retention minimums, retention plan, \
    scope alias add, scope alias free, \
    scope close, scope link, scope list, scope open, scope show, serve, subject export, \
    subject report, tenant create, tenant list, tenant quota, tenant show, token create, \
    token list, token revoke, unpack, value delete, value get, value list, value put, verify";

#[derive(Serialize, Deserialize, Event)]
struct Visit;

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Visits(u64);

impl Fold for Visits {
    type Event = Visit;
    const NAME: &str = "visits";

    fn apply(&mut self, _: Visit) {
        self.0 += 1;
    }
}

#[tokio::test]
async fn hld_2_every_destructive_command_leaves_a_held_scope_whole() -> Tested {
    let shell = Shell::initialised();
    let commands = shell.helps().into_iter().filter(|(_, help)| !help.contains("\nCommands:"));
    let listed = DESTRUCTIVE.iter().map(|(command, ..)| *command).chain(HARMLESS.split(", "));
    assert_eq!(
        BTreeSet::from_iter(commands.map(|(command, _)| command)),
        BTreeSet::from_iter(listed.map(String::from))
    );

    let log = Shredlog::builder().data(shell.path("d")).keys(shell.path("k")).open().await?;
    let visits = log.tenant("default").await?.stream(&Scope::subject("ada")?, "main");
    visits.append(Expect::New, [Visit, Visit, Visit]).await?;
    visits.folding::<Visits>().snapshot().await?;
    shell.write("address", shell.pipe("scan", "blob put subject:ada -").exits(0).out);
    shell.pipe("note", "item put notes --about subject:ada --expires-in 1s").exits(0);
    shell.pipe("event", "inbox receive bank 1 --correlation c --about subject:ada").exits(0);
    shell.pipe("applied", "value put subject:ada status").exits(0);
    shell.ok("hold place subject:ada --reason 'order 9'");
    shell.ok("value delete subject:ada status --yes");
    shell.ok("scope close subject:ada");
    shell.ok("erase subject:ada --reason r --defer --yes");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(shell.json("item sweep --reason r --dry-run")["held"], 1);

    let reads = [
        "read subject:ada --strict",
        "blob get subject:ada $(cat address)",
        "value get subject:ada status --kept 1",
        "item get notes",
        "inbox get bank 1",
    ];
    let before = reads.map(|read| shell.ok(read));
    for (command, args, code) in DESTRUCTIVE {
        let said = shell.run(&format!("{command} {args} --yes")).exits(code);
        assert!(code == 0 || (said.out + &said.err).contains("hold"), "{command}");
        assert_eq!(reads.map(|read| shell.ok(read)), before, "{command}");
    }
    Ok(())
}

#[tokio::test]
async fn env_6_a_payload_that_fails_to_serialise_is_in_no_log() -> Tested {
    fn fail<S: serde::Serializer>(text: &str, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(text))
    }
    #[derive(Serialize, Deserialize, Event)]
    struct Broken(#[serde(serialize_with = "fail")] String);

    let log = tempfile::NamedTempFile::new()?;
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    tracing::subscriber::set_global_default(subscriber.with_writer(log.reopen()?).finish())?;
    let (tenant, ada) = (Sandbox::new().await.tenant, Scope::subject("ada")?);
    let failed =
        tenant.stream(&ada, "main").append(Expect::New, [Broken("Bob Baker".into())]).await;
    assert!(!format!("{failed:?}").contains("Baker") && failed.is_err());

    // An erasure is logged, which shows that the log is heard.
    tenant.raw_stream(&ada, "main").append(Expect::New, ["Bob Baker"]).await?;
    tenant.erase(&ada, Actor::asserted("dpo"), "request 17").await?;
    let logged = std::fs::read_to_string(log)?;
    assert!(logged.contains("erase") && !logged.contains("Baker"), "{logged}");
    Ok(())
}

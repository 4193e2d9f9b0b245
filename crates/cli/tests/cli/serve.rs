//! The service, its tokens and its quotas.

use crate::support::{Said, Shell, snapshot};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::Child;

const PLACED: &str = "data = 'd'\nkeys = 'k'\n\
    [databases.eu]\ndata = 'd-eu'\nkeys = 'k-eu'\ntenants = ['acme', 'globex']\n";

pub(crate) struct Served {
    child: Option<Child>,
    url: String,
}

impl Served {
    pub(crate) fn start(shell: &Shell) -> Self {
        Self::start_with(shell, "")
    }

    fn start_with(shell: &Shell, flags: &str) -> Self {
        let mut child = shell.spawn(&format!("shredlog serve --listen 127.0.0.1:0 {flags}"));
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { child: Some(child), url: line.trim().replace("Listening on ", "") }
    }

    fn post(&self, token: &str, path: &str, body: Value) -> u16 {
        self.ask(token, path, body).0
    }

    /// The answer's status and body.
    pub(crate) fn ask(&self, token: &str, path: &str, body: Value) -> (u16, Value) {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let request = config.build().new_agent().post(format!("{}{path}", self.url));
        let request = request.header("authorization", format!("Bearer {}", token.trim()));
        let mut answer = request.content_type("application/json").send(body.to_string()).unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap().parse().unwrap())
    }

    fn append(&self, token: &str) -> u16 {
        let records = [json!({ "data": { "text": "two pencils" } })];
        self.post(
            token,
            "/v1/append",
            json!({ "scope": "subject:ada@example.org", "records": records }),
        )
    }

    fn stop(mut self, shell: &Shell) -> Said {
        let child = self.child.take().unwrap();
        shell.sh(&format!("kill -TERM {}", child.id())).exits(0);
        child.wait_with_output().unwrap().into()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.child.take().map(|mut child| child.kill().and_then(|()| child.wait()));
    }
}

#[test]
fn srv_1_the_command_and_the_running_service_share_data_tokens_and_quotas() {
    let shell = Shell::initialised();
    let created = shell.json("token create shop --grant write,erase");
    let (token, served) = (created["token"].as_str().unwrap(), Served::start(&shell));
    assert_eq!(served.append(token), 200);
    assert_eq!(shell.ok("read subject:ada@example.org"), "two pencils\n");
    shell.ok("tenant quota --bytes 5B/1d");
    assert_eq!(served.append(token), 429);
    let erasure = json!({ "scopes": ["subject:ada@example.org"], "reason": "request 17" });
    assert_eq!(served.post(token, "/v1/erase", erasure), 200);
    shell.run("read subject:ada@example.org").fails(3, "request 17");
    shell.ok(&format!("token revoke {}", created["id"]));
    assert_eq!(served.append(token), 401);

    let log = served.stop(&shell).exits(0).err;
    assert!(log.contains("scope=") && !log.contains("ada@") && !log.contains(token), "{log}");
    assert!(!shell.holds(".", token) && !shell.ok("token list --json").contains(token));
}

#[test]
fn an_exclusive_service_keeps_commands_out_and_leaves_them_what_it_wrote() {
    let shell = Shell::initialised();
    let token = shell.ok("token create shop --grant write");
    let served = Served::start_with(&shell, "--exclusive");
    assert_eq!(served.append(&token), 200);
    shell.run("read --all").fails(7, "exclusively");
    served.stop(&shell).exits(0);
    assert_eq!(shell.ok("read --all"), "two pencils\n");
}

#[test]
fn a_placed_tenant_is_in_its_database_for_the_service_and_for_every_command() {
    let shell = Shell::initialised();
    shell.ok("tenant create globex");
    shell.write("shredlog.toml", PLACED.replace("keys = 'k-eu'", ""));
    shell.run("init --tenant acme").fails(2, "its own `keys`");
    shell.write("shredlog.toml", PLACED);
    shell.run("serve --listen 127.0.0.1:0").fails(2, "shredlog init --tenant");
    shell.ok("init --tenant acme");
    shell.run("tenant create globex").fails(4, "moves no data");
    let places =
        shell.list("tenant list").into_iter().map(|it| json!([it["tenant"], it["database"]]));
    assert_eq!(
        Value::from_iter(places),
        json!([["default", "main"], ["globex", "main"], ["acme", "eu"]])
    );
    shell.run("serve --data d --listen 127.0.0.1:0").fails(2, "[databases]");

    let (token, served) =
        (shell.ok("token create shop --tenant acme --grant write"), Served::start(&shell));
    assert_eq!(served.append(&token), 200);
    assert_eq!(shell.ok("read --all --tenant acme"), "two pencils\n");
    shell.run("read --all --tenant acme --data d").exits(8);
    shell.ok("tenant erase acme --reason left --yes");
    assert_eq!(served.append(&token), 410);
    served.stop(&shell).fails(0, "\"globex\" that is not served");
}

#[test]
fn tokens_and_quotas_from_first_to_last() {
    snapshot!(Shell::initialised().transcript(&[
        "shredlog token list",
        "shredlog token create counsel --grant place-hold,list-holds --expires 90d > token",
        "shredlog token create counsel --grant read --tenant nobody",
        "shredlog token list",
        "shredlog token revoke $(cat token)",
        "shredlog token revoke 0123456789abcdef",
        "shredlog tenant quota",
        "echo hello | shredlog append subject:ada",
        "shredlog tenant quota --open-streams 1 --bytes 1KiB/30d",
        "echo hello | shredlog append subject:ada",
        "echo hello | shredlog append subject:bob",
        "head -c 2000 /dev/zero | shredlog append subject:ada",
        "shredlog tenant quota default --open-streams none",
        "shredlog tenant quota --bytes 10GiB",
        "shredlog serve --listen 0.0.0.0:0",
        "shredlog serve --tls-cert token --tls-key token",
    ]));
}

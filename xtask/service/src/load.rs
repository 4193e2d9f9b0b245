//! Clients that retry as the manual says, and remember what they were told.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub(crate) const TENANTS: [&str; 4] = ["north", "south", "east", "west"];
/// Person `n` is of tenant `n % 4`. Tenants use the same names.
const PEOPLE: usize = 64;
/// The first this many are erased.
const ERASED: usize = 24;
/// Bounds each client's rate.
const PAUSE: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(90);
/// In every record and blob.
const SECRET: &str = "secret";

#[derive(Default)]
struct Person {
    blob: String,
    /// Each acknowledged record's text, by its number.
    acknowledged: Mutex<BTreeMap<u64, String>>,
    /// Appends that were refused as erased after an attempt that may have landed.
    in_doubt: AtomicUsize,
    is_erased: AtomicBool,
}

pub(crate) struct Load {
    agent: ureq::Agent,
    tokens: Vec<String>,
    urls: Mutex<Vec<String>>,
    people: Vec<Person>,
    requests: AtomicUsize,
    retries: AtomicUsize,
    reads_of_erased: AtomicUsize,
}

struct Answer {
    status: u16,
    text: String,
    was_retried: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a client does not panic")
}

fn scope(person: usize) -> String {
    format!("subject:person-{}", person / TENANTS.len())
}

impl Answer {
    fn ok(self) -> Result<Value> {
        ensure!(self.status == 200, "{}: {}", self.status, self.text);
        Ok(serde_json::from_str(&self.text)?)
    }
}

impl Load {
    /// Gives each person a record and a blob.
    pub(crate) fn new(tokens: Vec<String>, urls: Vec<String>) -> Result<Self> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let (people, requests, retries, reads_of_erased) = Default::default();
        let mut load =
            Self { agent, tokens, urls: urls.into(), people, requests, retries, reads_of_erased };
        for person in 0..PEOPLE {
            let stored =
                load.call(person, "/v1/blobs", Some(json!([SECRET, person])), None)?.ok()?;
            let blob = format!("/v1/blobs/{}", stored["address"].as_str().context("no address")?);
            load.people.push(Person { blob, ..Person::default() });
            load.append(person, &format!("{SECRET} first {person}"))?;
        }
        Ok(load)
    }

    pub(crate) fn move_instance(&self, instance: usize, url: &str) {
        lock(&self.urls)[instance] = url.into();
    }

    /// Asks one instance after another, until one gives an answer other than 503.
    fn call(
        &self,
        person: usize,
        path: &str,
        body: Option<Value>,
        key: Option<&str>,
    ) -> Result<Answer> {
        let (began, mut was_retried) = (Instant::now(), false);
        let token = format!("Bearer {}", self.tokens[person % TENANTS.len()]);
        loop {
            let urls = lock(&self.urls).clone();
            let url = urls[self.requests.fetch_add(1, SeqCst) % urls.len()].clone() + path;
            let request = ureq::http::Request::builder().uri(url).header("authorization", &token);
            let request = request.header("shredlog-scope", scope(person));
            let request =
                key.into_iter().fold(request, |it, key| it.header("idempotency-key", key));
            let sent = match &body {
                Some(body) => {
                    let request = request.method("POST").header("content-type", "application/json");
                    self.agent.run(request.body(body.to_string())?)
                }
                None => self.agent.run(request.body(())?),
            };
            match sent
                .and_then(|mut it| Ok((it.status().as_u16(), it.body_mut().read_to_string()?)))
            {
                Ok((status, text)) if status != 503 => {
                    return Ok(Answer { status, text, was_retried });
                }
                failed if began.elapsed() > PATIENCE => bail!("{path} never recovered: {failed:?}"),
                _ => was_retried = true,
            }
            self.retries.fetch_add(1, SeqCst);
            sleep(5 * PAUSE);
        }
    }

    fn append(&self, person: usize, text: &str) -> Result<()> {
        let (it, records) = (&self.people[person], [json!({ "data": { "text": text } })]);
        let (was_erased, body) =
            (it.is_erased.load(SeqCst), json!({ "scope": scope(person), "records": records }));
        let answer = self.call(person, "/v1/append", Some(body), Some(text))?;
        if answer.status == 410 && person < ERASED {
            it.in_doubt.fetch_add(usize::from(answer.was_retried && !was_erased), SeqCst);
            return Ok(());
        }
        let version = answer.ok()?["version"].as_u64().context("no version")?;
        ensure!(!was_erased, "an append was taken after its scope's erasure");
        let earlier = lock(&it.acknowledged).insert(version, text.into());
        ensure!(earlier.is_none(), "two appends were told the same number");
        Ok(())
    }

    pub(crate) fn write(&self, writer: usize, end: Instant) -> Result<()> {
        (0..).take_while(|_| Instant::now() < end).try_for_each(|count| {
            sleep(PAUSE);
            self.append((writer + count * 7) % PEOPLE, &format!("{SECRET} {writer} {count}"))
        })
    }

    /// Reads a person's stream and blob, which also keeps their key warm in each instance.
    fn look(&self, person: usize) -> Result<()> {
        let it = &self.people[person];
        for (path, body) in
            [("/v1/read", Some(json!({ "scope": scope(person) }))), (&it.blob, None)]
        {
            let was_erased = it.is_erased.load(SeqCst);
            let Answer { status, text, .. } = self.call(person, path, body, None)?;
            let is_right = match status {
                200 => !was_erased && text.contains(SECRET),
                410 => person < ERASED && !text.contains(SECRET),
                _ => false,
            };
            ensure!(is_right, "{path} gave {status}, and erased is {was_erased}: {text}");
            self.reads_of_erased.fetch_add(was_erased.into(), SeqCst);
        }
        Ok(())
    }

    pub(crate) fn read(&self, reader: usize, end: Instant) -> Result<()> {
        (0..).take_while(|_| Instant::now() < end).try_for_each(|count| {
            sleep(PAUSE);
            self.look((reader + count * 5) % PEOPLE)
        })
    }

    pub(crate) fn erase(&self, within: Duration) -> Result<()> {
        let (began, look_around) = (Instant::now(), |it| (0..3).try_for_each(|_| self.look(it)));
        for person in 0..ERASED {
            sleep((within * person as u32 / ERASED as u32).saturating_sub(began.elapsed()));
            look_around(person)?;
            let body = json!({ "scopes": [scope(person)], "reason": "asked" });
            let erased = self.call(person, "/v1/erase", Some(body), None)?.ok()?;
            ensure!(erased["complete"] == true, "{erased}");
            self.people[person].is_erased.store(true, SeqCst);
            look_around(person)?;
        }
        Ok(())
    }

    /// A tenant's records by their owner's pseudonym and their number. An erased one has no text.
    fn feed(&self, tenant: usize) -> Result<BTreeMap<String, BTreeMap<u64, Option<String>>>> {
        let (mut from, mut records) = (json!(1), BTreeMap::<_, BTreeMap<_, _>>::new());
        loop {
            let page = self.call(tenant, "/v1/feed", Some(json!({ "from": from })), None)?.ok()?;
            for event in page["events"].as_array().context("no events")? {
                let Some(record) = event.get("record") else { continue };
                let (seq, text) = (record["seq"].as_u64(), record["data"]["text"].as_str());
                let stream = records.entry(record["owner"].to_string()).or_default();
                let earlier = stream.insert(seq.context("no number")?, text.map(String::from));
                ensure!(earlier.is_none(), "a stream has forked");
            }
            if std::mem::replace(&mut from, page["next"].clone()) == from {
                return Ok(records);
            }
        }
    }

    /// Compares what is stored with what the clients were told.
    pub(crate) fn check(&self) -> Result<String> {
        let feeds = (0..TENANTS.len()).map(|it| self.feed(it)).collect::<Result<Vec<_>>>()?;
        let mut appends = 0;
        for (person, it) in self.people.iter().enumerate() {
            self.look(person)?;
            let shown = self.call(
                person,
                "/v1/scopes/show",
                Some(json!({ "scope": scope(person) })),
                None,
            )?;
            let stored = feeds[person % TENANTS.len()].get(&shown.ok()?["pseudonym"].to_string());
            let (stored, acknowledged) =
                (stored.context("a stream is lost")?, lock(&it.acknowledged));
            for (seq, text) in acknowledged.iter() {
                let expected = (person >= ERASED).then(|| text.clone());
                ensure!(
                    stored.get(seq) == Some(&expected),
                    "record {seq} of person {person} is wrong"
                );
            }
            let most = acknowledged.len() + it.in_doubt.load(SeqCst);
            ensure!(stored.len() <= most, "person {person} has a record twice");
            ensure!(
                person >= ERASED || stored.values().all(Option::is_none),
                "erased data is in the feed"
            );
            appends += acknowledged.len();
            let pending = self.call(person, "/v1/erasures", None, None)?.ok()?;
            ensure!(pending["owed"] == json!([]), "an erasure is still owed");
        }
        let [retries, reads] = [&self.retries, &self.reads_of_erased].map(|it| it.load(SeqCst));
        ensure!(retries > 0, "no request met a fault, so nothing was shown");
        Ok(format!(
            "{retries} requests were sent again. Each of {appends} acknowledged appends is stored once.\n\
             None of {reads} reads that began after one of {ERASED} erasures returned its data."
        ))
    }
}

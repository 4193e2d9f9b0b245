//! Three instances on two Postgres servers, with keys in Vault and blobs in S3. Under load, instances
//! are killed, both databases crash, and people are erased.

use crate::load::{Load, TENANTS};
use anyhow::{Result, ensure};
use shredlog_test_servers::{Instance, Site};
use shredlog_test_servers::{Minio, Postgres, Vault};
use std::thread;
use std::time::{Duration, Instant};

const INSTANCES: usize = 3;
const WRITERS: usize = 8;
const READERS: usize = 2;

pub(crate) fn run(seconds: u64) -> Result<()> {
    ensure!((5..=600).contains(&seconds), "give 5 to 600 seconds");
    let mut databases = [Postgres::start()?, Postgres::start()?];
    let (vault, objects) = (Vault::start()?, Minio::start()?);
    let config = format!(
        "data = '{}'\nkeys = 'vault+{}'\nobjects = '{}'\n[databases.second]\ndata = '{}'\ntenants = {:?}",
        databases[0].url(),
        vault.address(),
        objects.url("blobs"),
        databases[1].url(),
        &TENANTS[2..],
    );
    let token = ("VAULT_TOKEN".to_owned(), vault.token().to_owned());
    let site = Site::new(&config, objects.credentials().into_iter().chain([token]).collect())?;
    let mut tokens = Vec::new();
    for tenant in TENANTS {
        site.run(&format!("init --tenant {tenant}"))?;
        tokens.push(
            site.run(&format!(
                "token create load --tenant {tenant} --grant read,write,erase,audit"
            ))?,
        );
    }
    let mut instances = (0..INSTANCES).map(|_| site.serve()).collect::<Result<Vec<_>>>()?;
    let load = &Load::new(tokens, instances.iter().map(|it| it.url.clone()).collect())?;

    let duration = Duration::from_secs(seconds);
    let end = Instant::now() + duration;
    let kills = thread::scope(|threads| {
        let writers = (0..WRITERS).map(|writer| threads.spawn(move || load.write(writer, end)));
        let readers = (0..READERS).map(|reader| threads.spawn(move || load.read(reader, end)));
        let eraser = threads.spawn(move || load.erase(duration));
        let clients: Vec<_> = writers.chain(readers).chain([eraser]).collect();
        let kills = disturb(&site, &mut instances, &mut databases, load, end);
        clients
            .into_iter()
            .try_for_each(|it| it.join().expect("a client does not panic"))
            .and(kills)
    })?;

    let summary = load.check()?;
    for tenant in TENANTS {
        site.run(&format!("verify --tenant {tenant}"))?;
    }
    ensure!(!site.log().contains("person-"), "a name is in the log");
    println!("{kills} instances were killed, and each database crashed once.\n{summary}");
    println!("Every chain verifies, and the log holds no name.");
    Ok(())
}

/// Replaces one instance after another, and crashes each database on the way. It counts the kills.
fn disturb(
    site: &Site,
    instances: &mut [Instance],
    databases: &mut [Postgres],
    load: &Load,
    end: Instant,
) -> Result<usize> {
    let mut kills = 0;
    while Instant::now() < end || kills < 2 * databases.len() {
        thread::sleep(Duration::from_millis(900));
        let victim = kills % instances.len();
        instances[victim] = site.serve()?;
        load.move_instance(victim, &instances[victim].url);
        if let Some(database) = databases.get_mut(kills / 2).filter(|_| kills % 2 == 1) {
            database.crash();
            thread::sleep(Duration::from_millis(300));
            database.restart()?;
        }
        kills += 1;
    }
    Ok(kills)
}

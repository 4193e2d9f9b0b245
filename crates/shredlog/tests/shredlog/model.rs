//! Random acts in two processes, with restores, against a model of what must and must not open.

use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog::ErrorKind;
use shredlog::testing::{MemoryStore, Sandbox};

const PEOPLE: [&str; 3] = [ADA, BOB, "cleo@example.org"];

#[derive(Clone, Copy, Debug)]
enum Step {
    Write,
    Erase,
    Allow,
    BackUp,
    Restore,
}

#[derive(Clone, Default)]
struct Person {
    is_known: bool,
    is_erased: bool,
    erasures: usize,
}

/// Each record's text, with the number of erasures before it.
type Records = [Vec<(String, usize)>; 3];

async fn check(sandbox: &Sandbox, people: &[Person; 3], records: &Records) -> Tested {
    for ((name, person), records) in PEOPLE.iter().zip(people).zip(records) {
        let seen =
            records.iter().map(|(text, life)| if *life < person.erasures { ERASED } else { text });
        assert_eq!(sandbox.tenant.read(name).await?, seen.collect::<Vec<_>>());
    }
    Ok(sandbox.tenant.verify().await.map(drop)?)
}

async fn play(steps: Vec<(Step, usize, usize)>) -> Tested {
    let first = Sandbox::new().await;
    let mut processes = [first.reopen().await, first];
    let (mut people, mut records): ([Person; 3], Records) = Default::default();
    let mut backups: Vec<(MemoryStore, Records)> = Vec::new();
    for (number, (step, who, process)) in steps.into_iter().enumerate() {
        let (Sandbox { tenant, data, keys, .. }, name) = (processes[process].clone(), PEOPLE[who]);
        let person = &mut people[who];
        match step {
            Step::Write if person.is_erased => {
                assert_eq!(kind(tenant.write(name, "refused").await), ErrorKind::Erased);
            }
            Step::Write => {
                tenant.write(name, &number.to_string()).await?;
                records[who].push((number.to_string(), person.erasures));
                person.is_known = true;
            }
            Step::Erase if person.is_known => {
                tenant.forget(name).await?;
                person.erasures += usize::from(!std::mem::replace(&mut person.is_erased, true));
            }
            Step::Erase => assert_eq!(kind(tenant.forget(name).await), ErrorKind::NotFound),
            Step::Allow if person.is_erased => {
                tenant.allow(&subject(name), dpo(), "came back").await?;
                person.is_erased = false;
            }
            Step::Allow => {}
            Step::BackUp => backups.push((data.copy(), records.clone())),
            Step::Restore if backups.is_empty() => {}
            Step::Restore => {
                let (backup, then) = &backups[who % backups.len()];
                let restored = Sandbox::over(backup.copy(), keys).await;
                restored.tenant.reconcile(&[]).await?;
                (processes, records) = ([restored.reopen().await, restored], then.clone());
            }
        }
        check(&processes[1 - process], &people, &records).await?;
    }
    for (backup, then) in backups {
        check(&Sandbox::over(backup, processes[0].keys.clone()).await, &people, &then).await?;
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// ERA-1, FEN-4, FEN-5 and RST-2.
    #[test]
    fn what_was_erased_opens_nowhere_and_all_else_opens(
        steps in prop::collection::vec((
            prop_oneof![
                4 => Just(Step::Write),
                2 => Just(Step::Erase),
                2 => Just(Step::Allow),
                1 => Just(Step::BackUp),
                1 => Just(Step::Restore),
            ],
            0..3usize,
            0..2usize,
        ), 1..40)
    ) {
        tokio::runtime::Builder::new_current_thread().build()?.block_on(play(steps)).unwrap();
    }
}

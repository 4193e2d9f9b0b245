//! The life of streams at random, against a plain model.

use crate::holds::hold;
use crate::shelved::*;
use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog::testing::Sandbox;
use shredlog::{Error, ErrorKind, HoldId, Tenant};

const PEOPLE: [&str; 3] = [ADA, BOB, "cleo@example.org"];

#[derive(Clone, Copy, Debug)]
enum Step {
    Append,
    Snapshot,
    Compact,
    Drop,
    Fork,
    Archive,
    Rehydrate,
    Reclaim,
    HoldOrRelease,
    Erase,
    Allow,
}

#[derive(Clone, Default)]
struct Person {
    erasures: usize,
    is_erased: bool,
    hold: Option<HoldId>,
}

/// A memo, with how often its owner and its party had been erased when it was written.
#[derive(Clone)]
struct Entry {
    memo: String,
    owner_life: usize,
    party: (usize, usize),
}

#[derive(Clone, Default)]
struct Line {
    owner: usize,
    entries: Vec<Entry>,
    /// For each drop, how many erasures there had been. Only a later one may make a fold fail.
    dropped_at: Option<usize>,
}

#[derive(Default)]
struct Model {
    people: [Person; 3],
    lines: Vec<Line>,
}

impl Model {
    fn erasures(&self) -> usize {
        self.people.iter().map(|person| person.erasures).sum()
    }

    /// The fold of the owner's present life.
    fn fold(&self, line: &Line) -> Vec<String> {
        let present =
            line.entries.iter().filter(|it| it.owner_life == self.people[line.owner].erasures);
        let memo = |Entry { memo, party: (party, life), .. }: &Entry| {
            if *life == self.people[*party].erasures { memo.clone() } else { ERASED.into() }
        };
        present.map(memo).collect()
    }

    /// Whether a hold reaches what `who` owns, or with `both_ways` also the streams that name them.
    fn is_held(&self, who: usize, both_ways: bool) -> bool {
        let links = self
            .lines
            .iter()
            .flat_map(|line| line.entries.iter().map(|it| (line.owner, it.party.0)));
        let is_held = |person: usize| self.people[person].hold.is_some();
        is_held(who)
            || links
                .into_iter()
                .any(|(a, b)| (a == who && is_held(b)) || (both_ways && b == who && is_held(a)))
    }

    async fn check(&self, tenant: &Tenant) -> Tested {
        for (number, line) in self.lines.iter().enumerate() {
            let (stream, owner) = (
                tenant.stream::<Paid>(&subject(PEOPLE[line.owner]), number),
                &self.people[line.owner],
            );
            let may_be_lost = line.dropped_at.is_some_and(|then| then < self.erasures());
            match stream.folding::<Memos>().current_revision().load().await {
                Ok(folded) => {
                    assert!(!owner.is_erased && folded.version == line.entries.len() as u64);
                    assert_eq!(folded.state.0, self.fold(line));
                }
                Err(error) => assert!(
                    error.kind() == ErrorKind::Erased && (owner.is_erased || may_be_lost),
                    "{error}"
                ),
            }
            let is_whole = line.entries.iter().all(|it| it.owner_life == owner.erasures);
            match memos(&stream).await {
                Ok(memos) => assert!(is_whole && memos == self.fold(line)),
                Err(error) => {
                    let may_fail = !is_whole || owner.is_erased || line.dropped_at.is_some();
                    assert!(error.kind() == ErrorKind::Erased && may_fail, "{error}");
                }
            }
        }
        Ok(tenant.verify().await.map(drop)?)
    }
}

/// What the state does not allow is refused. Anything else is a fault.
fn allowed<T>(result: Result<T, Error>) -> Option<T> {
    let is_refusal = |it: &Error| {
        matches!(it.kind(), ErrorKind::Refused | ErrorKind::Erased | ErrorKind::NotFound)
    };
    result.map_err(|error| assert!(is_refusal(&error), "{error}")).ok()
}

async fn play(steps: Vec<(Step, usize, usize)>) -> Tested {
    let shelved = Shelved::over(Sandbox::new().await).await;
    let (processes, mut model) =
        ([shelved.tenant.clone(), shelved.another(|it| it).await], Model::default());
    for (owner, name) in PEOPLE.iter().enumerate() {
        shelved.tenant.write(name, "hello").await?;
        model.lines.extend((owner < 2).then(|| Line { owner, ..Line::default() }));
    }
    for (number, (step, pick, who)) in steps.into_iter().enumerate() {
        let (tenant, index) = (&processes[number % 2], pick % model.lines.len());
        let (line, name) = (model.lines[index].clone(), PEOPLE[who]);
        let owner = subject(PEOPLE[line.owner]);
        let stream = tenant.stream::<Paid>(&owner, index);
        match step {
            Step::Append => {
                let (memo, people) = (number.to_string(), &model.people);
                let is_written = allowed(pay(&stream, name, &memo).await).is_some();
                assert_eq!(is_written, !people[who].is_erased && !people[line.owner].is_erased);
                let entry = Entry {
                    memo,
                    owner_life: people[line.owner].erasures,
                    party: (who, people[who].erasures),
                };
                model.lines[index].entries.extend(is_written.then_some(entry));
            }
            Step::Snapshot => {
                _ = allowed(stream.folding::<Memos>().current_revision().snapshot().await)
            }
            Step::Compact => _ = allowed(stream.compact(dpo()).await),
            Step::Drop => {
                let dropped = allowed(stream.compact_and_drop(dpo(), "too long").await);
                assert!(dropped.is_none() || !model.is_held(line.owner, false));
                if dropped.is_some_and(|it| it.removed.count > 0) {
                    model.lines[index].dropped_at = line.dropped_at.or(Some(model.erasures()));
                }
            }
            Step::Fork if line.entries.is_empty() => {}
            Step::Fork => {
                let at = 1 + (pick + who) % line.entries.len();
                if allowed(stream.fork(model.lines.len(), at as u64).await).is_some() {
                    model.lines.push(Line {
                        entries: line.entries[..at].into(),
                        dropped_at: None,
                        ..line
                    });
                }
            }
            Step::Archive => _ = tenant.archive().move_out(&owner, dpo()).await?,
            Step::Rehydrate => _ = tenant.archive().rehydrate(&owner, dpo()).await?,
            Step::Reclaim => _ = tenant.reclaim(dpo()).await?,
            Step::HoldOrRelease => match model.people[who].hold.take() {
                Some(held) => _ = tenant.release(held, dpo()).await?,
                None => model.people[who].hold = allowed(hold(tenant, name).await),
            },
            Step::Erase if model.people[who].is_erased => {}
            Step::Erase => {
                let is_erased = allowed(tenant.forget(name).await).is_some();
                assert_eq!(is_erased, !model.is_held(who, true));
                model.people[who].erasures += usize::from(is_erased);
                model.people[who].is_erased = is_erased;
            }
            Step::Allow => {
                tenant.allow(&subject(name), dpo(), "came back").await?;
                model.people[who].is_erased = false;
            }
        }
        model.check(&processes[1 - number % 2]).await?;
    }
    Ok(())
}

fn step() -> impl Strategy<Value = Step> {
    use Step::*;
    let often = [Append; 9].into_iter().chain([Snapshot, Snapshot, Allow, Allow, Drop]);
    let once = [Snapshot, Compact, Drop, Fork, Archive, Rehydrate, Reclaim, HoldOrRelease, Erase];
    prop::sample::select(Vec::from_iter(often.chain(once)))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn snp_1_every_fold_equals_the_models_or_fails_as_erased(
        steps in prop::collection::vec((step(), 0..60usize, 0..3usize), 1..70)
    ) {
        tokio::runtime::Builder::new_current_thread().build()?.block_on(play(steps)).unwrap();
    }
}

//! Commits and reads that run at once, through two handles.

use super::Cx;
use super::calls::{Draft, batch, bytes, entry, row};
use crate::case::{Case, Checked, cases, ensure, expect_eq, expect_list, race};
use crate::context::Handle;
use futures_util::future::try_join;
use shredlog_store::{FeedEntry, Store};
use std::time::Duration;

pub(super) const CASES: &[Case<Cx>] = cases! {
    fresh: "store.race.fresh", "FEN-4", "a read sees what any handle has acknowledged";
    counter: "store.race.update", "JRN-2", "of racing updates from one value, one is applied";
    first_row: "store.race.create", "JRN-2", "of racing writers of an absent row, one is applied";
    write_skew: "store.race.skew", "CNF-4", "a check on a row that is not written is serialised";
    feed: "store.race.feed", "JRN-6", "racing commits number the feed with no gap or overlap";
    follower: "store.race.follower", "JRN-6", "a follower beside writers misses no entry";
    whole: "store.race.whole", "JRN-1", "no read sees part of a commit";
    snapshots: "store.race.snapshot", "RST-1", "a snapshot beside a writer is of one moment";
    cancel: "store.race.cancel", "JRN-1", "a commit that is dropped lands whole or not at all";
};

const WRITERS: usize = 8;
const ROUNDS: usize = 12;

/// Commits the drafts at once, through each handle in turn, and says which were applied.
async fn race_commits(stores: &[Handle<dyn Store>; 2], drafts: Vec<Draft>) -> Checked<Vec<bool>> {
    let racers: Vec<_> = stores.iter().cycle().cloned().zip(drafts).collect();
    race(racers.into_iter().map(|(store, draft)| async move { store.attempt(draft).await })).await
}

fn only_winner(applied: &[bool]) -> Checked<usize> {
    let winners: Vec<usize> = (0..applied.len()).filter(|&writer| applied[writer]).collect();
    ensure!(winners.len() == 1, "one commit must be applied, found {applied:?}");
    Ok(winners[0])
}

async fn fresh(cx: Cx) -> Checked {
    let stores = cx.open_two().await?;
    // Views that are made before the commits, and kept.
    let views = [stores[0].latest(), stores[1].latest()];
    let values = ["1", "2", "3", "4"];
    for (round, value) in values.into_iter().enumerate() {
        stores[round % 2].apply(batch().put("k", value).feed(value)).await?;
        for view in &views {
            expect_eq("the row", view.get_one("k").await?, Some(bytes(value)))?;
            view.expect_state(&[row("k", value)], &values[..=round]).await?;
        }
    }
    Ok(())
}

async fn counter(cx: Cx) -> Checked {
    let stores = cx.open_two().await?;
    let mut current = "start".to_owned();
    stores[0].apply(batch().put("k", &current)).await?;
    for round in 0..ROUNDS {
        let value = |writer| format!("round {round}, writer {writer}");
        let drafts = (0..WRITERS).map(|w| batch().if_equal("k", &current).put("k", value(w)));
        current = value(only_winner(&race_commits(&stores, drafts.collect()).await?)?);
        expect_eq("the row", stores[0].latest().get_one("k").await?, Some(bytes(&current)))?;
    }
    Ok(())
}

/// The first round is also the tenant's first commit, which some backends treat apart.
async fn first_row(cx: Cx) -> Checked {
    let stores = cx.open_two().await?;
    for key in (0..ROUNDS).map(|round| format!("row {round}")) {
        let drafts = (0..WRITERS).map(|w| batch().if_absent(&key).put(&key, w.to_string()));
        let winner = only_winner(&race_commits(&stores, drafts.collect()).await?)?;
        let value = stores[1].latest().get_one(&key).await?;
        expect_eq("the row", value, Some(winner.to_string().into()))?;
    }
    Ok(())
}

/// As a hold races an erasure: each writes its own row if no other's is there.
async fn write_skew(cx: Cx) -> Checked {
    let stores = cx.open_two().await?;
    for round in 0..ROUNDS {
        let key = |writer| format!("{round}/{writer}");
        let draft = |writer| {
            let others = (0..4).filter(|&other| other != writer);
            others.fold(batch().put(key(writer), "x"), |draft, other| draft.if_absent(key(other)))
        };
        only_winner(&race_commits(&stores, (0..4).map(draft).collect()).await?)?;
    }
    Ok(())
}

/// Appends pairs of entries from many writers, and returns the feed that their answers imply.
async fn append_racing(stores: &[Handle<dyn Store>; 2]) -> Checked<Vec<FeedEntry>> {
    let writers: Vec<_> = (0..WRITERS).zip(stores.iter().cycle().cloned()).collect();
    let appends = writers.into_iter().map(|(writer, store)| async move {
        let mut entries = Vec::new();
        for round in 0..ROUNDS {
            let [a, b] = ["a", "b"].map(|half| format!("{writer}/{round}{half}"));
            let first = store.apply(batch().feed(&a).feed(&b)).await?;
            entries.extend([entry(first, a), entry(first + 1, b)]);
        }
        Ok(entries)
    });
    let mut entries = race(appends).await?.concat();
    entries.sort_by_key(|entry| entry.position);
    Ok(entries)
}

async fn feed(cx: Cx) -> Checked {
    let stores = cx.open_two().await?;
    let acknowledged = append_racing(&stores).await?;
    let positions: Vec<u64> = acknowledged.iter().map(|entry| entry.position).collect();
    let gapless: Vec<u64> = (1..=positions.len() as u64).collect();
    expect_list("the positions that were answered", &positions, &gapless)?;
    expect_list("the feed", &stores[0].latest().feed_from(1).await?, &acknowledged)
}

async fn follower(cx: Cx) -> Checked {
    let stores = cx.open_two().await?;
    let follow = async {
        let mut followed = Vec::new();
        while followed.len() < WRITERS * ROUNDS * 2 {
            for entry in stores[1].latest().feed_from(followed.len() as u64 + 1).await? {
                expect_eq(
                    "the follower's next position",
                    entry.position,
                    followed.len() as u64 + 1,
                )?;
                followed.push(entry);
            }
            tokio::task::yield_now().await;
        }
        Ok(followed)
    };
    let (acknowledged, followed) = try_join(append_racing(&stores), follow).await?;
    expect_list("what the follower saw", &followed, &acknowledged)
}

const KEYS: [&str; 4] = ["a", "b", "c", "d"];
const GENERATIONS: u8 = 40;

/// Also sets every row of [`KEYS`] to `number`, with one feed entry.
fn generation(draft: Draft, number: u8) -> Draft {
    KEYS.iter().fold(draft.feed([number]), |draft, key| draft.put(key, [number]))
}

/// Repeats `read` for as long as another task commits generations.
async fn beside_a_writer<F>(writer: &Handle<dyn Store>, read: impl Fn() -> F) -> Checked
where
    F: Future<Output = Checked>,
{
    writer.apply(generation(batch(), 1)).await?;
    let writer = writer.clone();
    let writing = tokio::spawn(async move {
        for number in 2..=GENERATIONS {
            writer.apply(generation(batch(), number)).await?;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Checked::Ok(())
    });
    loop {
        read().await?;
        if writing.is_finished() {
            return writing.await?;
        }
        tokio::task::yield_now().await;
    }
}

async fn whole(cx: Cx) -> Checked {
    let [writer, reader] = cx.open_two().await?;
    beside_a_writer(&writer, || async {
        let got = reader.latest().get(&KEYS).await?;
        let scanned = reader.latest().rows().await?.into_iter().map(|row| Some(row.value));
        for values in [got, scanned.collect()] {
            let first = values.first().cloned().flatten();
            expect_list("rows that one commit wrote", &values, &vec![first; KEYS.len()])?;
        }
        Ok(())
    })
    .await
}

async fn snapshots(cx: Cx) -> Checked {
    let [writer, reader] = cx.open_two().await?;
    beside_a_writer(&writer, || async {
        let snapshot = reader.snapshot().await?;
        let number = snapshot.feed_len().await? as u8;
        tokio::time::sleep(Duration::from_millis(2)).await;
        expect_list("the rows", &snapshot.rows().await?, &KEYS.map(|key| row(key, [number])))
    })
    .await
}

async fn cancel(cx: Cx) -> Checked {
    let store = cx.open().await?;
    let marked = |number| generation(batch().put([b'z', number], "x"), number);
    for number in 1..=GENERATIONS {
        let commit = store.commit(marked(number));
        // Dropped after its first poll, or a little later.
        if let Ok(answer) =
            tokio::time::timeout(Duration::from_micros(u64::from(number % 4) * 700), commit).await
        {
            answer?;
        }
    }
    store.apply(marked(0)).await?;

    // A dropped commit may still land, so only one snapshot is sure to agree with itself.
    let snapshot = store.snapshot().await?;
    let mut landed: Vec<u8> = Vec::new();
    for (position, entry) in (1..).zip(snapshot.feed_from(1).await?) {
        expect_eq("the next position", entry.position, position)?;
        landed.extend(entry.value);
    }
    let mut wanted = KEYS.map(|key| row(key, landed.last().map_or(vec![], |&n| vec![n]))).to_vec();
    landed.sort_unstable();
    wanted.extend(landed.iter().map(|&number| row([b'z', number], "x")));
    expect_list("the rows of the commits in the feed", &snapshot.rows().await?, &wanted)
}

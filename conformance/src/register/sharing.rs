//! A register shared by handles and tenants, through restarts and outages.

use super::Cx;
use super::calls::{scope, swap};
use crate::case::{Case, Checked, cases, ensure, expect_eq, expect_list, expect_outage, race};
use crate::context::{Handle, Namespace};
use shredlog_keyring::Register;
use shredlog_tenancy::ScopeId;

pub(super) const CASES: &[Case<Cx>] = cases! {
    fresh: "register.race.fresh", "FEN-4", "a read sees what any handle has stored";
    create: "register.race.create", "KEY-1", "of racing creators of an entry, one is stored";
    update: "register.race.update", "FEN-3", "of racing swaps from one version, one is stored";
    tenants: "register.tenants", "TEN-2", "another tenant's scopes find nothing";
    reopen: "register.reopen", "FEN-1", "entries and their versions are there after reopening";
    outage: "register.outage", "KEY-3", "an outage is an error, never an absent entry";
};

const ROUNDS: u16 = 10;

async fn fresh(cx: Cx) -> Checked {
    let registers = cx.open_two().await?;
    expect_list("the entry", &registers[1].read(&[scope(1)]).await?, &[None])?;
    expect_list("the list", &registers[1].list(None).await?, &[])?;
    let mut version = None;
    for (writer, value) in [(0, "1"), (1, "2"), (0, "3"), (1, "4")] {
        registers[writer].store(vec![swap(scope(1), version, value)]).await?;
        for reader in &registers {
            version = Some(reader.expect_value(scope(1), value.as_bytes()).await?);
            expect_list("the list", &reader.list_all(None).await?, &[scope(1)])?;
        }
    }
    Ok(())
}

/// Races eight swaps, checks that one wins, and returns the version that it leaves.
async fn race_swaps(
    registers: &[Handle<dyn Register>; 2],
    scope: ScopeId,
    expected: Option<u64>,
) -> Checked<u64> {
    let racers: Vec<_> = (0..8u8).zip(registers.iter().cycle().cloned()).collect();
    let swaps = racers.into_iter().map(|(racer, register)| async move {
        Ok((register.swap(vec![swap(scope, expected, [racer])]).await? == [true]).then_some(racer))
    });
    let winners: Vec<u8> = race(swaps).await?.into_iter().flatten().collect();
    ensure!(winners.len() == 1, "one swap must be stored, found those of racers {winners:?}");
    registers[0].expect_value(scope, &winners).await
}

async fn create(cx: Cx) -> Checked {
    let registers = cx.open_two().await?;
    for round in 0..ROUNDS {
        race_swaps(&registers, scope(round), None).await?;
    }
    Ok(())
}

async fn update(cx: Cx) -> Checked {
    let registers = cx.open_two().await?;
    registers[0].store(vec![swap(scope(1), None, "start")]).await?;
    let mut version = registers[0].expect_value(scope(1), b"start").await?;
    for _ in 0..ROUNDS {
        version = race_swaps(&registers, scope(1), Some(version)).await?;
    }
    Ok(())
}

async fn tenants(cx: Cx) -> Checked {
    let ours = cx.open().await?;
    let theirs = ours.for_tenant("another tenant", Namespace::random());
    ours.store(vec![swap(scope(1), None, "ours"), swap(scope(2), None, "ours")]).await?;
    let version = ours.expect_value(scope(1), b"ours").await?;

    expect_list("the first tenant's entry", &theirs.read(&[scope(1)]).await?, &[None])?;
    theirs.expect_refusal(swap(scope(1), Some(version), "theirs")).await?;
    theirs.store(vec![swap(scope(1), None, "theirs")]).await?;
    expect_list("the other tenant's list", &theirs.list_all(None).await?, &[scope(1)])?;
    expect_eq("the first tenant's version", ours.expect_value(scope(1), b"ours").await?, version)
}

async fn reopen(cx: Cx) -> Checked {
    let register = cx.open().await?;
    register.store(vec![swap(scope(1), None, "key")]).await?;
    let first = register.expect_value(scope(1), b"key").await?;
    register.store(vec![swap(scope(1), Some(first), "fence")]).await?;
    let second = register.expect_value(scope(1), b"fence").await?;

    let register = cx.reopen(register).await?;
    expect_eq("the version", register.expect_value(scope(1), b"fence").await?, second)?;
    expect_list("the list", &register.list_all(None).await?, &[scope(1)])?;
    register.store(vec![swap(scope(1), Some(second), "allowed")]).await
}

async fn outage(cx: Cx) -> Checked {
    let register = cx.open().await?;
    register.store(vec![swap(scope(1), None, "fence")]).await?;

    cx.start_outage().await?;
    expect_outage("read", register.read(&[scope(1)]).await)?;
    expect_outage("list", register.list(None).await)?;
    expect_outage("swap", register.swap(vec![swap(scope(2), None, "x")]).await)?;

    cx.end_outage(|| register.list(None)).await?;
    register.expect_value(scope(1), b"fence").await?;
    register.store(vec![swap(scope(3), None, "x")]).await
}

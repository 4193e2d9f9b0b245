//! Calls whose checks another process outdates before they commit.

use crate::holds::hold;
use crate::support::*;
use shredlog::testing::{Pause, Sandbox};
use shredlog::{Error, ErrorKind, Expect, Marks, Scope};

/// Runs `slow` as far as the pause, then all of `rival`, and then the rest of `slow`.
async fn overtaken<T, U>(
    mut pause: Pause,
    slow: impl Future<Output = T>,
    rival: impl Future<Output = Result<U, Error>>,
) -> T {
    let rival = async move {
        pause.reached().await;
        rival.await.map(drop).unwrap();
        drop(pause);
    };
    tokio::join!(slow, rival).0
}

#[tokio::test]
async fn hld_3_an_edge_that_brings_a_hold_to_a_relative_stops_an_erasure() -> Tested {
    for bob_is in ["parent", "owner", "party"] {
        let sandbox = two_people().await;
        let (other, [ada, bob]) = (sandbox.reopen().await.tenant, [ADA, BOB].map(subject));
        if bob_is == "parent" {
            other.link(&ada, &bob, dpo()).await?;
        } else {
            let (owner, party) = if bob_is == "owner" { (&bob, ADA) } else { (&ada, BOB) };
            let notes = other.raw_stream(owner, "notes").marks(Marks::new().field("v", "of")?);
            notes.append(Expect::Any, [format!(r#"{{"v":1,"of":"{party}"}}"#)]).await?;
        }
        other.write("firm", "f").await?;
        hold(&other, "firm").await?;

        let (pause, firm) = (sandbox.data_faults.pause_next("commit"), subject("firm"));
        let erased = overtaken(pause, sandbox.tenant.forget(ADA), other.link(&bob, &firm, dpo()));
        assert_eq!(erased.await, Err(Error::Held { by: other.pseudonym(&firm) }), "{bob_is}");
    }
    Ok(())
}

/// It would promise that Bob goes with Ada, and he would stay.
#[tokio::test]
async fn era_7_an_edge_that_its_parents_erasure_overtakes_fails() {
    let (sandbox, [ada, bob]) = (two_people().await, [ADA, BOB].map(subject));
    let (other, pause) = (sandbox.reopen().await.tenant, sandbox.data_faults.pause_next("commit"));
    let linked = overtaken(pause, sandbox.tenant.link(&bob, &ada, dpo()), other.forget(ADA));
    assert_eq!(kind(linked.await), ErrorKind::Erased);
}

#[tokio::test]
async fn ten_8_a_write_through_an_alias_that_changes_hands_goes_to_its_new_holder() -> Tested {
    let (sandbox, order) = (two_people().await, Scope::new("order", 17)?);
    let (other, stream) =
        (sandbox.reopen().await.tenant, sandbox.tenant.raw_stream(&order, "main"));
    other.batch().claim(&order, &subject(ADA)).commit().await?;
    let reissue = async {
        other.free_alias(&order, dpo(), "reissued").await?;
        other.batch().claim(&order, &subject(BOB)).commit().await
    };
    let pause = sandbox.data_faults.pause_next("commit");
    overtaken(pause, stream.append(Expect::Any, ["late"]), reissue).await?;
    assert_eq!([other.read(ADA).await?, other.read(BOB).await?], [["a1", "a2"], ["b1", "late"]]);
    Ok(())
}

#[tokio::test]
async fn fen_5_and_ret_2_a_warm_key_serves_no_new_life_and_no_closed_scope() -> Tested {
    let sandbox = two_people().await;
    let other = sandbox.reopen().await.tenant;
    other.forget(ADA).await?;
    other.allow(&subject(ADA), dpo(), "came back").await?;
    other.close_scope(&subject(BOB), None, dpo()).await?;

    sandbox.tenant.write(ADA, "a3").await?;
    assert_eq!(other.read(ADA).await?, [ERASED, ERASED, "a3"]);
    assert!(matches!(sandbox.tenant.write(BOB, "b2").await, Err(Error::ScopeClosed { .. })));
    Ok(())
}

#[tokio::test]
async fn era_10_a_first_seal_that_the_tenants_erasure_overtakes_fails() {
    let (sandbox, newcomer) = (two_people().await, subject("newcomer"));
    let (other, columns) = (sandbox.reopen().await.log, sandbox.tenant.columns());
    let sealed = overtaken(
        sandbox.key_faults.pause_next("wrap"),
        columns.seal(&newcomer, "phone", "555"),
        other.erase_tenant("default", dpo(), "contract ended"),
    );
    assert_eq!(kind(sealed.await), ErrorKind::Erased);
}

#[tokio::test]
async fn rst_2_of_two_repairs_the_one_that_is_overtaken_appends_nothing() -> Tested {
    let live = two_people().await;
    let backup = live.data.copy();
    hold(&live.tenant, ADA).await?;
    let slow = Sandbox::over(backup, live.keys).await;
    let other = slow.reopen().await.tenant;
    // Its first commit changes the epoch, and its second would append the hold.
    let [_, pause] = [(); 2].map(|()| slow.data_faults.pause_next("commit"));
    let repaired = overtaken(pause, slow.tenant.reconcile(&[]), other.reconcile(&[])).await;
    assert_eq!(kind(repaired), ErrorKind::Refused);
    assert_eq!(other.ledger().await?.next_page().await?.len(), 1);
    Ok(())
}

use super::{EVE, Kind, Place, interleaved, is_final, three_people};
use crate::support::*;
use shredlog::testing::{Fault, Faults, MemoryStore};
use shredlog::{Error, ErrorKind};

const ROUTES: [(Kind, Kind); 3] =
    [(Kind::File, Kind::Service), (Kind::Service, Kind::Stored), (Kind::Stored, Kind::File)];

async fn move_keys(
    data: &MemoryStore,
    from: &Place,
    to: &Place,
    faults: &Faults,
) -> Result<(), Error> {
    from.builder(data, faults).move_keys(to.builder(data, faults)).await.map(drop)
}

/// The keys of [`three_people`] are in `new` alone.
async fn check_moved(data: &MemoryStore, old: &Place, new: &Place) -> Tested {
    let tenant = new.tenant(data).await?;
    assert_eq!(tenant.read(ADA).await?[0], ADA);
    assert_eq!(kind(tenant.write(EVE, "back").await), ErrorKind::Erased);
    assert!(is_final(&tenant, EVE).await && !new.has_key_of(&tenant, EVE).await);
    assert!(!old.has_key_of(&tenant, ADA).await && !old.has_key_of(&tenant, BOB).await);
    assert!(old.tenant(data).await.unwrap_err().to_string().contains("were moved"));
    Ok(())
}

#[tokio::test]
async fn key_10_keys_move_there_and_back_and_no_data_is_rewritten() -> Tested {
    for (from, to) in ROUTES {
        let ((data, old), new) = (three_people(from).await, Place::new(to));
        let (stale, tenant) = old.open(&data, &Faults::new()).await?;
        let (before_hold, _) =
            (data.copy(), tenant.hold(&subject(ADA), dpo(), "case 9").place().await?);
        let before = dump(&data, &tenant);
        move_keys(&data, &old, &new, &Faults::new()).await?;
        assert!(dump(&data, &tenant) == before && old.live_keys().await.is_empty());
        assert!(from == Kind::Service || old.keys.roots.numbers().is_empty());
        check_moved(&data, &old, &new).await?;

        // A process that still has the old location makes no key, and completes no erasure.
        assert!(tenant.write("cy", "cy").await.unwrap_err().to_string().contains("moved"));
        assert!(tenant.read(BOB).await.unwrap_err().to_string().contains("moved"));
        assert!(stale.create_tenant("late").await.is_err() && stale.tenants().await?.len() == 1);
        assert_eq!(kind(tenant.forget(BOB).await), ErrorKind::Incomplete);
        let moved = new.tenant(&data).await?;
        assert_eq!(moved.finish_erasures().await?.len(), 1);
        moved.write("cy", "cy").await?;

        move_keys(&data, &new, &old, &Faults::new()).await?;
        check_moved(&data, &new, &old).await?;
        let back = old.tenant(&data).await?;
        assert!(back.read("cy").await? == ["cy"] && is_final(&back, BOB).await);
        assert_eq!(back.forget("cy").await?.unverified().is_final, from != Kind::Stored);
        assert_eq!(is_final(&back, "cy").await, from != Kind::Stored);
        // The anchor and the evidence came along.
        let restored = old.tenant(&before_hold).await?;
        assert!(restored.needs_reconciling());
        restored.reconcile(&[]).await?;
        assert_eq!(restored.holds().await?.len(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn key_10_a_move_that_crashes_at_any_step_is_resumed_or_cancelled() -> Tested {
    for ((from, to), cancels) in ROUTES.map(|route| [(route, false), (route, true)]).concat() {
        let fault = if cancels { Fault::Unavailable } else { Fault::ReplyLost };
        for step in 0.. {
            let ((data, old), new, faults) =
                (three_people(from).await, Place::new(to), Faults::new());
            faults.crash_after(step, fault);
            if move_keys(&data, &old, &new, &faults).await.is_ok() {
                assert!(step > 50);
                break;
            }
            let (at_old, at_new) = (old.tenant(&data).await, new.tenant(&data).await);
            assert!(at_old.is_err() || at_new.is_err(), "{from:?} at {step}");
            if let Ok(tenant) = &at_old {
                assert_eq!(is_final(tenant, EVE).await, from == Kind::Service);
                assert_eq!(tenant.read(ADA).await?, [ADA]);
            }
            if cancels && old.beside(&data).cancel_key_move(Some(new.beside(&data))).await.is_ok() {
                let tenant = old.tenant(&data).await?;
                assert!(!new.has_key_of(&tenant, ADA).await && new.tenant(&data).await.is_err());
                tenant.write("cy", "cy").await?;
            }
            move_keys(&data, &old, &new, &Faults::new()).await?;
            check_moved(&data, &old, &new).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn key_10_what_is_acknowledged_beside_a_move_is_true_after_it() -> Tested {
    for ((from, to), move_waits) in ROUTES.map(|route| [(route, true), (route, false)]).concat() {
        for step in 0.. {
            let ((data, old), new, slow) =
                (three_people(from).await, Place::new(to), Faults::new());
            let [mover, user] = [move_waits, !move_waits]
                .map(|waits| if waits { slow.clone() } else { Faults::new() });
            let (_, tenant) = old.open(&data, &user).await?;
            tenant.write("dee", "dee").await?;
            let moving = move_keys(&data, &old, &new, &mover);
            let work = async {
                // The second try finds the key that the first may have left in the register.
                let wrote = tenant.write("cy", "cy").await.or(tenant.write("cy", "cy").await);
                (wrote, tenant.forget("dee").await)
            };
            let both = match move_waits {
                true => interleaved(&slow, step, moving, work).await,
                false => interleaved(&slow, step, work, moving).await.map(|(a, b)| (b, a)),
            };
            let Some((moved, (wrote, erased))) = both else {
                assert!(step > 10);
                break;
            };
            moved?;
            assert!(erased.is_err() || !new.has_key_of(&tenant, "dee").await, "{from:?} at {step}");
            check_moved(&data, &old, &new).await?;
            let tenant = new.tenant(&data).await?;
            tenant.write("cy", "later").await?;
            assert_eq!(tenant.read("cy").await?[0], if wrote.is_ok() { "cy" } else { "later" });
            tenant.forget("dee").await?;
            assert!(!new.has_key_of(&tenant, "dee").await && !old.has_key_of(&tenant, "dee").await);
        }
    }
    Ok(())
}

#[tokio::test]
async fn key_10_a_slow_second_run_of_a_move_undoes_no_later_erasure() -> Tested {
    for (from, to) in ROUTES {
        for step in 0.. {
            let ((data, old), new, slow) =
                (three_people(from).await, Place::new(to), Faults::new());
            let copy = data.copy();
            let overtake = async {
                move_keys(&data, &old, &new, &Faults::new()).await?;
                new.tenant(&data).await?.forget(BOB).await
            };
            let late = move_keys(&data, &old, &new, &slow);
            let Some((_, erased)) = interleaved(&slow, step, late, overtake).await else { break };
            erased?;
            assert_eq!(new.tenant(&copy).await?.read(BOB).await?, [ERASED], "{from:?} at {step}");
            check_moved(&data, &old, &new).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn key_10_a_move_is_refused_while_data_opens_only_by_its_envelopes_own_copy() -> Tested {
    let (data, mut old) = three_people(Kind::File).await;
    let register = old.keys.register.copy();
    old.tenant(&data).await?.write("cy", "cy").await?;
    old.keys.register = register;
    let moved = move_keys(&data, &old, &Place::new(Kind::Service), &Faults::new()).await;
    assert!(matches!(moved, Err(Error::KeyMissing { .. })));
    let tenant = old.tenant(&data).await?;
    assert_eq!(tenant.read("cy").await?, ["cy"]);
    Ok(tenant.write("dee", "dee").await.map(drop)?)
}

#[tokio::test]
async fn key_10_a_location_that_holds_keys_takes_no_move() -> Tested {
    let ((data, old), (_, other)) =
        (three_people(Kind::File).await, three_people(Kind::File).await);
    for new in [&old, &other] {
        assert_eq!(kind(move_keys(&data, &old, new, &Faults::new()).await), ErrorKind::Refused);
    }
    Ok(old.tenant(&data).await?.write("cy", "cy").await.map(drop)?)
}

#[tokio::test]
async fn key_10_and_ten_3_a_move_leaves_another_deployment_on_the_service_whole() -> Tested {
    let ((data, old), other) = (three_people(Kind::Service).await, MemoryStore::new());
    old.beside(&other).open_or_create().await?.tenant("default").await?.write(ADA, "other").await?;
    move_keys(&data, &old, &Place::new(Kind::File), &Faults::new()).await?;
    let tenant = old.tenant(&other).await?;
    assert_eq!(tenant.read(ADA).await?, ["other"]);
    Ok(tenant.write(BOB, "new").await.map(drop)?)
}

use super::{EVE, Kind, Place, interleaved, is_final, three_people};
use crate::support::*;
use shredlog::testing::{Fault, Faults, MemoryStore, back_up_keys, rotate_root};
use shredlog::{Error, ErrorKind, Finality, Timestamp};
use shredlog_rings::backup::Header;
use shredlog_rings::{SlotRing, StoreRegister};
use std::io::Cursor;
use std::sync::Arc;

const KINDS: [Kind; 2] = [Kind::File, Kind::Stored];

/// The keys that a backup gives back with the roots that `place` still has.
pub(super) async fn restored(backup: &[u8], place: &Place) -> Result<Place, Error> {
    let (mut new, file) = (Place::new(Kind::File), tempfile::NamedTempFile::new().unwrap());
    new.keys.roots = place.keys.roots.copy();
    std::fs::write(&file, backup).unwrap();
    new.beside(&MemoryStore::new()).restore_keys(&file).await.map(|_| new)
}

#[tokio::test]
async fn key_9_receipts_read_as_final_once_the_root_is_retired() -> Tested {
    for kind in KINDS {
        let (data, place) = three_people(kind).await;
        let folder = tempfile::tempdir()?;
        let log = place.beside(&data).receipts(&folder).open().await?;
        let tenant = log.tenant("default").await?;
        let (backup, issued) = (back_up_keys(&log).await?, tenant.forget(ADA).await?);
        assert_eq!(issued.unverified().destroyed[0].finality, Finality::OnceRootRetired(1));
        assert!(restored(&backup, &place).await?.has_key_of(&tenant, ADA).await);
        assert_eq!(log.key_status().await?.not_final, 2);

        rotate_root(&log).await?;
        assert!(matches!(restored(&backup, &place).await, Err(Error::WrongKeys(_))));
        assert!(!holds(&files(folder.path()), "\"final\":false"));
        let again = tenant.forget(ADA).await?;
        let now = again.verify(&tenant.public_key())?;
        assert!(now.is_final && !now.remains.iter().any(|it| it.contains("leftover")));
        assert_eq!(now.completed_at, issued.unverified().completed_at);
        assert_eq!(tenant.receipts(&subject(ADA)).await?, std::slice::from_ref(&again));
        let listed = tenant.receipts_between(Timestamp::MIN..Timestamp::MAX).next_page().await?;
        assert!(listed.contains(&again) && log.key_status().await?.not_final == 0);

        // The rotation's own backup holds Bob's key.
        assert!(!tenant.forget(BOB).await?.unverified().is_final);
    }
    Ok(())
}

#[tokio::test]
async fn key_9_a_key_that_is_newer_than_every_backup_is_final_at_once() -> Tested {
    let (data, place) = three_people(Kind::File).await;
    let (log, tenant) = place.open(&data, &Faults::new()).await?;
    for name in ["cy", "dee"] {
        tenant.write(name, name).await?;
    }
    assert!(tenant.forget("cy").await?.unverified().is_final);
    let backup = back_up_keys(&log).await?;
    assert!(!tenant.forget("dee").await?.unverified().is_final);

    // Restored keys know of no later backup, which may hold an earlier key of the same person.
    let tenant = restored(&backup, &place).await?.tenant(&data).await?;
    tenant.write("flo", "flo").await?;
    assert!(!tenant.forget("flo").await?.unverified().is_final);
    Ok(())
}

#[tokio::test]
async fn key_9_a_rotation_that_crashes_at_any_step_loses_nothing_and_is_resumed() -> Tested {
    for (kind, fault) in KINDS.map(|it| [(it, Fault::Unavailable), (it, Fault::ReplyLost)]).concat()
    {
        for step in 0.. {
            let ((data, place), faults) = (three_people(kind).await, Faults::new());
            let ((log, _), (other, writer)) =
                (place.open(&data, &faults).await?, place.open(&data, &Faults::new()).await?);
            faults.crash_after(step, fault);
            if rotate_root(&log).await.is_ok() {
                assert!(step > 20);
                break;
            }
            let is_retired = !place.keys.roots.numbers().contains(&1);
            assert!(is_retired || !is_final(&writer, EVE).await, "{kind:?} at {step}");
            let new_root = other.key_status().await?.root.unwrap();
            assert!(!is_retired || new_root.last_backup.is_some(), "{kind:?} at {step}");
            writer.write("cy", "cy").await?;
            assert!(!writer.forget(BOB).await?.unverified().is_final);

            let backup = rotate_root(&other).await?;
            assert_eq!(place.keys.roots.numbers().len(), 1);
            for place in [&place, &restored(&backup, &place).await?] {
                let tenant = place.tenant(&data).await?;
                assert_eq!([tenant.read(ADA).await?, tenant.read("cy").await?], [[ADA], ["cy"]]);
                assert!(is_final(&tenant, EVE).await);
                assert!(
                    !place.has_key_of(&tenant, EVE).await && !place.has_key_of(&tenant, BOB).await
                );
            }
        }
    }
    Ok(())
}

/// The other way round too: a whole rotation falls between two calls of the writer.
#[tokio::test]
async fn key_9_writing_and_erasing_at_any_step_of_a_rotation_or_a_backup() -> Tested {
    let cases = [(true, true), (true, false), (false, true), (false, false)];
    for (kind, (rotates, upkeep_waits)) in KINDS.map(|it| cases.map(|case| (it, case))).concat() {
        for step in 0.. {
            let ((data, place), slow) = (three_people(kind).await, Faults::new());
            let [keeper, user] = [upkeep_waits, !upkeep_waits]
                .map(|waits| if waits { slow.clone() } else { Faults::new() });
            let ((log, _), (_, tenant)) =
                (place.open(&data, &keeper).await?, place.open(&data, &user).await?);
            tenant.write("dee", "dee").await?;
            let upkeep =
                async { if rotates { rotate_root(&log).await } else { back_up_keys(&log).await } };
            let work = async {
                for name in ["cy", "flo"] {
                    tenant.write(name, name).await?;
                }
                for name in ["dee", "flo"] {
                    tenant.forget(name).await?;
                }
                Ok::<(), Error>(())
            };
            let both = match upkeep_waits {
                true => interleaved(&slow, step, upkeep, work).await,
                false => interleaved(&slow, step, work, upkeep).await.map(|(a, b)| (b, a)),
            };
            let Some((backup, worked)) = both else {
                assert!(step > 10);
                break;
            };
            worked?;
            let (backup, reader) = (restored(&backup?, &place).await?, place.tenant(&data).await?);
            assert_eq!([reader.read(ADA).await?, reader.read("cy").await?], [[ADA], ["cy"]]);
            // Cy's key may have been made while the backup ran.
            reader.forget("cy").await?;
            for name in ["cy", "dee", "flo"] {
                assert!(!place.has_key_of(&reader, name).await);
                let is_held = backup.has_key_of(&reader, name).await;
                assert!(!(is_held && is_final(&reader, name).await), "{name} {kind:?} at {step}");
            }
            // RST-3, wherever the backup fell among the erasure's steps.
            assert_eq!(backup.tenant(&data).await?.read(ADA).await?, [ADA]);
            assert!(
                !backup.has_key_of(&reader, "dee").await
                    && !backup.has_key_of(&reader, "flo").await
            );
        }
    }
    Ok(())
}

/// The ring is called by itself, as by a backup that opened the tenant before the erasure began.
#[tokio::test]
async fn key_9_a_first_backup_counts_at_any_step_of_an_erasure() -> Tested {
    for step in 0.. {
        let (data, place, slow) = (MemoryStore::new(), Place::new(Kind::File), Faults::new());
        let tenant = place.builder(&data, &slow).open_or_create().await?.tenant("default").await?;
        tenant.write(ADA, ADA).await?;
        let ring =
            SlotRing::with_roots(place.slots(&Faults::new()), Arc::new(place.keys.roots.clone()));
        let register = StoreRegister::new(Arc::new(place.keys.register.clone()));
        let mut file = Cursor::new(Vec::new());
        let backup = ring.back_up(&register, &mut file, Timestamp::UNIX_EPOCH);
        let Some((receipt, backup)) = interleaved(&slow, step, tenant.forget(ADA), backup).await
        else {
            assert!(step > 10);
            break;
        };
        backup?;
        let is_held = restored(file.get_ref(), &place).await?.has_key_of(&tenant, ADA).await;
        assert!(!(is_held && receipt?.unverified().is_final), "at {step}");
    }
    Ok(())
}

#[tokio::test]
async fn key_9_rotations_that_race_lose_no_key() -> Tested {
    for kind in KINDS {
        for step in 0.. {
            let ((data, place), slow) = (three_people(kind).await, Faults::new());
            let ((one, _), (two, _)) =
                (place.open(&data, &slow).await?, place.open(&data, &Faults::new()).await?);
            let twice = async { rotate_root(&two).await.and(rotate_root(&two).await) };
            let Some((_, won)) = interleaved(&slow, step, rotate_root(&one), twice).await else {
                assert!(step > 20);
                break;
            };
            won?;
            let tenant = place.tenant(&data).await?;
            assert_eq!([tenant.read(ADA).await?, tenant.read(BOB).await?], [[ADA], [BOB]]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn key_9_no_root_is_retired_while_only_an_old_backup_has_a_live_key() -> Tested {
    let (data, place) = three_people(Kind::File).await;
    let (log, tenant) = place.open(&data, &Faults::new()).await?;
    let (ada, keys) = (tenant.pseudonym(&subject(ADA)), place.live_keys().await);
    place.keys.slots.lose(keys.iter().find(|key| key.scope == ada).unwrap());
    assert_eq!(rotate_root(&log).await, Err(Error::KeyMissing { scope: ada }));
    assert_eq!(place.keys.roots.numbers(), [1]);
    tenant.forget(ADA).await?;
    Ok(rotate_root(&log).await.map(drop)?)
}

#[tokio::test]
async fn key_9_a_backup_with_any_byte_changed_or_cut_off_is_refused() -> Tested {
    use shredlog_keyring::Roots;
    let (data, place) = three_people(Kind::File).await;
    let backup = back_up_keys(&place.open(&data, &Faults::new()).await?.0).await?;
    let root = place.keys.roots.get(1).await?.unwrap();
    let is_sound = |bytes: &[u8]| Header::verify(&mut Cursor::new(bytes), &root).is_ok();
    assert!(is_sound(&backup) && !is_sound(&[&backup[..], &[0]].concat()));
    assert!(!holds(&backup, root.expose()) && !holds(&backup, "request 17"));
    for at in 0..backup.len() {
        let mut changed = backup.clone();
        changed[at] ^= 1;
        assert!(!is_sound(&changed) && !is_sound(&backup[..at]), "at {at}");
    }
    assert_eq!(kind(restored(&backup[..backup.len() - 1], &place).await), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn a_restore_that_crashes_at_any_step_opens_nothing_and_is_resumed() -> Tested {
    let (data, place) = three_people(Kind::File).await;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, back_up_keys(&place.open(&data, &Faults::new()).await?.0).await?)?;
    for step in 0.. {
        let (mut new, faults) = (Place::new(Kind::Stored), Faults::new());
        new.keys.roots = place.keys.roots.copy();
        faults.crash_after(step, Fault::ReplyLost);
        if new.builder(&MemoryStore::new(), &faults).restore_keys(&file).await.is_ok() {
            assert!(step > 10);
            break;
        }
        if new.beside(&data).open().await.is_err() {
            new.beside(&data).restore_keys(&file).await?;
        }
        let tenant = new.tenant(&data).await?;
        assert_eq!([tenant.read(ADA).await?, tenant.read(BOB).await?], [[ADA], [BOB]]);
    }
    Ok(())
}

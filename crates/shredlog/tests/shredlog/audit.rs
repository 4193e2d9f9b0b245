//! Checkpoints and proofs.

mod doctor;
mod drill;

use crate::support::*;
use sha2::{Digest, Sha256};
use shredlog::audit::{Checkpoint, Contradiction, Proof};
use shredlog::testing::{Fault, Sandbox};
use shredlog::{Error, ErrorKind, Expect, Tenant};
use shredlog_journal::Record;
use shredlog_store::FeedEntry;

async fn fill(tenant: &Tenant, name: &str, records: usize) {
    tenant.main(name).append(Expect::Any, vec!["x"; records]).await.unwrap();
}

async fn fork(sandbox: &Sandbox) -> Sandbox {
    Sandbox::over(sandbox.data.copy(), sandbox.keys.clone()).await
}

async fn against(sandbox: &Sandbox, checkpoint: &Checkpoint) -> Option<Contradiction> {
    let audit = sandbox.tenant.auditor().verify(Some(checkpoint)).await.unwrap();
    assert!(audit.chains.is_intact(), "no chain can show this");
    audit.contradiction
}

/// The rows of the tree, and the last checkpoint.
fn tree_rows(sandbox: &Sandbox) -> Vec<(shredlog_store::Key, shredlog_store::Bytes)> {
    let rows = sandbox.data.tamper(sandbox.tenant.name(), |rows, _| rows.clone());
    rows.into_iter().filter(|(key, _)| matches!(key[0], b'n' | b'o')).collect()
}

/// The Merkle Tree Hash, as RFC 6962 defines it in section 2.1.
fn tree_hash(leaves: &[[u8; 32]]) -> [u8; 32] {
    let input = match leaves {
        [] => Vec::new(),
        [leaf] => [&[0][..], leaf].concat(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            [&[1][..], &tree_hash(left), &tree_hash(right)].concat()
        }
    };
    Sha256::digest(input).into()
}

#[tokio::test]
async fn aud_1_a_checkpoint_is_the_rfc_6962_root_in_a_note_that_other_tools_check() -> Tested {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let sandbox = Sandbox::new().await;
    for added in [0, 1, 1, 5, 249, 1, 255, 5000, 1, 119, 256] {
        if added > 0 {
            fill(&sandbox.tenant, ADA, added).await;
        }
        let checkpoint = sandbox.tenant.checkpoint().await?;
        let hash = |it: Vec<u8>| {
            *Record::parse(FeedEntry { position: 1, value: it.into() }).unwrap().hash()
        };
        let leaves: Vec<_> = stored_feed(&sandbox).into_iter().map(hash).collect();
        let (origin, root) = (checkpoint.origin(), BASE64_STANDARD.encode(tree_hash(&leaves)));
        let note = checkpoint.to_string();
        assert!(note.starts_with(&format!("{origin}\n{}\n{root}\n\n— {origin} ", leaves.len())));

        let key = checkpoint.verifier_key(&sandbox.tenant.public_key());
        let known = vec![Box::new(signed_note::StandardVerifier::new(&key)?) as _];
        signed_note::Note::from_bytes(note.as_bytes())?
            .verify(&signed_note::VerifierList::new(known))?;
        assert_eq!(against(&sandbox, &checkpoint).await, None);
    }
    Ok(())
}

#[tokio::test]
async fn aud_1_a_cut_off_end_a_rollback_and_a_rewritten_history_are_found() -> Tested {
    let sandbox = Sandbox::new().await;
    let rewritten = fork(&sandbox).await;
    fill(&sandbox.tenant, ADA, 510).await;
    let older = fork(&sandbox).await;
    fill(&sandbox.tenant, BOB, 2).await;
    let checkpoint = sandbox.tenant.checkpoint().await?;

    assert_eq!(
        against(&older, &checkpoint).await,
        Some(Contradiction::CutOff { covered: 512, found: 510 })
    );
    fill(&older.tenant, BOB, 9).await;
    assert_eq!(against(&older, &checkpoint).await, Some(Contradiction::Rewritten { covered: 512 }));

    // With the true tree's rows beside it, which hold the very root.
    fill(&rewritten.tenant, ADA, 512).await;
    let rows = tree_rows(&sandbox);
    rewritten.data.tamper(sandbox.tenant.name(), |stored, _| stored.extend(rows));
    assert_eq!(
        against(&rewritten, &checkpoint).await,
        Some(Contradiction::Rewritten { covered: 512 })
    );
    assert_eq!(kind(rewritten.tenant.checkpoint().await), ErrorKind::Integrity);
    assert_eq!(
        kind(rewritten.tenant.auditor().prove_record(1, &checkpoint).await),
        ErrorKind::Integrity
    );
    Ok(())
}

#[tokio::test]
async fn aud_1_a_checkpoint_holds_after_appends_an_erasure_and_reclaiming() -> Tested {
    let sandbox = two_people().await;
    let checkpoint = sandbox.tenant.checkpoint().await?;
    let proof = sandbox.tenant.auditor().prove_record(1, &checkpoint).await?;
    sandbox.tenant.forget(ADA).await?;
    sandbox.tenant.reclaim(dpo()).await?;
    sandbox.tenant.write(BOB, "b2").await?;
    let audit = sandbox.tenant.auditor().verify(Some(&checkpoint)).await?;
    assert_eq!((audit.is_intact(), audit.chains.absent), (true, 2));
    assert_eq!(sandbox.tenant.auditor().prove_record(1, &checkpoint).await?, proof);
    Ok(())
}

#[tokio::test]
async fn aud_1_no_changed_checkpoint_passes_and_a_witness_may_sign_too() -> Tested {
    let sandbox = two_people().await;
    let (note, key) = (sandbox.tenant.checkpoint().await?.to_string(), sandbox.tenant.public_key());
    let check = |note: &str| note.parse::<Checkpoint>()?.check(&key);
    for (at, old) in note.char_indices() {
        let mut changed = note.clone();
        changed.replace_range(at..at + old.len_utf8(), if old == '1' { "2" } else { "1" });
        assert!(check(&changed).is_err(), "{changed}");
    }
    check(&format!("{note}— witness.example AAAAAAAAAAA=\n"))?;
    check(note.replace('\n', "\r\n").trim_end())?;
    let foreign = sandbox.log.tenant("other").await?.checkpoint().await?;
    assert_eq!(against(&sandbox, &foreign).await, Some(Contradiction::BadSignature));
    Ok(())
}

#[tokio::test]
async fn aud_1_checkpoints_and_proofs_read_little_of_a_long_feed() -> Tested {
    let sandbox = Sandbox::new().await;
    for _ in 0..8 {
        fill(&sandbox.tenant, ADA, 8000).await;
    }
    let first = sandbox.tenant.checkpoint().await?;
    fill(&sandbox.tenant, ADA, 300).await;
    let mut reads = sandbox.data_faults.count("feed");
    let mut check_cost = || {
        let before = std::mem::replace(&mut reads, sandbox.data_faults.count("feed"));
        assert!(reads - before <= 16, "{} reads, of a feed of 63 pages", reads - before);
    };
    let second = sandbox.tenant.checkpoint().await?;
    check_cost();
    sandbox.tenant.auditor().prove_record(777, &second).await?;
    check_cost();
    sandbox.tenant.auditor().prove_consistency(&first, &second).await?;
    check_cost();
    Ok(())
}

#[tokio::test]
async fn aud_1_a_broken_or_contradicting_history_is_not_signed() -> Tested {
    let sandbox = Sandbox::new().await;
    fill(&sandbox.tenant, ADA, 5000).await;
    let rival = fork(&sandbox).await;
    fill(&rival.tenant, ADA, 4).await;
    fill(&sandbox.tenant, ADA, 2).await;
    sandbox.tenant.checkpoint().await?;
    fill(&sandbox.tenant, ADA, 2).await;
    let rivals = stored_feed(&rival);

    for case in ["changed", "unchained", "replaced", "cut off", "note"] {
        let copy = fork(&sandbox).await;
        match case {
            "changed" => damage(&copy, 5004, |record| *record.last_mut().unwrap() ^= 1),
            "unchained" => (5003..=5004)
                .for_each(|at| damage(&copy, at, |it| it.clone_from(&rivals[at as usize - 1]))),
            "replaced" => (5001..=5004)
                .for_each(|at| damage(&copy, at, |it| it.clone_from(&rivals[at as usize - 1]))),
            "cut off" => {
                copy.data.tamper(copy.tenant.name(), |_, feed| feed.retain(|at, _| *at <= 5000))
            }
            _ => copy
                .data
                .tamper(copy.tenant.name(), |rows, _| _ = rows.insert("o".into(), "?".into())),
        }
        let rows = tree_rows(&copy);
        assert_eq!(kind(copy.tenant.checkpoint().await), ErrorKind::Integrity, "{case}");
        assert!(tree_rows(&copy) == rows);
        assert_eq!(copy.tenant.full_checkpoint().await.is_ok(), case == "note", "{case}");
    }

    damage(&sandbox, 7, |record| *record.last_mut().unwrap() ^= 1);
    assert!(matches!(sandbox.tenant.full_checkpoint().await, Err(Error::Damaged(_))));
    Ok(())
}

#[tokio::test]
async fn aud_1_damaged_rows_of_the_tree_change_no_checkpoint_and_no_proof() -> Tested {
    let sandbox = Sandbox::new().await;
    fill(&sandbox.tenant, ADA, 5000).await;
    let first = sandbox.tenant.checkpoint().await?;
    fill(&sandbox.tenant, BOB, 3).await;
    let expected = fork(&sandbox).await.tenant.checkpoint().await?;
    let wrong = tree_rows(&sandbox).into_iter().filter(|(key, _)| key[0] == b'n');
    let wrong: Vec<_> = wrong.map(|(key, _)| (key, vec![1; 33].into())).collect();
    sandbox.data.tamper(sandbox.tenant.name(), |rows, _| rows.extend(wrong));

    let (auditor, key) = (sandbox.tenant.auditor(), sandbox.tenant.public_key());
    assert_eq!(sandbox.tenant.checkpoint().await?, expected);
    auditor.prove_record(3, &expected).await?.check(&key)?;
    auditor.prove_consistency(&first, &expected).await?.check(&first, &key)?;
    Ok(())
}

#[tokio::test]
async fn aud_1_a_copy_is_not_written_to_and_a_read_only_store_still_gets_a_checkpoint() -> Tested {
    let sandbox = two_people().await;
    let backup = sandbox.data.copy();
    sandbox.data_faults.fail_next("commit", Fault::Refused);
    let checkpoint = sandbox.tenant.checkpoint().await?;
    assert!(tree_rows(&sandbox).is_empty());

    sandbox.tenant.forget(ADA).await?;
    let copy = Sandbox::over(backup, sandbox.keys).await;
    let stored = dump(&copy.data, &copy.tenant);
    assert_eq!(copy.tenant.checkpoint().await, Err(Error::NotReconciled));
    assert_eq!(against(&copy, &checkpoint).await, None);
    copy.tenant.auditor().prove_record(2, &checkpoint).await?;
    assert!(dump(&copy.data, &copy.tenant) == stored);
    Ok(())
}

#[tokio::test]
async fn aud_2_records_and_pairs_of_checkpoints_are_proved_and_checked_from_text() -> Tested {
    let sandbox = Sandbox::new().await;
    let (auditor, key) = (sandbox.tenant.auditor(), sandbox.tenant.public_key());
    let mut checkpoints = vec![sandbox.tenant.checkpoint().await?];
    for added in [1, 1, 1, 4, 249, 1, 300, 467] {
        fill(&sandbox.tenant, ADA, added).await;
        checkpoints.push(sandbox.tenant.checkpoint().await?);
    }
    for (index, later) in checkpoints.iter().enumerate() {
        for position in (1..=later.size()).filter(|at| at % 97 < 3 || *at == later.size()) {
            let text = auditor.prove_record(position, later).await?.to_string();
            let Proof::Inclusion(proof) = text.parse()? else { panic!("{text}") };
            let proven = proof.check(&key)?;
            assert_eq!((proven.position, proven.seq), (position, position));
        }
        for outside in [0, later.size() + 1] {
            assert_eq!(kind(auditor.prove_record(outside, later).await), ErrorKind::NotFound);
        }
        for earlier in &checkpoints[..=index] {
            let text = auditor.prove_consistency(earlier, later).await?.to_string();
            let Proof::Consistency(proof) = text.parse()? else { panic!("{text}") };
            for kept in &checkpoints {
                assert_eq!(proof.check(kept, &key).is_ok(), kept == earlier);
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn aud_2_no_changed_proof_passes_and_none_joins_two_histories() -> Tested {
    let sandbox = two_people().await;
    let (rival, key) = (fork(&sandbox).await, sandbox.tenant.public_key());
    fill(&sandbox.tenant, ADA, 2).await;
    fill(&rival.tenant, ADA, 2).await;
    let (earlier, rivals) = (sandbox.tenant.checkpoint().await?, rival.tenant.checkpoint().await?);
    fill(&sandbox.tenant, ADA, 6).await;
    let (later, auditor) = (sandbox.tenant.checkpoint().await?, sandbox.tenant.auditor());

    let consistency = auditor.prove_consistency(&earlier, &later).await?;
    assert_eq!(kind(consistency.check(&rivals, &key)), ErrorKind::Integrity);
    assert_eq!(kind(auditor.prove_consistency(&rivals, &later).await), ErrorKind::Integrity);
    assert_eq!(kind(auditor.prove_consistency(&later, &earlier).await), ErrorKind::Invalid);

    let check = |text: &str, key| match text.parse()? {
        Proof::Inclusion(proof) => proof.check(key).map(drop),
        Proof::Consistency(proof) => proof.check(&earlier, key),
        _ => unreachable!(),
    };
    let stranger = Sandbox::new().await.tenant.public_key();
    for text in [consistency.to_string(), auditor.prove_record(4, &later).await?.to_string()] {
        assert!(check(&text, &key).is_ok() && check(&text, &stranger).is_err());
        for (at, old) in text.char_indices() {
            let mut changed = text.clone();
            changed.replace_range(at..at + old.len_utf8(), if old == '1' { "2" } else { "1" });
            assert!(check(&changed, &key).is_err(), "{changed}");
        }
    }
    Ok(())
}

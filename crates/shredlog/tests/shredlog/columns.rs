//! REC-10: values that the caller stores.

use crate::support::*;
use shredlog::ErrorKind;
use shredlog::testing::Sandbox;

#[tokio::test]
async fn rec_10_a_value_opens_only_under_its_scope_and_its_context() -> Tested {
    let sandbox = Sandbox::new().await;
    let sealed = sandbox.tenant.columns().seal(&subject(ADA), "users/1/phone", "555").await?;
    let columns = sandbox.reopen().await.tenant.columns();
    assert_eq!(columns.open(&subject(ADA), "users/1/phone", &sealed).await?, b"555");
    for (name, context) in [(ADA, "users/2/phone"), (BOB, "users/1/phone")] {
        assert_eq!(
            kind(columns.open(&subject(name), context, &sealed).await),
            ErrorKind::Integrity
        );
    }
    Ok(())
}

#[tokio::test]
async fn rec_10_a_batch_answers_for_each_value_and_heeds_the_fence() -> Tested {
    let sandbox = Sandbox::new().await;
    let (columns, [ada, bob]) = (sandbox.tenant.columns(), [ADA, BOB].map(subject));
    let cells = [(&ada, &b"1"[..], &b"a"[..]), (&bob, b"2", b"b")];
    let sealed: Vec<_> = columns.seal_all(&cells).await?.into_iter().collect::<Result<_, _>>()?;
    sandbox.reopen().await.tenant.forget(ADA).await?;

    let stored =
        [(&ada, &b"1"[..], &sealed[0][..]), (&bob, b"2", &sealed[1]), (&bob, b"2", b"junk")];
    let opened = columns.open_all(&stored).await?.into_iter().map(|it| it.map_err(|e| e.kind()));
    assert!(opened.eq([Err(ErrorKind::Erased), Ok(b"b".to_vec()), Err(ErrorKind::Integrity)]));
    let again = columns.seal_all(&cells).await?.into_iter().map(|it| it.err().map(|e| e.kind()));
    assert!(again.eq([Some(ErrorKind::Erased), None]));
    Ok(())
}

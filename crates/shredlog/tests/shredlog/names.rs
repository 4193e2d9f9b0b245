//! Tenants and names.

use crate::support::*;
use shredlog::testing::Sandbox;
use shredlog::{CaseVariants, Error, ErrorKind, Expect, Scope};

#[tokio::test]
async fn ten_2_another_tenant_finds_nothing_and_counts_nothing() -> Tested {
    let sandbox = two_people().await;
    let other = sandbox.log.tenant("other").await?;
    assert!(other.read(ADA).await?.is_empty());
    assert!(other.scopes().next_page().await?.is_empty());
    assert!(other.feed().next_page().await?.is_empty());
    assert_eq!(other.verify().await?.records, 0);
    assert_eq!(kind(other.forget(ADA).await), ErrorKind::NotFound);

    let sealed = sandbox.tenant.columns().seal(&subject(ADA), "phone", "555").await?;
    assert_eq!(
        kind(other.columns().open(&subject(ADA), "phone", sealed).await),
        ErrorKind::Integrity
    );
    let batch = other.batch().append(&sandbox.tenant.main(ADA), Expect::Any, ["a3"]);
    assert_eq!(kind(batch.commit().await), ErrorKind::Invalid);
    Ok(())
}

#[tokio::test]
async fn ten_3_two_deployments_on_one_key_service_share_no_key() -> Tested {
    let one = two_people().await;
    let other = Sandbox::over(Default::default(), one.keys.clone()).await;
    other.tenant.write(ADA, "a1").await?;
    assert_ne!(one.tenant.pseudonym(&subject(ADA)), other.tenant.pseudonym(&subject(ADA)));
    one.tenant.forget(ADA).await?;
    assert_eq!(other.reopen().await.tenant.read(ADA).await?, ["a1"]);
    Ok(())
}

#[tokio::test]
async fn ten_4_no_two_pairs_of_scope_and_stream_meet() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    let pairs =
        [("a/b", "c"), ("a", "b/c"), ("a", "../a"), ("a\0b", "c"), ("a", "b\0c"), ("a?", "#")];
    for (owner, name) in pairs {
        tenant.raw_stream(&subject(owner), name).append(Expect::New, ["first"]).await?;
    }
    assert_eq!(tenant.verify().await?.streams, pairs.len() as u64);
    Ok(())
}

#[tokio::test]
async fn ten_6_space_normal_form_and_quotes_make_no_other_name() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    tenant.write(" Zoe\u{308}\t", "one").await?;
    assert_eq!(tenant.read("Zo\u{eb}").await?, ["one"]);
    tenant.raw_stream(&Scope::subject(42)?, "main").append(Expect::New, ["two"]).await?;
    assert_eq!(tenant.read("42").await?, ["two"]);
    Ok(())
}

#[tokio::test]
async fn ten_6_erasure_stops_at_a_case_variant_until_it_is_told() -> Tested {
    const SHOUTED: &str = "ADA@example.org";
    for (choice, left) in [(CaseVariants::Include, ERASED), (CaseVariants::Ignore, "loud")] {
        let tenant = two_people().await.tenant;
        tenant.write(SHOUTED, "loud").await?;
        assert_eq!(tenant.forget(ADA).await, Err(Error::CaseVariants { count: 1 }));
        assert_eq!(tenant.read(ADA).await?, ["a1", "a2"]);

        tenant.erasure([subject(ADA)], dpo(), "asked").case_variants(choice).run().await?;
        assert_eq!(tenant.read(ADA).await?, [ERASED, ERASED]);
        assert_eq!(tenant.read(SHOUTED).await?, [left]);
    }
    Ok(())
}

#[tokio::test]
async fn ten_6_a_name_in_the_wrong_case_is_not_fenced_in_place_of_the_person() -> Tested {
    let tenant = two_people().await.tenant;
    let erasure = tenant.erasure([subject("Ada@Example.org")], dpo(), "asked").unknown(true);
    assert_eq!(erasure.run().await.unwrap_err(), Error::CaseVariants { count: 1 });
    Ok(())
}

#[tokio::test]
async fn env_6_no_debug_output_or_error_holds_a_name_or_a_payload() -> Tested {
    let sandbox = Sandbox::new().await;
    let (tenant, ada) = (&sandbox.tenant, subject(ADA));
    let stream = tenant.raw_stream(&ada, "diary-of-ada");
    stream.append(Expect::New, ["a private note"]).await?;
    let records = stream.read().to_vec().await?;
    let erasure = tenant.erasure([ada.clone()], dpo(), "asked");
    let mut shown = format!(
        "{sandbox:?} {stream:?} {records:?} {:?} {:?} {:?} {erasure:?} {:?}",
        records[0].data,
        tenant.scope(&ada).await?,
        tenant.streams(&ada).await?,
        erasure.plan().await?,
    );
    let conflict = stream.append(Expect::New, ["a private note"]).await.unwrap_err();
    erasure.run().await?;
    let erased = stream.append(Expect::Any, ["a private note"]).await.unwrap_err();
    shown += &format!("{conflict} {conflict:?} {erased} {erased:?}");
    assert!(![ADA, "diary", "private"].iter().any(|secret| shown.contains(secret)), "{shown}");
    Ok(())
}

#[tokio::test]
async fn ten_6_a_name_with_an_invisible_character_is_a_variant_too() -> Tested {
    let tenant = two_people().await.tenant;
    tenant.write(&format!("{ADA} \u{200b}"), "pasted").await?;
    assert_eq!(tenant.forget(ADA).await, Err(Error::CaseVariants { count: 1 }));
    Ok(())
}

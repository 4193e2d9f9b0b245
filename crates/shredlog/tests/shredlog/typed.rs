//! Events as Rust types.

use crate::support::*;
use serde::{Deserialize, Serialize};
use shredlog::testing::Sandbox;
use shredlog::{ErrorKind, Event, Expect, Marks, Personal};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Event)]
#[shredlog(name = "Account", version = 2)]
enum Account {
    Deposited(u64),
    Sent {
        cents: u64,
        to: String,
        #[shredlog(subject = to)]
        payee: Personal<String>,
    },
    Shared(Vec<Holder>, BTreeMap<String, Holder>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Event)]
struct Holder {
    id: u64,
    #[shredlog(subject = id)]
    age: Personal<u8>,
    #[shredlog(subject = id)]
    phones: Personal<Vec<String>>,
    #[shredlog(subject = id)]
    address: Option<Personal<BTreeMap<String, String>>>,
}

fn holder(id: u64) -> Holder {
    let address = BTreeMap::from([("town".into(), "Ely".into())]);
    Holder { id, age: 41.into(), phones: vec!["555".into()].into(), address: Some(address.into()) }
}

fn sent() -> Account {
    Account::Sent { cents: 500, to: "7".into(), payee: "Bob Baker".into() }
}

#[tokio::test]
async fn rec_9_an_erased_party_reads_as_erased_in_a_strict_read_whatever_its_type() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    let account = tenant.stream::<Account>(&subject(ADA), "account");
    let shared = Account::Shared(vec![holder(7), holder(8)], [("x".into(), holder(7))].into());
    let events = [Account::Deposited(900), sent(), shared];
    account.append(Expect::New, events.clone()).await?;
    let records = account.read().to_vec().await?;
    assert!(records.iter().map(|record| &record.data).eq(&events));
    assert_eq!((&*records[0].type_name, records[0].type_version), ("Account", 2));

    tenant.forget("7").await?;
    let records = account.read().to_vec().await?;
    let Account::Sent { cents: 500, payee: Personal::Erased(_), .. } = records[1].data else {
        panic!()
    };
    let Account::Shared(list, map) = &records[2].data else { panic!() };
    for Holder { age, phones, address, .. } in [&list[0], &map["x"]] {
        assert!(age.is_erased() && phones.is_erased() && address.as_ref().unwrap().is_erased());
    }
    assert_eq!(list[1], holder(8));
    assert_eq!(
        kind(account.append(Expect::Any, [records[1].data.clone()]).await),
        ErrorKind::Invalid
    );
    Ok(())
}

#[tokio::test]
async fn rec_9_a_fold_can_start_at_the_current_revision() -> Tested {
    let (tenant, ada) = (Sandbox::new().await.tenant, subject(ADA));
    let account = tenant.stream::<Account>(&ada, "account");
    account.append(Expect::New, [Account::Deposited(900)]).await?;
    tenant.forget(ADA).await?;
    tenant.allow(&ada, dpo(), "came back").await?;
    account.append(Expect::Version(1), [Account::Deposited(5), Account::Deposited(6)]).await?;

    let add = |sum, event| if let Account::Deposited(cents) = event { sum + cents } else { sum };
    assert_eq!(kind(account.read().fold(0, add).await), ErrorKind::Erased);
    assert_eq!(account.read().current_revision().fold(0, add).await?, 11);
    Ok(())
}

#[tokio::test]
async fn rec_4_the_derive_and_a_path_give_the_same_result() -> Tested {
    let (tenant, ada) = (Sandbox::new().await.tenant, subject(ADA));
    tenant.stream::<Account>(&ada, "main").append(Expect::New, [sent()]).await?;
    let by_path = tenant.main(ADA).marks(Marks::new().field("$.Sent.payee", "$.Sent.to")?);
    by_path.append(Expect::Any, [serde_json::to_string(&sent())?]).await?;
    tenant.forget("7").await?;
    let read = tenant.read(ADA).await?;
    assert!(read[0] == read[1] && read[0].contains("$erased") && !read[0].contains("Baker"));
    Ok(())
}

#[tokio::test]
async fn rec_9_another_type_or_a_newer_version_is_refused() -> Tested {
    #[derive(Debug, Serialize, Deserialize, Event)]
    #[shredlog(name = "Account")]
    enum Older {
        Deposited(u64),
    }
    let (tenant, ada) = (Sandbox::new().await.tenant, subject(ADA));
    tenant.stream(&ada, "main").append(Expect::New, [Older::Deposited(1)]).await?;
    tenant.stream(&ada, "main").append(Expect::Any, [Account::Deposited(2)]).await?;
    assert_eq!(tenant.stream::<Account>(&ada, "main").read().to_vec().await?.len(), 2);
    assert_eq!(
        kind(tenant.stream::<Older>(&ada, "main").read().to_vec().await),
        ErrorKind::Invalid
    );
    assert_eq!(kind(tenant.stream::<Holder>(&ada, "main").read().next().await), ErrorKind::Invalid);
    Ok(())
}

#[tokio::test]
async fn rec_5_a_personal_value_that_no_scope_claims_refuses_the_write() -> Tested {
    #[derive(Serialize, Deserialize)]
    struct NoEvent(Personal<String>);
    #[derive(Serialize, Deserialize, Event)]
    struct Outer {
        inner: NoEvent,
    }
    let stream = Sandbox::new().await.tenant.stream::<Outer>(&subject(ADA), "main");
    let appended = stream.append(Expect::New, [Outer { inner: NoEvent("Bob Baker".into()) }]).await;
    assert!(appended.unwrap_err().to_string().contains("has no scope"));
    Ok(())
}

#[tokio::test]
async fn env_6_a_failure_to_serialise_and_debug_output_hold_none_of_the_data() -> Tested {
    fn fail<S: serde::Serializer>(text: &str, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(text))
    }
    #[derive(Serialize, Deserialize, Event)]
    struct Broken(#[serde(serialize_with = "fail")] String);
    let stream = Sandbox::new().await.tenant.stream::<Broken>(&subject(ADA), "main");
    let error = stream.append(Expect::New, [Broken("Bob Baker".into())]).await.unwrap_err();
    assert!(!format!("{error} {error:?} {:?}", sent()).contains("Baker"));
    Ok(())
}

//! The walks that reclaiming and the drill use.

use shredlog::{Actor, Error, ErrorKind, Expect, Scope, TenantName};
use shredlog_erasure::{Erase, allow};
use shredlog_fence::KeyService;
use shredlog_rings::StoreRegister;
use shredlog_scopes::derived::state_row;
use shredlog_scopes::{Deployment, Scopes};
use shredlog_state::{Examined, Inbox, Items, Sort, Values, envelopes, reclaim};
use shredlog_testkit::{MemoryStore, memory_ring};
use std::sync::Arc;

type Tested = Result<(), Box<dyn std::error::Error>>;

const SIZE: usize = 10_000;

/// Ada and Bob each have a value, an item and a message. Ada is erased.
async fn ada_erased() -> Result<(Scopes, MemoryStore, [Scope; 2]), Error> {
    let (data, register) = (MemoryStore::new(), StoreRegister::new(Arc::new(MemoryStore::new())));
    let keys = KeyService::new(Arc::new(memory_ring()), Arc::new(register));
    let deployment = Deployment::open_or_create(Arc::new(data.clone()), keys, Default::default());
    let scopes = deployment.await?.open_or_create_tenant(&TenantName::new("shop")?).await?;
    let people = [Scope::subject("ada")?, Scope::subject("bob")?];
    for person in &people {
        Values::new(&scopes, person).put("k", Expect::New, [1; SIZE]).await?;
        Items::new(&scopes).put(person, [2; SIZE]).about(person).commit().await?;
        Inbox::new(&scopes).receive("s", person, "c", [3; SIZE]).about(person).commit().await?;
    }
    Erase::new(&scopes, [people[0].clone()], Actor::asserted("dpo"), "request 17").run().await?;
    Ok((scopes, data, people))
}

async fn examine(scopes: &Scopes) -> Result<Vec<Examined>, Error> {
    let (mut walk, mut all) = (envelopes(scopes), Vec::new());
    while let page @ [_, ..] = &walk.next_page().await?[..] {
        all.extend_from_slice(page);
    }
    Ok(all)
}

fn failures(examined: &[Examined]) -> Vec<ErrorKind> {
    examined.iter().filter_map(|it| Some(it.opened.as_ref().err()?.kind())).collect()
}

#[tokio::test]
async fn era_11_what_is_reclaimed_still_reads_as_erased() -> Tested {
    let (scopes, data, [ada, _]) = ada_erased().await?;
    allow(&scopes, &ada, Actor::asserted("dpo"), "came back").await?;
    let values = Values::new(&scopes, &ada);
    values.put("new", Expect::New, "second life").await?;
    let stored = || {
        data.tamper(scopes.tenant_name(), |rows, _| {
            rows.values().map(|it| it.len() as u64).sum::<u64>()
        })
    };
    let before = stored();
    let reclaimed = reclaim(&scopes).await?;
    assert_eq!((reclaimed.count, reclaimed.bytes), (4, before - stored()));
    assert!(reclaimed.bytes > 3 * SIZE as u64);
    assert_eq!(reclaim(&scopes).await?, Default::default());

    let examined = examine(&scopes).await?;
    assert_eq!((examined.len(), failures(&examined)), (9, vec![ErrorKind::Erased; 4]));
    assert!(examined.iter().all(|it| it.envelope.is_some() == it.opened.is_ok()));
    assert!(matches!(values.get("k").await, Err(Error::Erased(it)) if it.reason == "request 17"));
    assert!(matches!(Items::new(&scopes).get(&ada).await, Err(Error::Erased(_))));
    assert_eq!(values.put("k", Expect::New, "again").await?, 2);
    Ok(())
}

#[tokio::test]
async fn era_11_a_row_that_only_claims_an_erasure_is_not_believed() -> Tested {
    let (scopes, data, people) = ada_erased().await?;
    let [ada, bob] = people.each_ref().map(|person| scopes.name(person).id());
    let own = data.tamper(scopes.tenant_name(), |rows, _| {
        rows.insert(state_row(bob), rows[&state_row(ada)].clone()).unwrap()
    });
    assert_eq!(reclaim(&scopes).await?.count, 4);
    data.tamper(scopes.tenant_name(), |rows, _| rows.insert(state_row(bob), own));
    let values = Values::new(&scopes, &people[1]);
    assert_eq!(values.get("k").await?.unwrap().data.len(), SIZE);

    // Nor does a reclaimed row read as erased under a scope that is live.
    let examined = examine(&scopes).await?;
    let [from, to] = [ada, bob].map(|owner| {
        &examined.iter().find(|it| (it.sort, it.owner) == (Sort::Value, owner)).unwrap().key
    });
    data.tamper(scopes.tenant_name(), |rows, _| rows.insert(to.clone(), rows[from].clone()));
    assert_eq!(values.get("k").await.unwrap_err().kind(), ErrorKind::Integrity);
    Ok(())
}

#[tokio::test]
async fn aud_3_the_walk_goes_on_past_a_damaged_row_and_names_it() -> Tested {
    let (scopes, data, [_, bob]) = ada_erased().await?;
    let intact = examine(&scopes).await?.into_iter().find(|it| it.opened.is_ok()).unwrap();
    data.tamper(scopes.tenant_name(), |rows, _| rows.insert(intact.key.clone(), "\x01?".into()));
    let examined = examine(&scopes).await?;
    let damaged = |it: &&Examined| matches!(it.opened, Err(Error::Format(_)));
    let damaged: Vec<_> = examined.iter().filter(damaged).map(|it| (&it.key, it.owner)).collect();
    assert_eq!((examined.len(), damaged), (8, vec![(&intact.key, scopes.name(&bob).id())]));
    Ok(())
}

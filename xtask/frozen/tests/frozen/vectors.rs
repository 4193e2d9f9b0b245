//! The test vectors of docs/formats.md.

use anyhow::{Context, Result};
use shredlog::{Decision, Scope, Signed};
use shredlog_envelope::{Envelope, Fingerprint, KeyBlock, NamingKey, Place, ScopeKey, SecretKey};
use shredlog_journal::Record;
use shredlog_store::{FeedEntry, row};
use shredlog_tenancy::{Revision, TenantId};

const PAGE: &str = include_str!("../../../../docs/formats.md");

/// The text after `name =`, with the indented lines that continue it.
fn text(name: &str) -> String {
    let (_, vectors) = PAGE.split_once("## Test vectors").expect("the page has them");
    let (_, rest) = vectors.split_once(&format!("\n{name} =")).expect(name);
    let (first, rest) = rest.split_once('\n').expect("a whole line");
    let more = rest.lines().map_while(|line| line.strip_prefix("  "));
    [first.trim()].into_iter().chain(more).collect()
}

fn bytes(name: &str) -> Vec<u8> {
    hex::decode(text(name)).expect(name)
}

fn key(name: &str) -> SecretKey {
    SecretKey::from_slice(&bytes(name)).expect(name)
}

#[test]
fn rst_5_the_vectors_lead_from_a_root_and_a_name_to_a_payload() -> Result<()> {
    let (tenant, scope): (TenantId, Scope) = (text("tenant id").parse()?, text("scope").parse()?);
    let naming = NamingKey::new(&key("data key of scope 1"));
    let id = naming.scope_id(&scope);
    assert_eq!(id.to_string(), text("scope id"));

    let name = [&tenant.as_bytes()[..], id.as_bytes(), &[0, 0, 0, 1]].concat();
    let slots = key("root").derive("shredlog/v1/slots");
    let wrapping = slots.unwrap(&bytes("sealed wrapping key")[4..], &name).context("the slot")?;
    assert_eq!(wrapping.expose(), key("wrapping key").expose());

    let record =
        Record::parse_all([FeedEntry { position: 1, value: bytes("record").into() }])?.remove(0);
    record.check_hash()?;
    assert_eq!((record.header(), &record.hash()[..]), (&bytes("header")[..], &bytes("hash")[..]));
    assert_eq!((record.seq(), record.type_name(), record.type_version()), (1, "Note", 2));
    assert_eq!(record.time().to_string(), "2030-01-01T00:00:00Z");
    let stream: [u8; 12] = naming.mac("stream").with(id.as_bytes()).with("main").finish();
    assert_eq!(record.stream().as_bytes(), [&id.as_bytes()[8..16], &stream].concat());

    let wrapped = Envelope::parse(record.body())?.wrapped_key();
    let data_key = wrapping.unwrap(wrapped.as_bytes(), &name).context("the data key")?;
    assert_eq!(data_key.expose(), key("data key").expose());
    assert_eq!(row::encode(&Fingerprint::of(&data_key))[1..], bytes("fingerprint"));
    let key = ScopeKey::new(
        tenant,
        &KeyBlock { scope: id, revision: Revision::FIRST, wrapped },
        &data_key,
    );
    assert_eq!(key.cipher().open(Place::new("record", record.header()), record.body())?, b"hello");
    assert_eq!(key.addressing().with("hello").finish::<32>()[..], bytes("blob address"));
    Ok(())
}

#[test]
fn rst_5_the_vectors_decision_carries_its_signature() -> Result<()> {
    let decision = Signed::<Decision>::from_json(text("decision").as_bytes())?;
    assert_eq!(decision.verify(&text("public key").parse()?)?.scope.to_string(), text("scope id"));
    Ok(())
}

//! The envelope's layout, and what it is bound to.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog_envelope::*;
use shredlog_tenancy::{Revision, Scope, ScopeId, TenantId};
use std::collections::HashSet;

fn data_key() -> SecretKey {
    SecretKey::from_slice(&[0x5a; 32]).unwrap()
}

fn key_of(tenant: u8, scope: u8, data_key: &SecretKey) -> ScopeKey {
    let (scope, wrapped) = (ScopeId::from_bytes([scope; 24]), WrappedKey::new(vec![9, 9, 9]));
    let block = KeyBlock { scope, revision: Revision::FIRST, wrapped };
    ScopeKey::new(TenantId::from_bytes([tenant; 16]), &block, data_key)
}

fn key() -> ScopeKey {
    key_of(1, 2, &data_key())
}

fn here() -> Place<'static> {
    Place::new("record", b"here")
}

#[test]
fn env_1_the_layout_is_version_length_key_block_nonce_ciphertext_tag() {
    let sealed = key().cipher().seal(here(), b"hello");
    let (header, rest) = sealed.split_at(5 + 29);
    insta::assert_snapshot!(hex::encode(header), @"010000001d0202020202020202020202020202020202020202020202020103090909");
    assert_eq!(rest.len(), 24 + b"hello".len() + 16);
}

#[test]
fn env_2_every_envelope_draws_its_own_nonce() {
    let sealed: Vec<_> = (0..1000).map(|_| key().cipher().seal(here(), &[0; 16])).collect();
    // XAES-256-GCM derives the payload key from the first half of the nonce.
    let key_inputs: HashSet<_> = sealed.iter().map(|bytes| &bytes[34..46]).collect();
    let ciphertexts: HashSet<_> = sealed.iter().map(|bytes| &bytes[58..74]).collect();
    assert_eq!((key_inputs.len(), ciphertexts.len()), (1000, 1000));
}

#[test]
fn env_3_an_envelope_opens_only_where_it_was_sealed() {
    let sealed = key().cipher().seal(here(), b"hello");
    let moves = [
        (key_of(9, 2, &data_key()), here()),
        (key_of(1, 9, &SecretKey::random()), here()),
        (key(), Place::new("record", b"there")),
        (key(), Place::new("blob", b"here")),
        (key(), Place::new("recordh", b"ere")),
    ];
    for (key, place) in moves {
        assert_eq!(key.cipher().open(place, &sealed), Err(EnvelopeError::NotAuthentic));
    }
}

#[test]
fn env_3_no_bit_can_change_and_no_byte_can_go() {
    let (key, sealed) = (key(), key().cipher().seal(here(), b"hello"));
    for bit in 0..sealed.len() * 8 {
        let mut altered = sealed.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert!(key.cipher().open(here(), &altered).is_err(), "bit {bit}");
        assert!(key.cipher().open(here(), &sealed[..bit / 8]).is_err());
    }
}

#[test]
fn env_4_version_header_and_authentication_are_three_errors() {
    let open = |at: usize, byte: u8| {
        let mut sealed = key().cipher().seal(here(), b"hello");
        sealed[at] = byte;
        key().cipher().open(here(), &sealed).unwrap_err()
    };
    insta::assert_snapshot!(open(0, 2), @"the envelope has version 2 and this release reads version 1; this is no erasure, and a newer release may read it");
    assert_eq!(open(1, 0xff), EnvelopeError::UnreadableHeader);
    assert_eq!(open(33, 0), EnvelopeError::NotAuthentic);
    // ENV-1: the version is read first, whatever follows it.
    assert!(matches!(Envelope::parse(&[7]), Err(EnvelopeError::UnknownVersion { found: 7, .. })));
}

#[test]
fn env_4_an_envelope_too_short_for_its_nonce_and_tag_is_unreadable() {
    let sealed = key().cipher().seal(here(), b"");
    assert!(Envelope::parse(&sealed).is_ok());
    assert_eq!(
        Envelope::parse(&sealed[..sealed.len() - 1]).err(),
        Some(EnvelopeError::UnreadableHeader)
    );
}

#[test]
fn env_3_an_address_in_two_parts_is_the_joined_one() {
    let sealed = key().cipher().seal(Place::new("record", b"her").within(b"e"), b"hello");
    assert_eq!(key().cipher().open(here(), &sealed).unwrap(), b"hello");
}

#[test]
fn env_6_keys_are_zeroed_on_drop_and_hidden_in_debug_output() {
    fn zeroed_on_drop<T: zeroize::ZeroizeOnDrop>() {}
    zeroed_on_drop::<SecretKey>();
    zeroed_on_drop::<xaes_256_gcm::Xaes256Gcm>();

    let (key, naming) = (key(), NamingKey::new(&data_key()));
    let shown = format!("{:?}", (data_key(), key.fingerprint(), &naming, key.cipher(), here()));
    insta::assert_snapshot!(shown, @r#"(<key>, <fingerprint>, <naming key>, Cipher(ScopeKey { scope: ScopeId(020202020202020202020202020202020202020202020202), revision: Revision(1), .. }), Place { domain: "record", .. })"#);
}

#[test]
fn ten_4_no_two_names_share_a_pseudonym() {
    let naming = NamingKey::new(&data_key());
    let pair = |a: &str, b: &str| naming.mac("test").with(a).with(b).finish::<32>();
    assert_ne!(pair("a/b", "c"), pair("a", "b/c"));
    assert_ne!(pair("ab", "c"), pair("a", "bc"));

    let scopes = ["a:bc", "ab:c", "a:b/c", "a:b/../c", "a:b?", "a:b#", "a:b\0", "a:b", "a:B"];
    let ids: HashSet<_> = scopes.map(|scope| naming.scope_id(&scope.parse().unwrap())).into();
    assert_eq!(ids.len(), scopes.len());
}

#[test]
fn names_that_differ_only_by_case_share_the_folded_part() {
    let id = |name| NamingKey::new(&data_key()).scope_id(&Scope::subject(name).unwrap());
    assert_eq!(id("Ada").folded_part(), id("aDA").folded_part());
    assert_ne!(id("Ada").folded_part(), id("Bob").folded_part());
}

#[test]
fn a_wrapped_key_is_bound_to_its_context() {
    let (outer, inner) = (SecretKey::random(), SecretKey::random());
    let wrapped = outer.wrap(&inner, b"name");
    assert_eq!(wrapped.len(), SecretKey::WRAPPED_LEN);
    assert_eq!(outer.unwrap(&wrapped, b"name").unwrap().expose(), inner.expose());
    assert!(outer.unwrap(&wrapped, b"other").is_none());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn what_is_sealed_opens(payload: Vec<u8>, address: Vec<u8>) {
        let place = Place::new("record", &address);
        let sealed = key().cipher().seal(place, &payload);
        prop_assert_eq!(key().cipher().open(place, &sealed).unwrap(), payload);
    }

    #[test]
    fn arbitrary_bytes_never_open(len in 0..80u8, rest: Vec<u8>) {
        let bytes = [&[1, 0, 0, 0, len][..], &rest].concat();
        prop_assert!(key().cipher().open(here(), &bytes).is_err());
    }
}

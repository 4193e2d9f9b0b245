//! What names are accepted, and which of them are the same name.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog_tenancy::{InvalidName, Name, Scope, ScopeId, TenantName, fold_case};

#[test]
fn ten_1_a_tenant_name_refuses_separators_control_characters_and_emptiness() {
    for name in ["a/b", "a:b", "a\0b", "a\n", "\u{7f}", "a\u{85}b", ":system"] {
        assert_eq!(TenantName::new(name), Err(InvalidName::TenantCharacter), "{name:?}");
    }
    for name in ["", "  "] {
        assert_eq!(TenantName::new(name), Err(InvalidName::Empty("tenant name")));
    }
    assert!(matches!(TenantName::new(&"x".repeat(129)), Err(InvalidName::TooLong { .. })));
    assert_eq!(TenantName::new("Müller & Söhne").unwrap().as_str(), "Müller & Söhne");
}

#[test]
fn ten_6_names_are_trimmed_and_normalised_and_case_is_significant() {
    let subject = |name: &str| Scope::subject(name).unwrap();
    assert_eq!(subject(" Zoe\u{308}\u{a0}\t"), subject("Zo\u{eb}"));
    assert_eq!(Scope::subject(42).unwrap(), subject("42"));
    assert_ne!(subject("Ada"), subject("ada"));
    assert_eq!(fold_case("STRASSE ΟΔΟΣ É"), fold_case("Straße οδος e\u{301}"));
}

#[test]
fn a_scope_splits_at_its_first_colon() {
    let scope: Scope = "Case:urn:x:1".parse().unwrap();
    assert_eq!((scope.kind().as_str(), scope.name().as_str()), ("case", "urn:x:1"));
    assert_eq!("ada".parse::<Scope>(), Err(InvalidName::MissingKind));
    assert_eq!("a@b.org:x".parse::<Scope>(), Err(InvalidName::KindCharacter));
    assert_eq!("subject: ".parse::<Scope>(), Err(InvalidName::Empty("name")));
}

#[test]
fn env_6_debug_output_hides_a_name() {
    assert!(!format!("{:?}", Scope::subject("ada@example.org").unwrap()).contains("ada"));
}

#[test]
fn an_id_is_hex_in_json() {
    let json = serde_json::to_string(&ScopeId::TENANT).unwrap();
    assert_eq!(json, format!("\"{}1\"", "0".repeat(47)));
    assert_eq!(serde_json::from_str::<ScopeId>(&json).unwrap(), ScopeId::TENANT);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_printed_scope_parses_to_itself(name in "(?s).{1,40}") {
        prop_assume!(Name::new(&name).is_ok());
        let scope = Scope::subject(name).unwrap();
        prop_assert_eq!(scope.to_string().parse::<Scope>().unwrap(), scope);
    }
}

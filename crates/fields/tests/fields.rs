//! REC-4 and REC-5, with envelopes that are a party's number and the plaintext.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use shredlog_fields::{Cut, Error, Field, Marks, Opened, Tombstone, splice};
use shredlog_tenancy::{Scope, Timestamp};

fn tombstone() -> Tombstone {
    Tombstone { at: Timestamp::UNIX_EPOCH, reason: "r".into() }
}

fn layout(payload: &[u8], fields: Vec<Field>) -> Result<(Vec<u8>, Vec<Scope>), Error> {
    let (cut, mut layout) = (Cut::new(payload, fields)?, Vec::new());
    cut.write(payload, &mut layout, &mut |party, _, plain, out| {
        out.push(party as u8);
        out.extend(plain);
    });
    Ok((layout, cut.parties().to_vec()))
}

/// What reads back once `erased` is.
fn without(erased: &str, payload: &str, marks: &[&str]) -> Result<String, Error> {
    let marks: Marks = marks.iter().map(|mark| mark.parse()).collect::<Result<_, _>>()?;
    let (layout, parties) = layout(payload.as_bytes(), marks.find(payload.as_bytes())?)?;
    let spliced = splice::<Error>(&layout, &mut |_, sealed| {
        Ok(match parties[usize::from(sealed[0])].name().as_str() == erased {
            true => Opened::Erased(tombstone()),
            false => Opened::Plain(sealed[1..].to_vec()),
        })
    })?;
    Ok(String::from_utf8(spliced.bytes).unwrap().replace(&tombstone().placeholder(), "\"gone\""))
}

/// Any JSON, in which some objects have an `owner`.
fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<i32>().prop_map(Value::from),
        "[a\"\\\\é\n{]{0,4}".prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 40, 4, |inner| {
        let entries = prop::collection::btree_map("[k\"é]{0,2}", inner.clone(), 0..4);
        let object = (entries, prop::option::of("[abc]")).prop_map(|(mut entries, owner)| {
            entries.extend(owner.map(|owner| ("owner".into(), owner.into())));
            json!(entries)
        });
        prop_oneof![1 => prop::collection::vec(inner, 0..4).prop_map(Value::from), 2 => object]
    })
}

fn blank(value: &mut Value, owner: &str) {
    match value {
        _ if value["owner"] == owner => *value = "gone".into(),
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, owner)),
        Value::Object(entries) => entries.values_mut().for_each(|entry| blank(entry, owner)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn rec_4_nested_marks_splice_back_byte_for_byte_and_hide_exactly_their_owner(
        document in document(),
        is_pretty: bool,
    ) {
        let (mut document, marks) = (json!([document]), ["$..[?@.owner]=@.owner"]);
        let text = if is_pretty { format!(" {document:#}\n") } else { document.to_string() };
        prop_assert_eq!(&without("nobody", &text, &marks)?, &text);
        blank(&mut document, "a");
        prop_assert_eq!(without("a", &text, &marks)?.parse::<Value>()?, document);
    }

    /// Plain paths are followed without the JSONPath library, and must agree with it.
    #[test]
    fn a_plain_path_selects_what_its_filtered_twin_does(document in document()) {
        let text = json!({ "who": 1, "in": document }).to_string();
        let find = |path| Marks::new().field(path, "who")?.find(text.as_bytes());
        prop_assert_eq!(find("$.in[*].k[*]")?, find("$.in[?1==1].k[?1==1]")?);
        prop_assert_eq!(find("$.in[0]['é']")?, find("$.in[0:1]['é']")?);
        prop_assert_eq!(find("$.in[-1]")?, find("$.in[-1:]")?);
    }

    #[test]
    fn a_layout_that_is_cut_or_changed_never_panics(at in 0..90usize, byte: u8) {
        let payload = br#"{"a":{"owner":"a","b":{"owner":"b"}}}"#;
        let fields = Marks::new().field("$..[?@.owner]", "@.owner")?.find(payload)?;
        let mut layout = layout(payload, fields)?.0;
        let at = at % layout.len();
        let open = &mut |_: &[u8], sealed: &[u8]| Ok(Opened::Plain(sealed.get(1..).unwrap_or_default().to_vec()));
        prop_assert!(splice::<Error>(&layout[..at], open).is_err());
        layout[at] = byte;
        prop_assert!(splice::<Error>(&layout, open).map_or_else(|error| error.is_damage(), |_| true));
    }
}

#[test]
fn rec_4_a_value_with_two_owners_goes_with_either() {
    let (payload, marks) = (r#"{"v": 1.50, "a": "a", "b": "b"}"#, ["v=a", "v=b", "v=a"]);
    assert_eq!(without("nobody", payload, &marks).unwrap(), payload);
    for owner in ["a", "b"] {
        assert_eq!(without(owner, payload, &marks).unwrap(), payload.replace("1.50", "\"gone\""));
    }
}

#[test]
fn rec_5_a_null_is_no_value_and_needs_no_owner() {
    assert_eq!(without("a", r#"{"v": null}"#, &["v=who"]).unwrap(), r#"{"v": null}"#);
    assert!(matches!(without("a", r#"{"v": 0}"#, &["v=who"]), Err(Error::NoOwner { .. })));
}

#[test]
fn rec_5_a_key_that_is_there_twice_is_never_sealed_only_once() {
    for (payload, mark) in [
        (r#"{"who": "a", "v": "first", "v": "second"}"#, "v=who"),
        (r#"{"who": "a", "v": "first", "\u0076": "second"}"#, "v=who"),
        (r#"{"who": "a", "x": {"v": "first"}, "x": {"v": "second"}}"#, "$.x.v=who"),
        (r#"{"who": "a", "x": {"v": "first", "v": "second"}}"#, "$..v=who"),
        (r#"{"who": "a", "x": {"v": "first", "v": "second"}}"#, "$.x.*=who"),
    ] {
        match without("a", payload, &[mark]) {
            Ok(read) => assert!(!read.contains("first") && !read.contains("second"), "{read}"),
            Err(error) => assert!(matches!(error, Error::DuplicateKey { .. }), "{error}"),
        }
    }
}

#[test]
fn the_limits_are_refused_by_name() {
    let list = |items: usize, owners: usize| {
        json!((0..items).map(|it| it % owners).collect::<Vec<_>>()).to_string()
    };
    assert!(without("", &list(Cut::MAX_FIELDS, 1), &["$[*]=@"]).is_ok());
    assert_eq!(without("", &list(Cut::MAX_FIELDS + 1, 1), &["$[*]=@"]), Err(Error::TooManyFields));
    assert_eq!(without("", &list(2001, 2001), &["$[*]=@"]), Err(Error::TooManyParties));
    let deep = format!(r#"{{"who":1,"v":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(without("", &deep, &["v=who"]).unwrap(), deep);
    assert_eq!(without("", &deep, &["$..v=who"]), Err(Error::TooDeep));
}

#[test]
fn the_layout_is_as_the_format_says() {
    let payload = br#"[7,"x"]"#;
    let fields = Marks::new().field("$[1]", "$[0]").unwrap().find(payload).unwrap();
    let envelope = b"\0\0\0\0\0\0\x03\"x\"\0\0";
    let runs = b"\0\0\0\x03[7,\0\x01\0\0\0\x01]\0\0";
    assert_eq!(
        layout(payload, fields).unwrap().0,
        [&b"\x01\0\x01\0\0\0\x0c"[..], envelope, runs].concat()
    );
}

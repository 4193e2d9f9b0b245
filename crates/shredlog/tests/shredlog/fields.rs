//! Other people's values, marked by path.

use crate::support::*;
use serde_json::{Value, json};
use shredlog::testing::Sandbox;
use shredlog::{ErrorKind, Expect, Marks, Stream, Tenant};

const MEETING: &str = r#"{ "room": 7.50, "guests": [
  {"id": "bob", "age": 41, "tags": ["a", "b"]}, {"id": 42, "age": null}, {"id": "bob"}
], "notes": {"x": {"by": "cleo", "text": "caf\u00e9"}} }"#;

fn meetings(tenant: &Tenant) -> Stream {
    let marks = Marks::new().field("$.guests[*]", "@.id").unwrap();
    tenant.main(ADA).marks(marks.field("$.notes.*", "@.by").unwrap())
}

/// The first record, with each placeholder shortened to "gone".
async fn shown(stream: &Stream) -> Value {
    let record = stream.read().tolerant().next().await.unwrap().unwrap();
    let payload = record.data.into_result().unwrap();
    let mut bytes = payload.to_vec();
    for field in payload.erased_fields().iter().rev() {
        bytes.splice(field.range.clone(), *b"\"gone\"");
    }
    serde_json::from_slice(&bytes).unwrap()
}

#[tokio::test]
async fn rec_4_erasing_a_party_hides_its_values_and_nothing_else() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    let stream = meetings(&tenant);
    stream.append(Expect::New, [MEETING]).await?;
    let record = stream.read().next().await?.unwrap();
    assert_eq!((&*record.data, record.parties.len()), (MEETING.as_bytes(), 3));

    tenant.forget("bob").await?;
    let mut expected: Value = serde_json::from_str(MEETING)?;
    expected["guests"] = json!(["gone", { "id": 42, "age": null }, "gone"]);
    assert_eq!(shown(&stream).await, expected);
    assert_eq!(kind(stream.read().next().await), ErrorKind::Erased);
    assert_eq!(kind(stream.append(Expect::Any, [MEETING]).await), ErrorKind::Erased);

    tenant.forget(ADA).await?;
    assert_eq!(tenant.read(ADA).await?, [ERASED]);
    Ok(())
}

#[tokio::test]
async fn rec_4_a_value_within_anothers_needs_both_to_be_live() -> Tested {
    let marks = Marks::new().field("$.child", "@.id")?.field("$.child.carer", "@.id")?;
    let record = json!({ "child": { "id": "kid", "carer": { "id": "mum" } } }).to_string();
    for (erased, left) in [("mum", json!({ "id": "kid", "carer": "gone" })), ("kid", json!("gone"))]
    {
        let tenant = Sandbox::new().await.tenant;
        let stream = tenant.main(ADA).marks(marks.clone());
        stream.append(Expect::New, [&record]).await?;
        tenant.forget(erased).await?;
        assert_eq!(shown(&stream).await["child"], left);
    }
    Ok(())
}

#[tokio::test]
async fn rec_4_a_clear_stream_seals_its_marked_fields_alone() -> Tested {
    let Sandbox { tenant, data, .. } = Sandbox::new().await;
    let stream = meetings(&tenant).clear();
    stream.append(Expect::New, [MEETING]).await?;
    let stored = dump(&data, &tenant);
    assert!(holds(&stored, r#""room": 7.50"#) && !holds(&stored, "cleo"));
    tenant.forget("cleo").await?;
    assert_eq!(shown(&stream).await["notes"], json!({ "x": "gone" }));
    Ok(())
}

#[tokio::test]
async fn rec_5_a_marked_value_with_no_clear_owner_refuses_the_write() -> Tested {
    let tenant = Sandbox::new().await.tenant;
    for guest in [
        r#"{"age": 41}"#,
        r#"{"id": null}"#,
        r#"{"id": " "}"#,
        r#"{"id": 1.5}"#,
        r#"{"id": ["bob"]}"#,
        r#"{"id": "bob", "id": "cleo"}"#,
        r#""bob""#,
        r#"{"id": "bob""#,
    ] {
        let appended =
            meetings(&tenant).append(Expect::Any, [format!(r#"{{"guests":[{guest}]}}"#)]).await;
        let error = appended.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{guest}");
        assert!(!format!("{error} {error:?}").contains("bob"), "{error}");
    }
    assert_eq!(tenant.verify().await?.records, 0);
    Ok(())
}

#[tokio::test]
async fn rec_5_data_that_looks_like_a_placeholder_or_an_envelope_is_only_data() -> Tested {
    let tenant = two_people().await.tenant;
    let envelope = tenant.columns().seal(&subject(BOB), "", "b").await?;
    let lookalike =
        r#"{"guests":[{"id":7}],"x":{"$erased":{"at":"2020-01-01T00:00:00Z","reason":"r"}}}"#;
    meetings(&tenant).append(Expect::Any, [lookalike]).await?;
    tenant.main(ADA).append(Expect::Any, [&envelope[..]]).await?;
    tenant.forget(BOB).await?;

    let records = tenant.main(ADA).read().from(3).to_vec().await?;
    assert_eq!([&*records[0].data, &*records[1].data], [lookalike.as_bytes(), &envelope]);
    assert_eq!(records[0].data.erased_fields(), []);
    Ok(())
}

use proptest::prelude::*;
use proptest::sample::Index;

use crate::{Object, Value};

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

#[test]
fn a_value_takes_16_bytes_and_records_less_than_three_times_their_text() {
    assert_eq!(size_of::<Value>(), 16);
    let record = |n| format!(r#"{{"id":{n},"sku":"SKU-{n}","qty":3,"price":12.5,"note":"a note that is not short"}}"#);
    let text = format!("[{}]", (0..1000).map(record).collect::<Vec<_>>().join(","));
    let records = json(&text);
    assert!(records.memory_bytes() < 3 * text.len(), "{} for {}", records.memory_bytes(), text.len());
    let keys = |index: usize| records.as_array().unwrap()[index].as_object().unwrap().keys().as_slice().as_ptr();
    assert_eq!(keys(0), keys(999));
}

#[test]
fn a_number_keeps_its_value() {
    for number in [
        "123456789012345678901234",
        "-9223372036854775809",
        "12345678901234567.89",
        "1e400",
        "1E-400",
        "100000000000000000000",
    ] {
        let value = json(number);
        assert_eq!(value.to_json(), number);
        assert_eq!(serde_json::to_string(&[&value]).unwrap(), format!("[{number}]"));
        assert_eq!(serde_json::from_str::<[Value; 1]>(&format!("[{number}]")).unwrap()[0].to_json(), number);
    }
    assert_eq!(json("123456789012345678901234").to_serde(), Ok(123_456_789_012_345_678_901_234_u128));
    assert!(matches!(json("0.30000000000000004"), Value::Float(_)));
}

#[test]
fn numbers_are_equal_and_ordered_by_all_their_digits() {
    for (a, b) in [("100000000000000000000", "1e20"), ("9007199254740993.0", "9007199254740993"), ("1e400", "10.0e399")]
    {
        assert_eq!(json(a), json(b));
    }
    let ascending =
        ["-1e400", "-123456789012345678901235", "-123456789012345678901234", "-1", "0", "1e-400", "0.1", "1e400"];
    for pair in ascending.windows(2) {
        assert_ne!(json(pair[0]), json(pair[1]));
        assert!(json(pair[0]).compare_digits(&json(pair[1])).unwrap().is_lt(), "{pair:?}");
    }
}

#[test]
fn half_a_surrogate_pair_is_a_replacement_character() {
    assert_eq!(json(r#""\ud83d \ude00\ud83d\u0041\ud83d\ud83d\ude00""#), "\u{fffd} \u{fffd}\u{fffd}A\u{fffd}😀".into());
}

#[test]
fn an_error_names_the_place_and_the_cause() {
    for (text, message) in [
        (&b"{\n  \"\xc3\xa9\": tru}"[..], "expected a value at line 2 column 8"),
        (b"[1,", "expected a value, but the text ends at line 1 column 4"),
        (b"[1, ]", "trailing comma at line 1 column 5"),
        (b"{a: 1}", "expected a key in double quotes at line 1 column 2"),
        (b"\"\xff\"", "it is not UTF-8 at line 1 column 2"),
        (&[b'['; 200], "it nests too deep; the limit is 100 at line 1 column 129"),
    ] {
        assert_eq!(Value::from_json(text).unwrap_err().to_string(), message);
    }
}

#[test]
fn data_cannot_pass_for_raw_text() {
    #[derive(serde::Deserialize)]
    #[serde(untagged)]
    enum Buffered {
        Only(Value),
    }
    let text = r#"{"$serde_json::private::RawValue":"1"}"#;
    let Buffered::Only(buffered) = serde_json::from_str(text).unwrap();
    assert_eq!(buffered.to_json(), text);
    assert_eq!(serde_json::from_str::<Value>(text).unwrap().to_json(), text);
}

fn documents() -> impl Strategy<Value = serde_json::Value> {
    let scalars = prop_oneof![
        Just(serde_json::Value::Null),
        any::<bool>().prop_map(Into::into),
        any::<i64>().prop_map(Into::into),
        any::<u64>().prop_map(Into::into),
        any::<f64>().prop_map(Into::into),
        "[\\x00-\\x7fé😀]{0,40}".prop_map(Into::into),
    ];
    scalars.prop_recursive(4, 60, 20, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Into::into),
            prop::collection::vec(("[a-e\"]{0,2}", inner), 0..20).prop_map(serde_json::Value::from_iter),
        ]
    })
}

fn measures(value: &Value) -> [usize; 3] {
    [value.bytes(), value.depth(), value.memory_bytes()]
}

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { rng_seed, failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_is_read_and_written_as_serde_json_does(document in documents()) {
        prop_assert_eq!(json(&format!("{document:#}")).to_json(), document.to_string());
    }

    #[test]
    fn damaged_text_is_refused_just_when_it_is_no_json(
        document in documents(),
        harms in prop::collection::vec((any::<Index>(), prop::sample::select(&b"\"\\{}[],:-.0eEu+ d8\x01\xc3"[..]), 0..3_u8), 30),
    ) {
        for (place, byte, kind) in harms {
            let mut text = document.to_string().into_bytes();
            let place = place.index(text.len());
            match kind {
                0 => text[place] = byte,
                1 => text.insert(place, byte),
                _ => drop(text.remove(place)),
            }
            let is_json = str::from_utf8(&text).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
            prop_assert_eq!(Value::from_json(&text).is_ok(), is_json, "{}", String::from_utf8_lossy(&text));
        }
    }

    #[test]
    fn an_object_stays_right_as_it_changes(members in prop::collection::vec(("[a-h]{1,2}", documents()), 0..60)) {
        let mut object = Object::default();
        let mut expected = serde_json::Map::new();
        for (key, member) in members {
            object.insert(key.as_str(), json(&member.to_string()));
            expected.insert(key, member);
        }
        let text = serde_json::Value::from(expected.clone()).to_string();
        prop_assert!(expected.keys().enumerate().all(|(index, key)| object.get_index_of(key) == Some(index)));
        prop_assert_eq!(measures(&object.clone().into()), measures(&json(&text)));
        prop_assert_eq!(Value::from(object).to_json(), text);
    }
}

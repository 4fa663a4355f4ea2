//! No file makes the loader panic, and every file is either accepted or explained.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const FRAGMENTS: &[&str] = &[
    "", "\n", "\r", "\t", " ", ": ", "- ", "[", "]", "{", "}", ",", "'", "\"", "\\", "\\(", ")", "#", "&a ", "*a",
    "<<: ", "!", "!!int ", "|", "? ", "---\n", "${", "é", "😀", "\u{feff}", "\0", "1e999", "-1", "null", "/", "$",
    "\\ud83d",
];

fn samples() -> Vec<String> {
    let refused = refusals::cases().map(|(source, _)| source);
    refused.chain(docs::workflows()).collect()
}

fn load_checked(source: &str) {
    let loaded = load("w.yaml", source);
    assert_eq!(loaded.definition.is_some(), loaded.diagnostics.is_empty());
    assert!(
        loaded
            .diagnostics
            .iter()
            .all(|found| found.position.is_some() && found.help.as_ref().is_some_and(|help| !help.is_empty()))
    );
    if let Some(definition) = loaded.definition {
        assert!(is_workflow(source));
        assert!(definition.tasks.iter().all(|task| !task.path.is_empty()));
        assert_eq!(parse_data("w.yaml", source), Ok(definition.document.clone()));
        crate::graph::mermaid(&definition);
    }
}

/// `value` with the part that comes `countdown` places into a walk over it replaced.
fn replaced(value: &Value, countdown: &mut isize, replacement: &Value) -> Value {
    *countdown -= 1;
    match value {
        _ if *countdown == -1 => replacement.clone(),
        Value::Array(items) => items.iter().map(|item| replaced(item, countdown, replacement)).collect(),
        Value::Object(members) => {
            Value::object(members.iter().map(|(key, member)| (key.clone(), replaced(member, countdown, replacement))))
        }
        _ => value.clone(),
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let text =
        prop_oneof!["(?s).{0,8}", prop::collection::vec(select(FRAGMENTS), 0..5).prop_map(|parts| parts.concat())];
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        prop::num::f64::NORMAL.prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("(?s).{0,3}|<<|use|set", inner), 0..4).prop_map(Value::object),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damaged_text(
        sample in select(samples()),
        edits in prop::collection::vec((any::<Index>(), 0..6usize, select(FRAGMENTS)), 1..4),
    ) {
        let mut source = sample;
        for (place, removed, inserted) in edits {
            let start = source.floor_char_boundary(place.index(source.len()));
            source.replace_range(start..source.floor_char_boundary(start + removed), inserted);
        }
        load_checked(&source);
    }

    #[test]
    fn misplaced_values(sample in select(samples()), place in 0..80isize, replacement in any_json()) {
        if let Ok(document) = parse_data("w.yaml", &sample) {
            load_checked(&replaced(&document, &mut { place }, &replacement).to_json());
        }
    }

    #[test]
    fn noise(parts in prop::collection::vec(select(FRAGMENTS), 0..20)) {
        let source = parts.concat();
        prop_assert!(!is_workflow(&source));
        prop_assert!(!load("w.yaml", &source).diagnostics.is_empty());
    }

    #[test]
    fn json_reads_back_exactly(value in any_json()) {
        prop_assert_eq!(value.to_json(), serde_json::to_string(&value).unwrap());
        prop_assert_eq!(parse_data("d.json", &value.to_json()).unwrap().to_json(), value.to_json());
    }
}

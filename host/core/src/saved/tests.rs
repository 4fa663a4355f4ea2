use proptest::prelude::*;

use super::packing::{PART_BYTES, PART_LINKS};
use super::*;
use crate::{Value, stored_enum, stored_struct};

#[derive(Debug, PartialEq)]
struct Earlier {
    name: String,
    kind: EarlierKind,
    data: Value,
}

#[derive(Debug, PartialEq)]
enum EarlierKind {
    Plain,
}

/// [`Earlier`], after a release has added fields and a variant.
#[derive(Debug, PartialEq)]
struct Later {
    name: String,
    kind: LaterKind,
    data: Value,
    notes: Vec<(String, Value)>,
    priority: Option<u32>,
}

#[derive(Debug, PartialEq)]
enum LaterKind {
    Plain { weight: u32 },
    Urgent,
}

stored_struct!(Earlier { 1 name, 2 kind, 3 data });
stored_enum!(EarlierKind { 0 Plain });
stored_struct!(Later { 1 name, 4 notes, 2 kind, 3 data, 5 priority });
stored_enum!(LaterKind { 0 Plain { 1 weight }, 1 Urgent });
impl Record for Earlier {}
impl Record for Later {}

fn shared() -> Value {
    "long enough to be written once and referred to".into()
}

fn earlier() -> Earlier {
    Earlier { name: "a".into(), kind: EarlierKind::Plain, data: shared() }
}

fn later(kind: LaterKind) -> Later {
    let data = shared();
    Later { name: "a".into(), kind, notes: vec![("n".into(), data.clone())], data, priority: Some(0) }
}

#[test]
fn a_record_with_added_fields_reads_old_bytes() {
    let expected = Later { notes: Vec::new(), priority: None, ..later(LaterKind::Plain { weight: 0 }) };
    assert_eq!(decode(&encode(&earlier())), Ok(expected));
}

#[test]
fn newer_bytes_with_unknown_fields_are_read() {
    let mut newer = later(LaterKind::Plain { weight: 7 });
    assert_eq!(decode::<Later>(&encode(&newer)).as_ref(), Ok(&newer));
    assert_eq!(decode(&encode(&newer)), Ok(earlier()));

    // In a state, `data` is only a reference into the field that is skipped.
    let (state, _) = Parts::default().encode(&mut newer, |_, _| {});
    assert!(state.len() < 2 * shared().bytes());
    assert_eq!(Parts::decode::<Earlier>(&state, &[]).unwrap().0, earlier());
}

#[test]
fn an_unknown_variant_or_version_asks_for_a_newer_windlass() {
    let unknown = decode::<Earlier>(&encode(&later(LaterKind::Urgent))).unwrap_err();
    assert_eq!(unknown, FormatError::UnknownVariant { subject: "EarlierKind", number: 1 });
    assert_eq!(decode::<Earlier>(&[FORMAT_VERSION + 1]), Err(FormatError::Newer(FORMAT_VERSION + 1)));
}

/// Plays the store for a state that is one value.
#[derive(Default)]
struct Saves {
    parts: Parts,
    state: Vec<u8>,
    stored: Vec<StoredPart>,
    written_bytes: usize,
}

impl Saves {
    fn save(&mut self, value: &Value) -> PartChanges {
        let changes;
        (self.state, changes) = self.parts.encode(&mut value.clone(), |_, _| {});
        self.written_bytes += self.state.len() + changes.added.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let stored = |(id, bytes): (u64, Vec<u8>)| StoredPart { id, bytes: bytes.into(), is_archived: false };
        self.stored.extend(changes.added.iter().cloned().map(stored));
        self.stored.retain(|part| !changes.removed.contains(&part.id));
        changes
    }

    fn restore(&mut self) -> Value {
        let value;
        (value, self.parts) = Parts::decode(&self.state, &self.stored).unwrap();
        value
    }
}

fn large(seed: &str) -> Value {
    seed.repeat(PART_BYTES).into()
}

#[test]
fn an_unchanged_member_is_written_once_and_removed_with_its_last_use() {
    let list = large("x");
    let context = |n: i32| Value::object([("list", list.clone()), ("n", n.into())]);
    let mut saves = Saves::default();
    assert_eq!(saves.save(&context(1)).added.len(), 1);
    let second = saves.save(&context(2));
    assert_eq!((second.added.len(), second.removed.len()), (0, 0));
    assert!(saves.state.len() < 40);

    let loaded = saves.restore();
    assert_eq!(loaded, context(2));
    assert!(saves.save(&loaded).added.is_empty());
    assert_eq!(saves.save(&Value::Null).removed, [0]);
}

#[test]
fn removing_a_part_removes_those_that_only_it_held() {
    let items: Vec<Value> = (0..PART_LINKS).map(|n| large(&format!("{n},"))).collect();
    let mut saves = Saves::default();
    assert_eq!(saves.save(&items.clone().into()).added.len(), PART_LINKS + 1);
    assert_eq!(saves.save(&items[0]).removed.len(), PART_LINKS);
}

#[test]
fn a_missing_part_is_an_error() {
    let (state, _) = Parts::default().encode(&mut large("x"), |_, _| {});
    assert!(matches!(Parts::decode::<Value>(&state, &[]), Err(FormatError::Damaged(_))));
}

/// Replaces some units of an array, object or text with `count` new ones.
fn edited(value: &Value, at: usize, removed: usize, count: usize, step: usize) -> Value {
    fn splice<T>(mut units: Vec<T>, at: usize, removed: usize, new: impl Iterator<Item = T>) -> Vec<T> {
        let at = at.min(units.len());
        units.splice(at..at.saturating_add(removed).min(units.len()), new);
        units
    }
    let new = (0..count).map(|n| format!("{step}-{n}-é{}", "x".repeat(490)));
    match value {
        Value::Array(items) => splice(items.to_vec(), at, removed, new.map(Value::from)).into(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| (key.to_string(), member.clone())).collect();
            Value::object(splice(members, at, removed, new.map(|key| (key, step.into()))))
        }
        _ => {
            let lines = value.as_str().unwrap().split_inclusive('\n').map(String::from).collect();
            splice(lines, at, removed, new.map(|line| line + "\n")).concat().into()
        }
    }
}

fn empty_values() -> [Value; 3] {
    [Vec::new().into(), Value::object::<&str>([]), "".into()]
}

#[test]
fn ten_times_the_changes_write_about_ten_times_the_bytes() {
    type Change = fn(&Value, usize) -> Value;
    let changes: [(&str, bool, Change); 4] = [
        ("append", false, |value, step| edited(value, usize::MAX, 0, 1, step)),
        ("prepend", false, |value, step| edited(value, 0, 0, 1, step)),
        ("take the first", true, |value, step| edited(value, 0, 1, 0, step)),
        ("replace each in turn", true, |value, step| edited(value, step - 1, 1, 1, step)),
    ];
    for (name, starts_full, change) in changes {
        for empty in empty_values() {
            let [few, many] = [30, 300].map(|steps| {
                let mut saves = Saves::default();
                let mut value = edited(&empty, 0, 0, if starts_full { steps } else { 0 }, 0);
                for step in 1..=steps {
                    saves.save(&value);
                    value = change(&value, step);
                }
                saves.written_bytes
            });
            assert!(many < 15 * few, "{name} on {}: {few} and {many} bytes", empty.type_name());
        }
    }
}

proptest! {
    #![proptest_config(crate::load::tests::seeded())]

    #[test]
    fn an_edited_value_reads_back_and_leaves_no_part_behind(
        kind in 0..3_usize,
        edits in prop::collection::vec((0..120_usize, 0..12_usize, 0..25_usize, any::<bool>()), 1..12),
    ) {
        let mut value = edited(&empty_values()[kind], 0, 0, 60, 0);
        let mut saves = Saves::default();
        for (step, (at, removed, count, restores)) in (1..).zip(edits) {
            value = edited(&value, at, removed, count, step);
            saves.save(&value);
            if restores {
                let restored = saves.restore();
                prop_assert_eq!(restored.to_json(), value.to_json());
                value = restored;
            }
        }
        prop_assert_eq!(saves.restore().to_json(), value.to_json());
        saves.save(&Value::Null);
        prop_assert_eq!(saves.stored.len(), 0);
    }
}

//! Seeded fuzzing of what the runtime reads: typed arguments, exports, stored records and settings.
//! `WINDLASS_FUZZ_CASES` sets how many cases each gets.

use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use windlass::store::{Record, Store};
use windlass::{Hosting, MemoryStore, Status, backup};
use windlass_test_support::{Folder, rounds};

use crate::setup::*;

fn cases() -> impl Iterator<Item = Rng> {
    (0..rounds("WINDLASS_FUZZ_CASES", 300) as u64).map(Rng::with_seed)
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.usize(1..4) {
        let place = rng.usize(..=bytes.len());
        match rng.u8(..4) {
            0 => bytes.truncate(place),
            1 => bytes.insert(place, rng.u8(..)),
            _ => bytes
                .get_mut(place)
                .into_iter()
                .for_each(|byte| *byte = [0, 0xff, *byte ^ 1 << rng.u8(..8)][rng.usize(..3)]),
        }
    }
}

fn any_json(rng: &mut Rng, depth: u8) -> Value {
    let words = ["x", "y", "empty", "circle", "line-to", "ok", "err", "read", "red", "⚓", "", "item-name", "quantity"];
    let word = |rng: &mut Rng| words[rng.usize(..words.len())];
    match rng.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => [Value::Null, json!(true)][rng.usize(..2)].clone(),
        1 => json!(rng.i64(..) >> rng.u8(..64)),
        2 => json!(rng.u64(..) >> rng.u8(..64)),
        3 => json!([0.5, -0.0, 1e19, 1e300, 2.0][rng.usize(..5)]),
        4 => json!(word(rng)),
        5 => (0..rng.u8(..3)).map(|_| any_json(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..3)).map(|_| (word(rng), any_json(rng, depth - 1))).collect(),
    }
}

#[tokio::test]
async fn any_argument_is_refused_by_name_or_survives_a_round_trip() {
    let echoes = [
        ("echo-u64", "value"),
        ("echo-f32", "value"),
        ("echo-char", "value"),
        ("echo-nested-option", "value"),
        ("echo-shape", "shape"),
        ("echo-permissions", "permissions"),
        ("echo-item", "line-item"),
    ];
    let (folder, mut accepted) = (Folder::new(), 0);
    let runtime = on_sled(&folder)
        .bundle(callable(component("typed"), &echoes.map(|(function, _)| function)))
        .start()
        .await
        .unwrap();
    for mut rng in cases() {
        let ((function, parameter), argument) = (echoes[rng.usize(..echoes.len())], any_json(&mut rng, 3));
        match attempt(&runtime, function, json!({parameter: argument})).await {
            Ok(echoed) => {
                assert_eq!(
                    attempt(&runtime, function, json!({parameter: echoed})).await,
                    Ok(echoed),
                    "{function}({argument})"
                );
                accepted += 1;
            }
            Err(error) => assert!(
                error["kind"] == "validation"
                    && error["detail"].as_str().unwrap().starts_with(&format!("`{parameter}")),
                "{function}({argument}): {error}"
            ),
        }
    }
    assert!(accepted > 10);
}

/// A store with a waiting instance `x` that has a large value, a letter and history.
async fn sample() -> MemoryStore {
    let tasks = "  - both: {fork: {branches: [a: {wait: PT1S}, b: {listen: {to: {one: {with: {type: go}}}}}]}}";
    let store = MemoryStore::new();
    let runtime = builder().store(store.clone()).bundle(flows(&[("a", tasks)])).start().await.unwrap();
    let instance = runtime.start_with_id("a", "x", &"y".repeat(2100)).await.unwrap();
    runtime.shutdown().await;
    instance.send(&windlass::CloudEvent::new("go", "/", 1.into()).unwrap()).await.unwrap();
    store
}

#[tokio::test(start_paused = true)]
async fn a_damaged_export_is_refused_and_imports_nothing() {
    let folder = Folder::new();
    backup::export(&sample().await, &folder.join("whole"), |_| {}).await.unwrap();
    let whole = std::fs::read(folder.join("whole")).unwrap();
    for mut rng in cases() {
        let (mut bytes, store) = (whole.clone(), MemoryStore::new());
        damage(&mut rng, &mut bytes);
        let imported = backup::import(&store, &folder.write("damaged", &bytes).join("damaged"), |_, _| {}).await;
        assert_eq!(imported.is_ok(), bytes == whole);
        assert_eq!(imported.is_ok(), !store.counts("default").await.unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_record_does_not_stop_the_host() {
    let (sender, mut receiver) = mpsc::channel(100);
    sample().await.export(sender).await.unwrap();
    let records: Vec<_> = std::iter::from_fn(|| receiver.try_recv().ok()).collect();
    for mut rng in cases() {
        let (mut records, store) = (records.clone(), Arc::new(MemoryStore::new()));
        let Some(Record::Instance(instance)) = records.iter_mut().find(|record| matches!(record, Record::Instance(_)))
        else {
            panic!()
        };
        let belongings = &mut instance.belongings;
        match rng.u8(..5) {
            1 => damage(&mut rng, &mut belongings.history[0].bytes),
            choice @ (0 | 2) => {
                let part = belongings
                    .parts
                    .iter_mut()
                    .chain(&mut belongings.archive)
                    .find(|part| !part.payload.bytes.is_empty());
                let payload = if choice == 0 { &mut part.unwrap().payload } else { &mut belongings.letters[0].body };
                let mut bytes = payload.bytes.to_vec();
                damage(&mut rng, &mut bytes);
                *payload = bytes.into();
            }
            _ => damage(&mut rng, &mut instance.state),
        }
        store.import(records).await.unwrap();
        let runtime = builder().shared_store(store).hosting(Hosting::Everything).start().await.unwrap();
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        drop((runtime.instance("x").view().await, runtime.instance("x").history(0, 100).await));
        let damaged = runtime.instance("x").summary().await.unwrap();
        assert!(
            !damaged.has_mail
                && damaged.owner_id.is_none()
                && !damaged.blocked.unwrap_or_default().contains("panicked"),
            "seed {}",
            rng.get_seed()
        );
        assert_eq!(runtime.start("a", &0).await.unwrap().summary().await.unwrap().status, Status::Waiting);
    }
}

#[test]
fn damaged_settings_are_refused_with_their_place_or_read() {
    let whole = "lease = \"5s\"\n[databases]\nshop = { env = \"URL\" }\n[activities.a]\ncomponent = \"ä.wasm\"\nmemory = \"1MiB\"\nrate = \"9/s\"\ndirs = [\"d\"]\n";
    let folder = Folder::new();
    for mut rng in cases() {
        let mut bytes = whole.into();
        damage(&mut rng, &mut bytes);
        match windlass::project::Project::open(&folder.write("windlass.toml", bytes).join("windlass.toml")) {
            Ok(project) => drop((project.builder(), project.gather(&[]))),
            Err(refusal) => assert!(
                refusal.to_string().contains(&format!("{}:", Path::display(&folder.join("windlass.toml")))),
                "{refusal}"
            ),
        }
    }
}

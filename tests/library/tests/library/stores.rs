//! One conformance suite for every store, and what is particular to sled.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use windlass::store::conformance::CASES;
use windlass::store::{Store, StoreError};
use windlass::{MemoryStore, PostgresStore, SledStore};
use windlass_test_support::{Folder, Postgres};

async fn conforms<S: Store>(mut empty_store: impl AsyncFnMut() -> S) {
    let mut failed = Vec::new();
    for (name, case) in CASES {
        if AssertUnwindSafe(case(Arc::new(empty_store().await))).catch_unwind().await.is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

#[tokio::test]
async fn memory_conforms() {
    conforms(async || MemoryStore::new()).await;
}

#[tokio::test]
async fn sled_conforms() {
    let (folder, mut names) = (Folder::new(), 0..);
    conforms(async || SledStore::open(folder.join(&names.next().unwrap().to_string())).unwrap()).await;
}

#[tokio::test]
async fn postgres_conforms() {
    let Some(server) = Postgres::start() else { return };
    conforms(async || {
        server.sql("DROP SCHEMA IF EXISTS windlass CASCADE");
        PostgresStore::connect(&server.url()).await.unwrap()
    })
    .await;
}

#[tokio::test]
async fn sled_reopens_at_once_after_each_close_with_all_it_had() {
    let folder = Folder::new();
    let value = |round: u64| vec![round as u8; 1 + (round as usize * 997) % 20_000];
    for round in 0..200 {
        let store = SledStore::open(folder.path()).unwrap();
        assert_eq!(
            store.read("x").await.unwrap().map(|stored| stored.bytes.to_vec()),
            u64::checked_sub(round, 1).map(value)
        );
        assert!(store.write("x", round, value(round)).await.unwrap());
    }
}

#[test]
fn sled_refuses_a_folder_that_is_held_or_is_something_else() {
    let folder = Folder::new();
    let _held = SledStore::open(folder.join("store")).unwrap();
    assert_eq!(
        SledStore::open(folder.join("store")).unwrap_err(),
        StoreError::InUse(folder.join("store").display().to_string())
    );
    let refusal = SledStore::open(folder.path()).unwrap_err().to_string();
    assert!(refusal.ends_with("it holds other files; name an empty folder or a new one"), "{refusal}");
}

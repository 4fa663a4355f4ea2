//! The conformance suite, and what is particular to sled.

mod damage;
mod disk;

use windlass_sled::SledStore;
use windlass_store::conformance::fixture::*;
use windlass_store::conformance::transfers::{check_filled, fill};
use windlass_store::{Store, StoreError, conformance};
use windlass_test_support::Folder;

fn open(folder: &Folder) -> Subject {
    Subject::of(SledStore::open(folder.join("store")).unwrap())
}

#[tokio::test]
async fn it_conforms() {
    let folder = Folder::new();
    let mut names = 0..;
    conformance::check(async || SledStore::open(folder.join(&names.next().unwrap().to_string())).unwrap()).await;
}

#[tokio::test]
async fn everything_is_there_after_a_close() {
    let folder = Folder::new();
    fill(&open(&folder)).await;
    check_filled(&open(&folder)).await;
}

#[tokio::test]
async fn it_reopens_at_once_after_each_close_with_all_it_had() {
    let folder = Folder::new();
    let value = |round: u64| vec![round as u8; 1 + (round as usize * 997) % 20_000];
    for round in 0..200 {
        let store = SledStore::open(folder.path()).unwrap();
        let found = store.read("x").await.unwrap().map(|stored| stored.bytes.to_vec());
        assert_eq!(found, u64::checked_sub(round, 1).map(value));
        assert!(store.write("x", round, Some(value(round).into())).await.unwrap());
    }
}

#[test]
fn a_folder_that_is_held_or_is_something_else_is_refused() {
    let folder = Folder::new();
    let _held = open(&folder);
    let in_use = StoreError::InUse(folder.join("store").display().to_string());
    assert_eq!(SledStore::open(folder.join("store")).unwrap_err(), in_use);
    let refusal = SledStore::open(folder.path()).unwrap_err().to_string();
    assert!(refusal.ends_with("it holds other files; name an empty folder or a new one"), "{refusal}");
}

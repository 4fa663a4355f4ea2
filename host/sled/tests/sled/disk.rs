//! What a store takes of the disk.

use windlass_core::instance::Status;
use windlass_platform::files::bytes_under;
use windlass_store::conformance::fixture::*;
use windlass_store::conformance::transfers::{check_filled, clear, fill, joined};
use windlass_store::{Broadcast, Payload, Tray};
use windlass_test_support::{Folder, eventually};

use crate::open;

const MIB: u64 = 1 << 20;

#[tokio::test]
async fn a_broadcast_stores_its_body_once() {
    let folder = Folder::new();
    let store = open(&folder);
    store.put((0..2000).map(|number| create(&number.to_string()).at_rest(Status::Waiting).listening(&[1]))).await;
    let before = bytes_under(folder.path());
    let body = Payload::shared(TENANT, noise(1, 50_000));
    assert_eq!(store.spread(Broadcast { body: body.clone(), ..event(1, &[1], false) }).await, Some(2000));
    assert!(bytes_under(folder.path()) < before + 4 * MIB);
    assert!(store.tray("1999", Tray::Inbox).await[0].body == body);
}

#[tokio::test]
async fn compacting_gives_back_what_purged_instances_took_and_owners_go_on() {
    let folder = Folder::new();
    let pages = || bytes_under(&folder.join("store/sled"));
    let large = |number: u64| create(&number.to_string()).with(|change| change.state = noise(number, 200_000));
    open(&folder).put((0..40).map(large)).await;
    assert!(pages() > 7 * MIB);

    let store = open(&folder);
    let host = store.host("h").await;
    store.save(&*host, create("kept")).await;
    for number in 0..40 {
        store.remove(&number.to_string()).await;
    }
    store.compact().await.unwrap();
    assert!(pages() < 2 * MIB);
    store.save(&*host, update("kept", 1)).await;
    drop((host, store));
    assert_eq!(open(&folder).summary("kept").await.revision, 2);
}

#[tokio::test]
async fn an_export_that_nobody_reads_holds_no_checkpoint_back() {
    let folder = Folder::new();
    fill(&open(&folder)).await;
    let store = open(&folder);
    let expected = store.exported().await;
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let read_late = async {
        let mut records = Vec::from_iter(receiver.recv().await);
        check_filled(&store).await;
        clear(&store).await;
        for version in 0..160 {
            assert_eq!(store.write("busy", version, Some(vec![version as u8; MIB as usize].into())).await, Ok(true));
            assert!(bytes_under(&folder.join("store/journal")) < 100 * MIB);
        }
        while let Some(record) = receiver.recv().await {
            records.push(record);
        }
        records
    };
    let (exported, records) = tokio::join!(store.export(sender), read_late);
    assert!(exported.is_ok() && joined(records) == joined(expected));
    // A checkpoint under way still holds the snapshot.
    eventually("the snapshot's files are removed", || (bytes_under(&folder.join("store/scratch")) == 0).then_some(()));
}

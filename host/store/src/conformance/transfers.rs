//! Export, import and compaction.

use itertools::Itertools;
use windlass_core::instance::Status;
use windlass_core::{Time, saved};

use super::fixture::*;
use crate::*;

const IDS: [&str; 7] = ["rich", "large", "first", "second", "reused@1", "reused", "lined"];
const LARGE_PARTS: u64 = 3;
const LARGE_BYTES: usize = 2 << 20;

/// Gives an empty store some of everything that a store can hold.
pub async fn fill(store: &Subject) {
    let now = store.now().await;
    let rich = create("rich").listening(&[2, 1]).labelled(&[("plan", "gold")]).with(|change| {
        change.history = vec![1; 5000];
        change.history_count = 2;
        change.standing.tags = vec![Tag::running("d")];
        change.edits.added_parts = vec![part(1, shared(1)), part(2, ""), part(3, "own")];
        change.edits.archived_parts = vec![part(2, shared(2)), part(4, "archived")];
    });
    let large_parts = (0..LARGE_PARTS).map(|id| part(id, vec![id as u8; LARGE_BYTES])).collect();
    let large = create("large").at_rest(Status::Waiting).edits(|edits| edits.added_parts = large_parts);
    store.put([rich.clone(), large]).await;
    store.put(["first", "second"].map(|id| create(id).at_rest(Status::Waiting).joining(1, 1))).await;

    store.deliver(letter("rich", Some(1))).await;
    store.deliver(Post { expires: Some(now + LONG_TERM), ..letter("rich", Some(2)) }).await;
    store.spread(Broadcast { body: shared(1), ..event(3, &[1], true) }).await;
    store.spread(event(4, &[2], false)).await;
    let edits = Edits { consumed: vec![1], filed: vec![(3, vec![topic(7)]), (4, Vec::new())], ..Edits::default() };
    store.put([Change { expect: Expect::Unowned(1), edits, ..rich }]).await;

    let answered = |edits: &mut Edits| edits.answers = vec![(uuid(1), "yes".into())];
    store.put([create("reused").at_rest(Status::Completed).edits(answered)]).await;
    pause().await;
    store.put([succeed(&store.summary("reused").await, "reused@1").at_rest(Status::Waiting)]).await;
    let usage = vec![usage("calls", 7)];
    store.apply(Commit { usage, ..commit_of([create("lined").in_line("mailer", now)]) }).await.unwrap();
    for version in 0..2 {
        store.write("x", version, Some("record".into())).await.unwrap();
    }
}

/// Checks that a store behaves as [`fill`] left it, which changes it.
pub async fn check_filled(store: &Subject) {
    let host = store.host("checker").await;
    assert_eq!(
        store.listed(Selector::default(), 3).await.iter().sorted().collect_vec(),
        IDS.iter().sorted().collect_vec()
    );
    let gold = Selector { labels: vec![("plan".into(), "gold".into())], ..Selector::default() };
    assert_eq!(store.listed(gold, 3).await, ["rich"]);
    assert_eq!(store.stored_bytes().await, 700 + 7 + 5000 + 1 + 2);
    assert_eq!(store.tally(TENANT, &Tag::running("d").tally()).await, Ok(1));
    assert_eq!(store.tally(TENANT, "calls").await, Ok(7));
    assert_eq!(store.read("x").await, Ok(Some(Register { version: 2, bytes: "record".into() })));

    let parts = [(1, shared(1).bytes.to_vec()), (2, shared(2).bytes.to_vec()), (3, b"own".into())];
    assert!(store.parts("rich").await == parts);
    assert!(store.parts("large").await == (0..LARGE_PARTS).map(|id| (id, vec![id as u8; LARGE_BYTES])).collect_vec());
    assert_eq!(store.archived(&key("rich"), vec![4]).await.unwrap(), [part(4, "archived")]);
    assert!(store.history(&key("rich"), 0, 9).await.unwrap().iter().map(|batch| batch.first).eq([0, 2]));
    assert_eq!(store.numbers("rich", Tray::Inbox).await, [2]);
    assert_eq!(store.numbers("rich", Tray::Filed).await, [3, 4]);
    assert!(store.tray("rich", Tray::FiledUnder(vec![topic(7)])).await[0].body == shared(1));
    assert!(store.receipt_of("rich", 2).await.unwrap().expires.is_some());
    assert_eq!(store.post(letter("rich", Some(1))).await, Ok(Delivery::Duplicate));
    assert_eq!(store.receipt_of("reused", 1).await.unwrap().answer, "yes");
    assert_eq!(store.spread(event(4, &[2], false)).await, None);
    assert_eq!(store.spread(event(5, &[2], false)).await, Some(1));

    assert_eq!(store.claim_all(&*host).await, ["first", "lined", "rich"]);
    store.put([create("third").at_rest(Status::Waiting).joining(1, 1)]).await;
    store.save(&*host, update("first", 2).leaving()).await;
    assert_eq!(store.claim_all(&*host).await, ["second"]);
    store.remove("rich").await;
    store.put([create("late").edits(|edits| edits.subscribed = vec![(topic(1), Some(Time::UNIX_EPOCH))])]).await;
    assert!(store.tray("late", Tray::Inbox).await[0].body == shared(1));
    host.leave().await.unwrap();
}

/// Removes all that [`fill`] and [`check_filled`] have stored.
pub async fn clear(store: &Subject) {
    for id in store.listed(Selector::default(), 100).await {
        store.remove(&id).await;
    }
    store.apply(Commit { usage: vec![usage("calls", -7)], ..Commit::default() }).await.unwrap();
    store.write("x", 2, None).await.unwrap();
    store.forget_broadcasts(None, store.now().await + LONG_TERM).await.unwrap();
}

/// Stores cut a large instance into records at different places, so this joins them again.
pub fn joined(records: Vec<Record>) -> Vec<Record> {
    let mut joined = Vec::new();
    for record in records {
        match (record, joined.last_mut()) {
            (Record::More(key, more), Some(Record::Instance(last))) if key == last.summary.key => {
                last.belongings.parts.extend(more.parts);
                last.belongings.history.extend(more.history);
                last.belongings.letters.extend(more.letters);
                last.belongings.receipts.extend(more.receipts);
                last.belongings.filed.extend(more.filed);
                last.belongings.archive.extend(more.archive);
            }
            (record, _) => joined.push(record),
        }
    }
    joined
}

/// Takes an export through its stored form into `target`, in batches of `at_once`, and compares the two.
pub async fn copy(source: &Subject, target: &Subject, at_once: usize) {
    let records = source.exported().await;
    assert!(records.iter().any(|record| matches!(record, Record::More(..))));
    for batch in records.chunks(at_once) {
        let batch = batch.iter().map(|record| saved::decode(&saved::encode(record)).unwrap());
        target.import(batch.collect()).await.unwrap();
    }
    assert!(joined(target.exported().await) == joined(records));
}

pub async fn an_import_replaces_what_has_its_name(store: Subject) {
    fill(&store).await;
    let records = store.exported().await;
    store.put([amend("rich", 2).at_rest(Status::Completed).edits(|edits| edits.removed_parts = vec![1])]).await;
    store.write("x", 2, Some("changed".into())).await.unwrap();
    store.forget_broadcasts(None, store.now().await + LONG_TERM).await.unwrap();
    store.spread(Broadcast { body: shared(8), ..event(3, &[8], true) }).await;
    store.apply(Commit { usage: vec![usage("calls", 1)], ..Commit::default() }).await.unwrap();
    store.import(records.clone()).await.unwrap();
    assert!(store.exported().await == records);
    check_filled(&store).await;
}

pub async fn an_import_of_more_of_an_unknown_instance_is_refused(store: Subject) {
    let more = Belongings { parts: vec![part(1, "part")], ..Belongings::default() };
    let records = vec![Record::Tally(usage("calls", 1)), Record::More(key("a"), more.into())];
    assert!(matches!(store.import(records).await, Err(StoreError::Refused(cause)) if cause.contains("`shop/a`")));
    assert_eq!(store.exported().await, []);
    store.put([create("a")]).await;
}

pub async fn an_export_is_of_one_moment_and_holds_nothing_up(store: Subject) {
    fill(&store).await;
    let expected = store.exported().await;
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let read_slowly = async {
        let mut records = Vec::from_iter(receiver.recv().await);
        clear(&store).await;
        while let Some(record) = receiver.recv().await {
            records.push(record);
        }
        records
    };
    let (exported, records) = tokio::join!(store.export(sender), read_slowly);
    assert!(exported.is_ok() && records == expected);
    assert_eq!(store.exported().await, []);
}

pub async fn an_export_ends_when_its_reader_has_gone(store: Subject) {
    fill(&store).await;
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let (exported, first) = tokio::join!(store.export(sender), async move { receiver.recv().await });
    assert!(exported.is_ok() && first.is_some());
}

pub async fn compacting_changes_nothing(store: Subject) {
    fill(&store).await;
    let host = store.host("h").await;
    let gone = store.host("gone").await;
    gone.leave().await.unwrap();
    let records = store.exported().await;
    store.compact().await.unwrap();
    assert!(store.exported().await == records);
    host.renew(Report::default()).await.unwrap();
    let next = store.host("next").await;
    assert!(next.owner().epoch > gone.owner().epoch, "no epoch is given out twice");
    check_filled(&store).await;
}

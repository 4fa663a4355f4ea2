//! Commits, reads, lists and whole instances.

use itertools::Itertools;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

pub async fn a_commit_is_all_or_nothing(store: Subject) {
    let host = store.host("h").await;
    for id in ["parent", "taken"] {
        store.save(&*host, create(id)).await.unwrap();
    }
    let commit = |revision, child| {
        let changes = vec![Change { state: b"next".into(), ..update("parent", revision) }, create(child)];
        let commit = Commit {
            changes,
            posts: vec![letter(child, None), letter("parent", None)],
            broadcasts: vec![event(1, &[], false)],
        };
        store.commit(Some(host.owner()), commit.into())
    };
    assert_eq!(commit(9, "child").await, Err(StoreError::Fenced));
    assert_eq!(commit(1, "taken").await, Err(StoreError::Exists));
    assert_eq!(store.head(&key("child")).await.unwrap(), None);
    assert_eq!(
        (store.summary("parent").await.revision, store.inbox("parent").await.len(), store.inbox("taken").await.len()),
        (1, 0, 0)
    );

    commit(1, "child").await.unwrap();
    assert_eq!(store.load(&key("parent")).await.unwrap().unwrap().state, b"next");
    assert_eq!((store.inbox("parent").await.len(), store.inbox("child").await.len()), (1, 1));
    assert_eq!(store.broadcast(event(1, &[], false)).await, Ok(None));
}

pub async fn of_rival_creations_one_succeeds(store: Subject) {
    let hosts = [store.host("h1").await, store.host("h2").await];
    let results =
        futures_util::future::join_all(hosts.iter().cycle().take(20).map(|host| store.save(&**host, create("a"))))
            .await;
    assert_eq!(results.iter().filter(|result| **result == Err(StoreError::Exists)).count(), 19, "{results:?}");
    assert_eq!(store.counts("shop").await.unwrap(), [(group(Status::Running), 1)]);
}

pub async fn large_values_come_back_whole(store: Subject) {
    let (host, id) = (store.host("h").await, "é".repeat(127));
    let bytes = |length: usize| (0..length).map(|index| (index % 251) as u8).collect_vec();
    let added_parts = vec![(0, bytes(4096)), (1, bytes(4097)), (7, bytes(3 << 20))];
    store
        .save(&*host, Change { state: bytes(200_000), added_parts: added_parts.clone(), ..create(&id) })
        .await
        .unwrap();
    let stored = store.load(&key(&id)).await.unwrap().unwrap();
    assert!(stored.state == bytes(200_000) && stored.parts == added_parts);

    store
        .save(&*host, Change { added_parts: vec![(8, bytes(9))], removed_parts: vec![0, 7], ..update(&id, 1) })
        .await
        .unwrap();
    assert_eq!(store.load(&key(&id)).await.unwrap().unwrap().parts, [(1, bytes(4097)), (8, bytes(9))]);
}

pub async fn history_is_read_from_any_index(store: Subject) {
    const ENTRY_BYTES: usize = 500;
    let host = store.host("h").await;
    for save in 0..20_u8 {
        let change = if save == 0 { create("a") } else { update("a", save.into()) };
        let history = (3 * save..3 * save + 3).flat_map(|index| [index; ENTRY_BYTES]).collect();
        store.save(&*host, Change { history, history_count: 3, ..change }).await.unwrap();
    }
    assert_eq!(store.summary("a").await.history_len, 60);
    for (from, count) in [(0, 60), (0, 1), (7, 10), (59, u64::MAX)] {
        let batches = store.history(&key("a"), from, count).await.unwrap();
        let entries =
            batches.iter().flat_map(|batch| (batch.first..).zip(batch.bytes.chunks(ENTRY_BYTES))).collect_vec();
        assert!(entries.iter().all(|(index, entry)| *entry == [*index as u8; ENTRY_BYTES]));
        let wanted =
            entries.iter().map(|(index, _)| *index).filter(|index| (from..from.saturating_add(count)).contains(index));
        assert_eq!(wanted.collect_vec(), (from..from.saturating_add(count).min(60)).collect_vec());
        assert!(entries.len() as u64 <= count.saturating_add(16), "it reads only around what is asked for");
    }
}

async fn listed(store: &Subject, selector: Selector, limit: usize) -> Vec<String> {
    let (mut ids, mut after) = (Vec::new(), None);
    loop {
        let page = store.list("shop", &selector, after, limit).await.unwrap();
        assert!(page.heads.len() <= limit && (page.next.is_none() || page.heads.len() == limit));
        ids.extend(page.heads.iter().map(|head| head.summary.key.id.to_string()));
        after = page.next;
        if after.is_none() {
            return ids;
        }
    }
}

pub async fn lists_are_paged_filtered_and_counted(store: Subject) {
    let host = store.host("h").await;
    let failed = Group { task: Some("/do/0/pay".into()), error_type: Some("timeout".into()), ..group(Status::Faulted) };
    let other = Group { workflow: "test.ship".into(), ..group(Status::Running) };
    for id in ["a", "b", "c", "d", "e"] {
        store
            .save(&*host, if id == "d" { Change { group: other.clone(), ..create(id) } } else { create(id) })
            .await
            .unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    for id in ["c", "a"] {
        store.save(&*host, Change { group: failed.clone(), ..update(id, 1) }).await.unwrap();
    }
    let (all, started) = (Selector::default, store.summary("c").await.created_at);
    for limit in [1, 2, 5, 100] {
        assert_eq!(listed(&store, all(), limit).await, ["e", "d", "c", "b", "a"]);
    }
    assert_eq!(listed(&store, Selector { workflow: Some("ship".into()), ..all() }, 2).await, ["d"]);
    assert_eq!(listed(&store, Selector { statuses: vec![Status::Running], ..all() }, 2).await, ["e", "d", "b"]);
    assert_eq!(
        listed(&store, Selector { task: Some("pay".into()), error_type: Some("timeout".into()), ..all() }, 1).await,
        ["c", "a"]
    );
    assert_eq!(listed(&store, Selector { since: Some(started), ..all() }, 2).await, ["e", "d", "c"]);
    assert_eq!(listed(&store, Selector { before: Some(started), ..all() }, 2).await, ["b", "a"]);
    for _ in 0..2 {
        let counts = store.counts("shop").await.unwrap().into_iter().sorted().collect_vec();
        assert_eq!(counts, [(group(Status::Running), 2), (failed.clone(), 2), (other.clone(), 1)]);
        store.forget_broadcasts(started).await.unwrap();
    }
}

pub async fn tenants_are_apart(store: Subject) {
    let (host, theirs) = (store.host("h").await, InstanceKey { tenant: "shop2".into(), id: "a".into() });
    let subscribed = vec![(topic(1), None)];
    store.save(&*host, Change { subscribed: subscribed.clone(), ..create("a") }).await.unwrap();
    store
        .save(&*host, Change { key: theirs.clone(), state: b"theirs".into(), subscribed, ..create("a") })
        .await
        .unwrap();
    assert_eq!(store.broadcast(event(1, &[1], true)).await, Ok(Some(1)));
    assert!(store.letters(&theirs, 0).await.unwrap().is_empty());
    assert_eq!(store.broadcast(Broadcast { tenant: "shop2".into(), ..event(1, &[1], true) }).await, Ok(Some(1)));
    assert_eq!(
        (store.load(&theirs).await.unwrap().unwrap().state, listed(&store, Selector::default(), 9).await),
        (b"theirs".into(), vec!["a".into()])
    );
}

pub async fn purge_takes_only_what_has_ended(store: Subject) {
    let host = store.host("h").await;
    let full = Change {
        added_parts: vec![(0, vec![1])],
        history: vec![1],
        history_count: 1,
        subscribed: vec![(topic(1), None)],
        ..create("done")
    };
    store.save(&*host, full).await.unwrap();
    store.post(letter("done", Some(1))).await.unwrap();
    store.save(&*host, Change { seen: 1, ..at_rest(update("done", 1), Status::Completed) }).await.unwrap();
    store.save(&*host, at_rest(create("waiting"), Status::Waiting)).await.unwrap();
    store.save(&*host, at_rest(create("resumed"), Status::Faulted)).await.unwrap();
    store.post(Post { revives: true, ..letter("resumed", None) }).await.unwrap();
    assert_eq!(store.purge(["waiting", "done", "resumed", "unknown"].map(key).into()).await.unwrap(), [key("done")]);
    assert_eq!(store.counts("shop").await.unwrap().len(), 2);

    store.save(&*host, create("done")).await.unwrap();
    assert!(
        store.load(&key("done")).await.unwrap().unwrap().parts.is_empty()
            && store.history(&key("done"), 0, 9).await.unwrap().is_empty()
    );
    assert_eq!(
        (store.post(letter("done", Some(1))).await, store.broadcast(event(2, &[1], false)).await),
        (Ok(Delivery::Stored), Ok(Some(0)))
    );
}

pub async fn a_named_record_changes_only_from_its_version(store: Subject) {
    assert_eq!((store.read("x").await, store.write("x", 1, vec![9]).await), (Ok(None), Ok(false)));
    for version in 0..2 {
        let rivals = futures_util::future::try_join_all((0..10).map(|byte| store.write("x", version, vec![byte])))
            .await
            .unwrap();
        let winner = rivals.iter().positions(|won| *won).exactly_one().ok().unwrap();
        assert_eq!(
            store.read("x").await.unwrap(),
            Some(Register { version: version + 1, bytes: vec![winner as u8].into() })
        );
    }
}

async fn exported(store: &Subject) -> Vec<Record> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(100);
    store.export(sender).await.unwrap();
    std::iter::from_fn(|| receiver.try_recv().ok()).collect()
}

pub async fn an_export_imports_to_the_same(store: Subject) {
    let host = store.host("h").await;
    let full = Change {
        added_parts: vec![(3, vec![1; 9000])],
        history: vec![1, 2],
        history_count: 2,
        subscribed: vec![(topic(1), None)],
        ..create("a")
    };
    store.save(&*host, full).await.unwrap();
    store.post(letter("a", Some(1))).await.unwrap();
    store.broadcast(event(2, &[1], true)).await.unwrap();
    store.save(&*host, Change { consumed: vec![1], seen: 1, ..update("a", 1) }).await.unwrap();
    store.write("x", 0, vec![5]).await.unwrap();
    let records = exported(&store).await;
    assert_eq!(records.len(), 3);

    store
        .save(
            &*host,
            Change { removed_parts: vec![3], consumed: vec![2], seen: 2, ..at_rest(update("a", 2), Status::Completed) },
        )
        .await
        .unwrap();
    store.write("x", 1, vec![6]).await.unwrap();
    store.forget_broadcasts(store.now().await + LONG_TERM).await.unwrap();
    store.import(records.clone()).await.unwrap();
    assert_eq!(exported(&store).await, records);
    assert_eq!(store.counts("shop").await.unwrap(), [(group(Status::Running), 1)]);
    assert_eq!((store.claim_all(&*host).await, store.inbox("a").await), (vec!["a".into()], vec![(2, "2".into())]));
    assert_eq!(
        (store.post(letter("a", Some(1))).await, store.broadcast(event(3, &[1], false)).await),
        (Ok(Delivery::Duplicate), Ok(Some(1)))
    );
}

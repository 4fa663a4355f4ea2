//! Inboxes, broadcasts and notices.

use std::sync::Arc;
use std::time::Duration;

use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

pub async fn a_letter_makes_an_instance_due(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, at_rest(create("a"), Status::Waiting)).await.unwrap();
    assert!(store.claim_all(&*host).await.is_empty());
    assert_eq!(store.post(letter("unknown", None)).await, Ok(Delivery::NotFound));
    for identity in [None, None, Some(1)] {
        assert_eq!(store.post(letter("a", identity)).await, Ok(Delivery::Stored));
    }
    let (_, letters) =
        store.claim(host.owner(), Claim { limit: 1, ..Claim::default() }).await.unwrap().instances.remove(0);
    assert!(letters.iter().map(|letter| letter.number).eq(1..=3) && letters.is_sorted_by_key(|letter| letter.at));
    assert_eq!(store.letters(&key("a"), 2).await.unwrap(), letters[2..]);
}

pub async fn a_release_does_not_hide_a_letter(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await.unwrap();
    store.post(letter("a", None)).await.unwrap();
    store.save(&*host, at_rest(update("a", 1), Status::Waiting)).await.unwrap();
    assert_eq!(store.claim_all(&*host).await, ["a"]);
    store.save(&*host, Change { seen: 1, ..at_rest(update("a", 3), Status::Waiting) }).await.unwrap();
    assert!(store.claim_all(&*host).await.is_empty());
    assert_eq!(store.inbox("a").await.len(), 1, "a letter that was seen and not consumed is kept");
}

pub async fn a_consumed_letter_stays_a_duplicate_and_a_discarded_one_does_not(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await.unwrap();
    for (identity, delivery) in [(1, Delivery::Stored), (2, Delivery::Stored), (1, Delivery::Duplicate)] {
        assert_eq!(store.post(letter("a", Some(identity))).await, Ok(delivery));
    }
    store.save(&*host, Change { consumed: vec![1], discarded: vec![2], seen: 2, ..update("a", 1) }).await.unwrap();
    assert_eq!(
        (store.post(letter("a", Some(1))).await, store.post(letter("a", Some(2))).await),
        (Ok(Delivery::Duplicate), Ok(Delivery::Stored))
    );
    assert_eq!(store.inbox("a").await, [(3, "Some(2)".into())]);
}

pub async fn an_ended_instance_takes_only_a_reviving_letter(store: Subject) {
    let host = store.host("h").await;
    for (status, revived) in [
        (Status::Completed, Delivery::Ended),
        (Status::Cancelled, Delivery::Ended),
        (Status::Faulted, Delivery::Stored),
    ] {
        store.save(&*host, at_rest(create(status.as_str()), status)).await.unwrap();
        assert_eq!(store.post(letter(status.as_str(), None)).await, Ok(Delivery::Ended));
        assert_eq!(store.post(Post { revives: true, ..letter(status.as_str(), None) }).await, Ok(revived));
    }
    assert_eq!(store.claim_all(&*host).await, ["faulted"]);
}

pub async fn a_broadcast_reaches_each_subscriber_once(store: Subject) {
    let host = store.host("h").await;
    for (id, topics) in [("both", vec![1, 2]), ("one", vec![2]), ("other", vec![3]), ("left", vec![1])] {
        store
            .save(
                &*host,
                Change { subscribed: topics.into_iter().map(|number| (topic(number), None)).collect(), ..create(id) },
            )
            .await
            .unwrap();
    }
    store.save(&*host, Change { unsubscribed: vec![topic(1)], ..update("left", 1) }).await.unwrap();
    assert_eq!(
        (store.broadcast(event(1, &[1, 2], false)).await, store.broadcast(event(1, &[1, 2], false)).await),
        (Ok(Some(2)), Ok(None))
    );
    for (id, letters) in [("both", 1), ("one", 1), ("other", 0), ("left", 0)] {
        assert_eq!(store.inbox(id).await.len(), letters, "{id}");
    }
    assert_eq!(store.post(letter("one", Some(1))).await, Ok(Delivery::Duplicate));
}

pub async fn a_later_subscriber_gets_retained_events(store: Subject) {
    let host = store.host("h").await;
    let pause = || tokio::time::sleep(Duration::from_millis(2));
    store.broadcast(event(9, &[1], true)).await.unwrap();
    pause().await;
    let since = Some(store.now().await);
    for broadcast in [event(3, &[2], true), event(2, &[1, 2], true), event(1, &[1], false)] {
        store.broadcast(broadcast).await.unwrap();
        pause().await;
    }
    let subscribed = vec![(topic(1), since), (topic(2), since)];
    store
        .save(&*host, Change { subscribed: subscribed.clone(), ..at_rest(create("a"), Status::Waiting) })
        .await
        .unwrap();
    assert_eq!(
        (store.claim_all(&*host).await, store.inbox("a").await),
        (vec!["a".into()], vec![(1, "3".into()), (2, "2".into())])
    );
    store
        .save(
            &*host,
            Change { consumed: vec![1], discarded: vec![2], seen: 2, subscribed: subscribed.clone(), ..update("a", 2) },
        )
        .await
        .unwrap();
    assert_eq!(store.inbox("a").await, [(3, "2".into())]);

    assert!(!store.forget_broadcasts(store.now().await).await.unwrap());
    store.save(&*host, Change { subscribed, ..create("b") }).await.unwrap();
    assert_eq!((store.inbox("b").await.len(), store.broadcast(event(9, &[], false)).await), (0, Ok(Some(0))));
}

pub async fn stale_routes_are_refused(store: Subject) {
    store.write("catalog", 0, Vec::new()).await.unwrap();
    assert_eq!(store.broadcast(event(1, &[], false)).await, Err(StoreError::StaleRoutes));
    let commit = Commit {
        changes: vec![at_rest(create("a"), Status::Completed)],
        posts: Vec::new(),
        broadcasts: vec![event(1, &[], false)],
    };
    assert_eq!(
        (store.commit(None, commit.into()).await, store.head(&key("a")).await),
        (Err(StoreError::StaleRoutes), Ok(None))
    );
    assert_eq!(
        store.broadcast(Broadcast { routed_by: ("catalog".into(), 1), ..event(1, &[], false) }).await,
        Ok(Some(0))
    );
}

pub async fn owners_hear_of_letters(store: Subject) {
    struct Ear(tokio::sync::Notify);
    impl Watcher for Ear {
        fn notice(&self, notice: &Notice) {
            if matches!(notice, Notice::Mail(to, _) if *to == key("a")) {
                self.0.notify_one();
            }
        }
    }
    let (host, ear) = (store.host("h").await, Arc::new(Ear(Default::default())));
    store.watch(Arc::downgrade(&ear) as _);
    store.save(&*host, create("a")).await.unwrap();
    store.claim_all(&*host).await;
    // A notice may be lost, but not every one.
    for _ in 0..300 {
        store.post(letter("a", None)).await.unwrap();
        if tokio::time::timeout(Duration::from_millis(100), ear.0.notified()).await.is_ok() {
            return;
        }
    }
    panic!("no notice came");
}

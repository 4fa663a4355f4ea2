//! Broadcasts and subscriptions.

use futures_util::future::join_all;
use windlass_core::Time;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

pub async fn a_broadcast_reaches_each_subscriber_once(store: Subject) {
    for (id, topics) in [("both", &[1, 2][..]), ("one", &[2]), ("other", &[3]), ("left", &[1]), ("ended", &[1])] {
        store.put([create(id).listening(topics)]).await;
    }
    store.put([amend("left", 1).edits(|edits| edits.unsubscribed = vec![topic(1)])]).await;
    store.put([amend("ended", 1).at_rest(Status::Faulted)]).await;
    assert_eq!(store.spread(event(1, &[1, 2], false)).await, Some(2));
    assert_eq!(store.spread(event(1, &[1, 2], false)).await, None);
    for (id, letters) in [("both", 1), ("one", 1), ("other", 0), ("left", 0), ("ended", 0)] {
        assert_eq!(store.inbox(id).await.len(), letters, "{id}");
    }
    assert_eq!(store.post(letter("one", Some(1))).await, Ok(Delivery::Duplicate));
    store.deliver(letter("one", Some(2))).await;
    assert_eq!(store.spread(event(2, &[2], false)).await, Some(1));
}

pub async fn a_later_subscriber_gets_retained_events(store: Subject) {
    let host = store.host("h").await;
    store.spread(event(9, &[1], true)).await;
    pause().await;
    let since = Some(store.now().await);
    for broadcast in [event(3, &[2], true), event(2, &[1, 2], true), event(1, &[1], false)] {
        store.spread(broadcast).await;
        pause().await;
    }
    let subscribe = |edits: &mut Edits| edits.subscribed = vec![(topic(1), since), (topic(2), since)];
    store.put([create("a").at_rest(Status::Waiting).edits(subscribe)]).await;
    assert_eq!(store.claim_all(&*host).await, ["a"]);
    assert_eq!(store.inbox("a").await, [(1, "3".into()), (2, "2".into())]);
    let again = update("a", 2).seen(2).edits(subscribe).edits(|edits| {
        edits.consumed = vec![1];
        edits.discarded = vec![2];
    });
    store.save(&*host, again).await;
    assert_eq!(store.inbox("a").await, [(3, "2".into())]);

    assert_eq!(store.forget_broadcasts(None, store.now().await).await, Ok(false));
    store.put([create("b").edits(subscribe)]).await;
    assert_eq!(store.inbox("b").await, []);
    assert_eq!(store.spread(event(9, &[], false)).await, Some(0));
}

pub async fn a_subscriber_and_a_retained_event_never_miss_each_other(store: Subject) {
    let race = async |number: u128| {
        let id = number.to_string();
        let change = create(&id).edits(|edits| edits.subscribed = vec![(topic(number), Some(Time::UNIX_EPOCH))]);
        tokio::join!(store.put([change]), store.spread(event(number, &[number], true)));
        assert_eq!(store.inbox(&id).await, [(1, id)]);
    };
    join_all((0..40).map(race)).await;
}

pub async fn old_broadcasts_are_forgotten_some_at_a_time(store: Subject) {
    let broadcasts = (0..1100).map(|identity| event(identity, &[1], true)).collect();
    store.apply(Commit { broadcasts, ..Commit::default() }).await.unwrap();
    let later = store.now().await + LONG_TERM;
    assert_eq!(store.forget_broadcasts(None, Time::MIN_UTC).await, Ok(false));
    assert_eq!(store.forget_broadcasts(None, later).await, Ok(true));
    assert_eq!(store.forget_broadcasts(None, later).await, Ok(false));
    assert_eq!(store.exported().await, []);
}

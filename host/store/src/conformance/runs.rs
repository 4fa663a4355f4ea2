//! Events that start, and ids that are used again.

use futures_util::future::join_all;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

/// Delivers an event to `a`, and in the same commit starts it if it is new or has ended.
async fn deliver_or_start(store: &Subject, identity: u128) -> Delivery {
    loop {
        let start = match store.head(&key("a")).await.unwrap().map(|head| head.summary) {
            None => Some(create("a")),
            Some(last) if last.status().has_ended() => Some(succeed(&last, &format!("a@{}", last.created_at))),
            Some(_) => None,
        };
        match store.apply(Commit { posts: vec![letter("a", Some(identity))], ..commit_of(start) }).await {
            Err(StoreError::Exists | StoreError::Fenced) => {}
            committed => return committed.unwrap().deliveries[0],
        }
    }
}

pub async fn racing_events_start_one_run_and_none_is_lost(store: Subject) {
    for run in 0..3 {
        let deliveries = join_all((0..40).map(|event| deliver_or_start(&store, 40 * run + event))).await;
        assert_eq!(deliveries, [Delivery::Stored; 40]);
        assert_eq!(store.inbox("a").await.len(), 40);
        assert_eq!(store.count(TENANT, &Selector::default()).await, Ok(run as u64 + 1));
        store.put([amend("a", 1).at_rest(Status::Completed).seen(40)]).await;
        pause().await;
    }
}

pub async fn a_new_run_takes_the_id_and_its_receipts_and_nothing_else(store: Subject) {
    let first = create("a").listening(&[1]).edits(|edits| edits.added_parts = vec![part(1, "part")]);
    store.put([Change { state: b"first".into(), history: vec![1], history_count: 1, ..first }]).await;
    store.deliver(letter("a", Some(1))).await;
    let ended = amend("a", 1).at_rest(Status::Completed).seen(1).labelled(&[("plan", "gold")]);
    store.put([ended.edits(|edits| edits.answers = vec![(uuid(1), "yes".into())])]).await;
    let earlier = store.summary("a").await;
    pause().await;
    store.put([succeed(&earlier, "a@1")]).await;

    assert_eq!(store.summary("a@1").await, Summary { key: key("a@1"), ..earlier });
    assert_eq!((store.parts("a@1").await.len(), store.inbox("a@1").await.len()), (1, 1));
    assert_eq!(store.history(&key("a@1"), 0, 9).await.unwrap().len(), 1);
    let gold = Selector { labels: vec![("plan".into(), "gold".into())], ..Selector::default() };
    assert_eq!(store.listed(gold, 9).await, ["a@1"]);
    assert_eq!(store.listed(Selector::default(), 9).await, ["a", "a@1"]);
    let new = store.summary("a").await;
    assert_eq!((new.revision, new.posted, new.history_len), (1, 0, 0));
    assert_eq!(store.parts("a").await, []);
    assert_eq!(store.spread(event(5, &[1], false)).await, Some(0));
    assert_eq!(store.stored_bytes().await, 207);

    store.remove("a@1").await;
    store.put([amend("a", 1).at_rest(Status::Completed)]).await;
    store.put([succeed(&store.summary("a").await, "a@2")]).await;
    assert_eq!(store.post(letter("a", Some(1))).await, Ok(Delivery::Duplicate));
    assert_eq!(store.receipt_of("a", 1).await.unwrap().answer, "yes");
    store.remove("a").await;
    store.put([create("a")]).await;
    store.deliver(letter("a", Some(1))).await;
}

pub async fn only_a_run_at_rest_is_succeeded(store: Subject) {
    let host = store.host("h").await;
    let is_fenced =
        async |earlier: Summary| store.apply(commit_of([succeed(&earlier, "a@1")])).await == Err(StoreError::Fenced);
    store.save(&*host, create("a")).await;
    assert!(is_fenced(store.summary("a").await).await, "it has an owner");
    store.save(&*host, update("a", 1).at_rest(Status::Faulted)).await;
    let ended = store.summary("a").await;
    assert!(is_fenced(Summary { revision: 1, ..ended.clone() }).await);
    assert!(is_fenced(Summary { created_at: ended.created_at - LONG_TERM, ..ended.clone() }).await);
    assert!(is_fenced(Summary { key: key("unknown"), ..ended.clone() }).await);
    store.deliver(Post { postage: Postage::Reviving, ..letter("a", None) }).await;
    assert!(is_fenced(ended).await, "it is being resumed");
    assert_eq!(store.head(&key("a@1")).await, Ok(None));
}

pub async fn a_receipt_is_found_while_its_id_changes_hands(store: Subject) {
    let ended = |change: Change| change.at_rest(Status::Completed);
    store.put([ended(create("a")).edits(|edits| edits.answers = vec![(uuid(1), "yes".into())])]).await;
    for run in 0..30 {
        let next = ended(succeed(&store.summary("a").await, &format!("a@{run}")));
        let look = async {
            for _ in 0..8 {
                assert!(store.receipt_of("a", 1).await.is_some());
            }
        };
        tokio::join!(store.put([next]), look);
    }
}

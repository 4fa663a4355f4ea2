//! Inboxes, filed letters, receipts and notices.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

pub async fn a_letter_makes_an_instance_due(store: Subject) {
    let host = store.host("h").await;
    store.put([create("a").at_rest(Status::Waiting)]).await;
    assert!(store.claim_all(&*host).await.is_empty());
    assert_eq!(store.post(letter("unknown", None)).await, Ok(Delivery::NotFound));
    for identity in [None, None, Some(1)] {
        store.deliver(letter("a", identity)).await;
    }
    let (_, Letters { letters, has_more }) = store.claim(host.owner(), up_to(1)).await.unwrap().instances.remove(0);
    assert!(letters.iter().map(|letter| letter.number).eq(1..=3) && !has_more);
    assert!(letters.is_sorted_by_key(|letter| letter.at));
    assert_eq!(store.letters(&key("a"), Tray::Inbox, 2, 9).await.unwrap().letters, letters[2..]);
    assert_eq!(store.owned(host.owner()).await.unwrap(), [(key("a"), 3)]);
}

pub async fn a_release_does_not_hide_a_letter(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await;
    store.deliver(letter("a", None)).await;
    store.save(&*host, update("a", 1).at_rest(Status::Waiting)).await;
    assert_eq!(store.claim_all(&*host).await, ["a"]);
    store.save(&*host, update("a", 3).at_rest(Status::Waiting).seen(1)).await;
    assert!(store.claim_all(&*host).await.is_empty());
    assert_eq!(store.inbox("a").await.len(), 1, "a letter that was seen and not consumed is kept");
}

pub async fn letters_come_in_pages(store: Subject) {
    let host = store.host("h").await;
    let mut posts = vec![letter("many", None); Letters::PAGE + 1];
    posts.extend(vec![Post { body: vec![0; Letters::PAGE_BYTES / 2].into(), ..letter("large", None) }; 3]);
    store.apply(Commit { posts, ..commit_of([create("many"), create("large")]) }).await.unwrap();
    let claimed = store.claim(host.owner(), up_to(2)).await.unwrap().instances;
    let pages = claimed.iter().map(|(_, page)| (page.letters.len(), page.has_more)).sorted().collect_vec();
    assert_eq!(pages, [(2, true), (Letters::PAGE, true)]);
    for (id, after, limit, expected) in [
        ("many", 250, 7, (7, false)),
        ("many", 250, 6, (6, true)),
        ("many", u64::MAX, 6, (0, false)),
        ("large", 1, 9, (2, false)),
        ("unknown", 0, 9, (0, false)),
    ] {
        let page = store.letters(&key(id), Tray::Inbox, after, limit).await.unwrap();
        assert_eq!((page.letters.len(), page.has_more), expected, "{id} after {after}");
    }
}

pub async fn a_consumed_letter_stays_a_duplicate_and_a_discarded_one_does_not(store: Subject) {
    store.put([create("a")]).await;
    for (identity, delivery) in [(1, Delivery::Stored), (2, Delivery::Stored), (1, Delivery::Duplicate)] {
        assert_eq!(store.post(letter("a", Some(identity))).await, Ok(delivery));
    }
    let change = amend("a", 1).seen(2).edits(|edits| {
        edits.consumed = vec![1];
        edits.discarded = vec![2];
    });
    store.put([change]).await;
    assert_eq!(store.post(letter("a", Some(1))).await, Ok(Delivery::Duplicate));
    store.deliver(letter("a", Some(2))).await;
    assert_eq!(store.inbox("a").await, [(3, "Some(2)".into())]);
}

pub async fn an_ended_instance_takes_only_a_reviving_letter(store: Subject) {
    let host = store.host("h").await;
    for status in [Status::Completed, Status::Cancelled, Status::Faulted] {
        let id = status.as_str();
        store.put([create(id).at_rest(status)]).await;
        for postage in [Postage::Event, Postage::Urgent, Postage::Reviving] {
            let revives = postage == Postage::Reviving && status == Status::Faulted;
            let expected = if revives { Delivery::Stored } else { Delivery::Ended };
            assert_eq!(store.post(Post { postage, ..letter(id, Some(1)) }).await, Ok(expected));
        }
    }
    assert_eq!(store.claim_all(&*host).await, ["faulted"]);
}

pub async fn a_kept_letter_and_a_change_that_has_caught_up_never_miss_each_other(store: Subject) {
    let kept = |revision, identity| Post { postage: Postage::Kept(revision), ..letter("a", Some(identity)) };
    let having_seen = |seen| Change { expect: Expect::CaughtUp(1), ..create("a") }.at_rest(Status::Faulted).seen(seen);
    store.put([create("a").at_rest(Status::Faulted)]).await;
    store.deliver(kept(1, 1)).await;
    assert_eq!(store.apply(commit_of([having_seen(0)])).await, Err(StoreError::Fenced));
    store.put([having_seen(1)]).await;
    assert_eq!(store.post(kept(1, 2)).await, Ok(Delivery::Ended));
}

pub async fn a_full_inbox_takes_only_urgent_letters(store: Subject) {
    store.put([create("many"), create("large")]).await;
    // An import brings the inboxes near their limits, which would take long letter by letter.
    let mut records = store.exported().await;
    for record in &mut records {
        let Record::Instance(instance) = record else { continue };
        match &*instance.summary.key.id {
            "many" => instance.summary.letters = INBOX_LETTERS - 1,
            _ => instance.summary.mail_bytes = INBOX_BYTES - 1,
        }
    }
    store.import(records).await.unwrap();
    for id in ["many", "large"] {
        store.deliver(letter(id, Some(1))).await;
        assert_eq!(store.post(letter(id, Some(2))).await, Ok(Delivery::Full));
        assert_eq!(store.post(letter(id, Some(1))).await, Ok(Delivery::Duplicate));
        store.deliver(Post { postage: Postage::Urgent, ..letter(id, None) }).await;
        store.put([amend(id, 1).edits(|edits| edits.consumed = vec![1, 2])]).await;
        store.deliver(letter(id, Some(2))).await;
    }
}

pub async fn filed_letters_are_found_by_topic_and_not_claimed(store: Subject) {
    let host = store.host("h").await;
    let posts = (1..=5).map(|identity| letter("a", Some(identity))).collect();
    store.apply(Commit { posts, ..commit_of([create("a")]) }).await.unwrap();
    let inbox = store.tray("a", Tray::Inbox).await;
    let topics = |numbers: &[u128]| numbers.iter().copied().map(topic).collect_vec();
    let under = |numbers| Tray::FiledUnder(topics(numbers));
    let filed = vec![(1, topics(&[7])), (2, topics(&[7, 8, 7])), (3, topics(&[8])), (4, Vec::new()), (9, topics(&[7]))];
    store.put([amend("a", 1).edits(|edits| edits.filed = filed)]).await;
    assert_eq!(store.claim(host.owner(), up_to(1)).await.unwrap().instances[0].1.letters, inbox[4..]);
    assert_eq!(store.tray("a", Tray::Filed).await, inbox[..4]);
    assert_eq!(store.numbers("a", under(&[7])).await, [1, 2]);
    assert_eq!(store.numbers("a", under(&[8, 7, 6])).await, [1, 2, 3]);
    let page = store.letters(&key("a"), under(&[7, 8]), 1, 1).await.unwrap();
    assert_eq!(page, Letters { letters: inbox[1..2].into(), has_more: true });
    assert_eq!(store.summary("a").await.letters, 5);

    let change = update("a", 3).edits(|edits| {
        edits.filed = vec![(2, topics(&[8, 6])), (5, topics(&[7]))];
        edits.consumed = vec![1, 5];
        edits.discarded = vec![3];
    });
    store.save(&*host, change).await;
    assert_eq!(store.letters(&key("a"), under(&[7]), 0, 1).await, Ok(Letters::default()));
    assert_eq!(store.numbers("a", under(&[8])).await, [2]);
    assert_eq!(store.numbers("a", under(&[6])).await, [2]);
    assert_eq!(store.numbers("a", Tray::Filed).await, [2, 4]);
    assert_eq!(store.summary("a").await.letters, 2);
    assert_eq!(store.post(letter("a", Some(1))).await, Ok(Delivery::Duplicate));
    store.deliver(letter("a", Some(3))).await;
}

pub async fn a_request_that_nothing_took_in_time_can_be_sent_again(store: Subject) {
    store.put([create("a")]).await;
    let request = |expires| Post { expires: Some(expires), ..letter("a", Some(1)) };
    let deadline = store.now().await;
    store.deliver(request(deadline)).await;
    pause().await;
    let (now, receipt) = store.receipt(&key("a"), uuid(1)).await.unwrap();
    assert!(!receipt.unwrap().holds_at(now));
    let taken = amend("a", 1).edits(|edits| edits.answers = vec![(uuid(1), "taken".into())]);
    let late = store.apply(Commit { not_after: Some(deadline), ..commit_of([taken]) }).await;
    assert_eq!(late, Err(StoreError::TooLate));

    let expires = now + LONG_TERM;
    store.deliver(request(expires)).await;
    store.put([amend("a", 1).edits(|edits| edits.consumed = vec![1])]).await;
    assert_eq!(store.receipt_of("a", 1).await, Some(Receipt { expires: Some(expires), ..Receipt::default() }));
    assert_eq!(store.post(request(expires)).await, Ok(Delivery::Duplicate));
    assert_eq!(store.numbers("a", Tray::Inbox).await, [2]);
}

pub async fn an_answer_outlasts_its_deadline_and_its_instance_ending(store: Subject) {
    store.put([create("a")]).await;
    let request = Post { expires: Some(store.now().await), ..letter("a", Some(1)) };
    store.deliver(request.clone()).await;
    let change = amend("a", 1).at_rest(Status::Completed).seen(1).edits(|edits| {
        edits.consumed = vec![1];
        edits.answers = vec![(uuid(1), "taken".into()), (uuid(1), "yes".into())];
    });
    store.put([change]).await;
    pause().await;
    assert_eq!(store.post(request).await, Ok(Delivery::Duplicate));
    assert_eq!(store.receipt_of("a", 1).await, Some(Receipt { expires: None, answer: "yes".into() }));
    assert_eq!([store.receipt_of("a", 2).await, store.receipt_of("unknown", 1).await], [None, None]);
}

pub async fn a_request_is_applied_or_withdrawn_and_never_both(store: Subject) {
    for round in 0..40_u32 {
        let id = &round.to_string();
        store.put([create(id)]).await;
        let deadline = store.now().await + Duration::from_micros(500) * round;
        store.deliver(Post { expires: Some(deadline), ..letter(id, Some(1)) }).await;
        let taken = amend(id, 1).edits(|edits| edits.answers = vec![(uuid(1), "taken".into())]);
        let is_withdrawn = async {
            loop {
                let (now, receipt) = store.receipt(&key(id), uuid(1)).await.unwrap();
                let receipt = receipt.unwrap();
                if receipt.expires.is_none() || !receipt.holds_at(now) {
                    return receipt.expires.is_some();
                }
                tokio::task::yield_now().await;
            }
        };
        let take = store.apply(Commit { not_after: Some(deadline), ..commit_of([taken]) });
        let (is_withdrawn, applied) = tokio::join!(is_withdrawn, take);
        assert_eq!(applied.err(), is_withdrawn.then_some(StoreError::TooLate));
    }
}

pub async fn watchers_hear_of_letters_and_of_what_is_due(store: Subject) {
    struct Ear(tokio::sync::mpsc::UnboundedSender<Notice>);
    impl Watcher for Ear {
        fn notice(&self, notice: &Notice) {
            drop(self.0.send(notice.clone()));
        }
    }
    let host = store.host("h").await;
    store.save(&*host, create("a")).await;
    let (sender, mut notices) = tokio::sync::mpsc::unbounded_channel();
    let ear: Arc<dyn Watcher> = Arc::new(Ear(sender));
    store.watch(Arc::downgrade(&ear));
    let mut next = async || tokio::time::timeout(Duration::from_secs(60), notices.recv()).await.unwrap().unwrap();

    store.deliver(letter("a", Some(1))).await;
    let Notice::Mail(to, Some(heard)) = next().await else { panic!("no letter came along") };
    assert_eq!((to, vec![heard]), (key("a"), store.tray("a", Tray::Inbox).await));
    store.save(&*host, update("a", 1).at_rest(Status::Waiting)).await;
    assert!(matches!(next().await, Notice::Due(_)), "it was released with an unseen letter");
}

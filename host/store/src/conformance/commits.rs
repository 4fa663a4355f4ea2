//! When a commit applies, and named records.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use itertools::Itertools;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

pub async fn a_commit_is_all_or_nothing(store: Subject) {
    let host = store.host("h").await;
    for id in ["parent", "taken"] {
        store.save(&*host, create(id)).await;
    }
    let commit = |revision, child| {
        let commit = Commit {
            posts: vec![letter(child, None), letter("parent", None), letter("unknown", None)],
            broadcasts: vec![event(1, &[], false)],
            usage: vec![usage("calls", 1)],
            ..commit_of([update("parent", revision).with(|change| change.state = b"next".into()), create(child)])
        };
        store.commit(Some(host.owner()), commit.into())
    };
    assert_eq!(commit(9, "child").await, Err(StoreError::Fenced));
    assert_eq!(commit(1, "taken").await, Err(StoreError::Exists));
    assert_eq!(store.head(&key("child")).await, Ok(None));
    assert_eq!(store.summary("parent").await.revision, 1);
    assert_eq!([store.inbox("parent").await.len(), store.inbox("taken").await.len()], [0, 0]);

    let deliveries = vec![Delivery::Stored, Delivery::Stored, Delivery::NotFound];
    assert_eq!(commit(1, "child").await, Ok(Committed { deliveries, reached: vec![Some(0)] }));
    assert_eq!(store.loaded("parent").await.state, b"next");
    assert_eq!([store.inbox("parent").await.len(), store.inbox("child").await.len()], [1, 1]);
    assert_eq!(store.spread(event(1, &[], false)).await, None);
    assert_eq!(store.tally(TENANT, "calls").await, Ok(1));
}

pub async fn a_summary_says_what_was_committed(store: Subject) {
    let now = store.now().await;
    let origin = Origin { parent: Some("parent".into()), input_digest: uuid(9) };
    let change = create("a").in_line("mailer", now).labelled(&[("plan", "gold")]).seen(1).standing(|standing| {
        standing.group.task = Some("/do/0/pay".into());
        standing.wake_at = Some(now + LONG_TERM);
        standing.stored_bytes = 1 << 40;
        standing.tags = vec![Tag::running("d"), Tag::text_of("d")];
        standing.details.earlier_runs = 3;
    });
    let change = Change { expect: Expect::Absent(origin.clone()), ..change };
    store.apply(Commit { posts: vec![letter("a", None)], ..commit_of([change.clone()]) }).await.unwrap();
    let summary = store.summary("a").await;
    assert_eq!((summary.standing, summary.origin), (change.standing, origin));
    assert_eq!((summary.revision, summary.posted, summary.letters, summary.mail_bytes), (1, 1, 1, 4));
    assert!(now <= summary.created_at && summary.created_at == summary.updated_at);
}

pub async fn of_rival_creations_one_succeeds(store: Subject) {
    let hosts = [store.host("h1").await, store.host("h2").await];
    let results = join_all(hosts.iter().cycle().take(20).map(|host| store.try_save(&**host, create("a")))).await;
    assert_eq!(results.iter().filter(|result| **result == Err(StoreError::Exists)).count(), 19, "{results:?}");
    assert_eq!(store.counts(TENANT).await.unwrap(), [(group(Status::Running), 1)]);
}

pub async fn a_refused_commit_does_not_fail_those_beside_it(store: Subject) {
    let is_refused = |number: u64| number.is_multiple_of(3);
    let commits = (0..60).map(|number| {
        let id = number.to_string();
        let change = if is_refused(number) { amend(&id, 1) } else { create(&id) };
        let change = change.edits(|edits| edits.added_parts = vec![part(number, shared(number))]);
        let posts = vec![letter(&id, Some(number.into())), letter("unknown", None)];
        store.apply(Commit { posts, usage: vec![usage("calls", 1)], ..commit_of([change]) })
    });
    for (number, result) in (0..).zip(join_all(commits).await) {
        if is_refused(number) {
            assert_eq!(result, Err(StoreError::Fenced));
            continue;
        }
        assert_eq!(result.unwrap().deliveries, [Delivery::Stored, Delivery::NotFound]);
        assert!(store.parts(&number.to_string()).await == [(number, shared(number).bytes.to_vec())]);
        assert_eq!(store.inbox(&number.to_string()).await, [(1, format!("Some({number})"))]);
    }
    assert_eq!(store.tally(TENANT, "calls").await, Ok(40));
}

pub async fn a_guarded_commit_needs_the_version_that_it_was_made_from(store: Subject) {
    let guarded = |id, version| store.apply(Commit { guard: Some(guard(version)), ..commit_of([create(id)]) });
    guarded("a", 0).await.unwrap();
    assert_eq!(store.write("catalog", 0, Some("one".into())).await, Ok(true));
    assert_eq!(guarded("b", 0).await, Err(StoreError::Outdated));
    assert_eq!(store.broadcast(event(1, &[], false), guard(0)).await, Err(StoreError::Outdated));
    assert_eq!(store.broadcast(event(1, &[], false), guard(1)).await, Ok(Some(0)));
    guarded("b", 1).await.unwrap();
    assert_eq!(store.write("catalog", 1, None).await, Ok(true));
    assert_eq!(guarded("c", 1).await, Err(StoreError::Outdated));
    guarded("c", 0).await.unwrap();
}

pub async fn no_guarded_commit_outlasts_a_write_of_its_record(store: Subject) {
    let start = |number: u32| store.apply(Commit { guard: Some(guard(0)), ..commit_of([create(&number.to_string())]) });
    let write = async {
        assert_eq!(store.write("catalog", 0, Some("one".into())).await, Ok(true));
        store.count(TENANT, &Selector::default()).await.unwrap()
    };
    let (before, counted, after) = tokio::join!(join_all((0..40).map(start)), write, join_all((40..80).map(start)));
    assert_eq!(before.iter().chain(&after).flatten().count() as u64, counted);
}

pub async fn a_commit_after_its_time_is_refused(store: Subject) {
    let now = store.now().await;
    let by = |time| store.apply(Commit { not_after: Some(time), ..commit_of([create("a")]) });
    assert_eq!(by(now - Duration::from_millis(1)).await, Err(StoreError::TooLate));
    by(now + LONG_TERM).await.unwrap();
}

/// Whoever repeats a commit whose answer was lost must not be told that it never applied.
pub async fn a_repeated_commit_is_told_that_its_instance_has_changed(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await;
    let past = Some(store.now().await - LONG_TERM);
    let stale = |changes| Commit { changes, guard: Some(guard(7)), not_after: past, ..Commit::default() };
    for (changes, refusal) in [
        (vec![create("a")], StoreError::Exists),
        (vec![update("a", 9), create("a")], StoreError::Fenced),
        (vec![update("a", 1)], StoreError::Outdated),
    ] {
        assert_eq!(store.commit(Some(host.owner()), stale(changes).into()).await, Err(refusal));
    }
    host.leave().await.unwrap();
    let late = store.commit(Some(host.owner()), stale(vec![create("a")]).into()).await;
    assert_eq!(late, Err(StoreError::LeaseLost));
}

pub async fn a_named_record_changes_only_from_its_version(store: Subject) {
    assert_eq!(store.read("x").await, Ok(None));
    assert_eq!(store.write("x", 1, Some("nine".into())).await, Ok(false));
    for version in 0..2 {
        let rivals = try_join_all((0..10).map(|byte| store.write("x", version, Some(vec![byte].into())))).await;
        let winner = rivals.unwrap().iter().positions(|won| *won).exactly_one().ok().unwrap();
        let written = Register { version: version + 1, bytes: vec![winner as u8].into() };
        assert_eq!(store.read("x").await, Ok(Some(written)));
    }
    assert_eq!(store.write("x", 1, None).await, Ok(false));
    assert_eq!(store.write("x", 2, None).await, Ok(true));
    assert_eq!(store.read("x").await, Ok(None));

    let first = Register::first("ten", store.now().await);
    let rivals = try_join_all((0..10).map(|_| store.create("x", first.clone()))).await.unwrap();
    assert_eq!(rivals.into_iter().filter(|won| *won).count(), 1);
    assert_eq!(store.read("x").await, Ok(Some(first)));
    assert_eq!(store.write("x", 2, None).await, Ok(false));
}

pub async fn names_are_listed_by_prefix_in_pages(store: Subject) {
    for name in ["b/é", "a", "b/1", "b", "b/10", "b/Z", "b0", "c"] {
        assert_eq!(store.write(name, 0, Some(Vec::new().into())).await, Ok(true));
    }
    let names = async |prefix, after, limit| {
        let found = store.names(prefix, after, limit).await.unwrap();
        found.into_iter().map(|(name, version)| format!("{name}={version}")).join(" ")
    };
    assert_eq!(names("b/", "", usize::MAX).await, "b/1=1 b/10=1 b/Z=1 b/é=1");
    assert_eq!(names("b/", "b/1", 2).await, "b/10=1 b/Z=1");
    assert_eq!(names("b/", "c", 2).await, "");
    assert_eq!(store.all_names("").await.unwrap().len(), 8);
}

//! How hosts share what applications have queued, and the commits that apply it.

use windlass_store::conformance::fixture::*;
use windlass_store::{Commit, Lease, StoreError, Submission};
use windlass_test_support::Postgres;

use crate::empty;

async fn take(store: &Subject, host: &dyn Lease) -> Vec<Submission> {
    store.intake().unwrap().take(host.owner()).await.unwrap()
}

fn bodies(taken: &[Submission]) -> Vec<&str> {
    taken.iter().map(|submission| &*submission.body).collect()
}

#[tokio::test]
async fn the_submissions_of_an_instance_are_with_one_host_until_it_is_gone() {
    let Some(server) = Postgres::start() else { return };
    let store = Subject::of(empty(&server).await);
    let first = store.host("first").await;
    let second = store.host("second").await;
    server.sql("SELECT windlass.start('w', 'a', '1')");
    assert_eq!(bodies(&take(&store, &*first).await), ["1"]);
    server.sql("SELECT windlass.start('w', 'a', '2'), windlass.start('w', 'b', '3')");
    assert_eq!(bodies(&take(&store, &*second).await), ["3"]);
    first.leave().await.unwrap();
    assert_eq!(bodies(&take(&store, &*second).await), ["1", "2", "3"]);
    assert_eq!(take(&store, &*first).await, []);
}

#[tokio::test]
async fn a_submission_applies_once_even_after_a_purge_and_never_once_it_is_refused_or_forgotten() {
    let Some(server) = Postgres::start() else { return };
    let store = Subject::of(empty(&server).await);
    let host = store.host("h").await;
    server.sql("SELECT windlass.start('w', tenant => name) FROM unnest('{kept,kept,gone,gone}'::text[]) name");
    let [applied, refused, forgotten, both] = &take(&store, &*host).await[..] else { panic!("four were queued") };
    let start = |submission: &Submission| Commit { submission: Some(submission.key), ..commit_of([create("a")]) };

    store.put([create("a")]).await;
    assert_eq!(store.apply(start(applied)).await, Err(StoreError::Exists));
    store.remove("a").await;
    store.apply(start(applied)).await.unwrap();
    store.remove("a").await;
    for submission in [refused, both] {
        store.intake().unwrap().refuse(submission.key, "no").await.unwrap();
    }
    store.forget_submissions("gone").await.unwrap();
    for submission in [applied, refused, forgotten] {
        assert_eq!(store.apply(start(submission)).await, Err(StoreError::Fenced));
    }
    assert_eq!(take(&store, &*host).await, []);
    assert_eq!(server.sql("SELECT tenant, refusal FROM windlass.intake"), "kept|no");
}

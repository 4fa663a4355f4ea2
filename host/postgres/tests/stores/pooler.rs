//! The store through PgBouncer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use windlass_store::conformance::fixture::*;
use windlass_store::conformance::transfers::{check_filled, fill};
use windlass_store::{Notice, Report, StoreError, Watcher, conformance};
use windlass_test_support::{PATIENCE, Postgres};

use crate::empty;

const LISTENERS: &str = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN windlass'";

#[tokio::test(flavor = "multi_thread")]
async fn it_conforms_through_a_pooler() {
    let Some(server) = Postgres::start_pooled() else { return };
    conformance::check(async || empty(&server).await).await;
}

#[tokio::test]
async fn it_works_through_a_pooler_where_the_default_isolation_is_stricter() {
    let Some(server) = Postgres::start_pooled() else { return };
    server.sql("ALTER ROLE windlass SET default_transaction_isolation = 'serializable'");
    let store = Subject::of(empty(&server).await);
    fill(&store).await;
    check_filled(&store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_id_stays_held_when_the_pooler_replaces_its_sessions() {
    let Some(server) = Postgres::start_pooled() else { return };
    let store = Subject::of(empty(&server).await);
    let host = store.host("h1").await;
    server.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
         WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
    );
    assert_eq!(store.join(Some("h1"), LONG_TERM).await.err(), Some(StoreError::HostIdInUse("h1".into())));
    host.renew(Report::default()).await.unwrap();
}

#[derive(Default)]
struct Ear(AtomicBool);

impl Watcher for Ear {
    fn notice(&self, _: &Notice) {
        self.0.store(true, SeqCst);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_listens_through_a_pooler_that_leaves_it_its_session() {
    let Some(server) = Postgres::start().and_then(|server| server.behind_pooler("session")) else { return };
    let store = Subject::of(empty(&server).await);
    let ear = Arc::new(Ear::default());
    store.watch(Arc::downgrade(&ear) as _);
    store.claim_all(&*store.host("h").await).await;
    let hear = async {
        while !ear.0.load(SeqCst) {
            server.sql("NOTIFY windlass");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, hear).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn no_shared_session_is_left_listening() {
    let Some(server) = Postgres::start_pooled() else { return };
    let store = Subject::of(empty(&server).await);
    let host = store.host("h").await;
    store.claim_all(&*host).await;
    for _ in 0..20 {
        assert_eq!(server.sql(LISTENERS), "0");
    }
}

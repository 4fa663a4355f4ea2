//! What the server holds, and what happens when it objects or is silent.

use std::time::Duration;

use futures_util::future::join_all;
use windlass_core::instance::Status;
use windlass_postgres::PostgresStore;
use windlass_store::conformance::fixture::*;
use windlass_store::conformance::transfers::{check_filled, clear, fill};
use windlass_store::{Broadcast, Change, Report, StoreError};
use windlass_test_support::{Postgres, Proxy, eventually};

use crate::empty;

pub const TABLES_WITH_ROWS: &str = "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables
    WHERE schemaname = 'windlass'
    AND query_to_xml(format('SELECT 1 AS one FROM windlass.%I LIMIT 1', tablename), false, true, '')::text <> ''";

#[tokio::test]
async fn a_broadcast_stores_its_body_once_and_nothing_is_left_of_what_was_removed() {
    let Some(server) = Postgres::start() else { return };
    let store = Subject::of(empty(&server).await);
    fill(&store).await;
    check_filled(&store).await;
    store.put((0..50).map(|number| create(&number.to_string()).listening(&[9]))).await;
    assert_eq!(store.spread(Broadcast { body: shared(9), ..event(9, &[9], true) }).await, Some(50));
    let copies =
        "SELECT count(*) FROM windlass.letters WHERE length(body) > 100; SELECT max(holders) FROM windlass.shared";
    assert_eq!(server.sql(copies), "0\n51");
    clear(&store).await;
    assert_eq!(server.sql(TABLES_WITH_ROWS), "format");
}

#[tokio::test]
async fn a_commit_that_the_server_objects_to_fails_alone() {
    let Some(server) = Postgres::start() else { return };
    empty(&server).await;
    server.sql(
        "CREATE ROLE host LOGIN; GRANT ALL ON SCHEMA windlass TO host;
         GRANT ALL ON ALL TABLES IN SCHEMA windlass TO host; GRANT ALL ON ALL SEQUENCES IN SCHEMA windlass TO host;
         REVOKE INSERT ON windlass.archive FROM host",
    );
    let store = Subject::of(PostgresStore::connect(&server.url().replace("windlass@", "host@")).await.unwrap());
    let change = |number: u32| -> Change {
        let archived = if number % 20 == 7 { vec![part(1, "part")] } else { Vec::new() };
        create(&number.to_string()).edits(|edits| edits.archived_parts = archived)
    };
    let results = join_all((0..60).map(|number| store.apply(commit_of([change(number)])))).await;
    for (number, result) in results.into_iter().enumerate() {
        let refusal = StoreError::Refused("permission denied for table archive".into());
        assert_eq!(result.err(), (number % 20 == 7).then_some(refusal));
    }
    assert_eq!(store.counts(TENANT).await.unwrap()[0].1, 57);
}

#[tokio::test]
async fn a_damaged_row_holds_up_no_other() {
    let Some(server) = Postgres::start() else { return };
    let store = Subject::of(empty(&server).await);
    store.put([create("bad").labelled(&[("plan", "gold")]), create("good")]).await;
    server.sql("UPDATE windlass.instance_rows SET details = '\\x0201', status = 'runnimg' WHERE id = 'bad'");
    let host = store.host("h").await;
    assert_eq!(store.claim_all(&*host).await, ["bad", "good"]);
    assert_eq!(store.exported().await.len(), 2);
    store.remove("bad").await;
    assert_eq!(store.listed(Default::default(), 9).await, ["good"]);
}

#[tokio::test]
async fn it_works_where_the_default_isolation_is_stricter() {
    let Some(server) = Postgres::start() else { return };
    server.sql("ALTER ROLE windlass SET default_transaction_isolation = 'serializable'");
    let store = Subject::of(empty(&server).await);
    fill(&store).await;
    check_filled(&store).await;
}

#[tokio::test]
async fn a_host_rejoins_through_the_second_server_when_the_first_is_silent() {
    let Some(server) = Postgres::start() else { return };
    let first = Proxy::to(server.port);
    let url =
        format!("postgres://windlass@127.0.0.1:{},127.0.0.1:{}/postgres?connect_timeout=600", first.port, server.port);
    let store = Subject::of(PostgresStore::connect(&url).await.unwrap());
    let lost = store.host("before").await;
    store.save(&*lost, create("a")).await;
    first.partition();
    drop(lost);

    // A host gives each attempt less time than the silent server would take.
    let patience = Duration::from_secs(2);
    assert!(tokio::time::timeout(patience, store.join(None, LONG_TERM)).await.is_err());
    let host = store.host("after").await;
    host.renew(Report::default()).await.unwrap();
    store.save(&*host, create("b")).await;
    assert_eq!(store.owner_of("a").await, Some("before".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_waits_for_the_standby_though_the_default_is_local() {
    let Some(server) = Postgres::start() else { return };
    server.sql("ALTER ROLE windlass SET synchronous_commit = local");
    let store = Subject::of(empty(&server).await);
    server.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
    server.sql("SELECT pg_reload_conf()");
    let commits = tokio::spawn(async move {
        // The server takes a moment to learn of the setting.
        for number in 0.. {
            store.put([create(&number.to_string())]).await;
        }
    });
    eventually("a commit waits", || {
        assert!(!commits.is_finished(), "a commit has failed");
        (server.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "1").then_some(())
    });
    commits.abort();
}

#[tokio::test]
async fn plans_made_for_an_empty_store_do_not_read_all_of_a_full_one() {
    let Some(server) = Postgres::start() else { return };
    let store = Subject::of(empty(&server).await);
    server.sql("ALTER TABLE windlass.instance_rows SET (autovacuum_enabled = off)");
    server.sql("VACUUM ANALYZE");
    let host = store.host("h").await;
    const BATCHES: usize = 40;
    for batch in 0..BATCHES {
        let ids: Vec<_> = (0..20).map(|number| format!("{batch}-{number}")).collect();
        join_all(ids.iter().map(|id| store.save(&*host, create(id)))).await;
        join_all(ids.iter().map(|id| store.save(&*host, update(id, 1)))).await;
        join_all(ids.iter().map(|id| store.save(&*host, update(id, 2).at_rest(Status::Completed)))).await;
    }
    drop((host, store));
    let others = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'windlass'";
    while server.sql(others) != "0" {
        tokio::task::yield_now().await;
    }
    let read =
        server.sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'instance_rows'");
    assert!(read.parse::<usize>().unwrap() < BATCHES * 20 * 10, "{read} rows were read");
}

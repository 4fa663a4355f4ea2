//! The conformance suite, what is particular to PostgreSQL, and what takes more than one kind of store.

mod agreement;
mod format1;
mod intake;
mod pooler;
mod server;

use windlass_postgres::PostgresStore;
use windlass_sled::SledStore;
use windlass_store::conformance::fixture::*;
use windlass_store::conformance::transfers::{check_filled, copy, fill};
use windlass_store::{MemoryStore, conformance};
use windlass_test_support::{Folder, Postgres};

async fn empty(server: &Postgres) -> PostgresStore {
    server.sql("DROP SCHEMA IF EXISTS windlass CASCADE");
    PostgresStore::connect(&server.url()).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_conforms() {
    let Some(server) = Postgres::start() else { return };
    conformance::check(async || empty(&server).await).await;
}

#[tokio::test]
async fn an_export_of_each_store_imports_into_each_other() {
    let Some(server) = Postgres::start() else { return };
    let folder = Folder::new();
    let mut names = 0..;
    let mut empty_store = async |kind| match kind {
        "memory" => Subject::of(MemoryStore::new()),
        "sled" => Subject::of(SledStore::open(folder.join(&names.next().unwrap().to_string())).unwrap()),
        _ => Subject::of(empty(&server).await),
    };
    let kinds = ["memory", "sled", "postgres"];
    for from in kinds {
        let source = empty_store(from).await;
        fill(&source).await;
        for (to, at_once) in kinds.into_iter().filter(|to| *to != from).zip([1, 100]) {
            let target = empty_store(to).await;
            copy(&source, &target, at_once).await;
            check_filled(&target).await;
        }
    }
}

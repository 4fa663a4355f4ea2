//! Runs a test on sled and on PostgreSQL.

use std::sync::Arc;

use windlass::store::Store;
use windlass::{Bundle, CloudEvent, PostgresStore, Runtime, RuntimeBuilder, SledStore};
use windlass_test_support::{Folder, Postgres};

use crate::setup::builder;

/// An empty store that several hosts can share.
#[derive(Clone)]
pub struct Shared(pub Arc<dyn Store>);

impl Shared {
    pub fn builder(&self) -> RuntimeBuilder {
        builder().shared_store(self.0.clone()).host_id(windlass::store::fresh_host_id())
    }

    pub async fn host(&self, bundle: Bundle) -> Runtime {
        self.builder().bundle(bundle).start().await.unwrap()
    }
}

pub async fn on_both_stores(test: impl AsyncFn(Shared)) {
    println!("on sled");
    let folder = Folder::new();
    test(Shared(Arc::new(SledStore::open(folder.join("store")).unwrap()))).await;
    if let Some(postgres) = Postgres::start() {
        println!("on PostgreSQL");
        test(Shared(Arc::new(PostgresStore::connect(&postgres.url()).await.unwrap()))).await;
    }
}

/// The workflow `test.NAME`, with this `document.metadata`.
pub fn flow_with(name: &str, metadata: &str, tasks: &str) -> Bundle {
    let document =
        format!("{{dsl: '1.0.3', namespace: test, name: {name}, version: '1.0.0', metadata: {{{metadata}}}}}");
    Bundle::new().source(format!("{name}.yaml"), format!("document: {document}\ndo:\n{}\n", tasks.trim_matches('\n')))
}

pub fn event(event_type: &str, id: impl ToString, data: serde_json::Value) -> CloudEvent {
    let data = windlass::Value::from_serde(&data).unwrap();
    CloudEvent::new(event_type, "/test", data).unwrap().with("id", id.to_string()).unwrap()
}

//! Tenants are created, changed, metered and deleted while hosts run.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass::store::Store;
use windlass::{
    Bundle, Database, Error, Hosting, MemoryStore, Secret, SecretSettings, Selector, Status, Tenant, TenantPolicy,
    TenantSettings,
};
use windlass_test_support::{Folder, Mock, PATIENCE, Reply};

use crate::setup::*;
use crate::stores::{Shared, event, on_both_stores};

const KEY: &str = "a-made-up-key-of-more-than-32-characters";
const DOOMED: &str = "zqxjdoomed";

async fn exported(store: &dyn Store) -> String {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1 << 20);
    store.export(sender).await.unwrap();
    let mut text = String::new();
    while let Some(record) = receiver.recv().await {
        text += &format!("{record:?}\n");
    }
    text
}

fn sending_a_secret(url: &str) -> Bundle {
    callable(component("probe").allow_http([url]).secrets(["crm"]), &["http"])
}

fn with_secret(url: &str, secret: SecretSettings) -> TenantSettings {
    TenantSettings::new().allow_http([url]).secret("crm", secret.origins([url]).header("X-Key: {}"))
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_and_encrypted_secrets_reach_every_host() {
    on_both_stores(async |store| {
        let mock = Mock::start(|_| Reply::text(200, ""));
        let host = store.builder().secrets_key(KEY).start().await.unwrap();
        let office = store.builder().secrets_key(KEY).hosting(Hosting::Nothing).start().await.unwrap();
        let acme = office.tenant("acme");
        let created = acme.create(with_secret(&mock.url, SecretSettings::stored("first-value"))).await.unwrap();
        assert!(matches!(acme.create(TenantSettings::new()).await, Err(Error::Conflict(_))));
        assert!(matches!(office.tenant("zeta").change(TenantSettings::new()).await, Err(Error::NotFound(_))));
        assert!(
            !json!(created).to_string().contains("first-value") && !exported(&*store.0).await.contains("first-value")
        );

        host.tenant("acme").deploy(sending_a_secret(&mock.url)).await.unwrap();
        let sent = async || {
            attempt(&acme, "http", json!({"url": mock.url})).await?;
            Ok::<_, Value>(mock.received().pop().unwrap().header("x-key").to_owned())
        };
        assert_eq!(sent().await.unwrap(), "first-value");
        acme.change(with_secret(&mock.url, SecretSettings::stored("second-value"))).await.unwrap();
        eventually(async || (sent().await.unwrap() == "second-value").then_some(())).await;

        let mut narrowed = acme.describe().await.unwrap().settings.unwrap();
        narrowed.allow_http.clear();
        acme.change(narrowed).await.unwrap();
        assert_eq!(eventually(async || sent().await.err()).await["status"], 403);
        host.shutdown().await;
    })
    .await;
}

#[tokio::test]
async fn a_secret_needs_a_key_or_a_provider_and_each_tenant_gets_its_own() {
    let mock = Mock::start(|_| Reply::text(200, ""));
    let bare = builder().store(MemoryStore::new()).start().await.unwrap();
    for (secret, cause) in [(SecretSettings::stored("x"), "has no key"), (SecretSettings::provided(), "no provider")] {
        assert!(refusal(bare.tenant("acme").create(with_secret(&mock.url, secret)).await).contains(cause));
    }

    let edition = Arc::new(Mutex::new(1));
    let current = edition.clone();
    let provider =
        move |tenant, name| std::future::ready(Ok::<_, String>(Some(format!("{name}-of-{tenant}-{}", current.lock()))));
    let host =
        builder().store(MemoryStore::new()).secret("crm", Secret::new("the-operators")).secrets_provider(provider);
    let runtime = host.start().await.unwrap();
    let settings = with_secret(&mock.url, SecretSettings::provided());
    for name in ["acme", "zeta"] {
        runtime.tenant(name).create(settings.clone()).await.unwrap();
        runtime.tenant(name).deploy(sending_a_secret(&mock.url)).await.unwrap();
        attempt(&runtime.tenant(name), "http", json!({"url": mock.url})).await.unwrap();
    }
    *edition.lock() = 2;
    runtime.tenant("acme").change(settings).await.unwrap();
    attempt(&runtime.tenant("acme"), "http", json!({"url": mock.url})).await.unwrap();
    let sent: Vec<_> = mock.received().iter().map(|request| request.header("x-key").to_owned()).collect();
    assert_eq!(sent, ["crm-of-acme-1", "crm-of-zeta-1", "crm-of-acme-2"]);
}

#[tokio::test]
async fn any_public_origin_is_no_private_one() {
    let mock = Mock::start(|_| Reply::text(200, ""));
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let (acme, zeta) = (runtime.tenant("acme"), runtime.tenant("zeta"));
    acme.create(TenantSettings::new().allow_http(["https://*"])).await.unwrap();
    zeta.create(TenantSettings::new().allow_http(["https://psp.example"])).await.unwrap();
    let plugin = |origin: &str| callable(component("probe").allow_http([origin]), &["http"]);
    acme.check(plugin("https://any.example")).await.unwrap();
    refusal(acme.check(plugin(&mock.url)).await);
    refusal(zeta.check(plugin("https://*")).await);

    acme.deploy(plugin("https://*")).await.unwrap();
    let secure = mock.url.replace("http:", "https:");
    for url in [mock.url.clone(), secure.replace("127.0.0.1", "localhost"), secure] {
        assert_eq!(attempt(&acme, "http", json!({"url": url})).await.unwrap_err()["status"], 403, "{url}");
    }
    assert_eq!(mock.count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn usage_is_stored_and_tells_computing_from_waiting() {
    on_both_stores(async |store| {
        let host = store.builder().lease(PATIENCE).start().await.unwrap();
        let (acme, zeta) = (host.tenant("acme"), host.tenant("zeta"));
        acme.create(TenantSettings::new()).await.unwrap();
        zeta.create(TenantSettings::new()).await.unwrap();
        acme.install_plugin("busy", component("probe").timeout(Duration::from_secs(2))).await.unwrap();
        acme.install_plugin("idle", component("probe")).await.unwrap();
        let tasks = "  - a: {try: [it: {call: busy.spin}], catch: {}}
  - b: {call: idle.sleep, with: {ms: 3000}}
  - c: {call: idle.echo}";
        acme.deploy(flows(&[("w", tasks)])).await.unwrap();
        let instance = acme.start("w", &json!({})).await.unwrap();
        instance.output::<Value>().await.unwrap();
        let saves = entries(&instance, windlass::Happening::Saved).await.len() as u64;
        host.shutdown().await;

        let later = store.builder().hosting(Hosting::Nothing).start().await.unwrap();
        let usage = later.tenant("acme").usage().await.unwrap();
        let (busy, idle) = (&usage.plugins["busy"], &usage.plugins["idle"]);
        assert_eq!((usage.calls, busy.calls, idle.calls, usage.saves), (3, 1, 2, saves));
        assert!(busy.cpu_microseconds > idle.cpu_microseconds && idle.cpu_microseconds > 0, "{usage:?}");
        assert_eq!(usage.cpu_microseconds, busy.cpu_microseconds + idle.cpu_microseconds);
        assert_eq!(busy.stored_bytes, std::fs::metadata(windlass_test_support::guest("probe")).unwrap().len());
        assert!(usage.stored_bytes > busy.stored_bytes);
        assert_eq!(later.tenant("zeta").usage().await.unwrap(), Default::default());
    })
    .await;
}

#[tokio::test]
async fn its_database_and_folders_count_against_its_quota() {
    for file in ["own.db", "files/deep/large"] {
        let folder = Folder::new();
        folder.write("files/small", "");
        let policy =
            TenantPolicy::new().database("db", Database::sqlite(folder.join("own.db"))).dir(folder.join("files"), true);
        let runtime = on_sled(&folder).tenant("acme", policy.stored_size(1 << 20)).start().await.unwrap();
        let acme = runtime.tenant("acme");
        acme.deploy(flows(&[("w", "  - it: {set: {}}")])).await.unwrap();
        run(&acme, "w", json!({})).await;
        folder.write(file, vec![0; 1 << 20]);
        assert!(acme.usage().await.unwrap().stored_bytes > 1 << 20);
        assert!(matches!(acme.start("w", &()).await, Err(Error::Quota(_))));
    }
}

/// Gives it a schedule, plugins, a bucket, a broadcast, a row among a database's keys, and instances that have ended,
/// wait and are in a call.
async fn settle_in(tenant: &Tenant, step: &Turnstile) {
    let name = tenant.name();
    tenant.install_plugin("store", component("platform").key_value(["default"])).await.unwrap();
    tenant.install_plugin("db", component("probe").databases(["db"]).config("owner", name)).await.unwrap();
    let keep = format!(
        "  - a: {{call: store.put, with: {{bucket: default, key: k, value: {name}}}}}
  - b: {{call: db.sql, with: {{steps: [{{op: execute, statement: 'CREATE TABLE IF NOT EXISTS t (n)'}}, {{op: execute, statement: 'INSERT INTO t VALUES (1)'}}]}}}}"
    );
    let waits = "  - it: {listen: {to: {one: {with: {type: go}}}}}";
    let ticks = "  - it: {set: {}}\nschedule: {every: PT1S}";
    tenant
        .deploy(flows(&[("keep", &keep), ("waits", waits), ("ticks", ticks), ("calls", "  - it: {call: step}")]))
        .await
        .unwrap();
    run(tenant, "keep", json!({})).await;
    tenant.start_with_id("waits", "w", name).await.unwrap();
    tenant.broadcast(&event("other", 1, json!(name.repeat(200)))).await.unwrap();
    let calls = step.calls().len();
    tenant.start_with_id("calls", "c", name).await.unwrap();
    step.until_calls(calls + 1).await;
}

fn has_in_its_files(folder: &std::path::Path, text: &str) -> bool {
    std::fs::read_dir(folder).unwrap().flatten().any(|entry| match std::fs::read(entry.path()) {
        Ok(bytes) => bytes.windows(text.len()).any(|window| window == text.as_bytes()),
        Err(_) => entry.path().is_dir() && has_in_its_files(&entry.path(), text),
    })
}

async fn deleting_leaves_nothing(store: Shared) {
    let (folder, step) = (Folder::new(), Turnstile::closed());
    let database = Database::sqlite(folder.join("shared.db"));
    let policy = TenantPolicy::new().native(step.native()).database("db", database);
    let with_both = || store.builder().tenant(DOOMED, policy.clone()).tenant("zeta", policy.clone());
    let host = with_both().lease(PATIENCE).start().await.unwrap();
    let office = with_both().hosting(Hosting::Nothing).start().await.unwrap();
    let (doomed, zeta) = (office.tenant(DOOMED), host.tenant("zeta"));
    settle_in(&host.tenant(DOOMED), &step).await;
    settle_in(&zeta, &step).await;
    assert!(exported(&*store.0).await.contains(DOOMED));
    assert!(store.0.folder().is_none_or(|folder| has_in_its_files(folder, DOOMED)));

    // The deletion cannot end while this is locked.
    let shared = rusqlite::Connection::open(folder.join("shared.db")).unwrap();
    shared.execute_batch("BEGIN IMMEDIATE").unwrap();
    let refused_meanwhile = async {
        eventually(async || doomed.describe().await.unwrap().is_being_deleted.then_some(())).await;
        assert!(matches!(doomed.create(TenantSettings::new()).await, Err(Error::Conflict(_))));
        assert!(host.tenant(DOOMED).start("waits", &()).await.is_err());
        shared.execute_batch("ROLLBACK").unwrap();
    };
    let (usage, ()) = tokio::join!(patiently(doomed.delete()), refused_meanwhile);
    let usage = usage.unwrap();
    assert_eq!((usage.calls, usage.plugins["db"].calls), (3, 1), "{usage:?}");
    assert!(usage.stored_bytes > 0);

    assert!(matches!(doomed.describe().await, Err(Error::NotFound(_))));
    eventually(async || (!host.tenants().await.unwrap().contains(&DOOMED.into())).then_some(())).await;
    let export = exported(&*store.0).await;
    assert_eq!(export.lines().find(|line| line.contains(DOOMED)), None);
    store.0.compact().await.unwrap();
    assert!(store.0.folder().is_none_or(|folder| !has_in_its_files(folder, DOOMED)));
    let owners = shared.query_row("SELECT group_concat(DISTINCT tenant) FROM windlass_calls", [], |row| row.get(0));
    assert_eq!(owners, Ok(String::from("zeta")));

    let again = host.tenant(DOOMED);
    again.create(TenantSettings::new()).await.unwrap();
    assert!(again.workflows().await.unwrap().is_empty() && again.plugins().await.unwrap().is_empty());
    assert_eq!(again.count(&Selector::default()).await.unwrap(), 0);
    assert_eq!(again.usage().await.unwrap(), Default::default());
    assert!(refusal(again.deploy(flows(&[("calls", "  - it: {call: step}")])).await).contains("no activity `step`"));
    assert_eq!(zeta.instance("w").summary().await.unwrap().status, Status::Waiting);
    assert_eq!(zeta.plugins().await.unwrap().len(), 2);
    step.let_through(10);
    host.shutdown().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_stops_its_work_on_another_host_and_leaves_nothing() {
    on_both_stores(deleting_leaves_nothing).await;
}

#[tokio::test]
async fn a_deletion_that_was_cut_off_is_ended_by_the_next() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let acme = runtime.tenant("acme");
    acme.deploy(callable(component("probe"), &["echo"])).await.unwrap();
    attempt(&acme, "echo", json!(1)).await.unwrap();
    let begun = eventually(async || acme.describe().await.unwrap().is_being_deleted.then_some(()));
    tokio::select! {
        ended = acme.delete() => panic!("{ended:?}"),
        () = begun => {}
    }
    assert!(matches!(acme.start("echo", &1).await, Err(Error::Conflict(_))));
    let usage = acme.delete().await.unwrap();
    assert!(usage.calls == 1 && usage.plugins["plugin"].stored_bytes > 0, "{usage:?}");
    assert!(matches!(runtime.delete().await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn a_plugin_comes_and_goes_with_the_workflows_that_it_exports() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    runtime.install_plugin("bench", component("bench")).await.unwrap();
    runtime.install_plugin("in_code", component("bench-code")).await.unwrap();
    runtime.deploy(flows(&[("user", "  - it: {call: bench.echo}")]).named("mine")).await.unwrap();
    assert_eq!(runtime.plugins().await.unwrap().len(), 2);
    let document = |n: u64| json!({"id": "a", "n": n, "sleep_ms": 0, "pad": ""});
    assert_eq!(run(&runtime, "in-code.chain", document(0)).await, document(10));

    let refused = refusal(runtime.install_plugin("bench", component("typed")).await);
    assert!(refused.contains("this would break the deployed workflow `test.user`"), "{refused}");
    runtime.remove_plugin("in_code").await.unwrap();
    assert!(matches!(runtime.start("in-code.chain", &document(0)).await, Err(Error::NotFound(_))));
    assert_eq!(run(&runtime, "user", json!(1)).await, json!(1));
}

#[tokio::test]
async fn a_plugin_needs_its_tenant_and_its_defaults_give_way_to_that_ones_limits() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let acme = runtime.tenant("acme");
    assert!(matches!(acme.install_plugin("plugin", component("bench")).await, Err(Error::NotFound(_))));
    acme.create(TenantSettings::new().call_limits(16 << 20, Duration::from_secs(20))).await.unwrap();
    acme.install_plugin("plugin", component("bench")).await.unwrap();
    let greedy = component("bench").timeout(Duration::from_secs(25));
    assert!(refusal(acme.install_plugin("plugin", greedy).await).contains("at most 20s"));
}

//! Single features through the library, on small and large inputs.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use windlass::{Action, Component, Database, Selector, SledStore, backup};
use windlass_test_support::{Folder, guest, optional_guest};

use crate::measure::*;

/// A loop of calls that no save comes between.
fn calling(activity: &str) -> String {
    format!("  - all: {{for: {{in: '[range(.n)]'}}, do: [it: {{call: {activity}}}]}}")
}

fn small_document(n: usize) -> Value {
    json!({"n": n, "seen": [], "pad": "x".repeat(170)})
}

pub async fn calls() {
    const CALLS: usize = 100_000;
    let folder = Folder::new();
    let runtime = on_sled(&folder).bundle(flows(&[("a", &calling("bench.echo"))])).start().await.unwrap();
    let input = small_document(CALLS);
    for instances in [1, 2] {
        let (took, _) = timed(join_all((0..instances).map(|_| run(&runtime, "a", &input)))).await;
        let calls = (instances * CALLS) as f64;
        let figure = format!(
            "{:.1} µs a call, {:.0} calls/s",
            took.as_secs_f64() * 1e6 / CALLS as f64,
            calls / took.as_secs_f64()
        );
        report(&format!("fresh Rust sandbox through the runtime, {instances} at once"), figure);
    }
}

pub async fn languages() {
    for language in ["rust", "c", "typescript", "python"] {
        let (Some(file), cache) = (optional_guest(language), Folder::new()) else { continue };
        let start = async |folder: &Folder, reuse| {
            let component = Component::from_file(&file).unwrap();
            let bundle = flows(&[("a", &calling("plugin.stamp, output: {as: $input}"))])
                .component("plugin", if reuse { component.reuse() } else { component });
            on_sled(folder).compile_cache(Some(cache.join("compiled"))).bundle(bundle).start().await.unwrap()
        };
        let folder = Folder::new();
        let (compiling, first) = timed(start(&folder, false)).await;
        first.shutdown().await;
        drop(first);
        let mut figures = format!("first start {compiling:.1?}");
        for reuse in [false, true] {
            let (ready, runtime) = timed(async {
                let runtime = start(&folder, reuse).await;
                run(&runtime, "a", &small_document(1)).await;
                runtime
            })
            .await;
            let call = timed(run(&runtime, "a", &small_document(2000))).await.0 / 2000;
            figures += &if reuse {
                format!(", reused {call:.1?}")
            } else {
                format!(", restart to first result {ready:.1?}, fresh {call:.1?}")
            };
            runtime.shutdown().await;
        }
        report(language, figures);
    }
}

pub async fn payloads() {
    let (folder, steps) = (
        Folder::new(),
        (0..10)
            .map(|step| format!("  - s{step}: {{call: bench.echo, metadata: {{persistOnClose: true}}}}\n"))
            .collect::<String>(),
    );
    let bundle =
        flows(&[("a", &steps)]).component("bench", Component::from_file(guest("bench")).unwrap().memory(1 << 30));
    let runtime = on_sled(&folder).bundle(bundle).start().await.unwrap();
    for (bytes, runs) in [(100, 101), (10_000, 101), (1_000_000, 11), (16_000_000, 3)] {
        let input: Value =
            (0..bytes / 100).map(|row| json!({"row": 1_000_000 + row, "text": "x".repeat(74)})).collect();
        median(&format!("10 saved calls on {bytes} bytes of records"), runs, async |_| {
            assert!(run(&runtime, "a", &input).await == input)
        })
        .await;
    }
}

pub async fn shapes() {
    const TIMERS: usize = 100_000;
    let tasks = |indent: &str, task: &str| {
        (0..1000)
            .map(|number| format!("{indent}- t{number}: {}\n", task.replace('#', &number.to_string())))
            .collect::<String>()
    };
    let long = tasks("  ", "{set: {n: '${ .n + # }'}}");
    let wide = format!(
        "  - all:\n      fork:\n        branches:\n{}",
        tasks("          ", "{call: bench.echo, metadata: {persistOnClose: true}}")
    );
    let folder = Folder::new();
    let runtime = on_sled(&folder).bundle(flows(&[])).start().await.unwrap();
    once("deploy a definition of 1,000 tasks", runtime.deploy(flows(&[("long", &long)]))).await.unwrap();
    median("run it", 11, async |_| assert_eq!(run(&runtime, "long", &json!({"n": 0})).await["n"], 499_500)).await;
    runtime.deploy(flows(&[("wide", &wide), ("timer", "  - it: {wait: PT1S}")])).await.unwrap();
    median("a fork of 1,000 saved calls", 5, async |_| {
        assert_eq!(run(&runtime, "wide", &json!(1)).await, json!(vec![1; 1000]))
    })
    .await;
    runtime.shutdown().await;
    drop(runtime);

    let store = SledStore::open(folder.join("store")).unwrap();
    let starter = windlass::Runtime::builder()
        .store(store.clone())
        .hosting(windlass::Hosting::Addressed)
        .unload_after(Duration::ZERO)
        .start()
        .await
        .unwrap();
    let shared = starter.clone();
    let start = move |_| {
        let starter = shared.clone();
        async move { drop(starter.start("timer", &()).await.unwrap()) }
    };
    once("start 100,000 instances", for_all(0..TIMERS, start)).await;
    starter.shutdown().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let runtime = windlass::Runtime::builder().store(store.clone()).start().await.unwrap();
    once("100,000 timers that are due at once", until(|| runtime.load().counters.instances_completed == TIMERS as u64))
        .await;
    once("export them", backup::export(&store, &folder.join("export"), |_| {})).await.unwrap();
    once(
        "import them",
        backup::import(&SledStore::open(folder.join("copy")).unwrap(), &folder.join("export"), |_, _| {}),
    )
    .await
    .unwrap();
    assert!(once("purge them", runtime.act(&Selector::default(), Action::Purge)).await.unwrap() > TIMERS);
}

pub async fn sql() {
    let folder = Folder::new();
    let sql = Component::from_file(guest("sql")).unwrap().databases(["db"]).config("database", "db");
    let bundle = flows(&[("execute", "  - it: {call: sql.execute}"), ("batch", "  - it: {call: sql.batch}")])
        .component("sql", sql);
    let server = windlass_test_support::Postgres::start();
    let postgres = server.iter().map(|server| ("PostgreSQL", Database::from_url(&server.url()).unwrap()));
    for (name, database) in [("SQLite", Database::sqlite(folder.join("x.db")))].into_iter().chain(postgres) {
        let runtime = on_sled(&folder).database("db", database).bundle(bundle.clone()).start().await.unwrap();
        run(&runtime, "execute", &json!({"statement": "CREATE TABLE t (n bigint, s text)"})).await;
        for (rows, runs) in [(1, 101), (50_000, 3)] {
            let batch = json!({"statement": "INSERT INTO t VALUES ($1, $2)", "parameters": (0..rows).map(|row| json!([row, "some text"])).collect::<Value>()});
            median(&format!("a workflow that inserts {rows} rows into {name}"), runs, async |_| {
                assert_eq!(run(&runtime, "batch", &batch).await["changed"], rows)
            })
            .await;
        }
        runtime.shutdown().await;
    }
}

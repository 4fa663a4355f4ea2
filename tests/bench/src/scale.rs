//! How costs grow with the size of a loop, and with what the store holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};
use windlass::{CloudEvent, Runtime};
use windlass_test_support::{Folder, Server, Signal, rounds, workflow};

use crate::driver::{self, Engine};
use crate::measure::*;
use crate::steps::Step;

const LOOP: &str =
    "  - all: {for: {in: .items}, do: [it: {set: {last: '${ $item }'}, metadata: {persistOnClose: true}}]}";
const WAITING: &str = "  - it:
      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data, expect: '${ . }'}}}}}
      timeout: {after: P30D}";

fn bytes_written() -> f64 {
    std::fs::read_to_string("/proc/self/io")
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
        .unwrap()
}

fn processor_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The mean bytes saved and processor time of a run of each. They take turns at the same amount of work, so that both
/// meet the machine's changes of speed. A turn is long enough to hold several of the store's checkpoints.
async fn costs(small: &str, large: &str) -> [(f64, f64); 2] {
    const TURNS: usize = 3;
    let folder = Folder::new();
    let bundle = flows(&[("small", small), ("large", large), ("child", "  - it: {wait: {milliseconds: '${ . }'}}")]);
    let runtime = on_sled(&folder).bundle(bundle).start().await.unwrap();
    let spent = || (runtime.load().counters.saved_bytes as f64, processor_seconds());
    let mut costs = [(0.0, 0.0); 2];
    for _ in 0..TURNS {
        for ((workflow, runs), (bytes, seconds)) in [("small", 50), ("large", 5)].into_iter().zip(&mut costs) {
            let before = spent();
            for _ in 0..runs {
                run(&runtime, workflow, &json!({})).await;
            }
            let after = spent();
            *bytes += (after.0 - before.0) / (TURNS * runs) as f64;
            *seconds += (after.1 - before.1) / (TURNS * runs) as f64;
        }
    }
    costs
}

pub async fn tenfold() {
    let appending = |passes: usize| {
        format!(
            r#"  - all: {{for: {{in: '${{ [range({passes})] }}'}}, do: [it: {{
      set: {{line: '${{ "\($item)" + "x" * 200 }}'}}, export: {{as: '{{lines: ($context.lines + [.line])}}'}},
      metadata: {{persistOnClose: true}}}}]}}"#
        )
    };
    let forking = |branches: usize| {
        let branch = |number| format!("b{number}: {{wait: {{milliseconds: {}}}}}", 2 * number);
        format!("  - all: {{fork: {{branches: [{}]}}}}", (1..=branches).map(branch).collect::<Vec<_>>().join(", "))
    };
    let parenting = |children: usize| {
        format!(
            "  - all: {{for: {{in: '${{ [range({children})] }}'}}, metadata: {{concurrency: {children}}}, do: [it: {{
      input: {{from: '0'}}, run: {{workflow: {{namespace: test, name: child, version: '1.0.0'}}}}}}]}}"
        )
    };
    let cases = [
        ("passes that append 200 B to the context", 300, &appending as &dyn Fn(usize) -> String),
        ("branches that end one by one", 100, &forking),
        ("awaited children", 1000, &parenting),
    ];
    for (subject, size, tasks) in cases {
        let [(small_bytes, small_seconds), (bytes, seconds)] = costs(&tasks(size), &tasks(10 * size)).await;
        let saved = format!("{:.2} and {:.2} MB saved ({:.1}×)", small_bytes / 1e6, bytes / 1e6, bytes / small_bytes);
        let used = format!("{small_seconds:.3} and {seconds:.3} s of processor ({:.1}×)", seconds / small_seconds);
        report(&format!("{size} and {} {subject}", 10 * size), format!("{saved}, {used}"));
    }
}

pub async fn growth() {
    let mut costs = Vec::new();
    for items in [10_000, 100_000] {
        let folder = Folder::new();
        let runtime = on_sled(&folder).bundle(flows(&[("a", LOOP)])).start().await.unwrap();
        let (input, before) =
            (json!({"items": (0..items).map(|item| format!("item-{item:06}")).collect::<Value>()}), bytes_written());
        // This resets the peak.
        std::fs::write("/proc/self/clear_refs", "5").unwrap();
        let (took, _) = timed(run(&runtime, "a", &input)).await;
        let peak_mb = resident_mb("self").1;
        runtime.shutdown().await;
        drop(runtime);
        costs.push((took.as_secs_f64(), bytes_written() - before));
        report(
            &format!("a for over {items} items with a save for each"),
            format!(
                "{took:.1?}, {:.1} MB written, {peak_mb} MB resident at the peak",
                (bytes_written() - before) / 1e6
            ),
        );
    }
    report("the ratio", format!("{:.1} in time, {:.1} in bytes", costs[1].0 / costs[0].0, costs[1].1 / costs[0].1));

    for waiting in [100, 100_000] {
        let folder = Folder::new();
        let runtime =
            on_sled(&folder).unload_after(Duration::ZERO).bundle(flows(&[("a", WAITING)])).start().await.unwrap();
        start_waiting(&runtime, waiting).await;
        let deliver = async |run| {
            let order = run * (waiting / 100);
            assert_eq!(
                runtime
                    .broadcast(&CloudEvent::new("paid", "/", Into::<windlass::Value>::into(order)).unwrap())
                    .await
                    .unwrap(),
                Some(1)
            );
            assert_eq!(runtime.instance(&format!("w{order}")).output::<Value>().await.unwrap(), json!([order]));
        };
        median(&format!("from a broadcast to its instance's end, {waiting} waiting"), 99, deliver).await;
    }
}

async fn start_waiting(runtime: &Runtime, count: usize) {
    let runtime = runtime.clone();
    let start = move |order: usize| {
        let runtime = runtime.clone();
        async move { drop(runtime.start_with_id("a", &format!("w{order}"), &order).await.unwrap()) }
    };
    for_all(0..count, start).await;
}

async fn throughput(server: &Server) -> f64 {
    let engine = Arc::new(Engine::Served(windlass::plain_http_client().build().unwrap(), server.api.url.clone()));
    let (elapsed, times) = engine.load("Chain", 256, Duration::from_secs(5)).await;
    times.len() as f64 / elapsed.as_secs_f64()
}

/// Through `windlass serve`, so that the memory is the host's alone.
pub async fn million() {
    let (waiting, folder) = (rounds("WINDLASS_WAITING", 1_000_000), Folder::new());
    let empty = throughput(&driver::serve(&Folder::new(), &Step::chosen())).await;
    folder
        .write("a.yaml", workflow("a", WAITING))
        .write("loop.yaml", workflow("loop", &LOOP.replace(", metadata: {persistOnClose: true}", "")));
    let mut server = driver::serve(&folder, &Step::chosen());
    let (client, url) = (windlass::plain_http_client().build().unwrap(), server.api.url.clone());
    let slowest = Arc::new(AtomicU64::new(0));
    let slowest_micros = slowest.clone();
    let start = move |order: usize| {
        let request = client
            .post(format!("{url}/v1/workflows/a/instances?id=w{order}"))
            .bearer_auth(Server::TOKEN)
            .body(order.to_string());
        let slowest = slowest_micros.clone();
        async move {
            let (took, _) =
                timed(async { request.send().await.unwrap().error_for_status().unwrap().bytes().await }).await;
            slowest.fetch_max(took.as_micros() as u64, Relaxed);
        }
    };
    once(&format!("start {waiting} waiting instances over HTTP"), for_all(0..waiting, start)).await;
    report("the slowest start", format!("{:.1?}", Duration::from_micros(slowest.load(Relaxed))));
    tokio::time::sleep(Duration::from_secs(3)).await;
    report("resident MB, now and at the peak", format!("{:?}", resident_mb(server.id())));
    for (signal, name) in [(Signal::KILL, "kill -9"), (Signal::TERM, "SIGTERM")] {
        server.signal(signal);
        server.finish();
        let restart = async {
            server = driver::serve(&folder, &Step::chosen());
            assert_eq!(server.api.get("/v1/instances/w0").status, 200);
        };
        once(&format!("ready after {name}"), restart).await;
        report("resident MB, now and at the peak", format!("{:?}", resident_mb(server.id())));
    }
    let api = &server.api;
    let entries = api
        .post("/v1/workflows/loop/instances?id=long&wait=1m", json!({"items": vec![0; 100_000]}))
        .json(201)["historyLength"]
        .as_u64()
        .unwrap();
    for route in [
        "instances?limit=100",
        "instances?status=faulted",
        "counts",
        "instances/long",
        &format!("instances/long/history?from={}", entries - 200),
    ] {
        median(&format!("GET /v1/{route}"), 11, async |_| assert_eq!(api.get(&format!("/v1/{route}")).status, 200))
            .await;
    }
    let full = throughput(&server).await;
    report("W1 through serve, on an empty store and on this one", format!("{empty:.0} and {full:.0} workflows/s"));
    report("resident MB, now and at the peak", format!("{:?}", resident_mb(server.id())));
}

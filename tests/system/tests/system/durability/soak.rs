//! A steady, mixed load for `WINDLASS_SOAK_SECONDS`. A run of ten minutes or more also fails if the host grows.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Mock, Reply, eventually, guest, rounds, workflow};

use super::usage::{self, MIB};

const REQUEST_EVERY: Duration = Duration::from_millis(40);
/// In a shorter run, caches are still filling.
const LONG_RUN_SECONDS: usize = 600;

const SETTINGS: &str = r#"
retention = "5s"
unload-after = "200ms"
[activities.probe]
component = "probe.wasm"
"#;

const STEPS: &str = "
  - each:
      for: {in: '${ [range(5)] }'}
      do: [step: {call: probe.echo, metadata: {persistOnClose: true}}]";
const RETRIES: &str = "
  - insist:
      try: [flaky: {call: probe.failUntil, with: {attempt: 2}}]
      catch: {retry: {delay: {milliseconds: 1}}}
      output: {as: $workflow.input}";
const FAMILY: &str = "
  - both:
      fork:
        branches:
          - child: {run: {workflow: {namespace: test, name: steps, version: latest}}}
          - pause: {wait: {milliseconds: 1}}
      output: {as: '.[0]'}";
const LISTENS: &str = "
  - hear: {listen: {to: {one: {with: {type: go}}}}, timeout: {after: PT1H}, output: {as: '.[0]'}}";
const TRAPS: &str = "
  - defect: {call: probe.trap}";

fn calls(origin: &str) -> String {
    format!("  - post: {{call: http, with: {{method: post, endpoint: '{origin}/echo', body: '${{ . }}'}}}}")
}

/// Takes one instance to its end. The kinds take turns.
fn run_one(api: &Api, number: usize) {
    let (id, input) = (format!("soak-{number}"), json!({"number": number, "text": "x".repeat(number % 1000)}));
    let start = |name: &str, wait: &str| -> Value {
        api.post(&format!("/v1/workflows/{name}/instances?id={id}&wait={wait}"), &input).json(201)
    };
    let ended = match ["steps", "retries", "family", "calls", "listens", "traps"][number % 6] {
        "listens" => {
            start("listens", "0s");
            let event = json!({"specversion": "1.0", "id": id, "source": "/soak", "type": "go", "data": input});
            api.post(&format!("/v1/instances/{id}/events"), event).json(202);
            api.get(&format!("/v1/instances/{id}?wait=100s")).json(200)
        }
        "traps" => {
            assert_eq!(start("traps", "100s")["status"], "suspended");
            api.post(&format!("/v1/instances/{id}/cancel"), "").json(202);
            return;
        }
        name => start(name, "100s"),
    };
    assert_eq!(ended["output"], input, "{ended}");
}

/// The median latency in a tenth of the run, and the most that was used.
#[derive(Default)]
struct Peaks {
    median_microseconds: u64,
    resident_kib: u64,
    descriptors: u64,
    threads: u64,
}

#[test]
fn a_host_under_steady_load_does_not_grow() {
    let seconds = rounds("WINDLASS_SOAK_SECONDS", 3);
    let (folder, mock) = (Folder::new(), Mock::start(|request| Reply::json(200, &request.body)));
    folder.write("windlass.toml", SETTINGS).copy("probe.wasm", guest("probe"));
    let calls = calls(&mock.url);
    let kinds = [
        ("steps", STEPS),
        ("retries", RETRIES),
        ("family", FAMILY),
        ("calls", &calls),
        ("listens", LISTENS),
        ("traps", TRAPS),
    ];
    for (name, tasks) in kinds {
        folder.write(&format!("{name}.yaml"), workflow(name, tasks));
    }
    let server = folder.serve(&[]);

    let (mut number, mut tenths) = (0, Vec::new());
    for tenth in 1..=10 {
        let (began, mut peaks, mut latencies) = (Instant::now(), Peaks::default(), Vec::new());
        while latencies.is_empty() || began.elapsed() < Duration::from_secs(seconds as u64) / 10 {
            let sent = Instant::now();
            run_one(&server.api, number);
            latencies.push(sent.elapsed());
            number += 1;
            peaks.resident_kib = peaks.resident_kib.max(usage::status(server.id(), "VmRSS"));
            peaks.descriptors = peaks.descriptors.max(usage::descriptors(server.id()));
            peaks.threads = peaks.threads.max(usage::status(server.id(), "Threads"));
            std::thread::sleep(REQUEST_EVERY.saturating_sub(sent.elapsed()));
        }
        latencies.sort();
        println!(
            "figure: soak {tenth}/10: {} runs, p50 {:.1?}, p99 {:.1?}, {} MiB resident, {} descriptors, {} threads, {} MiB on disk",
            latencies.len(),
            latencies[latencies.len() / 2],
            latencies[latencies.len() * 99 / 100],
            peaks.resident_kib >> 10,
            peaks.descriptors,
            peaks.threads,
            usage::bytes_under(&folder.join(".windlass")) / MIB,
        );
        tenths.push(Peaks { median_microseconds: latencies[latencies.len() / 2].as_micros() as u64, ..peaks });
    }
    eventually("every instance has ended and is purged", || {
        (server.api.get("/v1/instances").json(200)["instances"] == json!([])).then_some(())
    });

    if seconds >= LONG_RUN_SECONDS {
        let halves =
            |of: fn(&Peaks) -> u64| [&tenths[..5], &tenths[5..]].map(|half| half.iter().map(of).max().unwrap());
        let [early, late] = halves(|peaks| peaks.resident_kib);
        assert!(late <= early + early / 5, "memory grew from {early} KiB to {late} KiB");
        let [early, late] = halves(|peaks| peaks.median_microseconds);
        assert!(late <= early + early / 2, "the median latency grew from {early} µs to {late} µs");
        let [early, late] = halves(|peaks| peaks.descriptors);
        assert!(late <= early + 8, "descriptors grew from {early} to {late}");
        let [early, late] = halves(|peaks| peaks.threads);
        assert!(late <= early + 8, "threads grew from {early} to {late}");
    }
}

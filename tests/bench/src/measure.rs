//! Timing, and the runtimes that are timed.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::Value;
use windlass::{Bundle, Component, Runtime, RuntimeBuilder, SledStore};
use windlass_test_support::{Folder, guest, workflow};

pub fn report(subject: &str, figure: impl std::fmt::Display) {
    println!("{subject:<66} {figure}");
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (Duration, T) {
    let began = Instant::now();
    let result = work.await;
    (began.elapsed(), result)
}

/// Reports how long `work` takes.
pub async fn once<T>(subject: &str, work: impl Future<Output = T>) -> T {
    let (took, result) = timed(work).await;
    report(subject, format!("{took:.1?}"));
    result
}

/// Reports and returns the median of several runs.
pub async fn median(subject: &str, runs: usize, mut work: impl AsyncFnMut(usize)) -> Duration {
    let mut times = Vec::new();
    for run in 0..runs {
        times.push(timed(work(run)).await.0);
    }
    times.sort();
    report(subject, format!("{:.1?}", times[runs / 2]));
    times[runs / 2]
}

/// Runs `work` for each number in `numbers`, 256 at a time.
pub async fn for_all<F>(numbers: std::ops::Range<usize>, work: impl Fn(usize) -> F + Clone + Send + 'static)
where
    F: Future<Output = ()> + Send,
{
    let lane = |lane| {
        let (numbers, work) = (numbers.clone(), work.clone());
        tokio::spawn(async move {
            for number in numbers.skip(lane).step_by(256) {
                work(number).await;
            }
        })
    };
    join_all((0..256).map(lane)).await.into_iter().for_each(Result::unwrap);
}

pub async fn until(is_done: impl Fn() -> bool) {
    while !is_done() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// A process's resident memory now and at its peak, in MB.
pub fn resident_mb(process: impl std::fmt::Display) -> (u64, u64) {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    (field_mb(&status, "VmRSS:"), field_mb(&status, "VmHWM:"))
}

/// This process's PSS. Its resident size counts a component's snapshot once for each sandbox that shares it.
pub fn proportional_mb() -> u64 {
    field_mb(&std::fs::read_to_string("/proc/self/smaps_rollup").unwrap(), "Pss:")
}

fn field_mb(sizes: &str, name: &str) -> u64 {
    let kilobytes = sizes.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    kilobytes.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024 / 1_000_000
}

/// Workflows by name and tasks, with the `bench` component.
pub fn flows(workflows: &[(&str, &str)]) -> Bundle {
    let bundle = Bundle::new().component("bench", Component::from_file(guest("bench")).unwrap());
    workflows.iter().fold(bundle, |bundle, (name, tasks)| bundle.source(*name, workflow(name, tasks)))
}

pub fn on_sled(folder: &Folder) -> RuntimeBuilder {
    Runtime::builder().store(SledStore::open(folder.join("store")).unwrap())
}

pub async fn run(runtime: &Runtime, workflow: &str, input: &Value) -> Value {
    runtime.start(workflow, input).await.unwrap().output().await.unwrap()
}

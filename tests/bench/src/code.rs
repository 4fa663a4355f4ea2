//! Workflows in code: how long one takes to resume, and what those that wait take.

use std::time::Duration;

use serde_json::{Value, json};
use windlass::{CloudEvent, Component, Runtime, RuntimeBuilder, Selector, Status};
use windlass_test_support::{Folder, guest};

use crate::measure::*;

const STEPS: u64 = 10_000;
const WAITING: usize = 100_000;
/// Idle sandboxes and the allocator give memory back within this.
const SETTLING: Duration = Duration::from_secs(10);

fn host(folder: &Folder, language: &str) -> RuntimeBuilder {
    let name = if language == "typescript" { "typescript-bench".to_owned() } else { format!("{language}-probe") };
    let code = Component::from_file(guest(&name)).unwrap();
    on_sled(folder).bundle(flows(&[]).component("code", code))
}

async fn until_waiting(runtime: &Runtime, count: usize) {
    let waiting = Selector { statuses: vec![Status::Waiting], ..Selector::default() };
    while runtime.count(&waiting).await.unwrap() < count as u64 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn resume(language: &str) {
    let folder = Folder::new();
    let runtime = host(&folder, language).unload_after(Duration::ZERO).start().await.unwrap();
    let mut instances = Vec::new();
    for _ in 0..3 {
        instances.push(runtime.start("code.long", &json!({"steps": STEPS, "activity": "bench.echo"})).await.unwrap());
    }
    until_waiting(&runtime, instances.len()).await;
    let go_on = async |run: usize| {
        instances[run].send(&CloudEvent::new("go", "/", windlass::Value::Null).unwrap()).await.unwrap();
        assert_eq!(instances[run].output::<Value>().await.unwrap(), STEPS);
    };
    median(&format!("{language}: from an event to the end, with {STEPS} steps behind it"), instances.len(), go_on)
        .await;
}

async fn wait() {
    let folder = Folder::new();
    let runtime = host(&folder, "python").start().await.unwrap();
    let starter = runtime.clone();
    let start = move |_| {
        let runtime = starter.clone();
        async move { drop(runtime.start("code.long", &json!({"steps": 0, "activity": "bench.echo"})).await.unwrap()) }
    };
    let all_wait = async {
        for_all(0..WAITING, start).await;
        until_waiting(&runtime, WAITING).await;
    };
    let label = format!("{WAITING} Python workflows come to wait");
    let mut peak_mb = 0;
    let watch = async {
        loop {
            peak_mb = peak_mb.max(proportional_mb());
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! {
        _ = once(&label, all_wait) => {}
        () = watch => {}
    }
    tokio::time::sleep(SETTLING).await;
    report("MB of PSS a little later and at the peak", format!("{:?}", (proportional_mb(), peak_mb)));
    report("resident MB a little later and at the peak", format!("{:?}", resident_mb("self")));
}

/// `WINDLASS_CASES` chooses some by their names.
pub async fn all() {
    for case in std::env::var("WINDLASS_CASES").as_deref().unwrap_or("waiting,rust,python,typescript").split(',') {
        if case == "waiting" { wait().await } else { resume(case).await }
    }
}

//! Migration, labels, queries and requests, on sled.

use std::time::Duration;

use serde_json::json;
use windlass::{Bundle, CloudEvent, MigrationOptions, Runtime, Selector};
use windlass_test_support::{Folder, Server, rounds};

use crate::measure::*;

const METADATA: &str = "{labels: {email: '${ $workflow.input.email }'}, queries: {total: '${ $context.total }'}}";
const COUNTER: &str = "
- take: {listen: {to: {one: {with: {type: add}}}}, export: {as: '{total: ($context.total + .[0])}'}}
- answer: {call: reply, with: '${ $context.total }', then: take}";
const KEYS: usize = 1000;

fn counter(first_task: &str) -> String {
    format!(
        "document: {{dsl: '1.0.3', namespace: test, name: counter, version: '1.0.0', metadata: {METADATA}}}\ndo:\n{first_task}{COUNTER}"
    )
}

async fn with_waiting(folder: &Folder, count: usize) -> Runtime {
    let runtime = on_sled(folder).bundle(Bundle::new().source("counter", counter(""))).start().await.unwrap();
    let starter = runtime.clone();
    let start = move |number: usize| {
        let runtime = starter.clone();
        async move {
            drop(
                runtime
                    .start_with_id("counter", &format!("c{number}"), &json!({"email": format!("{number}@example.com")}))
                    .await
                    .unwrap(),
            )
        }
    };
    once(&format!("start {count} labelled instances"), for_all(0..count, start)).await;
    until(|| runtime.load().loaded == 0).await;
    runtime
}

pub async fn migration() {
    let folder = Folder::new();
    let runtime = with_waiting(&folder, 100_000).await;
    runtime.deploy(Bundle::new().source("counter", counter("- added: {set: {}}"))).await.unwrap();
    for (subject, dry_run) in [("a dry run of their migration", true), ("migrate them", false)] {
        let migrated =
            once(subject, runtime.migrate(&Selector::default(), &MigrationOptions::new().dry_run(dry_run))).await;
        assert_eq!(migrated.unwrap().ids.len(), 100_000);
    }
}

pub async fn labels() {
    let count = rounds("WINDLASS_WAITING", 1_000_000);
    let folder = Folder::new();
    let runtime = with_waiting(&folder, count).await;
    let look_up = async |run: usize| {
        let label = ("email".into(), format!("{}@example.com", run * 9973 % count));
        let page = runtime.list(&Selector { labels: vec![label], ..Selector::default() }, None, 100).await.unwrap();
        assert_eq!(page.instances.len(), 1);
    };
    median("find one by its label", 99, look_up).await;
}

/// Through `windlass serve`, as a client of another engine's keyed objects would.
pub async fn requests() {
    let folder = Folder::new();
    let server = folder.write("counter.yaml", counter("")).serve(&[]);
    for key in 0..KEYS {
        server.api.post(&format!("/v1/workflows/counter/instances?id=c{key}"), "{}").json(201);
    }
    let http = windlass::plain_http_client().build().unwrap();
    let url = format!("{}/v1/instances", server.api.url);
    let ask = {
        let (http, url) = (http.clone(), url.clone());
        move |number: usize| {
            let event = CloudEvent::new("add", "/bench", 1.into()).unwrap().envelope().to_json();
            let request =
                http.post(format!("{url}/c{}/requests", number % KEYS)).bearer_auth(Server::TOKEN).body(event);
            async move {
                let answer = request.send().await.unwrap();
                assert_eq!(answer.status(), 200);
                answer.bytes().await.unwrap();
            }
        }
    };
    tokio::time::sleep(Duration::from_secs(2)).await;
    median("a request to an instance that is not loaded", KEYS - 1, async |run| ask(run).await).await;
    median("a request to a loaded one", KEYS - 1, async |_| ask(0).await).await;
    let query = async |run: usize| {
        let answer = http.get(format!("{url}/c{run}/queries/total")).bearer_auth(Server::TOKEN).send().await.unwrap();
        answer.error_for_status().unwrap().bytes().await.unwrap();
    };
    median("a query", KEYS - 1, query).await;

    let count = 50 * KEYS;
    let (took, ()) = timed(for_all(0..count, ask)).await;
    report("requests over 1,000 keys, 256 at a time", format!("{:.0}/s", count as f64 / took.as_secs_f64()));
}

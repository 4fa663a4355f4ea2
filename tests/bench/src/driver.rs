//! windlass's side of the comparison with its peers. It speaks the line protocol of `peers/bench.py`.
//!
//! Every step is followed by a synced save.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use windlass::{Bundle, Component, PostgresStore, Runtime, SledStore};
use windlass_test_support::{Folder, Nginx, Postgres, Server, guest, workflow};

use crate::steps::{Document, Step, document};

const STEPS: u64 = 10;
const KEYED: &str = "
- take: {listen: {to: {one: {with: {type: call}}}}, export: {as: '{calls: ($context.calls + 1)}'}}
- answer: {call: reply, with: '${ .[0] + {n: 10} }', then: take}";

/// The workflows of the workloads, by name.
fn workloads(step: &Step) -> [(&'static str, String); 4] {
    let repeated = |task: &str| (0..STEPS).map(|step| format!("  - s{step}: {task}\n")).collect();
    let child = "{run: {workflow: {namespace: test, name: Child, version: '1.0.0'}}}";
    [
        ("Chain", repeated(&step.task())),
        ("Parent", repeated(child)),
        ("Child", format!("  - s0: {}", step.task())),
        ("Keyed", KEYED.into()),
    ]
}

/// `WINDLASS_CODE` names a component whose workflow `chain` then takes the place of `Chain`.
fn in_code() -> Option<String> {
    std::env::var("WINDLASS_CODE").ok()
}

pub fn bundle() -> Bundle {
    let step = Step::chosen();
    let bundle = Bundle::new().component("bench", Component::from_file(guest(step.component())).unwrap());
    let bundle =
        workloads(&step).iter().fold(bundle, |bundle, (name, tasks)| bundle.source(*name, workflow(name, tasks)));
    in_code()
        .into_iter()
        .fold(bundle, |bundle, name| bundle.component("code", Component::from_file(guest(&name)).unwrap()))
}

pub enum Engine {
    Embedded(Runtime),
    Served(reqwest::Client, String),
}

impl Engine {
    /// A start is idempotent, so this also collects the result of an earlier one.
    async fn run(&self, flow: &str, input: &Document, wait: bool) -> Option<Document> {
        match self {
            Self::Embedded(runtime) => {
                let instance = runtime.start_with_id(flow, &input.id, input).await.unwrap();
                if wait { Some(instance.output().await.unwrap()) } else { None }
            }
            Self::Served(client, url) if flow == "Keyed" => ask(client, url, input).await,
            Self::Served(client, url) => {
                #[derive(Deserialize)]
                struct Instance {
                    output: Option<Document>,
                }
                let url =
                    format!("{url}/v1/workflows/{flow}/instances?id={}&wait={}s", input.id, if wait { 120 } else { 0 });
                let response = client
                    .post(url)
                    .bearer_auth(Server::TOKEN)
                    .body(serde_json::to_vec(input).unwrap())
                    .send()
                    .await
                    .unwrap();
                serde_json::from_slice::<Instance>(&response.error_for_status().unwrap().bytes().await.unwrap())
                    .unwrap()
                    .output
            }
        }
    }

    /// A closed loop. Returns how long it took, and each workflow's time in milliseconds.
    pub async fn load(self: &Arc<Self>, flow: &str, in_flight: u64, length: Duration) -> (Duration, Vec<f64>) {
        let (tag, began) = (std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() % 100_000_000, Instant::now());
        let lane = |lane| {
            let (engine, flow) = (self.clone(), flow.to_owned());
            tokio::spawn(async move {
                let mut times = Vec::new();
                while times.is_empty() || began.elapsed() < length {
                    let (id, started) = (format!("{tag}-{lane}-{}", times.len()), Instant::now());
                    let output = engine.run(&flow, &document(&id, 0, 0), true).await;
                    times.push(started.elapsed().as_secs_f64() * 1e3);
                    assert_eq!(output, Some(document(&id, STEPS, 0)));
                }
                times
            })
        };
        let times = join_all((0..in_flight).map(lane)).await.into_iter().flat_map(Result::unwrap).collect();
        (began.elapsed(), times)
    }
}

/// A request to one of a thousand instances. The first to a key starts its instance.
async fn ask(client: &reqwest::Client, url: &str, input: &Document) -> Option<Document> {
    #[derive(Deserialize)]
    struct Answer {
        reply: Document,
    }
    let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(&input.id) % 1000;
    let event = json!({"id": input.id, "source": "/bench", "type": "call", "data": input}).to_string();
    let post = |route: String, body: String| {
        client.post(format!("{url}/v1/{route}")).bearer_auth(Server::TOKEN).body(body).send()
    };
    loop {
        let answer = post(format!("instances/k{key}/requests"), event.clone()).await.unwrap();
        if answer.status() != 404 {
            return Some(
                serde_json::from_slice::<Answer>(&answer.error_for_status().unwrap().bytes().await.unwrap())
                    .unwrap()
                    .reply,
            );
        }
        post(format!("workflows/Keyed/instances?id=k{key}"), "{}".into()).await.unwrap().error_for_status().unwrap();
    }
}

/// `windlass serve` with the workloads, in `folder`.
pub fn serve(folder: &Folder, step: &Step) -> Server {
    folder.copy("bench.wasm", guest(step.component()));
    workloads(step).iter().for_each(|(name, tasks)| _ = folder.write(&format!("{name}.yaml"), workflow(name, tasks)));
    folder.serve(&[])
}

/// Prints what slow steps log, as it happens.
fn print_steps() {
    let only_message = tracing_subscriber::fmt::format::debug_fn(|writer, field, value| {
        if field.name() == "message" { write!(writer, "{value:?}") } else { Ok(()) }
    });
    let lines =
        tracing_subscriber::fmt::layer().fmt_fields(only_message).without_time().with_level(false).with_target(false);
    tracing_subscriber::registry()
        .with(lines.with_filter(Targets::new().with_target("windlass::activity", LevelFilter::DEBUG)))
        .init();
}

pub async fn obey(kind: &str) {
    print_steps();
    let mut postgres = None;
    let mut served = None;
    let nginx = (kind == "serve-http").then(|| Nginx::answering(Step::HTTP_ANSWER).unwrap());
    let engine = Arc::new(match kind {
        "sled" => Engine::Embedded(
            Runtime::builder().store(SledStore::open("data").unwrap()).bundle(bundle()).start().await.unwrap(),
        ),
        "postgres" => {
            let url =
                std::env::var("DATABASE_URL").unwrap_or_else(|_| postgres.insert(Postgres::start().unwrap()).url());
            Engine::Embedded(
                Runtime::builder()
                    .store(PostgresStore::connect(&url).await.unwrap())
                    .bundle(bundle())
                    .start()
                    .await
                    .unwrap(),
            )
        }
        _ => {
            let folder = Folder::new();
            let step = nginx.as_ref().map_or_else(Step::chosen, |nginx| Step::Http(nginx.url.clone()));
            let (server, _) = served.insert((serve(&folder, &step), folder));
            Engine::Served(windlass::plain_http_client().build().unwrap(), server.api.url.clone())
        }
    });
    println!("REPLY {{}}");
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        let reply = match line.split(' ').collect::<Vec<_>>()[..] {
            ["load", flow, in_flight, seconds] => {
                let flow = if in_code().is_some() { "code.chain" } else { flow };
                let (elapsed, times) = engine
                    .load(flow, in_flight.parse().unwrap(), Duration::from_secs_f64(seconds.parse().unwrap()))
                    .await;
                json!({"elapsed_s": elapsed.as_secs_f64(), "ms": times})
            }
            [command @ ("begin" | "collect"), count, sleep_ms] => {
                let (engine, sleep_ms) = (&engine, sleep_ms.parse().unwrap());
                let slow = |number: u64| async move {
                    let output =
                        engine.run("Chain", &document(&format!("r{number}"), 0, sleep_ms), command == "collect").await;
                    assert!(command == "begin" || output == Some(document(&format!("r{number}"), STEPS, sleep_ms)));
                };
                join_all((0..count.parse().unwrap()).map(slow)).await;
                json!({})
            }
            _ => panic!("unknown command: {line}"),
        };
        println!("REPLY {reply}");
    }
}

//! The line protocol and the load loop (see README.md).
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use tokio::io::{AsyncBufReadExt, BufReader};

pub const STEPS: u64 = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doc {
    pub id: String,
    pub n: u64,
    pub sleep_ms: u64,
    pub pad: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: u64,
    pub name: String,
    pub qty: u64,
    pub price: f64,
    pub tags: Vec<String>,
}

pub fn doc(id: &str, n: u64, sleep_ms: u64) -> Doc {
    let count = std::env::var("RECORDS").map_or(0, |count| count.parse().unwrap());
    let record = |id| Record { id, name: "x".repeat(12), qty: 3 + n, price: 1.25, tags: vec!["a".into(), "b".into()] };
    Doc { id: id.into(), n, sleep_ms, pad: "x".repeat(140), records: (1..=count).map(record).collect() }
}

/// The activity. Only the recovery test makes it slow and talkative.
pub async fn bump(mut d: Doc) -> Doc {
    if d.sleep_ms > 0 {
        println!("STEP {} {}", d.id, d.n);
        tokio::time::sleep(Duration::from_millis(d.sleep_ms)).await;
    }
    d.n += 1;
    d.records.iter_mut().for_each(|record| record.qty += 1);
    d
}

pub trait Engine: Clone + Send + Sync + 'static {
    fn run(&self, flow: &str, d: Doc) -> impl Future<Output = Doc> + Send;
    fn start(&self, flow: &str, d: Doc) -> impl Future<Output = ()> + Send;
    fn result(&self, flow: &str, id: &str) -> impl Future<Output = Doc> + Send;
}

async fn load(engine: &impl Engine, flow: &str, inflight: u64, secs: f64) -> serde_json::Value {
    let tag = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() % 100_000_000;
    let t0 = Instant::now();
    let mut lanes = tokio::task::JoinSet::new();
    for lane in 0..inflight {
        let (engine, flow) = (engine.clone(), flow.to_owned());
        lanes.spawn(async move {
            let mut ms = Vec::new();
            while ms.is_empty() || t0.elapsed().as_secs_f64() < secs {
                let id = format!("{tag}-{lane}-{}", ms.len());
                let t = Instant::now();
                let out = engine.run(&flow, doc(&id, 0, 0)).await;
                ms.push(t.elapsed().as_secs_f64() * 1e3);
                assert_eq!(out, doc(&id, STEPS, 0));
            }
            ms
        });
    }
    let ms = lanes.join_all().await.concat();
    json!({"elapsed_s": t0.elapsed().as_secs_f64(), "ms": ms})
}

pub async fn obey(engine: impl Engine) {
    println!("REPLY {{}}");
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        let mut reply = json!({});
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["load", flow, n, secs] => reply = load(&engine, flow, n.parse().unwrap(), secs.parse().unwrap()).await,
            ["begin", n, sleep] => {
                let mut starts = tokio::task::JoinSet::new();
                for i in 0..n.parse().unwrap() {
                    let (engine, d) = (engine.clone(), doc(&format!("r{i}"), 0, sleep.parse().unwrap()));
                    starts.spawn(async move { engine.start("Chain", d).await });
                }
                starts.join_all().await;
            }
            ["collect", n, sleep] => {
                for i in 0..n.parse().unwrap() {
                    let id = format!("r{i}");
                    assert_eq!(engine.result("Chain", &id).await, doc(&id, STEPS, sleep.parse().unwrap()));
                }
            }
            _ => panic!("unknown command: {line}"),
        }
        println!("REPLY {reply}");
    }
}

//! `restate_driver worker ADDR` serves the workflows; `restate_driver client URL` calls them.
mod protocol;

use protocol::{Doc, Engine, STEPS, bump, obey};
use restate_sdk::prelude::*;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

struct Chain;
#[restate_sdk::workflow]
impl Chain {
    #[handler]
    async fn run(&self, ctx: WorkflowContext<'_>, mut d: Json<Doc>) -> HandlerResult<Json<Doc>> {
        for _ in 0..STEPS {
            d = ctx.run(|| async move { Ok(Json(bump(d.0).await)) }).await?;
        }
        Ok(d)
    }
}

struct Child;
#[restate_sdk::workflow]
impl Child {
    #[handler]
    async fn run(&self, ctx: WorkflowContext<'_>, d: Json<Doc>) -> HandlerResult<Json<Doc>> {
        Ok(ctx.run(|| async move { Ok(Json(bump(d.0).await)) }).await?)
    }
}

struct Parent;
#[restate_sdk::workflow]
impl Parent {
    #[handler]
    async fn run(&self, ctx: WorkflowContext<'_>, mut d: Json<Doc>) -> HandlerResult<Json<Doc>> {
        for i in 0..STEPS {
            let key = format!("{}-c{i}", d.0.id);
            d = ctx.workflow_client::<ChildClient>(key).run(d).call().await?;
        }
        Ok(d)
    }
}

struct Keyed;

#[restate_sdk::object]
impl Keyed {
    #[handler]
    async fn run(&self, ctx: ObjectContext<'_>, d: Json<Doc>) -> HandlerResult<Json<Doc>> {
        let calls: u64 = ctx.get("calls").await?.unwrap_or(0);
        ctx.set("calls", calls + 1);
        Ok(Json(Doc { n: STEPS, ..d.0 }))
    }
}

/// One of a thousand.
fn key_of(id: &str) -> String {
    (BuildHasherDefault::<DefaultHasher>::default().hash_one(id) % 1000).to_string()
}

#[derive(Clone)]
struct Ingress(reqwest::Client, String);

impl Ingress {
    async fn post(&self, flow: &str, d: &Doc, tail: &str) -> Vec<u8> {
        let key = if flow == "Keyed" { key_of(&d.id) } else { d.id.clone() };
        let request = self.0.post(format!("{}/{flow}/{key}/run{tail}", self.1));
        let request = request.header("content-type", "application/json");
        body(request.body(serde_json::to_vec(d).unwrap())).await
    }
}

async fn body(request: reqwest::RequestBuilder) -> Vec<u8> {
    let response = request.send().await.unwrap();
    let status = response.status();
    let bytes = response.bytes().await.unwrap();
    assert!(status.is_success(), "{status}: {}", String::from_utf8_lossy(&bytes));
    bytes.into()
}

impl Engine for Ingress {
    async fn run(&self, flow: &str, d: Doc) -> Doc {
        serde_json::from_slice(&self.post(flow, &d, "").await).unwrap()
    }
    async fn start(&self, flow: &str, d: Doc) {
        self.post(flow, &d, "/send").await;
    }
    async fn result(&self, flow: &str, id: &str) -> Doc {
        let url = format!("{}/restate/workflow/{flow}/{id}/attach", self.1);
        serde_json::from_slice(&body(self.0.get(url)).await).unwrap()
    }
}

#[tokio::main]
async fn main() {
    let args: Vec<String> = std::env::args().collect();
    if args[1] == "worker" {
        let endpoint = Endpoint::builder().bind(Chain).bind(Child).bind(Parent).bind(Keyed).build();
        let listener = tokio::net::TcpListener::bind(&args[2]).await.unwrap();
        println!("REPLY {{}}");
        HttpServer::new(endpoint).serve(listener).await;
    } else {
        obey(Ingress(reqwest::Client::builder().no_proxy().build().unwrap(), args[2].clone())).await;
    }
}

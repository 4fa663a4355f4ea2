//! A workflow that does what its input says, so that one test serves every language.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, pending, select_all, try_join_all};
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_guest::flow::kind::Undoable;
use windlass_guest::flow::{self, Step};
use windlass_guest::sql::{Database, params};
use windlass_guest::{Failure, Retry, http};

use crate::mirror;
use crate::workflows::epoch_seconds;

#[derive(Deserialize)]
pub struct Script {
    ops: Vec<Op>,
}

/// `op` says which of the other members matter.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Op {
    op: String,
    ops: Vec<Op>,
    name: String,
    input: Value,
    value: Value,
    retry: Option<Policy>,
    timeout: Option<f64>,
    undo: Option<Box<Op>>,
    undo_if_attempted: bool,
    cleanup: Option<Box<Op>>,
    method: String,
    url: String,
    body: Option<Value>,
    secret_headers: BTreeMap<String, SecretHeader>,
    seconds: f64,
    r#type: String,
    subject: Option<String>,
    r#where: Option<Value>,
    data: Value,
    detail: String,
    text: String,
}

#[derive(Clone, Deserialize)]
struct SecretHeader {
    secret: String,
    #[serde(default)]
    prefix: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    count: Option<u32>,
    delay: Option<f64>,
    exponential: bool,
    max_delay: Option<f64>,
    jitter: Option<f64>,
    duration: Option<f64>,
}

/// Sets an option if the script gives it.
fn maybe<T, V>(target: T, value: Option<V>, set: impl FnOnce(T, V) -> T) -> T {
    match value {
        Some(value) => set(target, value),
        None => target,
    }
}

impl Policy {
    fn to_retry(self) -> Retry {
        let retry = self.count.map_or(Retry::forever(), Retry::count);
        let retry = if self.exponential { retry.exponential() } else { retry };
        let retry = maybe(retry, self.delay.map(Duration::from_secs_f64), Retry::delay);
        let retry = maybe(retry, self.max_delay.map(Duration::from_secs_f64), Retry::max_delay);
        let retry = maybe(retry, self.jitter.map(Duration::from_secs_f64), Retry::jitter);
        maybe(retry, self.duration.map(Duration::from_secs_f64), Retry::duration)
    }
}

pub async fn script(script: Script) -> Result<Value, Failure> {
    run_in_turn(&script.ops).await
}

async fn run_in_turn(ops: &[Op]) -> Result<Value, Failure> {
    let mut results = Vec::new();
    for op in ops {
        results.push(op.run().await?);
    }
    Ok(results.into())
}

impl Op {
    fn run(&self) -> LocalBoxFuture<'_, Result<Value, Failure>> {
        self.result().boxed_local()
    }

    async fn result(&self) -> Result<Value, Failure> {
        Ok(match self.op.as_str() {
            "call" => self.with_options(flow::call(&self.name, &self.input)).await?,
            "own" => self.with_options(flow::call(mirror, &self.input)).await?,
            "http" => self.send().await?,
            "listen" => self.listen().await?.data()?,
            "answer" => self.answer().await?,
            "callback" => flow::callback(&self.r#type).await?.url.into(),
            "child" => self.with_options(flow::child(&self.name, &self.input)).await?,
            "spawn" => flow::spawn(&self.name, &self.input).await?.into(),
            "retry" => self.with_options(flow::retry(Retry::forever(), || run_in_turn(&self.ops))).await?,
            "all" => try_join_all(self.ops.iter().map(Self::run)).await?.into(),
            "race" => select_all(self.ops.iter().map(Self::run)).await.0?,
            "try" => run_in_turn(&self.ops).await.unwrap_or_else(|failure| json!({"caught": failure.status})),
            "finally" => {
                let cleanup = self.cleanup.clone().ok_or("`finally` needs `cleanup`")?;
                flow::finally(run_in_turn(&self.ops), async move { cleanup.run().await }).await?
            }
            "now" => epoch_seconds()?.into(),
            "random" => uuid::Uuid::new_v4().to_string().into(),
            "direct-http" => http::get(&self.url).send()?.status.into(),
            "direct-sql" => Database::new("main").execute("SELECT 1", params![])?.into(),
            "restart" => flow::restart(&self.input).await?,
            _ => self.effect().await.map(|()| Value::Null)?,
        })
    }

    async fn effect(&self) -> Result<(), Failure> {
        match self.op.as_str() {
            "sleep" | "nap" => flow::sleep(Duration::from_secs_f64(self.seconds)).await?,
            "doze" => std::thread::sleep(Duration::from_secs_f64(self.seconds)),
            "emit" => drop(flow::emit(&self.r#type, &self.data).await?),
            "compensate" => {
                let undo = self.undo.clone().ok_or("`compensate` needs `undo`")?;
                flow::compensate(async move || undo.run().await).await?;
            }
            "save" => flow::save().await?,
            "label" => flow::label(&self.name, &self.value),
            "query" => flow::query(&self.name, &self.value),
            "fail" => return Err(Failure::new(&self.detail)),
            "bug" => panic!("the script has a bug"),
            "spin" => loop {
                std::hint::spin_loop();
            },
            "stall" => pending().await,
            "print" => println!("{}", self.text),
            other => return Err(Failure::validation(format!("there is no op `{other}`"))),
        }
        Ok(())
    }

    fn with_options<T, K: Undoable>(&self, step: Step<T, K>) -> Step<Value, K> {
        let step = maybe(step.output(), self.retry.map(Policy::to_retry), Step::retry);
        let step = maybe(step, self.timeout.map(Duration::from_secs_f64), Step::timeout);
        maybe(step, self.undo.clone(), |step, undo| {
            let handler = async move |_: Value| undo.run().await;
            if self.undo_if_attempted { step.undo_if_attempted(handler) } else { step.undo(handler) }
        })
    }

    async fn send(&self) -> Result<Value, Failure> {
        let mut request = maybe(flow::http(&self.method, &self.url), self.body.as_ref(), Step::body);
        for (name, header) in &self.secret_headers {
            request = request.secret_header(name, &header.prefix, &header.secret);
        }
        let response: flow::Response = self.with_options(request).output().await?;
        Ok(json!({"status": response.status, "content": response.content::<Value>()?}))
    }

    async fn listen(&self) -> Result<flow::Event, Failure> {
        let step = maybe(flow::listen(&self.r#type), self.subject.as_deref(), |step, subject| step.subject(subject));
        let step = maybe(step, self.r#where.as_ref(), Step::matching);
        maybe(step, self.timeout.map(Duration::from_secs_f64), Step::timeout).await
    }

    async fn answer(&self) -> Result<Value, Failure> {
        let request = self.listen().await?;
        let data: Value = request.data()?;
        let answer = if data == "no" { request.refuse(422, "it said no") } else { request.reply(json!({"got": data})) };
        answer.await?;
        Ok(data)
    }
}

//! Runtimes and workflows for the other modules.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use windlass::{
    Bundle, Component, Context, Entry, Error, Happening, InstanceHandle, InstanceView, Native, Problem, Runtime,
    RuntimeBuilder, SledStore, Status,
};
use windlass_test_support::{Folder, PATIENCE, guest, root, workflow};

/// A builder with a sled store in `folder`.
pub fn on_sled(folder: &Folder) -> RuntimeBuilder {
    builder().store(SledStore::open(folder.join("store")).unwrap())
}

pub fn compile_cache() -> std::path::PathBuf {
    std::env::var_os("WINDLASS_CACHE").map_or_else(|| root().join("target/compiled"), Into::into)
}

pub fn builder() -> RuntimeBuilder {
    Runtime::builder().compile_cache(Some(compile_cache()))
}

pub fn component(name: &str) -> Component {
    Component::from_file(guest(name)).unwrap()
}

/// Workflows by name and tasks.
pub fn flows(workflows: &[(&str, &str)]) -> Bundle {
    workflows
        .iter()
        .fold(Bundle::new(), |bundle, (name, tasks)| bundle.source(format!("{name}.yaml"), workflow(name, tasks)))
}

/// The component as `plugin`, and for each function a workflow of its name that calls it and catches any error.
pub fn callable(component: Component, functions: &[&str]) -> Bundle {
    let calling = |function: &&str| {
        format!(
            "  - it:\n      try: [call: {{call: plugin.{function}, output: {{as: '{{ok: .}}'}}}}]\n      catch: {{do: [caught: {{set: {{error: '${{ $error }}'}}}}]}}"
        )
    };
    let bundle = Bundle::new().component("plugin", component);
    functions.iter().fold(bundle, |bundle, function| {
        bundle.source(*function, workflow(&function.replace('.', "-"), &calling(function)))
    })
}

/// Runs a workflow of [`callable`].
pub async fn attempt(runtime: &windlass::Tenant, function: &str, input: Value) -> Result<Value, Value> {
    let mut result: Value = run(runtime, &function.replace('.', "-"), input).await;
    if result.get("error").is_some() { Err(result["error"].take()) } else { Ok(result["ok"].take()) }
}

pub async fn run(tenant: &windlass::Tenant, workflow: &str, input: Value) -> Value {
    patiently(tenant.start(workflow, &input).await.unwrap().output()).await.unwrap()
}

pub async fn patiently<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it took too long")
}

pub async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    patiently(async {
        loop {
            match attempt().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    })
    .await
}

pub async fn until_status(instance: &InstanceHandle, status: Status) -> InstanceView {
    eventually(async || instance.view().await.ok().filter(|view| view.status == status && !view.has_mail)).await
}

/// The data of the entries of one kind.
pub async fn entries(instance: &InstanceHandle, event: Happening) -> Vec<Value> {
    let history = instance.history(0, 1000).await.unwrap().entries;
    history.into_iter().filter(|entry| entry.event == event).map(|Entry { data, .. }| json!(data)).collect()
}

pub fn refusal<T: std::fmt::Debug>(result: windlass::Result<T>) -> String {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Refused(_)), "{error:?}");
    error.to_string()
}

/// An activity named `step` that notes its calls, and returns its input once it is let through.
#[derive(Clone)]
pub struct Turnstile {
    calls: Arc<Mutex<Vec<Context>>>,
    passes: Arc<Semaphore>,
}

impl Turnstile {
    pub fn closed() -> Self {
        Self { calls: Arc::default(), passes: Arc::new(Semaphore::new(0)) }
    }

    pub fn open() -> Self {
        let turnstile = Self::closed();
        turnstile.let_through(1_000_000);
        turnstile
    }

    pub fn let_through(&self, calls: usize) {
        self.passes.add_permits(calls);
    }

    pub fn native(&self) -> Native {
        let turnstile = self.clone();
        Native::new("step", move |context, input: Value| {
            let Self { calls, passes } = turnstile.clone();
            async move {
                calls.lock().push(context);
                passes.acquire().await.unwrap().forget();
                Ok::<_, Problem>(input)
            }
        })
    }

    pub fn calls(&self) -> Vec<Context> {
        self.calls.lock().clone()
    }

    pub async fn until_calls(&self, count: usize) -> Vec<Context> {
        eventually(async || Some(self.calls()).filter(|calls| calls.len() >= count)).await
    }
}

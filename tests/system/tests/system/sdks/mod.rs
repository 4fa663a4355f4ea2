//! What every SDK promises, through the probes in `guest-activities/tests`.

mod application;
mod forms;
mod go;
mod packages;
mod python;
mod replies;
mod resources;
mod streams;
mod typescript;
mod values;
mod workflows;

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};
use windlass_test_support::{Finished, Folder, Mock, Received, Reply, optional_guest};

use crate::observing::Observing;

/// Makes a test of `check(Client)` for each of these clients.
macro_rules! for_clients {
    ($check:ident: $($name:ident),+) => {
        mod $check {
            $(#[test]
            fn $name() {
                super::$check(crate::sdks::Client(stringify!($name)));
            })+
        }
    };
}
use for_clients;

/// A language, or `fetch` for the global function of TypeScript.
#[derive(Clone, Copy, PartialEq)]
struct Client(&'static str);

/// A project whose component may use the mock and the database `shop`.
struct Probe {
    client: Client,
    folder: Folder,
    mock: Mock,
}

impl Probe {
    fn new(client: Client, handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Option<Self> {
        let language = if client == Client("fetch") { "typescript" } else { client.0 };
        let component = optional_guest(&format!("{language}-probe"))?;
        let folder = Folder::new();
        let mock = Mock::start(handler);
        let settings = format!(
            "[databases]\nshop = 'sqlite:shop.db'\n[activities.probe]\ncomponent = {component:?}\ntimeout = '2m'\n\
             databases = ['shop']\nallow-http = ['{}']",
            mock.url
        );
        folder.write("windlass.toml", settings);
        let probe = Self { client, folder, mock };

        // The first test of a language fills the compile cache, which the others would all do at once.
        static COMPILED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut compiled = COMPILED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if compiled.insert(language) {
            probe.call("echo", json!({})).unwrap();
        }
        Some(probe)
    }

    fn without_server(client: Client) -> Option<Self> {
        Self::new(client, |_| Reply::text(200, ""))
    }

    fn run(&self, tasks: &str, input: &str) -> Finished {
        self.folder.workflow("probe", tasks).run(&["run", "probe.yaml", "--input", input])
    }

    fn amend_settings(&self, change: impl FnOnce(String) -> String) {
        let settings = std::fs::read_to_string(self.folder.join("windlass.toml")).unwrap();
        self.folder.write("windlass.toml", change(settings));
    }

    /// Unless the input has a `url`, it gets the mock's, with its `path`.
    fn completed(&self, mut input: Value) -> String {
        if input["url"].is_null() {
            input["url"] = format!("{}{}", self.mock.url, input["path"].as_str().unwrap_or_default()).into();
        }
        input["fetch"] = (self.client == Client("fetch")).into();
        input.to_string()
    }

    /// The output of a call, and what it has published.
    fn progress_of(&self, function: &str, input: Value) -> (Value, Value) {
        let folder = self.folder.workflow("probe", &format!("- it: {{call: probe.{function}}}"));
        let finished = folder.run(&["run", "probe.yaml", "--id", "it", "--input", &self.completed(input)]);
        (finished.json(0), self.published("it"))
    }

    fn published(&self, instance: &str) -> Value {
        self.folder.entries(instance, "progress").iter().map(|entry| entry["data"].clone()).collect()
    }

    fn outcome(&self, tasks: &str, input: Value) -> Result<Value, Value> {
        let finished = self.run(tasks, &self.completed(input));
        if finished.status == Some(0) { Ok(finished.json(0)) } else { Err(finished.json(1)) }
    }

    fn call(&self, function: &str, input: Value) -> Result<Value, Value> {
        self.outcome(&format!("- it: {{call: probe.{function}}}"), input)
    }

    /// Under a Retry of three attempts.
    fn call_with_retry(&self, function: &str, input: Value) -> Result<Value, Value> {
        let retry = "{retry: {delay: {milliseconds: 1}, limit: {attempt: {count: 2}}}}";
        self.outcome(&format!("- it: {{try: [it: {{call: probe.{function}}}], catch: {retry}}}"), input)
    }
}

/// The last word of a problem's type, its status, and whether it is permanent.
fn kind_of(problem: &Value) -> (&str, u64, bool) {
    let name = problem["type"].as_str().unwrap().rsplit('/').next().unwrap();
    (name, problem["status"].as_u64().unwrap(), problem["permanent"] == true)
}

//! A test under way: what is done to its instance, and what comes of that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Outcome, PUBLIC_URL, RecordedCall, between};
use crate::{
    Action, Asked, Bundle, CloudEvent, Entry, Error, InstanceHandle, Migrated, MigrationOptions, RerunOptions, Result,
    Runtime, Selector, Time, Value,
};

/// The virtual clock moves only once everything that is due has been done.
const TICK: Duration = Duration::from_millis(1);

pub(super) enum Stimulus {
    Event(CloudEvent),
    Broadcast(CloudEvent),
    Act(Action),
    Request { number: usize, event: CloudEvent, wait: Duration },
    Callback { link: Option<usize>, data: Value },
    Deploy(Bundle),
    Migrate(MigrationOptions),
    Rerun(RerunOptions),
}

pub(super) struct Stage {
    runtime: Runtime,
    tenant: crate::Tenant,
    instance: InstanceHandle,
    started_at: Time,
    calls: Arc<Mutex<Vec<RecordedCall>>>,
    requests: BTreeMap<usize, JoinHandle<Result<Asked>>>,
    migrations: Vec<Migrated>,
}

/// What comes too late is part of the story.
fn unless_too_late<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Conflict(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// The callback links in a value, also within longer text.
fn links_in(input: &Value) -> Vec<String> {
    let start = format!("{PUBLIC_URL}/callbacks/");
    let is_in_a_link = |letter: &char| letter.is_ascii_alphanumeric() || "-_/".contains(*letter);
    let link = |rest: &str| format!("{start}{}", rest.chars().take_while(is_in_a_link).collect::<String>());
    input.to_json().split(&start).skip(1).map(link).collect()
}

impl Stage {
    pub async fn new(
        runtime: Runtime,
        tenant: crate::Tenant,
        instance: InstanceHandle,
        calls: Arc<Mutex<Vec<RecordedCall>>>,
    ) -> Result<Self> {
        let started_at = instance.summary().await?.created_at;
        Ok(Self { runtime, tenant, instance, started_at, calls, requests: BTreeMap::new(), migrations: Vec::new() })
    }

    pub async fn inject(&mut self, stimulus: Stimulus) -> Result<()> {
        match stimulus {
            Stimulus::Event(event) => drop(unless_too_late(self.instance.send(&event).await)?),
            Stimulus::Broadcast(event) => drop(unless_too_late(self.tenant.broadcast(&event).await)?),
            Stimulus::Act(action) => drop(unless_too_late(self.instance.act(action, false).await)?),
            Stimulus::Request { number, event, wait } => self.ask(number, event, wait).await,
            Stimulus::Callback { link, data } => self.call_back(link, data).await?,
            Stimulus::Deploy(bundle) => drop(self.tenant.deploy(bundle.without_schedules()).await?),
            Stimulus::Migrate(options) => {
                self.migrations.push(self.tenant.migrate(&Selector::default(), &options).await?);
            }
            Stimulus::Rerun(options) => {
                // It may end at this very time.
                drop(timeout_at(Instant::now() + TICK, self.instance.wait()).await);
                self.instance = self.instance.rerun(&options).await?.instance;
            }
        }
        Ok(())
    }

    /// The test goes on while the request waits.
    async fn ask(&mut self, number: usize, event: CloudEvent, wait: Duration) {
        let instance = self.tenant.instance(self.instance.id());
        let ask = async move { Ok(unless_too_late(instance.ask(&event, wait).await)?.unwrap_or(Asked::NotTaken)) };
        self.requests.insert(number, tokio::spawn(ask));
        // It is sent before whatever comes next.
        tokio::task::yield_now().await;
    }

    fn link(&self, number: Option<usize>) -> Option<String> {
        let mut links = Vec::new();
        for link in self.calls.lock().iter().filter_map(|call| call.input.as_ref()).flat_map(links_in) {
            if !links.contains(&link) {
                links.push(link);
            }
        }
        let index = number.unwrap_or(links.len()).checked_sub(1)?;
        links.into_iter().nth(index)
    }

    async fn call_back(&self, number: Option<usize>, data: Value) -> Result<()> {
        if self.link(number).is_none() {
            // It may be made at this very time.
            sleep(TICK).await;
        }
        let Some(url) = self.link(number) else {
            let which = number.map_or_else(|| "a callback link".into(), |number| format!("callback link {number}"));
            return Err(Error::Invalid(format!(
                "no mocked activity has been given {which} by the time of the callback"
            )));
        };
        if let Some(link) = unless_too_late(self.runtime.callback(&url).await)? {
            unless_too_late(link.deliver(data).await)?;
        }
        Ok(())
    }

    pub async fn finish(self, horizon: Instant) -> Result<Outcome> {
        drop(timeout_at(horizon, self.instance.wait()).await);
        // Lets invoked children make the calls that are due now.
        sleep(TICK).await;
        let instance = self.instance.view().await?;
        let history = self.history(instance.history_length).await?;
        let mut queries = BTreeMap::new();
        for name in &instance.queries {
            match self.instance.query(name).await {
                Err(Error::Conflict(_)) => {}
                value => drop(queries.insert(name.clone(), value?)),
            }
        }
        let mut calls = std::mem::take(&mut *self.calls.lock());
        calls.sort_by_key(|call| call.after);

        let mut answers = Vec::new();
        for request in self.requests.into_values() {
            answers.push(request.await.map_err(|_| Error::ShutDown)??);
        }
        let elapsed = between(self.started_at, instance.updated_at);
        Ok(Outcome { instance, elapsed, history, calls, queries, answers, migrations: self.migrations })
    }

    async fn history(&self, length: u64) -> Result<Vec<Entry>> {
        let mut history = Vec::new();
        let mut from = 0;
        while from < length {
            let page = self.instance.full_history(from, 1000).await?;
            from = page.next();
            history.extend(page.entries);
        }
        Ok(history)
    }
}

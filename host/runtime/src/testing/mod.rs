//! The test kit: the real runtime on a store in memory, with mocked activities, injected events and a virtual clock.
//!
//! ```
//! use std::time::Duration;
//! use windlass::testing::{Answer, WorkflowTest};
//! use windlass::{Bundle, ErrorKind, Problem, Retry, Status, Workflow, call};
//!
//! let order = Workflow::new("order").then(Retry::new(call("charge")).count(10).exponential());
//! let outcome = WorkflowTest::new(Bundle::new().workflow(order))
//!     .mock("charge", [Answer::error(Problem::new(ErrorKind::Communication, "down")).times(10), Answer::output("paid")])
//!     .run("order", &42)?;
//! assert_eq!(outcome.instance.status, Status::Completed);
//! assert_eq!(outcome.elapsed, Duration::from_secs(1023));
//! assert_eq!(outcome.calls_of("charge").count(), 11);
//! # Ok::<(), windlass::Error>(())
//! ```

mod answers;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use answers::Answer;
use parking_lot::Mutex;
use serde::Serialize;
use windlass_core::load::{self, Target};

use crate::{
    Action, Bundle, CloudEvent, Context, Database, Entry, Error, ErrorKind, Happening, Hosting, InstanceView,
    MemoryStore, Native, Problem, Result, Runtime, RuntimeBuilder, Secret, Time, Value,
};

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
/// A workflow that is still busy after this much real time is in an endless loop.
const REAL_TIME: Duration = Duration::from_secs(60);

/// One run of a workflow under test. Days of timers pass at once.
///
/// Nothing in it reaches outside. A component that is not mocked runs with no HTTP, secrets or folders, and with an
/// empty SQLite database for each that it was granted. `call: http` fails unless `http` is mocked.
#[must_use]
pub struct WorkflowTest {
    bundle: Bundle,
    natives: Vec<Native>,
    stimuli: Vec<(Duration, Stimulus)>,
    start: Time,
    horizon: Duration,
    cache_folder: Option<PathBuf>,
}

enum Stimulus {
    Event(CloudEvent),
    Broadcast(CloudEvent),
    Act(Action),
}

/// One call that the workflow or one of its children made.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedCall {
    /// The activity.
    pub activity: String,
    /// The task's path.
    pub task: String,
    /// The virtual time since the start.
    pub after: Duration,
    /// The input, for a mock and for a task that has `with`.
    pub input: Option<Value>,
}

/// How a run went.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The instance, once it had ended or was suspended with nothing left to inject, or at the horizon.
    pub instance: InstanceView,
    /// The virtual time from its start to its last save, to the millisecond.
    pub elapsed: Duration,
    /// Its history.
    pub history: Vec<Entry>,
    /// The calls, in order.
    pub calls: Vec<RecordedCall>,
}

impl Outcome {
    /// The calls of one activity.
    pub fn calls_of<'a>(&'a self, activity: &'a str) -> impl Iterator<Item = &'a RecordedCall> {
        self.calls.iter().filter(move |call| call.activity == activity)
    }
}

fn between(from: Time, to: Time) -> Duration {
    Duration::from_millis((to - from).num_milliseconds().unsigned_abs())
}

impl WorkflowTest {
    /// A test of the workflows in `bundle`. Its clock starts at 2030-01-01T00:00:00Z.
    pub fn new(bundle: Bundle) -> Self {
        let start = Time::from_timestamp(1_893_456_000, 0).unwrap_or_default();
        let cache_folder = windlass_deploy::default_cache_folder();
        Self { bundle, natives: Vec::new(), stimuli: Vec::new(), start, horizon: 10 * YEAR, cache_folder }
    }

    /// Has an activity, such as `payments.charge` or `http`, give these answers in turn. The last one repeats.
    pub fn mock(self, activity: &str, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.native(answers::mock(activity, answers.into_iter().collect()))
    }

    /// Has a Rust function stand for an activity, also for a component's. Its sleeps use the virtual clock.
    pub fn native(mut self, activity: Native) -> Self {
        self.natives.push(activity);
        self
    }

    fn inject(mut self, after: Duration, stimulus: Stimulus) -> Self {
        self.stimuli.push((after.min(100 * YEAR), stimulus));
        self
    }

    /// Sends the instance an event, this long after its start.
    pub fn event(self, after: Duration, event: CloudEvent) -> Self {
        self.inject(after, Stimulus::Event(event))
    }

    /// Broadcasts an event, this long after the start.
    pub fn broadcast(self, after: Duration, event: CloudEvent) -> Self {
        self.inject(after, Stimulus::Broadcast(event))
    }

    /// Acts on the instance as an operator, this long after its start.
    pub fn act(self, after: Duration, action: Action) -> Self {
        self.inject(after, Stimulus::Act(action))
    }

    /// Sets where the clock starts.
    pub fn starting_at(self, start: Time) -> Self {
        Self { start, ..self }
    }

    /// Sets how much virtual time the instance gets; ten years by default.
    pub fn horizon(self, horizon: Duration) -> Self {
        Self { horizon: horizon.min(100 * YEAR), ..self }
    }

    /// Sets where compiled components are kept, if anywhere, as [`RuntimeBuilder::compile_cache`] does.
    pub fn compile_cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache_folder: folder, ..self }
    }

    /// Runs an instance of `workflow`, on a thread and clock of its own.
    ///
    /// # Errors
    /// If the bundle or the input is refused, or the run takes a minute of real time.
    pub fn run(self, workflow: &str, input: &impl Serialize) -> Result<Outcome> {
        let unusable = |error: &dyn std::fmt::Display| Error::Invalid(format!("the test cannot run: {error}"));
        let (workflow, input) = (workflow.to_owned(), Value::from_serde(input).map_err(|error| unusable(&error))?);
        let scratch = tempfile::tempdir().map_err(|error| unusable(&error))?;
        let executor = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .start_paused(true)
            .build()
            .map_err(|error| unusable(&error))?;
        let ((sender, outcome), give_up) = (std::sync::mpsc::channel(), tokio_util::sync::CancellationToken::new());
        let _give_up_on_return = give_up.clone().drop_guard();
        std::thread::spawn(move || {
            let played = executor.block_on(give_up.run_until_cancelled(self.play(&workflow, input, scratch.path())));
            drop((executor, scratch));
            if let Some(played) = played {
                sender.send(played).ok();
            }
        });
        outcome
            .recv_timeout(REAL_TIME)
            .map_err(|_| unusable(&"the workflow did not come to rest within a minute of real time"))?
    }

    fn builder(&mut self, scratch: &std::path::Path, calls: &Arc<Mutex<Vec<RecordedCall>>>) -> RuntimeBuilder {
        // With a long lease, little else is due while the workflow sleeps.
        let mut builder = Runtime::builder()
            .store(MemoryStore::starting_at(self.start))
            .lease(YEAR)
            .compile_cache(self.cache_folder.take())
            .public_url("https://windlass.test")
            .hosting(Hosting::WithoutSchedules);
        let mut databases = std::collections::BTreeSet::new();
        for component in self.bundle.components.values_mut() {
            let settings = &mut component.settings;
            (settings.allow_http, settings.secrets, settings.dirs) = Default::default();
            databases.extend(settings.databases.clone());
        }
        for (index, name) in databases.into_iter().enumerate() {
            // Without the `sqlite` feature there is none, and the component is refused.
            if let Ok(database) = Database::from_url_in(&format!("sqlite:{index}.db"), scratch) {
                builder = builder.database(name, database);
            }
        }
        for reference in self.bundle.workflows.iter().flat_map(|source| load::load("", &source.text).references) {
            if let Target::Secret(name) = reference.target {
                builder = builder.secret(&*name, Secret::new("test"));
            }
        }
        let unmocked =
            Answer::error(Problem::new(ErrorKind::Configuration, "a test sends no HTTP; mock `http`").permanent(true));
        let (start, mut mocked) = (self.start, Vec::new());
        for native in [answers::mock("http", vec![unmocked])].into_iter().chain(self.natives.drain(..)) {
            let calls = calls.clone();
            mocked.push(Arc::<str>::from(native.name()));
            builder = builder.native(native.observed(move |context: &Context, input: &Value| {
                let (activity, task) = (context.call().activity.to_string(), context.task().into());
                calls.lock().push(RecordedCall {
                    activity,
                    task,
                    after: between(start, context.now()),
                    input: Some(input.clone()),
                });
            }));
        }
        let calls = calls.clone();
        builder.bundle(std::mem::take(&mut self.bundle).without_schedules()).track(move |tracked| {
            if let Entry { event: Happening::Started, task: Some(task), activity: Some(activity), at, data, .. } =
                &tracked.entry
                && activity.contains('.')
                && !mocked.contains(activity)
            {
                calls.lock().push(RecordedCall {
                    activity: activity.to_string(),
                    task: task.to_string(),
                    after: between(start, *at),
                    input: data.clone(),
                });
            }
        })
    }

    async fn play(mut self, workflow: &str, input: Value, scratch: &std::path::Path) -> Result<Outcome> {
        let calls = Arc::default();
        let runtime = self.builder(scratch, &calls).start().await?;
        let (began, instance) =
            (tokio::time::Instant::now(), runtime.start_value(workflow, Some("test"), input).await?);
        self.stimuli.sort_by_key(|(after, _)| *after);
        for (after, stimulus) in self.stimuli.iter().filter(|(after, _)| *after <= self.horizon) {
            tokio::time::sleep_until(began + *after).await;
            let injected = match stimulus {
                Stimulus::Event(event) => instance.send(event).await.map(drop),
                Stimulus::Broadcast(event) => runtime.broadcast(event).await.map(drop),
                Stimulus::Act(action) => instance.act(*action, false).await,
            };
            // One that comes too late is part of the story.
            injected.or_else(|error| if matches!(error, Error::Conflict(_)) { Ok(()) } else { Err(error) })?;
        }
        let _ = tokio::time::timeout_at(began + self.horizon, instance.wait()).await;
        // Lets invoked children make the calls that are due now.
        tokio::time::sleep(Duration::from_millis(1)).await;
        let view = instance.view().await?;
        let mut history = Vec::new();
        let mut from = 0;
        while from < view.history_length {
            let page = instance.full_history(from, 1000).await?;
            from = page.next();
            history.extend(page.entries);
        }
        let mut calls = std::mem::take(&mut *calls.lock());
        calls.sort_by_key(|call| call.after);
        Ok(Outcome { elapsed: between(view.created_at, view.updated_at), instance: view, history, calls })
    }
}

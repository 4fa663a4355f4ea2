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
mod outcome;
mod stage;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use windlass_activity::Activity;
use windlass_core::load;

pub use self::answers::Answer;
pub use self::outcome::{Outcome, RecordedCall};
use self::stage::{Stage, Stimulus};
use crate::code::definitions_in_code;
use crate::{
    Action, Bundle, CloudEvent, Context, Database, Entry, Error, ErrorKind, Happening, HostCall, HostFunction, Hosting,
    MemoryStore, MigrationOptions, Native, Problem, RerunOptions, Result, Runtime, RuntimeBuilder, Secret,
    TenantPolicy, TenantSettings, Time, Value,
};

const PUBLIC_URL: &str = "https://windlass.test";
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
/// A workflow that is still busy after this much real time is in an endless loop.
const REAL_TIME: Duration = Duration::from_secs(60);

/// One run of a workflow under test. Days of timers pass at once.
///
/// Nothing in it reaches outside. A component that is not mocked runs with no secrets or folders, and with an
/// empty SQLite database for each that it was granted. Its requests, like `call: http`, fail unless `http` is mocked, and
/// so do its host functions.
#[must_use]
pub struct WorkflowTest {
    bundle: Bundle,
    natives: Vec<Native>,
    host_functions: Vec<HostFunction>,
    tenant: Option<(String, TenantSettings)>,
    stimuli: Vec<(Duration, Stimulus)>,
    start: Time,
    horizon: Duration,
    cache_folder: Option<PathBuf>,
}

fn between(from: Time, to: Time) -> Duration {
    Duration::from_millis((to - from).num_milliseconds().unsigned_abs())
}

impl WorkflowTest {
    /// A test of the workflows in `bundle`. Its clock starts at 2030-01-01T00:00:00Z.
    pub fn new(bundle: Bundle) -> Self {
        let start = Time::from_timestamp(1_893_456_000, 0).unwrap_or_default();
        let cache_folder = windlass_deploy::default_cache_folder();
        Self {
            bundle,
            natives: Vec::new(),
            host_functions: Vec::new(),
            tenant: None,
            stimuli: Vec::new(),
            start,
            horizon: 10 * YEAR,
            cache_folder,
        }
    }

    /// Has an activity, such as `payments.charge` or `http`, or a granted host function give these answers in turn. The last one repeats.
    pub fn mock(self, activity: &str, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.native(answers::mock(activity, answers.into_iter().collect()))
    }

    /// Has a Rust function stand for an activity, also for a component's. Its sleeps use the virtual clock.
    pub fn native(mut self, activity: Native) -> Self {
        self.natives.push(activity);
        self
    }

    /// Has a Rust function stand for a host function.
    pub fn host_function(mut self, function: HostFunction) -> Self {
        self.host_functions.push(function);
        self
    }

    /// Runs the test as this tenant, with the origins and quotas of these settings.
    pub fn tenant(self, name: &str, settings: TenantSettings) -> Self {
        Self { tenant: Some((name.into(), settings)), ..self }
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

    /// Sends the instance a request, which has `wait` to be taken and answered. [`Outcome::answers`] has the answer.
    pub fn request(self, after: Duration, event: CloudEvent, wait: Duration) -> Self {
        let number = self.stimuli.len();
        self.inject(after, Stimulus::Request { number, event, wait })
    }

    /// Posts `data` to the newest callback link that a mocked activity has been given. A link that has been used or has
    /// expired delivers nothing.
    pub fn callback(self, after: Duration, data: Value) -> Self {
        self.inject(after, Stimulus::Callback { link: None, data })
    }

    /// Like [`callback`](Self::callback), for one of several links. They count from 1, as mocks were given them.
    pub fn callback_to(self, after: Duration, link: usize, data: Value) -> Self {
        self.inject(after, Stimulus::Callback { link: Some(link), data })
    }

    /// Deploys another bundle. Running instances keep their own deployment.
    pub fn deploy(self, after: Duration, bundle: Bundle) -> Self {
        self.inject(after, Stimulus::Deploy(bundle))
    }

    /// Deploys an edited bundle, and migrates the instance and its children to it. [`Outcome::migrations`] has those
    /// that did not fit.
    pub fn migrate(self, after: Duration, edited: Bundle, options: MigrationOptions) -> Self {
        self.deploy(after, edited).inject(after, Stimulus::Migrate(options))
    }

    /// Reruns the instance, which must have ended by then. The rest of the test is about the new instance.
    pub fn rerun(self, after: Duration, options: RerunOptions) -> Self {
        self.inject(after, Stimulus::Rerun(options))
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
    /// If a bundle, the input, a rerun or a callback's data is refused, there is no link to call back, or the run takes
    /// a minute of real time.
    pub fn run(self, workflow: &str, input: &impl Serialize) -> Result<Outcome> {
        let unusable = |error: &dyn std::fmt::Display| Error::Invalid(format!("the test cannot run: {error}"));
        let (workflow, input) = (workflow.to_owned(), Value::from_serde(input).map_err(|error| unusable(&error))?);
        let scratch = tempfile::tempdir().map_err(|error| unusable(&error))?;
        let executor = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .start_paused(true)
            .build()
            .map_err(|error| unusable(&error))?;
        let (sender, outcome) = std::sync::mpsc::channel();
        let (is_compiling, compiled) = std::sync::mpsc::channel::<()>();
        let give_up = tokio_util::sync::CancellationToken::new();
        let _give_up_on_return = give_up.clone().drop_guard();
        std::thread::spawn(move || {
            let playing = async {
                let mut test = self;
                let calls = Arc::default();
                let builder = test.builder(scratch.path(), &calls).await;
                drop(is_compiling);
                test.play(builder, calls, &workflow, input).await
            };
            let played = executor.block_on(give_up.run_until_cancelled(playing));
            drop((executor, scratch));
            if let Some(played) = played {
                sender.send(played).ok();
            }
        });
        // Compiling its components is no part of its real time.
        compiled.recv().ok();
        outcome
            .recv_timeout(REAL_TIME)
            .map_err(|_| unusable(&"the workflow did not come to rest within a minute of real time"))?
    }

    async fn builder(&mut self, scratch: &std::path::Path, calls: &Arc<Mutex<Vec<RecordedCall>>>) -> RuntimeBuilder {
        // With a long lease, little else is due while the workflow sleeps.
        let mut builder = Runtime::builder()
            .store(MemoryStore::starting_at(self.start))
            .lease(YEAR)
            .compile_cache(self.cache_folder.take())
            .public_url(PUBLIC_URL)
            .hosting(Hosting::WithoutSchedules);
        let later = self.stimuli.iter_mut().filter_map(|(_, stimulus)| match stimulus {
            Stimulus::Deploy(bundle) => Some(bundle),
            _ => None,
        });
        let mut functions = BTreeSet::new();
        let mut databases = BTreeSet::new();
        for bundle in later.chain([&mut self.bundle]) {
            for component in bundle.components.values_mut() {
                let settings = &mut component.settings;
                (settings.secrets, settings.dirs) = Default::default();
                functions.extend(settings.host_functions.clone());
                databases.extend(settings.databases.clone());
            }
            let in_files = bundle.workflows.iter().flat_map(|source| load::load("", &source.text).definition);
            let in_code = definitions_in_code(bundle, &mut builder).await;
            for name in in_files.chain(in_code).flat_map(|definition| definition.secrets) {
                builder = builder.secret(&*name, Secret::new("test"));
            }
        }
        for (index, name) in databases.into_iter().enumerate() {
            // Without the `sqlite` feature there is none, and the component is refused.
            if let Ok(database) = Database::from_url_in(&format!("sqlite:{index}.db"), scratch) {
                builder = builder.database(name, database);
            }
        }
        let unmocked =
            Answer::error(Problem::new(ErrorKind::Configuration, "a test sends no HTTP; mock `http`").permanent(true));
        let (start, mut mocked) = (self.start, Vec::new());
        for native in [answers::mock("http", vec![unmocked])].into_iter().chain(self.natives.drain(..)) {
            let calls = calls.clone();
            mocked.push(Arc::<str>::from(native.name()));
            let name = native.name().to_owned();
            builder = builder.native(native.observed(move |context: &Context, input: &Value| {
                let (activity, task) = (name.clone(), context.task().into());
                calls.lock().push(RecordedCall {
                    activity,
                    task,
                    after: between(start, context.now()),
                    input: Some(input.clone()),
                });
            }));
        }
        builder = self.offer_host_functions(builder, &functions);
        self.bundle = std::mem::take(&mut self.bundle).without_schedules();
        builder = match &self.tenant {
            Some((name, settings)) => {
                let mut policy = TenantPolicy::new();
                let TenantPolicy { natives, secrets, databases, host_functions, .. } = builder.policy.clone();
                (policy.natives, policy.secrets) = (natives, secrets);
                (policy.databases, policy.host_functions) = (databases, host_functions);
                let policy = settings.over(policy, &builder.policy);
                builder.tenant(name, policy)
            }
            None => builder.bundle(std::mem::take(&mut self.bundle)),
        };
        let calls = calls.clone();
        builder.track(move |tracked| {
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

    /// Each of the `granted` is its function, or else its mock, or else fails.
    fn offer_host_functions(&mut self, mut builder: RuntimeBuilder, granted: &BTreeSet<String>) -> RuntimeBuilder {
        let is_granted = |name: &String| granted.iter().any(|grant| HostFunction::is_covered(name, grant));
        let mocks: Vec<_> = builder.policy.natives.extract_if(.., |name, _| is_granted(name)).collect();
        for name in granted {
            let detail = format!("a test calls no application; mock `{name}`");
            let unmocked = Problem::new(ErrorKind::Configuration, detail).permanent(true);
            let fail = move |_, _: Value| std::future::ready(Err::<(), _>(unmocked.clone()));
            builder = builder.host_function(HostFunction::new(name, fail));
        }
        for (name, mock) in mocks {
            builder = builder.host_function(HostFunction::new(&name, move |call: HostCall, input: Value| {
                let mock = mock.clone();
                async move { mock.run(call.context(), input).await }
            }));
        }
        self.host_functions.drain(..).fold(builder, RuntimeBuilder::host_function)
    }

    async fn play(
        mut self,
        builder: RuntimeBuilder,
        calls: Arc<Mutex<Vec<RecordedCall>>>,
        workflow: &str,
        input: Value,
    ) -> Result<Outcome> {
        let runtime = builder.start().await?;
        let tenant = runtime.tenant(self.tenant.as_ref().map_or(runtime.name(), |(name, _)| name));
        if self.tenant.is_some() {
            tenant.deploy(self.bundle).await?;
        }
        let began = tokio::time::Instant::now();
        let instance = tenant.start_value(workflow, Some("test"), input).await?;
        let mut stage = Stage::new(runtime, tenant, instance, calls).await?;

        self.stimuli.sort_by_key(|(after, _)| *after);
        for (after, stimulus) in self.stimuli.into_iter().filter(|(after, _)| *after <= self.horizon) {
            tokio::time::sleep_until(began + after).await;
            stage.inject(stimulus).await?;
        }
        stage.finish(began + self.horizon).await
    }
}

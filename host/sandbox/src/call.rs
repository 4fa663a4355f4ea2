//! One call of a component's function.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::SemaphorePermit;
use wasmtime::Store;
use wasmtime::component::Instance;
use windlass_core::instance::{Call, Traits};
use windlass_core::{ErrorKind, Problem, Value};

use super::bare::Misses;
use super::bindings::exports::windlass::activity::activity::Failure;
use super::compile::Linked;
use super::guest::Guest;
use super::interface::Export;
use super::limiter::{HostIsFull, Limiter, RESTING};
use super::reflect::Signature;
use super::returned::{Returned, defect, parse_output, trap_problem};
use super::{Compiled, command, exit, lane};
use crate::capability::http::{Hooks, HttpGrant};
use crate::capability::stdio::Console;
use windlass_activity::components::Grants;
use windlass_activity::pool::Party;
use windlass_activity::{Activity, Context, NamedThrottle, Reservation, TimeLimit};
use windlass_platform::limits::thread_time;
use windlass_sql::{CallKey, Ending, Interruption, SqlError, SqlGrant, SqlHabit, SqlSession};

/// How often a call that has not reached outside starts again, because its SQL came to nothing.
const SQL_REPEATS: u32 = 8;

/// Sandboxes that wait for their next call, if `reuse` is on.
#[derive(Default)]
pub(crate) struct Resting(Mutex<Vec<(Live, SemaphorePermit<'static>)>>);

/// A sandbox, and its instance once it has one.
struct Live {
    store: Store<Guest>,
    instance: Option<Instance>,
}

/// What a call runs.
pub(crate) struct Target {
    pub compiled: Arc<Compiled>,
    pub function: Box<str>,
    pub export: Option<Arc<Export>>,
}

/// One function of a component, as a tenant may call it.
pub(crate) struct ComponentActivity {
    pub target: Arc<Target>,
    pub grants: Arc<Grants>,
    pub resting: Arc<Resting>,
    pub misses: Misses,
    pub sql_habit: Arc<SqlHabit>,
}

/// Passes on the last unfinished lines, also when the call is dropped.
struct ConsoleInUse(Arc<Mutex<Console>>);

impl Drop for ConsoleInUse {
    fn drop(&mut self) {
        self.0.lock().end();
    }
}

impl Live {
    async fn call(&mut self, target: &Target, input: &Value) -> wasmtime::Result<Returned> {
        let Target { compiled, function, export } = target;
        let store = &mut self.store;
        let pre = match &compiled.linked {
            Linked::Component(pre) => pre,
            Linked::Module(pre) => {
                return Ok(command::run_module(store, pre, input)
                    .await?
                    .map_or_else(Returned::Failed, Returned::Typed));
            }
        };
        if let Some(Export::Command(_)) = export.as_deref() {
            command::give(store, input);
        }
        let instance = match self.instance {
            Some(instance) => instance,
            None => *self.instance.insert(pre.instantiate_async(&mut *store).await?),
        };
        let result = match (compiled.exports.run, export.as_deref()) {
            (Some(run), _) => {
                let run = instance.get_typed_func::<(&str, &str), (Result<String, Failure>,)>(&mut *store, run)?;
                let (returned,) = run.call_async(store, (function, &input.to_json())).await?;
                Ok(Returned::of_run(returned))
            }
            (None, Some(Export::Typed(index, signature))) => {
                let export =
                    instance.get_func(&mut *store, index).ok_or_else(|| defect("the export is no function"))?;
                let mut results = signature.empty_results();
                export.call_async(store, &signature.arguments(input)?, &mut results).await?;
                Signature::output(results.pop()).map(Returned::Typed)
            }
            (None, Some(Export::Command(Some(run)))) => {
                command::run_component(store, instance, run).await?.map(Returned::Typed)
            }
            (None, _) => Err(defect("the component has no such function")),
        };
        Ok(result.unwrap_or_else(Returned::Failed))
    }
}

/// How one run of the guest ended.
enum Run {
    Ended(Result<Value, Problem>),
    /// The database has refused its commit.
    Refused(Problem),
    /// Its commit was cut off, and did not take effect.
    Again(Problem),
    /// It must start again, holding this database for writing.
    AgainAsWriter(Arc<str>, Problem),
}

impl Run {
    /// Only the workflow may decide to repeat a call that has had an effect.
    fn never_again(self) -> Self {
        match self {
            Self::Refused(problem) | Self::Again(problem) | Self::AgainAsWriter(_, problem) => {
                Self::Ended(Err(problem.with_unknown_outcome()))
            }
            ended => ended,
        }
    }
}

impl ComponentActivity {
    fn export(&self) -> Option<&Export> {
        self.target.export.as_deref()
    }

    /// A command runs only once.
    fn reuses(&self) -> bool {
        self.grants.reuse && !matches!(self.export(), Some(Export::Command(_)))
    }

    fn limiter(&self) -> Limiter {
        let Compiled { capacity, memory_bytes, .. } = &*self.target.compiled;
        Limiter::new(self.grants.memory_bytes, capacity.reservation_bytes(memory_bytes.get()), Some(capacity.clone()))
    }

    /// Nothing if the call is to be made in a whole sandbox.
    fn try_bare(&self, context: &Context, input: &Value) -> Option<Result<Value, Problem>> {
        let Target { compiled, function, .. } = &*self.target;
        let bare = compiled.bare.as_ref().filter(|_| !self.reuses() && self.misses.allow_a_try())?;
        let time_before = self.grants.is_metered.then(thread_time);
        let Some(ended) = bare.call(compiled.wasm, self.limiter(), function, &input.to_json()) else {
            self.misses.note_miss();
            return None;
        };
        self.misses.note_hit();
        if let Some(before) = time_before {
            context.add_processor_time(thread_time().saturating_sub(before));
        }
        compiled.memory_bytes.note(ended.memory_bytes);
        Some(self.accept(Returned::of_run(ended.returned)))
    }

    fn sandbox(&self, context: &Context, input: &Value, writes_to: Option<Arc<str>>) -> Live {
        let grants = &self.grants;
        let rested = if self.reuses() { self.resting.0.lock().pop() } else { None };
        let mut live = rested.map(|(live, _)| live).unwrap_or_else(|| {
            let mut store =
                Guest::store(self.target.compiled.wasm, self.limiter(), self.target.compiled.source.clone());
            store.data_mut().grants = Some(grants.clone());
            Live { store, instance: None }
        });
        live.store.set_epoch_deadline(1);
        let guest = live.store.data_mut();
        guest.ticks.store(0, Relaxed);
        guest.context = Some(context.clone());
        guest.console.lock().begin(context.clone(), (!grants.secrets.is_empty()).then(|| grants.scrubber.clone()));
        if !grants.origins.0.is_empty() {
            guest.hooks = Hooks::Granted(Arc::new(self.http_grant(context)));
        }
        if !grants.databases.is_empty() {
            let key = CallKey {
                key: context.idempotency_key(),
                store: grants.store_id.clone(),
                tenant: context.tenant().into(),
                instance: context.instance().into(),
                input_digest: windlass_core::event::digest(input).to_string(),
                at: context.now(),
            };
            guest.sql = SqlSession::new(SqlGrant {
                databases: grants.databases.clone(),
                key,
                timeout: grants.time_limit(context.call()).length,
                may_write: !context.call().repeatable,
                can_reach_outside: grants.can_act_at_once(),
                habit: self.sql_habit.clone(),
                writes_to,
            });
        }
        live
    }

    fn http_grant(&self, context: &Context) -> HttpGrant {
        HttpGrant {
            egress: self.grants.egress.clone(),
            mock: self.grants.http_mock.clone(),
            allowed: self.grants.origins.clone(),
            secrets: self.grants.secrets.iter().map(|(_, secret)| secret.clone()).collect(),
            scrubber: self.grants.scrubber.clone(),
            context: context.clone(),
            reply_bytes: Arc::new(self.grants.memory_bytes.into()),
            turns: HttpGrant::turns(),
            has_sent: AtomicBool::new(false),
            record: Mutex::default(),
        }
    }

    /// Everything that can refuse an output comes before the commit that records it.
    fn accept(&self, returned: Returned) -> Result<Value, Problem> {
        let output = match returned {
            Returned::Json(text) => parse_output(&text)?,
            Returned::Typed(value) => value,
            Returned::Failed(problem) => return Err(problem),
        };
        output.within_limits().map_err(|excess| Problem::new(ErrorKind::Limit, format!("the output {excess}")))?;
        if let Some(Export::Described { output: Some(schema), .. }) = self.export() {
            schema.validate("the component's output", &output).map_err(|problem| defect(problem.detail()))?;
        }
        Ok(output)
    }

    fn interrupted(&self, interruption: &Interruption) -> Run {
        match interruption {
            Interruption::Committed(output) => Run::Ended(parse_output(output)),
            Interruption::OtherInput => Run::Ended(Err(Interruption::other_input_problem())),
            Interruption::Stale(database) => {
                Run::AgainAsWriter(database.clone(), Problem::new(ErrorKind::Communication, interruption.to_string()))
            }
        }
    }

    async fn run_once(&self, context: &Context, input: &Value, writes_to: Option<Arc<str>>) -> Run {
        let (mut live, _ticking) = (self.sandbox(context, input, writes_to), self.target.compiled.wasm.ticking());
        let (ticks, console) = (live.store.data().ticks.clone(), ConsoleInUse(live.store.data().console.clone()));
        let target = self.target.clone();
        let input = input.clone();
        let mut calling: BoxFuture<'static, _> = Box::pin(async move { (live.call(&target, &input).await, live) });
        if self.grants.is_metered {
            calling = lane::metered(calling, context.clone());
        }
        let (returned, mut live) = lane::run(calling, &ticks).await;
        drop(console);

        let guest = live.store.data_mut();
        let (sql, http) = (std::mem::take(&mut guest.sql), guest.hooks.take_grant());
        guest.context = None;
        guest.host_calls.clear();
        let has_changed_something = std::mem::take(&mut guest.has_acted);
        let has_acted = has_changed_something || http.as_ref().is_some_and(|http| http.has_sent.load(Relaxed));
        self.target.compiled.memory_bytes.note(guest.limiter.used_bytes);
        let resting = (self.reuses() && returned.is_ok()).then(|| RESTING.try_acquire().ok()).flatten();
        match resting {
            Some(permit) => self.resting.0.lock().push((live, permit)),
            None => drop(live),
        }

        // The host does not see what a guest does in its folders.
        let has_reached_outside = self.grants.can_change_a_folder() || has_acted;
        let at_most_once = |run: Run| if has_reached_outside { run.never_again() } else { run };
        // Only now, since a sandbox that has exited cannot be reused.
        let returned = returned.or_else(|error| {
            let outcome = self.export().and_then(|export| exit::outcome(&error, export, context)).ok_or(error);
            outcome.map(|outcome| outcome.map_or_else(Returned::Failed, Returned::Typed))
        });
        let result = match returned {
            Ok(returned) => self.accept(returned).map_err(|mut problem| {
                if let Some(http) = &http {
                    problem = http.record.lock().complete(problem);
                }
                if has_changed_something { problem.with_unknown_outcome() } else { problem }
            }),
            Err(error) => match (error.downcast_ref::<Interruption>(), error.downcast_ref::<HostIsFull>()) {
                (Some(interruption), _) => return at_most_once(self.interrupted(interruption)),
                (_, Some(full @ HostIsFull(wanted_bytes))) => {
                    self.target.compiled.memory_bytes.note(*wanted_bytes);
                    Err(full.problem())
                }
                _ if has_acted => Err(trap_problem(&error, context).with_unknown_outcome()),
                _ => Err(trap_problem(&error, context)),
            },
        };
        if self.grants.databases.is_empty() {
            return Run::Ended(result);
        }
        at_most_once(Box::pin(self.finish_sql(sql, result)).await)
    }

    async fn run_whole(&self, context: &Context, input: &Value) -> Result<Value, Problem> {
        let mut repeats = 0..SQL_REPEATS;
        let mut writes_to = None;
        loop {
            let problem = match self.run_once(context, input, writes_to.clone()).await {
                Run::Ended(result) => return result,
                Run::Refused(problem) => return Err(problem),
                Run::Again(problem) => problem,
                Run::AgainAsWriter(database, problem) => {
                    writes_to = Some(database);
                    problem
                }
            };
            if repeats.next().is_none() {
                return Err(problem);
            }
        }
    }

    async fn finish_sql(&self, sql: SqlSession, result: Result<Value, Problem>) -> Run {
        let failed = |what: &str, cause: SqlError| {
            Problem::new(ErrorKind::Communication, format!("the call's SQL {what}: {}", cause.message))
        };
        match sql.finish(result.as_ref().ok()).await {
            Ending::AsAsked => Run::Ended(result),
            Ending::Interrupted(interruption) => self.interrupted(&interruption),
            Ending::Refused(cause) => Run::Refused(failed("did not commit", cause).permanent(true)),
            Ending::CutOff(cause) => Run::Again(failed("did not commit", cause)),
            Ending::Unknown(cause) => Run::Ended(Err(failed("may not have committed", cause).with_unknown_outcome())),
        }
    }
}

#[async_trait]
impl Activity for ComponentActivity {
    fn traits(&self) -> Traits {
        let Grants { databases, dirs, .. } = &*self.grants;
        Traits {
            reaches_outside: self.grants.can_act_at_once() || !databases.is_empty() || !dirs.is_empty(),
            persist_on_close: matches!(self.export(), Some(Export::Described { persist_on_close: true, .. })),
        }
    }

    fn time_limit(&self, call: &Call) -> Option<TimeLimit> {
        Some(self.grants.time_limit(call))
    }

    fn throttle(&self, _: &Value) -> Option<NamedThrottle> {
        self.grants.throttle.clone()
    }

    async fn reserve(&self, party: &Party, _: &Call) -> Option<Reservation> {
        Some(Box::new(self.target.compiled.capacity.reserve(party, self.target.compiled.memory_bytes.get()).await))
    }

    async fn run(&self, context: &Context, input: Value) -> Result<Value, Problem> {
        if let Some(Export::Described { input: Some(schema), .. }) = self.export() {
            schema.validate("the input", &input)?;
        }
        let result = match self.try_bare(context, &input) {
            Some(result) => result,
            None => Box::pin(self.run_whole(context, &input)).await,
        };
        result.map_err(|problem| self.grants.scrubber.problem(problem))
    }
}

//! The body of a workflow in code: one sandbox that gets all rounds of one instance.

mod scene;
mod turnstile;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Poll;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, InstancePre, TypedFunc};
use windlass_activity::components::{Body, Grants};
use windlass_activity::pool::Party;
use windlass_activity::units::Span;
use windlass_activity::{Context, Reservation};
use windlass_core::instance::Round;
use windlass_core::{ErrorKind, Problem, Time, Value};

pub(crate) use self::scene::{Scene, link};
pub(crate) use self::turnstile::Turnstile;
use crate::capability::http::Hooks;
use crate::capability::stdio::Console;
use crate::engine::TICK;
use crate::guest::Guest;
use crate::limiter::{HostIsFull, Limiter};
use crate::returned::{parse_output, trap_problem};
use crate::{Compiled, lane};

pub(crate) const NO_GRANTS: &str = "a workflow's own code cannot use HTTP or SQL; do that in an activity, and call it";
/// All bodies of a tenant share capacity under this name, so they leave room for the calls that they wait for.
const PARTY: &str = "$code";
/// Steps above this are the host's own.
const LAST_STEP_OF_GUEST: i128 = (u32::MAX / 2) as i128;

/// How a component's workflows are entered.
#[derive(Clone)]
pub(crate) struct Entrance {
    pub pre: InstancePre<Guest>,
    pub round: ComponentExportIndex,
}

struct Live {
    store: Store<Guest>,
    entrance: Entrance,
    round: Option<TypedFunc<(String,), (String,)>>,
}

type Running = BoxFuture<'static, (wasmtime::Result<String>, Box<Live>)>;

enum State {
    Idle(Box<Live>),
    /// The guest blocks on its clock, in the middle of a round of its own.
    Asleep {
        running: Running,
        step: u32,
        until: Time,
    },
    Broken,
}

pub(crate) struct ComponentBody {
    compiled: Arc<Compiled>,
    state: State,
    scene: Arc<Scene>,
    console: Arc<Mutex<Console>>,
    ticks: Arc<AtomicU32>,
    /// News that the guest has not had, as a JSON array that lacks its end.
    unheard: String,
    sleeps: u32,
    is_metered: bool,
    _reservation: Reservation,
}

impl Live {
    async fn call(&mut self, context: Context, news: String) -> wasmtime::Result<String> {
        self.store.data_mut().context = Some(context);
        self.store.set_epoch_deadline(1);
        let round = match self.round {
            Some(round) => round,
            None => {
                let instance = self.entrance.pre.instantiate_async(&mut self.store).await?;
                *self.round.insert(instance.get_typed_func(&mut self.store, self.entrance.round)?)
            }
        };
        Ok(round.call_async(&mut self.store, (news,)).await?.0)
    }
}

impl ComponentBody {
    /// Waits for a sandbox.
    pub async fn new(compiled: Arc<Compiled>, tenant: &Arc<str>, grants: &Arc<Grants>) -> Result<Self, Problem> {
        let entrance = compiled.exports.workflows.clone();
        let entrance = entrance.ok_or_else(|| Problem::new(ErrorKind::Defect, "the component has no workflows"))?;
        let party = Party { tenant: tenant.clone(), name: PARTY.into() };
        let expected_bytes = compiled.body_memory_bytes.get();
        compiled.turnstile.pass(expected_bytes).await;
        let reservation = Box::new(compiled.capacity.reserve(&party, expected_bytes).await);

        let reserved_bytes = compiled.capacity.reservation_bytes(expected_bytes);
        let limiter = Limiter::new(grants.memory_bytes, reserved_bytes, Some(compiled.capacity.clone()));
        let mut store = Guest::store(compiled.wasm, limiter, compiled.source.clone());
        limit_each_round(&mut store, grants);
        let scene = Arc::<Scene>::default();
        let guest = store.data_mut();
        guest.grants = Some(grants.clone());
        guest.scene = Some(scene.clone());
        guest.hooks = Hooks::OfBody;
        Ok(Self {
            console: guest.console.clone(),
            ticks: guest.ticks.clone(),
            state: State::Idle(Box::new(Live { store, entrance, round: None })),
            compiled,
            scene,
            unheard: String::new(),
            sleeps: 0,
            is_metered: grants.is_metered,
            _reservation: reservation,
        })
    }

    /// Keeps the guest's own news for it. Returns whether its sleep, if any, is over.
    fn take_in(&mut self, news: &Value, commands: &mut Vec<Value>) -> bool {
        let sleep = if let State::Asleep { step, .. } = self.state { Some(step) } else { None };
        let mut has_ended = false;
        let mut is_cancelled = false;
        for news in news.as_array().into_iter().flat_map(|news| news.iter()) {
            match news.get("step").and_then(Value::as_integer) {
                Some(step) if step > LAST_STEP_OF_GUEST => has_ended |= sleep.map(i128::from) == Some(step),
                _ => {
                    self.unheard.reserve(news.bytes() + "[]".len());
                    self.unheard.push(if self.unheard.is_empty() { '[' } else { ',' });
                    news.write_json(&mut self.unheard);
                }
            }
            is_cancelled |= news.get("is").and_then(Value::as_str) == Some("cancel");
        }
        if let Some(step) = sleep.filter(|_| is_cancelled && !has_ended) {
            commands.push(Value::object([("do", "cancel".into()), ("step", step.into())]));
        }
        sleep.is_none() || has_ended || is_cancelled
    }

    /// What the guest does next: the rest of the round in which it slept, or a new one.
    fn next_run(&mut self, context: &Context) -> Option<Running> {
        match std::mem::replace(&mut self.state, State::Broken) {
            State::Asleep { running, until, .. } => {
                self.scene.wake(until);
                Some(running)
            }
            State::Idle(mut live) if !self.unheard.is_empty() => {
                let news = std::mem::take(&mut self.unheard) + "]";
                let context = context.clone();
                Some(Box::pin(async move { (live.call(context, news).await, live) }))
            }
            state => {
                self.state = state;
                None
            }
        }
    }

    async fn answer(&mut self, round: &Round, context: &Context) -> Result<Value, Problem> {
        let mut commands = Vec::new();
        if !self.take_in(&round.news, &mut commands) {
            return Ok(commands.into());
        }
        while let Some(running) = self.next_run(context) {
            let running = if self.is_metered { lane::metered(running, context.clone()) } else { running };
            match lane::run(Box::pin(until_it_sleeps(running, self.scene.clone())), &self.ticks).await {
                Pause::Answered(text, live) => {
                    self.compiled.body_memory_bytes.note(live.store.data().limiter.used_bytes);
                    let answer = parse_output(&text.map_err(|error| self.problem_of(&error, context))?)?;
                    self.state = State::Idle(live);
                    match answer.as_array() {
                        Some(more) if !commands.is_empty() || !self.unheard.is_empty() => {
                            commands.extend(more.iter().cloned());
                        }
                        _ => return Ok(answer),
                    }
                }
                Pause::Asleep(running, until) => {
                    let step = u32::MAX - self.sleeps;
                    self.sleeps += 1;
                    self.state = State::Asleep { running, step, until };
                    commands.push(sleep_command(step, round.at, until));
                    break;
                }
            }
        }
        Ok(commands.into())
    }

    fn problem_of(&self, error: &wasmtime::Error, context: &Context) -> Problem {
        let Some(full @ HostIsFull(wanted_bytes)) = error.downcast_ref() else {
            self.console.lock().end();
            return trap_problem(error, context);
        };
        self.compiled.body_memory_bytes.note(*wanted_bytes);
        full.problem()
    }
}

impl Drop for ComponentBody {
    /// The tick sweeps idle memory, and may have stopped while this body waited.
    fn drop(&mut self) {
        drop(self.compiled.wasm.ticking());
    }
}

/// It counts the guest's own running time, so a busy host does not make a round fail.
fn limit_each_round(store: &mut Store<Guest>, grants: &Grants) {
    let timeout = grants.timeout;
    let most_ticks = timeout.div_duration_f32(TICK) as u32;
    store.epoch_deadline_callback(move |store| {
        let ticks = &store.data().ticks;
        if ticks.load(Relaxed) < most_ticks {
            return Ok(lane::tick(ticks));
        }
        let detail = format!(
            "the workflow's code ran for {} without waiting for a step, so it may be in an endless loop",
            Span(timeout)
        );
        Err(Problem::new(ErrorKind::Defect, detail).into())
    });
}

enum Pause {
    Answered(wasmtime::Result<String>, Box<Live>),
    Asleep(Running, Time),
}

async fn until_it_sleeps(mut running: Running, scene: Arc<Scene>) -> Pause {
    let paused = std::future::poll_fn(|task| match running.as_mut().poll(task) {
        Poll::Ready(answered) => Poll::Ready(Ok(answered)),
        Poll::Pending => scene.sleeps_until().map_or(Poll::Pending, |until| Poll::Ready(Err(until))),
    });
    match paused.await {
        Ok((text, live)) => Pause::Answered(text, live),
        Err(until) => Pause::Asleep(running, until),
    }
}

fn sleep_command(step: u32, now: Time, until: Time) -> Value {
    let seconds = ((until - now).as_seconds_f64() * 1000.0).ceil() / 1000.0;
    Value::object([("do", "sleep".into()), ("step", step.into()), ("input", seconds.into()), ("blocks", true.into())])
}

#[async_trait]
impl Body for ComponentBody {
    async fn round(&mut self, round: &Round, context: &Context) -> Result<Value, Problem> {
        let _ticking = self.compiled.wasm.ticking();
        self.ticks.store(0, Relaxed);
        self.scene.set(round);
        self.console.lock().begin(context.clone(), None);
        let answer = self.answer(round, context).await;
        self.console.lock().end();
        answer
    }

    fn may_stay(&self) -> bool {
        !self.compiled.capacity.is_awaited() && !self.compiled.turnstile.is_awaited()
    }
}

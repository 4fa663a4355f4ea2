//! Keeps the body of a workflow in code, hands it its rounds, and rebuilds it when it is gone.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;
use windlass_activity::components::Body;
use windlass_activity::{Context, NamedThrottle, Passage, Services};
use windlass_core::instance::Round;
use windlass_core::{ErrorKind, Problem, Time, Value};
use windlass_store::Clock;

use super::Driver;
use crate::tenants::Code;

/// While others wait for a sandbox, a body keeps its own this long for the sake of a call.
const STAY: Duration = Duration::from_millis(250);
const ROUNDS_BETWEEN_YIELDS: usize = 64;
/// How often a body is built again because the host has no memory for it now.
const TRIES_ON_A_FULL_HOST: u32 = 100;

/// A body in its sandbox.
pub(super) struct Awake {
    body: Box<dyn Body>,
    seed: Uuid,
    /// How many it has had.
    rounds: usize,
    context: Context,
}

/// A body makes no requests, and needs only the time for its log.
struct JustTime(Arc<Clock>);

#[async_trait::async_trait]
impl Services for JustTime {
    fn now(&self) -> Time {
        self.0.now()
    }

    async fn pass(&self, _: NamedThrottle) -> Box<dyn Passage> {
        std::future::pending().await
    }
}

/// All else that stops a body is its own defect, or over its limits.
fn is_the_hosts_fault(problem: &Problem) -> bool {
    problem.is(ErrorKind::Runtime)
}

impl Driver {
    fn body_context(&self) -> Context {
        Context::new(self.caller(Arc::new(JustTime(self.engine.clock.clone()))), self.instance.call_of_body())
    }

    fn meter_body(&mut self, context: &Context) {
        if let Some((meter, code)) = self.meter.as_mut().zip(self.workflow.definition.metadata.code.as_ref()) {
            meter.count(&code.component, 0, context);
        }
    }

    /// A new body of `code` that has had the rounds, and what it answered.
    pub(super) async fn replay(
        &mut self,
        code: &Code,
        rounds: &[Round],
    ) -> Result<(Box<dyn Body>, Vec<Value>), Problem> {
        self.body = None;
        self.park();
        let body = code.compiled.clone().body(&self.tenant.name, &code.grants).await;
        self.unpark();
        let mut body = body?;

        let mut answers = Vec::with_capacity(rounds.len());
        for some in rounds.chunks(ROUNDS_BETWEEN_YIELDS) {
            // What it logs is in history already.
            let context = self.body_context();
            for round in some {
                answers.push(body.round(round, &context).await?);
            }
            self.meter_body(&context);
            tokio::task::yield_now().await;
        }
        Ok((body, answers))
    }

    async fn rebuild(&mut self, round: &Round) -> Result<Awake, Problem> {
        let bindings = self.bindings.clone();
        let code = bindings.as_ref().and_then(|bindings| bindings.code.as_ref());
        let code = code.ok_or_else(|| Problem::new(ErrorKind::Defect, "its deployment lacks its component"))?;
        let past = self.instance.past_rounds();
        let (body, answers) = self.replay(code, &past).await?;
        self.instance.check_past(&past, &answers, self.engine.clock.now())?;
        Ok(Awake { body, seed: round.seed, rounds: round.index, context: self.body_context() })
    }

    async fn answer_of_body(&mut self, round: &Round) -> Result<Value, Problem> {
        let mut awake = match self.body.take().filter(|awake| awake.seed == round.seed && awake.rounds == round.index) {
            Some(awake) => awake,
            None => Box::pin(self.rebuild(round)).await?,
        };
        let answer = awake.body.round(round, &awake.context).await;
        for line in awake.context.take_notes().lines {
            self.instance.log_for_body(line.at, line.level.as_str(), &line.message);
        }
        self.meter_body(&awake.context);
        awake.rounds += 1;
        self.body = answer.is_ok().then_some(awake);
        answer
    }

    pub(super) async fn ask_body(&mut self, round: &Round) {
        let mut answer = self.answer_of_body(round).await;
        for _ in 0..TRIES_ON_A_FULL_HOST {
            if !answer.as_ref().is_err_and(is_the_hosts_fault) {
                break;
            }
            tokio::time::sleep(STAY).await;
            answer = self.answer_of_body(round).await;
        }
        self.instance.hear(round, answer, self.engine.clock.now());
    }

    pub(super) fn give_up_a_wanted_sandbox(&mut self) {
        self.body.take_if(|awake| !awake.body.may_stay());
    }

    /// Before a wait. Returns after how long to look again whether its sandbox is wanted.
    pub(super) fn rest_body(&mut self) -> Option<Duration> {
        self.body.as_ref()?;
        if self.calls.is_empty() {
            self.give_up_a_wanted_sandbox();
        }
        self.body.as_ref().map(|_| self.engine.poll_interval(STAY))
    }
}

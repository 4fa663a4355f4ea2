//! Activities that are Rust functions of the embedding application.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use windlass_core::instance::{Call, Traits};
use windlass_core::{ErrorKind, Problem, Value};

use super::{Activity, Context, NamedThrottle, Throttle, TimeLimit};

pub(crate) type Function<C> = dyn Fn(C, Value) -> BoxFuture<'static, Result<Value, Problem>> + Send + Sync;

/// A Rust function as an activity, with its options. It is not sandboxed, and counts as reaching outside.
#[derive(Clone)]
pub struct Native {
    name: Arc<str>,
    function: Arc<Function<Context>>,
    persist_on_close: bool,
    timeout: Option<Duration>,
    throttle: Throttle,
}

impl Native {
    /// Makes `call: NAME` run `function`.
    ///
    /// An error that is a [`Problem`] reaches the workflow as it is; any other becomes a transient runtime error.
    /// A panic is a defect, which suspends the instance unless it is caught.
    pub fn new<I, O, E, F>(name: &str, function: impl Fn(Context, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: Into<Box<dyn Error + Send + Sync>>,
        F: Future<Output = Result<O, E>> + Send + 'static,
    {
        Self {
            name: name.into(),
            function: erased(function),
            persist_on_close: false,
            timeout: None,
            throttle: Throttle::new(),
        }
    }

    /// What `call` names it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Saves the instance whenever a call completes, even under `repeatable`.
    #[must_use]
    pub fn persist_on_close(self) -> Self {
        Self { persist_on_close: true, ..self }
    }

    /// Drops a call that takes longer. There is no limit by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Limits its calls.
    #[must_use]
    pub fn throttle(self, throttle: Throttle) -> Self {
        Self { throttle, ..self }
    }

    /// The same activity, with `observe` told of each call.
    #[doc(hidden)]
    pub fn observed(self, observe: impl Fn(&Context, &Value) + Send + Sync + 'static) -> Self {
        let function = self.function.clone();
        let observed = move |context, input| {
            observe(&context, &input);
            function(context, input)
        };
        Self { function: Arc::new(observed), ..self }
    }
}

/// A function of serde types as one of values.
pub(crate) fn erased<C, I, O, E, F>(function: impl Fn(C, I) -> F + Send + Sync + 'static) -> Arc<Function<C>>
where
    I: DeserializeOwned,
    O: Serialize,
    E: Into<Box<dyn Error + Send + Sync>>,
    F: Future<Output = Result<O, E>> + Send + 'static,
{
    let function = move |context: C, input: Value| -> BoxFuture<'static, _> {
        let call = typed_input(&input).map(|input| function(context, input));
        Box::pin(async move {
            let output = call?.await.map_err(|error| match error.into().downcast::<Problem>() {
                Ok(problem) => *problem,
                Err(error) => Problem::new(ErrorKind::Runtime, windlass_platform::with_causes(&*error)),
            })?;
            let unfit = |error| Problem::new(ErrorKind::Defect, format!("the output has no JSON form: {error}"));
            Value::from_serde(&output).map_err(unfit)
        })
    };
    Arc::new(function)
}

fn typed_input<I: DeserializeOwned>(input: &Value) -> Result<I, Problem> {
    input.to_serde().map_err(|error| Problem::new(ErrorKind::Validation, format!("the input does not fit: {error}")))
}

#[async_trait]
impl Activity for Native {
    fn traits(&self) -> Traits {
        Traits { reaches_outside: true, persist_on_close: self.persist_on_close }
    }

    fn time_limit(&self, _: &Call) -> Option<TimeLimit> {
        self.timeout.map(|length| TimeLimit { length, setting: "its `Native::timeout`" })
    }

    fn throttle(&self, _: &Value) -> Option<NamedThrottle> {
        self.throttle.named(|| format!("activity {}", self.name))
    }

    async fn run(&self, context: &Context, input: Value) -> Result<Value, Problem> {
        (self.function)(context.clone(), input).await
    }
}

impl std::fmt::Debug for Native {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Native").field(&self.name).finish()
    }
}

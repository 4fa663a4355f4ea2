//! What a mocked activity answers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::Serialize;

use crate::{ErrorKind, Native, Problem, Value};

/// One answer of a mock.
#[derive(Clone, Debug)]
#[must_use]
pub struct Answer {
    result: Result<Value, Problem>,
    takes: Duration,
    times: u64,
}

impl Answer {
    /// The call completes with this output.
    pub fn output(output: impl Serialize) -> Self {
        let result = Value::from_serde(&output).map_err(|error| Problem::new(ErrorKind::Defect, error.to_string()));
        Self { result, takes: Duration::ZERO, times: 1 }
    }

    /// The call fails with this error.
    pub fn error(problem: Problem) -> Self {
        Self { result: Err(problem), takes: Duration::ZERO, times: 1 }
    }

    /// The call takes this long.
    pub fn takes(self, takes: Duration) -> Self {
        Self { takes, ..self }
    }

    /// So many calls in a row get this answer.
    pub fn times(self, times: u64) -> Self {
        Self { times, ..self }
    }
}

pub(super) fn mock(activity: &str, answers: Vec<Answer>) -> Native {
    let calls = AtomicU64::new(0);
    Native::new(activity, move |_, input: Value| {
        let (call, mut answered) = (calls.fetch_add(1, Relaxed), 0_u64);
        let is_next = |answer: &&Answer| {
            answered = answered.saturating_add(answer.times);
            call < answered
        };
        let answer = answers.iter().find(is_next).or(answers.last()).cloned().unwrap_or_else(|| Answer::output(input));
        async move {
            if !answer.takes.is_zero() {
                tokio::time::sleep(answer.takes).await;
            }
            answer.result
        }
    })
}

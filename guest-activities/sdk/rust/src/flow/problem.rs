//! Failures as the problems that workflows pass around.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::command::{Json, to_json};
use crate::Failure;

/// The members that [`Failure`] has fields for.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Members {
    r#type: String,
    status: u16,
    title: Value,
    detail: Value,
    permanent: bool,
    retry_after_ms: Value,
}

impl Failure {
    /// The whole problem. That of a step may have more than the fields show, such as `instance` and `response`.
    pub fn problem(&self) -> Value {
        let whole = self.whole_problem.as_deref().and_then(|text| serde_json::from_str(text).ok());
        let mut problem: serde_json::Map<_, _> = whole.unwrap_or_default();
        problem.insert("type".into(), json!(self.problem_type));
        problem.insert("status".into(), json!(self.status));
        problem.insert("detail".into(), json!(self.detail));
        problem.insert("permanent".into(), json!(self.permanent));
        match self.retry_after_ms() {
            Some(wait) => problem.insert("retryAfterMs".into(), json!(wait)),
            None => problem.shift_remove("retryAfterMs"),
        };
        problem.into()
    }

    /// Whether it has the standard timeout type, as when a step's `timeout` has passed.
    pub fn is_timeout(&self) -> bool {
        self.problem_type == Self::timeout("").problem_type
    }

    pub(crate) fn timeout(detail: &str) -> Self {
        Self::standard("timeout", 408, detail.into())
    }

    pub(crate) fn of_problem(text: &str) -> Self {
        let members: Members = serde_json::from_str(text).unwrap_or_default();
        Self {
            problem_type: members.r#type,
            detail: members.detail.as_str().or(members.title.as_str()).unwrap_or_default().into(),
            status: members.status,
            permanent: members.permanent,
            retry_after: members.retry_after_ms.as_u64().map(Duration::from_millis),
            whole_problem: Some(text.into()),
        }
    }

    /// A step's problem goes on as it came, unless the code has changed it.
    pub(super) fn to_problem(&self) -> Json {
        let unchanged = self.whole_problem.as_deref().filter(|text| *self == Self::of_problem(text));
        let problem = unchanged.and_then(|text| serde_json::from_str(text).ok());
        problem.unwrap_or_else(|| to_json("problem", &self.problem()).expect("a `Value` is JSON"))
    }
}

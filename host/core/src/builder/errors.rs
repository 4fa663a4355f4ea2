//! Raising, catching and retrying.

use serde_json::json;

use super::{Activities, Length, Step};

activity! {
    /// Raises an error.
    Throw
}

impl Throw {
    /// An error with this type, a URI, and this status.
    pub fn new(type_uri: impl Into<String>, status: u16) -> Self {
        Self(Step::new("throw", json!({"raise": {"error": {"type": type_uri.into(), "status": status}}})))
    }

    /// A short summary, or `${ }`.
    pub fn title(self, title: impl Into<String>) -> Self {
        self.option(&["raise", "error", "title"], title.into())
    }

    /// What happened this time, or `${ }`.
    pub fn detail(self, detail: impl Into<String>) -> Self {
        self.option(&["raise", "error", "detail"], detail.into())
    }
}

unit_activity! {
    /// Raises `$error` again, in the handler that caught it.
    Rethrow = Step::new("rethrow", json!({"raise": {"error": "${ $error }"}}))
}

activity! {
    /// Runs a sequence, and handles its error.
    TryCatch
}

impl TryCatch {
    /// Catches every error of `activities`. With no handler, the output is then the task's input.
    pub fn new(activities: impl Activities) -> Self {
        Self(Step::new("tryCatch", json!({"try": [], "catch": {}})).append(&["try"], activities))
    }
}

activity! {
    /// Runs a whole sequence again, from its original input, after an error that is not permanent.
    ///
    /// ```
    /// # use windlass_core::builder::*;
    /// # use std::time::Duration;
    /// // Waits 1 s, 2 s, 4 s … and never more than a minute.
    /// let pay = Retry::new((call("prices.quote"), call("payments.charge")))
    ///     .count(10)
    ///     .exponential()
    ///     .max_interval(Duration::from_secs(60))
    ///     .catch((call("apologise"), Rethrow));
    /// # assert!(windlass_core::load::load("pay", &Workflow::new("pay").then(pay).to_source()).definition.is_some());
    /// ```
    Retry
}

impl Retry {
    /// Retries `activities` every second until they succeed.
    pub fn new(activities: impl Activities) -> Self {
        Self(Step::new("retry", json!({"try": [], "catch": {"retry": {}}})).append(&["try"], activities))
    }

    fn policy(self, path: &[&str], value: impl Into<serde_json::Value>) -> Self {
        self.option(&[&["catch", "retry"], path].concat(), value)
    }

    /// Retries at most this often, which makes `retries + 1` runs.
    pub fn count(self, retries: u32) -> Self {
        self.policy(&["limit", "attempt", "count"], retries)
    }

    /// Takes the count from an expression.
    pub fn count_from(self, expression: impl Into<String>) -> Self {
        self.option(&["metadata", "retryCount"], expression.into())
    }

    /// Waits this long before the first retry.
    pub fn interval(self, interval: impl Into<Length>) -> Self {
        self.policy(&["delay"], interval.into().0)
    }

    /// Waits the interval before every retry. This is the default.
    pub fn constant(self) -> Self {
        self.policy(&["backoff"], json!({"constant": {}}))
    }

    /// Waits the interval times the number of the retry.
    pub fn linear(self) -> Self {
        self.policy(&["backoff"], json!({"linear": {}}))
    }

    /// Doubles the wait with each retry.
    pub fn exponential(self) -> Self {
        let settings = self.0.get("/catch/retry/backoff/exponential").cloned().unwrap_or_else(|| json!({}));
        self.policy(&["backoff"], json!({"exponential": settings}))
    }

    /// Makes the wait exponential, with this factor in place of 2.
    pub fn factor(self, factor: f64) -> Self {
        self.exponential().policy(&["backoff", "exponential", "factor"], factor)
    }

    /// Makes the wait exponential, up to this length.
    pub fn max_interval(self, longest: impl Into<Length>) -> Self {
        self.exponential().policy(&["backoff", "exponential", "max"], longest.into().0)
    }

    /// Adds a random length between these to each wait.
    pub fn jitter(self, from: impl Into<Length>, to: impl Into<Length>) -> Self {
        self.policy(&["jitter"], json!({"from": from.into().0, "to": to.into().0}))
    }

    /// Bounds each run.
    pub fn attempt_duration(self, longest: impl Into<Length>) -> Self {
        self.policy(&["limit", "attempt", "duration"], longest.into().0)
    }

    /// Bounds all runs together.
    pub fn total_duration(self, longest: impl Into<Length>) -> Self {
        self.policy(&["limit", "duration"], longest.into().0)
    }

    /// Of the caught errors, retries only those of which this holds.
    pub fn retry_when(self, condition: impl Into<String>) -> Self {
        self.policy(&["when"], condition.into())
    }

    /// Of the caught errors, does not retry those of which this holds.
    pub fn retry_except_when(self, condition: impl Into<String>) -> Self {
        self.policy(&["exceptWhen"], condition.into())
    }
}

macro_rules! catch_options {
    ($($activity:ident)*) => {$(
        /// Which errors are caught, and what follows.
        impl $activity {
            /// Runs `handler` with `$error` in scope, once no retry is left.
            pub fn catch(self, handler: impl Activities) -> Self {
                Self(self.0.append(&["catch", "do"], handler))
            }

            /// Goes on at this task after a caught error.
            pub fn catch_then(self, target: impl Into<String>) -> Self {
                self.option(&["catch", "then"], target.into())
            }

            /// Catches only errors of this type.
            pub fn error_type(self, type_uri: impl Into<String>) -> Self {
                self.option(&["catch", "errors", "with", "type"], type_uri.into())
            }

            /// Catches only errors with this status.
            pub fn error_status(self, status: u16) -> Self {
                self.option(&["catch", "errors", "with", "status"], status)
            }

            /// Catches only errors of which this holds.
            pub fn when(self, condition: impl Into<String>) -> Self {
                self.option(&["catch", "when"], condition.into())
            }

            /// Does not catch errors of which this holds.
            pub fn except_when(self, condition: impl Into<String>) -> Self {
                self.option(&["catch", "exceptWhen"], condition.into())
            }

            /// Renames `$error`. [`Rethrow`] needs the usual name.
            pub fn error_variable(self, variable: impl Into<String>) -> Self {
                self.option(&["catch", "as"], variable.into())
            }
        }
    )*};
}

catch_options!(TryCatch Retry);

//! The activities that test workflows call. Every name exists, and the input scripts the reply:
//!
//! - `takes`: seconds until the reply;
//! - `fails`: how many of this task's first calls fail, or `true` for all;
//! - `error`: how they fail: `permanent`, `defect`, `unknown`, `busy`, or else transiently;
//! - `queued`: seconds in the queue for a permit, before `takes`.
//!
//! The `body` of `http` lists how its first calls fail: with a status, `lost` after sending, or `unreachable`.
//!
//! The output is the rest of the input. `pure` and `declared` cannot reach outside, and `declared` persists on close.

use std::time::Duration;

use super::*;

const SCRIPT: [&str; 4] = ["takes", "fails", "error", "queued"];

pub fn traits(activity: &str) -> Traits {
    Traits { reaches_outside: !["pure", "declared"].contains(&activity), persist_on_close: activity == "declared" }
}

pub fn seconds(call: &Call, member: &str) -> chrono::TimeDelta {
    chrono::TimeDelta::seconds(call.input.get(member).and_then(Value::as_integer).unwrap_or(0) as i64)
}

/// The reply to a call whose task has made `earlier` calls.
pub fn reply(call: &Call, earlier: usize) -> Result<Value, Problem> {
    if let Some(script) = call.input.get("body").and_then(Value::as_array).filter(|_| &*call.activity == "http") {
        return script.get(earlier).map_or(Ok(Value::Null), |answer| Err(http_failure(answer)));
    }
    let Some(members) = call.input.as_object() else { return Ok(call.input.clone()) };
    let fails = |fails: &Value| fails.as_bool() == Some(true) || fails.as_integer() > Some(earlier as i128);
    if !members.get("fails").is_some_and(fails) {
        let rest = members.iter().filter(|(name, _)| !SCRIPT.contains(&&***name));
        return Ok(Value::object(rest.map(|(name, value)| (name.clone(), value.clone()))));
    }
    let transient = Problem::new(ErrorKind::Communication, "down").with_status(503);
    Err(match members.get("error").and_then(Value::as_str) {
        Some("permanent") => transient.with_status(409).permanent(true),
        Some("defect") => Problem::new(ErrorKind::Defect, "trapped"),
        Some("unknown") => transient.with_unknown_outcome(),
        Some("busy") => transient.with_retry_after(Duration::from_secs(30)),
        _ => transient,
    })
}

fn http_failure(answer: &Value) -> Problem {
    let problem = Problem::new(ErrorKind::Communication, "no");
    match answer.as_integer() {
        Some(status) => problem.with_status(status as u16).with("response", json("{}")),
        None if answer.as_str() == Some("lost") => problem.with_unknown_outcome(),
        None => problem,
    }
}

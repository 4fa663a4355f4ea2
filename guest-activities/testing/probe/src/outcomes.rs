//! The ways in which a call can end.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use windlass_guest::{Failure, context};

pub fn echo(document: Box<RawValue>) -> Result<Box<RawValue>, Failure> {
    Ok(document)
}

/// Returns 1 in a fresh instance.
pub fn counter(_: IgnoredAny) -> Result<u64, Failure> {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    Ok(CALLS.fetch_add(1, Ordering::Relaxed) + 1)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fail {
    r#type: Option<String>,
    detail: Option<String>,
    permanent: bool,
    retry_after_ms: Option<u64>,
}

pub fn fail(input: Option<Fail>) -> Result<(), Failure> {
    let input = input.unwrap_or_default();
    let mut failure = Failure::new(input.detail.unwrap_or_else(|| "failed as asked".into()))
        .with_type(input.r#type.unwrap_or_default());
    failure.permanent = input.permanent;
    failure.retry_after = input.retry_after_ms.map(Duration::from_millis);
    Err(failure)
}

#[derive(Deserialize)]
pub struct FailUntil {
    attempt: u32,
}

pub fn fail_until(input: FailUntil) -> Result<Value, Failure> {
    match context::current().attempt {
        attempt if attempt < input.attempt => Err(Failure::new(format!("attempt {attempt} failed as asked"))),
        attempt => Ok(json!({ "attempt": attempt })),
    }
}

pub fn trap(_: IgnoredAny) -> Result<(), Failure> {
    std::process::abort()
}

pub fn panic(_: IgnoredAny) -> Result<(), Failure> {
    panic!("panicked as asked")
}

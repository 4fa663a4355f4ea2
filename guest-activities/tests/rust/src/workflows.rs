//! Workflows that try replay: one that draws on chance, and one with a long past.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use futures::{FutureExt, select, try_join};
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_guest::{Failure, flow};

#[derive(Deserialize)]
pub struct Target {
    url: String,
}

pub fn epoch_seconds() -> Result<f64, Failure> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64())
}

fn draw() -> Result<Value, Failure> {
    Ok(json!({
        "clock": epoch_seconds()?,
        "random": rand::random::<f64>(),
        "uuid": uuid::Uuid::new_v4().to_string(),
        "secure": format!("{:016x}", getrandom::u64().map_err(|error| error.to_string())?),
        "order": HashSet::from(["a", "b", "c", "d", "e", "f", "g", "h"]),
    }))
}

pub async fn chance(target: Target) -> Result<Value, Failure> {
    let post = |body: &Value| flow::http("post", &target.url).body(body);
    let first = draw()?;
    post(&first).await?;
    select! {
        short = flow::sleep(Duration::from_millis(50)).fuse() => short?,
        long = flow::sleep(Duration::from_secs(60)).fuse() => long?,
    }
    let second = draw()?;
    let branch = |branch: u8| post(&json!({"first": first, "second": second, "branch": branch}));
    try_join!(branch(0), branch(1))?;
    let both = json!({"first": first, "second": second});
    post(&both).await?;
    Ok(both)
}

#[derive(Deserialize)]
pub struct Long {
    steps: u32,
    activity: String,
}

pub async fn long(plan: Long) -> Result<u32, Failure> {
    let mut number = json!(0);
    for _ in 0..plan.steps {
        number = flow::call(&plan.activity, number).await?;
    }
    flow::listen("go").await?;
    Ok(plan.steps)
}

//! The least that an application needs: a store, an activity and a workflow.
//!
//! `cargo run -p windlass-examples --bin minimal`. Kill it during the retries and run it again: it goes on.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use windlass::{Context, ErrorKind, PersistencePoint, Problem, Retry, Runtime, SledStore, Workflow, call};

#[derive(Serialize, Deserialize)]
struct Order {
    cents: u64,
}

async fn charge(context: Context, order: Order) -> Result<String, Problem> {
    eprintln!("charging, attempt {}, key {}", context.attempt(), context.idempotency_key());
    if context.attempt() < 3 {
        return Err(Problem::new(ErrorKind::Communication, "the provider is busy"));
    }
    Ok(format!("paid {} cents", order.cents))
}

#[tokio::main]
async fn main() -> Result<(), windlass::Error> {
    let pay = Retry::new(call("charge")).count(10).interval(Duration::from_millis(500)).exponential();
    let runtime = Runtime::builder()
        .store(SledStore::open(".windlass")?)
        .activity("charge", charge)
        .workflow(Workflow::new("order").then(pay).then(PersistencePoint))
        .start()
        .await?;
    let receipt: String = runtime.start_with_id("order", "order-1", &Order { cents: 1250 }).await?.output().await?;
    println!("{receipt}");
    runtime.shutdown().await;
    Ok(())
}

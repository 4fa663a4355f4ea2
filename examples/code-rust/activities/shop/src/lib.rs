//! An order, as the workflow `shop.order`.

mod activities;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use windlass_guest::{Failure, Retry, flow};

use crate::activities::{Line, Wanted, charge, pack, refund, release, reserve};

windlass_guest::export!(reserve, release, charge, refund, pack);
windlass_guest::workflows!(order.description("Reserves, charges, awaits an approval and ships"), ship);

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
struct Order {
    sku: String,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Approval {
    by: String,
}

#[derive(Serialize)]
struct Receipt {
    payment: String,
    parcels: Vec<String>,
}

/// Each `undo` runs, latest first, if a later step fails or the order is cancelled.
async fn order(order: Order) -> Result<Receipt, Failure> {
    let wanted = Wanted { sku: order.sku, quantity: order.lines.iter().map(|line| u64::from(line.quantity)).sum() };
    let held = flow::call(reserve, wanted).undo(|held| flow::call(release, held)).await?;
    let patiently = Retry::count(10).exponential();
    let paid = flow::call(charge, held.cents).retry(patiently).undo(|paid| flow::call(refund, paid)).await?;

    flow::sleep(HOUR).await?;
    let approval: Approval = flow::listen("com.example.approved").timeout(7 * 24 * HOUR).await?.data()?;
    flow::label("approver", approval.by);

    let parcels = try_join_all(order.lines.iter().map(|line| flow::child(ship, line))).await?;
    Ok(Receipt { payment: paid.id, parcels })
}

async fn ship(line: Line) -> Result<String, Failure> {
    flow::call(pack, line).await
}

//! The activities of the order workflow.
//!
//! None of them guards against being repeated. The host makes each call one transaction, and applies it exactly once.

mod schema;

use serde::{Deserialize, Serialize};
use windlass_guest::sql::params;
use windlass_guest::{Failure, context};

windlass_guest::export!(reserve, release, charge, ship, notify);

#[derive(Deserialize)]
struct Item {
    order: String,
    sku: String,
    quantity: std::num::NonZeroU32,
}

#[derive(Serialize)]
struct Reserved {
    order: String,
    reservation: i64,
    cents: i64,
}

fn reserve(Item { order, sku, quantity }: Item) -> Result<Reserved, Failure> {
    let shop = schema::open()?;
    let cents = shop
        .query_optional(
            "UPDATE stock SET units = units - $1 WHERE sku = $2 AND units >= $1 RETURNING unit_cents * $1",
            params![quantity.get(), &sku],
        )?
        .ok_or_else(|| {
            Failure::new(format!("out of stock: {quantity} of `{sku}`"))
                .with_type("https://shop.example/errors/out-of-stock")
                .with_status(409)
                .permanent()
        })?;
    let reservation = shop.query_one(
        "INSERT INTO reservations (order_id, sku, quantity) VALUES ($1, $2, $3) RETURNING id",
        params![&order, sku, quantity.get()],
    )?;
    Ok(Reserved { order, reservation, cents })
}

#[derive(Deserialize, Serialize)]
struct Reservation {
    reservation: i64,
}

fn release(Reservation { reservation }: Reservation) -> Result<Reservation, Failure> {
    let shop = schema::open()?;
    let (sku, quantity): (String, u32) = shop
        .query_optional("SELECT sku, quantity FROM reservations WHERE id = $1", params![reservation])?
        .ok_or_else(|| Failure::validation(format!("there is no reservation {reservation}")))?;
    shop.execute("UPDATE stock SET units = units + $1 WHERE sku = $2", params![quantity, sku])?;
    shop.execute("INSERT INTO releases (reservation) VALUES ($1)", params![reservation])?;
    Ok(Reservation { reservation })
}

#[derive(Deserialize)]
struct Bill {
    order: String,
    cents: i64,
}

#[derive(Serialize)]
struct Paid {
    order: String,
    payment: i64,
    cents: i64,
}

/// Stands for a payment provider that answers only at the third attempt.
fn charge(Bill { order, cents }: Bill) -> Result<Paid, Failure> {
    if context::current().attempt < 3 {
        return Err(Failure::communication(503, "the payment provider is unavailable"));
    }
    let payment = schema::open()?
        .query_one("INSERT INTO payments (order_id, cents) VALUES ($1, $2) RETURNING id", params![&order, cents])?;
    Ok(Paid { order, payment, cents })
}

#[derive(Deserialize, Serialize)]
struct Order {
    order: String,
}

#[derive(Serialize)]
struct Shipped {
    order: String,
    tracking: String,
}

fn ship(Order { order }: Order) -> Result<Shipped, Failure> {
    let id: i64 =
        schema::open()?.query_one("INSERT INTO shipments (order_id) VALUES ($1) RETURNING id", params![&order])?;
    Ok(Shipped { order, tracking: format!("TRK-{id:06}") })
}

#[derive(Deserialize)]
struct Notification {
    order: String,
    message: String,
}

fn notify(Notification { order, message }: Notification) -> Result<Order, Failure> {
    schema::open()?
        .execute("INSERT INTO notifications (order_id, message) VALUES ($1, $2)", params![&order, message])?;
    Ok(Order { order })
}

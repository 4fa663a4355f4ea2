//! Stand-ins for a warehouse and a payment provider, so that the example needs no server.

use serde::{Deserialize, Serialize};
use windlass_guest::{Failure, context, log};

const UNIT_CENTS: u64 = 500;

#[derive(Deserialize, Serialize)]
pub struct Wanted {
    pub sku: String,
    pub quantity: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Held {
    pub sku: String,
    pub cents: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Payment {
    pub id: String,
}

#[derive(Deserialize, Serialize)]
pub struct Line {
    pub to: String,
    pub quantity: u32,
}

pub fn reserve(wanted: Wanted) -> Result<Held, Failure> {
    Ok(Held { sku: wanted.sku, cents: wanted.quantity * UNIT_CENTS })
}

pub fn release(held: Held) -> Result<(), Failure> {
    log::info(format!("released the {}", held.sku));
    Ok(())
}

/// The provider is busy twice, to show a Retry.
pub fn charge(cents: u64) -> Result<Payment, Failure> {
    if context::current().attempt < 3 {
        return Err(Failure::communication(503, "the provider is busy"));
    }
    Ok(Payment { id: format!("pay-{cents}") })
}

pub fn refund(payment: Payment) -> Result<(), Failure> {
    log::info(format!("refunded {}", payment.id));
    Ok(())
}

pub fn pack(line: Line) -> Result<String, Failure> {
    Ok(format!("{} to {}", line.quantity, line.to))
}

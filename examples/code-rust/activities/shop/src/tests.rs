use serde_json::json;
use windlass_guest::testing::{End, Run, WorkflowTest};

use super::*;

fn run(test: impl FnOnce(WorkflowTest) -> WorkflowTest) -> Run {
    let shop = WorkflowTest::new("shop", &WORKFLOWS).mock("shop.ship", pack);
    test(shop).run("order", json!({"sku": "rope", "lines": [{"to": "Oslo", "quantity": 2}]}))
}

#[test]
fn an_approved_order_is_shipped() {
    let run = run(|test| test.event(48 * HOUR, json!({"type": "com.example.approved", "data": {"by": "ops"}})));
    assert_eq!(*run.output(), json!({"payment": "pay-1000", "parcels": ["2 to Oslo"]}));
    assert_eq!(run.inputs("shop.charge"), [1000, 1000, 1000]);
    assert_eq!(run.labels["approver"], "ops");
}

#[test]
fn an_order_that_nobody_approves_is_undone() {
    let run = run(|test| test);
    assert!(matches!(&run.end, End::Faulted(failure) if failure.is_timeout()));
    assert_eq!(run.inputs("shop.refund"), [json!({"id": "pay-1000"})]);
    assert_eq!(run.inputs("shop.release"), [json!({"sku": "rope", "cents": 1000})]);
}

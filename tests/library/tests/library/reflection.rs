//! A component that knows nothing of windlass.

use serde_json::json;
use windlass::MemoryStore;
use windlass_test_support::Folder;

use crate::setup::*;

#[tokio::test]
async fn every_wit_type_has_a_json_form() {
    let item = json!({"item-name": "Tau ⚓", "unit-cents": u64::MAX, "quantity": 2, "gift-note": null});
    let cases = [
        ("add", json!({"left": -5, "right": 2, "unrelated": true}), json!(-3)),
        ("answer", json!("ignored"), json!(42)),
        ("echo-s64", json!({"value": i64::MIN}), json!(i64::MIN)),
        ("echo-f32", json!({"value": 0.1}), json!(0.1)),
        ("echo-char", json!({"value": "⚓"}), json!("⚓")),
        ("echo-option", json!({}), json!(null)),
        ("echo-result", json!({"value": {"err": "no"}}), json!([{"err": "no"}])),
        ("reverse-bytes", json!({"bytes": [1, 255]}), json!([255, 1])),
        ("swap", json!({"pair": ["a", 1]}), json!([1, "a"])),
        ("discard", json!({"text": ""}), json!(null)),
        ("divide", json!({"dividend": 6, "divisor": 3}), json!(2)),
        ("shapes.echo-item", json!({"line-item": item}), item.clone()),
        ("echo-color", json!({"color": "deep-blue"}), json!("deep-blue")),
        ("echo-shape", json!({"shape": {"line-to": {"x": 1, "y": 2}}}), json!({"line-to": {"x": 1, "y": 2}})),
        ("shapes.echo-shape", json!({"shape": "empty"}), json!({"empty": null})),
        ("echo-permissions", json!({"permissions": ["run-as", "read"]}), json!(["read", "run-as"])),
    ];
    let functions: Vec<_> = cases.iter().map(|(function, ..)| *function).chain(["withdraw", "total-cents"]).collect();
    let folder = Folder::new();
    let runtime = on_sled(&folder).bundle(callable(component("typed"), &functions)).start().await.unwrap();
    for (function, input, output) in cases {
        assert_eq!(attempt(&runtime, function, input).await, Ok(output), "{function}");
    }

    let raised = attempt(&runtime, "withdraw", json!({"balance": 1, "amount": 2})).await.unwrap_err();
    assert!(raised["data"]["error-code"].is_u64() && raised["permanent"] == false, "{raised}");
    let unfit = attempt(
        &runtime,
        "total-cents",
        json!({"line-items": [item, {"item-name": "", "unit-cents": -1, "quantity": 1}]}),
    )
    .await
    .unwrap_err();
    assert_eq!(
        (&unfit["detail"], &unfit["status"]),
        (&json!("`line-items[1].unit-cents` must be a u64, not -1"), &json!(400))
    );
}

#[tokio::test]
async fn arguments_are_checked_before_anything_runs() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let check = async |call: &str| {
        runtime.check(flows(&[("a", &format!("  - it: {call}"))]).component("typed", component("typed"))).await
    };
    check("{call: typed.add, with: {left: '${ .n }', right: 1}}").await.unwrap();
    for (call, cause) in [
        ("{call: typed.add, with: {left: '${ .n }', right: one}}", "`right` must be a s32, not \"one\""),
        ("{call: typed.add, with: {left: 1}}", "`right` is missing; it is a s32"),
        (
            "{call: typed.greet, with: {first-name: a, titel: b}}",
            "`titel` is unknown; there are `first-name` and `title`",
        ),
        (
            "{call: typed.echo-shape, with: {shape: {line-to: {x: '${ .x }', y: 1.5}}}}",
            "`shape.line-to.y` must be a s32, not 1.5",
        ),
        ("{call: typed.read-tally}", "it takes or returns a resource"),
    ] {
        let refused = refusal(check(call).await);
        assert!(refused.contains(cause) && refused.contains("--> a.yaml:3:"), "{refused}");
    }
}

//! The night-time repair: orders stop on a bug in a plugin, and the operator mends it while the service runs.

use std::time::Instant;

use serde_json::json;
use windlass_test_support::{Folder, eventually, guest};

use crate::holding::Holding;
use crate::observing::{Observing, assert_mentions, column, items};

const ORDERS: usize = 500;

#[test]
fn five_hundred_stopped_orders_complete_after_one_deploy_and_one_resume() {
    let (folder, mock) = (Folder::new(), Holding::start());
    // The probe's `random` cannot draw this much. The other component's ignores its input.
    let tasks = format!(
        "  - charge: {{{}}}\n  - label: {{call: labels.random, with: {{bytes: 1000000000000}}}}",
        mock.call("/charge")
    );
    let order = windlass_test_support::workflow("order", &tasks).replacen('}', ", metadata: {onFault: suspend}}", 1);
    let server = folder.write("order.yaml", order).copy("labels.wasm", guest("probe")).serve(&[]);
    std::thread::scope(|scope| {
        for first in 0..10 {
            let start =
                |number| server.api.post(&format!("/v1/workflows/order/instances?id=o{number}"), number).json(201);
            scope.spawn(move || (first..ORDERS).step_by(10).map(start).count());
        }
    });
    let until_all =
        |status: &str| eventually(status, || (server.api.count(status) == Some(ORDERS as u64)).then_some(()));
    until_all("suspended");
    let stopped = folder.ask(&["list", "--status", "suspended", "--task", "label"]);
    assert_eq!(items(&stopped).len(), ORDERS);
    assert_mentions(
        folder.succeed(&["show", column(&stopped, "id")[0]]).stdout,
        &[r#"{"bytes":1000000000000}"#, "/do/1/label"],
    );

    folder.copy("labels.wasm", guest("rust")).succeed(&["deploy"]);
    let resume = ["resume", "--latest", "--workflow", "order", "--task", "label"];
    assert_eq!(folder.ask(&[&resume[..], &["--dry-run"]].concat())["count"], ORDERS);
    let began = Instant::now();
    assert_eq!(folder.succeed(&resume).stdout, "asked 500 instances to resume\n");
    until_all("completed");
    println!("figure: {ORDERS} orders completed {:?} after `resume`", began.elapsed());

    let mut charged: Vec<usize> = mock.received().iter().map(|request| request.body.parse().unwrap()).collect();
    charged.sort();
    assert_eq!(charged, Vec::from_iter(0..ORDERS));
}

#[test]
fn show_gives_the_input_and_the_panic_of_a_plugin_that_broke() {
    let folder = Folder::new();
    folder.copy("probe.wasm", guest("probe")).workflow("w", "  - break: {call: probe.panic, with: {sku: rope}}");
    assert_eq!(folder.run(&["run", "w.yaml", "--id", "a"]).json(3)["kind"], json!("defect"));
    assert_mentions(folder.succeed(&["show", "a"]).stdout, &[r#"{"sku":"rope"}"#, "/do/0/break", "panicked as asked"]);
}

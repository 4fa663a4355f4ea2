//! `start` under an id that has ended, at a later time, and when its answer is lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windlass_test_support::{Folder, Proxy, Server, Verdict};

use super::deployments::edition;
use crate::observing::{Observing, assert_mentions, items, time};
use crate::ways::{Operator, in_every_way};

#[test]
fn an_id_that_has_ended_is_used_again_and_its_last_run_stays_readable() {
    in_every_way(|operator| {
        operator.workflow("w", "  - echo: {set: '${ . }'}");
        operator.text("deploy");
        operator.text("start w --id a --input 1 --wait");
        operator.exits(2, "start w --id a --input 2");
        assert_eq!(operator.text("start w --id a --input 2 --reuse ended --wait"), "2\n");

        let previous = operator.json("show a")["previousRun"].as_str().unwrap().to_owned();
        assert_mentions(operator.text("show a"), &["previous run", &previous]);
        assert_eq!(operator.json(&format!("show {previous}"))["output"], 1);
        assert_mentions(operator.exits(2, "start w --reuse ended").stderr, &["--id"]);
    });
}

#[test]
fn a_start_waits_for_its_time() {
    in_every_way(|operator| {
        operator.workflow("w", &edition(1));
        operator.text("deploy");
        operator.exits(4, "start w --id later --at 2999-01-01 --wait=100ms");
        assert_mentions(operator.text("show later"), &["the time of its start", "until 2999-01-01T00:00:00Z"]);

        let soon = operator.json("start w --at 1s --wait");
        assert!((time(&soon["updatedAt"]) - time(&soon["createdAt"])).num_milliseconds() >= 500, "{soon}");
        assert_mentions(operator.exits(2, "start w --at noon").stderr, &["`noon` is no time"]);
    });
}

#[test]
fn a_start_whose_answer_is_lost_is_repeated_and_starts_one_instance() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let server = folder.workflow("w", &edition(1)).serve(&[]);
    let proxy = Proxy::to(server.api.url.rsplit(':').next().unwrap().parse().unwrap());
    let loses_the_next = Arc::new(AtomicBool::new(false));
    let is_armed = loses_the_next.clone();
    proxy.rule(
        move |is_from_client, _| {
            if !is_from_client && is_armed.swap(false, SeqCst) { Verdict::Cut } else { Verdict::Pass }
        },
    );

    let through = format!("--wait --server http://127.0.0.1:{} --token {}", proxy.port, Server::TOKEN);
    let lines =
        ["start w", "start w", "start w --id a --reuse ended", "start w --id a --reuse ended", "rerun a --from say"];
    for (started, line) in (1..).zip(lines) {
        loses_the_next.store(true, SeqCst);
        assert_eq!(operator.text(&format!("{line} {through}")), "{\"edition\":1}\n");
        assert!(!loses_the_next.load(SeqCst));
        assert_eq!(items(&operator.json("list")).len(), started, "{line}");
    }
}

//! Code has all that YAML has.

use windlass::{Action, Asked, Happening, MigrationOptions, RerunOptions, Status};

use super::*;
use crate::stores::event;

in_each_language!(
    steps_give_their_results,
    branches_run_side_by_side_and_a_loser_is_cancelled,
    the_event_of_a_loser_outlasts_a_restart,
    errors_are_retried_and_compensated,
    a_cancel_lets_code_clean_up,
    a_fault_is_resumed_or_rerun_at_its_step,
);

fn steps_give_their_results(probe: Component) {
    let exact = json!({"text": "naïve ⚓ \"", "large": u64::MAX});
    let test = test_of(probe.clone())
        .mock("http", [Answer::output(json!({"statusCode": 201, "headers": {}, "content": {"made": true}}))])
        .event(seconds(1), event("paid", 1, json!({"order": 1})))
        .event(seconds(2), event("paid", 2, json!({"order": 2})))
        .request(seconds(5000), event("ask", 3, json!("yes")), seconds(9))
        .request(seconds(5001), event("ask", 4, json!("no")), seconds(9));
    let ops = json!([
        call("echo", exact.clone()),
        {"op": "own", "input": exact},
        {"op": "http", "method": "POST", "url": "https://shop.example/", "body": 1},
        {"op": "child", "name": "test.twice", "input": 21},
        {"op": "child", "name": "script", "input": {"ops": [call("echo", "in the child")]}},
        {"op": "label", "name": "plan", "value": "gold"},
        {"op": "query", "name": "seats", "value": [1, 2]},
        {"op": "save"},
        {"op": "nap", "seconds": 3600},
        {"op": "listen", "type": "paid", "where": {"order": 2}},
        {"op": "answer", "type": "ask"},
        {"op": "answer", "type": "ask"},
        {"op": "try", "ops": [{"op": "listen", "type": "never", "timeout": 86400}]},
    ]);
    let outcome = script(test, ops);
    let reply = json!({"status": 201, "content": {"made": true}});
    let expected = json!([exact, exact, reply, 42, ["in the child"], null, null, null, null, {"order": 2}, "yes", "no", {"caught": 408}]);
    assert_eq!(output(&outcome), expected);
    assert_eq!(outcome.elapsed, seconds(5001 + 86400));
    assert_eq!(json!([outcome.instance.labels, outcome.queries]), json!([{"plan": "gold"}, {"seats": [1, 2]}]));
    let [Asked::Reply(reply), Asked::Refused(refusal)] = &outcome.answers[..] else { panic!("{:?}", outcome.answers) };
    assert_eq!((json!(reply), refusal.status()), (json!({"got": "yes"}), 422));

    let of_yaml = test_of(probe).run("parent", &json!({"ops": [call("echo", 1)]})).unwrap();
    assert_eq!(output(&of_yaml), json!([1]));
}

fn branches_run_side_by_side_and_a_loser_is_cancelled(probe: Component) {
    let ops = json!([
        {"op": "all", "ops": [call("slow", 1), call("slow", 2), {"op": "sleep", "seconds": 10}]},
        {"op": "race", "ops": [{"op": "listen", "type": "never"}, call("slow", 3)]},
        {"op": "sleep", "seconds": 100},
    ]);
    let outcome = script(test_of(probe), ops);
    assert_eq!(output(&outcome), json!([[1, 2, null], 3, null]));
    assert_eq!(trace(&outcome), "slow 1@0, slow 2@0, slow 3@60");
    let cancelled = outcome.history.iter().find(|entry| entry.event == Happening::Cancelled).unwrap();
    assert_eq!(cancelled.task.as_deref(), Some("/do/0/never"));
    assert_eq!((cancelled.at - outcome.instance.created_at).num_seconds(), 120);
}

fn undone(name: &str) -> Value {
    json!({"op": "call", "name": "echo", "input": name, "undo": call("echo", format!("un{name}"))})
}

fn the_event_of_a_loser_outlasts_a_restart(probe: Component) {
    let test = test_of(probe).event(seconds(1), event("a", 1, json!(1))).event(seconds(2), event("a", 2, json!(2)));
    let listen = json!({"op": "listen", "type": "a"});
    let ops = json!([
        {"op": "sleep", "seconds": 5},
        {"op": "race", "ops": [listen, listen]},
        {"op": "restart", "input": {"ops": [listen]}},
    ]);
    assert_eq!(output(&script(test, ops)), json!([2]));
}

fn errors_are_retried_and_compensated(probe: Component) {
    let test = test_of(probe).mock("flaky", [down().times(2), Answer::output("ok"), down(), Answer::output("ok")]);
    let ops = json!([
        {"op": "call", "name": "flaky", "input": 0, "retry": {"count": 5, "delay": 1, "exponential": true}},
        {"op": "retry", "retry": {"count": 1, "delay": 10}, "ops": [undone("book"), call("flaky", 1)]},
        {"op": "compensate", "undo": call("echo", "tidy")},
        call("broken", 2),
    ]);
    let outcome = script(test, ops);
    let expected = r#"flaky 0@0, flaky 0@1, flaky 0@3, echo "book"@3, flaky 1@3, echo "unbook"@3, echo "book"@13, flaky 1@13, broken 2@13, echo "tidy"@13, echo "unbook"@13"#;
    assert_eq!(trace(&outcome), expected);
    let error = json!(outcome.instance.error);
    assert_eq!(outcome.instance.status, Status::Faulted);
    assert_eq!([&error["detail"], &error["instance"]], ["it is down", "/do/0/broken"]);
}

fn a_cancel_lets_code_clean_up(probe: Component) {
    let waiting = json!({"op": "finally", "ops": [{"op": "listen", "type": "never"}], "cleanup": call("slow", "tidy")});
    let outcome = script(test_of(probe).act(seconds(5), Action::Cancel), json!([undone("book"), waiting]));
    assert_eq!(trace(&outcome), r#"echo "book"@0, slow "tidy"@5, echo "unbook"@65"#);
    assert_eq!(outcome.instance.status, Status::Cancelled);
}

fn a_fault_is_resumed_or_rerun_at_its_step(probe: Component) {
    let ops = json!([{"op": "random"}, call("echo", 1), call("flaky", 2), call("echo", 3)]);
    let test = || test_of(probe.clone()).mock("flaky", [down(), Answer::output("ok")]);
    // Another setting makes another deployment of the same code.
    let edited = with_probe(probe.clone().timeout(seconds(99)));
    let resumed = test().migrate(seconds(1), edited, MigrationOptions::new()).act(seconds(2), Action::Resume);
    let resumed = script(resumed, ops.clone());
    assert_eq!(resumed.migrations[0].ids, ["test"], "{:?}", resumed.migrations);

    let rerun = script(test().rerun(seconds(2), RerunOptions::from("flaky")), ops);
    for outcome in [resumed, rerun] {
        assert_eq!(trace(&outcome), "echo 1@0, flaky 2@0, flaky 2@2, echo 3@2");
        assert_eq!(output(&outcome).as_array().unwrap()[1..], [json!(1), json!("ok"), json!(3)]);
    }
}

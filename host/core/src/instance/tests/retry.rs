//! Retry and `catch`.

use std::collections::BTreeSet;

use super::*;

/// A call with this input under this `catch`.
fn attempting(with: &str, catch: &str) -> World {
    World::of(&format!("- t: {{try: [{{a: {{call: a, with: {{{with}}}}}}}], catch: {{{catch}}}}}"))
}

fn seconds_of_calls(retry: &str) -> Vec<i64> {
    attempting("fails: true", &format!("retry: {{{retry}}}")).run().calls.iter().map(|(_, second)| *second).collect()
}

#[test]
fn the_count_counts_retries_and_no_wait_follows_the_last() {
    for (count, trace, end) in [(0, "a@0", 0), (1, "a@0 a@1", 1), (2, "a@0 a@1 a@3", 3)] {
        let policy = format!("retry: {{backoff: {{exponential: {{}}}}, limit: {{attempt: {{count: {count}}}}}}}");
        let mut world = attempting("fails: true", &policy);
        assert_eq!((&*world.run().trace(), world.second()), (trace, end));
        assert_eq!(world.failure(), "faulted communication 503 /do/0/t/try/0/a");
    }
}

#[test]
fn with_no_limit_it_retries_each_second_until_it_succeeds() {
    let mut world = attempting("fails: 40", "retry: {}");
    assert_eq!((world.run().calls.len(), world.second(), world.status()), (41, 40, Status::Completed));
    assert_eq!(world.calls[40].0.attempt, 41);
}

#[test]
fn intervals_are_constant_linear_or_exponential() {
    let four = |backoff| seconds_of_calls(&format!("delay: PT2S, limit: {{attempt: {{count: 4}}}}, {backoff}"));
    assert_eq!(four(""), [0, 2, 4, 6, 8]);
    assert_eq!(four("backoff: {constant: {}}"), [0, 2, 4, 6, 8]);
    assert_eq!(four("backoff: {linear: {}}"), [0, 2, 6, 12, 20]);
    assert_eq!(four("backoff: {exponential: {}}"), [0, 2, 6, 14, 30]);
    assert_eq!(four("backoff: {exponential: {factor: 3, max: PT20S}}"), [0, 2, 8, 26, 46]);
}

#[test]
fn waits_saturate() {
    let seconds = seconds_of_calls("backoff: {exponential: {}}, limit: {attempt: {count: 70}}");
    assert_eq!(seconds[70] - seconds[69], 100 * 365 * 24 * 3600);
}

#[test]
fn jitter_spreads_simultaneous_failures() {
    let mut world = World::default().with(
        "main",
        "- t: {try: [{a: {raise: {error: {type: 'urn:x', status: 500}}}}], \
               catch: {retry: {delay: PT10S, jitter: {from: PT1S, to: PT5S}}}}",
    );
    world.start("main", Value::Null);
    let definition = world.stored["main"].definition.clone();
    (1..1000).for_each(|n| world.create(n.to_string().into(), definition.clone(), Value::Null, None));
    world.run_until(0);
    let due: BTreeSet<_> = world.stored.values().map(|stored| stored.wake_at.unwrap() - world::START).collect();
    assert!(due.len() > 990);
    for second in 11..15 {
        assert!((200..300).contains(&due.iter().filter(|due| due.num_seconds() == second).count()));
    }
    assert_eq!((due.first().unwrap().num_seconds(), due.last().unwrap().num_seconds()), (11, 14));
}

#[test]
fn a_longer_retry_after_wins() {
    assert_eq!(attempting("fails: 1, error: busy", "retry: {delay: PT5S}").run().trace(), "a@0 a@30");
    assert_eq!(attempting("fails: 1, error: busy", "retry: {delay: PT50S}").run().trace(), "a@0 a@50");
}

#[test]
fn the_attempt_and_its_due_time_survive_a_crash() {
    let mut world = attempting("fails: true", "retry: {delay: PT10S, limit: {attempt: {count: 4}}}");
    assert_eq!(world.run_until(23).crash(2).run().trace(), "a@0 a@10 a@20 a@30 a@40");
    assert_eq!(world.calls.iter().map(|(call, _)| call.attempt).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
}

#[test]
fn a_crash_uses_no_attempt_and_no_attempt_time() {
    let mut world = attempting("takes: 4", "retry: {limit: {attempt: {count: 0, duration: PT5S}}}");
    assert_eq!(world.run_until(3).crash(60).run().trace(), "a@0 a@63");
    assert_eq!((world.calls[1].0.attempt, world.status()), (1, Status::Completed));
    assert_eq!(world.tasks_with(Happening::Repeated), ["/do/0/t/try/0/a"]);
}

#[test]
fn retry_count_may_be_an_expression() {
    let body = "
        - n: {set: {n: 2}}
        - t: {try: [{a: {call: a, with: {fails: true}}}], catch: {retry: {}}, metadata: {retryCount: '${ .n }'}}";
    assert_eq!(run(body).trace(), "a@0 a@1 a@2");
    let detail = "the retry count must be a whole number from 0 to 4294967295, not -1";
    assert_eq!(run(&body.replace("n: 2", "n: -1")).problem().detail(), detail);
}

#[test]
fn one_limit_bounds_an_attempt_and_one_all_of_them() {
    let mut each = attempting("takes: 99", "retry: {limit: {attempt: {count: 1, duration: PT5S}}}");
    assert_eq!((&*each.run().trace(), each.second()), ("a@0 a@6", 11));
    assert_eq!(each.failure(), "faulted timeout 408 /do/0/t/try");

    let mut all = attempting("takes: 3, fails: true", "retry: {limit: {duration: PT10S}}");
    assert_eq!((&*all.run().trace(), all.second()), ("a@0 a@4 a@8", 10));
    assert_eq!(all.problem().detail(), "the attempts did not succeed within their `limit.duration` of 10s");
    assert_eq!(seconds_of_calls("delay: PT4S, limit: {duration: PT10S}"), [0, 4, 8]);
}

#[test]
fn waiting_for_a_permit_is_no_attempt_time() {
    let limit = "retry: {limit: {attempt: {count: 0, duration: PT5S}}}";
    assert_eq!(attempting("queued: 60, takes: 4", limit).run().status(), Status::Completed);
    assert_eq!(attempting("queued: 60, takes: 9", limit).run().second(), 65);
}

#[test]
fn the_attempt_clock_runs_again_when_a_queued_call_is_stopped() {
    let world = run("
        - t:
            try:
              - pick: {fork: {compete: true, branches: [{a: {call: a, with: {queued: 60}}}, {b: {wait: PT2S}}]}}
              - pause: {wait: PT99S}
            catch: {retry: {limit: {attempt: {count: 0, duration: PT5S}}}}");
    assert_eq!((world.second(), world.problem().status()), (7, 408));
}

#[test]
fn the_whole_body_runs_again_from_its_input_and_the_context_is_kept() {
    let world = run("
        - start: {set: {n: 1}}
        - t:
            try:
              - a: {call: a, output: {as: '{n: (.n + 1)}'}, export: {as: '{runs: ($context.runs + 1)}'}}
              - b: {call: b, with: {fails: true}}
            catch: {retry: {limit: {attempt: {count: 2}}}, do: [{report: {set: '[., $context]'}}]}");
    assert_eq!(world.trace(), "a@0 b@0 a@1 b@1 a@2 b@2");
    assert_eq!(world.calls[4].0.input, json(r#"{"n":1}"#));
    assert_eq!(world.output(), r#"[{"n":1},{"runs":3}]"#);
}

#[test]
fn a_retry_waits_until_all_of_the_failed_attempt_has_ended() {
    let body = "
        - t:
            try:
              - all:
                  fork:
                    branches:
                      - timer: {do: [{pause: {wait: PT3S}}, {late: {call: late}}]}
                      - event: {listen: {to: {one: {with: {type: x}}}}}
                      - child: {run: {workflow: {namespace: test, name: child, version: latest}}}
                      - fail: {call: fail, with: {takes: 1, fails: true}}
            catch: {retry: {limit: {attempt: {count: 1}}}}";
    let mut world = World::of(body).with("child", "- slow: {call: slow, with: {takes: 6}}");
    assert_eq!(world.run().trace(), "slow@0 fail@0 slow@7 fail@7");
    assert_eq!((&*world.statuses(), world.second()), ("faulted cancelled cancelled", 13));
}

#[test]
fn each_activation_counts_for_itself() {
    let world = run("
        - each:
            for: {in: '[1, 2]'}
            do:
              - t:
                  try: [{a: {call: a, with: {fails: '${ $task.attempt == 1 }'}}}]
                  catch: {retry: {limit: {attempt: {count: 1}}}}");
    assert_eq!((&*world.trace(), world.status()), ("a@0 a@1 a@1 a@2", Status::Completed));
}

#[test]
fn permanent_errors_are_retried_only_if_the_catch_selects_them() {
    let calls = |catch| attempting("fails: 1, error: permanent", catch).run().calls.len();
    assert_eq!(calls("retry: {}"), 1);
    assert_eq!(calls("retry: {}, exceptWhen: '.status == 500'"), 1);
    assert_eq!(calls("retry: {}, errors: {with: {status: 409}}"), 2);
    assert_eq!(calls("retry: {}, when: '$error.permanent'"), 2);
    assert_eq!(calls("retry: {when: '.status == 409'}"), 2);
    for permanent in ["set: '1 + {}'", "set: '1', output: {schema: {document: {type: string}}}"] {
        let world = run(&format!("- t: {{try: [{{a: {{{permanent}}}}}], catch: {{retry: {{}}}}}}"));
        assert_eq!((world.status(), world.second()), (Status::Faulted, 0));
    }
}

#[test]
fn after_the_last_retry_the_handler_runs_once_or_then_is_followed() {
    let retry = "retry: {limit: {attempt: {count: 1}}}";
    assert_eq!(attempting("fails: true", &format!("{retry}, do: [{{h: {{call: h}}}}]")).run().trace(), "a@0 a@1 h@1");
    assert_eq!(attempting("fails: true", &format!("{retry}, then: end")).run().output(), "{}");
    assert_eq!(attempting("fails: true", retry).run().status(), Status::Faulted);
}

#[test]
fn conditions_see_the_error_and_a_bare_catch_returns_the_input() {
    let status = |catch| attempting("fails: 1", catch).run().status();
    assert_eq!(status("when: '.status == 503'"), Status::Completed);
    assert_eq!(status("when: '.status == 500'"), Status::Faulted);
    assert_eq!(status("exceptWhen: '.status == 503'"), Status::Faulted);
    assert_eq!(output("7", "- t: {try: [{a: {set: '8'}}, {b: {call: b, with: {fails: 1}}}], catch: {}}"), "7");
    assert_eq!(
        attempting("fails: 1", "as: e, do: [{h: {set: '[$e.status, $e.permanent]'}}]").run().output(),
        "[503,false]"
    );
}

#[test]
fn a_handler_can_raise_the_error_again() {
    let mut world = attempting("fails: 1", "do: [{h: {call: h}}, {again: {raise: {error: '${ $error }'}}}]");
    assert_eq!(world.run().failure(), "faulted communication 503 /do/0/t/try/0/a");
    assert_eq!(world.trace(), "a@0 h@0");
}

//! Data flow, `then`, `for`, `fork`, errors, expressions and values.

use super::*;

#[test]
fn data_passes_condition_input_body_output_and_export_in_that_order() {
    let body = "
        - shape:
            if: .raw == 1
            input: {schema: {document: {required: [raw]}}, from: '{shaped: (.raw + 1)}'}
            set: '${ {body: (.shaped + 1), seen: $input, before: $context} }'
            output: {as: '{out: .}', schema: {document: {required: [out]}}}
            export: {as: '{kept: .out.body}', schema: {document: {required: [kept]}}}
        - read: {set: '${ [., $context] }'}";
    assert_eq!(output(r#"{"raw":1}"#, body), r#"[{"out":{"body":3,"seen":{"shaped":2},"before":{}}},{"kept":3}]"#);
}

#[test]
fn each_schema_raises_a_validation_error() {
    for part in ["input", "output", "export"] {
        let world = run(&format!("- a: {{set: {{n: 1}}, {part}: {{schema: {{document: {{required: [id]}}}}}}}}"));
        assert_eq!(world.failure(), "faulted validation 400 /do/0/a");
    }
}

#[test]
fn the_workflow_shapes_its_own_input_and_output() {
    let body = "
        input: {from: .n}
        do: [{a: {set: '${ . + 1 }', then: end}}]
        output: {as: '[., $workflow.input]'}";
    assert_eq!(output(r#"{"n":1}"#, body), r#"[2,{"n":1}]"#);
}

#[test]
fn set_replaces_the_data_and_call_wait_and_switch_pass_it_on() {
    let world = run("
        - old: {set: {old: 1}}
        - new: {set: {new: 2}}
        - call: {call: a}
        - pause: {wait: PT1S}
        - choose: {switch: [{only: {then: continue}}]}
        - save: {call: persistencePoint}");
    assert_eq!((&*world.inputs(), &*world.output()), (r#"{"new":2}"#, r#"{"new":2}"#));
}

#[test]
fn a_function_gets_its_arguments_and_returns_its_output() {
    let body = "
        use: {functions: {double: {set: '${ .n * 2 }'}}}
        do: [{a: {call: double, with: {n: 2}}}, {b: {call: double, with: {n: '${ . }'}}}]";
    assert_eq!(output("null", body), "8");
}

#[test]
fn an_http_call_keeps_secrets_out_of_its_input() {
    let world = run(r#"
        use: {secrets: [token]}
        do:
          - id: {set: {id: a/b}}
          - get:
              call: http
              with: {method: get, endpoint: 'https://shop.example/{id}', headers: {X-Key: '${ $secrets.token + .id }'}}"#);
    let (call, _) = &world.calls[0];
    assert_eq!(call.input.get("uri"), Some(&"https://shop.example/a%2Fb".into()));
    assert!(!call.input.to_json().contains("X-Key"));
    let opened = call.credentials.as_ref().unwrap().open(&json(r#"{"token":"t-"}"#)).unwrap();
    assert_eq!(opened.get("headers"), Some(&json(r#"{"X-Key":"t-a/b"}"#)));
}

#[test]
fn a_skipped_task_returns_its_raw_input_and_the_next_task_follows() {
    let body = "
        - a: {if: 'false', input: {from: '2'}, set: '3', output: {as: '4'}, then: c}
        - b: {set: '. + 5'}
        - c: {set: '[.]'}";
    assert_eq!(output("1", body), "[6]");
    let guard = "- a: {if: '. == 0', raise: {error: {type: out, status: 409}}, then: end}\n- b: {set: '. + 1'}";
    assert_eq!(output("5", guard), "6");
    let search = "- each: {for: {in: [1, 2, 3, 4]}, do: [{stop: {if: $item == 3, set: ., then: exit}}, {add: {set: . + $item}}]}";
    assert_eq!(output("0", search), "3");
}

#[test]
fn an_instance_of_format_1_is_suspended_where_a_skip_would_change_its_path() {
    let of_format_1 = |body: &str| {
        let mut world = World::of(body);
        world.instance("main").state.legacy = Some(Default::default());
        world.run();
        world
    };
    let mut world =
        of_format_1("- each: {for: {in: [1, 2]}, do: [{s: {if: 'false', set: ., then: exit}}, {a: {call: a}}]}");
    assert_eq!(world.failure(), "suspended configuration 400 /do/0/each/do/0/s");
    assert!(world.problem().detail().contains("would have followed its `then`"));
    assert_eq!(world.trace(), "");
    assert_eq!(world.crash(0).command(RESUME).run().trace(), "a@0 a@0");

    for same_either_way in ["then: continue}\n- b: {set: .", "then: b}\n- b: {set: .", "then: end", "then: exit"] {
        let world = of_format_1(&format!("- a: {{if: 'false', set: ., {same_either_way}}}"));
        assert_eq!(world.status(), Status::Completed, "{same_either_way}");
    }
}

#[test]
fn tasks_may_share_a_name() {
    let mut world = World::of("- wait: {wait: PT1S}\n- a: {call: a}\n- wait: {wait: PT2S}\n- a: {call: b}");
    world.restores_always = true;
    assert_eq!(world.run().trace(), "a@1 b@3");
}

#[test]
fn then_may_go_backward_and_the_default_case_comes_last() {
    let body = "
        - add: {set: '. + 1'}
        - again: {switch: [{done: {then: continue}}, {more: {when: '. < 5', then: add}}]}";
    assert_eq!(output("0", body), "5");
}

#[test]
fn exit_leaves_its_list_and_breaks_a_for() {
    let inner = "- outer: {do: [{a: {set: '1', then: exit}}, {b: {set: '2'}}]}\n- c: {set: '[.]'}";
    assert_eq!(output("0", inner), "[1]");
    let breaks = "
        - each:
            for: {in: '[1, 2, 3]'}
            do:
              - add: {set: '. + $item'}
              - stop: {switch: [{two: {when: '$item == 2', then: exit}}]}
        - c: {set: '[.]'}";
    assert_eq!(output("0", breaks), "[3]");
}

#[test]
fn end_completes_the_instance_from_any_depth() {
    let world = run("
        - both:
            fork:
              branches:
                - slow: {do: [{pause: {wait: PT9S}}, {late: {call: late}}]}
                - each: {for: {in: '[7, 8]'}, do: [{stop: {set: '$item', then: end}}]}
        - after: {call: after}");
    assert_eq!((&*world.output(), &*world.trace(), world.second()), ("7", "", 0));
}

#[test]
fn each_pass_of_a_for_gets_the_output_of_the_last() {
    let body = "- each: {for: {in: .list, each: x, at: i}, do: [{add: {set: '{all: (.all + [[$i, $x]])}'}}]}";
    assert_eq!(output(r#"{"list":["a","b"]}"#, body), r#"{"all":[[0,"a"],[1,"b"]]}"#);
    assert_eq!(output(r#"{"list":[]}"#, body), r#"{"list":[]}"#);
    assert_eq!(run(body).failure(), "faulted expression 400 /do/0/each");
    assert_eq!(run(body).problem().detail(), "`for.in` must be an array, not null");
}

#[test]
fn while_is_tested_before_each_pass_with_item_and_index() {
    let sum =
        |test| format!("- each: {{for: {{in: '[5, 6, 7]'}}, while: '{test}', do: [{{add: {{set: '. + $item'}}}}]}}");
    assert_eq!(["$item < 7", "$index < 1", ". > 0"].map(|test| output("0", &sum(test))), ["11", "5", "0"]);
}

const PARALLEL_FOR: &str = "
    - each:
        for: {in: '[3, 1, 1, 1]'}
        metadata: {concurrency: 2}
        do: [{work: {call: work, with: {takes: '${ $item }', i: '${ $index }', input: '${ . }'}}}]
        output: {as: 'map([.i, .input])'}";

#[test]
fn a_parallel_for_gives_each_item_the_input_and_keeps_their_order() {
    let world = run(PARALLEL_FOR);
    assert_eq!(world.trace(), "work@0 work@0 work@1 work@2");
    assert_eq!(world.output(), "[[0,{}],[1,{}],[2,{}],[3,{}]]");
}

#[test]
fn finished_items_of_a_parallel_for_stay_finished_after_a_crash() {
    let mut world = World::of(PARALLEL_FOR);
    world.run_until(1).crash(0).run();
    let items: Vec<_> = world.calls.iter().map(|(call, _)| call.input.get("i").unwrap().to_json()).collect();
    assert_eq!(items, ["0", "1", "2", "0", "2", "3"]);
    assert_eq!(world.output(), "[[0,{}],[1,{}],[2,{}],[3,{}]]");
}

#[test]
fn a_fault_in_a_parallel_for_cancels_the_rest() {
    let world = run("
        - each:
            for: {in: '[1, 5, 5]'}
            metadata: {concurrency: 2}
            do: [{pause: {wait: {seconds: '${ $item }'}}}, {work: {call: work, with: {fails: true}}}]");
    assert_eq!((&*world.trace(), world.second(), world.status()), ("work@1", 1, Status::Faulted));
}

fn race(compete: bool, fast: &str) -> World {
    run(&format!(
        "
        - both:
            fork:
              compete: {compete}
              branches:
                - slow: {{do: [{{pause: {{wait: PT5S}}}}, {{slow: {{call: slow, with: {{n: 1}}}}}}]}}
                - fast: {{call: fast, with: {{takes: 1, n: 2, {fast}}}}}"
    ))
}

#[test]
fn a_fork_returns_outputs_in_declaration_order_and_a_fault_cancels_the_others() {
    assert_eq!(race(false, "").output(), r#"[{"n":1},{"n":2}]"#);
    let failed = race(false, "fails: 1");
    assert_eq!((&*failed.trace(), failed.second()), ("fast@0", 1));
    assert_eq!(failed.failure(), "faulted communication 503 /do/0/both/fork/branches/1/fast");
}

#[test]
fn with_compete_the_first_to_end_decides() {
    let won = race(true, "");
    assert_eq!((&*won.output(), &*won.trace(), won.second()), (r#"{"n":2}"#, "fast@0", 1));
    assert_eq!(race(true, "fails: 1").status(), Status::Faulted);
}

#[test]
fn a_background_branch_never_decides_and_ends_with_the_fork() {
    for (compete, expected) in [(true, "{}"), (false, "[{}]")] {
        let world = run(&format!(
            "
            - both:
                fork:
                  compete: {compete}
                  branches:
                    - done: {{set: '1', metadata: {{background: true}}}}
                    - broken: {{call: broken, with: {{fails: 1}}, metadata: {{background: true}}}}
                    - remind:
                        do: [{{pause: {{wait: PT2S}}}}, {{mail: {{call: mail, then: pause}}}}]
                        metadata: {{background: true}}
                    - main: {{wait: PT5S}}"
        ));
        assert_eq!((&*world.output(), &*world.trace(), world.second()), (expected, "broken@0 mail@2 mail@4", 5));
        assert_eq!(world.tasks_with(Happening::Faulted), ["/do/0/both/fork/branches/1/broken"]);
    }
}

#[test]
fn each_export_applies_to_the_latest_context() {
    let body = "
        - each:
            for: {in: '[2, 1, 3]'}
            metadata: {concurrency: 3}
            do: [{work: {call: work, with: {takes: '${ $item }'}, export: {as: '$context | .seen += [$item]'}}}]
        - read: {set: '$context'}";
    assert_eq!(output("{}", body), r#"{"seen":[1,2,3]}"#);
}

#[test]
fn an_error_names_its_task_unless_the_raise_gives_an_instance() {
    let raise = |more| run(&format!("- pay: {{raise: {{error: {{type: 'urn:sold-out', status: 409, {more}}}}}}}"));
    assert_eq!(
        Value::from(raise("").problem()),
        json(r#"{"type":"urn:sold-out","status":409,"instance":"/do/0/pay"}"#)
    );
    assert_eq!(raise("instance: /orders/7").failure(), "faulted urn:sold-out 409 /orders/7");
    assert_eq!(run("- pay: {raise: {error: '${ 1 }'}}").failure(), "faulted expression 400 /do/0/pay");
}

#[test]
fn errors_have_the_standard_statuses() {
    use ErrorKind::*;
    let kinds = [Configuration, Validation, Expression, Authentication, Authorization, Timeout, Communication, Runtime];
    assert_eq!(kinds.map(|kind| Problem::new(kind, "").status()), [400, 400, 400, 401, 403, 408, 500, 500]);
}

#[test]
fn a_filter_matches_a_standard_type_under_either_host_and_path() {
    let catching = |wanted: &str| {
        run(&format!("- t: {{try: [{{a: {{set: '1 + {{}}'}}}}], catch: {{errors: {{with: {{type: '{wanted}'}}}}}}}}"))
    };
    for host in ["serverlessworkflow.io", "open-workflow-specification.org"] {
        for path in ["spec/1.0.0/errors", "dsl/errors/types"] {
            assert_eq!(catching(&format!("https://{host}/{path}/expression")).status(), Status::Completed);
            assert_eq!(catching(&format!("https://{host}/{path}/runtime")).status(), Status::Faulted);
        }
    }
    assert_eq!(catching("https://shop.example/spec/1.0.0/errors/expression").status(), Status::Faulted);
}

#[test]
fn only_a_string_that_is_wholly_an_expression_is_evaluated_and_data_never_is() {
    let body = "- a: {set: {whole: '${ .text }', part: 'a ${HOME}', bare: .text, none: '${ empty }'}}\n- b: {call: b}";
    let expected = r#"{"whole":"${ 1 }","part":"a ${HOME}","bare":".text","none":null}"#;
    assert_eq!(output(r#"{"text":"${ 1 }"}"#, body), expected);
}

#[test]
fn several_results_and_a_condition_that_is_no_boolean_are_errors() {
    assert_eq!(run("- a: {set: '${ 1, 2 }'}").failure(), "faulted expression 400 /do/0/a");
    assert_eq!(run("- a: {if: '1', set: '2'}").problem().detail(), "in `1`: a condition must be a boolean, not number");
}

#[test]
fn a_duration_is_an_object_iso_text_or_an_expression() {
    assert_eq!(run("- a: {wait: {minutes: 1, seconds: 1}}").second(), 61);
    assert_eq!(run("- a: {wait: P1D}").second(), 86_400);
    assert_eq!(run(r#"- a: {wait: '${ "PT2S" }'}"#).second(), 2);
    for refused in [r#""P1Y""#, r#""P1M""#, "{seconds: -1}"] {
        assert_eq!(run(&format!("- a: {{wait: '${{ {refused} }}'}}")).failure(), "faulted expression 400 /do/0/a");
    }
}

#[test]
fn integers_and_the_order_of_keys_survive_a_save() {
    let text = r#"{"z":18446744073709551615,"a":-9223372036854775808,"m":[0.1,9007199254740993,"\u0000😀"]}"#;
    let mut world = World::default().with("main", "- pause: {wait: PT5S}\n- pass: {set: '.'}");
    world.start("main", json(text));
    assert_eq!(world.run_until(1).crash(0).run().output(), text);
}

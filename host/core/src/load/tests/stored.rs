//! What a release accepted, and a later one refuses to deploy, still loads from a store.

use super::*;

fn filter(filter: &str) -> String {
    format!("do:\n  - l: {{listen: {{to: {{one: {{{filter}}}}}}}}}")
}

#[track_caller]
fn assert_refused_only_when_deployed(body: &str, expected: &str) {
    assert_eq!(refusal(body).split_once(' ').map_or("accepted", |(_, rest)| rest), expected);
    load_stored(&format!("{HEADER}{body}")).unwrap();
}

#[test]
fn text_that_holds_an_expression() {
    assert_refused_only_when_deployed(
        r#"do: [a: {call: mail, with: {to: 'Hello "${ .email }", ${$context.n}'}}]"#,
        r#"`${ }` is evaluated only if it is the whole string | write `${ "Hello \"\(.email)\", \($context.n)" }` to put the value in, or `${ "Hello \"${ .email }\", ${$context.n}" }` for this very text"#,
    );
    for text in ["${ .a } b", "at ${ now }", "${ {a: .b} | tojson }!", "a ${ length(.x) }"] {
        assert!(refusal(&format!("do: [a: {{set: {{t: '{text}'}}}}]")).contains("whole string"), "{text}");
    }
    for text in ["cd ${HOME}", "Dear ${user.name},", "$5 {a}", "a ${", "a ${ user }"] {
        workflow(&format!("do: [a: {{set: {{t: '{text}'}}}}]"));
    }
}

#[test]
fn filters_that_could_never_match() {
    for (written, expected) in [
        (
            "with: {source: '/shops/*'}",
            r#"`*` is no wildcard in a filter | write the regular expression `'^/shops/.*$'`, or `'${ . == "/shops/*" }'` for this very text"#,
        ),
        (
            r"with: {type: '^a\.(b'}",
            r#"`^a\.(b` is not a regular expression: unclosed group | correct it, or write `'${ . == "^a\\.(b" }'` for this very text"#,
        ),
        (
            "with: {subject: '${ .order.id }'}",
            "here `.` is the event's `subject`, which has no `.order.id` | for the task's input, write `$input.order.id`",
        ),
        (
            r#"with: {subject: '${ . == .id }'}"#,
            "here `.` is the event's `subject`, which has no `.id` | for the task's input, write `$input.id`",
        ),
        (
            r#"with: {subject: '${ "order-\(.id)" }'}"#,
            "here `.` is the event's `subject`, which has no `.id` | for the task's input, write `$input.id`",
        ),
        (
            "with: {type: x}, correlate: {o: {from: .subject, expect: null}}",
            "`expect` is empty, which no event can match | give a value, or remove `expect` to take that of the first event",
        ),
        (
            r"with: {type: '^io\.serverlessworkflow\..*'}",
            "a lifecycle event is sent only to filters that write out its exact type | list each type under `any`",
        ),
    ] {
        assert_refused_only_when_deployed(&filter(written), expected);
    }
    for never_sent in ["workflow.retried.v1", "task.created.v1", "task.suspended.v1", "workflow.completed"] {
        let written = filter(&format!("with: {{type: io.serverlessworkflow.{never_sent}}}"));
        assert!(refusal(&written).contains("is ever sent | after `io.serverlessworkflow.`, the types are"));
    }
    for fine in [
        "type: io.serverlessworkflow.task.retried.v1",
        "type: io.serverlessworkflow.samples.ping",
        r#"subject: '${ startswith("a .b") }'"#,
        "subject: '${ fromjson | .id == $input.id }'",
    ] {
        workflow(&filter(&format!("with: {{{fine}}}")));
    }
}

#[test]
fn a_cron_whose_day_and_weekday_never_meet() {
    let expected = "`0 0 */31 2 MON#2` is not a cron schedule: no date matches it";
    let body = "schedule: {cron: '0 0 */31 2 MON#2'}\ndo: []";
    assert!(refusal(body).contains(expected), "{}", refusal(body));
    load_stored(&format!("{HEADER}{body}")).unwrap();
}

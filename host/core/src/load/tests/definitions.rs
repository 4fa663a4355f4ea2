//! What an accepted file becomes.

use std::time::Duration;

use super::*;
use crate::definition::{Backoff, Delay, Flow, Quantity, Read, TaskId, TaskKind, Until};

#[test]
fn tasks_are_numbered_in_the_order_of_the_file() {
    let definition = workflow(
        "
do:
  - a/b~:
      metadata: {compensate: [undo: {call: shared}]}
      catch: {do: [handle: {set: .}]}
      try: [split: {fork: {branches: [left: {set: .}]}}]
  - each: {for: {in: .}, do: [pass: {set: .}], metadata: {compensate: []}}
  - hear: {listen: {to: {any: []}}, foreach: {do: [note: {set: .}]}}
use: {functions: {shared: {do: [inner: {set: .}]}}}",
    );
    let tasks = definition.tasks.iter().map(|task| format!("{}{}", task.path, if task.implicit { " *" } else { "" }));
    let expected = "/ *
/do/0/a~1b~0
/do/0/a~1b~0/metadata/compensate *
/do/0/a~1b~0/metadata/compensate/0/undo
/do/0/a~1b~0/catch/do *
/do/0/a~1b~0/catch/do/0/handle
/do/0/a~1b~0/try *
/do/0/a~1b~0/try/0/split
/do/0/a~1b~0/try/0/split/fork/branches/0/left
/do/1/each
/do/1/each/do *
/do/1/each/do/0/pass
/do/1/each/metadata/compensate *
/do/2/hear
/do/2/hear/foreach/do *
/do/2/hear/foreach/do/0/note
/use/functions/shared
/use/functions/shared/do/0/inner";
    assert_eq!(tasks.collect::<Vec<_>>().join("\n"), expected);
    assert!(matches!(definition.tasks[3].kind, TaskKind::Function { body: TaskId(16), with: None }));
}

#[test]
fn references_and_the_name_survive_errors() {
    let body = "use: {secrets: [key]}
do:
  - a: {call: stock.reserve, with: {sku: 1}, then: nowhere}
  - b: {run: {workflow: {namespace: shop, name: ship, version: latest}}}
  - c: {run: {workflow: {namespace: shop, name: '${ .kind }', version: 1.0.0}}}
  - d: {call: http, with: {method: get, endpoint: 'HTTPS://Pets.example:443/{id}'}}
  - e: {call: notify, with: {to: '${ ( }'}}";
    let loaded = load("w.yaml", &format!("{HEADER}{body}"));
    assert_eq!((loaded.name.unwrap().to_string(), loaded.diagnostics.len()), ("test.sample@1.0.0".into(), 2));
    let references = loaded.references.iter().map(|Reference { position, target }| {
        let target = if let Target::Workflow(name) = target { name.to_string() } else { format!("{target:?}") };
        format!("{}:{} {target}", position.line, position.column)
    });
    let expected = [
        r#"2:17 Secret("key")"#,
        r#"4:15 Activity { name: "stock.reserve", with: Some(Literal({"sku":1})) }"#,
        "5:49 shop.ship@latest",
        "6:49 AnyWorkflow",
        r#"7:51 Origin("https://pets.example")"#,
        r#"8:15 Activity { name: "notify", with: None }"#,
    ];
    assert_eq!(references.collect::<Vec<_>>(), expected);
}

#[test]
fn variables_are_in_scope_where_they_are_bound() {
    let body = "
use:
  secrets: [key]
  errors: {wrapped: {type: t, status: 500, detail: '${ $failure.title + $row }'}}
  retries: {patient: {when: $failure.status > 499}}
do:
  - rows:
      if: '[$context, $input, $task, $workflow, $runtime] != []'
      for: {each: row, at: n, in: .rows}
      while: $n < $row
      export: {as: $output}
      do:
        - attempt:
            try:
              - get: {call: http, with: {method: get, endpoint: 'https://a.example', headers: {K: '${ $secrets.key }'}}}
            catch: {as: failure, when: $failure != $row, retry: patient, do: [wrap: {raise: {error: wrapped}}]}
            metadata: {compensate: [undo: {set: $row}]}
  - hear:
      listen: {to: {any: []}}
      foreach: {item: event, output: {as: $event}, export: {as: '[$index, $output]'}}";
    workflow(body);
    // The same text, compiled earlier in a wider scope, is still refused outside it.
    assert!(refusal(&format!("{body}\n  - late: {{set: $row}}")).contains("`$row`"));
}

#[test]
fn only_a_string_that_is_wholly_an_expression_is_evaluated() {
    let definition = workflow("do: [a: {set: {x: [' ${ .n + 1 } ', .n, '${ \"n is ${ .n }\" }'], y: {z: '$n'}}}]");
    let TaskKind::Assign(template) = &definition.tasks[1].kind else { panic!("no Assign") };
    let expected = json(r#"{"x": [2, ".n", "n is ${ .n }"], "y": {"z": "$n"}}"#);
    assert_eq!(template.evaluate(&json(r#"{"n": 1}"#), &NoVariables), Ok(expected));
}

#[test]
fn a_retry_has_defaults_and_takes_its_count_from_metadata() {
    let definition = workflow(
        "
use: {retries: {shared: {backoff: {exponential: {}}, limit: {attempt: {count: 3}}}}}
do:
  - first: {set: .}
  - pay: {try: [], catch: {retry: shared, then: first}, metadata: {retryCount: .tries}, then: exit}",
    );
    let TaskKind::Try(attempt) = &definition.tasks[2].kind else { panic!("no Try") };
    assert_eq!((definition.tasks[2].then, attempt.catch.then), (Flow::Exit, Some(Flow::Goto(0))));
    let policy = attempt.catch.retry.as_ref().unwrap();
    assert!(matches!(policy.delay, Delay::Fixed(length) if length == Duration::from_secs(1)));
    assert!(matches!(policy.backoff, Backoff::Exponential { factor: 2.0, max: None }));
    assert_eq!(policy.count.as_ref().unwrap().evaluate(&json(r#"{"tries": 7}"#), &NoVariables), Ok(7.into()));
}

#[test]
fn an_empty_any_selects_every_event() {
    let definition = workflow("do: [a: {listen: {to: {any: [], until: {all: [with: {type: t}]}}, read: raw}}]");
    let TaskKind::Listen(listen) = &definition.tasks[1].kind else { panic!("no Listen") };
    assert!(matches!(&listen.to.filters[..], [only] if only.attributes.is_empty()));
    assert!(matches!(&listen.to.until, Some(Until::Events(end)) if end.quantity == Quantity::All));
    assert_eq!(listen.read, Read::Raw);
}

#[test]
fn credentials_are_kept_apart_from_the_request() {
    let definition = workflow(
        "
use:
  authentications:
    partner: {oauth2: {authority: 'https://id.example/x', grant: client_credentials, client: {id: a, secret: b}}}
do:
  - get:
      call: http
      with:
        method: get
        headers: {Accept: text/plain}
        query: {q: '${ . }'}
        endpoint: {uri: 'https://api.example/', authentication: {use: partner}}",
    );
    let TaskKind::Http(call) = &definition.tasks[1].kind else { panic!("no Http") };
    let evaluated = |template: &Template| template.evaluate(&"x".into(), &NoVariables).unwrap();
    assert_eq!(evaluated(&call.request), json(r#"{"method": "get", "query": {"q": "x"}}"#));
    let partner = definition.document.get("use").and_then(|parts| parts.get("authentications")?.get("partner"));
    let expected = [("headers", json(r#"{"Accept": "text/plain"}"#)), ("authentication", partner.unwrap().clone())];
    assert_eq!(evaluated(call.credentials.as_ref().unwrap()), Value::object(expected));
    assert_eq!(call.written_origins, ["https://api.example", "https://id.example"]);
}

#[test]
fn a_computed_duration_is_checked_when_it_is_evaluated() {
    let wait = |delay: &str, input: &str| {
        let definition = workflow(&format!("do: [a: {{wait: {delay}}}]"));
        let TaskKind::Delay(delay) = &definition.tasks[1].kind else { panic!("no Delay") };
        delay.evaluate(&json(input), &NoVariables).map_err(|problem| problem.to_string())
    };
    assert_eq!(wait("'${ . }'", r#""PT2M""#), Ok(Duration::from_secs(120)));
    assert_eq!(wait("{minutes: 1, seconds: '${ . }'}", "5"), Ok(Duration::from_secs(65)));
    assert_eq!(wait("{seconds: '${ . }'}", "-5"), Err("Expression error: a duration cannot be negative".into()));
    assert_eq!(
        wait("'${ . }'", "5"),
        Err("Expression error: in `.`: `5` is not a duration such as `PT5S` or `{seconds: 5}`".into())
    );
}

#[test]
fn every_1_0_version_of_the_dsl_is_accepted() {
    for dsl in ["1.0.0-alpha5", "1.0.0", "1.0.17"] {
        accepted(&format!("{}do: []", HEADER.replace("1.0.3", dsl)));
    }
}

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::definition::TaskKind;
use crate::load::tests::{accepted, standard_folder};

const SECOND: Duration = Duration::from_secs(1);

fn named(name: &str) -> Workflow {
    Workflow::new(name).namespace("shop")
}

/// Built workflows, each with the YAML that follows `document` in its file.
fn pairs() -> Vec<(Workflow, &'static str)> {
    vec![order(), task_options(), control_flow(), errors(), events(), http()]
}

fn order() -> (Workflow, &'static str) {
    let built = named("order")
        .then(Retry::new(call("payments.charge")).count(10).interval(SECOND).exponential())
        .then(PersistencePoint)
        .then(CallWorkflow::new("ship"))
        .then(InvokeWorkflow::new("${ .kind }").namespace("mail").version("2.0.0").with(json!({"to": "${ .mail }"})))
        .then(call("notify"));
    let yaml = "
do:
  - retry:
      try: [charge: {call: payments.charge}]
      catch: {retry: {delay: PT1S, backoff: {exponential: {}}, limit: {attempt: {count: 10}}}}
  - persistencePoint: {call: persistencePoint}
  - ship: {run: {workflow: {namespace: shop, name: ship, version: latest}}}
  - child:
      run: {await: false, workflow: {namespace: mail, name: '${ .kind }', version: 2.0.0, input: {to: '${ .mail }'}}}
  - notify: {call: notify}";
    (built, yaml)
}

fn task_options() -> (Workflow, &'static str) {
    let schema = || json!({"type": "object"});
    let reserve = call("stock.reserve").name("take").condition(".sku != null").with(json!({"sku": "${ .sku }"}));
    let shaped = reserve.input(".order").output(json!([1, "${ .id }", {"a": "\\(b)"}])).export(json!({"id": 1}));
    let checked = shaped.input_schema(schema()).output_schema(schema()).export_schema(schema());
    let flagged = checked.timeout(SECOND * 90).then("end").persist_on_close().repeatable();
    let built = named("options").input(".body").output(".id").input_schema(schema()).output_schema(schema());
    let built = built.timeout("P1D").then(flagged.compensate(call("stock.release")).compensate_if_attempted());
    let yaml = r#"
input: {from: .body, schema: &schema {document: {type: object}}}
output: {as: .id, schema: *schema}
timeout: {after: P1D}
do:
  - take:
      if: .sku != null
      call: stock.reserve
      with: {sku: '${ .sku }'}
      input: {from: .order, schema: *schema}
      output: {as: '${ [1, (.id), {"a": "\\(b)"}] }', schema: *schema}
      export: {as: {id: 1}, schema: *schema}
      timeout: {after: PT1M30S}
      then: end
      metadata:
        persistOnClose: true
        repeatable: true
        compensate: [release: {call: stock.release}]
        compensateIfAttempted: true"#;
    (built, yaml)
}

fn control_flow() -> (Workflow, &'static str) {
    let each = ForEach::new(json!([1, 2]), Assign::new("$n + $i")).item("n").index("i");
    let built = named("control")
        .then(Sequence::new(vec![Step::from(Suspend), Delay::new(SECOND / 2).into()]))
        .then(Parallel::new((call("a"), call("b").background())))
        .then(Pick::new([call("c"), call("d")]))
        .then(IfElse::new(".ok", call("yes")).otherwise(call("no")))
        .then(While::new(". < 3", Assign::new(". + 1")))
        .then(each.as_long_as("$n < 2").concurrency(4))
        .then(Switch::new().case(".again", "sequence").otherwise("end"));
    let yaml = "
do:
  - sequence: {do: [suspend: {call: suspend}, delay: {wait: PT0.5S}]}
  - parallel: {fork: {branches: [a: {call: a}, b: {call: b, metadata: {background: true}}]}}
  - pick: {fork: {compete: true, branches: [c: {call: c}, d: {call: d}]}}
  - ifElse:
      do:
        - if: {switch: [case1: {when: .ok, then: then}, case2: {then: else}]}
        - then: {do: [yes: {call: yes}], then: exit}
        - else: {do: [no: {call: no}]}
  - while:
      do:
        - whileTest: {switch: [case1: {when: . < 3, then: continue}, case2: {then: exit}]}
        - assign: {set: . + 1}
        - whileRepeat: {switch: [case1: {then: whileTest}]}
  - forEach:
      for: {each: n, at: i, in: '${ [1, 2] }'}
      while: $n < 2
      metadata: {concurrency: 4}
      do: [assign2: {set: $n + $i}]
  - switch: {switch: [case1: {when: .again, then: sequence}, case2: {then: end}]}";
    (built, yaml)
}

fn errors() -> (Workflow, &'static str) {
    let waits = Retry::new(call("a")).linear().factor(1.5).max_interval("PT1M").exponential().jitter("PT0S", SECOND);
    let bounded = waits.count_from(".tries").attempt_duration(SECOND).total_duration("${ .patience }");
    let throw = Throw::new("https://shop.example/sold-out", 409).title("Sold out").detail("${ .sku }");
    let caught = TryCatch::new(throw).error_type("https://shop.example/sold-out").error_status(409);
    let built = named("errors")
        .then(bounded.retry_when(".status > 499").retry_except_when(".status == 501").catch(Rethrow))
        .then(caught.error_variable("e").when("$e.title != null").except_when(".permanent").catch_then("end"));
    let yaml = "
do:
  - retry:
      try: [a: {call: a}]
      metadata: {retryCount: .tries}
      catch:
        retry:
          when: .status > 499
          exceptWhen: .status == 501
          backoff: {exponential: {factor: 1.5, max: PT1M}}
          jitter: {from: PT0S, to: PT1S}
          limit: {attempt: {duration: PT1S}, duration: '${ .patience }'}
        do: [rethrow: {raise: {error: '${ $error }'}}]
  - tryCatch:
      try:
        - throw:
            raise: {error: {type: 'https://shop.example/sold-out', status: 409, title: Sold out, detail: '${ .sku }'}}
      catch:
        errors: {with: {type: 'https://shop.example/sold-out', status: 409}}
        as: e
        when: $e.title != null
        exceptWhen: .permanent
        then: end";
    (built, yaml)
}

fn events() -> (Workflow, &'static str) {
    let paid = EventFilter::new("paid").attribute("data", "${ .cents > 0 }").correlate("order", ".subject", "${ .id }");
    let bids = Listen::new(Events::any(["bid"]).until_events("closed").raw()).item("bid").index("n");
    let built = named("events")
        .on(Events::one("placed").envelope())
        .then(Listen::new(Events::all([paid, EventFilter::new("packed").correlate_with_first("site", ".source")])))
        .then(bids.for_each(Emit::new("seen").attribute("subject", "bids").data("${ $bid }")))
        .then(Listen::new(Events::any(["vote"]).until("length > 2")));
    let yaml = "
schedule: {on: {one: {with: {type: placed}}}, read: envelope}
do:
  - listen:
      listen:
        to:
          all:
            - with: {type: paid, data: '${ .cents > 0 }'}
              correlate: {order: {from: .subject, expect: '${ .id }'}}
            - with: {type: packed}
              correlate: {site: {from: .source}}
  - listen2:
      listen: {to: {any: [with: {type: bid}], until: {one: {with: {type: closed}}}}, read: raw}
      foreach: {item: bid, at: n, do: [emit: {emit: {event: {with: {type: seen, subject: bids, data: '${ $bid }'}}}}]}
  - listen3: {listen: {to: {any: [with: {type: vote}], until: length > 2}}}";
    (built, yaml)
}

fn http() -> (Workflow, &'static str) {
    let post = Http::post("https://a.example/{id}").header("X-Key", "${ $secrets.key }").query("q", "${ .q }");
    let built = named("http").secret("key").secret("token").every(SECOND * 60);
    let built = built.then(post.body("${ . }").response().redirect().bearer_secret("token"));
    let yaml = "
use: {secrets: [key, token]}
schedule: {every: PT1M}
do:
  - http:
      call: http
      with:
        method: post
        endpoint: {uri: 'https://a.example/{id}', authentication: {bearer: {use: token}}}
        headers: {X-Key: '${ $secrets.key }'}
        query: {q: '${ .q }'}
        body: ${ . }
        output: response
        redirect: true";
    (built, yaml)
}

#[test]
fn builds_the_document_that_yaml_spells() {
    for (built, yaml) in pairs() {
        let name = built.name().name;
        let written =
            accepted(&format!("document: {{dsl: 1.0.3, namespace: shop, name: {name}, version: 1.0.0}}{yaml}"));
        assert_eq!(accepted(&built.to_source()).document, written.document);
    }
}

#[test]
fn documents_are_valid_under_the_standards_schema() {
    let Some(folder) = standard_folder() else { return };
    let schema = std::fs::read_to_string(folder.join("schema/workflow.yaml")).unwrap();
    let schema = crate::load::parse_data("workflow.yaml", &schema).unwrap().to_serde().unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let edge_cases = named("edges").then((Assign::new(json!({})), Assign::new(7), IfElse::new(".ok", Suspend)));
    for built in pairs().into_iter().map(|(built, _)| built).chain([edge_cases, nightly()]) {
        let document = serde_json::from_str(&built.to_source()).unwrap();
        assert_eq!(validator.validate(&document).map_err(|error| error.to_string()), Ok(()));
    }
}

fn nightly() -> Workflow {
    let scheduled = Workflow::new("nightly").cron("30 2 * * *").timezone("Europe/Paris").overlap(Overlap::Skip);
    scheduled.suspend_on_fault().then(CallWorkflow::new("import")).namespace("batch").version("2.1.0")
}

#[test]
fn workflow_options_apply_in_any_order() {
    assert_eq!(Workflow::new("plain").name().to_string(), "default.plain@1.0.0");
    let definition = accepted(&nightly().to_source());
    assert_eq!(definition.name, nightly().name());
    assert!(definition.metadata.suspend_on_fault);
    let schedule = definition.schedule.unwrap();
    assert_eq!(schedule.overlap, Overlap::Skip);
    assert_eq!(schedule.next_slot(crate::Time::UNIX_EPOCH).unwrap().to_rfc3339(), "1970-01-01T01:30:00+00:00");
    let TaskKind::CallWorkflow(child) = &definition.tasks[1].kind else { panic!("no child") };
    assert_eq!(format!("{:?}", child.namespace), r#"Literal("batch")"#);
}

#[test]
fn generated_names_avoid_given_ones_and_directives() {
    let built =
        named("names").then((call("a.send"), Sequence::new(call("b.send")), call("x").name("send"), call("end")));
    let names: Vec<_> = accepted(&built.to_source()).tasks[1..].iter().map(|task| task.name.to_string()).collect();
    assert_eq!(names, ["send2", "sequence", "send3", "send", "end2"]);
}

#[test]
fn mistakes_are_reported_by_the_loader() {
    let loaded = crate::load::load("built", &named("wrong").then(call("a").then("nowhere").background()).to_source());
    let messages: Vec<_> = loaded.diagnostics.iter().map(|diagnostic| &diagnostic.message).collect();
    assert_eq!(messages, ["no task `nowhere` to go to", "`background` has no effect here"]);
}

//! Which events a filter selects, sent to the instance or broadcast.

use super::probes::event;
use super::*;
use crate::event::CloudEvent;

fn listening(filter: &str) -> World {
    let mut world = World::default().with("main", &format!("- l: {{listen: {{to: {{one: {{{filter}}}}}}}}}"));
    world.start("main", json(r#"{"id": 42, "name": "ada"}"#));
    world.run();
    world
}

fn event_with(attributes: &str) -> CloudEvent {
    let attributes = json(attributes);
    let attributes = attributes.as_object().unwrap().iter();
    attributes.fold(event("x", "e", "0"), |event, (name, value)| event.with(name, value.clone()).unwrap())
}

#[track_caller]
fn assert_selects(filter: &str, wanted: &[&str], unwanted: &[&str]) {
    for (attributes, status) in wanted
        .iter()
        .map(|event| (event, Status::Completed))
        .chain(unwanted.iter().map(|event| (event, Status::Waiting)))
    {
        let mut sent = listening(filter);
        assert_eq!(sent.post("main", Message::Event(event_with(attributes))).run().status(), status, "{attributes}");
        let mut broadcast = listening(filter);
        broadcast.publish(event_with(attributes), None);
        assert_eq!(broadcast.run().status(), status, "broadcast {attributes}");
    }
}

#[test]
fn a_regular_expression_matches() {
    let [paid, shopping] = [r#"{"type": "com.shop.paid"}"#, r#"{"type": "com.shopping"}"#];
    let outer = r#"{"type": "x.com.shop.paid"}"#;
    for pattern in [r"^com\.shop\..*$", r"^com\.shop\.", r"com\.shop\..+", "com.shop.(paid|sent)", "com.shop.paid|y"] {
        assert_selects(&format!("with: {{type: '{pattern}'}}"), &[paid], &[shopping, outer]);
    }
    assert_selects(r"with: {source: '/shops/\d+'}", &[r#"{"source": "/shops/7"}"#], &[r#"{"source": "/shops/7/a"}"#]);
}

#[test]
fn plain_text_is_exact_and_a_plain_type_is_indexed() {
    assert_selects("with: {type: com.shop}", &[r#"{"type": "com.shop"}"#], &[r#"{"type": "com-shop"}"#]);
    assert_selects("with: {subject: 'auth0|7'}", &[r#"{"subject": "auth0|7"}"#], &[r#"{"subject": "7"}"#]);
    assert_selects("with: {subject: 'rows[0-9]'}", &[r#"{"subject": "rows[0-9]"}"#], &[]);
    let patterns = listening("with: {type: com.shop}").stored["main"].definition.patterns();
    assert_eq!(patterns[0].event_type.as_deref(), Some("com.shop"));
}

#[test]
fn an_expression_that_is_no_condition_gives_the_value() {
    let others = [r#"{"subject": "bob"}"#, "{}"];
    assert_selects("with: {subject: '${ $workflow.input.name }'}", &[r#"{"subject": "ada"}"#], &others);
    assert_selects("with: {subject: '${ $input.id }'}", &[r#"{"subject": "42"}"#], &others);
    assert_selects("with: {subject: '${ . == $input.id }'}", &[r#"{"subject": "42"}"#], &others);
}

#[test]
fn an_attribute_is_the_same_as_a_header_and_as_json() {
    let fives = [r#"{"priority": 5}"#, r#"{"priority": "5"}"#];
    let others = [r#"{"priority": 1}"#, r#"{"priority": "1"}"#];
    for test in ["5", "'5'", "'${ . > 3 }'", "'${ . == 5 }'", "'${ . != 1 }'", r#"'${ . == "5" }'"#] {
        assert_selects(&format!("with: {{priority: {test}}}"), &fives, &others);
    }
    assert_selects("with: {priority: 5}", &[], &[r#"{"priority": "05"}"#, "{}"]);
    assert_selects("with: {isUrgent: true}", &[r#"{"isurgent": "true"}"#], &[r#"{"isurgent": "false"}"#]);
    assert_selects("with: {type: x}, correlate: {p: {from: .priority, expect: 5}}", &fives, &others);
    assert_selects("with: {type: x}, correlate: {p: {from: .priority, expect: '5'}}", &fives, &others);
    assert_selects("with: {type: x}, correlate: {o: {from: .subject, expect: 42}}", &[r#"{"subject": "42"}"#], &["{}"]);
}

#[test]
fn data_keeps_its_types_and_may_have_more_members() {
    let wanted = [r#"{"data": {"order": {"id": 42, "cents": 1}, "by": "ops"}}"#];
    let unwanted = [r#"{"data": {"order": {"id": "42"}}}"#, r#"{"data": {"order": {}}}"#];
    assert_selects("with: {data: {order: {id: '${ .id }'}}}", &wanted, &unwanted);
    assert_selects("with: {type: x}, correlate: {o: {from: .data.order.id, expect: 42}}", &wanted, &unwanted);
}

#[test]
fn expecting_what_is_missing_is_an_error() {
    for (filter, subject) in [
        ("with: {type: x}, correlate: {o: {from: .data.order, expect: '${ .order }'}}", "`correlate.o.expect`"),
        ("with: {type: x}, correlate: {o: {from: '[.data.a]', expect: '${ [.a] }'}}", "`correlate.o.expect`"),
        ("with: {subject: '${ $input.order }'}", "the filter's `subject`"),
        ("with: {data: {order: '${ .order }'}}", "a member of the filter's `data`"),
    ] {
        let world = listening(filter);
        assert_eq!(world.failure(), "faulted expression 400 /do/0/l");
        assert!(world.problem().detail().starts_with(&format!("{subject} is null")), "{}", world.problem());
    }
}

#[test]
fn events_that_lack_a_key_do_not_correlate_with_each_other() {
    let filter = |event_type| format!("{{with: {{type: {event_type}}}, correlate: {{o: {{from: .data.order}}}}}}");
    let mut world = run(&format!("- l: {{listen: {{to: {{all: [{}, {}]}}}}}}", filter("x"), filter("y")));
    assert_eq!(world.send("x", "{}").send("y", "{}").run().status(), Status::Waiting);
    assert_eq!(world.send("x", r#"{"order":1}"#).send("y", r#"{"order":1}"#).run().status(), Status::Completed);
}

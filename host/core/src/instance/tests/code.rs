//! Workflows in code.

use super::bodies::Body;
use super::*;

fn coded(body: Body) -> World {
    let (_, text) = crate::code::document("test", &json(r#"{"name": "main"}"#)).unwrap();
    let mut world = World::default();
    world.body = Some(body);
    world.add(Arc::new(crate::load::tests::accepted(&text)));
    world.start("main", json("{}"));
    world
}

/// The last news as `IS NUMBER`, and what it carries.
fn last(news: &[Value]) -> (String, String) {
    let news = news.last().unwrap();
    let number = news.get("step").or(news.get("stretch")).map(|number| format!(" {number}")).unwrap_or_default();
    let data = ["output", "error", "input"].iter().find_map(|name| news.get(name)).cloned().unwrap_or_default();
    (format!("{}{number}", news.get("is").unwrap().as_str().unwrap()), data.to_json())
}

fn step(number: u32, action: &str, name: &str, rest: &str) -> String {
    format!(r#"{{"do": "{action}", "step": {number}, "name": "{name}", {rest}}}"#)
}

fn end(how: &str, stretch: u32, data: &str) -> String {
    format!(r#"{{"do": "{how}", "stretch": {stretch}, "output": {data}, "error": {data}}}"#)
}

fn order(news: &[Value]) -> String {
    match last(news) {
        (is, _) if is == "start" => {
            step(1, "call", "a", r#""input": {"fails": 2}, "retry": {"delay": 1, "exponential": true}"#)
        }
        (is, _) if is == "done 1" => {
            r#"{"do": "sleep", "step": 2, "input": 1.5}, {"do": "label", "name": "plan", "value": "gold"}"#.into()
        }
        (is, _) if is == "done 2" => step(3, "listen", "x", r#""where": {"n": 2}"#),
        (is, event) if is == "done 3" => {
            step(4, "child", "child", &format!(r#""input": {}"#, json(&event).get("data").unwrap()))
        }
        (is, output) if is == "done 4" => format!(
            r#"{{"do": "http", "step": 5, "input": {{"method": "post", "url": "https://shop.example/", "body": {output}}}}}"#
        ),
        (_, request) => end("return", 0, &json(&request).get("body").unwrap().to_json()),
    }
}

#[test]
fn each_command_is_a_step_whatever_is_restored() {
    for restores_always in [false, true] {
        let mut world = coded(order).with("child", "- a: {set: '.n + 1'}");
        world.restores_always = restores_always;
        world.run().broadcast("x", r#"{"n": 1}"#).broadcast("y", r#"{"n": 2}"#).run();
        assert_eq!(
            world.stored["main"].snapshot().active_tasks(&world.stored["main"].definition)[0].events,
            ["x".into()]
        );
        assert_eq!(world.broadcast("x", r#"{"n": 2}"#).run().output(), "3");
        assert_eq!((world.trace(), world.keys()), ("a@0 a@1 a@3 http@4".into(), vec![0, 0, 0, 3]));
        assert_eq!(
            world.tasks_with(Happening::Completed),
            ["/do/0/a", "/do/0/a", "/do/0/sleep", "/do/0/x", "/do/0/child", "/do/0/http"]
        );
        assert_eq!(world.stored["main"].labels, [("plan".into(), "gold".into())]);
    }
}

#[test]
fn one_save_lies_between_two_calls() {
    let mut world = coded(|news| match news.len() {
        count @ ..=3 => step(count as u32, "call", "a", r#""input": 1"#),
        _ => end("return", 0, "1"),
    });
    assert_eq!(world.run().saves(), run("do: [a: {call: a}, b: {call: a}, c: {call: a}]").saves());
}

fn saga(news: &[Value]) -> String {
    match last(news) {
        (is, _) if is == "start" => step(1, "call", "book", r#""input": {"seat": 7}, "undo": 2"#),
        (is, _) if is == "done 1" => step(3, "call", "pay", r#""input": {"takes": 5, "fails": true}"#),
        (is, error) if is == "failed 3" => end("raise", 0, &error),
        (is, _) if is == "cancel 0" => {
            format!(r#"{{"do": "cancel", "step": 3}}, {}"#, step(5, "call", "tidy", r#""input": 0"#))
        }
        (is, _) if is == "done 5" => end("stopped", 0, "null"),
        (is, input) if is == "run 2" => step(4, "call", "release", &format!(r#""stretch": 2, "input": {input}"#)),
        (is, _) if is == "done 4" => end("return", 2, "null"),
        _ => String::new(),
    }
}

#[test]
fn a_fault_runs_the_handlers() {
    let mut world = coded(saga);
    world.run_until(1).crash(0).run();
    assert_eq!(
        (world.trace(), world.failure()),
        ("book@0 pay@0 pay@1 release@6".into(), "faulted communication 503 /do/0/pay".into())
    );
    assert!(world.inputs().ends_with(r#"{"seat":7}"#));
}

#[test]
fn a_cancel_lets_the_code_clean_up_first() {
    let mut world = coded(saga);
    world.run_until(1).command(Command::Cancel).run();
    assert_eq!((world.trace(), world.status()), ("book@0 pay@0 tidy@1 release@5".into(), Status::Cancelled));
}

#[test]
fn racing_calls_of_a_block_keep_their_own_keys() {
    let mut world = coded(|news| {
        let call = |number, name: &str| {
            step(number, "call", "a", &format!(r#""stretch": 1, "input": {{"fails": 2, "to": "{name}"}}"#))
        };
        match last(news) {
            (is, _) if is == "start" => r#"{"do": "block", "step": 1, "retry": {"delay": 1}}"#.into(),
            (is, _) if is == "run 1" && news.len() == 2 => [call(2, "x"), call(3, "y")].join(","),
            (is, _) if is == "run 1" => [call(4, "y"), call(5, "x")].join(","),
            (is, error) if is == "failed 3" => end("raise", 1, &error),
            (is, _) if is == "done 5" => end("return", 1, "1"),
            (is, output) if is == "done 1" => end("return", 0, &output),
            _ => String::new(),
        }
    });
    assert_eq!((world.run().output(), world.keys()), ("1".into(), vec![0, 1, 1, 0]));
}

fn paying(news: &[Value], input: &str) -> String {
    match last(news) {
        (is, _) if is == "start" => step(1, "call", "a", r#""input": 0"#),
        (is, _) if is == "done 1" => step(2, "call", "pay", &format!(r#""input": {input}"#)),
        (is, error) if is == "failed 2" => end("raise", 0, &error),
        (_, output) => end("return", 0, &output),
    }
}

#[test]
fn resuming_a_fault_repeats_the_step_that_failed() {
    let mut world = coded(|news| paying(news, r#"{"fails": 1}"#));
    world.run().crash(0).command(RESUME).run();
    assert_eq!(
        (world.status(), world.trace(), world.keys()),
        (Status::Completed, "a@0 pay@0 pay@0".into(), vec![0, 1, 1])
    );
}

#[test]
fn a_fault_cannot_be_resumed_once_the_code_has_cleaned_up_after_its_step() {
    let mut world = coded(|news| match last(news) {
        (is, _) if is == "failed 2" => step(3, "call", "release", r#""input": 0"#),
        (is, _) if is == "done 3" => end("raise", 0, &last(&news[..news.len() - 1]).1),
        _ => paying(news, r#"{"fails": true}"#),
    });
    assert_eq!(world.run().failure(), "faulted communication 503 /do/0/pay");
    assert!(!world.stored["main"].snapshot().can_resume_fault());
    assert_eq!(world.rerun("main", "pay", "again").unwrap().run().trace(), "a@0 pay@0 release@0 pay@0 release@0");
}

#[test]
fn other_code_may_mend_the_step_that_failed_and_no_other() {
    let mut world = coded(|news| paying(news, r#"{"fails": true}"#));
    let same = world.run().stored["main"].definition.clone();
    world.body = Some(|_| step(1, "call", "b", r#""input": 0"#));
    let refusal = world.migrate("main", same.clone(), &[]).unwrap_err();
    assert_eq!(refusal.to_string(), "the new code differs: step 1 was `call a`, and is now `call b`");

    world.body = Some(|news| paying(news, r#"{"mended": true}"#));
    world.migrate("main", same, &[]).unwrap();
    assert_eq!(
        (world.crash(0).command(RESUME).run().output(), world.keys()),
        (r#"{"mended":true}"#.into(), vec![0, 1, 1])
    );
}

/// Its only step ends it.
fn once(news: &[Value], commands: &str) -> String {
    if news.len() == 1 { commands.into() } else { end("return", 0, &format!(r#""{}""#, last(news).0)) }
}

fn moved_to(world: &mut World, body: Body) -> Result<(), String> {
    world.body = Some(body);
    let same = world.stored["main"].definition.clone();
    world.migrate("main", same, &[]).map_err(|misfit| misfit.to_string())
}

#[test]
fn other_code_may_add_a_query_and_not_change_one_that_is_published() {
    fn publishing(news: &[Value], token: u32, trace: &str) -> String {
        let listen = step(1, "listen", "x", r#""input": null"#);
        once(news, &format!(r#"{trace} {{"do": "query", "name": "token", "value": {token}}}, {listen}"#))
    }
    const TRACE: &str = r#"{"do": "label", "name": "trace", "value": "t"},"#;
    let mut world = coded(|news| publishing(news, 1, ""));
    let refusal = moved_to(world.run(), |news| publishing(news, 2, TRACE)).unwrap_err();
    assert_eq!(refusal, "the new code differs: it would change the query `token`, which is published");
    moved_to(&mut world, |news| publishing(news, 1, TRACE)).unwrap();
    assert_eq!(world.run().stored["main"].labels, [("trace".into(), "t".into())]);
}

#[test]
fn a_step_under_way_takes_a_new_timeout_and_refuses_another_filter() {
    let mut world = coded(|news| once(news, &step(1, "listen", "x", r#""where": {"n": 1}"#)));
    let refusal = moved_to(world.run(), |news| once(news, &step(1, "listen", "x", r#""where": {"n": 2}"#)));
    assert_eq!(refusal.unwrap_err(), "the new code differs: step 1 is under way, and would wait for other events");
    moved_to(&mut world, |news| once(news, &step(1, "listen", "x", r#""where": {"n": 1}, "timeout": 2"#))).unwrap();
    assert_eq!(world.run().output(), r#""failed 1""#);
}

#[test]
fn a_refusal_shows_the_input_that_differs() {
    let mut world = coded(|news| once(news, &step(1, "listen", "x", r#""input": {"n": 1}"#)));
    let refusal = moved_to(world.run(), |news| once(news, &step(1, "listen", "x", r#""input": {"n": 2}"#)));
    assert!(refusal.unwrap_err().ends_with(r#"has another input: it was {"n":1}, and is now {"n":2}"#));

    let mut world = coded(|news| paying(news, r#"{"fails": true}"#));
    let refusal = moved_to(world.run(), |_| step(1, "call", "a", r#""input": 5"#));
    assert!(refusal.unwrap_err().ends_with("has another input: it is now 5, and the history has what it was"));
}

#[test]
fn a_pause_under_way_takes_a_new_delay() {
    fn retrying(news: &[Value], delay: u32) -> String {
        once(news, &step(1, "call", "a", &format!(r#""input": {{"fails": 1}}, "retry": {{"delay": {delay}}}"#)))
    }
    let mut world = coded(|news| retrying(news, 3000));
    moved_to(world.run_until(1), |news| retrying(news, 5)).unwrap();
    assert_eq!(world.run().trace(), "a@0 a@5");
}

#[test]
fn a_crash_of_the_body_suspends_and_loses_no_news() {
    let mut world =
        coded(
            |news| if news.len() == 2 { r#"{"do": "crash", "detail": "KeyError"}"#.into() } else { paying(news, "1") },
        );
    assert_eq!((world.run().status(), world.problem().detail()), (Status::Suspended, "KeyError"));
    world.body = Some(|news| paying(news, "1"));
    assert_eq!((world.command(RESUME).run().output(), world.trace()), ("1".into(), "a@0 pay@0".into()));
}

#[test]
fn a_refusal_names_the_way_out_if_the_old_code_has_cleaned_up_after_its_bug() {
    fn racing(news: &[Value], after_the_first: &str) -> String {
        match news.len() {
            1 => [step(1, "call", "a", r#""input": 0"#), step(2, "listen", "x", r#""input": null"#)].join(","),
            2 => after_the_first.into(),
            _ => r#"{"do": "crash", "detail": "KeyError"}"#.into(),
        }
    }
    let mut world = coded(|news| racing(news, r#"{"do": "cancel", "step": 2}"#));
    assert_eq!(
        moved_to(world.run(), |news| racing(news, "")).unwrap_err(),
        "the new code differs: where there was the cancelling of step 2, there is now nothing. If the old code has \
         cleaned up after its bug, terminate the instance and `rerun` it with `--latest`"
    );
}

#[test]
fn a_rerun_repeats_nothing_before_its_step() {
    let mut world = coded(|news| match last(news) {
        (is, _) if is == "start" => {
            [step(1, "call", "slow", r#""input": {"takes": 2}"#), step(2, "call", "a", r#""input": 0"#)].join(",")
        }
        (is, _) if is == "done 2" => {
            step(3, "call", "pay", r#""input": {"takes": 5, "fails": true, "error": "unknown"}"#)
        }
        (is, _) if is == "done 1" => step(4, "call", "after", r#""input": 0"#),
        (is, error) if is == "failed 3" => end("raise", 0, &error),
        _ => String::new(),
    });
    world.run().rerun("main", "pay", "again").unwrap().run();
    assert_eq!(world.trace(), "slow@0 a@0 pay@0 after@2 pay@5 after@5");
    assert_eq!(world.keys(), [0, 1, 2, 3, 2, 5]);
}

#[test]
fn a_body_is_told_of_a_long_past_and_can_shed_it() {
    let mut world = coded(|news| match last(news) {
        (is, input) if is == "start" && input == "1" => end("return", 0, "2"),
        (is, _) if is == "long" => r#"{"do": "restart", "input": 1}"#.into(),
        _ => step(news.len() as u32, "call", "pure", r#""input": 0"#),
    });
    world.skips_audits = true;
    assert_eq!(world.run().output(), "2");
    assert!(world.stored["main"].state.len() < 1000 && world.stored["main"].parts.is_empty());
}

/// Takes the event `x` and gives it back. With `how` as a restart, it then returns the data of what it inherits.
fn giving_back(news: &[Value], how: &str) -> String {
    match (last(news), news[0].get("unread").and_then(Value::as_array)) {
        (_, Some(unread)) => end("return", 0, &unread[0].get("data").unwrap().to_json()),
        ((is, _), None) if is == "start" => step(1, "listen", "x", r#""input": null"#),
        ((_, event), None) => format!(r#"{}, {{"do": "unread", "input": {event}}}"#, end(how, 0, "0")),
    }
}

#[test]
fn an_unread_event_outlasts_a_restart_and_is_named_at_the_end() {
    for restores_always in [false, true] {
        let ended = |body| {
            let mut world = coded(body);
            world.restores_always = restores_always;
            world.run().broadcast("x", "7").run();
            let warnings = world.stored["main"].history.iter().filter(|entry| entry.event == Happening::Logged);
            (world.output(), warnings.count())
        };
        assert_eq!(ended(|news| giving_back(news, "restart")), ("7".into(), 0));
        assert_eq!(ended(|news| giving_back(news, "return")), ("0".into(), 1));
    }
}

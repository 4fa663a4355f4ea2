//! An acknowledged event is taken as its sender means, or history says that it was not.

use serde_json::{Value, json};
use windlass_test_support::{Api, eventually};

use crate::both_stores::on_both_stores;
use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, items};

fn event(id: &str, event_type: &str) -> Value {
    json!({"specversion": "1.0", "id": id, "source": "/test", "type": event_type, "data": {"of": id}})
}

/// The ids of the events that history records in this way, in order.
fn recorded(api: &Api, instance: &str, happening: &str) -> Vec<String> {
    // An event that came just before the end is recorded just after it.
    let is_read = || api.get(&format!("/v1/instances/{instance}")).json(200)["hasMail"] == false;
    eventually("a host has seen all its mail", || is_read().then_some(()));
    let history = api.get(&format!("/v1/instances/{instance}/history")).json(200);
    assert_eq!(history["total"], items(&history["entries"]).len());
    let entries = items(&history["entries"]).iter().filter(|entry| entry["event"] == happening);
    entries.map(|entry| entry["data"]["id"].as_str().unwrap().into()).collect()
}

#[test]
fn a_number_or_flag_in_a_filter_matches_the_same_event_in_both_modes() {
    on_both_stores(|project| {
        let listen =
            "  - go: {listen: {to: {one: {with: {type: go, priority: 5, urgent: true}}}}, output: {as: '.[0]'}}";
        let server = project.workflow("w", listen).serve(&[]);
        let api = &server.api;
        let send = |mode: &str, route: &str, priority: u32| {
            let id = format!("{mode}{route}/{priority}");
            let answer = if mode == "binary" {
                let api = api.with("ce-specversion", "1.0").with("ce-id", &id).with("ce-source", "/test");
                let api = api.with("ce-type", "go").with("ce-priority", &priority.to_string());
                api.with("ce-urgent", "true").with("content-type", "application/json").post(route, priority)
            } else {
                let mut event = event(&id, "go");
                event["priority"] = priority.into();
                event["urgent"] = true.into();
                event["data"] = priority.into();
                api.post(route, event)
            };
            answer.json(202);
        };
        for mode in ["structured", "binary"] {
            let addressed = format!("/v1/instances/{mode}-0/events");
            for (index, route) in [&*addressed, "/v1/events"].into_iter().enumerate() {
                let id = format!("{mode}-{index}");
                api.post(&format!("/v1/workflows/w/instances?id={id}"), "").json(201);
                api.until_status(&id, "waiting");
                send(mode, route, 50);
                send(mode, route, 5);
                assert_eq!(api.until_status(&id, "completed")["output"], 5, "{id}");
            }
        }
    });
}

#[test]
fn an_event_that_nothing_took_is_recorded_however_the_instance_ends() {
    on_both_stores(|project| {
        project.workflow("completes", AWAIT_GO);
        project.workflow("faults", &format!("{AWAIT_GO}\n  - divide: {{set: '${{ 1 / 0 }}'}}"));
        let server = project.serve(&[]);
        let api = &server.api;
        let endings = [
            ("completes", "events", "completed"),
            ("faults", "events", "faulted"),
            ("completes", "cancel", "cancelled"),
            ("completes", "terminate", "cancelled"),
        ];
        for (workflow, ending, status) in endings {
            let id = format!("{workflow}-{ending}");
            api.post(&format!("/v1/workflows/{workflow}/instances?id={id}"), "").json(201);
            api.post(&format!("/v1/instances/{id}/events"), event("stray", "other")).json(202);
            api.post(&format!("/v1/instances/{id}/{ending}"), event("wanted", "go")).json(202);
            api.until_status(&id, status);
            assert_eq!(recorded(api, &id, "eventUnread"), ["stray"], "{id}");
        }
        let unread = &project.entries("completes-events", "eventUnread")[0]["data"];
        assert_eq!(unread, &json!({"id": "stray", "source": "/test", "type": "other", "data": {"of": "stray"}}));
    });
}

#[test]
fn an_event_that_came_during_the_last_call_is_recorded() {
    on_both_stores(|project| {
        let mock = Holding::start();
        let owner = project.workflow("w", &format!("  - last: {{{}}}", mock.call("/held"))).serve(&[]);
        owner.api.post("/v1/workflows/w/instances?id=a", "").json(201);
        mock.until_held(1);
        let other = project.another_host();
        other.as_ref().unwrap_or(&owner).api.post("/v1/instances/a/events", event("late", "go")).json(202);
        mock.release();
        owner.api.until_status("a", "completed");
        assert_eq!(recorded(&owner.api, "a", "eventUnread"), ["late"]);
    });
}

/// Sends events until the instance has ended, of which the fourth lets it end. Returns those that were acknowledged.
fn send_until_refused(api: &Api, instance: &str, sender: usize) -> Vec<String> {
    let send = |number: usize| {
        let id = format!("{sender}-{number}");
        let event = event(&id, if number == 3 { "go" } else { "other" });
        let answer = api.post(&format!("/v1/instances/{instance}/events"), event);
        assert!([202, 409].contains(&answer.status), "{answer:?}");
        (answer.status == 202).then_some(id)
    };
    (0..200).map_while(send).collect()
}

#[test]
fn every_event_that_races_with_the_end_is_refused_or_recorded_once() {
    on_both_stores(|project| {
        let first = project.workflow("w", AWAIT_GO).serve(&[]);
        let second = project.another_host();
        let apis = [&first.api, &second.as_ref().unwrap_or(&first).api];
        for round in 0..25 {
            let id = &format!("race-{round}");
            first.api.post(&format!("/v1/workflows/w/instances?id={id}"), "").json(201);
            let mut acknowledged: Vec<_> = std::thread::scope(|scope| {
                let spawn = |sender: usize| scope.spawn(move || send_until_refused(apis[sender % 2], id, sender));
                [0, 1, 2, 3].map(spawn).into_iter().flat_map(|sender| sender.join().unwrap()).collect()
            });
            first.api.until_status(id, "completed");
            let mut known =
                [recorded(&first.api, id, "eventConsumed"), recorded(&first.api, id, "eventUnread")].concat();
            acknowledged.sort();
            known.sort();
            assert_eq!(known, acknowledged, "{id}");
        }
    });
}

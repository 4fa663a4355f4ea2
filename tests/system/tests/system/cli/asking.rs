//! `ask`, and `send` of an event that starts.

use serde_json::json;

use crate::observing::{AWAIT_GO, Observing, assert_mentions};
use crate::ways::in_every_way;

const DOUBLER: &str = "
  - take: {listen: {to: {one: {with: {type: double}}}}, output: {as: '.[0]'}}
  - check: {if: '. < 0', call: reply, with: {problem: {status: 404, detail: no such number}}, then: take}
  - blank: {if: '. == 13', call: reply, with: {problem: {type: 'about:blank', status: 503}}, then: take}
  - stall: {if: '. == 0', listen: {to: {one: {with: {type: go}}}}, then: end}
  - answer: {call: reply, with: {twice: '${ . * 2 }'}, then: take}";

#[test]
fn ask_tells_a_reply_a_refusal_and_the_kinds_of_silence_apart() {
    in_every_way(|operator| {
        operator.workflow("w", DOUBLER);
        operator.text("deploy");
        operator.text("start w --id a");
        assert_eq!(operator.text("ask a --type double --data 4 --event-id first"), "{\"twice\":8}\n");
        let again = operator.json("ask a --type double --data 5 --event-id first");
        assert_eq!(again, json!({"outcome": "replied", "id": "first", "reply": {"twice": 8}}));

        let refused = operator.exits(5, "ask a --type double --data -1");
        assert_eq!(refused.json(5)["detail"], "no such number");
        assert_mentions(refused.stderr, &["the workflow refused the request"]);
        assert_eq!(operator.exits(5, "ask a --type double --data 13").json(5)["status"], 503);
        assert_mentions(operator.exits(2, "ask nobody --type double").stderr, &["no instance `nobody`"]);
        assert_mentions(operator.exits(6, "ask a --type triple --wait 200ms").stderr, &["it will never apply"]);

        let stalls = "ask a --type double --data 0 --event-id stalls --wait 2s";
        assert_mentions(operator.exits(4, stalls).stderr, &["has not answered within 2s", "--event-id stalls"]);
        operator.text("send a --type go");
        operator.until("a", "completed");
        assert_mentions(operator.exits(7, stalls).stderr, &["ended without answering"]);
        assert_mentions(operator.text("history a"), &[r#"to first  {"twice":8}"#, "with the refusal"]);
    });
}

#[test]
fn an_event_starts_its_instance_once() {
    in_every_way(|operator| {
        operator.workflow("w", &format!("{AWAIT_GO}\n{}", AWAIT_GO.replacen("go", "again", 1)));
        operator.text("deploy");
        let send = |id: &str| operator.text(&format!("send a --workflow w --type go --data 7 --event-id {id}"));
        assert_eq!(send("1"), "started a with this event\n");
        assert_eq!(send("1"), "this event was sent before\n");
        assert_eq!(send("2"), "sent to 1 instance\n");
        assert_eq!(operator.until("a", "completed")["output"], 7);

        assert_eq!(send("3"), "started a with this event\n");
        assert_eq!(operator.until("a", "waiting")["run"], 2);
        assert_mentions(operator.exits(2, "send --workflow w --type go").stderr, &["<ID>"]);
    });
}

//! What a run that has ended leaves behind: unread events, and what it has undone.

use std::time::Duration;

use serde_json::{Value, json};
use windlass::store::{InstanceKey, Tray};
use windlass::{Action, Bundle, CloudEvent, InstanceHandle, MemoryStore, RerunOptions, Status};

use crate::setup::*;
use crate::stores::*;

/// Faults if the divisor is 0, and otherwise notes the number of each event.
fn noting(divisor: u32) -> Bundle {
    let tasks = format!(
        "- check: {{set: '${{ 1 / {divisor} }}'}}
- hear: {{listen: {{to: {{one: {{with: {{type: note}}}}}}}}, export: {{as: '{{heard: ($context.heard + [.[0].n])}}'}}, then: hear}}"
    );
    flows(&[("notes", &tasks)])
}

fn note(number: usize, padding: usize) -> CloudEvent {
    event("note", number, json!({"n": number, "padding": "x".repeat(padding)}))
}

async fn heard_by(instance: &InstanceHandle) -> Vec<Value> {
    let context = json!(until_status(instance, Status::Waiting).await.context);
    context["heard"].as_array().cloned().unwrap_or_default()
}

#[tokio::test]
async fn a_rerun_gets_each_unread_event_once_and_in_order_while_more_arrive() {
    on_both_stores(async |store| {
        let host = store.host(noting(0)).await;
        let send = async |number, padding| host.send_or_start("notes", "first", &note(number, padding)).await.unwrap();
        let source = host.instance("first");
        for (number, padding) in [(0, 0), (1, 600_000), (2, 0)] {
            send(number, padding).await;
            until_status(&source, Status::Faulted).await;
        }
        let key = InstanceKey { tenant: "default".into(), id: "first".into() };
        for tray in [Tray::Inbox, Tray::Filed] {
            assert!(!store.0.letters(&key, tray, 0, 1).await.unwrap().letters.is_empty());
        }
        host.deploy(noting(1)).await.unwrap();

        let options = RerunOptions::from("check").id("second").latest();
        let send_more = async {
            for number in 3..12 {
                send(number, 0).await;
            }
        };
        let (rerun, ()) = tokio::join!(patiently(source.rerun(&options)), send_more);
        let rerun = rerun.unwrap().instance;
        // What comes after the rerun begins a new run of the source's id.
        send(12, 0).await;
        assert!(send(1, 0).await.is_duplicate);
        assert!(!rerun.send(&note(1, 0)).await.unwrap());

        let heard = eventually(async || {
            let heard = [heard_by(&rerun).await, heard_by(&source).await].concat();
            (heard.len() >= 13).then_some(heard)
        });
        assert_eq!(heard.await, (0..13).map(Value::from).collect::<Vec<_>>());
        let earlier_run = source.summary().await.unwrap().previous_run.unwrap();
        assert!(host.instance(&earlier_run).inbox().await.unwrap().is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn only_a_forced_purge_drops_the_events_that_a_fault_keeps() {
    let retention = Duration::from_secs(10);
    let host = builder().store(MemoryStore::new()).retention(retention).bundle(noting(0));
    let host = host.start().await.unwrap();
    let keeper = host.send_or_start("notes", "keeper", &note(0, 0)).await.unwrap().instance;
    until_status(&keeper, Status::Faulted).await;
    let plain = host.start("notes", &json!({})).await.unwrap();
    until_status(&plain, Status::Faulted).await;

    tokio::time::sleep(2 * retention).await;
    assert!(plain.summary().await.is_err());
    let refusal = keeper.act(Action::Purge, false).await.unwrap_err().to_string();
    assert!(refusal.contains("has unread events"), "{refusal}");
    keeper.act(Action::ForcePurge, false).await.unwrap();
    assert!(keeper.summary().await.is_err());
}

#[tokio::test]
async fn what_was_undone_is_known_to_every_later_rerun() {
    let tasks = "
- reserve: {set: {}, metadata: {compensate: [release: {set: {}}]}}
- hold: {listen: {to: {one: {with: {type: go}}}}}
- fail: {set: '${ 1 / 0 }'}";
    let host = builder().store(MemoryStore::new()).bundle(flows(&[("order", tasks)])).start().await.unwrap();
    let rerun = async |source: &str, from: &str, id: &str| {
        patiently(host.instance(source).wait()).await.unwrap();
        host.instance(source).rerun(&RerunOptions::from(from).id(id)).await.unwrap().undone
    };
    let first = host.start_with_id("order", "first", &json!({})).await.unwrap();
    until_status(&first, Status::Waiting).await;
    first.terminate().await.unwrap();

    // The second takes the armed compensation over, and runs it.
    assert!(rerun("first", "hold", "second").await.is_empty());
    host.instance("second").send(&event("go", 1, json!(0))).await.unwrap();
    assert_eq!(rerun("second", "fail", "third").await, ["/do/0/reserve"]);
    assert_eq!(rerun("second", "fail", "third").await, ["/do/0/reserve"], "a repeat");
    assert_eq!(rerun("third", "fail", "fourth").await, ["/do/0/reserve"], "a rerun of a rerun");
    assert_eq!(rerun("first", "hold", "sibling").await, ["/do/0/reserve"], "a second rerun");
}

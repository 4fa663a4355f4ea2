//! Ending a selection while its instances start others.

use std::time::Duration;

use serde_json::json;
use tokio::sync::oneshot;
use windlass::{Action, PostgresStore, Runtime, Selector, Status};
use windlass_test_support::{PATIENCE, Postgres, Proxy, Verdict};

use crate::setup::*;
use crate::stores::*;

const LISTENS: &str = "- hear: {listen: {to: {one: {with: {type: go}}}}}";

async fn until_all_have_ended(host: &Runtime) {
    let have_ended = async || host.counts().await.unwrap().iter().all(|counted| counted.group.status.has_ended());
    eventually(async || have_ended().await.then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn terminating_all_catches_up_with_a_workflow_that_multiplies() {
    let copy = "{run: {await: false, workflow: {namespace: test, name: bomb, version: latest}}}";
    let tasks = format!("- pause: {{wait: {{milliseconds: 50}}}}\n- one: {copy}\n- two: {copy}");
    on_both_stores(async |store| {
        let host = store.host(flows(&[("bomb", &tasks)])).await;
        host.start("bomb", &json!({})).await.unwrap();
        eventually(async || (host.count(&Selector::default()).await.unwrap() > 300).then_some(())).await;
        patiently(host.act(&Selector::default(), Action::Terminate)).await.unwrap();
        until_all_have_ended(&host).await;
    })
    .await;
}

/// Holds the first request with this text for a second, and says when that begins.
fn delay_request_with(proxy: &Proxy, text: &'static str) -> oneshot::Receiver<()> {
    let (sender, receiver) = oneshot::channel();
    let mut sender = Some(sender);
    proxy.rule(move |is_from_client, bytes| {
        if let Some(sender) = sender.take_if(|_| is_from_client && String::from_utf8_lossy(bytes).contains(text)) {
            sender.send(()).unwrap();
            std::thread::sleep(Duration::from_secs(1));
        }
        Verdict::Pass
    });
    receiver
}

#[tokio::test(flavor = "multi_thread")]
async fn a_child_whose_commit_was_on_its_way_is_ended_too() {
    let Some(postgres) = Postgres::start() else { return };
    let spawn =
        "{run: {await: false, workflow: {namespace: test, name: child, version: latest, input: {is: late-child}}}}";
    let bundle =
        flows(&[("parent", &format!("- it: {{call: step}}\n- spawn: {spawn}\n{LISTENS}")), ("child", LISTENS)]);
    let turnstile = Turnstile::closed();
    let proxy = Proxy::to(postgres.port);
    let far = PostgresStore::connect(&postgres.url_by(proxy.port)).await.unwrap();
    let owner = builder().store(far).lease(PATIENCE).native(turnstile.native()).bundle(bundle).start().await.unwrap();
    let operator = builder().store(PostgresStore::connect(&postgres.url()).await.unwrap()).start().await.unwrap();

    for (calls, action) in [(1, Action::Terminate), (2, Action::Cancel)] {
        owner.start("parent", &json!({})).await.unwrap();
        turnstile.until_calls(calls).await;
        let is_on_its_way = delay_request_with(&proxy, "late-child");
        turnstile.let_through(1);
        patiently(is_on_its_way).await.unwrap();

        assert_eq!(patiently(operator.act(&Selector::default(), action)).await.unwrap(), 2);
        until_all_have_ended(&operator).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_all_spares_the_children_that_compensate() {
    let run = |name: &str| format!("{{run: {{workflow: {{namespace: test, name: {name}, version: latest}}}}}}");
    let order = format!("- pay: {{set: {{}}, metadata: {{compensate: [undo: {}]}}}}\n{LISTENS}", run("refund"));
    let bundle = flows(&[("order", &order), ("refund", &format!("- ask: {}", run("approval"))), ("approval", LISTENS)]);
    let listening =
        Selector { workflow: Some("approval".into()), statuses: vec![Status::Waiting], ..Selector::default() };
    on_both_stores(async |store| {
        let host = store.host(bundle.clone()).await;
        let order = host.start("order", &json!({})).await.unwrap();
        let began = until_status(&order, Status::Waiting).await.created_at;
        assert_eq!(host.act(&Selector::default(), Action::Cancel).await.unwrap(), 1);
        eventually(async || (host.count(&listening).await.unwrap() == 1).then_some(())).await;

        assert_eq!(host.catch_up(&Selector::default(), Action::Cancel, began).await.unwrap().ids, [""; 0]);
        assert_eq!(host.broadcast(&event("go", 1, json!({}))).await.unwrap(), Some(1));
        until_all_have_ended(&host).await;
        let completed = Selector { statuses: vec![Status::Completed], ..Selector::default() };
        assert_eq!(host.count(&completed).await.unwrap(), 2);
    })
    .await;
}

//! Deploying while instances run.

use serde_json::{Value, json};
use windlass::{Action, Bundle, CloudEvent, Component, Hosting, MemoryStore, Runtime, Selector, Status};
use windlass_test_support::{Folder, Mock, Reply};

use crate::setup::*;

const AWAIT_GO: &str = "  - go: {listen: {to: {one: {with: {type: go}}}}, output: {as: $input}}\n";

async fn go(runtime: &Runtime, id: &str) -> Value {
    runtime.instance(id).send(&CloudEvent::new("go", "/", windlass::Value::Null).unwrap()).await.unwrap();
    patiently(runtime.instance(id).output()).await.unwrap()
}

#[tokio::test]
async fn an_instance_keeps_its_text_and_its_component() {
    let folder = Folder::new();
    let old = flows(&[("a", &format!("{AWAIT_GO}  - it: {{call: plugin.echo, with: {{text: old}}}}"))])
        .component("plugin", component("probe"));
    let new = flows(&[("a", &format!("{AWAIT_GO}  - it: {{call: plugin.add, with: {{left: 1, right: 2}}}}"))])
        .component("plugin", component("typed"));
    let first = on_sled(&folder).bundle(old).start().await.unwrap();
    first.start_with_id("a", "before", &0).await.unwrap();
    first.deploy(new).await.unwrap();
    first.start_with_id("a", "after", &0).await.unwrap();
    first.shutdown().await;
    drop(first);

    let restarted = on_sled(&folder).compile_cache(None).start().await.unwrap();
    assert_eq!((go(&restarted, "before").await, go(&restarted, "after").await), (json!({"text": "old"}), json!(3)));
}

#[tokio::test]
async fn latest_is_resolved_when_the_child_starts() {
    let calling = |name, version| {
        format!("  - {name}: {{run: {{workflow: {{namespace: test, name: child, version: '{version}'}}}}}}\n")
    };
    let parent = format!("{AWAIT_GO}{}{}", calling("pinned", "1.0.0"), calling("newest", "latest"));
    let child = |mark| format!("  - it: {{set: '${{ . + [\"{mark}\"] }}'}}");
    let runtime = builder()
        .store(MemoryStore::new())
        .bundle(flows(&[("parent", &parent), ("child", &child("old"))]))
        .start()
        .await
        .unwrap();
    runtime.start_with_id("parent", "p", &json!([])).await.unwrap();
    runtime.deploy(flows(&[("child", &child("new"))])).await.unwrap();
    assert_eq!(go(&runtime, "p").await, json!(["old", "new"]));
}

#[tokio::test]
async fn a_refusal_names_every_fault_and_deploys_nothing() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let faulty = "  - a: {call: probe.ehco}\n  - b: {run: {workflow: {namespace: test, name: god, version: latest}}}";
    let bundle = flows(&[("good", "  - it: {set: {n: 1}}"), ("bad", faulty)])
        .component("probe", component("bench").databases(["shop"]))
        .component("text", Component::from_bytes("hello"));
    let expected = "error: component `probe` asks for database `shop`, which the host does not give
  --> bench.wasm
help: add it under `[databases]`; there is nothing

error: component `text` is refused: it is not a WebAssembly component
help: build it with `windlass build`; for Rust, the target is wasm32-wasip2

error: no activity `probe.ehco`
  --> bad.yaml:3:15
help: `probe` exports `bump` and `echo`

error: no workflow `test.god@latest`
  --> bad.yaml:4:49
help: there is `test.good@1.0.0`";
    let file = windlass_test_support::guest("bench").display().to_string();
    assert_eq!(refusal(runtime.deploy(bundle).await).replace(&file, "bench.wasm"), expected);
    assert_eq!(runtime.workflows().await.unwrap(), []);

    let stranger = refusal(runtime.deploy(Bundle::new().component("x", component("stranger"))).await);
    assert!(stranger.contains("has imports that nothing provides: `acme:unknown/thing#poke`"), "{stranger}");
}

#[tokio::test]
async fn a_host_without_the_activity_leaves_the_instance_alone_and_says_why() {
    let (store, step) = (MemoryStore::new(), Turnstile::open());
    let able = || builder().store(store.clone()).native(step.native()).bundle(flows(&[("a", "  - it: {call: step}")]));
    let starter = able().hosting(Hosting::Nothing).start().await.unwrap();
    for id in ["x", "y", "unwanted"] {
        assert_eq!(starter.start_with_id("a", id, &7).await.unwrap().summary().await.unwrap().status, Status::Pending);
    }
    let unable = builder().store(store.clone()).start().await.unwrap();
    for id in ["x", "y"] {
        let view = eventually(async || {
            unable.instance(id).view().await.ok().filter(|view| view.blocked.is_some() && view.owner_id.is_none())
        })
        .await;
        assert_eq!(
            (view.status, view.blocked.as_deref()),
            (Status::Pending, Some("it waits for a host that has activity `step`"))
        );
    }
    unable.instance("unwanted").terminate().await.unwrap();
    until_status(&unable.instance("unwanted"), Status::Cancelled).await;

    let _returned = able().start().await.unwrap();
    for id in ["x", "y"] {
        assert_eq!(patiently(unable.instance(id).output::<u64>()).await.unwrap(), 7);
    }
    assert_eq!(step.calls().len(), 2);
}

#[tokio::test]
async fn a_pinned_grant_holds_only_while_it_is_still_given() {
    let (folder, mock) = (Folder::new(), Mock::start(|_| Reply::text(200, "")));
    let fetching = format!(
        "{AWAIT_GO}  - it: {{try: [call: {{call: probe.http}}], catch: {{do: [caught: {{set: '${{ $error }}'}}]}}}}"
    );
    let bundle = |probe| flows(&[("a", &fetching)]).component("probe", probe);
    let runtime = on_sled(&folder).bundle(bundle(component("probe").allow_http([&mock.url]))).start().await.unwrap();
    for id in ["in-time", "too-late"] {
        runtime.start_with_id("a", id, &json!({"url": mock.url})).await.unwrap();
    }
    assert_eq!(go(&runtime, "in-time").await["status"], 200);
    runtime.deploy(bundle(component("probe"))).await.unwrap();
    assert_eq!((go(&runtime, "too-late").await["status"].clone(), mock.count()), (json!(403), 1));
}

#[tokio::test]
async fn resuming_with_the_latest_components_repeats_only_the_failed_call() {
    let (folder, step) = (Folder::new(), Turnstile::open());
    let calling =
        |function| flows(&[("a", &format!("  - before: {{call: step}}\n  - it: {{call: plugin.{function}}}"))]);
    let runtime = on_sled(&folder)
        .native(step.native())
        .bundle(calling("readFile").component("plugin", component("probe")))
        .start()
        .await
        .unwrap();
    let instance = runtime.start("a", &json!({"path": "/data/x"})).await.unwrap();
    assert!(until_status(&instance, Status::Faulted).await.resumable);

    folder.write("data/x", "found");
    let mended = calling("readFile").component("plugin", component("probe").dir(folder.join("data"), "/data"));
    assert!(refusal(runtime.deploy(mended.clone()).await).contains("which the host does not give"));
    runtime.shutdown().await;
    drop((instance, runtime));
    let runtime = on_sled(&folder).native(step.native()).bundle(mended).start().await.unwrap();
    let faulted = Selector { statuses: vec![Status::Faulted], task: Some("it".into()), ..Selector::default() };
    let id = runtime.list(&faulted, None, 1).await.unwrap().instances.remove(0).id;
    assert_eq!(runtime.act(&faulted, Action::ResumeLatest).await.unwrap(), 1);
    assert_eq!((runtime.instance(&id).output::<String>().await.unwrap(), step.calls().len()), ("found".into(), 1));
}

//! A tenant has what the application gave it, and no more.

use std::time::Duration;

use serde_json::{Value, json};
use windlass::{Bundle, CloudEvent, Error, MemoryStore, Secret, Selector, Status, TenantPolicy};
use windlass_test_support::{Folder, Mock, Reply};

use crate::setup::*;

#[tokio::test]
async fn tenants_use_the_same_names_and_see_nothing_of_each_other() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let (acme, zeta) = (runtime.tenant("acme"), runtime.tenant("zeta"));
    for tenant in [&acme, &zeta] {
        let tasks = format!(
            "  - go: {{listen: {{to: {{one: {{with: {{type: go}}}}}}}}}}\n  - it: {{set: {{by: {}}}}}",
            tenant.name()
        );
        tenant.deploy(flows(&[("a", &tasks), (tenant.name(), "  - it: {set: {n: 1}}")])).await.unwrap();
        tenant.start_with_id("a", "x", tenant.name()).await.unwrap();
    }
    assert_eq!(acme.broadcast(&CloudEvent::new("go", "/", 1.into()).unwrap()).await.unwrap(), Some(1));
    assert_eq!(acme.instance("x").output::<Value>().await.unwrap(), json!({"by": "acme"}));
    assert_eq!(zeta.instance("x").summary().await.unwrap().status, Status::Waiting);
    assert!(
        matches!(acme.start("zeta", &0).await, Err(Error::NotFound(_)))
            && matches!(runtime.instance("x").view().await, Err(Error::NotFound(_)))
    );
    assert!(
        refusal(
            acme.deploy(flows(&[("b", "  - it: {run: {workflow: {namespace: test, name: zeta, version: latest}}}")]))
                .await
        )
        .contains("no workflow")
    );
    assert!(matches!(runtime.tenant("acme/x").list(&Selector::default(), None, 1).await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn a_tenant_can_use_only_what_it_was_given() {
    let (folder, mock, step) = (Folder::new(), Mock::start(|_| Reply::text(200, "")), Turnstile::open());
    folder.write("data/x", "");
    let host = on_sled(&folder)
        .native(step.native())
        .secret("key", Secret::new("made-up"))
        .database("db", windlass::Database::sqlite(folder.join("x.db")));
    let runtime = host.dir(folder.join("data"), false).start().await.unwrap();
    let (acme, plugin) = (runtime.tenant("acme"), |probe| Bundle::new().component("probe", probe));
    let fetching = format!("  - it: {{call: http, with: {{method: get, endpoint: '{}'}}}}", mock.url);
    for (bundle, cause) in [
        (flows(&[("a", "  - it: {call: step}")]), "no activity `step`"),
        (flows(&[("a", &fetching)]), "is not allowed"),
        (plugin(component("probe").allow_http([&mock.url])), "which this tenant was not given"),
        (plugin(component("probe").secrets(["key"])), "asks for secret `key`"),
        (plugin(component("probe").databases(["db"])), "asks for database `db`"),
        (plugin(component("probe").dir(folder.join("data"), "/data")), "which the host does not give"),
        (plugin(component("probe").memory(1 << 30)), "the most is 256MiB"),
    ] {
        let refused = refusal(acme.deploy(bundle).await);
        assert!(refused.contains(cause), "{refused}");
    }

    acme.configure(TenantPolicy::new().allow_http([&mock.url]).native(step.native())).unwrap();
    acme.deploy(flows(&[("a", &format!("{fetching}\n  - then: {{call: step}}"))])).await.unwrap();
    run(&acme, "a", json!({})).await;
    assert_eq!((mock.count(), step.calls()[0].tenant()), (1, "acme"));
    acme.configure(TenantPolicy::new().native(step.native())).unwrap();
    assert_eq!(
        (acme.start("a", &0).await.unwrap().wait().await.unwrap().error.unwrap().status(), mock.count()),
        (403, 1)
    );
}

#[tokio::test]
async fn quotas_bound_a_tenant_and_spare_the_others() {
    let (folder, stuck, free) = (Folder::new(), Turnstile::closed(), Turnstile::open());
    let policy = TenantPolicy::new().native(stuck.native()).live_instances(10).concurrent_calls(2);
    let runtime = on_sled(&folder)
        .max_running(4)
        .native(free.native())
        .bundle(flows(&[("a", "  - it: {call: step}")]))
        .tenant("acme", policy)
        .start()
        .await
        .unwrap();
    let acme = runtime.tenant("acme");
    acme.deploy(flows(&[("a", "  - it: {call: step}")])).await.unwrap();
    for number in 0..10 {
        acme.start_with_id("a", &number.to_string(), &0).await.unwrap();
    }
    assert_eq!(
        acme.start("a", &0).await.unwrap_err().to_string(),
        "tenant `acme` has its 10 live instances; wait for some to end, or end them"
    );
    assert!(!acme.start_with_id("a", "9", &0).await.unwrap().is_new());
    stuck.until_calls(2).await;
    assert_eq!((run(&runtime, "a", json!(7)).await, stuck.calls().len()), (json!(7), 2));
    stuck.let_through(11);
    eventually(async || acme.start("a", &0).await.ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn endless_loops_of_one_tenant_do_not_hold_up_another() {
    let folder = Folder::new();
    let runtime = on_sled(&folder)
        .max_running(8)
        .bundle(flows(&[("a", "  - nap: {wait: PT0.01S}")]))
        .unload_after(Duration::ZERO)
        .start()
        .await
        .unwrap();
    let acme = runtime.tenant("acme");
    acme.deploy(flows(&[
        ("pure", "  - again: {set: {n: 1}, then: again}"),
        ("saving", "  - again: {call: persistencePoint, then: again}"),
    ]))
    .await
    .unwrap();
    for workflow in ["pure", "saving"].repeat(10) {
        acme.start(workflow, &0).await.unwrap();
    }
    assert_eq!(run(&runtime, "a", json!(7)).await, 7);
    assert_eq!(acme.act(&Selector::default(), windlass::Action::Cancel).await.unwrap(), 20);
    eventually(async || (runtime.load().counters.instances_cancelled == 20).then_some(())).await;
}

#[tokio::test]
async fn an_instance_that_outgrows_its_state_is_suspended_at_its_last_save() {
    let runtime = builder()
        .store(MemoryStore::new())
        .tenant("acme", TenantPolicy::new().state_size(100_000))
        .start()
        .await
        .unwrap();
    let acme = runtime.tenant("acme");
    acme.deploy(flows(&[("a", "  - grow: {set: '${ . + . }', metadata: {persistOnClose: true}, then: grow}")]))
        .await
        .unwrap();
    let instance = acme.start("a", "x").await.unwrap();
    for _ in 0..2 {
        let view = until_status(&instance, Status::Suspended).await;
        assert_eq!(view.error.unwrap().detail(), "the instance's state is over its limit of 100000B");
        instance.resume().await.unwrap();
    }
    until_status(&instance, Status::Suspended).await;
    instance.terminate().await.unwrap();
    until_status(&instance, Status::Cancelled).await;
    assert!(matches!(acme.start("a", &"x".repeat(200_000)).await, Err(Error::Quota(_))));
}

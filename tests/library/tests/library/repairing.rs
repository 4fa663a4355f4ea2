//! Migration, reruns, labels, and whole data in history.

use serde_json::{Value, json};
use windlass::store::STORED_BYTES;
use windlass::{Action, Error, Happening, MemoryStore, MigrationOptions, RerunOptions, Selector, Status};

use crate::setup::*;
use crate::stores::*;

const WAITS: &str = "- charge: {call: step}\n- hold: {listen: {to: {one: {with: {type: go}}}}}\n";

fn ending_in(word: &str) -> windlass::Bundle {
    flows(&[("order", &format!("{WAITS}- say: {{set: {{word: {word}}}}}"))])
}

#[tokio::test]
async fn waiting_instances_move_without_repeating_their_work() {
    on_both_stores(async |store| {
        let step = Turnstile::open();
        let host = store.builder().native(step.native()).bundle(ending_in("wrong")).start().await.unwrap();
        for id in 0..20 {
            until_status(&host.start_with_id("order", &id.to_string(), &json!({})).await.unwrap(), Status::Waiting)
                .await;
        }
        host.deploy(ending_in("right")).await.unwrap();
        let everything = Selector::default();

        assert_eq!(host.migrate(&everything, &MigrationOptions::new().dry_run(true)).await.unwrap().ids.len(), 20);
        assert!(host.instance("0").view().await.unwrap().outdated);
        assert_eq!(host.migrate(&everything, &MigrationOptions::new()).await.unwrap().ids.len(), 20);
        let again = host.migrate(&everything, &MigrationOptions::new()).await.unwrap();
        assert_eq!((again.ids.len(), again.current), (0, 20));

        assert_eq!(host.broadcast(&event("go", 1, json!(0))).await.unwrap(), Some(20));
        for instance in (0..20).map(|id| host.instance(&id.to_string())) {
            assert_eq!(patiently(instance.output::<Value>()).await.unwrap(), json!({"word": "right"}));
            assert_eq!(entries(&instance, Happening::Migrated).await.len(), 1);
        }
        assert_eq!(step.calls().len(), 20);
    })
    .await;
}

#[tokio::test]
async fn an_instance_moves_during_a_call_on_another_host() {
    on_both_stores(async |store| {
        let step = Turnstile::closed();
        let host = store.builder().native(step.native()).bundle(ending_in("wrong")).start().await.unwrap();
        let instance = host.start("order", &json!({})).await.unwrap();
        step.until_calls(1).await;

        let operator = store.builder().native(step.native()).hosting(windlass::Hosting::Nothing).start().await.unwrap();
        operator.deploy(ending_in("right")).await.unwrap();
        let migrated = operator.instance(instance.id()).migrate(&MigrationOptions::new()).await.unwrap();
        assert_eq!(migrated.ids.len() + migrated.pending.len(), 1, "{migrated:?}");
        step.let_through(1);
        instance.send(&event("go", 1, json!(0))).await.unwrap();
        assert_eq!(patiently(instance.output::<Value>()).await.unwrap(), json!({"word": "right"}));
        assert_eq!(step.calls().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn those_that_do_not_fit_are_untouched_until_a_map_says_where_they_go() {
    on_both_stores(async |store| {
        let host = store.builder().native(Turnstile::open().native()).bundle(ending_in("wrong")).start().await.unwrap();
        let instances =
            [host.start("order", &json!({})).await.unwrap(), host.start("order", &json!({})).await.unwrap()];
        let before = until_status(&instances[0], Status::Waiting).await;
        until_status(&instances[1], Status::Waiting).await;
        // It waits in the inbox, since the old filter does not take it.
        instances[1].send(&event("went", 1, json!("early"))).await.unwrap();
        let waiting = instances[1].inbox().await.unwrap();
        assert_eq!((waiting.len(), &*waiting[0].objections[0].task), (1, "/do/1/hold"));

        host.deploy(flows(&[(
            "order",
            "- charge: {call: step}\n- renamed: {listen: {to: {one: {with: {type: went}}}}}",
        )]))
        .await
        .unwrap();
        let refused = host.migrate(&Selector::default(), &MigrationOptions::new()).await.unwrap().refused;
        assert_eq!((refused.len(), refused[0].ids.len()), (1, 2));
        assert!(refused[0].reason.contains("/do/1/hold"), "{refused:?}");
        assert_eq!(instances[0].summary().await.unwrap().updated_at, before.updated_at);

        let moved = host.migrate(&Selector::default(), &MigrationOptions::new().map("hold", "renamed")).await.unwrap();
        assert_eq!(moved.ids.len(), 2);
        assert_eq!(patiently(instances[1].output::<Value>()).await.unwrap(), json!(["early"]));
        assert_eq!(host.broadcast(&event("went", 2, json!("late"))).await.unwrap(), Some(1));
        assert_eq!(patiently(instances[0].output::<Value>()).await.unwrap(), json!(["late"]));
    })
    .await;
}

fn dividing_by(divisor: u32) -> windlass::Bundle {
    let tasks = format!(
        "- charge: {{call: step, export: {{as: '{{paid: .n}}'}}}}\n- divide: {{set: '${{ [.n / {divisor}, $context.paid, (.text | length)] }}'}}"
    );
    flows(&[("order", &tasks)])
}

#[tokio::test]
async fn a_fault_is_mended_by_migrating_and_not_by_resuming_with_the_latest() {
    on_both_stores(async |store| {
        let step = Turnstile::open();
        let host = store.builder().native(step.native()).bundle(dividing_by(0)).start().await.unwrap();
        let instance = host.start("order", &json!({"n": 6})).await.unwrap();
        until_status(&instance, Status::Faulted).await;
        host.deploy(dividing_by(2)).await.unwrap();

        let refusal = instance.act(Action::ResumeLatest, false).await.unwrap_err().to_string();
        assert!(refusal.contains("`migrate` is what applies that"), "{refusal}");
        assert_eq!(instance.migrate(&MigrationOptions::new()).await.unwrap().ids, [instance.id()]);
        assert_eq!(instance.summary().await.unwrap().status, Status::Faulted);
        instance.resume().await.unwrap();
        assert_eq!(patiently(instance.output::<Value>()).await.unwrap(), json!([3, 6, 0]));
        assert_eq!(step.calls().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_rerun_begins_at_a_task_with_the_data_that_it_had_there() {
    on_both_stores(async |store| {
        let step = Turnstile::open();
        let host = store.builder().native(step.native()).bundle(dividing_by(0)).start().await.unwrap();
        let source = host.start_with_id("order", "first", &json!({"n": 6, "text": "x".repeat(50_000)})).await.unwrap();
        until_status(&source, Status::Faulted).await;
        host.deploy(dividing_by(2)).await.unwrap();

        let options = RerunOptions::from("divide").id("second").latest();
        let rerun = source.rerun(&options).await.unwrap();
        assert_eq!(patiently(rerun.instance.output::<Value>()).await.unwrap(), json!([3, 6, 50_000]));
        assert_eq!(step.calls().len(), 1);
        assert!(!source.rerun(&options).await.unwrap().is_new);

        assert_eq!(rerun.instance.view().await.unwrap().rerun_of.as_deref(), Some("first"));
        assert_eq!(source.view().await.unwrap().reruns, ["second"]);
        assert!(matches!(source.resume().await, Err(Error::Conflict(_))));
        assert!(matches!(source.rerun(&RerunOptions::from("nowhere")).await, Err(Error::Invalid(_))));
    })
    .await;
}

#[tokio::test]
async fn history_has_a_large_value_whole_and_stores_it_once_unless_it_is_brief() {
    let tasks: String = (0..10).map(|index| format!("- s{index}: {{call: step}}\n")).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let input = json!({"text": (0..200_000).map(|_| rng.alphanumeric()).collect::<String>()});
    on_both_stores(async |store| {
        let builder = || store.builder().native(Turnstile::open().native()).bundle(flows(&[("chain", &tasks)]));
        let host = builder().start().await.unwrap();
        let instance = host.start("chain", &input).await.unwrap();
        patiently(instance.wait()).await.unwrap();
        let outputs = |entries: Vec<windlass::Entry>| -> Vec<Value> {
            entries
                .into_iter()
                .filter(|entry| entry.event == Happening::Completed)
                .map(|entry| json!(entry.data))
                .collect()
        };
        assert!(outputs(instance.full_history(0, 1000).await.unwrap().entries) == vec![input.clone(); 11]);
        assert!(
            outputs(instance.history(0, 1000).await.unwrap().entries).iter().all(|data| data["truncated"].is_u64())
        );
        // Once as history's, and counted again as part of the state.
        assert!(store.0.tally("default", STORED_BYTES).await.unwrap() < 450_000);

        let brief = builder().brief_history(true).start().await.unwrap();
        host.shutdown().await;
        let instance = brief.start("chain", &input).await.unwrap();
        patiently(instance.wait()).await.unwrap();
        assert!(
            outputs(instance.full_history(0, 1000).await.unwrap().entries)
                .iter()
                .all(|data| data["truncated"].is_u64())
        );
        assert!(matches!(instance.rerun(&RerunOptions::from("s5")).await, Err(Error::Conflict(_))));
    })
    .await;
}

#[tokio::test]
async fn labels_follow_each_save_and_select_instances() {
    let labels = "labels: {email: '${ $workflow.input.email }', plan: '${ $context.plan }'}";
    let tasks = "- hear: {listen: {to: {one: {with: {type: plan}}}}, export: {as: '{plan: .[0]}'}, then: hear}";
    on_both_stores(async |store| {
        let host = store.host(flow_with("account", labels, tasks)).await;
        for id in ["a", "b"] {
            host.start_with_id("account", id, &json!({"email": format!("{id}@example.com")})).await.unwrap();
        }
        let ids = async |labels: &[(&str, &str)]| -> Vec<String> {
            let selector = Selector {
                labels: labels.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
                ..Selector::default()
            };
            host.list(&selector, None, 10).await.unwrap().instances.into_iter().map(|instance| instance.id).collect()
        };
        assert_eq!(ids(&[("email", "a@example.com")]).await, ["a"]);

        for plan in ["free", "pro"] {
            host.instance("b").send(&event("plan", plan, json!(plan))).await.unwrap();
            eventually(async || (ids(&[("plan", plan)]).await == ["b"]).then_some(())).await;
        }
        assert!(ids(&[("plan", "free")]).await.is_empty());
        assert!(ids(&[("plan", "pro"), ("email", "a@example.com")]).await.is_empty());
        assert_eq!(
            json!(host.instance("b").summary().await.unwrap().labels),
            json!({"email": "b@example.com", "plan": "pro"})
        );
    })
    .await;
}

#[tokio::test]
async fn an_action_on_named_runs_touches_no_others() {
    on_both_stores(async |store| {
        let host = store.host(flows(&[("quick", "- say: {set: {}}")])).await;
        let start = async |id: &str| {
            let options = windlass::StartOptions::new().id(id).reuse_ended();
            patiently(host.start_with("quick", &json!({}), &options).await.unwrap().wait()).await.unwrap();
        };
        start("kept").await;
        start("purged").await;
        let confirmed = host.act_on_page(&Selector::default(), Action::Purge, true, None).await.unwrap().runs;
        start("kept").await;
        start("later").await;

        let affected = host.act_on_runs(&confirmed, Action::Purge, false).await.unwrap();
        assert_eq!(affected.ids, ["purged"]);
        assert_eq!(json!(affected.skipped), json!([{"reason": "is no longer there", "count": 1}]));
        assert_eq!(host.count(&Selector::default()).await.unwrap(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_restart_does_not_undo_a_rollback() {
    on_both_stores(async |store| {
        let files = |word: &str| flows(&[("say", &format!("- say: {{set: {{word: {word}}}}}"))]).named("shop");
        let first = store.host(files("good")).await;
        first.deploy(files("bad")).await.unwrap();
        first.roll_back(None, None, false).await.unwrap();
        first.shutdown().await;

        let second = store.host(files("bad")).await;
        assert_eq!(run(&second, "say", json!({})).await, json!({"word": "good"}));
        assert!(second.start_up_note().unwrap().contains("were not deployed"));
    })
    .await;
}

#[tokio::test]
async fn a_migration_goes_only_to_the_deployment_that_its_dry_run_showed() {
    let host = builder().store(MemoryStore::new()).native(Turnstile::open().native());
    let host = host.bundle(ending_in("wrong")).start().await.unwrap();
    let instance = host.start("order", &json!({})).await.unwrap();
    let before = until_status(&instance, Status::Waiting).await.deployment;
    let checked = host.deploy(ending_in("right")).await.unwrap().digest;
    let planned = instance.migrate(&MigrationOptions::new().dry_run(true)).await.unwrap();
    assert_eq!(json!(planned.deployments), json!([checked]));

    let later = host.deploy(ending_in("unchecked")).await.unwrap().digest;
    let refused = instance.migrate(&MigrationOptions::new().to(checked)).await.unwrap().refused;
    assert!(refused[0].reason.contains(&later), "{refused:?}");
    assert_eq!(instance.view().await.unwrap().deployment, before);
    assert_eq!(instance.migrate(&MigrationOptions::new().to(&later[..12])).await.unwrap().ids, [instance.id()]);
}

#[tokio::test]
async fn a_view_shows_no_hidden_data_in_an_error_or_as_the_input_of_a_task() {
    let card = "- card: {set: '${ \"4242\" + \"4242\" }', metadata: {hideData: true}}";
    let quote = "quote: {set: '${ error(\"bad \\(.)\") }'}";
    let raise = "raise: {raise: {error: {type: 'urn:x', status: 500, detail: '${ $error.detail }'}}}";
    let plain = format!("- early: {{set: '${{ error(\"plain\") }}'}}\n{card}");
    let bundle = flows(&[
        ("direct", &format!("{card}\n- {quote}")),
        ("caught", &format!("{card}\n- guard: {{try: [{quote}], catch: {{do: [{raise}]}}}}")),
        ("plain", &plain),
    ]);
    let host = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
    let fault_of =
        async |workflow| until_status(&host.start(workflow, &json!({})).await.unwrap(), Status::Faulted).await;
    for workflow in ["direct", "caught"] {
        let view = json!(fault_of(workflow).await);
        assert!(view["error"]["type"].is_string() && !view.to_string().contains("42424242"), "{view}");
        assert_eq!(view["waitingFor"][0]["input"], json!({"hidden": true}));
    }
    assert!(fault_of("plain").await.error.unwrap().detail().contains("plain"));
}

//! `export` and `import`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use windlass_test_support::{Folder, Signal, eventually, guest};

use super::{Cluster, add_workflow, count, go, project, start, until_completed};

const PARENT: &str = "- child: {run: {workflow: {namespace: test, name: CHILD, version: latest}}}";

#[track_caller]
fn operate(folder: &Folder, store: &str, arguments: &[&str]) -> Value {
    folder.run(&[arguments, &["--json", "--store", store]].concat()).json(0)
}

/// A snapshot torn between a parent and its child would leave the parent waiting, or give it two children.
fn export_under_load(folder: &Folder, from: &str, to: &str) {
    add_workflow(folder, "parent", &PARENT.replace("CHILD", "nap"));
    add_workflow(folder, "nap", "- nap: {wait: PT0.2S}");
    let (host, acknowledged, is_over) = (folder.serve(&["--store", from]), AtomicUsize::new(0), AtomicBool::new(false));
    let (before, exported) = std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..2000).take_while(|_| !is_over.load(SeqCst)) {
                start(&host.api, "parent", &format!("parent-{n}"));
                acknowledged.fetch_add(1, SeqCst);
            }
        });
        let before = eventually("it is under load", || Some(acknowledged.load(SeqCst)).filter(|count| *count >= 100));
        let exported = folder.run(&["export", "backup", "--json", "--store", from]);
        is_over.store(true, SeqCst);
        (before, exported.json(0))
    });
    drop(host);

    assert_eq!(operate(folder, to, &["import", "backup"])["instances"], exported["instances"]);
    let parents = operate(folder, to, &["list", "--workflow", "parent"]).as_array().unwrap().len();
    assert!(parents >= before, "{before} were acknowledged before the export, and it has {parents}");
    let restored = folder.serve(&["--store", to]);
    until_completed(&restored.api, "parent", parents);
    assert_eq!(operate(folder, to, &["list", "--workflow", "nap"]).as_array().unwrap().len(), parents);
}

#[test]
fn an_export_of_sled_under_load_runs_to_its_end_on_postgres() {
    let Some(cluster) = Cluster::new() else { return };
    export_under_load(&cluster.folder, "sled", &cluster.postgres.url());
}

#[test]
fn an_export_of_postgres_under_load_runs_to_its_end_on_sled() {
    let Some(cluster) = Cluster::new() else { return };
    export_under_load(&cluster.folder, &cluster.postgres.url(), "sled");
}

#[test]
fn waiting_instances_move_from_sled_to_postgres_and_back_intact() {
    let Some(Cluster { postgres, folder }) = Cluster::new() else { return };
    folder.write("windlass.toml", format!("[activities.probe]\ncomponent = {:?}", guest("probe")));
    add_workflow(&folder, "parent", &format!("{}\n- echo: {{call: probe.echo}}", PARENT.replace("CHILD", "listener")));
    add_workflow(&folder, "sleeper", "- sleep: {wait: P1D}");
    add_workflow(&folder, "held", &format!("- hold: {{call: suspend}}\n{}", super::LISTENER));
    let text = json!({"text": "żółw 🐢", "n": i64::MAX});
    let mut host = folder.serve(&["--store", "first"]);
    for (workflow, status) in
        [("parent", "waiting"), ("sleeper", "waiting"), ("held", "suspended"), ("quick", "completed")]
    {
        start(&host.api, workflow, workflow);
        host.api.until_status(workflow, status);
    }
    host.api.post("/v1/instances/held/events", go(text.clone())).json(202);
    eventually("the child listens", || count(&host.api, "listener", "waiting").filter(|count| *count == 1));
    host.signal(Signal::TERM);
    host.finish();

    let contents = |store: &str| {
        let ids = operate(&folder, store, &["list"]).as_array().unwrap().clone();
        let look = |id: &str| [operate(&folder, store, &["show", id]), operate(&folder, store, &["history", id])];
        let ids = ids.iter().map(|instance| instance["id"].as_str().unwrap());
        ids.map(|id| (id.to_owned(), look(id))).collect::<BTreeMap<_, _>>()
    };
    let (original, url) = (contents("first"), postgres.url());
    for (from, to) in [("first", &*url), (&url, "last")] {
        assert_eq!(operate(&folder, from, &["export", "backup"])["instances"], 5);
        operate(&folder, to, &["import", "backup"]);
        assert_eq!(contents(to), original);
    }
    // The definitions and the component come from the export too.
    let elsewhere = project();
    elsewhere.copy("windlass.toml", folder.join("windlass.toml"));
    for store in [&*url, folder.join("last").to_str().unwrap()] {
        let host = elsewhere.serve(&["--store", store]);
        assert_eq!(host.api.post("/v1/instances/held/events", go(text.clone())).json(202)["duplicate"], true);
        host.api.post("/v1/instances/held/resume", "").json(202);
        assert_eq!(host.api.until_status("held", "completed")["output"], text);
        host.api.post("/v1/events", go(json!("at last"))).json(202);
        assert_eq!(host.api.until_status("parent", "completed")["output"], "at last");
        assert_eq!(count(&host.api, "sleeper", "waiting"), Some(1));
    }
}

#[test]
fn a_damaged_or_cut_export_is_refused_before_anything_is_written() {
    let folder = project();
    folder.run(&["run", "quick.yaml", "--input", r#"{"amount": "1000 crowns"}"#]).json(0);
    operate(&folder, ".windlass", &["export", "backup"]);
    let whole = std::fs::read(folder.join("backup")).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let cuts =
        [20, whole.len() / 2, whole.len() - 40, whole.len() - 1].map(|at| (whole[..at].to_vec(), &["cut short"][..]));
    let flips = (16..whole.len()).step_by(whole.len() / 23).map(|at| (flipped(at), &["damaged", "cut short"][..]));
    let others = [
        (vec![], &["not a windlass export"][..]),
        (b"-- PostgreSQL database dump".into(), &["not a windlass export"]),
        (flipped(whole.len() - 1), &["damaged"]),
        (whole.repeat(2), &["damaged"]),
    ];
    for (bytes, causes) in cuts.into_iter().chain(flips).chain(others) {
        let refused = folder.write("spoilt", bytes).run(&["import", "spoilt", "--store", "restored"]);
        assert_eq!(refused.status, Some(2), "{causes:?}: {}", refused.stderr);
        assert!(refused.stderr.contains("spoilt"), "{}", refused.stderr);
        assert!(causes.iter().any(|cause| refused.stderr.contains(cause)), "{}", refused.stderr);
        assert!(!folder.join("restored").exists());
    }
    assert_eq!(operate(&folder, "restored", &["import", "backup"])["instances"], 1);
}

#[test]
fn an_import_is_refused_by_a_store_that_has_a_host_or_instances() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.folder.run(&["run", "quick.yaml", "--id", "imported"]).json(0);
    operate(&cluster.folder, ".windlass", &["export", "backup"]);
    let assert_refused = |cause: &str| {
        let refused = cluster.folder.run(&["import", "backup", "--store", &cluster.postgres.url()]);
        assert!(refused.status == Some(2) && refused.stderr.contains(cause), "{refused:?}");
    };
    let mut host = cluster.host("h1");
    assert_refused("host `h1` is running");
    start(&host.api, "quick", "own");
    host.signal(Signal::TERM);
    host.finish();
    assert_refused("has instances");
    assert_eq!(cluster.postgres.sql("SELECT id FROM windlass.instances"), "own");
}

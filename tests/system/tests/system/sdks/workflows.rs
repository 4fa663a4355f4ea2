//! A workflow in code makes the same calls whenever its host is killed.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use windlass_test_support::{Folder, Mock, Reply, eventually, optional_guest};

use super::{Client, for_clients};
use crate::observing::{Observing, items};

for_clients!(a_kill_at_every_save_changes_no_call_and_no_key: rust, python, typescript);

/// `chance` posts what it has drawn, races two sleeps, draws again, posts in two branches, and posts once more.
fn a_kill_at_every_save_changes_no_call_and_no_key(client: Client) {
    let Some(component) = optional_guest(&format!("{}-probe", client.0)) else { return };
    // A request is answered only when it is repeated, so each is made by at least two processes.
    let seen = std::sync::Mutex::new(BTreeSet::new());
    let mock = Mock::start(move |request| {
        if request.path == "/kill" && seen.lock().unwrap().insert(request.header("idempotency-key").to_owned()) {
            std::thread::sleep(windlass_test_support::PATIENCE);
        }
        Reply::json(200, "{}")
    });
    let folder = Folder::new();
    folder.write("windlass.toml", format!("http.allow = ['{}']\nactivities.probe.component = {component:?}", mock.url));
    let run = |id: &str| {
        let input = json!({"url": format!("{}/{id}", mock.url)}).to_string();
        folder.spawn(&["run", "probe.chance", "--id", id, "--input", &input])
    };
    let calls = |id: &str| -> BTreeSet<(String, String)> {
        let requests = mock.received().into_iter().filter(|request| request.path == format!("/{id}"));
        requests.map(|request| (request.header("idempotency-key").into(), request.body)).collect()
    };

    let mut kills = 0;
    let output = loop {
        let keys_before = calls("kill").len();
        let mut process = run("kill");
        // It gets as far as a call that nobody has made yet, or saves that it sleeps.
        eventually("it saves", || {
            let sleeps = kills == 1 && process.stderr().contains("sleep");
            (process.has_exited() || sleeps || calls("kill").len() > keys_before).then_some(())
        });
        if process.has_exited() {
            break process.finish().json(0);
        }
        process.kill();
        kills += 1;
    };
    assert!(kills >= 3, "{kills}");

    let undisturbed = run("calm").finish().json(0);
    for (id, output) in [("kill", &output), ("calm", &undisturbed)] {
        let calls = calls(id);
        let keys: BTreeSet<_> = calls.iter().map(|(key, _)| key).collect();
        assert_eq!((calls.len(), keys.len()), (4, 4), "each key has one body: {calls:#?}");
        let bodies: Vec<Value> = calls.iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect();
        let branch = |branch| json!({"first": output["first"], "second": output["second"], "branch": branch});
        for expected in [output["first"].clone(), branch(0), branch(1), output.clone()] {
            assert!(bodies.contains(&expected), "{expected} is not among {bodies:#?}");
        }
    }
    let steps = |id| {
        let history = folder.ask(&["history", id]);
        let started = items(&history).iter().filter(|entry| entry["event"] == "started");
        started.map(|entry| entry["task"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(steps("kill"), steps("calm"));
    for source in ["uuid", "secure", "random"].into_iter().filter(|source| !output["first"][source].is_null()) {
        assert_ne!(output["first"][source], undisturbed["first"][source], "{source}");
        assert_ne!(output["first"][source], output["second"][source], "{source}");
    }
    assert_ne!(output["first"], undisturbed["first"]);
}

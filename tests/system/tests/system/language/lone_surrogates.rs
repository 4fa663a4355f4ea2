//! Half of a surrogate pair, as JavaScript writes when it cuts an emoji, is read as U+FFFD.

use serde_json::{Value, json};
use windlass_test_support::Folder;

use crate::both_stores::on_both_stores;
use crate::observing::{AWAIT_GO, Observing};

const CUT: &str = r#"{"note": "a\ud83d", "\ude00": "\ud83d\ud83d\ude00"}"#;
const ECHO: &str = "  - it: {set: '${ . }'}";

fn mended() -> Value {
    json!({"note": "a\u{fffd}", "\u{fffd}": "\u{fffd}😀"})
}

fn event() -> String {
    format!(r#"{{"specversion": "1.0", "id": "1", "source": "/test", "type": "go", "data": {CUT}}}"#)
}

#[test]
fn in_a_start() {
    on_both_stores(|project| {
        let server = project.workflow("w", ECHO).serve(&[]);
        assert_eq!(server.api.post("/v1/workflows/w/instances?wait=2m", CUT).json(201)["output"], mended());
    });
}

#[test]
fn in_an_event_of_either_mode() {
    on_both_stores(|project| {
        let server = project.workflow("w", AWAIT_GO).serve(&[]);
        let binary = server.api.with("ce-specversion", "1.0").with("ce-id", "1").with("ce-source", "/test");
        let binary = binary.with("ce-type", "go").with("content-type", "application/json");
        for (id, api, body) in [("structured", &server.api, event()), ("binary", &binary, CUT.into())] {
            server.api.post(&format!("/v1/workflows/w/instances?id={id}"), "").json(201);
            api.post(&format!("/v1/instances/{id}/events"), body).json(202);
            assert_eq!(server.api.until_status(id, "completed")["output"], mended());
        }
    });
}

#[test]
fn in_the_input_option() {
    let folder = Folder::new();
    folder.workflow("w", ECHO).write("input.json", CUT);
    for input in [CUT, "@input.json"] {
        assert_eq!(folder.run(&["run", "w.yaml", "--input", input]).json(0), mended());
        assert_eq!(folder.run(&["start", "w", "--wait", "--input", input]).json(0), mended());
    }
}

#[test]
fn in_what_send_is_given() {
    let folder = Folder::new();
    folder.workflow("w", AWAIT_GO).succeed(&["deploy"]);
    for (id, option, json) in [("a", "--data", CUT), ("b", "--event", &event())] {
        folder.succeed(&["start", "w", "--id", id]);
        folder.succeed(&["send", id, "--type", "go", option, json]);
        assert_eq!(folder.ask(&["show", id])["output"], mended());
    }
}

#[test]
fn in_a_workflow_file() {
    let folder = Folder::new();
    let document = json!({"dsl": "1.0.3", "namespace": "test", "name": "w", "version": "1.0.0"});
    folder.write("w.json", format!(r#"{{"document": {document}, "do": [{{"it": {{"set": {CUT}}}}}]}}"#));
    assert_eq!(folder.run(&["run", "w.json"]).json(0), mended());
}

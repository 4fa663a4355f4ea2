//! The host's memory while a component misbehaves in every way, again and again.

use serde_json::json;
use windlass_test_support::{Folder, guest, workflow};

use crate::measure::*;

const ROUNDS: usize = 50;
const SETTINGS: &str = "retention = '1s'\nactivities.probe = {component = 'probe.wasm', timeout = '500ms'}";
/// Each function, its input, and the status of the error that it ends in.
const ATTEMPTS: [(&str, &str, Option<u16>); 10] = [
    ("spin", "{}", Some(408)),
    ("sleep", "{ms: 3600000}", Some(408)),
    ("recurse", "{}", Some(500)),
    ("hoardMemory", "{mib: 4000}", Some(413)),
    ("hoardHandles", "{}", Some(413)),
    ("hoardHeaders", "{}", Some(413)),
    ("big", "{bytes: 20000000}", Some(413)),
    ("flood", "{mib: 100}", None),
    ("readFile", "{path: windlass.toml}", Some(500)),
    ("env", "{}", None),
];

/// Through `windlass serve`, so that the memory is the host's alone.
pub fn all() {
    let folder = Folder::new();
    folder.write("windlass.toml", SETTINGS).copy("probe.wasm", guest("probe"));
    for (function, input, _) in ATTEMPTS {
        let tasks = format!(
            "  - it: {{try: [call: {{call: probe.{function}, with: {input}, output: {{as: 'null'}}}}],
      catch: {{do: [say: {{set: '${{ $error.status }}'}}]}}}}"
        );
        folder.write(&format!("{function}.yaml"), workflow(function, &tasks));
    }
    let server = folder.serve(&[]);
    report("resident MB before, now and at the peak", format!("{:?}", resident_mb(server.id())));
    for round in 1..=ROUNDS {
        for (function, _, status) in ATTEMPTS {
            let ended = server.api.post(&format!("/v1/workflows/{function}/instances?wait=1m"), "").json(201);
            assert_eq!((&ended["status"], &ended["output"]), (&json!("completed"), &json!(status)), "{function}");
        }
        if round == 1 || round % 10 == 0 {
            report(&format!("after {round} rounds"), format!("{:?}", resident_mb(server.id())));
        }
    }
}

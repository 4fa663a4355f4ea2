//! Lets the host's tests exercise every capability and limit from inside the sandbox.

mod capabilities;
mod excess;
mod outcomes;
mod sql;

use capabilities::{config, connect, context, env, http, log, read_file, secret, write_file};
use excess::{bad_bytes, big, flood, hoard_handles, hoard_headers, hoard_memory, random, recurse, sleep, spin};
use outcomes::{counter, echo, fail, fail_until, panic, trap};
use sql::sql;
use windlass_guest::{Function, function};

const REQUIRES_N: &str = r#"{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}"#;

windlass_guest::export_functions!(
    function!(echo).description("Returns its input."),
    function!(echo).named("checked").input_schema(REQUIRES_N),
    function!(counter),
    function!(fail),
    function!(fail_until).named("failUntil"),
    function!(trap),
    function!(panic),
    Function::raw("notJson", |_| Ok("this is not JSON".into())),
    function!(spin),
    function!(sleep),
    function!(recurse),
    function!(hoard_memory).named("hoardMemory"),
    function!(hoard_handles).named("hoardHandles"),
    function!(hoard_headers).named("hoardHeaders"),
    function!(random),
    function!(flood),
    function!(bad_bytes).named("badBytes"),
    function!(big),
    function!(context),
    function!(log),
    function!(read_file).named("readFile"),
    function!(write_file).named("writeFile"),
    function!(env),
    function!(connect),
    function!(config),
    function!(secret),
    function!(http),
    function!(sql),
);

//! The step that the benchmarks run.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use windlass_guest::{Failure, log};

windlass_guest::export!(bump.persist_on_close(), echo);

#[derive(Deserialize, Serialize)]
struct Document {
    id: String,
    n: u64,
    sleep_ms: u64,
    pad: String,
}

fn bump(document: Document) -> Result<Document, Failure> {
    if document.sleep_ms > 0 {
        log::info(format!("STEP {} {}", document.id, document.n));
        std::thread::sleep(Duration::from_millis(document.sleep_ms));
    }
    Ok(Document { n: document.n + 1, ..document })
}

fn echo(document: Box<RawValue>) -> Result<Box<RawValue>, Failure> {
    Ok(document)
}

//! What each step of W1 is, and the document that it works on.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

static RECORDS: LazyLock<u64> = LazyLock::new(|| std::env::var("RECORDS").map_or(0, |count| count.parse().unwrap()));

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub id: String,
    n: u64,
    /// No field of WIT can have this name.
    #[serde(default)]
    sleep_ms: u64,
    pad: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    records: Vec<Record>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    id: u64,
    name: String,
    qty: u64,
    price: f64,
    tags: Vec<String>,
}

/// As it is after `n` steps.
pub fn document(id: &str, n: u64, sleep_ms: u64) -> Document {
    let record = |id| Record { id, name: "x".repeat(12), qty: 3 + n, price: 1.25, tags: vec!["a".into(), "b".into()] };
    Document { id: id.into(), n, sleep_ms, pad: "x".repeat(140), records: (1..=*RECORDS).map(record).collect() }
}

pub enum Step {
    /// A call of this component's `bump`.
    Component(String),
    /// An expression over `RECORDS` records.
    Records,
    /// A POST to this URL.
    Http(String),
}

impl Step {
    pub const HTTP_ANSWER: &str = r#"{"steps": 1}"#;

    /// `WINDLASS_STEP` names a component in place of the Rust SDK's.
    pub fn chosen() -> Self {
        match std::env::var("WINDLASS_STEP") {
            Ok(component) => Self::Component(component),
            Err(_) if *RECORDS > 0 => Self::Records,
            Err(_) => Self::Component("bench".into()),
        }
    }

    pub fn component(&self) -> &str {
        if let Self::Component(name) = self { name } else { "bench" }
    }

    pub fn task(&self) -> String {
        match self {
            Self::Component(_) => "{call: bench.bump, metadata: {persistOnClose: true}}".into(),
            Self::Records => {
                "{set: '${ .n += 1 | .records |= map(.qty += 1) }', metadata: {persistOnClose: true}}".into()
            }
            Self::Http(url) => format!(
                "{{call: http, with: {{method: post, endpoint: '{url}', body: '${{ . }}'}}, \
                 output: {{as: '$input + {{n: ($input.n + .steps)}}'}}}}"
            ),
        }
    }
}

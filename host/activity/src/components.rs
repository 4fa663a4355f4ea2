//! What a host asks of whatever runs components. Only that needs a WebAssembly engine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use windlass_core::definition::Template;
use windlass_core::instance::{Call, Round};
use windlass_core::{Problem, Value};
use windlass_sql::Database;

use crate::buckets::Bucket;
use crate::dirs::Dir;
use crate::egress::Egress;
use crate::origins::AllowList;
use crate::scrubber::Scrubber;
use crate::secrets::Secret;
use crate::{Activity, Context, HostFunction, NamedThrottle, Native, TimeLimit};

/// The largest component.
pub const COMPONENT_BYTES: usize = 128 << 20;
/// The calls that one process can have in sandboxes at once.
pub const MOST_SANDBOXES: usize = 416;

/// SHA-256, in hex.
pub fn digest(bytes: &[u8]) -> Arc<str> {
    format!("{:x}", Sha256::digest(bytes)).into()
}

/// What one runtime's sandboxes may have.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    /// Where compiled components are kept, if anywhere.
    pub cache_folder: Option<PathBuf>,
    pub sandboxes: usize,
    pub memory_bytes: usize,
}

/// Who wants a component compiled.
#[derive(Clone, Debug)]
pub struct Requester {
    pub tenant: Arc<str>,
    /// Its components are the operator's own.
    pub is_trusted: bool,
}

/// Gives a component's bytes, or nothing if they cannot be had.
pub type UnreadBytes<'a> = BoxFuture<'a, Option<Bytes>>;

/// Compiles components, and keeps those in use.
#[async_trait]
pub trait Sandboxes: Send + Sync {
    /// The component with this digest. `bytes` is awaited only if it must be compiled.
    async fn load(
        &self,
        digest: &Arc<str>,
        requester: &Requester,
        bytes: UnreadBytes<'_>,
    ) -> Result<Arc<dyn Compiled>, Refusal>;

    /// How many more calls could enter a sandbox now.
    fn free(&self) -> usize;

    fn forget_unused(&self);
}

/// Why a component cannot be used, and the way out.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub cause: String,
    pub help: String,
}

impl Refusal {
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }
}

/// A component that is ready to run.
#[async_trait]
pub trait Compiled: Send + Sync {
    fn interface(&self) -> &Interface;

    /// Every name that a `call` can give to one of its functions.
    fn callable(&self) -> Vec<&str>;

    fn has(&self, function: &str) -> bool;

    /// Tests a task's `with` against the function, as far as it is known before the task runs.
    fn check_arguments(&self, function: &str, with: &Template) -> Result<(), String>;

    /// These functions, as activities with these grants.
    fn activities(self: Arc<Self>, functions: &[&str], grants: Grants) -> Vec<Arc<dyn Activity>>;

    /// A body for one of its workflows that has had no round yet. `grants` are [a body's](Grants::of_a_body).
    async fn body(self: Arc<Self>, tenant: &Arc<str>, grants: &Arc<Grants>) -> Result<Box<dyn Body>, Problem>;
}

/// The body of a workflow in code, in its sandbox.
#[async_trait]
pub trait Body: Send {
    /// Hands it news, and returns its commands. What it writes goes to the log of `context`.
    async fn round(&mut self, round: &Round, context: &Context) -> Result<Value, Problem>;

    /// Whether it may keep its sandbox while its instance waits.
    fn may_stay(&self) -> bool;
}

/// What a component may use, as the host gives it now.
#[derive(Clone)]
pub struct Grants {
    /// The name that it is deployed under.
    pub component: Arc<str>,
    pub origins: AllowList,
    pub secrets: Vec<(Arc<str>, Secret)>,
    pub scrubber: Arc<Scrubber>,
    pub databases: Vec<(Arc<str>, Database)>,
    pub dirs: Vec<Dir>,
    pub host_functions: BTreeMap<String, HostFunction>,
    pub buckets: Vec<Bucket>,
    pub config: Arc<BTreeMap<String, String>>,
    pub timeout: Duration,
    /// How long a task's own timeout may make a call, unless the component's settings state theirs.
    pub longest_task_timeout: Option<Duration>,
    pub memory_bytes: usize,
    pub reuse: bool,
    pub throttle: Option<NamedThrottle>,
    pub egress: Arc<Egress>,
    /// In a test, what answers its requests.
    pub http_mock: Option<Native>,
    /// Its processor time counts as usage.
    pub is_metered: bool,
    /// Tells this store's rows in a key table from another's.
    pub store_id: Arc<str>,
}

impl Grants {
    pub fn time_limit(&self, call: &Call) -> TimeLimit {
        match self.longest_task_timeout {
            Some(longest) if call.has_own_timeout => TimeLimit::of_tenant(longest),
            _ => TimeLimit { length: self.timeout, setting: "its component's `timeout`" },
        }
    }

    /// Only the limits and `config`.
    #[must_use]
    pub fn of_a_body(self) -> Self {
        Self {
            origins: AllowList::default(),
            secrets: Vec::new(),
            databases: Vec::new(),
            dirs: Vec::new(),
            host_functions: BTreeMap::new(),
            buckets: Vec::new(),
            ..self
        }
    }

    /// Whether it can have an effect that no transaction holds.
    pub fn can_act_at_once(&self) -> bool {
        let can_change_the_application = self.host_functions.values().any(|function| !function.is_pure());
        !self.origins.0.is_empty()
            || self.can_change_a_folder()
            || !self.buckets.is_empty()
            || can_change_the_application
    }

    pub fn can_change_a_folder(&self) -> bool {
        self.dirs.iter().any(|dir| dir.write)
    }
}

/// What a component offers and needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    /// What workflows can call.
    pub functions: Vec<Function>,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// The grants that those imports can use: `allow-http`, `secrets`, `databases`, `dirs`, `config`,
    /// `host-functions`, `key-value`.
    pub grants: Vec<String>,
    /// What it says of each workflow that it has in code.
    #[serde(default)]
    pub workflows: Vec<Value>,
    /// What it would like to be granted. That grants nothing.
    #[serde(default)]
    pub wants: Vec<Want>,
    /// The host functions that it imports through WIT, and cannot be deployed without.
    #[serde(default)]
    pub host_functions: Vec<String>,
}

/// Something that a component would like to be granted. All its text is the component's own, so show it as such.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Want {
    /// What sort of thing.
    pub kind: WantKind,
    /// Which.
    pub name: String,
    /// What for.
    pub reason: Option<String>,
}

impl Want {
    #[doc(hidden)]
    pub fn new(kind: WantKind, name: String, reason: Option<String>) -> Self {
        Self { kind, name, reason }
    }
}

/// What a component can want.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum WantKind {
    Origin,
    Secret,
    Database,
    Setting,
    HostFunction,
}

/// One function of a component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    /// What follows `COMPONENT.` in a `call`.
    pub name: String,
    /// What it says of itself.
    pub description: Option<String>,
    /// For a typed export, its parameters and result in WIT.
    pub signature: Option<String>,
    /// The JSON Schema of its input, if it declares one.
    pub input_schema: Option<Value>,
    /// The JSON Schema of its output, if it declares one.
    pub output_schema: Option<Value>,
    /// Whether it asks for a save when it completes.
    pub persist_on_close: bool,
    /// Why it cannot be called, if it cannot.
    pub unusable: Option<String>,
}

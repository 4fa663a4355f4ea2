//! A WebAssembly component, with its limits and the grants that it asks for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use windlass_core::Diagnostic;

use crate::Result;
use windlass_activity::components::{self, Compiled, Interface, Requester, SandboxSettings, Sandboxes, Want, WantKind};
use windlass_activity::dirs::Dir;
use windlass_activity::units::{Size, Span};
use windlass_activity::{DEFAULT_TIMEOUT, Throttle};

pub(crate) const DEFAULT_MEMORY: Size = Size(128 << 20);

/// A component's limits, and the names of its grants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ComponentSettings {
    /// How long a call may take, start-up and host calls included.
    pub timeout: Span,
    /// Nobody chose `timeout`, so a task's own takes its place.
    #[serde(default)]
    pub timeout_is_default: bool,
    /// How much memory a call may have.
    pub memory: Size,
    /// The origins that it may send HTTP to.
    pub allow_http: Vec<String>,
    /// The host's secrets that its requests get.
    pub secrets: Vec<String>,
    /// The host's databases that it may use.
    pub databases: Vec<String>,
    /// The folders that it can see.
    pub dirs: Vec<Dir>,
    /// The application's functions that it may call: by name, or all of a WIT interface or package.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_functions: Vec<String>,
    /// Its tenant's buckets that it may open with `wasi:keyvalue`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key_value: Vec<String>,
    /// Plain settings that it can read.
    pub config: BTreeMap<String, String>,
    /// Whether a sandbox serves call after call.
    pub reuse: bool,
    /// Whether its workflows in code may have schedules, and so start by themselves.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub schedules: bool,
    /// How hard it may be called.
    pub throttle: Throttle,
}

impl ComponentSettings {
    #[doc(hidden)]
    pub fn yields_to_task_timeout(&self) -> bool {
        self.timeout_is_default && self.timeout.0 == DEFAULT_TIMEOUT
    }
}

impl Default for ComponentSettings {
    fn default() -> Self {
        Self {
            timeout: Span(DEFAULT_TIMEOUT),
            timeout_is_default: true,
            memory: DEFAULT_MEMORY,
            allow_http: Vec::new(),
            secrets: Vec::new(),
            databases: Vec::new(),
            dirs: Vec::new(),
            host_functions: Vec::new(),
            key_value: Vec::new(),
            config: BTreeMap::new(),
            reuse: false,
            schedules: false,
            throttle: Throttle::new(),
        }
    }
}

/// A WebAssembly component. It can reach nothing until it is granted something.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    #[serde(with = "base64_text")]
    #[doc(hidden)]
    pub bytes: Bytes,
    /// For messages.
    #[serde(default)]
    pub(crate) file: Option<String>,
    /// Its limits and grants.
    #[serde(default)]
    pub settings: ComponentSettings,
}

mod base64_text {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Bytes::from).map_err(D::Error::custom)
    }
}

fn names<S: Into<String>>(names: impl IntoIterator<Item = S>) -> impl Iterator<Item = String> {
    names.into_iter().map(Into::into)
}

impl Component {
    /// The component with these bytes. They are checked when it is deployed.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), file: None, settings: ComponentSettings::default() }
    }

    /// The component in a `.wasm` file.
    ///
    /// # Errors
    /// If the file cannot be read, or is over 128 MiB.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = crate::files::read_file(path, components::COMPONENT_BYTES)
            .map_err(|refusal| refusal.help("build it with `windlass build`, or copy it there"))?;
        Ok(Self { file: Some(path.display().to_string()), ..Self::from_bytes(bytes) })
    }

    /// What it offers and needs. This compiles it, and keeps nothing.
    ///
    /// # Errors
    /// If it could not be deployed.
    pub async fn inspect(&self) -> Result<Interface> {
        let sandboxes = crate::new_sandboxes(SandboxSettings { cache_folder: None, sandboxes: 1, memory_bytes: 0 });
        self.inspect_in(&*sandboxes, "".into()).await
    }

    #[doc(hidden)]
    pub async fn inspect_in(&self, sandboxes: &dyn Sandboxes, tenant: Arc<str>) -> Result<Interface> {
        let requester = Requester { tenant, is_trusted: false };
        let (_, compiled) = self.compile("component", sandboxes, &requester).await?;
        Ok(compiled.interface().clone())
    }

    pub(crate) async fn compile(
        &self,
        name: &str,
        sandboxes: &dyn Sandboxes,
        requester: &Requester,
    ) -> Result<(Arc<str>, Arc<dyn Compiled>), Diagnostic> {
        let bytes = self.bytes.clone();
        let digest = tokio::task::spawn_blocking(move || components::digest(&bytes)).await.unwrap_or_default();
        let compiled = sandboxes.load(&digest, requester, Box::pin(async { Some(self.bytes.clone()) })).await;
        compiled.map(|compiled| (digest, compiled)).map_err(|refusal| {
            self.located(Diagnostic::new(format!("{name} is refused: {}", refusal.cause)).help(refusal.help))
        })
    }

    pub(crate) fn located(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.file.iter().fold(diagnostic, |diagnostic, file| diagnostic.at(file, None))
    }

    fn change(mut self, change: impl FnOnce(&mut ComponentSettings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// How long a call may take; 30 s by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.change(|settings| (settings.timeout, settings.timeout_is_default) = (Span(timeout), false))
    }

    /// How many bytes of memory a call may have; 128 MiB by default.
    #[must_use]
    pub fn memory(self, bytes: usize) -> Self {
        self.change(|settings| settings.memory = Size(bytes))
    }

    /// Grants HTTP to origins such as `https://psp.example`.
    #[must_use]
    pub fn allow_http<S: Into<String>>(self, origins: impl IntoIterator<Item = S>) -> Self {
        self.change(|settings| settings.allow_http.extend(names(origins)))
    }

    /// Grants secrets of the host, by name.
    #[must_use]
    pub fn secrets<S: Into<String>>(self, secrets: impl IntoIterator<Item = S>) -> Self {
        self.change(|settings| settings.secrets.extend(names(secrets)))
    }

    /// Grants databases of the host, by name.
    #[must_use]
    pub fn databases<S: Into<String>>(self, databases: impl IntoIterator<Item = S>) -> Self {
        self.change(|settings| settings.databases.extend(names(databases)))
    }

    /// Grants host functions: by name, or all of a WIT interface or package such as `crm:contacts`.
    #[must_use]
    pub fn host_functions<S: Into<String>>(self, functions: impl IntoIterator<Item = S>) -> Self {
        self.change(|settings| settings.host_functions.extend(names(functions)))
    }

    /// Grants buckets of its tenant for `wasi:keyvalue`, by name. Most components open `default`.
    #[must_use]
    pub fn key_value<S: Into<String>>(self, buckets: impl IntoIterator<Item = S>) -> Self {
        self.change(|settings| settings.key_value.extend(names(buckets)))
    }

    /// Grants those of its [wants](Interface::wants) that somebody has agreed to. A setting needs its value, which
    /// [`config`](Self::config) gives.
    #[must_use]
    pub fn granting<'a>(self, wants: impl IntoIterator<Item = &'a Want>) -> Self {
        wants.into_iter().fold(self, |component, want| match want.kind {
            WantKind::Origin => component.allow_http([&want.name]),
            WantKind::Secret => component.secrets([&want.name]),
            WantKind::Database => component.databases([&want.name]),
            WantKind::HostFunction => component.host_functions([&want.name]),
            _ => component,
        })
    }

    /// Lets it read the folder `path`, which it finds at `guest`.
    #[must_use]
    pub fn dir(self, path: impl Into<PathBuf>, guest: &str) -> Self {
        self.change(|settings| settings.dirs.push(Dir::new(path, guest, false)))
    }

    /// Lets it read and change the folder `path`, which it finds at `guest`.
    #[must_use]
    pub fn writable_dir(self, path: impl Into<PathBuf>, guest: &str) -> Self {
        self.change(|settings| settings.dirs.push(Dir::new(path, guest, true)))
    }

    /// Gives it a plain setting. Settings are stored with the deployment, so they are no place for secrets.
    #[must_use]
    pub fn config(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.change(|settings| drop(settings.config.insert(key.into(), value.into())))
    }

    /// Lets a sandbox serve call after call. That is faster, and one call can then see what another left behind.
    #[must_use]
    pub fn reuse(self) -> Self {
        self.change(|settings| settings.reuse = true)
    }

    /// Lets its workflows in code have schedules. They then start by themselves, and can call all that the others can.
    #[must_use]
    pub fn schedules(self) -> Self {
        self.change(|settings| settings.schedules = true)
    }

    /// Limits its calls.
    #[must_use]
    pub fn throttle(self, throttle: Throttle) -> Self {
        self.change(|settings| settings.throttle = throttle)
    }
}

impl std::fmt::Debug for Component {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Component").field("file", &self.file).field("settings", &self.settings).finish_non_exhaustive()
    }
}

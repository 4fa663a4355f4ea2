//! `wasi:config` and `wasi:logging`, which components of other platforms import. Their drafts differ only in name.

use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Lift, Linker, Lower};
use windlass_activity::Level;

use crate::guest::Guest;

/// The host never fails so, but the type must be there.
#[derive(ComponentType, Lower)]
#[component(variant)]
#[allow(dead_code)]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code)]
enum LogLevel {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

type Sandbox<'a> = StoreContextMut<'a, Guest>;
type Setting<T> = wasmtime::Result<(Result<T, ConfigError>,)>;

fn setting(store: Sandbox<'_>, (key,): (String,)) -> Setting<Option<String>> {
    Ok((Ok(store.data().grants.as_ref().and_then(|grants| grants.config.get(&key).cloned())),))
}

fn settings(store: Sandbox<'_>, (): ()) -> Setting<Vec<(String, String)>> {
    Ok((Ok(store.data().grants.iter().flat_map(|grants| (*grants.config).clone()).collect()),))
}

fn log(store: Sandbox<'_>, (level, topic, message): (LogLevel, String, String)) -> wasmtime::Result<()> {
    let level = match level {
        LogLevel::Trace | LogLevel::Debug => Level::Debug,
        LogLevel::Info => Level::Info,
        LogLevel::Warn => Level::Warn,
        LogLevel::Error | LogLevel::Critical => Level::Error,
    };
    let line = if topic.is_empty() { message } else { format!("{topic}: {message}") };
    store.data().console.lock().log(level, &line);
    Ok(())
}

/// Returns whether `import` is one of these.
pub(crate) fn link(linker: &mut Linker<Guest>, import: &str) -> wasmtime::Result<bool> {
    match import.split('@').next() {
        Some("wasi:config/store" | "wasi:config/runtime") => {
            let mut config = linker.instance(import)?;
            config.func_wrap("get", setting)?;
            config.func_wrap("get-all", settings)?;
        }
        Some("wasi:logging/logging") => linker.instance(import)?.func_wrap("log", log)?,
        _ => return Ok(false),
    }
    Ok(true)
}

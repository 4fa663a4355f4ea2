//! Provides what a component imports: the host's own interfaces, and the application's functions for any others.

use std::borrow::Cow;

use itertools::Itertools;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, Linker};
use windlass_activity::components::Refusal;
use windlass_core::diagnostic::listed;

use crate::capability::{application, key_value, platform};
use crate::command::{START, WASI_1};
use crate::engine::Wasm;
use crate::guest::Guest;
use crate::reflect::Signature;
use crate::rewrite::Outline;

pub(crate) const BUILD_HELP: &str = "build it with `windlass build`; for Rust, the target is wasm32-wasip2";
const WASI_PACKAGES: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];

/// A component's imports, provided.
pub(crate) struct Provided {
    pub linker: Cow<'static, Linker<Guest>>,
    /// The names of the application's functions among them.
    pub host_functions: Vec<String>,
}

/// `PACKAGE/INTERFACE` and the version.
fn split(import: &str) -> (&str, &str) {
    import.split_once('@').unwrap_or((import, ""))
}

fn is_built_in(import: &str) -> bool {
    let (name, version) = split(import);
    match name.split_once('/').and_then(|(package, _)| package.split_once(':')) {
        Some(("wasi", package)) => WASI_PACKAGES.contains(&package) && version.starts_with("0.2"),
        Some(("windlass", "activity")) => true,
        _ => false,
    }
}

fn missing(imports: impl IntoIterator<Item = impl AsRef<str>>, cause: &str) -> Refusal {
    let help = "a component can import WASI 0.2, wasi:keyvalue, wasi:config, wasi:logging, windlass:activity and host \
                functions; compose it with one that provides the rest";
    let imports: Vec<String> = imports.into_iter().map(|import| import.as_ref().into()).unique().collect();
    Refusal::new(format!("the host cannot provide its imports {}{cause}", listed(imports)), help)
}

/// Why a file cannot run, where compiling it would give a cause that tells its author little.
pub(crate) fn check_outline(bytes: &[u8], Outline { imports, exports }: Outline) -> Result<(), Refusal> {
    if wasmparser::Parser::is_core_wasm(bytes) {
        if !exports.iter().any(|export| export == START) {
            return Err(Refusal::new("it is a core WebAssembly module, not a component or a WASI command", BUILD_HELP));
        }
        let others = imports.iter().filter(|module| *module != WASI_1).collect_vec();
        return if others.is_empty() { Ok(()) } else { Err(missing(others, "")) };
    }
    let is_of_wasi_3 = |name: &&String| name.starts_with("wasi:") && split(name).1.starts_with("0.3");
    match imports.iter().chain(&exports).find(is_of_wasi_3) {
        Some(name) => Err(Refusal::new(
            format!("it is a WASI 0.3 component, which uses `{name}`, and this host runs WASI 0.2"),
            "build it for WASI 0.2; for Rust, the target is wasm32-wasip2",
        )),
        None => Ok(()),
    }
}

/// The functions of an import, or nothing if JSON cannot stand for all that it has.
fn plain_functions(wasm: &Wasm, import: &ComponentItem) -> Option<Vec<(String, ComponentFunc)>> {
    let ComponentItem::ComponentInstance(instance) = import else { return None };
    let mut functions = Vec::new();
    for (name, export) in instance.exports(&wasm.engine) {
        match export.ty {
            ComponentItem::ComponentFunc(function) if Signature::of(&function).unusable().is_none() => {
                functions.push((name.into(), function));
            }
            ComponentItem::Type(_) => {}
            _ => return None,
        }
    }
    Some(functions)
}

impl Provided {
    pub fn of(wasm: &'static Wasm, component: &Component) -> Result<Self, Refusal> {
        let mut provided = Self { linker: Cow::Borrowed(&wasm.linker), host_functions: Vec::new() };
        let mut foreign = Vec::new();
        let mut is_whole = true;
        for (name, import) in component.component_type().imports(&wasm.engine) {
            if is_built_in(name) || matches!(import.ty, ComponentItem::Type(_)) {
                continue;
            }
            let refusal = |error: wasmtime::Error| missing([name], &format!(" ({error})"));
            let linker = provided.linker.to_mut();
            if platform::link(linker, name).map_err(refusal)?
                || key_value::link(linker, name, &import.ty).map_err(refusal)?
            {
                continue;
            }
            foreign.push(name.to_owned());
            match plain_functions(wasm, &import.ty).filter(|_| !name.starts_with("wasi:")) {
                Some(functions) => provided.add_host_functions(name, functions).map_err(refusal)?,
                None => is_whole = false,
            }
        }
        if is_whole { Ok(provided) } else { Err(missing(foreign, "")) }
    }

    fn add_host_functions(&mut self, import: &str, functions: Vec<(String, ComponentFunc)>) -> wasmtime::Result<()> {
        let mut interface = self.linker.to_mut().instance(import)?;
        for (function, kind) in functions {
            let name = format!("{}#{function}", split(import).0);
            application::link_typed(&mut interface, &function, &name, Signature::of(&kind))?;
            self.host_functions.push(name);
        }
        Ok(())
    }
}

/// For an import that has a known name and other contents.
pub(crate) fn mismatch(error: wasmtime::Error) -> Refusal {
    let message = error.to_string();
    missing(message.split('`').nth(1), &format!(" ({})", error.root_cause()))
}

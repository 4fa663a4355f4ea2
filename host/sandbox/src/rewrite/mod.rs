//! What is done to a file before wasmtime compiles it.

mod merging;
mod module;
#[cfg(test)]
mod tests;
mod wiring;

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmparser::{Parser, Payload};

/// Compiled code depends on it. It rises when a rewrite changes.
pub(crate) const VERSION: u32 = 1;

/// Has `compile` make something of a component, or of a command module of WASI 0.1.
pub(crate) fn compile_with<T>(bytes: &[u8], compile: impl Fn(&[u8]) -> wasmtime::Result<T>) -> wasmtime::Result<T> {
    let component = if Parser::is_core_wasm(bytes) { Cow::Owned(wrap_command(bytes)?) } else { Cow::Borrowed(bytes) };
    // One module can pass a limit that its parts keep, and an error should give places in the user's own file.
    match wiring::fuse(&component).map(|fused| compile(&fused)) {
        Some(Ok(compiled)) => Ok(compiled),
        _ => compile(&component),
    }
}

fn wrap_command(module: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let encoder = wit_component::ComponentEncoder::default().module(module).and_then(|encoder| {
        encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)
    });
    encoder.and_then(|mut encoder| encoder.encode()).map_err(|error| wasmtime::format_err!("{error:#}"))
}

/// What a file imports and exports, as far as it can be read.
#[derive(Default)]
pub(crate) struct Outline {
    /// Of a core module, the names of the modules that it imports from.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
            match payload {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                payload if depth == 1 => outline.add(payload),
                _ => {}
            }
        }
        outline
    }

    fn add(&mut self, payload: Payload<'_>) {
        match payload {
            Payload::ImportSection(imports) => {
                self.imports.extend(imports.into_imports().map_while(Result::ok).map(|import| import.module.into()));
            }
            Payload::ExportSection(exports) => {
                self.exports.extend(exports.into_iter().map_while(Result::ok).map(|export| export.name.into()));
            }
            Payload::ComponentImportSection(imports) => {
                self.imports.extend(imports.into_iter().map_while(Result::ok).map(|import| import.name.name.into()));
            }
            Payload::ComponentExportSection(exports) => {
                self.exports.extend(exports.into_iter().map_while(Result::ok).map(|export| export.name.name.into()));
            }
            _ => {}
        }
    }
}

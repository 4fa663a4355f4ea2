//! What is done to a file before wasmtime compiles it.

mod merging;
mod module;
mod tables;
#[cfg(test)]
mod tests;
mod wiring;

use wasmparser::{Parser, Payload};

/// Compiled code depends on it. It rises when a rewrite changes.
pub(crate) const VERSION: u32 = 1;

/// Which code is made of a component.
#[derive(Clone, Copy, Debug, Hash, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Form {
    Whole,
    /// It traps wherever it would call the host, and has no tables.
    Bare,
}

/// Has `compile` make something of a component, with its core modules fused where they can be.
pub(crate) fn compile_with<T>(
    bytes: &[u8],
    form: Form,
    compile: impl Fn(&[u8]) -> wasmtime::Result<T>,
) -> wasmtime::Result<T> {
    let fused = wiring::fuse(bytes, form).map(|fused| compile(&fused));
    match (fused, form) {
        (Some(Ok(compiled)), _) => Ok(compiled),
        // One module can pass a limit that its parts keep, and an error should give places in the user's own file.
        (_, Form::Whole) => compile(bytes),
        (_, Form::Bare) => wasmtime::bail!("it has no bare form"),
    }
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

//! Machine code, of a component or of a command module of WASI 0.1.

use std::path::Path;

use wasmparser::Parser;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use crate::rewrite::{self, Form};

pub(crate) enum Code {
    Component(Component),
    /// It is not adapted into a component, because Go's runtime takes over the memory that the adapter keeps its state in.
    Module(Module),
}

/// All that is compiled of one file.
pub(crate) struct Forms {
    pub whole: Code,
    pub bare: Option<Code>,
}

impl Code {
    pub fn compile(engine: &Engine, bytes: &[u8], form: Form) -> wasmtime::Result<Self> {
        if Parser::is_core_wasm(bytes) {
            return Module::from_binary(engine, bytes).map(Self::Module);
        }
        rewrite::compile_with(bytes, form, |component| Component::from_binary(engine, component)).map(Self::Component)
    }

    /// Makes what `serialize` would, without loading it.
    pub fn precompile(engine: &Engine, bytes: &[u8], form: Form) -> wasmtime::Result<Vec<u8>> {
        if Parser::is_core_wasm(bytes) {
            return engine.precompile_module(bytes);
        }
        rewrite::compile_with(bytes, form, |component| engine.precompile_component(component))
    }

    pub fn serialize(&self) -> wasmtime::Result<Vec<u8>> {
        match self {
            Self::Component(component) => component.serialize(),
            Self::Module(module) => module.serialize(),
        }
    }

    /// # Safety
    /// wasmtime runs these bytes, so they must come unchanged from `serialize` or `precompile`.
    #[allow(unsafe_code)]
    pub unsafe fn deserialize(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Self> {
        // SAFETY: the caller vouches for the bytes.
        match Engine::detect_precompiled(bytes) {
            Some(Precompiled::Module) => unsafe { Module::deserialize(engine, bytes) }.map(Self::Module),
            _ => unsafe { Component::deserialize(engine, bytes) }.map(Self::Component),
        }
    }

    /// # Safety
    /// As for `deserialize`, and the file must not change while the code is in use.
    #[allow(unsafe_code)]
    pub unsafe fn deserialize_file(engine: &Engine, file: &Path) -> wasmtime::Result<Self> {
        // SAFETY: the caller vouches for the file.
        match Engine::detect_precompiled_file(file)? {
            Some(Precompiled::Module) => unsafe { Module::deserialize_file(engine, file) }.map(Self::Module),
            _ => unsafe { Component::deserialize_file(engine, file) }.map(Self::Component),
        }
    }
}

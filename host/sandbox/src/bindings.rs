//! Generated from the WIT package.

#![allow(missing_docs)]

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: { "windlass:activity/sql": async | trappable },
    exports: { default: async },
});

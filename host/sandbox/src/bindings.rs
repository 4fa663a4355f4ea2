//! Generated from the WIT package.

#![allow(missing_docs)]

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "windlass:activity/sql": async | trappable,
        "windlass:activity/host": async | trappable,
        "windlass:activity/progress": async | trappable,
    },
    exports: { default: async },
});

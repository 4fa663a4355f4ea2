//! WASI commands, which have JSON on their standard input and output.

use wasmtime::component::{ComponentExportIndex, Instance};
use wasmtime::{InstancePre, Linker, Module, Store};
use wasmtime_wasi::I32Exit;
use windlass_activity::components::Function;
use windlass_core::{ErrorKind, Problem, Value, limits};

use crate::guest::Guest;

pub(crate) const WASI_1: &str = "wasi_snapshot_preview1";
pub(crate) const START: &str = "_start";

pub(crate) fn function(name: &str) -> Function {
    let description = "A WASI command, with JSON on its standard input and output";
    Function { name: name.into(), description: Some(description.into()), ..Function::default() }
}

pub(crate) fn link_module(module: &Module) -> wasmtime::Result<InstancePre<Guest>> {
    let mut linker = Linker::new(module.engine());
    wasmtime_wasi::p1::add_to_linker_async(&mut linker, Guest::wasi_1)?;
    // wasmtime's own makes a trap of a status above 125.
    let exit = |status: i32| -> wasmtime::Result<()> { Err(I32Exit(status).into()) };
    linker.allow_shadowing(true).func_wrap(WASI_1, "proc_exit", exit)?;
    linker.instantiate_pre(module)
}

pub(crate) async fn run_module(
    store: &mut Store<Guest>,
    module: &InstancePre<Guest>,
    input: &Value,
) -> wasmtime::Result<Result<Value, Problem>> {
    give(store, input);
    let instance = module.instantiate_async(&mut *store).await?;
    let start = instance.get_typed_func::<(), ()>(&mut *store, START)?;
    let ended = start.call_async(&mut *store, ()).await;
    output(store, ended)
}

/// The command must have been given its input before it was instantiated.
pub(crate) async fn run_component(
    store: &mut Store<Guest>,
    instance: Instance,
    run: &ComponentExportIndex,
) -> wasmtime::Result<Result<Value, Problem>> {
    let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, run)?;
    let ended = run.call_async(&mut *store, ()).await.and_then(|(ended,)| ended.map_err(|()| I32Exit(1).into()));
    output(store, ended)
}

pub(crate) fn give(store: &mut Store<Guest>, input: &Value) {
    store.data_mut().input = Some(input.to_json() + "\n");
    store.data().console.lock().output = Some(Vec::new());
}

fn output(store: &Store<Guest>, ended: wasmtime::Result<()>) -> wasmtime::Result<Result<Value, Problem>> {
    match ended {
        Err(error) if !matches!(error.downcast_ref(), Some(I32Exit(0))) => Err(error),
        _ => Ok(parse(&store.data().console.lock().output.take().unwrap_or_default())),
    }
}

fn parse(bytes: &[u8]) -> Result<Value, Problem> {
    if bytes.len() > limits::VALUE_BYTES {
        let detail = format!("the command's standard output is over the limit of {} bytes", limits::VALUE_BYTES);
        return Err(Problem::new(ErrorKind::Limit, detail));
    }
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    Value::from_json(bytes).map_err(|error| {
        let detail = format!("the command's standard output is not JSON: {error}; write all else to standard error");
        Problem::new(ErrorKind::Defect, detail)
    })
}

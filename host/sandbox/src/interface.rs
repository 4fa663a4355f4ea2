//! What a component offers and needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{ComponentExportIndex, InstancePre};
use windlass_activity::components::{Function, Interface, Refusal, Want, WantKind};
use windlass_core::Value;
use windlass_core::definition::{Schema, Template};

use super::bindings::Plugin;
use super::bindings::exports::windlass::activity::activity;
use super::body::{self, Entrance};
use super::command;
use super::engine::Wasm;
use super::guest::Guest;
use super::imports::Provided;
use super::lane;
use super::limiter::{DESCRIBING, Limiter};
use super::reflect::Signature;

pub(super) const ACTIVITY_INTERFACE: &str = "windlass:activity/activity";
const WORKFLOW_INTERFACE: &str = "windlass:activity/workflow";
const COMMAND_INTERFACE: &str = "wasi:cli/run@0.2.0";
const VERSION: &str = "0.1.0";
const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const DESCRIBE_MEMORY_BYTES: usize = 512 << 20;
const MOST_FUNCTIONS: usize = 10_000;

/// How a function is called.
pub(super) enum Export {
    /// Through the `activity` interface.
    Described { input: Option<Schema>, output: Option<Schema>, persist_on_close: bool },
    /// By reflection.
    Typed(ComponentExportIndex, Signature),
    /// As a WASI command, with JSON on its standard input and output. A core module has no such index.
    Command(Option<ComponentExportIndex>),
}

#[derive(Default)]
pub(super) struct Exports {
    /// `run` of the `activity` interface.
    pub run: Option<ComponentExportIndex>,
    pub workflows: Option<Entrance>,
    pub by_name: HashMap<String, Arc<Export>>,
}

/// `iface` of `namespace:package/iface@1.2.3`.
fn short_name(interface: &str) -> &str {
    interface.split('@').next().and_then(|path| path.rsplit(['/', ':']).next()).unwrap_or(interface)
}

fn usable_grants(imports: &[String]) -> Vec<String> {
    let users = [
        ("wasi:http/outgoing-handler", &["allow-http", "secrets"][..]),
        ("windlass:activity/sql", &["databases"]),
        ("wasi:filesystem/preopens", &["dirs"]),
        ("windlass:activity/config", &["config", "secrets"]),
        ("wasi:config/", &["config"]),
        ("windlass:activity/host", &["host-functions"]),
        ("wasi:keyvalue/", &["key-value"]),
    ];
    let used = users.into_iter().filter(|(interface, _)| imports.iter().any(|import| import.starts_with(interface)));
    used.flat_map(|(_, grants)| grants).unique().map(|grant| (*grant).into()).collect()
}

/// Any compatible version of the interface will do.
pub(super) fn function_of<T>(pre: &InstancePre<T>, interface: &str, function: &str) -> Option<ComponentExportIndex> {
    let interface = pre.component().get_export_index(None, format!("{interface}@{VERSION}"))?;
    pre.component().get_export_index(Some(&interface), function)
}

/// What a component says of itself.
struct Description {
    functions: Vec<activity::Function>,
    workflows: Vec<String>,
    wants: Vec<Want>,
    memory_bytes: usize,
}

impl Description {
    async fn ask(wasm: &'static Wasm, pre: &InstancePre<Guest>, source: Option<Arc<str>>) -> wasmtime::Result<Self> {
        let _turn = DESCRIBING.acquire().await;
        let _ticking = wasm.ticking();
        let mut store = Guest::store(wasm, Limiter::new(DESCRIBE_MEMORY_BYTES, 0, None), source);
        store.data_mut().wants = Some(Vec::new());
        let ticks = store.data().ticks.clone();
        let pre = pre.clone();
        let describing = Box::pin(async move {
            let instance = pre.instantiate_async(&mut store).await?;
            let plugin = Plugin::new(&mut store, &instance)?;
            let functions = plugin.windlass_activity_activity().call_describe(&mut store).await?;
            let mut workflows = Vec::new();
            if let Some(describe) = function_of(&pre, WORKFLOW_INTERFACE, "describe") {
                (workflows,) = instance
                    .get_typed_func::<(), (Vec<String>,)>(&mut store, describe)?
                    .call_async(&mut store, ())
                    .await?;
            }
            let wants = store.data_mut().wants.take().unwrap_or_default();
            Ok(Self { functions, workflows, wants, memory_bytes: store.data().limiter.used_bytes })
        });
        tokio::time::timeout(DESCRIBE_TIME, lane::run(describing, &ticks)).await?
    }
}

impl Exports {
    pub fn of_module() -> (Self, Interface) {
        let by_name = [("run".into(), Export::Command(None).into())].into();
        let interface = Interface {
            functions: vec![command::function("run")],
            imports: vec![command::WASI_1.into()],
            grants: vec!["dirs".into()],
            ..Interface::default()
        };
        (Self { by_name, ..Self::default() }, interface)
    }

    /// Also returns how much memory an instance starts with, as far as that is known.
    pub async fn discover(
        wasm: &'static Wasm,
        provided: &Provided,
        pre: &InstancePre<Guest>,
        source: Option<Arc<str>>,
    ) -> Result<(Self, Interface, usize), Refusal> {
        let kind = pre.component().component_type();
        let imports =
            kind.imports(&wasm.engine).filter(|(_, import)| matches!(import.ty, ComponentItem::ComponentInstance(_)));
        let imports: Vec<String> = imports.map(|(name, _)| name.into()).collect();
        let mut interface = Interface { grants: usable_grants(&imports), imports, ..Interface::default() };
        let (mut exports, mut memory_bytes) = (Self::default(), 0);
        if kind.exports(&wasm.engine).any(|(name, _)| name.starts_with(ACTIVITY_INTERFACE)) {
            memory_bytes = exports.describe(wasm, provided, pre, source, &mut interface).await.map_err(|error| {
                Refusal::new(
                    format!("it cannot describe its functions: {error:#}"),
                    "`describe` runs with no grants; build it with this version's SDK",
                )
            })?;
        } else {
            exports.reflect(wasm, pre, &mut interface.functions);
            exports.find_command(pre, &mut interface.functions);
        }
        interface.host_functions.clone_from(&provided.host_functions);
        let imported = provided.host_functions.iter();
        interface.wants.extend(imported.map(|name| Want::new(WantKind::HostFunction, name.clone(), None)));
        if interface.functions.is_empty() && interface.workflows.is_empty() {
            return Err(Refusal::new(
                "it exports no functions",
                "export the `activity` interface or any typed function",
            ));
        }
        Ok((exports, interface, memory_bytes))
    }

    async fn describe(
        &mut self,
        wasm: &'static Wasm,
        provided: &Provided,
        pre: &InstancePre<Guest>,
        source: Option<Arc<str>>,
        interface: &mut Interface,
    ) -> wasmtime::Result<usize> {
        let Description { functions: described, workflows, wants, memory_bytes } =
            Description::ask(wasm, pre, source).await?;
        interface.wants = wants;
        wasmtime::ensure!(
            described.len() + workflows.len() <= MOST_FUNCTIONS,
            "it has more than {MOST_FUNCTIONS} functions"
        );
        interface.workflows = workflows.iter().map(Value::from_json).try_collect()?;
        if let Some(round) = function_of(pre, WORKFLOW_INTERFACE, "round").filter(|_| !workflows.is_empty()) {
            self.workflows =
                Some(Entrance { pre: body::link(&provided.linker)?.instantiate_pre(pre.component())?, round });
        }
        for function in described {
            let schema = |text: Option<String>| {
                let compile = |text| {
                    Value::from_json(text)
                        .map_err(|error| error.to_string())
                        .and_then(|document| Schema::compile(&document))
                };
                text.map(compile)
                    .transpose()
                    .map_err(|cause| wasmtime::format_err!("a schema of `{}` is not valid: {cause}", function.name))
            };
            let (input, output) = (schema(function.input_schema.clone())?, schema(function.output_schema.clone())?);
            interface.functions.push(Function {
                name: function.name.clone(),
                description: function.description,
                input_schema: input.as_ref().map(|schema| schema.document.clone()),
                output_schema: output.as_ref().map(|schema| schema.document.clone()),
                persist_on_close: function.persist_on_close,
                ..Function::default()
            });
            self.by_name.insert(
                function.name,
                Export::Described { input, output, persist_on_close: function.persist_on_close }.into(),
            );
        }
        self.run = function_of(pre, ACTIVITY_INTERFACE, "run");
        Ok(memory_bytes)
    }

    /// Reflection has found its `run` under one or two names.
    fn find_command(&mut self, pre: &InstancePre<Guest>, functions: &mut [Function]) {
        let command = pre.component().get_export_index(None, COMMAND_INTERFACE);
        let Some(run) = command.and_then(|command| pre.component().get_export_index(Some(&command), "run")) else {
            return;
        };
        let is_run = |export: &Export| matches!(export, Export::Typed(index, _) if *index == run);
        for function in functions
            .iter_mut()
            .filter(|function| self.by_name.get(&function.name).is_some_and(|export| is_run(export)))
        {
            *function = command::function(&function.name);
        }
        self.by_name
            .values_mut()
            .filter(|export| is_run(export))
            .for_each(|export| *export = Export::Command(Some(run)).into());
    }

    /// A function of an exported interface is `INTERFACE.FUNCTION`, and also `FUNCTION` if that is unambiguous.
    fn reflect(&mut self, wasm: &Wasm, pre: &InstancePre<Guest>, functions: &mut Vec<Function>) {
        let component = pre.component();
        let mut found: Vec<(Option<String>, String, ComponentFunc, Option<ComponentExportIndex>)> = Vec::new();
        for (name, export) in component.component_type().exports(&wasm.engine) {
            let index = component.get_export_index(None, name);
            match export.ty {
                ComponentItem::ComponentFunc(function) => found.push((None, name.into(), function, index)),
                ComponentItem::ComponentInstance(instance) => {
                    for (inner, export) in instance.exports(&wasm.engine) {
                        if let ComponentItem::ComponentFunc(function) = export.ty {
                            found.push((
                                Some(short_name(name).into()),
                                inner.into(),
                                function,
                                component.get_export_index(index.as_ref(), inner),
                            ));
                        }
                    }
                }
                _ => {}
            }
        }
        let uses = found.iter().map(|(_, name, ..)| name.clone()).counts();
        for (interface, name, function, index) in found.into_iter().filter(|(_, name, ..)| !name.starts_with('[')) {
            let qualified = interface.map(|interface| format!("{interface}.{name}"));
            let bare = Some(name.clone()).filter(|_| qualified.is_none() || uses[&name] == 1);
            let signature = Signature::of(&function);
            let shown = bare.clone().or(qualified.clone()).unwrap_or(name);
            functions.push(Function {
                name: shown,
                signature: Some(signature.to_string()),
                unusable: signature.unusable(),
                ..Function::default()
            });
            if let Some(index) = index.filter(|_| signature.unusable().is_none()) {
                self.by_name.extend(
                    bare.into_iter()
                        .chain(qualified)
                        .map(|name| (name, Export::Typed(index, signature.clone()).into())),
                );
            }
        }
    }
}

impl Exports {
    /// Tests a task's `with` against the function, as far as it is known before the task runs.
    pub fn check_arguments(&self, function: &str, with: &Template) -> Result<(), String> {
        match (self.by_name.get(function).map(|export| &**export), with) {
            (Some(Export::Typed(_, signature)), _) => signature.check(with),
            (Some(Export::Described { input: Some(schema), .. }), Template::Literal(value)) => {
                schema.validate("`with`", value).map_err(|problem| problem.detail().into())
            }
            _ => Ok(()),
        }
    }
}

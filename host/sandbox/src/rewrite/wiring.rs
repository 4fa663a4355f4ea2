//! Fuses the core instances of a component into one.
//!
//! Wasmtime fills a module's own table as its entries are used, and an imported one whole at each instantiation. Python's
//! libraries put thousands of functions into one table, which was two thirds of a call. The result passes wasmtime's
//! validation like any other component, so a fault here cannot weaken the sandbox.

use std::collections::{HashMap, HashSet};

use wasm_encoder::reencode::{ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, ComponentAliasSection, ComponentSectionId, InstanceSection, ModuleArg, RawSection,
};
use wasmparser::{
    CanonicalFunction, CanonicalOption, ComponentAlias, ComponentExternalKind, ComponentInstance,
    ComponentOuterAliasKind, ComponentType, ComponentTypeRef, Parser, Payload, Validator,
};

use super::Form;
use super::merging::merge;
use super::module::{Module, Space};

/// Something that core instances share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Item {
    /// A function of the canonical ABI, by its place among those.
    Canonical(usize),
    /// By its place among the things that an instance defines in that space.
    Defined { instance: usize, space: Space, place: u32 },
}

impl Item {
    fn space(self) -> Space {
        if let Self::Defined { space, .. } = self { space } else { Space::Function }
    }
}

pub(super) struct Instance<'a> {
    pub module: Module<'a>,
    /// What each of the module's imports is given.
    pub imports: Vec<Item>,
    /// For each space, what its indexes stand for.
    pub spaces: [Vec<Item>; 4],
    pub is_fused: bool,
}

/// What stays in the component, in its order.
enum Piece<'a> {
    Section(RawSection<'a>),
    Alias(ComponentAlias<'a>),
    Lift { function: u32, type_index: u32, options: Box<[CanonicalOption]> },
}

#[derive(Default)]
struct Wiring<'a> {
    /// The functions of the canonical ABI become traps within the fused module.
    is_bare: bool,
    pieces: Vec<Piece<'a>>,
    /// Each is taken by its instantiation.
    modules: Vec<Option<&'a [u8]>>,
    instances: Vec<Instance<'a>>,
    /// The exports of each core instance, also of those that only list what others define.
    exports: Vec<HashMap<&'a str, Item>>,
    canonical: Vec<CanonicalFunction>,
    spaces: [Vec<Item>; 4],
    has_lifted: bool,
    /// Fusing moves an instantiation ahead of those that stay apart, so it must not matter to them.
    filled_apart: HashSet<Item>,
    has_run_code: bool,
}

/// Nothing if there is nothing to gain, or the component is not wired in the usual way.
pub(super) fn fuse(component: &[u8], form: Form) -> Option<Vec<u8>> {
    let mut wiring = Wiring { is_bare: form == Form::Bare, ..Wiring::default() };
    let mut validator = Validator::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload.ok()?;
        validator.payload(&payload).ok()?;
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            payload if depth == 1 => wiring.read(component, payload)?,
            Payload::ComponentAliasSection(aliases) if aliases.clone().into_iter().flatten().any(names_a_module) => {
                return None;
            }
            _ => {}
        }
    }
    let fused = wiring.instances.iter().filter(|instance| instance.is_fused).count();
    if fused < 2 && !wiring.is_bare { None } else { Writer::new(&wiring).write() }
}

fn names_a_module(alias: ComponentAlias<'_>) -> bool {
    matches!(
        alias,
        ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreModule, .. }
            | ComponentAlias::InstanceExport { kind: ComponentExternalKind::Module, .. }
    )
}

/// Whether a section that is copied as it is would refer to core modules or functions, whose numbers change.
fn refers_to_the_core(payload: &Payload<'_>) -> bool {
    let is_module = |kind| kind == ComponentExternalKind::Module;
    match payload {
        Payload::ComponentImportSection(imports) => {
            imports.clone().into_iter().flatten().any(|import| matches!(import.ty, ComponentTypeRef::Module(_)))
        }
        Payload::ComponentExportSection(exports) => {
            exports.clone().into_iter().flatten().any(|export| is_module(export.kind))
        }
        Payload::ComponentInstanceSection(instances) => {
            instances.clone().into_iter().flatten().any(|instance| match instance {
                ComponentInstance::Instantiate { args, .. } => args.iter().any(|argument| is_module(argument.kind)),
                ComponentInstance::FromExports(exports) => exports.iter().any(|export| is_module(export.kind)),
            })
        }
        Payload::ComponentTypeSection(types) => types
            .clone()
            .into_iter()
            .flatten()
            .any(|kind| matches!(kind, ComponentType::Resource { dtor: Some(_), .. })),
        Payload::CoreTypeSection(_) | Payload::ComponentSection { .. } => false,
        _ => true,
    }
}

/// The core item that an option names.
fn named_by(option: &CanonicalOption) -> Option<(Space, u32)> {
    match *option {
        CanonicalOption::Memory(index) => Some((Space::Memory, index)),
        CanonicalOption::Realloc(index) | CanonicalOption::PostReturn(index) => Some((Space::Function, index)),
        _ => None,
    }
}

fn options_of(function: &CanonicalFunction) -> &[CanonicalOption] {
    match function {
        CanonicalFunction::Lower { options, .. } => options,
        _ => &[],
    }
}

impl<'a> Wiring<'a> {
    fn item(&self, space: Space, index: u32) -> Option<Item> {
        self.spaces[space as usize].get(index as usize).copied()
    }

    fn read(&mut self, component: &'a [u8], payload: Payload<'a>) -> Option<()> {
        let (id, range) = payload.as_section()?;
        let data = component.get(range)?;
        match payload {
            Payload::CustomSection(_) => {}
            Payload::ModuleSection { .. } => self.modules.push(Some(data)),
            Payload::InstanceSection(instances) if !self.has_lifted => {
                instances.into_iter().try_for_each(|instance| self.read_instance(instance.ok()?))?;
            }
            Payload::ComponentAliasSection(aliases) => {
                aliases.into_iter().try_for_each(|alias| self.read_alias(alias.ok()?))?;
            }
            Payload::ComponentCanonicalSection(functions) => {
                functions.into_iter().try_for_each(|function| self.read_canonical(function.ok()?))?;
            }
            payload if refers_to_the_core(&payload) => return None,
            _ => self.pieces.push(Piece::Section(RawSection { id, data })),
        }
        Some(())
    }

    fn read_alias(&mut self, alias: ComponentAlias<'a>) -> Option<()> {
        match alias {
            ComponentAlias::CoreInstanceExport { kind, instance_index, name } => {
                let item = *self.exports.get(instance_index as usize)?.get(name)?;
                self.spaces[Space::of(kind)? as usize].push(item);
            }
            alias if names_a_module(alias.clone()) => return None,
            alias => self.pieces.push(Piece::Alias(alias)),
        }
        Some(())
    }

    fn read_canonical(&mut self, function: CanonicalFunction) -> Option<()> {
        if let CanonicalFunction::Lift { core_func_index, type_index, options } = function {
            // A bare sandbox ends with its call, so there is nothing to free after that.
            let is_needed =
                |option: &CanonicalOption| !(self.is_bare && matches!(option, CanonicalOption::PostReturn(_)));
            let options = options.into_iter().filter(is_needed).collect();
            self.has_lifted = true;
            self.pieces.push(Piece::Lift { function: core_func_index, type_index, options });
        } else {
            self.spaces[Space::Function as usize].push(Item::Canonical(self.canonical.len()));
            self.canonical.push(function);
        }
        Some(())
    }

    fn read_instance(&mut self, instance: wasmparser::Instance<'a>) -> Option<()> {
        let exports = match instance {
            wasmparser::Instance::FromExports(exports) => {
                let listed = |export: &wasmparser::Export<'a>| {
                    Some((export.name, self.item(Space::of(export.kind)?, export.index)?))
                };
                exports.iter().map(listed).collect::<Option<_>>()?
            }
            wasmparser::Instance::Instantiate { module_index, args } => {
                let module = Module::read(self.modules.get_mut(module_index as usize)?.take()?)?;
                let arguments: HashMap<_, _> = args.iter().map(|given| (given.name, given.index as usize)).collect();
                let given = |import: &wasmparser::Import<'a>| {
                    Space::of_import(import)?;
                    self.exports.get(*arguments.get(import.module)?)?.get(import.name).copied()
                };
                let imports = module.imports.iter().map(given).collect::<Option<_>>()?;
                self.instantiate(module, imports)?
            }
        };
        self.exports.push(exports);
        Some(())
    }

    /// Returns its exports.
    fn instantiate(&mut self, module: Module<'a>, imports: Vec<Item>) -> Option<HashMap<&'a str, Item>> {
        let instance = self.instances.len();
        let spaces = [Space::Function, Space::Table, Space::Memory, Space::Global].map(|space| {
            let imported = imports.iter().copied().filter(|item| item.space() == space);
            let defined = (0..module.count(space)).map(|place| Item::Defined { instance, space, place });
            imported.chain(defined).collect::<Vec<_>>()
        });
        let at = |space: Space, index: u32| spaces[space as usize].get(index as usize).copied();
        let filled: Vec<_> = module.filled_tables().map(|table| at(Space::Table, table)).collect::<Option<_>>()?;
        let exported =
            |export: &wasmparser::Export<'a>| Some((export.name, at(Space::of(export.kind)?, export.index)?));
        let exports = module.exports.iter().map(exported).collect();

        let is_fused = !module.has_start
            && !self.has_run_code
            && imports.iter().all(|item| self.can_come_first(*item))
            && !filled.iter().any(|table| self.filled_apart.contains(table));
        if !is_fused {
            self.filled_apart.extend(filled);
            self.has_run_code |= module.has_start || !module.data.is_empty();
        }
        self.instances.push(Instance { module, imports, spaces, is_fused });
        exports
    }

    /// Whether the fused instance can have it.
    fn can_come_first(&self, item: Item) -> bool {
        match item {
            Item::Canonical(_) if self.is_bare => true,
            Item::Canonical(place) => {
                options_of(&self.canonical[place]).iter().all(|option| named_by(option).is_none())
            }
            Item::Defined { instance, .. } => self.instances[instance].is_fused,
        }
    }

    /// What the rest of the component needs of the fused instance.
    fn wanted(&self) -> Vec<Item> {
        let mut named: Vec<_> = self.canonical.iter().flat_map(options_of).filter_map(named_by).collect();
        for piece in &self.pieces {
            if let Piece::Lift { function, options, .. } = piece {
                named.extend(options.iter().filter_map(named_by).chain([(Space::Function, *function)]));
            }
        }
        let named = named.into_iter().filter_map(|(space, index)| self.item(space, index));
        let apart = self.instances.iter().filter(|instance| !instance.is_fused);
        let items = named.chain(apart.flat_map(|instance| instance.imports.iter().copied()));
        let is_fused =
            |item: &Item| matches!(item, Item::Defined { instance, .. } if self.instances[*instance].is_fused);
        itertools::Itertools::unique(items.filter(is_fused)).collect()
    }
}

/// Writes the new component. A core item gets its index when it is first needed.
struct Writer<'w, 'a> {
    wiring: &'w Wiring<'a>,
    component: wasm_encoder::Component,
    /// The core instance that exports each item, and under what name.
    sources: HashMap<Item, (u32, String)>,
    indexes: HashMap<Item, u32>,
    counts: [u32; 4],
    modules: u32,
    instances: u32,
}

/// Returns the number before.
fn count(counter: &mut u32) -> u32 {
    std::mem::replace(counter, *counter + 1)
}

impl<'w, 'a> Writer<'w, 'a> {
    fn new(wiring: &'w Wiring<'a>) -> Self {
        Self {
            wiring,
            component: wasm_encoder::Component::new(),
            sources: HashMap::new(),
            indexes: HashMap::new(),
            counts: [0; 4],
            modules: 0,
            instances: 0,
        }
    }

    fn write(mut self) -> Option<Vec<u8>> {
        for piece in &self.wiring.pieces {
            match piece {
                Piece::Section(section) => _ = self.component.section(section),
                Piece::Alias(alias) => self.alias(RoundtripReencoder.component_alias(alias.clone()).ok()?),
                Piece::Lift { function, type_index, options } => {
                    if self.modules == 0 {
                        self.write_instances()?;
                    }
                    let function = self.index_of(self.wiring.item(Space::Function, *function)?)?;
                    let options = self.options(options)?;
                    self.component.section(CanonicalFunctionSection::new().lift(function, *type_index, options));
                }
            }
        }
        (self.modules > 0).then(|| self.component.finish())
    }

    fn alias(&mut self, alias: Alias<'_>) {
        self.component.section(ComponentAliasSection::new().alias(alias));
    }

    fn write_instances(&mut self) -> Option<()> {
        let wanted = self.wiring.wanted();
        let merged = merge(&self.wiring.instances, &wanted, self.wiring.is_bare)?;
        let names: Vec<_> = (0..merged.imports.len()).map(|place| place.to_string()).collect();
        let fused = self.instantiate(&merged.bytes, names.iter().map(|name| ("", &**name)).zip(merged.imports))?;
        self.sources.extend(wanted.into_iter().enumerate().map(|(place, item)| (item, (fused, place.to_string()))));

        for Instance { module, imports, spaces, .. } in self.wiring.instances.iter().filter(|one| !one.is_fused) {
            let names = module.imports.iter().map(|import| (import.module, import.name));
            let instance = self.instantiate(module.bytes, names.zip(imports.iter().copied()))?;
            for export in &module.exports {
                let item = *spaces[Space::of(export.kind)? as usize].get(export.index as usize)?;
                self.sources.entry(item).or_insert_with(|| (instance, export.name.into()));
            }
        }
        Some(())
    }

    fn instantiate<'n>(
        &mut self,
        module: &[u8],
        imports: impl Iterator<Item = ((&'n str, &'n str), Item)>,
    ) -> Option<u32> {
        let mut by_module = std::collections::BTreeMap::<_, Vec<_>>::new();
        for ((from, name), item) in imports {
            by_module.entry(from).or_default().push((name, item.space().kind(), self.index_of(item)?));
        }
        let mut section = InstanceSection::new();
        let mut arguments = Vec::new();
        for (from, items) in by_module {
            section.export_items(items);
            arguments.push((from, ModuleArg::Instance(count(&mut self.instances))));
        }
        section.instantiate(count(&mut self.modules), arguments);
        self.component.section(&RawSection { id: ComponentSectionId::CoreModule.into(), data: module });
        self.component.section(&section);
        Some(count(&mut self.instances))
    }

    fn index_of(&mut self, item: Item) -> Option<u32> {
        if let Some(index) = self.indexes.get(&item) {
            return Some(*index);
        }
        match item {
            Item::Canonical(_) if self.wiring.is_bare => return None,
            Item::Canonical(place) => self.write_canonical(&self.wiring.canonical[place])?,
            Item::Defined { space, .. } => {
                let (instance, name) = self.sources.get(&item)?.clone();
                self.alias(Alias::CoreInstanceExport { instance, kind: space.kind(), name: &name });
            }
        }
        let index = count(&mut self.counts[item.space() as usize]);
        self.indexes.insert(item, index);
        Some(index)
    }

    fn write_canonical(&mut self, function: &CanonicalFunction) -> Option<()> {
        let mut section = CanonicalFunctionSection::new();
        match function {
            CanonicalFunction::Lower { func_index, options } => section.lower(*func_index, self.options(options)?),
            CanonicalFunction::ResourceDrop { resource } => section.resource_drop(*resource),
            _ => return None,
        };
        self.component.section(&section);
        Some(())
    }

    fn options(&mut self, options: &[CanonicalOption]) -> Option<Vec<wasm_encoder::CanonicalOption>> {
        use wasm_encoder::CanonicalOption as New;
        let mut renumbered = |space, index| self.index_of(self.wiring.item(space, index)?);
        let rewrite = |option: &CanonicalOption| match *option {
            CanonicalOption::UTF8 => Some(New::UTF8),
            CanonicalOption::UTF16 => Some(New::UTF16),
            CanonicalOption::CompactUTF16 => Some(New::CompactUTF16),
            CanonicalOption::Memory(index) => renumbered(Space::Memory, index).map(New::Memory),
            CanonicalOption::Realloc(index) => renumbered(Space::Function, index).map(New::Realloc),
            CanonicalOption::PostReturn(index) => renumbered(Space::Function, index).map(New::PostReturn),
            _ => None,
        };
        options.iter().map(rewrite).collect()
    }
}

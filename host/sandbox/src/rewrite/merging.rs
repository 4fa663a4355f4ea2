//! Writes the modules of several instances as one, in which what they imported from each other is its own.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Elements, Encode, EntityType, ExportSection,
    FuncType, FunctionSection, GlobalSection, GlobalType, ImportSection, Instruction, MemorySection, NameMap,
    NameSection, TableSection, TypeSection,
};
use wasmparser::{Element, ElementItems, ElementKind, FunctionBody, Operator, TypeRef};

use super::module::Space;
use super::tables::{FixedTables, sole_operator};
use super::wiring::{Instance, Item};

pub(super) struct Merged {
    /// It imports the functions `0`, `1` and so on of the module with no name, and exports what was wanted likewise.
    pub bytes: Vec<u8>,
    pub imports: Vec<Item>,
}

/// An index is out of its range, or names what a bare module does not have.
#[derive(Debug)]
struct Unknown;

type Outcome<T> = Result<T, Error<Unknown>>;

/// What instances may have in common.
#[derive(Default)]
struct Shared {
    /// The type of each global, and the instructions of its first value.
    globals: Vec<(GlobalType, Vec<u8>)>,
    written_globals: BTreeSet<u32>,
    /// Those that code takes references to.
    referred_functions: BTreeSet<u32>,
    /// Present in a bare module.
    fixed_tables: Option<FixedTables>,
}

/// The new indexes of one instance.
struct Renumbering<'s> {
    spaces: [Vec<u32>; 4],
    first_type: u32,
    first_element: u32,
    first_data: u32,
    shared: &'s mut Shared,
}

impl Renumbering<'_> {
    fn index(&self, space: Space, index: u32) -> Outcome<u32> {
        self.spaces[space as usize].get(index as usize).copied().ok_or(Error::UserError(Unknown))
    }

    /// A constant expression can read only imported globals, so their values take their places.
    fn constant(&mut self, expression: wasmparser::ConstExpr<'_>) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        for operator in expression.get_operators_reader() {
            match operator? {
                Operator::End => {}
                Operator::GlobalGet { global_index } => {
                    let global = self.shared.globals.get(self.index(Space::Global, global_index)? as usize);
                    let (_, value) = global.filter(|(_, value)| value.len() < 64).ok_or(Error::UserError(Unknown))?;
                    bytes.extend(value);
                }
                operator => self.instruction(operator)?.encode(&mut bytes),
            }
        }
        Ok(bytes)
    }

    fn instruction_in_body<'o>(&mut self, operator: Operator<'o>) -> Outcome<Instruction<'o>> {
        match operator {
            Operator::CallIndirect { type_index, table_index } if self.shared.fixed_tables.is_some() => {
                let (table, kind) = (self.index(Space::Table, table_index)?, self.type_index(type_index)?);
                let switch = self.shared.fixed_tables.as_mut().and_then(|tables| tables.switch(table, kind));
                switch.map(Instruction::Call).ok_or(Error::UserError(Unknown))
            }
            operator => self.instruction(operator),
        }
    }

    fn fill_fixed_table(&mut self, element: &Element<'_>) -> Option<()> {
        let ElementKind::Active { table_index, offset_expr } = &element.kind else { return Some(()) };
        let Operator::I32Const { value: offset } = sole_operator(offset_expr)? else { return None };
        let ElementItems::Functions(functions) = element.items.clone() else { return None };
        let renumbered = functions.into_iter().map(|function| self.index(Space::Function, function.ok()?).ok());
        let functions: Vec<_> = renumbered.collect::<Option<_>>()?;
        let table = self.index(Space::Table, table_index.unwrap_or(0)).ok()?;
        self.shared.fixed_tables.as_mut()?.fill(table, offset.try_into().ok()?, &functions)
    }

    fn refuse_if_bare(&self) -> Outcome<()> {
        if self.shared.fixed_tables.is_some() { Err(Error::UserError(Unknown)) } else { Ok(()) }
    }

    /// Most instructions have no index in them, and are copied.
    fn body(&mut self, module: &[u8], body: &FunctionBody<'_>) -> Outcome<wasm_encoder::Function> {
        let mut function = self.new_function_with_parsed_locals(body)?;
        let keeps_its_memory = self.spaces[Space::Memory as usize] == [0];
        let mut bytes = Vec::with_capacity(body.as_bytes().len() + 64);
        let mut reader = body.get_operators_reader()?;
        let mut copied = reader.original_position();
        while !reader.eof() {
            let (operator, start) = reader.read_with_offset()?;
            match module[start..] {
                // Control, locals and arithmetic; blocks without a type; loads and stores.
                [0x00 | 0x01 | 0x05 | 0x0b..=0x0f | 0x1a | 0x1b | 0x20..=0x22 | 0x41..=0xc4, ..] => continue,
                [0x02..=0x04, 0x40, ..] => continue,
                [0x28..=0x40, ..] if keeps_its_memory => continue,
                _ => {}
            }
            match operator {
                Operator::GlobalSet { global_index } => {
                    self.shared.written_globals.insert(self.index(Space::Global, global_index)?);
                }
                Operator::RefFunc { function_index } => {
                    self.shared.referred_functions.insert(self.index(Space::Function, function_index)?);
                }
                _ => {}
            }
            bytes.extend_from_slice(&module[copied..start]);
            self.instruction_in_body(operator)?.encode(&mut bytes);
            copied = reader.original_position();
        }
        bytes.extend_from_slice(&module[copied..reader.original_position()]);
        function.raw(bytes);
        Ok(function)
    }
}

impl Reencode for Renumbering<'_> {
    type Error = Unknown;

    fn function_index(&mut self, index: u32) -> Outcome<u32> {
        self.index(Space::Function, index)
    }

    fn table_index(&mut self, index: u32) -> Outcome<u32> {
        self.refuse_if_bare()?;
        self.index(Space::Table, index)
    }

    fn memory_index(&mut self, index: u32) -> Outcome<u32> {
        self.index(Space::Memory, index)
    }

    fn global_index(&mut self, index: u32) -> Outcome<u32> {
        self.index(Space::Global, index)
    }

    fn type_index(&mut self, index: u32) -> Outcome<u32> {
        Ok(self.first_type.saturating_add(index))
    }

    fn element_index(&mut self, index: u32) -> Outcome<u32> {
        self.refuse_if_bare()?;
        Ok(self.first_element.saturating_add(index))
    }

    fn data_index(&mut self, index: u32) -> Outcome<u32> {
        Ok(self.first_data.saturating_add(index))
    }

    fn const_expr(&mut self, expression: wasmparser::ConstExpr<'_>) -> Outcome<ConstExpr> {
        self.constant(expression).map(ConstExpr::raw)
    }
}

/// The index of every item in the new module.
#[derive(Default)]
struct Numbers {
    imports: Vec<Item>,
    of_imports: HashMap<Item, u32>,
    /// For each instance, where what it defines begins in each space.
    firsts: Vec<[u32; 4]>,
    functions: u32,
}

impl Numbers {
    fn new(instances: &[Instance<'_>]) -> Self {
        let fused = instances.iter().filter(|instance| instance.is_fused);
        let imported = fused.flat_map(|instance| &instance.imports).filter(|item| matches!(item, Item::Canonical(_)));
        let imports: Vec<Item> = itertools::Itertools::unique(imported.copied()).collect();
        let mut next = [imports.len() as u32, 0, 0, 0];
        let mut firsts = Vec::new();
        for instance in instances {
            firsts.push(next);
            for space in [Space::Function, Space::Table, Space::Memory, Space::Global] {
                next[space as usize] += if instance.is_fused { instance.module.count(space) } else { 0 };
            }
        }
        Self {
            of_imports: imports.iter().copied().zip(0..).collect(),
            imports,
            firsts,
            functions: next[Space::Function as usize],
        }
    }

    fn of(&self, item: Item) -> u32 {
        match item {
            Item::Canonical(_) => self.of_imports[&item],
            Item::Defined { instance, space, place } => self.firsts[instance][space as usize] + place,
        }
    }
}

#[derive(Default)]
struct Sections {
    types: Vec<FuncType>,
    /// The type of each imported function, by its index.
    import_types: HashMap<u32, u32>,
    /// The types of the functions that it defines.
    functions: Vec<u32>,
    tables: TableSection,
    memories: MemorySection,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
    names: std::collections::BTreeMap<u32, String>,
    shared: Shared,
}

impl Sections {
    fn add(&mut self, instance: &Instance<'_>, numbers: &Numbers) -> Outcome<()> {
        let module = &instance.module;
        let mut new = Renumbering {
            spaces: instance.spaces.each_ref().map(|items| items.iter().map(|item| numbers.of(*item)).collect()),
            first_type: self.types.len() as u32,
            first_element: self.elements.len(),
            first_data: self.data.len(),
            shared: &mut self.shared,
        };
        for kind in &module.types {
            self.types.push(new.func_type(kind.clone())?);
        }
        for (import, item) in module.imports.iter().zip(&instance.imports) {
            if let (TypeRef::Func(kind), Item::Canonical(_)) = (import.ty, item) {
                self.import_types.insert(numbers.of(*item), new.type_index(kind)?);
            }
        }
        for kind in &module.functions {
            self.functions.push(new.type_index(*kind)?);
        }
        for global in &module.globals {
            let global = (new.global_type(global.ty)?, new.constant(global.init_expr.clone())?);
            new.shared.globals.push(global);
        }
        if let Some(fixed) = &mut new.shared.fixed_tables {
            let added = module.tables.iter().try_for_each(|table| fixed.add(table));
            let filled = added.and_then(|()| module.elements.iter().try_for_each(|one| new.fill_fixed_table(one)));
            filled.ok_or(Error::UserError(Unknown))?;
        } else {
            module.tables.iter().try_for_each(|table| new.parse_table(&mut self.tables, table.clone()))?;
            module.elements.iter().try_for_each(|element| new.parse_element(&mut self.elements, element.clone()))?;
        }
        for memory in &module.memories {
            self.memories.memory(new.memory_type(*memory)?);
        }
        module.data.iter().try_for_each(|data| new.parse_data(&mut self.data, data.clone()))?;
        for body in &module.bodies {
            self.code.function(&new.body(module.bytes, body)?);
        }
        let imported = new.spaces[Space::Function as usize].len() - module.functions.len();
        for naming in module.names.iter().filter(|naming| naming.index as usize >= imported) {
            self.names.extend(new.function_index(naming.index).ok().zip(Some(naming.name.into())));
        }
        Ok(())
    }

    /// In a bare module, these take the numbers of the imports.
    fn add_traps(&mut self, count: usize) {
        let mut trap = wasm_encoder::Function::new([]);
        trap.instructions().unreachable().end();
        (0..count).for_each(|_| _ = self.code.function(&trap));
    }

    fn finish(mut self, numbers: &Numbers, wanted: &[Item]) -> Option<Vec<u8>> {
        let import_types = (0..numbers.imports.len() as u32).map(|index| self.import_types[&index]);
        let mut imports = ImportSection::new();
        if let Some(fixed) = &self.shared.fixed_tables {
            self.functions.splice(..0, import_types);
            for (kind, code) in fixed.switches(&self.types, &self.functions)? {
                self.functions.push(self.types.len() as u32);
                self.types.push(kind);
                self.code.function(&code);
            }
        } else {
            for (index, kind) in import_types.enumerate() {
                imports.import("", &index.to_string(), EntityType::Function(kind));
            }
        }
        let mut types = TypeSection::new();
        self.types.iter().for_each(|kind| types.ty().func_type(kind));
        let mut functions = FunctionSection::new();
        self.functions.iter().for_each(|kind| _ = functions.function(*kind));
        let mut exports = ExportSection::new();
        for (place, item) in wanted.iter().enumerate() {
            let Item::Defined { space, .. } = item else { continue };
            exports.export(&place.to_string(), space.kind(), numbers.of(*item));
            self.shared.written_globals.extend((*space == Space::Global).then(|| numbers.of(*item)));
        }
        // Dynamic linking has a variable for each address. As constants, they cost no load.
        let mut globals = GlobalSection::new();
        for ((kind, value), index) in self.shared.globals.into_iter().zip(0..) {
            let mutable = kind.mutable && self.shared.written_globals.contains(&index);
            globals.global(GlobalType { mutable, ..kind }, &ConstExpr::raw(value));
        }
        if !self.shared.referred_functions.is_empty() {
            self.elements.declared(Elements::Functions(Cow::from_iter(self.shared.referred_functions)));
        }
        let mut function_names = NameMap::new();
        self.names.iter().for_each(|(index, name)| function_names.append(*index, name));
        let mut names = NameSection::new();
        names.functions(&function_names);

        let mut module = wasm_encoder::Module::new();
        module.section(&types).section(&imports).section(&functions).section(&self.tables);
        module.section(&self.memories).section(&globals).section(&exports).section(&self.elements);
        module.section(&DataCountSection { count: self.data.len() }).section(&self.code).section(&self.data);
        module.section(&names);
        Some(module.finish())
    }
}

/// Merges those of `instances` that are to be fused.
pub(super) fn merge(instances: &[Instance<'_>], wanted: &[Item], is_bare: bool) -> Option<Merged> {
    let numbers = Numbers::new(instances);
    let mut sections = Sections::default();
    if is_bare {
        if wanted.iter().any(|item| matches!(item, Item::Defined { space: Space::Table, .. })) {
            return None;
        }
        sections.add_traps(numbers.imports.len());
        sections.shared.fixed_tables = Some(FixedTables::new(numbers.functions));
    }
    for instance in instances.iter().filter(|instance| instance.is_fused) {
        sections.add(instance, &numbers).ok()?;
    }
    let bytes = sections.finish(&numbers, wanted)?;
    Some(Merged { bytes, imports: if is_bare { Vec::new() } else { numbers.imports } })
}

//! The sections of one core module.

use wasmparser::{
    Data, Element, ElementKind, Export, ExternalKind, FuncType, FunctionBody, Global, Import, KnownCustom, MemoryType,
    Name, Naming, Parser, Payload, Table, TypeRef,
};

/// The index spaces that modules share things in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Function,
    Table,
    Memory,
    Global,
}

impl Space {
    pub fn of(kind: ExternalKind) -> Option<Self> {
        match kind {
            ExternalKind::Func => Some(Self::Function),
            ExternalKind::Table => Some(Self::Table),
            ExternalKind::Memory => Some(Self::Memory),
            ExternalKind::Global => Some(Self::Global),
            _ => None,
        }
    }

    pub fn of_import(import: &Import<'_>) -> Option<Self> {
        match import.ty {
            TypeRef::Func(_) => Some(Self::Function),
            TypeRef::Table(_) => Some(Self::Table),
            TypeRef::Memory(_) => Some(Self::Memory),
            TypeRef::Global(_) => Some(Self::Global),
            _ => None,
        }
    }

    pub fn kind(self) -> wasm_encoder::ExportKind {
        use wasm_encoder::ExportKind::{Func, Global, Memory, Table};
        [Func, Table, Memory, Global][self as usize]
    }
}

#[derive(Default)]
pub(super) struct Module<'a> {
    pub bytes: &'a [u8],
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// The types of the functions that it defines.
    pub functions: Vec<u32>,
    pub tables: Vec<Table<'a>>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub elements: Vec<Element<'a>>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub data: Vec<Data<'a>>,
    pub names: Vec<Naming<'a>>,
    pub has_start: bool,
}

fn all<T, E>(items: impl IntoIterator<Item = Result<T, E>>) -> Option<Vec<T>> {
    items.into_iter().map(Result::ok).collect()
}

impl<'a> Module<'a> {
    /// Nothing if it has what cannot be merged.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut module = Self { bytes, ..Self::default() };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload.ok()? {
                Payload::TypeSection(types) => module.types = all(types.into_iter_err_on_gc_types())?,
                Payload::ImportSection(imports) => module.imports = all(imports.into_imports())?,
                Payload::FunctionSection(functions) => module.functions = all(functions)?,
                Payload::TableSection(tables) => module.tables = all(tables)?,
                Payload::MemorySection(memories) => module.memories = all(memories)?,
                Payload::GlobalSection(globals) => module.globals = all(globals)?,
                Payload::ExportSection(exports) => module.exports = all(exports)?,
                Payload::ElementSection(elements) => module.elements = all(elements)?,
                Payload::DataSection(data) => module.data = all(data)?,
                Payload::CodeSectionEntry(body) => module.bodies.push(body),
                Payload::StartSection { .. } => module.has_start = true,
                Payload::CustomSection(section) => module.read_names(section.as_known()),
                Payload::Version { .. }
                | Payload::DataCountSection { .. }
                | Payload::CodeSectionStart { .. }
                | Payload::End(_) => {}
                _ => return None,
            }
        }
        Some(module)
    }

    fn read_names(&mut self, section: KnownCustom<'a>) {
        let KnownCustom::Name(names) = section else { return };
        for names in names.map_while(Result::ok) {
            if let Name::Function(functions) = names {
                self.names = all(functions).unwrap_or_default();
            }
        }
    }

    /// How many it defines.
    pub fn count(&self, space: Space) -> u32 {
        [self.functions.len(), self.tables.len(), self.memories.len(), self.globals.len()][space as usize] as u32
    }

    /// The tables that its instantiation writes to.
    pub fn filled_tables(&self) -> impl Iterator<Item = u32> {
        self.elements.iter().filter_map(|element| match element.kind {
            ElementKind::Active { table_index, .. } => Some(table_index.unwrap_or(0)),
            _ => None,
        })
    }
}

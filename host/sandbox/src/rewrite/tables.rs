//! Turns tables that never change into code, so that a sandbox has none to allocate, fill and reset.
//!
//! An indirect call becomes a call of a *switch*: a function that goes by the index to one of that type, or else traps.

use std::collections::HashMap;

use itertools::Itertools;
use wasm_encoder::{BlockType, FuncType, Function, ValType};
use wasmparser::{ConstExpr, Operator, Table, TableInit};

/// In all tables, and in all switches.
const MOST_ENTRIES: usize = 100_000;

pub(super) struct FixedTables {
    /// The function of each entry.
    tables: Vec<Vec<Option<u32>>>,
    entries: usize,
    /// The function of the switch for each table and type.
    switches: HashMap<(u32, u32), u32>,
    first_switch: u32,
}

/// The only instruction of an expression.
pub(super) fn sole_operator<'a>(expression: &ConstExpr<'a>) -> Option<Operator<'a>> {
    let (operator, _end) = expression.get_operators_reader().into_iter().collect_tuple()?;
    operator.ok()
}

impl FixedTables {
    pub fn new(first_switch: u32) -> Self {
        Self { tables: Vec::new(), entries: 0, switches: HashMap::new(), first_switch }
    }

    fn count_entries(&mut self, more: usize) -> Option<()> {
        self.entries = self.entries.checked_add(more).filter(|entries| *entries <= MOST_ENTRIES)?;
        Some(())
    }

    pub fn add(&mut self, table: &Table<'_>) -> Option<()> {
        let size = usize::try_from(table.ty.initial).ok().filter(|_| matches!(table.init, TableInit::RefNull))?;
        self.count_entries(size)?;
        self.tables.push(vec![None; size]);
        Some(())
    }

    pub fn fill(&mut self, table: u32, offset: usize, functions: &[u32]) -> Option<()> {
        let entries = self.tables.get_mut(table as usize)?.get_mut(offset..)?.get_mut(..functions.len())?;
        entries.iter_mut().zip(functions).for_each(|(entry, function)| *entry = Some(*function));
        Some(())
    }

    /// It takes the arguments of that type, and then the index.
    pub fn switch(&mut self, table: u32, type_index: u32) -> Option<u32> {
        if let Some(known) = self.switches.get(&(table, type_index)) {
            return Some(*known);
        }
        self.count_entries(self.tables.get(table as usize)?.len())?;
        let function = self.first_switch + self.switches.len() as u32;
        self.switches.insert((table, type_index), function);
        Some(function)
    }

    /// The type and code of each switch, in order. `functions` has the type of each other function.
    pub fn switches(&self, types: &[FuncType], functions: &[u32]) -> Option<Vec<(FuncType, Function)>> {
        let type_of = |function: u32| types.get(*functions.get(function as usize)? as usize);
        let switch = |(&(table, type_index), _): (&(u32, u32), _)| {
            let wanted = types.get(type_index as usize)?;
            let entries = self.tables[table as usize].iter();
            let targets: Vec<_> = entries.map(|entry| entry.filter(|found| type_of(*found) == Some(wanted))).collect();
            let parameters = wanted.params().iter().copied().chain([ValType::I32]);
            let kind = FuncType::new(parameters, wanted.results().iter().copied());
            Some((kind, code_of_switch(wanted.params().len() as u32, &targets)))
        };
        self.switches.iter().sorted_by_key(|(_, function)| **function).map(switch).collect()
    }
}

/// Each target follows the end of one block, and the trap that of the outermost.
fn code_of_switch(arguments: u32, targets: &[Option<u32>]) -> Function {
    let trap = targets.iter().flatten().count() as u32;
    let mut blocks = 0..;
    let labels: Vec<_> = targets.iter().map(|target| target.and_then(|_| blocks.next()).unwrap_or(trap)).collect();

    let mut function = Function::new([]);
    let mut code = function.instructions();
    for _ in 0..=trap {
        code.block(BlockType::Empty);
    }
    code.local_get(arguments).br_table(labels, trap).end();
    for target in targets.iter().flatten() {
        for argument in 0..arguments {
            code.local_get(argument);
        }
        code.call(*target).return_().end();
    }
    code.unreachable().end();
    function
}

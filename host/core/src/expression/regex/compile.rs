//! From a tree to instructions. Counted repetitions and calls of groups are written out.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::class::{self, Class};
use super::tree::{Anchor, Look, Node, Quantifier, Reference, Tree};
use super::{Checked, Refusal};
use crate::expression::meter;

const MOST_INSTRUCTIONS: usize = 300_000;
/// Nodes within each other, also through calls.
const DEPTH: usize = 256;
/// The register of the match's start. Those of the groups follow, a start and an end for each.
pub const MATCH_START: usize = 0;

pub struct Regex {
    pub instructions: Vec<Instruction>,
    pub names: Vec<Option<String>>,
    pub registers: usize,
    /// How many splits may remember where they failed.
    pub memos: usize,
}

pub enum Instruction {
    Char(char),
    /// Text with its case folded.
    Folded(Box<[char]>),
    Class(Rc<Class>),
    Anchor(Anchor),
    /// Goes back so many characters.
    Back(usize),
    /// The groups of one name are tried from the last.
    BackReference {
        groups: Box<[usize]>,
        ignores_case: bool,
    },
    HasMatched(Box<[usize]>),
    Split(Split),
    Jump(usize),
    /// Notes the position in a register.
    Save(usize),
    Clear(usize),
    /// Returns to the position in a register.
    Restore(usize),
    /// Leaves a loop whose round began at the position in `register` and has not moved.
    LeaveIfStill {
        register: usize,
        exit: usize,
    },
    /// Notes the number of open choices in a register.
    Mark(usize),
    /// Gives up the choices since that mark.
    Cut(usize),
    Fail,
    Match,
}

#[derive(Clone, Copy)]
pub struct Split {
    pub first: usize,
    pub second: usize,
    /// Its number, if what follows depends only on the position.
    pub memo: Option<u32>,
    /// The register of the nearest loop around it whose rounds can be empty. While one is, the memo does not hold.
    pub round_start: Option<u32>,
}

pub fn group_registers(group: usize) -> (usize, usize) {
    (1 + 2 * group, 2 + 2 * group)
}

/// Where a node stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    round_start: Option<u32>,
    /// Choices here can be given up before they have failed.
    is_atomic: bool,
}

struct Compiler<'t> {
    tree: &'t Tree,
    regex: Regex,
    /// Whether matching depends on more than the instruction and the position.
    has_history: bool,
    open_groups: Vec<usize>,
    /// The groups in rounds that can be empty, and those that a back-reference reads.
    in_empty_rounds: BTreeSet<usize>,
    read_back: BTreeSet<usize>,
}

pub fn compile(tree: Tree) -> Checked<Regex> {
    let names = tree.groups.iter().map(|(name, _)| name.clone()).collect();
    let (registers, _) = group_registers(tree.groups.len());
    let regex = Regex { instructions: Vec::new(), names, registers, memos: 0 };
    let mut compiler = Compiler {
        tree: &tree,
        regex,
        has_history: false,
        open_groups: Vec::new(),
        in_empty_rounds: BTreeSet::new(),
        read_back: BTreeSet::new(),
    };
    compiler.node(&tree.root, Place::default())?;
    compiler.push(Instruction::Match)?;
    // Oniguruma repeats an empty round for as long as it changes such a group.
    if !compiler.in_empty_rounds.is_disjoint(&compiler.read_back) {
        return Err(Refusal::Unsupported("a back-reference to a group whose repetition can be empty"));
    }
    if compiler.has_history {
        compiler.regex.memos = 0;
    }
    Ok(compiler.regex)
}

impl Compiler<'_> {
    fn here(&self) -> usize {
        self.regex.instructions.len()
    }

    fn push(&mut self, instruction: Instruction) -> Checked<()> {
        if self.here() == MOST_INSTRUCTIONS {
            return Err(Refusal::Invalid("it is too large once its quantifiers are written out"));
        }
        meter::allocate(size_of::<Instruction>())?;
        self.regex.instructions.push(instruction);
        Ok(())
    }

    /// Leaves room for an instruction whose target is not known yet.
    fn reserve(&mut self) -> Checked<usize> {
        self.push(Instruction::Fail)?;
        Ok(self.here() - 1)
    }

    fn register(&mut self) -> usize {
        self.regex.registers += 1;
        self.regex.registers - 1
    }

    /// Makes the reserved instruction a choice between what follows it and what comes next from here.
    fn split_at(&mut self, at: usize, prefers_following: bool, place: Place) {
        let (first, second) = if prefers_following { (at + 1, self.here()) } else { (self.here(), at + 1) };
        let memo = (!place.is_atomic).then_some(self.regex.memos as u32);
        self.regex.memos += usize::from(memo.is_some());
        self.regex.instructions[at] = Instruction::Split(Split { first, second, memo, round_start: place.round_start });
    }

    fn jump_at(&mut self, at: usize) {
        self.regex.instructions[at] = Instruction::Jump(self.here());
    }

    fn node(&mut self, node: &Node, mut place: Place) -> Checked<()> {
        meter::spend(1)?;
        place.depth += 1;
        if place.depth > DEPTH {
            return Err(Refusal::Invalid("it nests too deeply"));
        }
        match node {
            Node::Char(character) => self.push(Instruction::Char(*character)),
            Node::Caseless(text) => {
                meter::allocate(32 * text.len())?;
                self.push(Instruction::Folded(text.chars().flat_map(class::fold).collect()))
            }
            Node::Class(class) => self.push(Instruction::Class(class.clone())),
            Node::Anchor(anchor) => {
                self.has_history |= *anchor == Anchor::SearchStart;
                self.push(Instruction::Anchor(*anchor))
            }
            Node::Keep => self.push(Instruction::Save(MATCH_START)),
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.node(node, place)),
            Node::Alternatives(branches) => self.alternatives(branches, place),
            Node::Repeat(body, quantifier) => self.repeat(body, *quantifier, place),
            Node::Group(group) => self.group(*group, place),
            Node::Atomic(body) => self.atomic(place, |compiler, inside| compiler.node(body, inside)),
            Node::Look(look, body) => self.look(*look, body, place),
            Node::Conditional(parts) => self.conditional(parts, place),
            Node::Call(reference) => self.call(reference, place),
            Node::BackReference { group, ignores_case } => {
                self.has_history = true;
                let groups = self.resolve(group)?;
                self.read_back.extend(&groups);
                self.push(Instruction::BackReference { groups, ignores_case: *ignores_case })
            }
            Node::HasMatched(group) => {
                self.has_history = true;
                self.push(Instruction::HasMatched(self.resolve(group)?))
            }
        }
    }

    fn resolve(&self, reference: &Reference) -> Checked<Box<[usize]>> {
        let name_bytes = if let Reference::Name(name) = reference { name.len() } else { 0 };
        meter::allocate(self.tree.groups.len() * (8 + name_bytes))?;
        let is_meant = |group: &usize| match reference {
            Reference::Number(number) => group + 1 == *number,
            Reference::Name(name) => self.tree.groups[*group].0.as_ref() == Some(name),
        };
        let groups: Box<[usize]> = (0..self.tree.groups.len()).rev().filter(is_meant).collect();
        if groups.is_empty() { Err(Refusal::Invalid("it refers to a group that it lacks")) } else { Ok(groups) }
    }

    fn call(&mut self, reference: &Reference, place: Place) -> Checked<()> {
        const RECURSION: Refusal = Refusal::Unsupported("recursion");
        if let Reference::Number(0) = reference {
            return Err(RECURSION);
        }
        match *self.resolve(reference)? {
            [group] if self.open_groups.contains(&group) => Err(RECURSION),
            [group] => self.group(group, place),
            _ => Err(Refusal::Invalid("it calls a name that several groups have")),
        }
    }

    fn group(&mut self, group: usize, place: Place) -> Checked<()> {
        let (start, end) = group_registers(group);
        if place.round_start.is_some() {
            self.in_empty_rounds.insert(group);
        }
        self.push(Instruction::Save(start))?;
        self.push(Instruction::Clear(end))?;
        self.open_groups.push(group);
        self.node(&self.tree.groups[group].1, place)?;
        self.open_groups.pop();
        self.push(Instruction::Save(end))
    }

    fn alternatives(&mut self, branches: &[Node], place: Place) -> Checked<()> {
        let Some((last, earlier)) = branches.split_last() else { return Ok(()) };
        let mut exits = Vec::new();
        for branch in earlier {
            let split = self.reserve()?;
            self.node(branch, place)?;
            exits.push(self.reserve()?);
            self.split_at(split, true, place);
        }
        self.node(last, place)?;
        exits.into_iter().for_each(|exit| self.jump_at(exit));
        Ok(())
    }

    fn repeat(&mut self, body: &Node, Quantifier { min, max, is_greedy }: Quantifier, place: Place) -> Checked<()> {
        let can_be_empty = max != Some(1) && self.tree.can_be_empty(body)?;
        let round_start = can_be_empty.then(|| self.register());
        let inside = Place { round_start: round_start.map(|register| register as u32).or(place.round_start), ..place };
        let mut splits = Vec::new();
        let mut checks = Vec::new();
        for round in 0..max.unwrap_or(min + 1) {
            if round >= min {
                splits.push(self.reserve()?);
            }
            // An empty round ends the repetition even before its minimum, except the first of a `+`.
            let is_first_of_plus = (round, min, max) == (0, 1, None);
            match round_start.filter(|_| !is_first_of_plus) {
                Some(register) => {
                    self.push(Instruction::Save(register))?;
                    self.node(body, inside)?;
                    checks.push((self.reserve()?, register));
                }
                None => self.node(body, place)?,
            }
        }
        if max.is_none() {
            self.push(Instruction::Jump(splits[0]))?;
        }
        for (check, register) in checks {
            self.regex.instructions[check] = Instruction::LeaveIfStill { register, exit: self.here() };
        }
        splits.into_iter().for_each(|split| self.split_at(split, is_greedy, place));
        Ok(())
    }

    /// Once `body` has matched, its other ways to match are given up.
    fn atomic(&mut self, place: Place, body: impl FnOnce(&mut Self, Place) -> Checked<()>) -> Checked<()> {
        let mark = self.register();
        self.push(Instruction::Mark(mark))?;
        body(self, Place { is_atomic: true, ..place })?;
        self.push(Instruction::Cut(mark))
    }

    /// Goes on after a `condition` that matches, with no way back. Gives the split to where it fails.
    fn test(&mut self, place: Place, condition: impl FnOnce(&mut Self, Place) -> Checked<()>) -> Checked<usize> {
        let mut split = 0;
        self.atomic(place, |compiler, inside| {
            split = compiler.reserve()?;
            condition(compiler, inside)
        })?;
        Ok(split)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Node; 3], place: Place) -> Checked<()> {
        let split = self.test(place, |compiler, inside| compiler.node(condition, inside))?;
        self.node(then, place)?;
        let exit = self.reserve()?;
        self.split_at(split, true, Place { is_atomic: true, ..place });
        self.node(otherwise, place)?;
        self.jump_at(exit);
        Ok(())
    }

    fn look(&mut self, look: Look, body: &Node, place: Place) -> Checked<()> {
        let peek = |compiler: &mut Self, inside| {
            if look.is_behind {
                let length = compiler.tree.fixed_length(body)?;
                compiler
                    .push(Instruction::Back(length.ok_or(Refusal::Invalid("a look-behind has no fixed length"))?))?;
            }
            compiler.node(body, inside)
        };
        if look.is_negative {
            let split = self.test(place, peek)?;
            self.push(Instruction::Fail)?;
            self.split_at(split, true, Place { is_atomic: true, ..place });
            return Ok(());
        }
        let position = self.register();
        self.push(Instruction::Save(position))?;
        self.atomic(place, peek)?;
        self.push(Instruction::Restore(position))
    }
}

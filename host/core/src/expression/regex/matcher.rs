//! Runs the instructions by backtracking, and pays for each.
//!
//! Once a search has backtracked a lot, it notes where each split has been, and does not try that again. Patterns
//! without back-references, look-around or atomic groups then take time in proportion to the text.

use std::ops::Range;
use std::rc::Rc;

use super::class::{self, WORD};
use super::compile::{Instruction, MATCH_START, Regex, Split, group_registers};
use super::tree::Anchor;
use super::{Flags, Match};
use crate::expression::meter::{self, Metered};

const INSTRUCTIONS_PER_UNIT: usize = 4;
const MEMO_BYTES: usize = 32 << 20;
/// Positions fit in 32 bits, since the length of the text is bounded.
const UNSET: u32 = u32::MAX;

/// A way that is still to be tried.
struct Choice {
    instruction: u32,
    position: u32,
    /// How many changes of registers there were before it.
    changes: u32,
}

pub struct Matcher<'t> {
    pub regex: Rc<Regex>,
    text: &'t str,
    flags: Flags,
    search_start: usize,
    registers: Vec<u32>,
    /// Each register that was set, and what it held before.
    changes: Vec<(u32, u32)>,
    choices: Vec<Choice>,
    /// One bit for each position and split.
    visited: Vec<u64>,
    backtracks: usize,
    unpaid_instructions: usize,
}

impl<'t> Matcher<'t> {
    pub fn new(regex: Rc<Regex>, text: &'t str, flags: Flags) -> Metered<Self> {
        meter::allocate(64 + regex.registers * size_of::<u32>())?;
        Ok(Self {
            registers: vec![UNSET; regex.registers],
            regex,
            text,
            flags,
            search_start: 0,
            changes: Vec::new(),
            choices: Vec::new(),
            visited: Vec::new(),
            backtracks: 0,
            unpaid_instructions: 0,
        })
    }

    /// The leftmost match that starts at `from` or later.
    pub fn find(&mut self, from: usize) -> Metered<Option<Match>> {
        if from > self.text.len() {
            return Ok(None);
        }
        let regex = self.regex.clone();
        let is_anchored = matches!(regex.instructions[0], Instruction::Anchor(Anchor::TextStart));
        self.search_start = from;
        self.forget_visits(from)?;
        let mut best = None;
        let mut start = from;
        loop {
            self.attempt(&regex.instructions, start, &mut best)?;
            let is_done = is_anchored || (best.is_some() && !self.flags.wants_longest);
            match self.character_at(start) {
                Some((_, after)) if !is_done => start = after,
                _ => return Ok(best.map(|(_, found)| found)),
            }
        }
    }

    /// Tries to match at `start`. A match that beats `best` replaces it, with the length that it ran over.
    fn attempt(&mut self, instructions: &[Instruction], start: usize, best: &mut Option<(usize, Match)>) -> Metered {
        self.choices.clear();
        self.undo_changes(0);
        self.registers[MATCH_START] = start as u32;
        let (mut next, mut position) = (0, start);
        loop {
            self.pay(1)?;
            let instruction = &instructions[next];
            next += 1;
            let moved = match instruction {
                Instruction::Match if self.flags.skips_empty && position == start => None,
                Instruction::Match => {
                    let length = position.saturating_sub(start);
                    if best.as_ref().is_none_or(|(longest, _)| length > *longest) {
                        *best = Some((length, self.found(position)?));
                    }
                    if !self.flags.wants_longest {
                        return Ok(());
                    }
                    None
                }
                _ => self.step(instruction, position, &mut next)?,
            };
            if let Some(moved) = moved {
                position = moved;
                continue;
            }
            let Some(choice) = self.backtrack()? else { return Ok(()) };
            next = choice.instruction as usize;
            position = choice.position as usize;
        }
    }

    /// The position after an instruction, unless it fails.
    #[inline]
    fn step(&mut self, instruction: &Instruction, position: usize, next: &mut usize) -> Metered<Option<usize>> {
        let consume = |fits: &dyn Fn(char) -> bool| self.character_at(position).filter(|(found, _)| fits(*found));
        match instruction {
            Instruction::Char(wanted) => return Ok(consume(&|found| found == *wanted).map(|(_, after)| after)),
            Instruction::Class(class) => return Ok(consume(&|found| class.contains(found)).map(|(_, after)| after)),
            Instruction::Folded(wanted) => return self.consume_folded(wanted.iter().copied(), position),
            Instruction::Anchor(anchor) => return Ok(self.holds(*anchor, position).then_some(position)),
            Instruction::Back(count) => return self.go_back(*count, position),
            Instruction::BackReference { groups, ignores_case } => {
                return self.consume_group(groups, *ignores_case, position);
            }
            Instruction::HasMatched(groups) => {
                self.pay(groups.len())?;
                return Ok(groups.iter().any(|group| self.group(*group).is_some()).then_some(position));
            }
            Instruction::Restore(register) => return Ok(Some(self.registers[*register] as usize)),
            Instruction::Fail | Instruction::Match => return Ok(None),
            Instruction::Split(split) if self.has_failed_before(split, position) => return Ok(None),
            Instruction::Split(split) => {
                let changes = self.changes.len() as u32;
                push_paid(
                    &mut self.choices,
                    Choice { instruction: split.second as u32, position: position as u32, changes },
                )?;
                *next = split.first;
            }
            Instruction::Jump(target) => *next = *target,
            Instruction::Save(register) => self.set(*register, position as u32)?,
            Instruction::Clear(register) => self.set(*register, UNSET)?,
            Instruction::LeaveIfStill { register, exit } if self.registers[*register] == position as u32 => {
                *next = *exit
            }
            Instruction::LeaveIfStill { .. } => {}
            Instruction::Mark(register) => self.set(*register, self.choices.len() as u32)?,
            Instruction::Cut(register) => self.choices.truncate(self.registers[*register] as usize),
        }
        Ok(Some(position))
    }

    #[inline]
    fn pay(&mut self, instructions: usize) -> Metered {
        self.unpaid_instructions += instructions;
        if self.unpaid_instructions >= 8 * INSTRUCTIONS_PER_UNIT {
            meter::spend(std::mem::take(&mut self.unpaid_instructions) / INSTRUCTIONS_PER_UNIT)?;
        }
        Ok(())
    }

    fn set(&mut self, register: usize, value: u32) -> Metered {
        let before = std::mem::replace(&mut self.registers[register], value);
        push_paid(&mut self.changes, (register as u32, before))
    }

    fn undo_changes(&mut self, kept: usize) {
        while self.changes.len() > kept
            && let Some((register, before)) = self.changes.pop()
        {
            self.registers[register as usize] = before;
        }
    }

    fn backtrack(&mut self) -> Metered<Option<Choice>> {
        let Some(choice) = self.choices.pop() else { return Ok(None) };
        self.undo_changes(choice.changes as usize);
        self.backtracks += 1;
        if self.backtracks == 256 + self.text.len() {
            self.begin_to_note_visits()?;
        }
        Ok(Some(choice))
    }

    #[cold]
    fn begin_to_note_visits(&mut self) -> Metered {
        let words = self.regex.memos.saturating_mul(self.text.len() + 1).div_ceil(64);
        if words <= MEMO_BYTES / size_of::<u64>() {
            meter::allocate(words * size_of::<u64>())?;
            self.visited = vec![0; words];
        }
        Ok(())
    }

    #[inline]
    fn has_failed_before(&mut self, split: &Split, position: usize) -> bool {
        let Some(memo) = split.memo.filter(|_| !self.visited.is_empty()) else { return false };
        if split.round_start.is_some_and(|register| self.registers[register as usize] == position as u32) {
            return false;
        }
        let bit = position * self.regex.memos + memo as usize;
        let word = &mut self.visited[bit / 64];
        let was_visited = *word >> (bit % 64) & 1 == 1;
        *word |= 1 << (bit % 64);
        was_visited
    }

    /// The visits on the way to the previous match did not fail. The last of them are where this search starts.
    fn forget_visits(&mut self, from: usize) -> Metered {
        if self.visited.is_empty() {
            return Ok(());
        }
        let until = if self.flags.wants_longest { self.text.len() } else { from };
        let words = from * self.regex.memos / 64..((until + 1) * self.regex.memos).div_ceil(64);
        meter::spend_bytes(words.len())?;
        self.visited[words].fill(0);
        Ok(())
    }

    fn group(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = group_registers(group);
        let (start, end) = (self.registers[start], self.registers[end]);
        (end != UNSET && start <= end).then_some(start as usize..end as usize)
    }

    fn found(&self, end: usize) -> Metered<Match> {
        let count = self.regex.names.len();
        meter::allocate_items(count)?;
        let start = end.min(self.registers[MATCH_START] as usize);
        Ok(Match { span: start..end, groups: (0..count).map(|group| self.group(group)).collect() })
    }

    /// A character and the position after it. Where a search starts within one, each byte counts as one of Latin-1.
    #[inline]
    fn character_at(&self, position: usize) -> Option<(char, usize)> {
        let byte = *self.text.as_bytes().get(position)?;
        if byte < 0xC0 {
            return Some((byte.into(), position + 1));
        }
        let character = self.text[position..].chars().next()?;
        Some((character, position + character.len_utf8()))
    }

    fn position_before(&self, position: usize) -> Option<usize> {
        Some(self.text.floor_char_boundary(position.checked_sub(1)?))
    }

    fn go_back(&mut self, count: usize, position: usize) -> Metered<Option<usize>> {
        self.pay(count.min(position))?;
        Ok((0..count).try_fold(position, |position, _| self.position_before(position)))
    }

    fn holds(&self, anchor: Anchor, position: usize) -> bool {
        let (before, after) = self.text.as_bytes().split_at(position);
        let is_word =
            |at: Option<usize>| at.and_then(|at| self.character_at(at)).is_some_and(|(found, _)| WORD.contains(found));
        let is_boundary = || is_word(self.position_before(position)) != is_word(Some(position));
        match anchor {
            Anchor::TextStart => before.is_empty(),
            Anchor::TextEnd => after.is_empty(),
            Anchor::LastLineEnd => matches!(after, [] | [b'\n']),
            Anchor::LineStart => before.is_empty() || (before.ends_with(b"\n") && !after.is_empty()),
            Anchor::LineEnd => matches!(after, [] | [b'\n', ..]),
            Anchor::SearchStart => position == self.search_start,
            Anchor::WordBoundary => is_boundary(),
            Anchor::NoWordBoundary => !is_boundary(),
        }
    }

    fn consume_folded(&mut self, wanted: impl Iterator<Item = char>, mut position: usize) -> Metered<Option<usize>> {
        let mut wanted = wanted.peekable();
        while wanted.peek().is_some() {
            let Some((found, after)) = self.character_at(position) else { return Ok(None) };
            let fits = if found.is_ascii() {
                self.pay(1)?;
                wanted.next() == Some(found.to_ascii_lowercase())
            } else {
                self.pay(8)?;
                class::fold(found).all(|folded| wanted.next() == Some(folded))
            };
            if !fits {
                return Ok(None);
            }
            position = after;
        }
        Ok(Some(position))
    }

    fn consume_group(&mut self, groups: &[usize], ignores_case: bool, position: usize) -> Metered<Option<usize>> {
        let text = self.text;
        for group in groups {
            let wanted = self.group(*group).and_then(|span| text.get(span));
            self.pay(1 + wanted.map_or(0, str::len) / 16)?;
            let after = match wanted {
                Some(wanted) if ignores_case => self.consume_folded(wanted.chars().flat_map(class::fold), position)?,
                Some(wanted) if text.as_bytes()[position..].starts_with(wanted.as_bytes()) => {
                    Some(position + wanted.len())
                }
                _ => None,
            };
            if after.is_some() {
                return Ok(after);
            }
        }
        Ok(None)
    }
}

/// Pays for the memory of a stack as it grows.
#[inline]
fn push_paid<T>(stack: &mut Vec<T>, entry: T) -> Metered {
    if stack.len() == stack.capacity() {
        let more = 16 + stack.len() / 4;
        meter::allocate(more * size_of::<T>())?;
        stack.reserve_exact(more);
    }
    stack.push(entry);
    Ok(())
}

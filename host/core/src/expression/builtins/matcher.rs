//! Runs a compiled regular expression, and pays for each step.
//!
//! The engines of `regex-automata` cannot be interrupted, and the cost of a search is not known beforehand: it lies
//! between the length of the text and that times the size of the pattern. So this walks its automaton instead, with
//! all alternatives in step.

use std::ops::Range;
use std::rc::Rc;

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

use crate::expression::meter::{self, Metered};

/// One way to match the text so far.
#[derive(Clone)]
struct Attempt {
    state: StateID,
    start: usize,
    /// The start and end of each group.
    slots: Rc<Vec<Option<usize>>>,
}

/// Where a pattern and its groups matched, in bytes.
pub struct Match {
    pub span: Range<usize>,
    slots: Rc<Vec<Option<usize>>>,
}

impl Match {
    /// Groups count from 1.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        Some(self.slots[2 * number]?..self.slots[2 * number + 1]?).filter(|span| span.start <= span.end)
    }
}

pub struct Matcher {
    pub automaton: NFA,
    no_slots: Rc<Vec<Option<usize>>>,
    /// For each state, the round in which it was last entered.
    entered: Vec<u64>,
    round: u64,
    pending: Vec<Attempt>,
}

impl Matcher {
    pub fn new(automaton: NFA) -> Self {
        let no_slots = Rc::new(vec![None; automaton.group_info().slot_len()]);
        Self { no_slots, entered: vec![0; automaton.states().len()], round: 0, pending: Vec::new(), automaton }
    }

    /// The leftmost match that starts at `from` or later. Earlier alternatives win.
    pub fn find(&mut self, text: &str, from: usize) -> Metered<Option<Match>> {
        let (mut current, mut next, mut found) = (Vec::new(), Vec::new(), None);
        self.round += 1;
        for at in from..=text.len() {
            if found.is_none() && text.is_char_boundary(at) {
                let attempt =
                    Attempt { state: self.automaton.start_anchored(), start: at, slots: self.no_slots.clone() };
                self.enter(attempt, text, at, &mut current)?;
            }
            if current.is_empty() && (found.is_some() || self.automaton.is_always_start_anchored()) {
                break;
            }
            self.round += 1;
            for attempt in current.drain(..) {
                let state = match (self.automaton.state(attempt.state), text.as_bytes().get(at)) {
                    (State::Match { .. }, _) => {
                        found = Some(Match { span: attempt.start..at, slots: attempt.slots });
                        break;
                    }
                    (State::ByteRange { trans }, Some(&byte)) => trans.matches_byte(byte).then_some(trans.next),
                    (State::Sparse(transitions), Some(&byte)) => transitions.matches_byte(byte),
                    (State::Dense(transitions), Some(&byte)) => transitions.matches_byte(byte),
                    _ => None,
                };
                if let Some(state) = state {
                    self.enter(Attempt { state, ..attempt }, text, at + 1, &mut next)?;
                }
            }
            std::mem::swap(&mut current, &mut next);
        }
        Ok(found)
    }

    /// Follows all transitions that read no text, and lists the attempts that then wait for a byte.
    fn enter(&mut self, attempt: Attempt, text: &str, at: usize, waiting: &mut Vec<Attempt>) -> Metered {
        let mut steps = 0;
        self.pending.push(attempt);
        while let Some(mut attempt) = self.pending.pop() {
            steps += 1;
            if std::mem::replace(&mut self.entered[attempt.state.as_usize()], self.round) == self.round {
                continue;
            }
            let branch = |state: &StateID| Attempt { state: *state, ..attempt.clone() };
            match self.automaton.state(attempt.state) {
                State::Union { alternates } => self.pending.extend(alternates.iter().rev().map(branch)),
                State::BinaryUnion { alt1, alt2 } => self.pending.extend([alt2, alt1].map(branch)),
                State::Look { look, next } => {
                    let holds = self.automaton.look_matcher().matches(*look, text.as_bytes(), at);
                    self.pending.extend(holds.then(|| branch(next)));
                }
                State::Capture { next, group_index, slot, .. } => {
                    if group_index.as_usize() > 0 {
                        meter::spend(1 + attempt.slots.len() / 8)?;
                        Rc::make_mut(&mut attempt.slots)[slot.as_usize()] = Some(at);
                    }
                    self.pending.push(Attempt { state: *next, ..attempt });
                }
                _ => waiting.push(attempt),
            }
        }
        meter::spend(1 + steps / 3)
    }
}

//! What follows `as`. A pattern becomes a list of extractions between the slots of one frame.

use std::collections::{BTreeMap, BTreeSet};

use super::names::Name;
use super::tokens::Kind;
use super::{Parsed, Parser};
use crate::expression::term::{Extraction, Pattern, Term};

/// The variables of a pattern, with their slots.
type Variables<'s> = Vec<(Name<'s>, usize)>;

struct Slots<'s> {
    count: usize,
    variables: BTreeMap<&'s str, usize>,
}

impl<'s> Slots<'s> {
    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    fn copy_to_variable(&mut self, from: usize, name: &'s str) -> Extraction {
        let to = self.variables.get(name).copied().unwrap_or_else(|| self.fresh());
        self.variables.insert(name, to);
        Extraction { from, key: None, to }
    }
}

impl<'s> Parser<'s, '_> {
    pub(super) fn patterns(&mut self) -> Parsed<(Pattern, Variables<'s>)> {
        if self.peek().kind == Kind::Variable && !self.peek_at(1).is("?") {
            return Ok((Pattern::WHOLE, vec![(Name::Variable(self.advance().name()), 0)]));
        }
        let mut slots = Slots { count: 1, variables: BTreeMap::new() };
        let mut alternatives = vec![self.pattern(0, &mut slots)?];
        while self.take("?") {
            self.expect("//")?;
            alternatives.push(self.pattern(0, &mut slots)?);
        }
        // A variable that stands twice keeps its first value, but with `?//` its last.
        if let [only] = alternatives.as_mut_slice() {
            let mut filled = BTreeSet::new();
            only.retain(|extraction| filled.insert(extraction.to));
        }
        let variables = slots.variables.into_iter().map(|(name, slot)| (Name::Variable(name), slot)).collect();
        Ok((Pattern { slots: slots.count, alternatives }, variables))
    }

    /// The extractions for a pattern whose value is in the slot `from`.
    fn pattern(&mut self, from: usize, slots: &mut Slots<'s>) -> Parsed<Vec<Extraction>> {
        if self.take("[") {
            return self.nested(|parser| parser.array_pattern(from, slots));
        }
        if self.take("{") {
            return self.nested(|parser| parser.object_pattern(from, slots));
        }
        let variable = self.expect_kind(Kind::Variable, "a variable or a pattern")?;
        Ok(vec![slots.copy_to_variable(from, variable.name())])
    }

    fn array_pattern(&mut self, from: usize, slots: &mut Slots<'s>) -> Parsed<Vec<Extraction>> {
        let mut items = Vec::new();
        loop {
            let to = slots.fresh();
            let mut item = vec![Extraction { from, key: Some(Term::literal(items.len())), to }];
            item.extend(self.pattern(to, slots)?);
            items.push(item);
            if self.take("]") {
                // jq matches the last item first.
                return Ok(items.into_iter().rev().flatten().collect());
            }
            if !self.take(",") {
                return Err(self.expected("`,` or `]`"));
            }
        }
    }

    fn object_pattern(&mut self, from: usize, slots: &mut Slots<'s>) -> Parsed<Vec<Extraction>> {
        let mut extractions = Vec::new();
        loop {
            let to = slots.fresh();
            let is_variable = self.peek().kind == Kind::Variable;
            if is_variable {
                let name = self.advance().name();
                extractions.push(Extraction { from, key: Some(Term::literal(name)), to });
                extractions.push(slots.copy_to_variable(to, name));
            } else {
                extractions.push(Extraction { from, key: Some(self.member_key()?), to });
            }
            if !is_variable || self.peek().is(":") {
                self.expect(":")?;
                extractions.extend(self.pattern(to, slots)?);
            }
            let has_comma = self.take(",");
            if self.take("}") {
                return Ok(extractions);
            }
            if !has_comma {
                return Err(self.expected("`,` or `}`"));
            }
        }
    }
}

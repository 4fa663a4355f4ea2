//! The generators that go through a whole value: `..`, `walk`, `tostream` and `combinations`.

use super::context::Context;
use super::flow::Flow;
use super::navigate::each;
use super::stream::{Last, Sink, emit};
use crate::Value;
use crate::expression::access;
use crate::expression::builtins::length;
use crate::expression::edit::{self, Edited};
use crate::expression::fault::{Outcome, items};
use crate::expression::meter::{self, Items};
use crate::expression::term::Term;

/// A value and all that is in it, parents first.
pub fn descendants<F: Flow>(here: F, out: Sink<F>) -> Outcome<()> {
    meter::spend(1)?;
    if access::count(here.value()).is_none() {
        return out(here);
    }
    out(here.clone())?;
    if !here.is_at_path() {
        return Ok(());
    }
    let mut visit = |child| descendants(child, out);
    emit(each(here, &mut visit)?, &mut visit)
}

impl Context<'_> {
    /// An array keeps all that becomes of an item, and an object only the first.
    pub fn walk(&self, update: &Term, mut value: Value, out: Sink<Value>) -> Last<Value> {
        self.walk_parts(update, &mut value)?;
        self.run(update, value, out)
    }

    fn walk_parts(&self, update: &Term, value: &mut Value) -> Outcome<()> {
        if value.as_array().is_some() {
            let mut items = Items::default();
            let mut visit = |mut item| {
                self.walk_parts(update, &mut item)?;
                self.drain(update, item, &mut |new| Ok(items.push(new)?))
            };
            emit(each(value.take(), &mut visit)?, &mut visit)?;
            *value = items.finish()?;
        } else if value.as_object().is_some() {
            edit::each_child(value, &mut |member| {
                self.walk_parts(update, member)?;
                let Some(new) = self.first_output(update, member.take())? else { return Ok(Edited::No) };
                *member = new;
                Ok(Edited::Yes)
            })?;
            meter::check_size(value)?;
        }
        Ok(())
    }
}

/// `[path, leaf]` for each leaf, and `[path]` after the last part of each container.
pub fn events(value: &Value, out: Sink<Value>) -> Outcome<()> {
    events_below(value, &mut Vec::new(), out)
}

fn events_below(value: &Value, path: &mut Vec<Value>, out: Sink<Value>) -> Outcome<()> {
    let copy = |path: &[Value]| meter::array_of(path.iter().cloned());
    let Some(count @ 1..) = access::count(value) else { return out(meter::array_of([copy(path)?, value.clone()])?) };
    for (at, (key, child)) in access::keys(value)?.zip(access::children(value)?).enumerate() {
        path.push(key);
        events_below(child, path, out)?;
        if at + 1 == count {
            out(meter::array_of([copy(path)?])?)?;
        }
        path.pop();
    }
    Ok(())
}

/// Each way to take one part from every row. The last row varies fastest.
pub fn combinations(rows: Value, out: Sink<Value>) -> Last<Value> {
    if length(&rows)? == 0.into() {
        return Ok(Some(meter::array_of([])?));
    }
    let rows = items(&rows)?;
    for row in rows.iter() {
        meter::spend(1)?;
        if access::count(row).ok_or_else(|| access::cannot_iterate(row))? == 0 {
            return Ok(None);
        }
    }
    meter::allocate_items(rows.len())?;
    let mut choices = vec![0; rows.len()];
    loop {
        let chosen = rows.iter().zip(&choices).filter_map(|(row, choice)| access::child_at(row, *choice));
        let combination = meter::array_of(chosen.cloned())?;
        let has_more = |at: &usize| access::child_at(&rows[*at], choices[*at] + 1).is_some();
        let Some(turning) = (0..rows.len()).rfind(has_more) else { return Ok(Some(combination)) };
        out(combination)?;
        choices[turning] += 1;
        choices[turning + 1..].fill(0);
    }
}

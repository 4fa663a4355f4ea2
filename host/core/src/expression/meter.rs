//! The budget of one evaluation.
//!
//! Time and memory are paid from the same fuel: one unit buys a few tens of nanoseconds, or [`BYTES_PER_UNIT`] of
//! memory. All memory is paid through [`allocate`], which keeps the total. The meter belongs to the thread, so that
//! the operations on values need no context.

use std::cell::Cell;
use std::fmt;

use crate::value::Object;
use crate::{Value, limits};

const FUEL: usize = 48_000_000;
/// An evaluation that needs no more is *light*: it takes a few milliseconds and megabytes at most.
const LIGHT_FUEL: usize = 250_000;
const BYTES_PER_UNIT: usize = 16;
/// What one evaluation may allocate in all. Nothing is given back when it is freed.
pub const ALLOCATED_BYTES: usize = FUEL * BYTES_PER_UNIT;
/// What an array and an object take besides their parts.
pub const ARRAY_BYTES: usize = 80;
pub const OBJECT_BYTES: usize = 176;
/// The place of a member in an object.
const MEMBER_BYTES: usize = 64;
/// A value on the way to the result may be larger and deeper than the result.
pub const WORKING_BYTES: usize = 4 * limits::VALUE_BYTES;
const WORKING_DEPTH: usize = 2 * limits::VALUE_DEPTH;
/// Outputs that are still to come, as the second of each `., .` in a loop.
pub const PENDING_BRANCHES: usize = 1_000_000;

/// The limit that stopped an evaluation.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Fuel,
    Memory,
    Bytes,
    Depth,
    Branches,
    Stack,
}

pub type Metered<T = ()> = Result<T, Limit>;

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fuel => write!(f, "the expression does too much work; the limit is {FUEL} steps"),
            Self::Memory if ALLOWED.get() < ALLOCATED_BYTES => write!(
                f,
                "the expression allocates too much; the limit is {} bytes under this host's `memory` setting",
                ALLOWED.get()
            ),
            Self::Memory => write!(f, "the expression allocates too much; the limit is {ALLOCATED_BYTES} bytes"),
            Self::Bytes => write!(f, "the expression builds too large a value; the limit is {WORKING_BYTES} bytes"),
            Self::Depth => write!(f, "the expression nests a value too deeply; the limit is {WORKING_DEPTH} levels"),
            Self::Branches => {
                write!(f, "the expression leaves too many branches open; the limit is {PENDING_BRANCHES}")
            }
            Self::Stack => write!(f, "the expression nests its function calls too deeply"),
        }
    }
}

/// An amount of both things that the meter counts.
#[derive(Clone, Copy)]
pub struct Cost {
    units: usize,
    bytes: usize,
}

thread_local! {
    static FUEL_LEFT: Cell<usize> = const { Cell::new(0) };
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static ALLOWED: Cell<usize> = const { Cell::new(ALLOCATED_BYTES) };
}

/// Fills the tank for a new evaluation.
pub fn start(allowed_bytes: usize) {
    FUEL_LEFT.set(FUEL);
    ALLOWED.set(allowed_bytes.min(ALLOCATED_BYTES));
    ALLOCATED.set(0);
    #[cfg(test)]
    FUEL_LEFT.set(FUEL / super::tests::FUEL_DIVISOR.get());
}

/// Gives a new evaluation the fuel of a light one.
pub fn start_light() {
    start(ALLOCATED_BYTES);
    FUEL_LEFT.set(LIGHT_FUEL);
}

pub fn has_run_out() -> bool {
    FUEL_LEFT.get() == 0
}

/// Whether an evaluation that had a full tank could have been a light one.
pub fn was_light() -> bool {
    FUEL - FUEL_LEFT.get() < LIGHT_FUEL
}

/// The bytes that the evaluation has allocated so far.
pub fn allocated() -> usize {
    ALLOCATED.get()
}

#[inline]
pub fn spend(units: usize) -> Metered {
    let left = FUEL_LEFT.get().checked_sub(units);
    FUEL_LEFT.set(left.unwrap_or(0));
    left.map(drop).ok_or(Limit::Fuel)
}

/// Pays for one pass over text.
#[inline]
pub fn spend_bytes(bytes: usize) -> Metered {
    spend(1 + bytes / BYTES_PER_UNIT)
}

/// Pays for new memory, and for filling it.
#[inline]
pub fn allocate(bytes: usize) -> Metered {
    pay(Cost { units: 1 + bytes / BYTES_PER_UNIT, bytes })
}

#[inline]
pub fn pay(cost: Cost) -> Metered {
    spend(cost.units)?;
    ALLOCATED.set(allocated().saturating_add(cost.bytes));
    if allocated() > ALLOWED.get() { Err(Limit::Memory) } else { Ok(()) }
}

/// Tells what `work` cost, so that an evaluation that reuses its result can [`pay`] the same.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Cost) {
    let fuel_before = FUEL_LEFT.get();
    let bytes_before = allocated();
    let result = work();
    (result, Cost { units: fuel_before - FUEL_LEFT.get(), bytes: allocated() - bytes_before })
}

/// Pays for the places of `count` items in an array.
pub fn allocate_items(count: usize) -> Metered {
    allocate(count.saturating_mul(size_of::<Value>()))
}

/// Pays for the places of `count` members in an object.
pub fn allocate_members(count: usize) -> Metered {
    pay(Cost { units: count * (MEMBER_BYTES / BYTES_PER_UNIT), bytes: count * MEMBER_BYTES })
}

pub fn check_bytes(bytes: usize) -> Metered {
    if bytes > WORKING_BYTES { Err(Limit::Bytes) } else { Ok(()) }
}

pub fn check_depth(depth: usize) -> Metered {
    if depth > WORKING_DEPTH { Err(Limit::Depth) } else { Ok(()) }
}

/// Every value that may have grown passes here, so code that recurses over a value has a bounded depth.
pub fn check_size(value: &Value) -> Metered {
    check_bytes(value.bytes())?;
    check_depth(value.depth())
}

pub fn bounded(value: Value) -> Metered<Value> {
    check_size(&value)?;
    Ok(value)
}

/// A new string, paid for.
pub fn string(text: &str) -> Metered<Value> {
    check_bytes(text.len())?;
    allocate(BYTES_PER_UNIT + text.len())?;
    Ok(text.into())
}

/// Adds to a string that is being built.
pub fn append(text: &mut String, more: &str) -> Metered {
    check_bytes(text.len() + more.len())?;
    allocate(more.len())?;
    text.push_str(more);
    Ok(())
}

/// An array that is being built, and paid for item by item, so that an endless source is cut off.
#[derive(Default)]
pub struct Items {
    items: Vec<Value>,
    bytes: usize,
}

impl Items {
    pub fn push(&mut self, item: Value) -> Metered {
        self.bytes += item.bytes();
        check_bytes(self.bytes)?;
        allocate_items(1)?;
        self.items.push(item);
        Ok(())
    }

    pub fn finish(self) -> Metered<Value> {
        allocate(ARRAY_BYTES)?;
        bounded(self.items.into())
    }
}

/// A new array.
pub fn array<E: From<Limit>>(items: impl IntoIterator<Item = Result<Value, E>>) -> Result<Value, E> {
    let mut collected = Items::default();
    for item in items {
        collected.push(item?)?;
    }
    Ok(collected.finish()?)
}

/// A new array of values that exist already.
pub fn array_of(items: impl IntoIterator<Item = Value>) -> Metered<Value> {
    array(items.into_iter().map(Ok))
}

pub fn empty_object() -> Metered<Object> {
    allocate(OBJECT_BYTES)?;
    Ok(Object::default())
}

/// A new object, paid for member by member.
pub fn object<K: Into<crate::Text>, E: From<Limit>>(
    members: impl IntoIterator<Item = Result<(K, Value), E>>,
) -> Result<Value, E> {
    allocate(OBJECT_BYTES)?;
    let mut collected = Vec::new();
    for member in members {
        let (key, value) = member?;
        let key = key.into();
        allocate_members(1)?;
        spend_bytes(key.len())?;
        collected.push((key, value));
    }
    Ok(bounded(Value::object(collected))?)
}

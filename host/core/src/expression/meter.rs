//! The budget of one evaluation.
//!
//! Time and memory are paid from the same fuel: one unit buys a few tens of nanoseconds, or [`BYTES_PER_UNIT`] of
//! memory. The meter belongs to the thread, because jaq passes no context to the operations on values.

use std::cell::Cell;
use std::fmt;

use crate::{Value, limits};

const FUEL: usize = 48_000_000;
const BYTES_PER_UNIT: usize = 16;
/// A value on the way to the result may be larger and deeper than the result.
pub const WORKING_BYTES: usize = 4 * limits::VALUE_BYTES;
const WORKING_DEPTH: usize = 2 * limits::VALUE_DEPTH;
/// Outputs that are still to come, as the second of each `., .` in a loop. One takes a few hundred bytes.
pub const PENDING_BRANCHES: usize = 1_000_000;

/// The limit that stopped an evaluation.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Fuel,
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
            Self::Bytes => write!(f, "the expression builds too large a value; the limit is {WORKING_BYTES} bytes"),
            Self::Depth => write!(f, "the expression nests a value too deeply; the limit is {WORKING_DEPTH} levels"),
            Self::Branches => {
                write!(f, "the expression leaves too many branches open; the limit is {PENDING_BRANCHES}")
            }
            Self::Stack => write!(f, "the expression nests its function calls too deeply"),
        }
    }
}

thread_local! {
    static LEFT: Cell<Metered<usize>> = const { Cell::new(Ok(0)) };
}

/// Fills the tank for a new evaluation.
pub fn start() {
    LEFT.set(Ok(FUEL));
    #[cfg(test)]
    LEFT.set(Ok(FUEL / super::tests::FUEL_DIVISOR.get()));
}

/// Stops the evaluation: every later call fails too, with the first limit that was met.
pub fn stop(limit: Limit) -> Limit {
    let first = LEFT.get().err().unwrap_or(limit);
    LEFT.set(Err(first));
    first
}

pub fn check() -> Metered {
    LEFT.get().map(drop)
}

pub fn spend(units: usize) -> Metered {
    let left = LEFT.get().and_then(|left| left.checked_sub(units).ok_or(Limit::Fuel));
    LEFT.set(left);
    left.map(drop)
}

/// Pays for reading or writing text.
pub fn spend_bytes(bytes: usize) -> Metered {
    spend(1 + bytes / BYTES_PER_UNIT)
}

/// Pays for the places of `count` items in an array.
pub fn spend_items(count: usize) -> Metered {
    spend_bytes(count.saturating_mul(size_of::<Value>()))
}

/// Pays for the places of `count` members in an object.
pub fn spend_members(count: usize) -> Metered {
    spend(count.saturating_mul(4))
}

pub fn check_bytes(bytes: usize) -> Metered {
    if bytes > WORKING_BYTES { Err(stop(Limit::Bytes)) } else { Ok(()) }
}

pub fn check_depth(depth: usize) -> Metered {
    if depth > WORKING_DEPTH { Err(stop(Limit::Depth)) } else { Ok(()) }
}

/// Every value that may have grown passes here, so code that recurses over a value has a bounded depth.
pub fn bounded(value: Value) -> Metered<Value> {
    check_bytes(value.bytes())?;
    check_depth(value.depth())?;
    Ok(value)
}

/// A new string, paid for.
pub fn string(text: &str) -> Metered<Value> {
    check_bytes(text.len())?;
    spend_bytes(BYTES_PER_UNIT + text.len())?;
    Ok(text.into())
}

/// Adds to a string that is being built.
pub fn append(text: &mut String, more: &str) -> Metered {
    check_bytes(text.len() + more.len())?;
    spend_bytes(more.len())?;
    text.push_str(more);
    Ok(())
}

/// A new array, paid for item by item, so that an endless source is cut off.
pub fn array<E: From<Limit>>(items: impl IntoIterator<Item = Result<Value, E>>) -> Result<Value, E> {
    spend(6)?;
    let (mut collected, mut bytes) = (Vec::new(), 0);
    for item in items {
        let item = item?;
        bytes += item.bytes();
        check_bytes(bytes)?;
        spend_items(1)?;
        collected.push(item);
    }
    Ok(bounded(collected.into())?)
}

/// A new array of values that exist already.
pub fn array_of(items: impl IntoIterator<Item = Value>) -> Metered<Value> {
    array(items.into_iter().map(Ok))
}

/// A new object, paid for member by member.
pub fn object<K: Into<std::sync::Arc<str>>, E: From<Limit>>(
    members: impl IntoIterator<Item = Result<(K, Value), E>>,
) -> Result<Value, E> {
    spend(12)?;
    let mut collected = crate::value::Members::default();
    for member in members {
        let (key, value) = member?;
        let key = key.into();
        spend_members(1)?;
        spend_bytes(key.len())?;
        collected.insert(key, value);
    }
    Ok(bounded(Value::Object(collected.into()))?)
}

//! The JSON value that flows through a workflow.
//!
//! Cloning is O(1), and so is asking for a value's size and depth. That lets expressions be metered, and lets a
//! save skip what has not changed.

mod collections;
pub mod forms;
mod json;

use std::fmt;
use std::sync::Arc;

pub use collections::{Array, Members, Object};

use crate::limits;

/// JSON with exact 64-bit integers and ordered keys.
#[derive(Clone, Default)]
pub enum Value {
    /// `null`
    #[default]
    Null,
    /// `true` or `false`
    Bool(bool),
    /// An integer that fits in an `i64`.
    Int(i64),
    /// An integer above `i64::MAX`; never a smaller one.
    Uint(u64),
    /// Any other number.
    Float(f64),
    /// Text.
    String(Arc<str>),
    /// A list.
    Array(Array),
    /// Named members, in the order of insertion.
    Object(Object),
}

/// Tells an allocation from every other, for as long as a value holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(usize, usize);

impl Value {
    /// Its allocation, if it has one.
    pub fn identity(&self) -> Option<Identity> {
        let address = match self {
            Self::String(text) => text.as_ptr().addr(),
            Self::Array(items) => std::ptr::from_ref(&**items).addr(),
            Self::Object(members) => std::ptr::from_ref(&**members).addr(),
            _ => return None,
        };
        Some(Identity(address, self.bytes()))
    }

    /// Whether they are known to be the same without looking inside them.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Uint(a), Self::Uint(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            _ => self.identity().is_some() && self.identity() == other.identity(),
        }
    }

    /// An object with the given members.
    pub fn object<K: Into<Arc<str>>>(members: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// The length of this value as compact JSON, counting no escapes and eight bytes for a float.
    pub fn bytes(&self) -> usize {
        let digits = |n: u64| n.checked_ilog10().unwrap_or(0) as usize + 1;
        match self {
            Self::Null | Self::Bool(true) => 4,
            Self::Bool(false) => 5,
            Self::Int(n) => digits(n.unsigned_abs()) + usize::from(*n < 0),
            Self::Uint(n) => digits(*n),
            Self::Float(_) => 8,
            Self::String(text) => text.len() + 2,
            Self::Array(items) => items.bytes(),
            Self::Object(members) => members.bytes(),
        }
    }

    /// How deeply arrays and objects nest here; 0 for a scalar.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(items) => items.depth(),
            Self::Object(members) => members.depth(),
            _ => 0,
        }
    }

    /// Checks the limits on workflow data.
    ///
    /// # Errors
    /// The rest of a sentence about this value, such as "is 17000000 bytes; the limit is 16777216".
    pub fn within_limits(&self) -> Result<(), String> {
        if self.bytes() > limits::VALUE_BYTES {
            return Err(format!("is {} bytes; the limit is {}", self.bytes(), limits::VALUE_BYTES));
        }
        if self.depth() > limits::VALUE_DEPTH {
            return Err(format!("nests {} deep; the limit is {}", self.depth(), limits::VALUE_DEPTH));
        }
        Ok(())
    }

    /// The member `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The members, if this is an object.
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// The number, if it is whole and within 64 bits, however it was written.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(n) => Some(n.into()),
            Self::Uint(n) => Some(n.into()),
            Self::Float(x) if x.fract() == 0.0 && x.abs() < u64::MAX as f64 => Some(x as i128),
            _ => None,
        }
    }

    /// The nearest float, if this is a number.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(n) => Some(n as f64),
            Self::Uint(n) => Some(n as f64),
            Self::Float(x) => Some(x),
            _ => None,
        }
    }

    /// The name that jq gives this value's type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) | Self::Uint(_) | Self::Float(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }
}

/// Numbers compare by value, and the order of keys does not matter.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => **a == **b,
            (Self::Object(a), Self::Object(b)) => a == b,
            _ => self.as_integer().is_some_and(|n| other.as_integer() == Some(n)),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_json())
    }
}

macro_rules! convert {
    ($($source:ty => |$value:ident| $converted:expr;)*) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $converted
            }
        }
    )*};
}

convert! {
    bool => |flag| Self::Bool(flag);
    i64 => |n| Self::Int(n);
    i32 => |n| Self::Int(n.into());
    u32 => |n| Self::Int(n.into());
    u64 => |n| i64::try_from(n).map_or(Self::Uint(n), Self::Int);
    usize => |n| Self::from(n as u64);
    f64 => |x| Self::Float(x);
    &str => |text| Self::String(text.into());
    String => |text| Self::String(text.into());
    Arc<str> => |text| Self::String(text);
    Array => |items| Self::Array(items);
    Vec<Value> => |items| Self::Array(items.into());
    Object => |members| Self::Object(members);
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::Array(items.into_iter().collect())
    }
}

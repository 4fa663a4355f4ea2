//! The JSON value that flows through a workflow.
//!
//! A value takes 16 bytes, short text is held within them, and objects with the same keys share those. Cloning is O(1),
//! and so is asking for a value's size and depth. That lets expressions be metered, and lets a save skip what has not
//! changed.

mod array;
mod conversions;
mod decimal;
pub mod forms;
mod growing;
mod invalid;
mod keys;
mod measures;
mod object;
mod reading;
mod serde_bridge;
#[cfg(test)]
mod tests;
mod text;
mod writing;

pub use array::Array;
pub use decimal::Decimal;
pub use invalid::Invalid;
pub use object::Object;
pub use reading::JsonError;
pub use text::Text;

/// The most that an input, output, context or event may be, as JSON.
pub const MOST_BYTES: usize = 16 << 20;
/// How deeply arrays and objects may nest in one of those.
pub const MOST_DEPTH: usize = 100;

/// JSON with exact numbers and ordered keys.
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
    /// A number that a float holds without losing a digit, or that was computed.
    Float(f64),
    /// Any other number, as it was written.
    Decimal(Decimal),
    /// Text.
    String(Text),
    /// A list.
    Array(Array),
    /// Named members, in the order of insertion.
    Object(Object),
}

/// Tells an allocation from every other, for as long as a value holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(usize);

impl Value {
    /// An object with the given members. Of those with one key, the last has the place of the first.
    pub fn object<K: Into<Text>>(members: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Object(members.into_iter().collect())
    }

    /// The length of this value as compact JSON, counting no escapes and eight bytes for a float.
    #[inline]
    pub fn bytes(&self) -> usize {
        let digits = |n: u64| n.checked_ilog10().unwrap_or(0) as usize + 1;
        match self {
            Self::Null | Self::Bool(true) => 4,
            Self::Bool(false) => 5,
            Self::Int(n) => digits(n.unsigned_abs()) + usize::from(*n < 0),
            Self::Uint(n) => digits(*n),
            Self::Float(_) => 8,
            Self::Decimal(number) => number.as_str().len(),
            Self::String(text) => text.len() + 2,
            Self::Array(items) => items.measures().bytes(),
            Self::Object(members) => members.measures().bytes(),
        }
    }

    /// About how much memory it takes, if it shares nothing but keys.
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        let allocated = match self {
            Self::Decimal(number) => 48 + number.as_str().len(),
            Self::String(text) if text.is_allocated() => 16 + text.len(),
            Self::Array(items) => items.measures().memory_bytes(),
            Self::Object(members) => members.measures().memory_bytes(),
            _ => 0,
        };
        size_of::<Self>() + allocated
    }

    /// How deeply arrays and objects nest here; 0 for a scalar.
    #[inline]
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(items) => items.measures().depth(),
            Self::Object(members) => members.measures().depth(),
            _ => 0,
        }
    }

    /// Whether it is a float that is not finite or that stands for an integer, or may hold one.
    #[inline]
    pub fn has_irregular_float(&self) -> bool {
        /// Above this, a float stands for several integers.
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::Float(x) => !x.is_finite() || (x.abs() <= EXACT && x.fract() == 0.0),
            Self::Array(items) => items.measures().may_be_irregular,
            Self::Object(members) => members.measures().may_be_irregular,
            _ => false,
        }
    }

    /// Checks the limits on workflow data.
    ///
    /// # Errors
    /// The rest of a sentence about this value, such as "is 17000000 bytes; the limit is 16777216".
    pub fn within_limits(&self) -> Result<(), Invalid> {
        if self.bytes() > MOST_BYTES {
            return Err(Invalid::new(format!("is {} bytes; the limit is {MOST_BYTES}", self.bytes())));
        }
        if self.depth() > MOST_DEPTH {
            return Err(Invalid::new(format!("nests {} deep; the limit is {MOST_DEPTH}", self.depth())));
        }
        Ok(())
    }

    /// Its allocation, if it has one.
    #[inline]
    pub fn identity(&self) -> Option<Identity> {
        match self {
            Self::String(text) if text.is_allocated() => Some(Identity(text.as_ptr().addr())),
            Self::Array(items) => Some(Identity(std::ptr::from_ref(items.measures()).addr())),
            Self::Object(members) => Some(Identity(std::ptr::from_ref(members.measures()).addr())),
            _ => None,
        }
    }

    /// Whether they are known to be written alike, without looking inside an allocation.
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Uint(a), Self::Uint(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Decimal(a), Self::Decimal(b)) => a.as_str() == b.as_str(),
            (Self::String(a), Self::String(b)) if !a.is_allocated() => a == b,
            _ => self.identity().is_some_and(|identity| Some(identity) == other.identity()),
        }
    }

    /// The member `key`, if this is an object that has it.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    /// Whether this is `null`.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The boolean, if this is one.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// The text, if this is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The items, if this is an array.
    #[inline]
    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The members, if this is an object.
    #[inline]
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// The number, if it is whole and within 64 bits, however it was written.
    #[inline]
    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Self::Int(n) => Some((*n).into()),
            Self::Uint(n) => Some((*n).into()),
            Self::Float(x) if x.fract() == 0.0 && x.abs() < u64::MAX as f64 => Some(*x as i128),
            Self::Decimal(number) => number.as_integer(),
            _ => None,
        }
    }

    /// The nearest float, if this is a number.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(n) => Some(*n as f64),
            Self::Uint(n) => Some(*n as f64),
            Self::Float(x) => Some(*x),
            Self::Decimal(number) => Some(number.nearest()),
            _ => None,
        }
    }

    /// The name that jq gives this value's type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) | Self::Uint(_) | Self::Float(_) | Self::Decimal(_) => "number",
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
            (Self::Decimal(_), _) | (_, Self::Decimal(_)) => {
                self.compare_digits(other).is_some_and(|order| order.is_eq())
            }
            _ => self.as_integer().is_some_and(|n| other.as_integer() == Some(n)),
        }
    }
}

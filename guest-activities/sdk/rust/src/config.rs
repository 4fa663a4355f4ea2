//! Settings and secrets granted to this component.

use crate::{Failure, host};

/// A setting, if it was given.
pub fn get(key: &str) -> Option<String> {
    host::config::get(key)
}

/// A setting that must be there.
///
/// # Errors
/// A configuration failure that names the key.
pub fn require(key: &str) -> Result<String, Failure> {
    get(key).ok_or_else(|| Failure::configuration(format!("this component's `config` has no key `{key}`")))
}

/// The value of a granted secret that is marked `reveal`.
///
/// # Errors
/// An authorization failure that says why the host withholds it.
pub fn secret(name: &str) -> Result<String, Failure> {
    host::config::secret(name).map_err(Failure::authorization)
}

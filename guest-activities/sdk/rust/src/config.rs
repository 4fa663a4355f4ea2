//! Settings and secrets granted to this component.

use crate::{Failure, imports};

/// A setting, if it was given.
pub fn get(key: &str) -> Option<String> {
    imports::config::get(key)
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
    imports::config::secret(name).map_err(Failure::authorization)
}

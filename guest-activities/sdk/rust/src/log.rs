//! Lines for the instance's history. `println!` and `eprintln!` go there too.

pub use crate::bindings::windlass::activity::log::Level;
use crate::imports::log::write;

/// Writes a line at level `debug`.
pub fn debug(message: impl AsRef<str>) {
    write(Level::Debug, message.as_ref());
}

/// Writes a line at level `info`.
pub fn info(message: impl AsRef<str>) {
    write(Level::Info, message.as_ref());
}

/// Writes a line at level `warn`.
pub fn warn(message: impl AsRef<str>) {
    write(Level::Warn, message.as_ref());
}

/// Writes a line at level `error`.
pub fn error(message: impl AsRef<str>) {
    write(Level::Error, message.as_ref());
}

/// Passes on an unfinished line of `print!`. The instance is dropped without an exit, which is when Rust would.
pub(crate) fn flush() {
    std::io::Write::flush(&mut std::io::stdout()).ok();
}

//! What windlass asks of the operating system.

#![warn(missing_docs)]

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("windlass runs on Linux and macOS. On Windows, build and run it in WSL");

#[allow(missing_docs)]
pub mod connection_string;
pub mod files;
pub mod limits;
pub mod names;
pub mod tls;

use itertools::Itertools;

/// An error with its causes, on one line.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).dedup().join(": ")
}

//! Real parts for tests: the binary, components, PostgreSQL, a proxy and a mock server. All of it stays on loopback.

mod api;
mod mock;
mod nginx;
mod pooler;
mod postgres;
mod process;
mod proxy;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use api::{Answer, Api};
pub use mock::{Mock, Received, Reply};
pub use nginx::Nginx;
pub use postgres::Postgres;
pub use process::{Finished, Folder, Process, Server};
pub use proxy::{Proxy, Verdict};
pub use rustix::process::Signal;

/// A watchdog, not a measure of speed: a wait that takes this long fails its test.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The `windlass` binary: `$WINDLASS_BIN`, or the one that was built with this program.
pub fn binary() -> PathBuf {
    let built = || {
        std::env::current_exe()
            .unwrap()
            .ancestors()
            .skip(1)
            .take(2)
            .map(|folder| folder.join("windlass"))
            .find(|file| file.is_file())
    };
    std::env::var_os("WINDLASS_BIN")
        .map(PathBuf::from)
        .or_else(built)
        .expect("the binary is not built; run `make test`")
}

fn guest_file(name: &str) -> PathBuf {
    let folder =
        std::env::var_os("WINDLASS_GUESTS").map_or_else(|| root().join("guest-activities/dist"), PathBuf::from);
    folder.join(format!("{name}.wasm"))
}

/// A component that needs only Rust to build.
pub fn guest(name: &str) -> PathBuf {
    Some(guest_file(name))
        .filter(|file| file.exists())
        .unwrap_or_else(|| panic!("{name}.wasm is not built; run `make test`"))
}

/// A component in another language, unless the test must be skipped for lack of its toolchain.
pub fn optional_guest(name: &str) -> Option<PathBuf> {
    or_skip(Some(guest_file(name)).filter(|file| file.exists()), &format!("the {name} component is not built"))
}

/// Says that the current test is skipped if it lacks `something`. In CI that is a failure.
pub fn or_skip<T>(something: Option<T>, reason: &str) -> Option<T> {
    if something.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI skips no test, and {reason}");
        // Past the harness, which would hide it.
        let line = format!("skipped {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    something
}

/// A program on the PATH.
pub fn program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// How many rounds a test runs: `quick`, unless this environment variable gives a number.
pub fn rounds(variable: &str, quick: usize) -> usize {
    std::env::var(variable).map_or(quick, |count| count.parse().expect("a number of rounds"))
}

/// Polls until `attempt` gives something.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = Duration::from_millis(50).min(pause * 2);
    }
}

/// A workflow in namespace `test` with these tasks, and any further top-level keys after them.
pub fn workflow(name: &str, tasks: &str) -> String {
    format!(
        "document: {{dsl: '1.0.3', namespace: test, name: {name}, version: '1.0.0'}}\ndo:\n{}\n",
        tasks.trim_matches('\n')
    )
}

//! A throw-away PostgreSQL server.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::{Process, eventually, or_skip, program};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// It stops when this is dropped. User `windlass` is its superuser, and needs no password.
pub struct Postgres {
    pub port: u16,
    server: Option<Process>,
    tools: PathBuf,
    folder: tempfile::TempDir,
}

/// `$POSTGRES_BIN`, Debian's newest, or wherever `initdb` on the PATH leads.
fn tools() -> Option<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let debian = debian.filter(|folder| folder.join("initdb").exists()).max();
    let on_path = || Some(program("initdb")?.canonicalize().ok()?.parent()?.into());
    std::env::var_os("POSTGRES_BIN").map(PathBuf::from).or(debian).or_else(on_path)
}

impl Postgres {
    /// A running server, unless the test must be skipped for lack of PostgreSQL.
    pub fn start() -> Option<Self> {
        let (tools, folder) = (or_skip(tools(), "PostgreSQL is not installed")?, tempfile::tempdir().unwrap());
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut postgres = Self { port, server: None, tools, folder };
        let created = Process::spawn(postgres.tool("initdb").args([
            "-U",
            "windlass",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
            "data",
        ]))
        .finish();
        assert_eq!(created.status, Some(0), "{}", created.stderr);
        postgres.resume();
        Some(postgres)
    }

    /// One of PostgreSQL's programs, run as the owner of the data folder and beside it.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.tools.join(name));
        command.current_dir(&self.folder).env("LC_ALL", "C");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// The data folder, for a test that changes the server's settings.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Gives a file to the server's user alone, as a TLS key must be.
    pub fn hand_over(&self, file: &Path) {
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(file, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    }

    /// Starts it again after [`stop`](Self::stop).
    pub fn resume(&mut self) {
        let port = self.port.to_string();
        self.server = eventually("PostgreSQL starts", || {
            let mut server =
                Process::spawn(self.tool("postgres").args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port]));
            let is_ready = eventually("PostgreSQL answers", || {
                if server.stderr().contains("ready to accept connections") {
                    Some(true)
                } else {
                    server.has_exited().then_some(false)
                }
            });
            // Its port may be some connection's for a moment.
            assert!(is_ready || server.finish().stderr.contains("already in use"), "{}", server.stderr());
            is_ready.then_some(Some(server))
        });
    }

    /// Stops it with no checkpoint, as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::QUIT);
            server.finish();
        }
    }

    pub fn url(&self) -> String {
        self.url_by(self.port)
    }

    /// Its URL by way of another port, such as a proxy's.
    pub fn url_by(&self, port: u16) -> String {
        format!("postgres://windlass@127.0.0.1:{port}/postgres")
    }

    /// `psql`, connected, printing bare values.
    pub fn psql(&self) -> Command {
        let mut command = self.tool("psql");
        command.args([&self.url(), "-XAtq", "-v", "ON_ERROR_STOP=1"]);
        command
    }

    /// Runs SQL, and returns its rows with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let ran = Process::spawn(self.psql().args(["-c", statements])).finish();
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
        ran.stdout.trim_end().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

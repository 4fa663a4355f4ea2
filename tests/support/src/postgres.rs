//! A throw-away PostgreSQL server.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use rustix::process::Signal;

use crate::pooler::Pooler;
use crate::{Process, eventually, or_skip, program};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// It stops when this is dropped. User `windlass` is its superuser, and needs no password.
pub struct Postgres {
    pub port: u16,
    server: Option<Process>,
    pooler: Option<Box<Pooler>>,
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

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Postgres {
    fn without_data(tools: PathBuf) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        Self { port: free_port(), server: None, pooler: None, tools, folder }
    }

    /// A running server, unless the test must be skipped for lack of PostgreSQL.
    pub fn start() -> Option<Self> {
        // `initdb` takes longer than most tests, so all servers of a process begin as copies of one.
        static EMPTY: OnceLock<Vec<u8>> = OnceLock::new();
        let mut postgres = Self::without_data(or_skip(tools(), "PostgreSQL is not installed")?);
        postgres.unpack(EMPTY.get_or_init(|| Self::without_data(postgres.tools.clone()).pack_new_data()));
        postgres.resume();
        Some(postgres)
    }

    fn pack_new_data(&self) -> Vec<u8> {
        let options = ["-U", "windlass", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync", "data"];
        let created = Process::spawn(self.tool("initdb").args(options)).finish();
        assert_eq!(created.status, Some(0), "{}", created.stderr);
        let packed = self.as_owner("tar".as_ref()).args(["-cf", "-", "data"]).output().unwrap();
        assert!(packed.status.success());
        packed.stdout
    }

    fn unpack(&self, data: &[u8]) {
        let mut tar = self.as_owner("tar".as_ref()).args(["-xf", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        tar.stdin.take().unwrap().write_all(data).unwrap();
        assert!(tar.wait().unwrap().success());
    }

    /// The same, with a [`url`](Self::url) that leads through PgBouncer in transaction mode.
    pub fn start_pooled() -> Option<Self> {
        Self::start()?.behind_pooler("transaction")
    }

    pub fn behind_pooler(mut self, mode: &str) -> Option<Self> {
        self.pooler = Some(Pooler::before(&self, mode)?.into());
        Some(self)
    }

    /// A copy that follows it, and that its commits wait for from now on.
    pub fn synchronous_standby(&self) -> Self {
        let mut standby = Self::without_data(self.tools.clone());
        let mut copy = standby.tool("pg_basebackup");
        copy.args(["-d", &self.url_by(self.port), "-D", "data", "-R", "-c", "fast", "--no-sync"]);
        let copied = Process::spawn(&mut copy).finish();
        assert_eq!(copied.status, Some(0), "{}", copied.stderr);
        standby.run_until("ready to accept read-only connections");
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.sql("SELECT pg_reload_conf()");
        let state = "SELECT sync_state FROM pg_stat_replication";
        eventually("the standby is synchronous", || (self.sql(state) == "sync").then_some(()));
        standby
    }

    /// The id of the process that all its others descend from.
    pub fn process_id(&self) -> u32 {
        self.server.as_ref().expect("it is running").id()
    }

    /// One of PostgreSQL's programs, run as the owner of the data folder and beside it.
    pub fn tool(&self, name: &str) -> Command {
        self.as_owner(&self.tools.join(name))
    }

    pub(crate) fn as_owner(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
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
        self.run_until("ready to accept connections");
        if self.pooler.is_some() {
            let ask = || Process::spawn(self.tool("psql").args([&self.url(), "-Xc", "SELECT"])).finish().status;
            eventually("the pooler has found it", || (ask() == Some(0)).then_some(()));
        }
    }

    fn run_until(&mut self, ready: &str) {
        let port = self.port.to_string();
        self.server = eventually("PostgreSQL starts", || {
            let mut server =
                Process::spawn(self.tool("postgres").args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port]));
            server.is_ready_once(ready).then_some(Some(server))
        });
    }

    /// Stops it with no checkpoint, as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::QUIT);
            server.finish();
        }
    }

    /// The port that clients are given: its pooler's, if it has one.
    pub fn entrance(&self) -> u16 {
        self.pooler.as_ref().map_or(self.port, |pooler| pooler.port)
    }

    pub fn url(&self) -> String {
        self.url_by(self.entrance())
    }

    /// Its URL by way of another port, such as a proxy's.
    pub fn url_by(&self, port: u16) -> String {
        format!("postgres://windlass@127.0.0.1:{port}/postgres")
    }

    /// `psql`, connected directly, printing bare values.
    pub fn psql(&self) -> Command {
        let mut command = self.tool("psql");
        command.args([&self.url_by(self.port), "-XAtq", "-v", "ON_ERROR_STOP=1"]);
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

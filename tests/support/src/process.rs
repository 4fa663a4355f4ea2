//! The real binary, in a folder of its own.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{Api, binary, eventually, root};

/// A scratch folder in which commands run.
pub struct Folder(tempfile::TempDir);

/// What a command left.
#[derive(Debug)]
pub struct Finished {
    /// Absent if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Standard output as JSON, given this exit status.
    #[track_caller]
    pub fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}\n{}", self.stdout, self.stderr))
    }
}

impl Default for Folder {
    fn default() -> Self {
        Self::new()
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.join(name).parent().unwrap()).unwrap();
        fs::write(self.join(name), content).unwrap();
        self
    }

    pub fn copy(&self, name: &str, source: impl AsRef<Path>) -> &Self {
        self.write(name, fs::read(source).unwrap())
    }

    /// Copies a program. Written by this process, it could be open in another test's fork, and then cannot be run.
    pub fn install(&self, name: &str, source: impl AsRef<Path>) -> &Self {
        assert!(self.program("install").arg(source.as_ref()).arg(name).status().unwrap().success());
        self
    }

    /// `program` in this folder, with none of the caller's `WINDLASS_*` settings.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"WINDLASS_")) {
            command.env_remove(name);
        }
        let cache = std::env::var_os("WINDLASS_CACHE").map_or_else(|| root().join("target/compiled"), PathBuf::from);
        command.current_dir(self.path()).env("WINDLASS_CACHE", cache).stdin(Stdio::null());
        command
    }

    /// `windlass` with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish()
    }

    /// `windlass serve` on a free port, once it listens.
    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(self.command(&["serve"]).args(arguments))
    }
}

/// What a stream has carried so far, and the thread that reads it.
type Collected = (Arc<Mutex<String>>, Option<JoinHandle<()>>);

/// A child process, which is killed when this is dropped.
pub struct Process {
    child: Child,
    output: [Collected; 2],
}

fn collect(stream: impl Read + Send + 'static) -> Collected {
    let text = Arc::<Mutex<String>>::default();
    let (shared, mut stream, mut line) = (text.clone(), BufReader::new(stream), Vec::new());
    let reader = std::thread::spawn(move || {
        while stream.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            shared.lock().unwrap().push_str(&String::from_utf8_lossy(&std::mem::take(&mut line)));
        }
    });
    (text, Some(reader))
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = [collect(child.stdout.take().unwrap()), collect(child.stderr.take().unwrap())];
        Self { child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed on standard error so far.
    pub fn stderr(&self) -> String {
        self.output[1].0.lock().unwrap().clone()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits until it has printed `text` on standard error, and returns the rest of that line.
    pub fn wait_for(&mut self, text: &str) -> String {
        eventually(&format!("it prints {text:?}"), || {
            let is_over = self.output[1].1.as_ref().is_none_or(JoinHandle::is_finished);
            let printed = self.stderr();
            let rest = printed.split_once(text).map(|(_, rest)| rest.lines().next().unwrap_or_default().to_owned());
            assert!(rest.is_some() || !is_over, "it ended without printing {text:?}:\n{printed}");
            rest
        })
    }

    /// Waits until a server has printed `text`. False if it has ended since its port was some connection's for a moment.
    pub(crate) fn is_ready_once(&mut self, text: &str) -> bool {
        let is_ready = eventually(&format!("it prints {text:?}"), || {
            if self.stderr().contains(text) { Some(true) } else { self.has_exited().then_some(false) }
        });
        assert!(is_ready || self.finish().stderr.contains("already in use"), "{}", self.stderr());
        is_ready
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_exited() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// SIGKILL. It is gone when this returns.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Waits for it to exit.
    pub fn finish(&mut self) -> Finished {
        let status = eventually("it exits", || self.child.try_wait().unwrap()).code();
        let [stdout, stderr] = self.output.each_mut().map(|(text, reader)| {
            reader.take().map(JoinHandle::join);
            text.lock().unwrap().clone()
        });
        Finished { status, stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let printed = self.stderr();
            eprintln!(
                "--- the end of what process {} printed:\n{}",
                self.id(),
                &printed[printed.floor_char_boundary(printed.len().saturating_sub(3000))..]
            );
        }
    }
}

/// A running `windlass serve`.
pub struct Server {
    pub process: Process,
    pub api: Api,
}

impl Server {
    /// The operator's token.
    pub const TOKEN: &str = "operator-token-for-tests";

    /// Runs a `windlass serve` command on a free port, and waits until it listens.
    pub fn start(command: &mut Command) -> Self {
        let mut process =
            Process::spawn(command.env("WINDLASS_LISTEN", "127.0.0.1:0").env("WINDLASS_TOKEN", Self::TOKEN));
        Self { api: Api::new(&process.wait_for("listening on "), Self::TOKEN), process }
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

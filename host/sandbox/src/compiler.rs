//! Compiles in a child process. Wasmtime cannot interrupt compiling, and a process can be limited and killed.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use windlass_activity::components::Refusal;
use windlass_activity::units::{Size, Span};
use windlass_platform::limits;

use crate::code::Code;
use crate::engine::{Layout, config};
use crate::rewrite::Form;

/// Its presence makes a process the child.
const JOB_VARIABLE: &str = "WINDLASS_COMPILE_JOB";
const WATCHED_EVERY: Duration = Duration::from_millis(10);

const INVALID: i32 = 65;
const OVER_MEMORY: i32 = 66;
const OVER_TIME: i32 = 67;
const ABANDONED: i32 = 68;

/// The program that compiles. Without it, this process does.
static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

#[derive(Serialize, Deserialize)]
struct Job {
    bytes: usize,
    layout: Layout,
    form: Form,
    /// Absent for the operator's own components.
    limits: Option<Limits>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Limits {
    memory_bytes: u64,
    processor_time: Duration,
}

impl Limits {
    /// Several times what the interpreters of Python and JavaScript need for their size.
    fn for_component_of(bytes: usize) -> Self {
        let mebibytes = (bytes as u64).div_ceil(1 << 20);
        Self { memory_bytes: (128 + 64 * mebibytes) << 20, processor_time: Duration::from_secs(10 + 10 * mebibytes) }
    }
}

/// Has components compiled in child processes of this program, so that a tenant's is bounded in time and memory, and
/// stops when nobody waits for it any more. Call it first in `main`: in such a child, it does the work and exits.
pub fn compile_in_child_processes() {
    if let Some(job) = std::env::var(JOB_VARIABLE).ok().and_then(|job| serde_json::from_str(&job).ok()) {
        std::process::exit(work(&job));
    }
    // This name still leads to the running program after an upgrade has replaced its file.
    let running = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
    if let Some(program) = running.or_else(|| std::env::current_exe().ok()) {
        PROGRAM.get_or_init(|| program);
    }
}

/// Returns the exit status.
fn work(job: &Job) -> i32 {
    limits::give_way();
    let mut bytes = vec![0; job.bytes];
    if io::stdin().read_exact(&mut bytes).is_err() {
        return ABANDONED;
    }
    std::thread::spawn(|| {
        // The parent keeps its end open for as long as it lives.
        io::stdin().read_exact(&mut [0]).ok();
        std::process::exit(ABANDONED);
    });
    if let Some(limits) = job.limits {
        std::thread::spawn(move || std::process::exit(watch(limits)));
    }

    let compiled =
        wasmtime::Engine::new(&config(job.layout)).and_then(|engine| Code::precompile(&engine, &bytes, job.form));
    match compiled {
        Ok(code) => io::stdout().write_all(&code).and_then(|()| io::stdout().flush()).map_or(ABANDONED, |()| 0),
        Err(error) => write!(io::stderr(), "{error:#}").map_or(ABANDONED, |()| INVALID),
    }
}

fn watch(limits: Limits) -> i32 {
    loop {
        std::thread::sleep(WATCHED_EVERY);
        if limits::resident_bytes().is_some_and(|bytes| bytes > limits.memory_bytes) {
            return OVER_MEMORY;
        }
        if limits::processor_time() > limits.processor_time {
            return OVER_TIME;
        }
    }
}

/// Why a child gave no code.
pub(crate) enum Failure {
    Invalid(String),
    Other(Refusal),
}

/// The compiled code, or nothing if this process is to compile it. Dropping the future kills the child.
pub(crate) async fn precompile(
    bytes: &[u8],
    layout: Layout,
    form: Form,
    is_trusted: bool,
) -> Option<Result<Vec<u8>, Failure>> {
    let limits = Limits::for_component_of(bytes.len());
    let job = Job { bytes: bytes.len(), layout, form, limits: (!is_trusted).then_some(limits) };
    let failed = |cause: String| {
        Failure::Other(Refusal::new(
            format!("compiling it failed: {cause}"),
            "give the host more memory, and try again",
        ))
    };
    let too_much = |limit: String| {
        Failure::Other(Refusal::new(
            format!("compiling it takes more than {limit}"),
            "build it with optimisation, and split its largest functions",
        ))
    };

    Some(match run(PROGRAM.get()?, &job, bytes).await {
        Err(error) => Err(failed(error.to_string())),
        Ok(output) => match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(INVALID) => Err(Failure::Invalid(String::from_utf8_lossy(&output.stderr).into())),
            Some(OVER_MEMORY) => Err(too_much(format!("{} of memory", Size(limits.memory_bytes as usize)))),
            Some(OVER_TIME) => Err(too_much(format!("{} of processor time", Span(limits.processor_time)))),
            _ => Err(failed(format!("the compiler ended with {}", output.status))),
        },
    })
}

async fn run(program: &PathBuf, job: &Job, bytes: &[u8]) -> io::Result<std::process::Output> {
    let mut child = Command::new(program)
        .arg0("windlass-compiler")
        .env(JOB_VARIABLE, serde_json::to_string(job)?)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Ctrl-C in a terminal is for the host, which may need the component to shut down in order.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    // If the child has ended already, its status says why.
    input.write_all(bytes).await.ok();
    child.wait_with_output().await
}

//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use windlass::{Span, Status};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7878";

/// A durable workflow runtime with sandboxed WebAssembly activities.
#[derive(Parser)]
#[command(name = "windlass", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Where")]
pub struct Global {
    /// The project's settings [default: windlass.toml beside the workflow file, or in this folder]
    #[arg(long, global = true, env = "WINDLASS_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A sled folder, postgres://… or "host=… dbname=…" [default: .windlass]
    #[arg(long, global = true, env = "WINDLASS_STORE", hide_env_values = true)]
    pub store: Option<String>,
    /// The id under which this host owns instances
    #[arg(long, global = true, env = "WINDLASS_HOST_ID", value_name = "ID")]
    pub host_id: Option<String>,
    /// How long after this host's last renewal others may take its instances [default: 5s]
    #[arg(long, global = true, env = "WINDLASS_LEASE", value_name = "DURATION")]
    pub lease: Option<Span>,
    /// Operate a running `windlass serve` instead of a store
    #[arg(long, global = true, env = "WINDLASS_SERVER", value_name = "URL", hide_env_values = true)]
    pub server: Option<String>,
    /// The server's token. The variable keeps it out of the process list
    #[arg(long, global = true, env = "WINDLASS_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The tenant to operate [default: default, or the token's own]
    #[arg(long, global = true, env = "WINDLASS_TENANT", value_name = "NAME")]
    pub tenant: Option<String>,
    /// Print JSON
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a workflow to its end, or resume the instance with this id
    #[command(after_help = "Exit status: 0 completed, 1 faulted or cancelled, 2 refused, 3 suspended.")]
    Run {
        /// The workflow
        file: PathBuf,
        #[command(flatten)]
        start: Start,
        /// Show no progress
        #[arg(long, short)]
        quiet: bool,
    },
    /// Report everything that `run` would refuse, and the next times of cron schedules
    Check {
        /// Workflows [default: the project's]
        files: Vec<PathBuf>,
    },
    /// Host the project's workflows as services, with a console
    Serve {
        /// An address and port, or just a port on loopback
        #[arg(long, env = "WINDLASS_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDR")]
        listen: String,
        /// Deploy again whenever a workflow or component changes
        #[arg(long)]
        watch: bool,
        /// Serve HTTPS with the certificate and its chain in this PEM file
        #[arg(long, env = "WINDLASS_TLS_CERT", value_name = "FILE", requires = "tls_key")]
        tls_cert: Option<PathBuf>,
        /// The PEM file with the certificate's private key
        #[arg(long, env = "WINDLASS_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
        tls_key: Option<PathBuf>,
    },
    /// Create a project, or within one add an activity
    New {
        /// The name of the project and its activity
        name: PathBuf,
        /// The activity's language
        #[arg(long, short, visible_alias = "lang", value_enum, default_value_t = Language::Rust)]
        language: Language,
    },
    /// Build the project's components
    Build {
        /// Activities [default: all that have a source folder]
        names: Vec<String>,
    },
    /// Show what a component exports and needs
    Inspect {
        /// A .wasm file, or an activity of the project
        component: PathBuf,
    },
    /// Run workflow tests, with mocks and a virtual clock
    Test {
        /// Test files [default: every *.test.yaml in the project]
        files: Vec<PathBuf>,
    },
    /// Print a workflow's diagram as Mermaid
    Graph {
        /// The workflow
        file: PathBuf,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Fill an empty store from an export
    Import { file: PathBuf },
    #[command(flatten)]
    Operate(Operation),
}

/// What works alike on a store, on a folder that another process holds, and on a server.
#[derive(Subcommand)]
pub enum Operation {
    /// Deploy workflows with their components, while instances run
    Deploy {
        /// Workflows [default: the project's]
        files: Vec<PathBuf>,
        /// Only check
        #[arg(long)]
        dry_run: bool,
    },
    /// Start an instance of a deployed workflow
    Start {
        /// NAME, NAMESPACE.NAME, or either with @VERSION
        workflow: String,
        #[command(flatten)]
        start: Start,
        /// Wait for its end, for at most this long, and exit as `run` does
        #[arg(long, num_args = 0..=1, default_missing_value = "36500d", value_name = "DURATION")]
        wait: Option<Span>,
    },
    /// List instances, newest first
    List {
        #[command(flatten)]
        selector: Selection,
        /// At most this many [default: 100, and all with --json]
        #[arg(long)]
        limit: Option<usize>,
        /// Accepted so that a selection reads the same for every command; listing changes nothing
        #[arg(long, hide = true)]
        dry_run: bool,
    },
    /// Show an instance: what it waits for, who owns it, its result or error
    Show { id: String },
    /// Show what an instance has done
    History { id: String },
    /// Send a CloudEvent to an instance, or with no id to all that listen
    Send(Event),
    /// Stop instances, compensate, and end them
    Cancel(Targets),
    /// End instances at once, without compensating
    Terminate(Targets),
    /// Hold instances where they are
    Suspend(Targets),
    /// Let suspended instances go on, repeating what failed
    Resume {
        #[command(flatten)]
        targets: Targets,
        /// Use the components of the newest deployment
        #[arg(long)]
        latest: bool,
    },
    /// Delete instances that have ended
    Purge(Targets),
    /// Print a link that signs in to the console once, within 15 minutes
    Console {
        /// Where a browser reaches the service [default: --server, or where `windlass serve` listens]
        #[arg(long)]
        url: Option<String>,
    },
    /// Show the hosts, their leases and their load
    Hosts,
    /// Write a consistent copy of the whole store to a file
    Export { file: PathBuf },
}

#[derive(Args)]
#[group(skip)]
pub struct Start {
    /// The input as JSON; @FILE reads a file, and - standard input [default: {}]
    #[arg(long, short, value_name = "JSON", allow_hyphen_values = true)]
    pub input: Option<String>,
    /// The instance's id. The same id and input again is the same instance
    #[arg(long)]
    pub id: Option<String>,
}

#[derive(Args)]
pub struct Event {
    /// The instance
    pub id: Option<String>,
    /// The event's type
    #[arg(long = "type", short, required_unless_present = "event", value_name = "TYPE")]
    pub event_type: Option<String>,
    /// Its data as JSON; @FILE reads a file, and - standard input
    #[arg(long, short, value_name = "JSON", allow_hyphen_values = true)]
    pub data: Option<String>,
    /// Its source [default: /windlass/cli]
    #[arg(long)]
    pub source: Option<String>,
    /// Its subject
    #[arg(long)]
    pub subject: Option<String>,
    /// Its id. The same source and id again is a duplicate [default: a fresh one]
    #[arg(long, value_name = "ID")]
    pub event_id: Option<String>,
    /// The whole event as JSON, @FILE or -; the other options override its attributes
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    pub event: Option<String>,
}

#[derive(Args)]
#[group(id = "selection")]
#[command(next_help_heading = "Selector")]
pub struct Selection {
    /// NAME or NAMESPACE.NAME
    #[arg(long, short)]
    pub workflow: Option<String>,
    /// One or more, with commas
    #[arg(long, short, value_delimiter = ',')]
    pub status: Vec<Status>,
    /// The name or path of the task that they wait or stopped at
    #[arg(long)]
    pub task: Option<String>,
    /// The type of the error that stopped them, such as `timeout`
    #[arg(long, visible_alias = "error", value_name = "TYPE")]
    pub error_type: Option<String>,
    /// Started since: a length of time such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Started before, likewise
    #[arg(long, value_name = "TIME")]
    pub before: Option<String>,
}

#[derive(Args)]
pub struct Targets {
    /// Instances
    #[arg(required_unless_present_any = ["selection", "all"], conflicts_with_all = ["selection", "all"])]
    pub ids: Vec<String>,
    /// Only name the instances
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub selector: Selection,
    /// Every instance that the command applies to
    #[arg(long, help_heading = "Selector")]
    pub all: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "ts")]
    Typescript,
    C,
}

#[test]
fn the_options_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}

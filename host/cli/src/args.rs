//! The command line.

mod operations;
mod tenants;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use windlass::Span;

pub use self::operations::*;
pub use self::tenants::*;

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

impl Global {
    /// The variables that are meant for an operator's commands do not redirect an application's own host.
    pub fn for_an_application(self, config: Option<PathBuf>, store: Option<String>) -> Self {
        Self { config: config.or(self.config), store: store.or(self.store), server: None, tenant: None, ..self }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a workflow to its end, or resume the instance with this id
    #[command(after_help = "Exit status: 0 completed, 1 faulted or cancelled, 2 refused, 3 suspended.")]
    Run {
        /// The workflow's file, or COMPONENT.NAME of one in code
        #[arg(value_name = "WORKFLOW")]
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
        /// Build and deploy again whenever a workflow, a component or its source changes
        #[arg(long)]
        watch: bool,
        /// Serve HTTPS with the certificate and its chain in this PEM file
        #[arg(long, env = "WINDLASS_TLS_CERT", value_name = "FILE", requires = "tls_key")]
        tls_cert: Option<PathBuf>,
        /// The PEM file with the certificate's private key
        #[arg(long, env = "WINDLASS_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
        tls_key: Option<PathBuf>,
    },
    /// Be the host of an application that runs this command as its child
    #[command(hide = true)]
    Host,
    /// Create a project, or within one add an activity
    New {
        /// The name of the project and its activity
        name: PathBuf,
        /// The activity's language
        #[arg(long, short, visible_alias = "lang", value_enum, default_value_t = Language::Rust)]
        language: Language,
        /// What its workflow is written in
        #[arg(long, value_enum, default_value_t = Notation::Yaml)]
        workflow: Notation,
    },
    /// Build the project's components
    Build {
        /// Activities [default: all that have a source folder]
        names: Vec<String>,
    },
    /// Pin components from registries to what their tags name now
    Update {
        /// Activities [default: all whose component is oci://…]
        names: Vec<String>,
    },
    /// Show what a component exports and needs
    Inspect {
        /// A .wasm file, oci://REGISTRY/NAME:TAG, or an activity of the project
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "ts")]
    Typescript,
    C,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Notation {
    Yaml,
    /// The activity's language
    Code,
}

#[test]
fn the_options_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}

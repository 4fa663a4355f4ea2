//! The operator's commands, and their options.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use windlass::{Span, Status};

/// What works alike on a store, on a folder that another process holds, and on a server.
#[derive(Subcommand)]
pub enum Operation {
    /// Deploy workflows with their components, while instances run
    Deploy {
        /// Workflows [default: the project's]
        files: Vec<PathBuf>,
        /// Only check, and show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// List the deployments that can be rolled back to, newest first
    Deployments,
    /// Go back to an earlier deployment, for new starts
    Rollback {
        /// Its digest, or the start of that [default: the one before the project's last]
        digest: Option<String>,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove a workflow and its schedule, for new starts
    Undeploy {
        /// NAME, NAMESPACE.NAME, or either with @VERSION
        workflow: String,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// List the schedules, and when each is next due
    Schedules,
    /// Start an instance of a deployed workflow
    Start(Launch),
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
    History {
        id: String,
        /// With the whole of each input and output
        #[arg(long)]
        full: bool,
    },
    /// Print the value of one of an instance's queries
    Query { id: String, name: String },
    /// Send a CloudEvent to an instance, or with no id to all that listen
    Send {
        /// The instance
        id: Option<String>,
        /// Start the instance as one of this workflow, if the id is new or its last run is over
        #[arg(long, short, requires = "id", value_name = "NAME")]
        workflow: Option<String>,
        #[command(flatten)]
        event: Event,
    },
    /// Send a request to an instance, and print its reply
    #[command(
        after_help = "Exit status: 0 replied, 4 taken and not yet answered, 5 refused by the workflow, 6 not taken, 7 taken and never answered."
    )]
    Ask {
        /// The instance
        id: String,
        /// How long it has to take the request and to answer
        #[arg(long, default_value = "30s", value_name = "DURATION")]
        wait: Span,
        #[command(flatten)]
        event: Event,
    },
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
    /// Move unfinished and resumable instances to the newest deployment
    #[command(after_help = "Exit status: 0 all have moved, 2 some do not fit, 4 some wait for their host.")]
    Migrate {
        /// The task with the name or path OLD is now NEW. With no NEW, it is gone for good
        #[arg(long, value_name = "OLD=NEW")]
        map: Vec<String>,
        /// Refuse instances whose newest deployment is not this one, which --dry-run names. Repeat it for more
        #[arg(long, value_name = "DIGEST")]
        to: Vec<String>,
        #[command(flatten)]
        targets: Targets,
    },
    /// Start a new instance at a top-level task of one that has ended
    Rerun(Rerun),
    /// Delete instances that have ended
    Purge {
        /// Also faulted ones that keep unread events, which are lost
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        targets: Targets,
    },
    /// Print a link that signs in to the console once, within 15 minutes
    Console {
        /// Where a browser reaches the service [default: --server, or where `windlass serve` listens]
        #[arg(long)]
        url: Option<String>,
    },
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(Token),
    /// Create, change, meter and delete tenants
    #[command(subcommand)]
    Tenant(super::TenantCommand),
    /// Install, upgrade, list and remove components by themselves
    #[command(subcommand)]
    Plugin(super::PluginCommand),
    /// Show the hosts, their leases, their load and their troubles
    Hosts,
    /// Give back the disk space that the store no longer needs
    Compact,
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
pub struct Launch {
    /// NAME, NAMESPACE.NAME, or either with @VERSION
    pub workflow: String,
    #[command(flatten)]
    pub start: Start,
    /// Begin a new run under the id, if its last one has ended and cannot be resumed
    #[arg(long, requires = "id", value_parser = ["ended"], value_name = "WHICH")]
    pub reuse: Option<String>,
    /// Do nothing before: a length of time from now such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    pub at: Option<String>,
    #[command(flatten)]
    pub until_the_end: UntilTheEnd,
}

#[derive(Args)]
pub struct UntilTheEnd {
    /// Wait for its end, for at most this long, and exit as `run` does
    #[arg(long, num_args = 0..=1, default_missing_value = "36500d", value_name = "DURATION")]
    pub wait: Option<Span>,
}

#[derive(Args)]
pub struct Rerun {
    /// The instance that has ended
    #[arg(value_name = "ID")]
    pub source: String,
    /// The top-level task to begin at
    #[arg(long, value_name = "TASK")]
    pub from: String,
    /// The new instance's id [default: a fresh one]
    #[arg(long, value_name = "NEW")]
    pub id: Option<String>,
    /// Run the newest deployment of the workflow
    #[arg(long)]
    pub latest: bool,
    #[command(flatten)]
    pub until_the_end: UntilTheEnd,
}

#[derive(Subcommand)]
pub enum Token {
    /// Print a new token. It cannot be shown again
    Create {
        /// What it may do
        #[arg(long, value_parser = ["read", "start", "operate", "deploy", "worker"])]
        role: String,
        /// What history calls it
        #[arg(long)]
        name: Option<String>,
        /// Only for this workflow; repeat it for more
        #[arg(long, short, value_name = "NAME")]
        workflow: Vec<String>,
        /// For a worker: an activity that it may offer; repeat it for more
        #[arg(long, short, value_name = "NAME")]
        activity: Vec<String>,
        /// How long it lasts, such as 30d [default: until it is revoked]
        #[arg(long, value_name = "DURATION")]
        expires: Option<Span>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token, on every host
    Revoke {
        /// Its id or its name
        id: String,
    },
}

#[derive(Args)]
pub struct Event {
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
    /// A label and its value; repeat it for more
    #[arg(long, short, value_name = "NAME=VALUE")]
    pub label: Vec<String>,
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

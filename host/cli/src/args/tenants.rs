//! The commands for tenants and their plugins.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use windlass::{Size, Span};

#[derive(Subcommand)]
pub enum TenantCommand {
    /// Create a tenant, on every host
    Create {
        name: String,
        /// Its settings, in TOML [default: no grants, and the default quotas]
        #[arg(long, value_name = "FILE")]
        settings: Option<PathBuf>,
    },
    /// Replace a tenant's settings
    Change {
        name: String,
        /// All its settings, in TOML
        #[arg(long, value_name = "FILE")]
        settings: PathBuf,
    },
    /// List the tenants
    List,
    /// Show a tenant's settings, without the values of its secrets
    Show { name: String },
    /// Show what a tenant and each of its plugins have used
    Usage { name: String },
    /// Stop a tenant's work, erase all of it, and print its final usage
    Delete {
        name: String,
        /// It cannot be undone, so this must be given
        #[arg(long, required = true)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Install a component by itself, or upgrade it. Any workflow of the tenant can call it
    Install(Box<Installation>),
    /// List the plugins
    List,
    /// Remove a plugin that no deployed workflow calls
    Remove { name: String },
}

#[derive(Args)]
pub struct Installation {
    /// What workflows call it
    pub name: String,
    /// Its .wasm file
    pub file: PathBuf,
    /// An origin that it may send HTTP to; repeat it for more, like the options below
    #[arg(long, value_name = "ORIGIN")]
    pub allow_http: Vec<String>,
    /// A secret that its requests get
    #[arg(long, value_name = "NAME")]
    pub secret: Vec<String>,
    /// A database that it may use
    #[arg(long, value_name = "NAME")]
    pub database: Vec<String>,
    /// A function of the application that it may call
    #[arg(long, value_name = "NAME")]
    pub host_function: Vec<String>,
    /// A bucket that it may open with wasi:keyvalue
    #[arg(long, value_name = "BUCKET")]
    pub key_value: Vec<String>,
    /// A plain setting
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub set: Vec<(String, String)>,
    /// How long a call may take [default: 30s]
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
    /// How much memory a call may have [default: 128MiB]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

//! The `windlass` command.

mod args;
mod client;
mod commands;
mod failure;
mod files;
mod memory;
mod place;
mod render;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use windlass::telemetry::Telemetry;

use self::args::Cli;
use self::failure::Failure;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Logs go to standard error as `WINDLASS_LOG` says, and spans to OpenTelemetry if it is set up.
fn set_up_tracing() -> Result<Option<Telemetry>, Failure> {
    let logged = match std::env::var("WINDLASS_LOG") {
        Ok(filter) => filter.parse().map_err(|error| {
            Failure::refused(format!("WINDLASS_LOG is not valid: {error}"), "write it like `debug` or `windlass=debug`")
        })?,
        Err(_) => Targets::new().with_target("windlass", LevelFilter::WARN),
    };
    let telemetry = Telemetry::from_env().map_err(|cause| Failure::refused(cause, "check the OTEL_* variables"))?;
    let spans = telemetry
        .as_ref()
        .map(|telemetry| telemetry.layer().with_filter(Targets::new().with_target("windlass", LevelFilter::INFO)));
    tracing_subscriber::registry()
        .with(spans)
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_filter(logged))
        .init();
    Ok(telemetry)
}

fn main() -> ExitCode {
    if cfg!(target_feature = "crt-static") {
        windlass_platform::names::use_only_built_in_lookups();
    }
    windlass::compile_in_child_processes();
    windlass_sled::allocate_statistics();
    let cli = Cli::parse();
    let as_json = cli.global.json;
    windlass_platform::limits::raise_descriptors();
    let run = || {
        let _telemetry = set_up_tracing()?;
        let executor = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let result = executor.block_on(commands::run(cli));
        executor.shutdown_timeout(std::time::Duration::from_secs(5));
        result
    };
    run().unwrap_or_else(|failure| failure.report(as_json))
}

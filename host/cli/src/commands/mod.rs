//! One module for each kind of command.

mod act;
mod build;
mod check;
mod console;
mod deploy;
mod embedded;
mod examine;
mod hosting;
mod hosts;
mod look;
mod migrate;
mod new;
mod operate;
mod run;
mod send;
mod serve;
mod start;
mod tenants;
mod test;
mod token;
mod toolchains;
mod transfer;
mod update;
mod watch;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::args::{Cli, Command, Operation};
use crate::failure::Outcome;
use crate::place::Place;

pub async fn run(Cli { command, global }: Cli) -> Outcome {
    match command {
        Command::Run { file, start, quiet } => run::run(Place::find(global, Some(&file))?, file, start, quiet).await,
        Command::Check { files } => check::check(Place::find(global, files.first())?, &files).await,
        Command::Serve { listen, watch, tls_cert, tls_key } => {
            serve::serve(Place::find(global, None)?, &listen, watch, tls_cert.zip(tls_key)).await
        }
        Command::Host => embedded::host(global).await,
        Command::New { name, language, workflow } => new::new(&Place::find(global, None)?, &name, language, workflow),
        Command::Build { names } => build::build(&Place::find(global, None)?, &names),
        Command::Update { names } => update::update(&Place::find(global, None)?, &names),
        Command::Inspect { component } => examine::inspect(global, &component).await,
        Command::Test { files } => test::test(global, &files).await,
        Command::Graph { file } => examine::graph(global, &file),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "windlass", &mut script);
            crate::render::say(String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Import { file } => transfer::import(&Place::find(global, None)?, &file).await,
        Command::Operate(operation) => {
            let workflow = if let Operation::Deploy { files, .. } = &operation { files.first() } else { None };
            operate::operate(&Place::find(global, workflow)?, operation).await
        }
    }
}

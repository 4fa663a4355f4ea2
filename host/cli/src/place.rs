//! Where a command works: the project and its store, with the command line's overrides.

use std::io::Read;
use std::path::{Path, PathBuf};

use windlass::project::{Project, StoreLocation, as_text, read_file};
use windlass::{Diagnostic, RuntimeBuilder, Value};
use windlass_core::diagnostic::Position;
use windlass_core::limits;

use crate::args::Global;
use crate::failure::{Failure, Outcome};

#[derive(Clone)]
pub struct Place {
    pub global: Global,
    pub project: Project,
}

impl Place {
    pub fn find(global: Global, workflow: Option<&PathBuf>) -> Outcome<Self> {
        let project =
            global.config.as_deref().map_or_else(|| Project::find(workflow.map(PathBuf::as_path)), Project::open)?;
        Ok(Self { global, project })
    }

    pub fn store(&self) -> Outcome<StoreLocation> {
        match &self.global.store {
            Some(store) => Ok(StoreLocation::parse(store, Path::new(""))?),
            None => Ok(self.project.store()?),
        }
    }

    /// The runtime's settings, with no store yet.
    pub fn builder(&self) -> RuntimeBuilder {
        let builder = self.global.host_id.iter().fold(self.project.builder(), RuntimeBuilder::host_id);
        let builder = self.global.lease.iter().fold(builder, |builder, lease| builder.lease(lease.0));
        match self.store() {
            Ok(StoreLocation::Sled(folder)) => builder.protect(folder),
            _ => builder,
        }
    }

    /// Where `serve` keeps the token that it generates.
    pub fn token_file(&self) -> Outcome<PathBuf> {
        let folder = match self.store()? {
            StoreLocation::Sled(folder) => folder,
            StoreLocation::Postgres(_) => self.project.folder().join(".windlass"),
        };
        Ok(folder.join(windlass::service::TOKEN_FILE))
    }

    /// For the commands that host instances themselves.
    pub fn require_own_store(&self, instead: &str) -> Outcome<()> {
        match (&self.global.server, self.global.tenant.as_deref()) {
            (Some(_), _) => {
                Err(Failure::refused("this command works on a store, not with --server or WINDLASS_SERVER", instead))
            }
            (_, None | Some("default")) => Ok(()),
            _ => Err(Failure::refused("this command takes no --tenant or WINDLASS_TENANT", instead)),
        }
    }
}

/// The JSON of an option: written out, in `@FILE`, or with `-` on standard input.
pub fn json_argument(option: &str, argument: &str) -> Outcome<Value> {
    let (place, bytes) = match argument.strip_prefix('@') {
        Some(file) => (file, read_file(Path::new(file), 4 * limits::VALUE_BYTES)?),
        None if argument == "-" => {
            let mut bytes = Vec::new();
            std::io::stdin().take(4 * limits::VALUE_BYTES as u64).read_to_end(&mut bytes)?;
            ("standard input", bytes)
        }
        None => (option, argument.into()),
    };
    let text = as_text(place, bytes)?;
    let value = Value::from_json(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let position = error.position().map(|(line, column)| Position { line: line as u32, column: column as u32 });
        let cause = error.cause();
        let help = format!("write it like {option} '{{\"sku\": \"rope\"}}', or {option} @FILE");
        let refusal = Diagnostic::new(format!("{option} is not JSON: {cause}")).at(place, position);
        if place == option { refusal.help(help) } else { refusal }.noting_odd_spaces(&text)
    })?;
    value.within_limits().map_err(|excess| Diagnostic::new(format!("{option} {excess}")).at(place, None))?;
    Ok(value)
}

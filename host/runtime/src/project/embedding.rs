//! What an application in another language gives the host that it runs as a child.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use windlass_core::Diagnostic;

use super::config::{ActivityConfig, WorkerConfig};
use super::{Project, read_text};
use crate::Result;

/// `docs/worker-protocol.md` has its members.
#[doc(hidden)]
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embedding {
    pub config: Option<PathBuf>,
    pub store: Option<String>,
    pub listen: Option<String>,
    activities: BTreeMap<String, WorkerConfig>,
    workflows: Option<Vec<PathBuf>>,
    components: Option<BTreeMap<String, PathBuf>>,
}

/// The settings' paths are relative to their file, and the application's to where it runs.
fn from_here(path: &Path) -> Result<PathBuf, Diagnostic> {
    std::path::absolute(path).map_err(|error| Diagnostic::new(format!("cannot find `{}`: {error}", path.display())))
}

impl Embedding {
    /// Adds it to the project's settings. An activity's limits there hold unless the application states some.
    pub fn apply_to(self, project: &mut Project) -> Result<()> {
        let config = &mut project.config;
        for (name, limits) in self.activities {
            let declared = config.workers.entry(name).or_default();
            if limits != WorkerConfig::default() {
                *declared = limits;
            }
        }
        for (name, file) in self.components.unwrap_or_default() {
            let is_no_path = super::ready_name(&file).or(super::oci::in_registry(&file)).is_some();
            let component = if is_no_path { file } else { from_here(&file)? };
            config
                .activities
                .insert(Spanned::new(0..0, name), ActivityConfig { component, ..ActivityConfig::default() });
        }
        let Some(files) = self.workflows else { return Ok(()) };
        let mut patterns = Vec::new();
        for file in files {
            if !file.is_dir() {
                read_text(&file)?;
            }
            patterns.push(Spanned::new(0..0, glob::Pattern::escape(&from_here(&file)?.to_string_lossy())));
        }
        config.workflows = Some(patterns);
        Ok(())
    }
}

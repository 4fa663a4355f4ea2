//! What a project's files make, before it is deployed.

use std::path::PathBuf;

use windlass_activity::source_section;
use windlass_core::Diagnostic;
use windlass_core::definition::Definition;
use windlass_core::diagnostic::listed;
use windlass_deploy::catalog::label;

use crate::code::definitions_in_code;
use crate::{Bundle, Error, Result, RuntimeBuilder};

/// What was gathered, and what could not be.
pub struct Gathered {
    /// What could be read.
    pub bundle: Bundle,
    /// The files that it was made from.
    pub files: Vec<PathBuf>,
    /// The first file's workflow, if that loads.
    pub first: Option<Definition>,
    /// The workflow in code that it was gathered for.
    pub(super) wanted_in_code: Option<String>,
    pub(super) refusals: Vec<Diagnostic>,
    /// Secrets and databases that the settings name and that cannot be read here.
    pub(super) unreadable: Vec<(String, Diagnostic)>,
    /// What is wrong in the settings of the service, if the whole project was gathered.
    pub(super) service_faults: Vec<Diagnostic>,
    /// Components whose files cannot be read.
    pub(super) missing: Vec<String>,
}

impl Gathered {
    /// The bundle, for a host that checks it against its own grants.
    ///
    /// # Errors
    /// If a file could not be read.
    pub fn into_bundle(self) -> Result<Bundle> {
        if self.refusals.is_empty() { Ok(self.bundle) } else { Err(Error::Refused(self.refusals)) }
    }

    /// Finds everything that would refuse the bundle on the runtime of `builder`. Returns its workflows in code.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons.
    pub async fn check(&self, builder: &mut RuntimeBuilder) -> Result<Vec<Definition>> {
        let found = if let Err(Error::Refused(found)) = builder.check(&self.bundle).await { found } else { Vec::new() };
        let unreadable = self.unreadable.iter().map(|(_, refusal)| refusal.clone());
        let follows =
            |refusal: &Diagnostic| self.unreadable.iter().any(|(subject, _)| refusal.message.contains(subject));
        let mut refusals = self.with_causes(unreadable.chain(found.into_iter().filter(|refusal| !follows(refusal))));
        refusals.extend(self.service_faults.iter().cloned());
        if refusals.is_empty() {
            Ok(definitions_in_code(&self.bundle, builder).await)
        } else {
            Err(Error::Refused(refusals))
        }
    }

    /// Whether it was gathered for a workflow in code.
    pub fn wants_code(&self) -> bool {
        self.wanted_in_code.is_some()
    }

    /// The name of the workflow that it was gathered for.
    pub fn wanted_name(&self) -> String {
        let first = || Some(self.first.as_ref()?.name.to_string());
        self.wanted_in_code.clone().or_else(first).unwrap_or_default()
    }

    /// The workflow that it was gathered for. `in_code` is what [`check`](Self::check) gave.
    ///
    /// # Errors
    /// If there is none.
    pub fn wanted<'a>(&'a self, in_code: &'a [Definition]) -> Result<&'a Definition, Diagnostic> {
        let Some(wanted) = &self.wanted_in_code else {
            return self.first.as_ref().ok_or_else(|| Diagnostic::new("the workflow did not load"));
        };
        let name_of = |definition: &Definition| label(&definition.name);
        in_code.iter().find(|definition| *name_of(definition) == **wanted).ok_or_else(|| {
            let help = format!(
                "the project's code has {}; after an edit, run `windlass build`",
                listed(in_code.iter().map(name_of))
            );
            Diagnostic::new(format!("no file or workflow `{wanted}`")).help(help)
        })
    }

    /// The same for the same files and settings.
    pub fn digest(&self) -> String {
        windlass_activity::components::digest(&serde_json::to_vec(&self.bundle).unwrap_or_default()).to_string()
    }

    /// The components that run source which was handed to them after their build.
    pub fn quickly_built(&self) -> impl Iterator<Item = &String> {
        let components = self.bundle.components.iter();
        components.filter(|(_, component)| source_section::split(&component.bytes).is_some()).map(|(name, _)| name)
    }

    /// The files that could not be read, and those of the bundle's refusals that do not follow from that.
    pub fn with_causes(&self, found: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
        let follows = |refusal: &Diagnostic| {
            // A document that could not be got is refused where the workflow names it.
            let has_its_place = |cause: &Diagnostic| (&cause.file, cause.position) == (&refusal.file, refusal.position);
            let is_explained = refusal.position.is_some() && self.refusals.iter().any(has_its_place);
            is_explained
                || self.missing.iter().any(|name| refusal.message.starts_with(&format!("no activity `{name}.")))
        };
        self.refusals.iter().cloned().chain(found.into_iter().filter(|refusal| !follows(refusal))).collect()
    }
}

//! Gathers workflow files with the children and components that they need.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use windlass_core::Diagnostic;
use windlass_core::definition::WorkflowName;
use windlass_core::load::{self, Loaded, Target};

use super::config::ThrottleConfig;
use super::{Project, read_text};
use crate::{Bundle, Component, ComponentSettings, Error, Result, RuntimeBuilder};

/// A workflow file that has been read.
struct Candidate {
    path: PathBuf,
    text: String,
    loaded: Loaded,
}

impl Candidate {
    fn read(path: &Path) -> Result<Self, Diagnostic> {
        let text = read_text(path)?;
        Ok(Self { path: path.into(), loaded: load::load(&path.display().to_string(), &text), text })
    }

    fn targets(&self) -> impl Iterator<Item = &Target> {
        self.loaded.references.iter().map(|reference| &reference.target)
    }

    fn is_child_of(&self, parent: &Self) -> bool {
        let Some(name) = &self.loaded.name else { return false };
        parent.targets().any(|target| match target {
            Target::Workflow(child) => {
                (&child.namespace, &child.name) == (&name.namespace, &name.name)
                    && [WorkflowName::LATEST, &name.version].contains(&&*child.version)
            }
            Target::AnyWorkflow => self.loaded.definition.is_some(),
            _ => false,
        })
    }
}

/// What was gathered, and what could not be.
pub struct Gathered {
    /// What could be read.
    pub bundle: Bundle,
    /// The files that it was made from.
    pub files: Vec<PathBuf>,
    /// The first file's workflow, if that loads.
    pub first: Option<windlass_core::definition::Definition>,
    refusals: Vec<Diagnostic>,
    /// Secrets and databases that the settings name and that cannot be read here.
    unreadable: Vec<(String, Diagnostic)>,
    /// What is wrong in the settings of the service, if the whole project was gathered.
    service_faults: Vec<Diagnostic>,
    /// Components whose files cannot be read.
    missing: Vec<String>,
}

impl Gathered {
    /// The bundle, for a host that checks it against its own grants.
    ///
    /// # Errors
    /// If a file could not be read.
    pub fn into_bundle(self) -> Result<Bundle> {
        if self.refusals.is_empty() { Ok(self.bundle) } else { Err(Error::Refused(self.refusals)) }
    }

    /// Finds everything that would refuse the bundle on the runtime of `builder`.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons.
    pub async fn check(&self, builder: &mut RuntimeBuilder) -> Result<()> {
        let found = if let Err(Error::Refused(found)) = builder.check(&self.bundle).await { found } else { Vec::new() };
        let unreadable = self.unreadable.iter().map(|(_, refusal)| refusal.clone());
        let follows =
            |refusal: &Diagnostic| self.unreadable.iter().any(|(subject, _)| refusal.message.contains(subject));
        let mut refusals = self.with_causes(unreadable.chain(found.into_iter().filter(|refusal| !follows(refusal))));
        refusals.extend(self.service_faults.iter().cloned());
        if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
    }

    /// The files that could not be read, and those of the bundle's refusals that do not follow from that.
    pub fn with_causes(&self, found: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
        let follows = |refusal: &Diagnostic| {
            self.missing.iter().any(|name| refusal.message.starts_with(&format!("no activity `{name}.")))
        };
        self.refusals.iter().cloned().chain(found.into_iter().filter(|refusal| !follows(refusal))).collect()
    }
}

/// The files in a folder that have a `document` key. A YAML file that cannot be read counts, so that it is reported.
fn workflows_in(folder: &Path) -> Vec<PathBuf> {
    let names = std::fs::read_dir(if folder == Path::new("") { Path::new(".") } else { folder })
        .into_iter()
        .flatten()
        .flatten();
    let is_workflow = |path: &PathBuf| match path
        .extension()
        .and_then(|ending| ending.to_str())
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("yaml" | "yml") => {
            path.is_file()
                && read_text(path).map_or_else(|refusal| refusal.position.is_some(), |text| load::is_workflow(&text))
        }
        Some("json") => read_text(path).is_ok_and(|text| text.contains("\"dsl\"") && load::is_workflow(&text)),
        _ => false,
    };
    let visible = names.map(|entry| entry.file_name()).filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    visible.map(|name| folder.join(name)).filter(is_workflow).collect::<BTreeSet<_>>().into_iter().collect()
}

/// What a pattern finds beside workflows: their tests, and what editors and file managers leave behind.
fn is_no_workflow(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_test = [".test.yaml", ".test.yml", ".test.json"].iter().any(|ending| name.ends_with(ending));
    is_test || name.starts_with(['.', '#']) || name.ends_with('~')
}

impl Project {
    /// The project's workflow files.
    ///
    /// # Errors
    /// If a pattern in `workflows` is not valid or finds nothing.
    pub fn workflow_files(&self) -> Result<Vec<PathBuf>> {
        let Some(patterns) = &self.config.workflows else { return Ok(workflows_in(&self.folder)) };
        let mut files = Vec::new();
        for pattern in patterns {
            let full = Path::new(&glob::Pattern::escape(&self.folder.to_string_lossy())).join(pattern.get_ref());
            let found = glob::glob(&full.to_string_lossy())
                .map_err(|error| self.refusal(pattern.span(), format!("this is no pattern: {}", error.msg)))?;
            let before = files.len();
            let is_pattern = glob::Pattern::escape(pattern.get_ref()) != *pattern.get_ref();
            let found = found.flatten().filter(|path| !is_pattern || !is_no_workflow(path));
            files.extend(found.flat_map(|path| if path.is_dir() { workflows_in(&path) } else { vec![path] }));
            if files.len() == before {
                return Err(self.refusal(pattern.span(), format!("no workflow file matches `{pattern}`")).into());
            }
        }
        Ok(files)
    }

    /// Gathers `files`, the children that they can start from among the project's workflows and the files beside them,
    /// and the components that they call. A component that the settings do not name is `NAME.wasm` beside a file.
    ///
    /// With no files, it gathers all the project's workflows and components.
    ///
    /// # Errors
    /// As for [`workflow_files`](Self::workflow_files).
    pub fn gather(&self, files: &[PathBuf]) -> Result<Gathered> {
        let (own, mut refusals, mut seen) = (self.workflow_files()?, Vec::new(), HashSet::new());
        let mut is_new = |path: &PathBuf| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        let wanted = (if files.is_empty() { &own[..] } else { files }).iter().filter(|path| is_new(path));
        let mut chosen: Vec<_> =
            wanted.filter_map(|path| Candidate::read(path).map_err(|refusal| refusals.push(refusal)).ok()).collect();
        let folders: BTreeSet<_> = chosen.iter().filter_map(|file| file.path.parent()).map(Path::to_owned).collect();
        if chosen
            .iter()
            .flat_map(Candidate::targets)
            .any(|target| matches!(target, Target::Workflow(_) | Target::AnyWorkflow))
        {
            let others = folders.iter().flat_map(|folder| workflows_in(folder)).chain(own).filter(is_new);
            let mut others: Vec<_> = others.filter_map(|path| Candidate::read(&path).ok()).collect();
            // An edited copy of a file that is given does not compete with it.
            others.retain(|other| chosen.iter().all(|file| file.loaded.name != other.loaded.name));
            let mut parent = 0;
            while parent < chosen.len() {
                let children: Vec<_> = others.extract_if(.., |other| other.is_child_of(&chosen[parent])).collect();
                chosen.extend(children);
                parent += 1;
            }
        }

        let bundle = chosen
            .iter()
            .fold(Bundle::new(), |bundle, file| bundle.source(file.path.display().to_string(), &file.text));
        let mut gathered = Gathered {
            bundle: if files.is_empty() { self.own(bundle) } else { self.own(bundle).partial() },
            files: chosen.iter().map(|file| file.path.clone()).chain(self.config_file().map(Path::to_owned)).collect(),
            first: chosen.first().and_then(|file| file.loaded.definition.clone()),
            refusals,
            unreadable: Vec::new(),
            service_faults: Vec::new(),
            missing: Vec::new(),
        };
        #[cfg(feature = "service")]
        if files.is_empty() {
            gathered.service_faults = self.check_webhooks();
        }
        let (mut components, mut secrets) = (BTreeSet::new(), BTreeSet::new());
        for target in chosen.iter().flat_map(Candidate::targets) {
            match target {
                Target::Activity { name, .. } => {
                    components.extend(name.split_once('.').map(|(component, _)| component))
                }
                Target::Secret(name) => drop(secrets.insert(name.to_string())),
                _ => {}
            }
        }
        components
            .extend(self.config.activities.keys().map(|name| name.get_ref().as_str()).filter(|_| files.is_empty()));
        components.into_iter().for_each(|name| self.add_component(name, &folders, &mut gathered));

        let settings = || gathered.bundle.components.values().map(|component| &component.settings);
        secrets.extend(settings().flat_map(|settings| settings.secrets.clone()));
        let databases: BTreeSet<_> = settings().flat_map(|settings| &settings.databases).collect();
        let secrets = secrets.iter().filter_map(|name| Some((format!("secret `{name}`"), self.secret(name)?.err()?)));
        let databases =
            databases.into_iter().filter_map(|name| Some((format!("database `{name}`"), self.database(name)?.err()?)));
        gathered.unreadable = secrets.chain(databases).collect();
        Ok(gathered)
    }

    fn own(&self, bundle: Bundle) -> Bundle {
        match &self.config.project {
            Some(name) => bundle.named(name),
            None => bundle.of_unnamed_project(),
        }
    }

    fn add_component(&self, name: &str, folders: &BTreeSet<PathBuf>, gathered: &mut Gathered) {
        let (path, settings) = match self.config.activities.get(name) {
            Some(config) => {
                let mut settings = ComponentSettings::default();
                settings.timeout = config.timeout.unwrap_or(settings.timeout);
                settings.timeout_is_default = config.timeout.is_none();
                settings.memory = config.memory.unwrap_or(settings.memory);
                settings.allow_http.clone_from(&config.allow_http);
                settings.secrets.clone_from(&config.secrets);
                settings.databases.clone_from(&config.databases);
                settings.dirs = config.dirs.iter().map(|dir| dir.dir(&self.folder)).collect();
                settings.config = config.config.iter().map(|(key, value)| (key.clone(), value.text())).collect();
                settings.reuse = config.reuse;
                settings.throttle =
                    ThrottleConfig { concurrency: config.concurrency, rate: config.rate, breaker: config.breaker }
                        .into();
                (self.folder.join(&config.component), settings)
            }
            None if name.contains(['/', '\\']) => return,
            None => match folders.iter().map(|folder| folder.join(format!("{name}.wasm"))).find(|path| path.exists()) {
                Some(path) => (path, ComponentSettings::default()),
                None => return,
            },
        };
        match Component::from_file(&path) {
            Ok(mut component) => {
                component.settings = settings;
                gathered.bundle.components.insert(name.into(), component);
            }
            Err(Error::Refused(mut refusals)) => {
                gathered.refusals.append(&mut refusals);
                gathered.missing.push(name.into());
            }
            Err(_) => {}
        }
        gathered.files.push(path);
    }
}

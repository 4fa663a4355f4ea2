//! Gathers workflow files with the children and components that they need.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use windlass_core::Diagnostic;
use windlass_core::code::as_name;
use windlass_core::definition::WorkflowName;
use windlass_core::load::{self, Loaded, Target};

use super::config::ThrottleConfig;
use super::oci::in_registry;
use super::{Gathered, Project, read_text, ready_name};
use crate::{Bundle, Component, ComponentSettings, Error, Result};

/// A workflow file that has been read.
struct Candidate {
    path: PathBuf,
    text: String,
    loaded: Loaded,
}

/// What is gathered besides the files that are given.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    WhatIsNamed,
    Everything,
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

    /// Gathers for one workflow: its file, or `COMPONENT.NAME` of one in code, which may call all that the project has.
    ///
    /// # Errors
    /// As for [`workflow_files`](Self::workflow_files).
    pub fn gather_for(&self, workflow: &Path) -> Result<Gathered> {
        if !self.names_code(workflow) {
            return self.gather(&[workflow.into()]);
        }
        let mut gathered = self.gather_files(&[], Reach::Everything)?;
        gathered.bundle = gathered.bundle.partial();
        gathered.service_faults.clear();
        gathered.wanted_in_code = Some(as_name(&workflow.file_name().unwrap_or_default().to_string_lossy()));
        Ok(gathered)
    }

    /// Whether `workflow` is no file, but `COMPONENT.NAME` of one of its components.
    pub fn names_code(&self, workflow: &Path) -> bool {
        let name = workflow.file_name().unwrap_or_default().to_string_lossy();
        name.split_once('.').is_some_and(|(component, rest)| {
            let is_a_file =
                workflow.exists() || ["yaml", "yml", "json"].iter().any(|end| rest.rsplit('.').next() == Some(end));
            self.has_component(component) && !is_a_file
        })
    }

    fn has_component(&self, namespace: &str) -> bool {
        self.config.activities.keys().any(|name| as_name(name.get_ref()) == as_name(namespace))
    }

    /// Gathers `files`, the children that they can start from among the project's workflows and the files beside them,
    /// and the components that they call. A component that the settings do not name is `NAME.wasm` beside a file.
    ///
    /// With no files, it gathers all the project's workflows and components.
    ///
    /// # Errors
    /// As for [`workflow_files`](Self::workflow_files).
    pub fn gather(&self, files: &[PathBuf]) -> Result<Gathered> {
        self.gather_files(files, if files.is_empty() { Reach::Everything } else { Reach::WhatIsNamed })
    }

    /// Whether a child is in no file, and may be in a component's code.
    fn starts_code(&self, files: &[Candidate]) -> bool {
        let in_a_file = |child: &WorkflowName| {
            let mut names = files.iter().filter_map(|file| file.loaded.name.as_ref());
            names.any(|name| (&name.namespace, &name.name) == (&child.namespace, &child.name))
        };
        let is_code = |child: &WorkflowName| self.has_component(&child.namespace) && !in_a_file(child);
        files
            .iter()
            .flat_map(Candidate::targets)
            .any(|target| matches!(target, Target::Workflow(child) if is_code(child)))
    }

    fn gather_files(&self, files: &[PathBuf], reach: Reach) -> Result<Gathered> {
        let (own, mut refusals, mut seen) = (self.workflow_files()?, Vec::new(), HashSet::new());
        let mut is_new = |path: &PathBuf| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        let others = if reach == Reach::Everything { &own[..] } else { &[] };
        let wanted = files.iter().chain(others).filter(|path| is_new(path));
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

        if reach == Reach::WhatIsNamed && self.starts_code(&chosen) {
            return self.gather_files(files, Reach::Everything);
        }

        let workers = self.config.workers.iter();
        let bundle = workers.fold(Bundle::new(), |bundle, (name, config)| bundle.worker(name, (*config).into()));
        let bundle =
            chosen.iter().fold(bundle, |bundle, file| bundle.source(file.path.display().to_string(), &file.text));
        let mut gathered = Gathered {
            bundle: if files.is_empty() { self.own(bundle) } else { self.own(bundle).partial() },
            files: chosen.iter().map(|file| file.path.clone()).chain(self.config_file().map(Path::to_owned)).collect(),
            first: chosen.first().and_then(|file| file.loaded.definition.clone()),
            wanted_in_code: None,
            refusals,
            unreadable: Vec::new(),
            service_faults: Vec::new(),
            missing: Vec::new(),
        };
        #[cfg(feature = "service")]
        if files.is_empty() {
            gathered.service_faults = self.check_webhooks();
        }
        gathered.add_documents(chosen.iter().map(|file| (file.path.display().to_string(), &file.loaded)));
        let (mut components, mut secrets) = (BTreeSet::new(), BTreeSet::new());
        for target in chosen.iter().flat_map(Candidate::targets) {
            match target {
                Target::Activity { name, .. } if !self.config.workers.contains_key(&**name) => {
                    components.extend(name.split_once('.').map(|(component, _)| component))
                }
                Target::Secret(name) => drop(secrets.insert(name.to_string())),
                _ => {}
            }
        }
        components.extend(
            self.config.activities.keys().map(|name| name.get_ref().as_str()).filter(|_| reach == Reach::Everything),
        );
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
                settings.host_functions.clone_from(&config.host_functions);
                settings.key_value.clone_from(&config.key_value);
                settings.dirs = config.dirs.iter().map(|dir| dir.dir(&self.folder)).collect();
                settings.config = config.config.iter().map(|(key, value)| (key.clone(), value.text())).collect();
                settings.reuse = config.reuse;
                let has_source = self.activities().any(|(known, source, _)| known == name && source.is_some());
                settings.schedules = config.schedules.unwrap_or(has_source);
                settings.throttle =
                    ThrottleConfig { concurrency: config.concurrency, rate: config.rate, breaker: config.breaker }
                        .into();
                (self.component_file(&config.component), settings)
            }
            None if name.contains(['/', '\\']) => return,
            None => match folders.iter().map(|folder| folder.join(format!("{name}.wasm"))).find(|path| path.exists()) {
                Some(path) => (path, ComponentSettings::default()),
                None => return,
            },
        };
        let is_pulled = self.config.activities.get(name).is_some_and(|config| in_registry(&config.component).is_some());
        let component = if is_pulled { self.component(Path::new(name)) } else { Component::from_file(&path) };
        match component {
            Ok(mut component) => {
                component.settings = settings;
                gathered.bundle.components.insert(name.into(), component);
            }
            Err(Error::Refused(mut refusals)) => {
                if self.config.activities.get(name).is_some_and(|config| ready_name(&config.component).is_some()) {
                    let help = "`windlass:sql` and `windlass:http` come with the packages of windlass; in a checkout, \
                                `make available` puts them there";
                    refusals.iter_mut().for_each(|refusal| refusal.help = Some(help.into()));
                }
                gathered.refusals.append(&mut refusals);
                gathered.missing.push(name.into());
            }
            Err(_) => {}
        }
        gathered.files.push(if is_pulled { self.lock_file() } else { path });
    }
}

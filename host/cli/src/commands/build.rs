//! `build`: each activity's source to its component.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use windlass::Component;
use windlass::project::{read_text, with_source};
use windlass_core::diagnostic::listed;

use super::toolchains;
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::note;

/// Folders that hold what tools make or fetch.
const NOT_SOURCE: [&str; 3] = ["target", "node_modules", "__pycache__"];
/// Folders whose edits only a full build takes in.
const BUILT_IN: [&str; 2] = ["sdk", "packages"];

/// An activity that has a source folder.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    folder: PathBuf,
    component: PathBuf,
}

impl Source {
    pub fn all(place: &Place) -> Vec<Self> {
        let source = |(name, folder, component): (&str, Option<PathBuf>, PathBuf)| {
            Some(Self { name: name.into(), folder: folder?, component })
        };
        place.project.activities().filter_map(source).collect()
    }

    /// What a build writes there, such as a lock file or the component itself, is no source.
    pub fn files(&self) -> Vec<PathBuf> {
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_made = name.starts_with(['.', '#']) || ["~", ".wasm", ".lock"].iter().any(|end| name.ends_with(end));
            entry.depth() == 0 || !is_made && !NOT_SOURCE.contains(&&*name)
        };
        let entries = walkdir::WalkDir::new(&self.folder).follow_links(true).into_iter().filter_entry(is_source);
        entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }

    pub fn files_newer_than_the_build(&self) -> BTreeSet<PathBuf> {
        let modified = |file: &Path| file.metadata().and_then(|found| found.modified()).ok();
        let built = modified(&self.component);
        self.files().into_iter().filter(|file| modified(file) > built).collect()
    }

    /// The component appears whole or not at all, so a host that watches it never sees half.
    fn replace_component(&self, make: impl FnOnce(&Path) -> Outcome<()>) -> Outcome<()> {
        let component = std::path::absolute(&self.component)?;
        let folder = component.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        let output = scratch.path().join("component.wasm");
        make(&output)?;
        Ok(fs::rename(output, component)?)
    }

    fn build(&self) -> Outcome<()> {
        if !self.folder.is_dir() {
            return Err(Failure::refused(
                format!("the source of `{}` is no folder: {}", self.name, self.folder.display()),
                "correct its `source` in windlass.toml",
            ));
        }
        note(format!("building {}", self.name));
        self.replace_component(|output| toolchains::build(&self.folder, output))?;
        note(format!("built {}", self.component.display()));
        Ok(())
    }

    fn is_its_own(&self, file: &Path) -> bool {
        !BUILT_IN.iter().any(|folder| file.starts_with(self.folder.join(folder)))
    }

    /// What its SDK can run in place of what was built, if that covers these edits.
    fn script(&self, edits: &BTreeSet<PathBuf>) -> Outcome<Option<String>> {
        let has = |file| self.folder.join(file).is_file();
        let is_python = |file: &PathBuf| self.is_its_own(file) && file.extension().is_some_and(|ending| ending == "py");
        if has("app.py") && has("sdk/windlass_guest/_source.py") && edits.iter().all(is_python) {
            let mut texts = BTreeMap::new();
            for file in self.files().into_iter().filter(is_python) {
                texts.insert(file.strip_prefix(&self.folder).unwrap_or(&file).display().to_string(), read_text(&file)?);
            }
            return Ok(Some(serde_json::json!(texts).to_string()));
        }
        if has("app.ts") && has("sdk/bundle.mjs") && edits.iter().all(|file| self.is_its_own(file)) {
            return toolchains::bundle_typescript(&self.folder).map(Some);
        }
        Ok(None)
    }
}

/// Takes in the edited files, if there are any. A script's source is handed to the interpreter that was built before.
pub async fn build_quickly(place: &Place, source: &Source, edits: &BTreeSet<PathBuf>) -> Outcome<()> {
    if edits.is_empty() {
        return Ok(());
    }
    if let Ok(built) = fs::read(&source.component)
        && let Some(script) = tokio::task::block_in_place(|| source.script(edits))?
    {
        let edited = bytes::Bytes::from(with_source(&built, &script));
        // It may import what was not built in. If it is at fault itself, the full build says where.
        if place.builder().inspect(&Component::from_bytes(edited.clone())).await.is_ok() {
            return source.replace_component(|output| Ok(fs::write(output, &edited)?));
        }
    }
    let source = source.clone();
    tokio::task::spawn_blocking(move || source.build()).await.map_err(|error| Failure::failed(error.to_string()))?
}

pub fn build(place: &Place, names: &[String]) -> Outcome {
    let sources = Source::all(place);
    let known = || sources.iter().map(|source| &source.name);
    if let Some(unknown) = names.iter().find(|name| !known().any(|known| known == *name)) {
        return Err(Failure::refused(
            format!("no activity `{unknown}` has a source folder"),
            format!("these have: {}", listed(known())),
        ));
    }
    if sources.is_empty() {
        return Err(Failure::refused(
            "there is nothing to build",
            "run it beside windlass.toml, whose activities are built from `activities/NAME`, or from its `source`; `windlass new NAME` adds one",
        ));
    }
    sources.iter().filter(|source| names.is_empty() || names.contains(&source.name)).try_for_each(Source::build)?;
    Ok(ExitCode::SUCCESS)
}

//! Tells workflows from their tests. They lie side by side, so a shell's `*.yaml` names both.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use windlass::Diagnostic;
use windlass::project::{Project, read_text};

use crate::failure::Outcome;

pub const HOW_TESTS_ARE_NAMED: &str = "a test file is named like `order.test.yaml`";

fn is_named_as_test(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.ends_with(".test.yaml") || name.ends_with(".test.yml")
}

fn holds_workflow(file: &Path) -> bool {
    read_text(file).is_ok_and(|text| windlass_core::load::is_workflow(&text))
}

fn is_test(file: &Path) -> bool {
    is_named_as_test(file) && file.is_file() && !holds_workflow(file)
}

/// Refuses to leave none of them, which would stand for the whole project.
fn without(files: &[PathBuf], is_unwanted: fn(&Path) -> bool, refusal: Diagnostic) -> Outcome<Vec<PathBuf>> {
    let wanted: Vec<_> = files.iter().filter(|file| !is_unwanted(file)).cloned().collect();
    match files.first() {
        Some(first) if wanted.is_empty() => Err(refusal.at(first.display().to_string(), None).into()),
        _ => Ok(wanted),
    }
}

/// The files on the command line that are no tests.
pub fn named_workflows(files: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    without(files, is_test, Diagnostic::new("this is a test, not a workflow").help("`windlass test` runs it"))
}

/// The files on the command line that are no workflows.
pub fn named_tests(files: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    without(files, holds_workflow, Diagnostic::new("this is a workflow, not a test").help(HOW_TESTS_ARE_NAMED))
}

/// The tests in the project's folder, in the folders just below it, and beside each of its workflows.
pub fn tests_of(project: &Project) -> Outcome<Vec<PathBuf>> {
    let top = project.folder().to_owned();
    let below = entries(&top).into_iter().filter(|path| path.is_dir());
    let beside = project.workflow_files()?.into_iter().map(|file| file.with_file_name(""));
    let folders = [top].into_iter().chain(below).chain(beside).unique();
    let tests = folders.flat_map(|folder| entries(&folder)).filter(|file| is_test(file) && !is_hidden(file));
    Ok(tests.unique_by(|file| file.canonicalize().unwrap_or_else(|_| file.clone())).collect())
}

/// Editors and file managers leave such files behind.
fn is_hidden(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// In order. The empty path is the current folder.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
    found.map(|entry| folder.join(entry.file_name())).sorted().collect()
}

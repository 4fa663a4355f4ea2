//! The examples are valid, and pass their own tests.

use std::fs;

use windlass_test_support::{Folder, guest, root};

use crate::observing::{Observing, tree};

/// A scratch copy of an example, with each of its components taken from those that are built.
pub fn example(name: &str) -> Folder {
    let folder = Folder::new();
    for entry in fs::read_dir(root().join("examples").join(name)).unwrap() {
        let (path, file) = entry.map(|entry| (entry.path(), entry.file_name().into_string().unwrap())).unwrap();
        if file.ends_with(".yaml") {
            folder.copy(&file, path);
        } else if file == "windlass.toml" {
            let settings = fs::read_to_string(path).unwrap();
            for component in settings.split("\"build/").skip(1).filter_map(|rest| Some(rest.split_once(".wasm")?.0)) {
                // An example that has a component of its own is built under its own name.
                let is_its_own = root().join("examples").join(name).join("activities").join(component).is_dir();
                folder.copy(&format!("build/{component}.wasm"), guest(if is_its_own { name } else { component }));
            }
            folder.write(&file, settings);
        }
    }
    folder
}

#[test]
fn every_example_passes_check_and_the_tests_that_it_has() {
    let mut tested = Vec::new();
    for entry in fs::read_dir(root().join("examples")).unwrap().flatten().filter(|entry| entry.path().is_dir()) {
        let name = entry.file_name().into_string().unwrap();
        let folder =
            example(&if entry.path().join("project").is_dir() { format!("{name}/project") } else { name.clone() });
        let files = tree(folder.path());
        let has = |ending: &str| files.iter().any(|file| file.to_str().unwrap().ends_with(ending));
        // A Rust application brings activities of its own.
        if has(".yaml") && !entry.path().join("Cargo.toml").exists() {
            folder.succeed(&["check"]);
        }
        if has(".test.yaml") {
            folder.succeed(&["test"]);
            tested.push(name.clone());
        }
        assert_eq!(tree(folder.path()), files, "{name} left files behind");
    }
    for name in ["agent", "approval", "batch-import", "code-python", "code-rust", "code-typescript", "order", "saga"] {
        assert!(tested.iter().any(|found| found == name), "{name} is not among {tested:?}");
    }
}

//! An application can keep compiled code off the disk.

use serde_json::json;
use windlass::testing::WorkflowTest;
use windlass::{MemoryStore, Runtime};
use windlass_test_support::{Folder, Process};

use crate::setup::*;

const IS_CHILD: &str = "COMPILE_CACHE_TEST";

/// Runs a test of this module again, in a process whose default folders are all new, and lists what it left in them.
/// In that process it returns nothing.
fn files_left_by(test: &str) -> Option<Vec<String>> {
    if std::env::var_os(IS_CHILD).is_some() {
        return None;
    }
    let folder = Folder::new();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("compile_cache::{test}")]).env(IS_CHILD, "1");
    for variable in ["WINDLASS_CACHE", "XDG_CACHE_HOME", "HOME"] {
        command.env(variable, folder.path());
    }
    let finished = Process::spawn(command.current_dir(folder.path())).finish();
    assert!(finished.status == Some(0) && finished.stdout.contains("1 passed"), "{finished:?}");
    let names = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
    Some(names.map(|name| name.into_string().unwrap()).collect())
}

#[tokio::test]
async fn by_default_compiled_code_is_kept() {
    if let Some(files) = files_left_by("by_default_compiled_code_is_kept") {
        return assert!(files.len() == 1 && files[0].ends_with(".cwasm"), "{files:?}");
    }
    Runtime::builder().inspect(&component("typed")).await.unwrap();
}

#[tokio::test]
async fn with_no_cache_nothing_is_written() {
    if let Some(files) = files_left_by("with_no_cache_nothing_is_written") {
        return assert_eq!(files, [""; 0]);
    }
    let bundle = callable(component("typed"), &["answer"]);
    component("typed").inspect().await.unwrap();
    let uncached = || Runtime::builder().compile_cache(None).store(MemoryStore::new());
    uncached().inspect(&component("typed")).await.unwrap();
    uncached().check(&bundle).await.unwrap();

    let runtime = uncached().start().await.unwrap();
    runtime.check(bundle.clone()).await.unwrap();
    runtime.deploy(bundle.clone()).await.unwrap();
    assert_eq!(attempt(&runtime, "answer", json!({})).await, Ok(json!(42)));
    WorkflowTest::new(bundle).compile_cache(None).run("answer", &json!({})).unwrap();
}

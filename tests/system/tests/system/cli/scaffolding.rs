//! From nothing to a running activity in three commands.

use std::ffi::OsString;

use serde_json::json;
use windlass_test_support::{Folder, Process, Server, eventually, or_skip, root};

use crate::observing::{Observing, assert_mentions, tree};

/// The PATH, with what `make -C guest-activities tools` installs first.
fn path_with_toolchains() -> OsString {
    let installed = ["venv/bin", "node_modules/.bin"].map(|folder| root().join("guest-activities/.tools").join(folder));
    let usual = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(installed.into_iter().chain(std::env::split_paths(&usual))).unwrap()
}

fn assert_new_build_run(language: &str, main_file: &str, tools: &[&str]) {
    let path = path_with_toolchains();
    let has = |tool: &&str| std::env::split_paths(&path).any(|folder| folder.join(tool).is_file());
    let reason = format!("{language} needs {}", tools.join(" and "));
    let Some(()) = or_skip(tools.iter().all(has).then_some(()), &reason) else { return };

    let folder = Folder::new();
    let created = folder.succeed(&["new", "hello-shop", "--language", language]);
    assert_mentions(created.stdout, &["cd hello-shop\n  windlass build\n  windlass run hello-shop.yaml"]);
    let within = |arguments: &[&str]| {
        let mut command = folder.command(arguments);
        // The dependencies of the Rust SDK are compiled once, not for each run of this test.
        command.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/scaffold")).env("PATH", &path);
        // A compiler may need longer than the watchdog allows.
        let output = command.current_dir(folder.join("hello-shop")).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    within(&["build"]);
    let greeting = within(&["run", "hello-shop.yaml", "--input", r#"{"name": "Zoë"}"#]);
    assert_eq!(greeting.trim(), json!({"greeting": "Hello, Zoë!"}).to_string());
    assert_mentions(within(&["test"]), &["1 passed, 0 failed"]);
    assert_mentions(within(&["inspect", "hello-shop"]), &["Functions\n  greet"]);
    if language == "c" {
        return;
    }

    // The project becomes what `--workflow code` makes.
    let other = Folder::new();
    let created = other.succeed(&["new", "hello-shop", "--language", language, "--workflow", "code"]);
    assert_mentions(created.stdout, &["windlass run hello-shop.welcome"]);
    let read = |folder: &Folder, file: &str| std::fs::read(folder.join(file)).ok();
    for file in tree(other.path()) {
        let file = file.strip_prefix(other.path()).unwrap().to_str().unwrap();
        if read(&other, file).is_some_and(|content| Some(content) != read(&folder, file)) {
            folder.copy(file, other.join(file));
        }
    }
    // Its first workflow takes a full build, which may need longer than a server gets to start.
    if language == "python" {
        within(&["build"]);
        within(&["check"]);
    }
    let mut watching = folder.command(&["serve", "--watch"]);
    watching.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/scaffold")).env("PATH", &path);
    let server = Server::start(watching.current_dir(folder.join("hello-shop")));
    let welcome = || server.api.post("/v1/workflows/hello-shop.welcome/instances?wait=1m", json!({"name": "Zoë"}));
    assert_eq!(welcome().json(201)["output"], json!({"greeting": "Hello, Zoë!"}));
    assert_mentions(within(&["test"]), &["1 passed, 0 failed"]);
    assert_mentions(within(&["inspect", "hello-shop"]), &["Workflows\n  welcome"]);

    let builds = || server.stderr().matches("building").count();
    let builds_before = builds();
    let source = format!("hello-shop/activities/hello-shop/{main_file}");
    folder.write(&source, String::from_utf8(read(&folder, &source).unwrap()).unwrap().replace("Hello", "Hi"));
    eventually("an edit is deployed", || (welcome().json(201)["output"]["greeting"] == "Hi, Zoë!").then_some(()));
    assert_eq!(builds() - builds_before, usize::from(language == "rust"), "a script needs no build");
}

#[test]
fn in_rust() {
    assert_new_build_run("rust", "src/lib.rs", &["cargo"]);
}

#[test]
fn in_python() {
    assert_new_build_run("python", "app.py", &["componentize-py"]);
}

#[test]
fn in_typescript() {
    assert_new_build_run("typescript", "app.ts", &["jco"]);
}

#[test]
fn in_c() {
    assert_new_build_run("c", "app.c", &["python-zig", "jco"]);
}

#[test]
fn a_missing_tool_is_named_with_the_way_to_install_it() {
    for (language, tool, remedy) in [
        ("rust", "rustc", "install Rust from https://rustup.rs"),
        ("python", "componentize-py", "pip install componentize-py=="),
        ("typescript", "jco", "npm install --global @bytecodealliance/jco@"),
        ("c", "python-zig", "pip install ziglang=="),
    ] {
        let folder = Folder::new();
        folder.succeed(&["new", "hello", "--language", language]);
        let mut build = folder.command(&["build", "--config", "hello/windlass.toml"]);
        let refused = Process::spawn(build.env("PATH", folder.path())).finish();
        assert_eq!(refused.status, Some(2), "{}", refused.stderr);
        assert_mentions(
            refused.stderr,
            &[&format!("error: `{tool}` is not installed, or not on the PATH\nhelp: {remedy}")],
        );
    }
}

#[test]
fn within_a_project_new_adds_an_activity_and_overwrites_nothing() {
    let folder = Folder::new();
    folder.write("windlass.toml", "lease = '9s'").succeed(&["new", "mail", "--language", "python"]);
    let settings = std::fs::read_to_string(folder.join("windlass.toml")).unwrap();
    assert_eq!(settings, "lease = '9s'\n[activities.mail]\ncomponent = \"build/mail.wasm\"\n");
    let before = tree(folder.path());
    assert!(before.contains(&folder.join("activities/mail/app.py")));
    for name in ["mail", "two words", "9lives"] {
        assert_eq!(folder.run(&["new", name]).status, Some(2), "{name}");
    }
    assert_eq!(tree(folder.path()), before);
}

//! Runs a test in each way that a command reaches its instances.

use std::ops::Deref;

use serde_json::Value;
use windlass_test_support::{Finished, Folder, Server, eventually, workflow};

use crate::both_stores::on_both_stores;

/// Runs commands in a project.
pub struct Operator<'a> {
    folder: &'a Folder,
    options: Vec<String>,
}

impl<'a> Operator<'a> {
    pub fn of(folder: &'a Folder) -> Self {
        Self::with_options(folder, &[])
    }

    /// Each command gets these too.
    pub fn with_options(folder: &'a Folder, options: &[&str]) -> Self {
        Self { folder, options: options.iter().map(|&option| option.into()).collect() }
    }

    /// The words of `line` are its arguments.
    pub fn attempt(&self, line: &str) -> Finished {
        let arguments: Vec<_> = line.split(' ').chain(self.options.iter().map(String::as_str)).collect();
        self.folder.run(&arguments)
    }

    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> Finished {
        let finished = self.attempt(line);
        assert_eq!(finished.status, Some(status), "{line}\n{}\n{}", finished.stdout, finished.stderr);
        finished
    }

    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        self.exits(0, line).stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.exits(0, &format!("{line} --json")).json(0)
    }

    /// Waits until an instance has this status and no mail, and returns it.
    pub fn until(&self, id: &str, status: &str) -> Value {
        let has_it = |view: &Value| view["status"] == status && view["hasMail"] == false;
        eventually(&format!("{id} is {status}"), || Some(self.json(&format!("show {id}"))).filter(has_it))
    }

    /// Starts an instance, and has it run until it waits, also with no host.
    pub fn park(&self, workflow: &str, id: &str, input: &str) {
        let mut millis = 100;
        eventually(&format!("{id} waits"), || {
            millis *= 2;
            let line = format!("start {workflow} --id {id} --input {input} --wait={millis}ms --json");
            let view = self.attempt(&line).json(4);
            (view["status"] == "waiting").then_some(())
        });
    }
}

impl Deref for Operator<'_> {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        self.folder
    }
}

/// On a free sled folder, on PostgreSQL with no host, on a held folder, and over `--server`.
pub fn in_every_way(test: impl Fn(&Operator)) {
    on_both_stores(|project| test(&Operator::of(project)));

    println!("on a held folder");
    let folder = Folder::new();
    let server = folder.serve(&[]);
    test(&Operator::of(&folder));
    drop(server);

    println!("over --server");
    let far_away = Folder::new();
    let server = far_away.serve(&[]);
    test(&Operator::with_options(&Folder::new(), &["--server", &server.api.url, "--token", Server::TOKEN]));
}

/// A workflow with these members in `document.metadata`.
pub fn with_metadata(name: &str, metadata: &str, tasks: &str) -> String {
    workflow(name, tasks).replacen('}', &format!(", metadata: {{{metadata}}}}}"), 1)
}

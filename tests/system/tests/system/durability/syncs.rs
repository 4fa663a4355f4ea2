//! Makes a host's syncs do nothing, fail, or stop the process, and makes its reads fail. `syncs.c` does the work.

use std::process::Command;

use windlass_test_support::{Folder, Process, or_skip, program};

/// Which syncs a plan applies to, as a part of the file's path.
pub const ANY_FILE: &str = "/";
pub const JOURNAL: &str = "/journal/";
pub const PAGES: &str = "/sled/db";
pub const SNAPSHOT: &str = "/sled/snap.";

pub struct Syncs(Folder);

impl Syncs {
    /// Syncs work until they are told otherwise. Absent if the test must be skipped.
    pub fn new() -> Option<Self> {
        let (compiler, folder) = (or_skip(program("cc"), "there is no C compiler")?, Folder::new());
        folder.write("syncs.c", include_str!("syncs.c")).write("plan", "");
        let arguments = ["-shared", "-fPIC", "-Wall", "-Wextra", "-o", "syncs.so", "syncs.c"];
        let compiled = Process::spawn(folder.program(compiler).args(arguments)).finish();
        assert_eq!(compiled.status, Some(0), "{}", compiled.stderr);
        Some(Self(folder))
    }

    pub fn govern<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("LD_PRELOAD", self.0.join("syncs.so")).env("SYNC_PLAN", self.0.join("plan"))
    }

    fn plan(&self, plan: &str) {
        self.0.write("next", plan);
        std::fs::rename(self.0.join("next"), self.0.join("plan")).unwrap();
    }

    pub fn work(&self) {
        self.plan("");
    }

    pub fn skip(&self, files: &str) {
        self.plan(&format!("skip {files}"));
    }

    pub fn fail(&self, files: &str) {
        self.plan(&format!("fail {files}"));
    }

    pub fn fail_reads(&self, files: &str) {
        self.plan(&format!("unreadable {files}"));
    }

    /// Stops the process in the middle of the `count`th such sync. A process can be told this once.
    pub fn stop_at(&self, files: &str, count: u32) {
        self.plan(&format!("stop {files} {count}"));
    }
}

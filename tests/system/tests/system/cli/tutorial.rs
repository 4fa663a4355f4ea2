//! The tutorial's commands work, and print what it shows.

use std::time::{Duration, Instant};

use windlass_test_support::{Folder, Process, Signal, binary, root};

/// The first build compiles the SDK's dependencies.
const PATIENCE: Duration = Duration::from_secs(900);
const END_OF_STEP: &str = "--- end of a step ---";

/// A block of commands, and the lines of the block of text after it.
struct Step<'a> {
    commands: &'a str,
    shown: &'a str,
}

fn steps_of(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push(Step { commands, shown: "" }),
            ("text", shown) => steps.last_mut().unwrap().shown = shown,
            (language, _) => panic!("nothing checks a block of `{language}`"),
        }
    }
    steps
}

/// `…` stands for anything, and columns may be aligned otherwise.
fn fits(shown: &str, printed: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed = squeezed(printed);
    let mut parts = shown.split('…').map(squeezed);
    parts.try_fold(printed.as_str(), |rest, part| Some(rest.split_once(&part)?.1)).is_some()
}

fn run_in_one_shell(steps: &[Step]) -> String {
    let mut script = String::from("set -e\nexec 2>&1\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n");
    for step in steps {
        script += &format!("{}echo '{END_OF_STEP}'\n", step.commands);
    }
    let usual = std::env::var_os("PATH").unwrap_or_default();
    let path = [binary().parent().unwrap().to_owned()].into_iter().chain(std::env::split_paths(&usual));

    let folder = Folder::new();
    let mut shell = folder.program("bash");
    shell.args(["-c", &script]).env("PATH", std::env::join_paths(path).unwrap());
    shell
        .env("WINDLASS_LISTEN", "127.0.0.1:0")
        .env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/scaffold"));
    let mut shell = Process::spawn(&mut shell);
    let began = Instant::now();
    while !shell.has_exited() && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(100));
    }
    shell.signal(Signal::TERM);
    let finished = shell.finish();
    assert_eq!(finished.status, Some(0), "{}", finished.stdout);
    finished.stdout
}

#[test]
fn the_tutorial_runs_as_it_is_written() {
    let page = std::fs::read_to_string(root().join("docs/tutorial.md")).unwrap();
    let steps = steps_of(&page);
    let printed = run_in_one_shell(&steps);
    assert_eq!(printed.matches(END_OF_STEP).count(), steps.len());
    assert!(steps.iter().any(|step| !step.shown.is_empty()));

    for (step, printed) in steps.iter().zip(printed.split(END_OF_STEP)) {
        let mut lines = printed.lines();
        for shown in step.shown.lines() {
            assert!(lines.any(|line| fits(shown, line)), "{}does not print {shown:?}, but:\n{printed}", step.commands);
        }
    }
}

//! How each language's source becomes a component.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::failure::{Failure, Outcome};
use crate::render::note;

const RUST_TARGET: &str = "wasm32-wasip2";

struct Tool {
    program: &'static str,
    install: &'static str,
}

const CARGO: Tool = Tool { program: "cargo", install: "install Rust from https://rustup.rs" };
const RUSTC: Tool = Tool { program: "rustc", ..CARGO };
const COMPONENTIZE_PY: Tool = Tool { program: "componentize-py", install: "pip install componentize-py==0.25.1" };
const JCO: Tool = Tool { program: "jco", install: "npm install --global @bytecodealliance/jco@1.42.0" };
const NODE: Tool = Tool { program: "node", install: "install Node from https://nodejs.org" };
const ZIG: Tool = Tool { program: "python-zig", install: "pip install ziglang==0.17.1" };

impl Tool {
    /// Returns what it printed on standard output.
    fn run<A: AsRef<OsStr>>(&self, folder: &Path, arguments: impl IntoIterator<Item = A>) -> Outcome<String> {
        let mut command = Command::new(self.program);
        command
            .args(arguments)
            .current_dir(folder)
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .stdin(Stdio::null())
            .stderr(Stdio::inherit());
        match command.output() {
            Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
            Ok(output) => {
                String::from_utf8_lossy(&output.stdout).lines().filter(|line| !line.starts_with('{')).for_each(note);
                Err(Failure::failed(format!("`{}` failed in {}", self.program, folder.display())))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Failure::refused(format!("`{}` is not installed, or not on the PATH", self.program), self.install))
            }
            Err(error) => Err(Failure::failed(format!("cannot run `{}`: {error}", self.program))),
        }
    }
}

fn words<'a>(line: &'a str, paths: &[&'a Path]) -> Vec<&'a OsStr> {
    let mut paths = paths.iter();
    line.split(' ')
        .map(
            |word| {
                if word == "{}" {
                    paths.next().map_or(OsStr::new(""), |path| path.as_os_str())
                } else {
                    OsStr::new(word)
                }
            },
        )
        .collect()
}

fn build_rust(source: &Path, output: &Path) -> Outcome<()> {
    if !Path::new(RUSTC.run(source, ["--print", "target-libdir", "--target", RUST_TARGET])?.trim()).exists() {
        return Err(Failure::refused(
            format!("Rust has no {RUST_TARGET} target"),
            format!("rustup target add {RUST_TARGET}"),
        ));
    }
    let messages = CARGO
        .run(source, ["build", "--release", "--target", RUST_TARGET, "--message-format=json-render-diagnostics"])?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut files = messages
        .flat_map(|message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()).unwrap_or_default());
    let built = files.rfind(|file| file.extension().is_some_and(|ending| ending == "wasm"));
    fs::copy(
        built.ok_or_else(|| {
            Failure::refused(
                format!("cargo built no component in {}", source.display()),
                "the crate needs `crate-type = [\"cdylib\"]`",
            )
        })?,
        output,
    )?;
    Ok(())
}

fn build_c(source: &Path, output: &Path) -> Outcome<()> {
    let mut sources = Vec::new();
    for folder in ["sdk", "."].map(Path::new) {
        let path = source.join(folder);
        let entries =
            fs::read_dir(&path).map_err(|error| Failure::failed(format!("cannot read {}: {error}", path.display())))?;
        let files = entries.flatten().map(|entry| folder.join(entry.file_name()));
        sources.extend(files.filter(|file| file.extension().is_some_and(|ending| ending == "c")));
    }
    let compile = words("cc -target wasm32-wasi -mexec-model=reactor -O2 -s -I sdk -o {}", &[output]);
    ZIG.run(source, compile.into_iter().chain(sources.iter().map(|file| file.as_os_str())))?;
    JCO.run(source, words("embed {} --wit sdk/wit -o {}", &[output, output]))?;
    JCO.run(source, words("new {} --wasi-reactor -o {}", &[output, output])).map(drop)
}

fn build_python(source: &Path, output: &Path) -> Outcome<()> {
    let extensions = tempfile::tempdir()?;
    let native = source.join("sdk/native.wat");
    if native.is_file() {
        let extension = wat::parse_file(native).map_err(|error| Failure::failed(error.to_string()))?;
        fs::write(extensions.path().join("windlass_native.abi3.so"), extension)?;
    }
    let arguments =
        words("-d sdk/wit componentize -p . -p sdk -p {} windlass_component -o {}", &[extensions.path(), output]);
    COMPONENTIZE_PY.run(source, arguments).map(drop)
}

pub fn bundle_typescript(source: &Path) -> Outcome<String> {
    NODE.run(source, ["sdk/bundle.mjs"])
}

pub fn build(source: &Path, output: &Path) -> Outcome<()> {
    let has = |file| source.join(file).is_file();
    if has("Cargo.toml") {
        build_rust(source, output)?;
    } else if has("app.py") {
        build_python(source, output)?;
    } else if has("app.ts") {
        JCO.run(
            source,
            words(
                "componentize app.ts -w sdk/wit --disable fetch-event --bundle-config sdk/bundle.config.mjs -o {}",
                &[output],
            ),
        )?;
    } else if has("app.c") {
        build_c(source, output)?;
    } else {
        return Err(Failure::refused(
            format!("cannot tell the language of {}", source.display()),
            "it needs a Cargo.toml, app.py, app.ts or app.c",
        ));
    }
    Ok(())
}

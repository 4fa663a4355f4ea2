//! `new`: a project, or an activity in one.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::ValueEnum;
use include_dir::{Dir, DirEntry, include_dir};
use windlass::project::CONFIG_FILE;

use crate::args::{Language, Notation};
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::say;

/// A file that cargo or git would act on ends in `.in` here.
static SCAFFOLD: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scaffold");

fn unpack(folder: &Dir<'_>, target: &Path, name: Option<&str>) -> io::Result<()> {
    fs::create_dir_all(target)?;
    let fill = |text: &str| name.map_or_else(|| text.into(), |name| text.replace("__name__", name));
    for entry in folder.entries() {
        let file_name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        let path = target.join(fill(file_name.trim_end_matches(".in")));
        match entry {
            DirEntry::Dir(_) if file_name == "__pycache__" => {}
            DirEntry::Dir(inner) => unpack(inner, &path, name)?,
            DirEntry::File(file) => fs::write(path, fill(file.contents_utf8().unwrap_or_default()))?,
        }
    }
    Ok(())
}

fn unpack_named(source: &str, target: &Path, name: Option<&str>) -> io::Result<()> {
    unpack(
        SCAFFOLD.get_dir(source).ok_or_else(|| io::Error::other(format!("this build has no template `{source}`")))?,
        target,
        name,
    )
}

fn add_activity(config: &Path, name: &str, language: Language, notation: Notation) -> io::Result<()> {
    let language = language.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let folder = config.with_file_name("activities").join(name);
    unpack_named(&format!("activity/{language}"), &folder, Some(name))?;
    if notation == Notation::Code {
        unpack_named(&format!("activity/code/{language}"), &folder, Some(name))?;
    }
    // The SDK comes along, so that the activity builds with nothing but its toolchain.
    unpack_named(&format!("sdk/{language}"), &folder.join("sdk"), None)?;
    write!(fs::File::options().append(true).open(config)?, "\n[activities.{name}]\ncomponent = \"build/{name}.wasm\"\n")
}

pub fn new(place: &Place, path: &Path, language: Language, notation: Notation) -> Outcome {
    if notation == Notation::Code && language == Language::C {
        return Err(Failure::refused("a workflow cannot be written in C", "use Rust, Python or TypeScript, or YAML"));
    }
    let is_name = |name: &&str| {
        name.len() <= 63
            && name.starts_with(|first: char| first.is_ascii_alphabetic())
            && !name.ends_with('-')
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
    };
    let name = path.file_name().and_then(|name| name.to_str()).filter(is_name);
    let name = name.ok_or_else(|| {
        Failure::refused(
            format!("`{}` cannot name a workflow", path.display()),
            "use letters, digits and `-`, starting with a letter",
        )
    })?;
    let is_taken =
        |folder: &Path| folder.exists() && fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_some());
    let taken = |what: &Path| Failure::refused(format!("`{}` exists", what.display()), "choose another name");

    let run_the_code = format!(r#"windlass run {name}.welcome --input '{{"name": "Ada"}}'"#);
    if let Some(config) = place.project.config_file().filter(|_| path == Path::new(name)) {
        let folder = config.with_file_name("activities").join(name);
        if is_taken(&folder) || place.project.activities().any(|(known, ..)| known == name) {
            return Err(taken(&folder));
        }
        add_activity(config, name, language, notation)?;
        let next = match notation {
            Notation::Yaml => format!("use it as `call: {name}.greet`"),
            Notation::Code => format!("try `{run_the_code}`"),
        };
        say(format!("added {}; build it with `windlass build`, and {next}", folder.display()))?;
    } else if is_taken(path) {
        return Err(taken(path));
    } else {
        let (template, run) = match notation {
            Notation::Yaml => ("workflow/yaml", format!("windlass run {name}.yaml")),
            Notation::Code => ("workflow/code", run_the_code),
        };
        unpack_named("project", path, Some(name))?;
        unpack_named(template, path, Some(name))?;
        add_activity(&path.join(CONFIG_FILE), name, language, notation)?;
        say(format!("created {0}. Next:\n\n  cd {0}\n  windlass build\n  {run}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

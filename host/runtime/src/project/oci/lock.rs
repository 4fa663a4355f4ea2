//! `windlass.lock`: the digest that each tag had when it was first pulled, or last updated.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Deserialize;
use windlass_core::Diagnostic;
use windlass_deploy::files::{position, read_text, refusal};

use super::reference::Digest;

const HEAD: &str = "# Written by windlass. Commit it; `windlass update` moves these pins.\n\n[components]\n";

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Lock {
    pub components: BTreeMap<String, Digest>,
}

impl Lock {
    pub fn read(file: &Path) -> Result<Self, Diagnostic> {
        if !file.exists() {
            return Ok(Self::default());
        }
        let text = read_text(file)?;
        toml::from_str(&text).map_err(|error: toml::de::Error| {
            Diagnostic::new(error.message().trim_end())
                .at(file.display().to_string(), error.span().map(|span| position(&text, span.start)))
                .help("restore the file, or delete it to pin every tag anew")
        })
    }

    /// The file is replaced whole or not at all.
    pub fn write(&self, file: &Path) -> Result<(), Diagnostic> {
        let write = || {
            let file = std::path::absolute(file)?;
            let folder = file.parent().unwrap_or(&file);
            let mut new = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
            new.write_all(HEAD.as_bytes())?;
            for (reference, digest) in &self.components {
                writeln!(new, "{} = \"{digest}\"", serde_json::json!(reference))?;
            }
            new.as_file().sync_all()?;
            new.persist(&file)?;
            std::io::Result::Ok(())
        };
        write().map_err(|error| {
            refusal(file, format!("cannot write the pins: {error}"))
                .help("run `windlass update` where the project can be written, and ship the file with it")
        })
    }
}

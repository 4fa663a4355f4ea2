//! Where a database is, and how it may be opened: `sqlite:PATH?OPTION=VALUE`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// Nobody changes the file.
    Immutable,
    Read,
    Write,
    Create,
}

pub(crate) struct Location {
    pub path: PathBuf,
    pub(super) access: Access,
}

impl Location {
    pub fn new(path: PathBuf) -> Self {
        Self { path, access: Access::Create }
    }

    /// Reads what follows `sqlite:`. The options are those of SQLite's own URIs.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let (path, options) = text.split_once('?').unwrap_or((text, ""));
        let path = path.strip_prefix("file:").unwrap_or(path);
        let path = path.strip_prefix("//").unwrap_or(path);
        if ["", ":memory:"].contains(&path) {
            return Err("a SQLite database needs a file, as in `sqlite:shop.db`".into());
        }
        let mut access = Access::Create;
        for option in options.split('&').filter(|option| !option.is_empty()) {
            access = access.min(match option {
                "immutable=1" | "immutable=true" => Access::Immutable,
                "mode=ro" => Access::Read,
                "mode=rw" => Access::Write,
                "mode=rwc" | "immutable=0" | "immutable=false" | "cache=private" => Access::Create,
                _ => {
                    let name = option.split_once('=').map_or(option, |(name, _)| name);
                    return Err(format!(
                        "the option `{name}` is not supported as given; there are `mode=ro`, `mode=rw`, `mode=rwc` \
                         and `immutable=1`"
                    ));
                }
            });
        }
        Ok(Self { path: folder.join(path), access })
    }

    /// Whether nobody has the right to write to the file, and no writer has left work beside it.
    pub(super) fn is_sealed(&self) -> bool {
        let Ok(file) = self.path.canonicalize() else { return false };
        let has_beside = |suffix: &str| {
            let mut name = file.clone().into_os_string();
            name.push(suffix);
            Path::new(&name).exists()
        };
        let is_read_only = file.metadata().is_ok_and(|file| file.permissions().readonly());
        is_read_only && !has_beside("-wal") && !has_beside("-journal")
    }

    pub(super) fn immutable_uri(&self) -> String {
        let bytes = self.path.as_os_str().as_encoded_bytes();
        format!("file:{}?immutable=1", bytes.iter().map(|byte| format!("%{byte:02x}")).join(""))
    }
}

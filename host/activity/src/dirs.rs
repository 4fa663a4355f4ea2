//! Folders that a component can see.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A granted folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dir {
    /// The folder on the host.
    pub path: PathBuf,
    /// Where the component finds it, such as `/data`.
    pub guest: String,
    /// Whether the component may change it.
    #[serde(default)]
    pub write: bool,
}

impl Dir {
    #[doc(hidden)]
    pub fn new(path: impl Into<PathBuf>, guest: &str, write: bool) -> Self {
        let path = path.into();
        Self { path: std::path::absolute(&path).unwrap_or(path), guest: guest.into(), write }
    }

    /// Whether this grant includes `other`. Both paths are resolved, so that no link or `..` leads outside.
    #[doc(hidden)]
    pub fn covers(&self, other: &Self) -> bool {
        let (Ok(outer), Ok(inner)) = (self.path.canonicalize(), other.path.canonicalize()) else { return false };
        // Within a folder that guests can write to, a path could be made a link after this check.
        (self.write || !other.write) && (inner == outer || !self.write && inner.starts_with(outer))
    }

    /// Whether one of the two lies within the other. `folder` need not exist yet.
    #[doc(hidden)]
    pub fn overlaps(&self, folder: &Path) -> bool {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let resolved =
            folder.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(folder.strip_prefix(part).ok()?)));
        let (Ok(granted), Some(folder)) = (self.path.canonicalize(), resolved) else { return false };
        granted.starts_with(&folder) || folder.starts_with(&granted)
    }
}

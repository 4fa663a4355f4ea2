//! Files and folders that only their owner can read.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

/// Creates a folder and its parents, unless it exists.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

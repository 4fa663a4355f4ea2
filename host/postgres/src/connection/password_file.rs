//! libpq's password file, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) fn default_path() -> Option<PathBuf> {
    if cfg!(windows) {
        Some(dirs::config_dir()?.join("postgresql/pgpass.conf"))
    } else {
        Some(dirs::home_dir()?.join(".pgpass"))
    }
}

/// The text of the file. Like libpq, this passes over one that is missing, or that others have access to.
pub(super) fn read(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        tracing::warn!(file = %path.display(), "the password file is not used, since others have access to it");
        return None;
    }
    let mut text = String::new();
    std::fs::File::open(path).ok()?.take(metadata.len()).read_to_string(&mut text).ok()?;
    Some(text)
}

/// The password of the first line that fits the host, port, database and user.
pub(super) fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = fields(line).into_iter();
        let fits = wanted.iter().all(|wanted| fields.next().is_some_and(|field| field == "*" || field == *wanted));
        fields.next().filter(|_| fits)
    })
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(letters.next().unwrap_or('\\')),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}

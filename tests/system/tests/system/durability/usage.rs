//! What a process and a store take up.

use std::fs;
use std::path::Path;

pub const MIB: u64 = 1 << 20;

/// A number from the process's status in `/proc`, such as `Threads`, or `VmRSS` in KiB.
pub fn status(process: u32, name: &str) -> u64 {
    number_in(&format!("/proc/{process}/status"), name)
}

pub fn bytes_read(process: u32) -> u64 {
    number_in(&format!("/proc/{process}/io"), "rchar")
}

fn number_in(file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    value.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn descriptors(process: u32) -> u64 {
    fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64
}

/// The length of a file, or of all the files under a folder.
pub fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_under(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

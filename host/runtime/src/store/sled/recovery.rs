//! Makes it safe for sled to recover its files.
//!
//! sled opens by reading its last snapshot and the segments written since. It takes a segment that it cannot read for
//! the end of its log, and then erases everything newer. So those bytes are read here first, where an error stops the
//! opening with nothing changed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const SEGMENT_BYTES: u64 = 512 << 10;
/// A checksum, the segment's place in the log, and one more number.
const SEGMENT_HEADER_BYTES: u64 = 20;

pub(super) fn prepare(folder: &Path) -> io::Result<()> {
    let snapshot = last_snapshot(folder)?;
    let (file, mut bytes) = (File::open(folder.join("db"))?, Vec::new());
    for start in (0..file.metadata()?.len()).step_by(SEGMENT_BYTES as usize) {
        read(&file, start, SEGMENT_HEADER_BYTES, &mut bytes)?;
        if place_in_log(&bytes).is_some_and(|place| place / SEGMENT_BYTES >= snapshot / SEGMENT_BYTES) {
            read(&file, start, SEGMENT_BYTES, &mut bytes)?;
        }
    }
    Ok(())
}

/// Where in the log the newest snapshot ends. One that a crash left unfinished is removed, or sled would choose it.
fn last_snapshot(folder: &Path) -> io::Result<u64> {
    let mut last = 0;
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        match name.to_string_lossy().strip_prefix("snap.").map(|place| u64::from_str_radix(place, 16)) {
            Some(Ok(place)) => last = last.max(place),
            Some(Err(_)) => fs::remove_file(folder.join(name))?,
            None => {}
        }
    }
    Ok(last)
}

/// Absent for a segment that is not in use.
fn place_in_log(header: &[u8]) -> Option<u64> {
    let (checksum, numbers) = header.split_first_chunk()?;
    let place = u64::from_le_bytes(*numbers.first_chunk()?) ^ (u64::MAX >> 1);
    (crc32fast::hash(numbers) == !u32::from_le_bytes(*checksum)).then_some(place)
}

fn read(mut file: &File, start: u64, most: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.clear();
    file.seek(SeekFrom::Start(start))?;
    file.take(most).read_to_end(bytes).map(drop).map_err(|error| unreadable("sled/db", &error))
}

pub(super) fn unreadable(file: &str, error: &io::Error) -> io::Error {
    let remedy = "Nothing was changed. After a failed write, a file system may need to be mounted again";
    io::Error::new(error.kind(), format!("cannot read its file `{file}`: {error}. {remedy}"))
}

//! The files that make a group of commits durable with one write and one sync.
//!
//! A file is named by its generation and holds frames: length, checksum, edits. The checksum covers a secret of the
//! store and the generation, so what is left in a reused file from an earlier generation is never taken for a frame.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use windlass_platform::files::sync_folder;

const HEADER_BYTES: usize = 12;
/// A file grows by this much at a time, since a sync that must record a new length is slow.
const GROWTH_BYTES: u64 = 1 << 20;
static ZEROS: [u8; 64 << 10] = [0; _];
const SPARE: &str = "spare";

/// The folder of journal files.
#[derive(Clone)]
pub(crate) struct Journals {
    pub folder: PathBuf,
    pub salt: u64,
}

/// The file being written.
pub(crate) struct Journal {
    file: File,
    pub generation: u64,
    seed: crc32fast::Hasher,
    pub written: u64,
    allocated: u64,
}

pub(crate) fn unreadable(file: &str, error: &io::Error) -> io::Error {
    let remedy = "Nothing was changed. After a failed write, a file system may need to be mounted again";
    io::Error::new(error.kind(), format!("cannot read its file `{file}`: {error}. {remedy}"))
}

/// Makes a file read as the disk has it. After a kill the page cache may hold bytes that were never synced, and after
/// a failed sync bytes that never will be.
pub(crate) fn settle(file: &Path) -> io::Result<()> {
    let file = File::options().write(true).open(file)?;
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

fn checksum(seed: &crc32fast::Hasher, edits: &[u8]) -> [u8; 4] {
    let mut hasher = seed.clone();
    hasher.update(edits);
    hasher.finalize().to_le_bytes()
}

/// The first frame's edits, whether they are intact, and what follows.
type Frame<'a> = (&'a [u8], bool, &'a [u8]);

/// With the bits of `flipped` changed in its length.
fn frame_with<'a>(seed: &crc32fast::Hasher, bytes: &'a [u8], flipped: u64) -> Option<Frame<'a>> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (sum, rest) = rest.split_first_chunk::<4>()?;
    let length = u64::from_le_bytes(*length) ^ flipped;
    let (edits, rest) = rest.split_at_checked(length.try_into().ok().filter(|length| *length > 0)?)?;
    Some((edits, checksum(seed, edits) == *sum, rest))
}

/// A flipped bit in a length would hide all the later frames, so the checksum is asked about each.
fn frame<'a>(seed: &crc32fast::Hasher, bytes: &'a [u8]) -> Option<Frame<'a>> {
    let flips = std::iter::once(0).chain((0..u64::BITS).map(|bit| 1 << bit));
    let intact = flips.filter_map(|flipped| frame_with(seed, bytes, flipped)).find(|(_, is_intact, _)| *is_intact);
    intact.or_else(|| frame_with(seed, bytes, 0))
}

impl Journals {
    fn path(&self, generation: u64) -> PathBuf {
        self.folder.join(generation.to_string())
    }

    fn seed(&self, generation: u64) -> crc32fast::Hasher {
        let mut seed = crc32fast::Hasher::new();
        seed.update(&[self.salt.to_le_bytes(), generation.to_le_bytes()].concat());
        seed
    }

    /// The generations that have a file, in order.
    pub fn generations(&self) -> io::Result<Vec<u64>> {
        let names = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        let mut generations: Vec<u64> = names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
        generations.sort_unstable();
        Ok(generations)
    }

    /// The edits of a generation. A torn last frame was never acknowledged, and is left out.
    pub fn read(&self, generation: u64) -> io::Result<Vec<u8>> {
        let bytes =
            fs::read(self.path(generation)).map_err(|error| unreadable(&format!("journal/{generation}"), &error))?;
        let seed = self.seed(generation);
        let mut rest = &bytes[..];
        let mut all = Vec::new();
        while let Some((edits, is_intact, after)) = frame(&seed, rest) {
            if !is_intact {
                if frame(&seed, after).is_some_and(|(_, next_is_intact, _)| next_is_intact) {
                    let place = bytes.len() - rest.len();
                    return Err(io::Error::other(format!("journal {generation} is damaged at byte {place}")));
                }
                break;
            }
            all.extend_from_slice(edits);
            rest = after;
        }
        Ok(all)
    }

    /// The last generation, if its file is empty.
    pub fn unused(&self) -> io::Result<Option<u64>> {
        let Some(last) = self.generations()?.pop() else { return Ok(None) };
        Ok((fs::metadata(self.path(last))?.len() == 0).then_some(last))
    }

    pub fn settle(&self) -> io::Result<()> {
        self.generations()?.into_iter().try_for_each(|generation| settle(&self.path(generation)))
    }

    pub fn begin(&self, generation: u64) -> io::Result<Journal> {
        if self.folder.join(SPARE).exists() {
            fs::rename(self.folder.join(SPARE), self.path(generation))?;
        }
        let file = File::options().write(true).create(true).truncate(false).open(self.path(generation))?;
        sync_folder(&self.folder)?;
        Ok(Journal { allocated: file.metadata()?.len(), file, generation, seed: self.seed(generation), written: 0 })
    }

    /// Gives up the files up to a generation that is now in the pages, keeping one to write over.
    pub fn retire(&self, last: u64) -> io::Result<()> {
        let mut done = self.generations()?.into_iter().filter(|generation| *generation <= last);
        done.try_for_each(|generation| fs::rename(self.path(generation), self.folder.join(SPARE)))
    }

    /// Leaves only an empty file for the generation after `last`, which is in the pages.
    pub fn close(&self, last: u64) -> io::Result<()> {
        fs::remove_file(self.folder.join(SPARE))?;
        self.begin(last + 1).map(drop)
    }
}

impl Journal {
    /// Returns once `edits` are durable.
    pub fn append(&mut self, edits: &[u8]) -> io::Result<()> {
        let header = [&(edits.len() as u64).to_le_bytes()[..], &checksum(&self.seed, edits)].concat();
        let mut slices = [io::IoSlice::new(&header), io::IoSlice::new(edits)];
        let mut slices = &mut slices[..];
        while !slices.is_empty() {
            match self.file.write_vectored(slices)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => io::IoSlice::advance_slices(&mut slices, written),
            }
        }
        self.written += (HEADER_BYTES + edits.len()) as u64;
        if self.written > self.allocated {
            (0..GROWTH_BYTES).step_by(ZEROS.len()).try_for_each(|_| self.file.write_all(&ZEROS))?;
            self.file.seek(SeekFrom::Start(self.written))?;
            self.allocated = self.written + GROWTH_BYTES;
        }
        self.file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn journals(folder: &tempfile::TempDir) -> Journals {
        Journals { folder: folder.path().into(), salt: 7 }
    }

    fn flip(path: PathBuf, place: usize) {
        let mut bytes = fs::read(&path).unwrap();
        bytes[place] ^= 1;
        fs::write(path, bytes).unwrap();
    }

    #[test]
    fn a_torn_last_frame_is_left_out_and_damage_before_it_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let journals = journals(&folder);
        let mut journal = journals.begin(1).unwrap();
        [b"one", b"two", b"end"].iter().for_each(|edits| journal.append(*edits).unwrap());
        flip(journals.path(1), 3 * HEADER_BYTES + 7);
        assert_eq!(journals.read(1).unwrap(), b"onetwo");
        flip(journals.path(1), HEADER_BYTES);
        assert_eq!(journals.read(1).unwrap_err().to_string(), "journal 1 is damaged at byte 0");
    }

    #[test]
    fn a_reused_file_shows_nothing_of_its_earlier_generation() {
        let folder = tempfile::tempdir().unwrap();
        let journals = journals(&folder);
        let mut journal = journals.begin(1).unwrap();
        [b"old", b"old"].iter().for_each(|edits| journal.append(*edits).unwrap());
        journals.retire(1).unwrap();
        journals.begin(2).unwrap().append(b"new").unwrap();
        assert_eq!((journals.generations().unwrap(), journals.read(2).unwrap()), (vec![2], b"new".to_vec()));
    }
}

//! A file that holds some of the disk back, so that a store on a full disk can still be opened, exported and purged.

use std::fs::{self, File};
use std::path::Path;

use windlass_platform::files::{bytes_under, free_bytes};

use crate::files::{JOURNALS, PAGES};
use crate::tree::Tree;

const RESERVE: &str = "reserve";
const LEAST_BYTES: u64 = 4 << 20;
const MOST_BYTES: u64 = 256 << 20;
/// Purging an instance writes about this share of its size to the journal.
const SHARE_OF_PAGES: u64 = 8;

/// Whether the disk can take a checkpoint of this much journal.
pub(crate) fn has_room_for_checkpoint(folder: &Path, journal_bytes: u64) -> bool {
    free_bytes(folder).is_none_or(|free| free > 2 * journal_bytes + LEAST_BYTES)
}

/// Gives the reserve up if the disk is about full, and returns whether it is.
pub(crate) fn spend_if_needed(folder: &Path) -> bool {
    let is_full = !has_room_for_checkpoint(folder, bytes_under(&folder.join(JOURNALS)));
    if is_full {
        let _ = fs::remove_file(folder.join(RESERVE));
    }
    is_full
}

/// Takes a reserve again, if the disk has room for that and a checkpoint. Returns whether it has.
pub(crate) fn regain(folder: &Path) -> bool {
    let has_room = has_room_for_checkpoint(folder, bytes_under(&folder.join(JOURNALS)) + LEAST_BYTES);
    if has_room {
        replenish(folder);
    }
    has_room
}

/// Lets the reserve follow the store's size, if there is room. A store works without one.
pub(crate) fn replenish(folder: &Path) {
    let pages = fs::metadata(Tree::data_file(&folder.join(PAGES))).map_or(0, |pages| pages.len());
    let wanted = (pages / SHARE_OF_PAGES).clamp(LEAST_BYTES, MOST_BYTES).next_multiple_of(1 << 20);
    let held = fs::metadata(folder.join(RESERVE)).map_or(0, |reserve| reserve.len());
    if held == wanted || held < wanted && !has_room_for_checkpoint(folder, wanted) {
        return;
    }
    if let Ok(file) = File::options().write(true).create(true).truncate(false).open(folder.join(RESERVE)) {
        let _ = rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, wanted);
        let _ = (held > wanted).then(|| file.set_len(wanted));
    }
}

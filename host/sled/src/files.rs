//! The pages and the journals after them, which together are a store's tables.

use std::path::Path;
use std::sync::Arc;

use windlass_core::saved;
use windlass_platform::files::sync_folder;
use windlass_store::StoreResult;
use windlass_store::local::{Pages, Tables, setting};

use crate::blocks::Blocks;
use crate::folder::Folder;
use crate::journal::{self, Journals};
use crate::stopped;
use crate::tree::Tree;

pub(crate) const PAGES: &str = "sled";
pub(crate) const JOURNALS: &str = "journal";

/// Creates empty pages in a folder, durably.
pub(crate) fn create_files(folder: &Path) -> StoreResult<Blocks> {
    let pages = folder.join(PAGES);
    let blocks = Blocks::new(Tree::open(&pages)?);
    mark_checkpoint(&blocks, 0)?;
    blocks.tree.sync_settings().and_then(|()| sync_folder(folder)).map_err(stopped)?;
    Ok(blocks)
}

/// Records that the pages hold the journals up to `generation`.
pub(crate) fn mark_checkpoint(blocks: &Blocks, generation: u64) -> StoreResult<()> {
    blocks.write([(&setting("checkpointed")[..], Some(&saved::encode(&generation)[..]))])
}

/// A store's open files.
#[derive(Clone)]
pub(crate) struct Files {
    pub blocks: Blocks,
    pub journals: Journals,
}

/// The tables as the files have them.
pub(crate) struct Replayed {
    pub tables: Tables,
    /// The last journal that has anything, or is in the pages.
    pub last_generation: u64,
    /// How much of the journals is not in the pages.
    pub bytes: u64,
    pub needs_checkpoint: bool,
}

impl Files {
    pub fn open(folder: &Folder) -> StoreResult<Self> {
        let journals = Journals { folder: folder.path.join(JOURNALS), salt: folder.salt };
        let prepare = || {
            if !journals.folder.exists() {
                windlass_platform::files::create_private_folder(&journals.folder)?;
                sync_folder(&folder.path)?;
            }
            // A clean close leaves one empty journal, whose name tells how far the pages must have come.
            if journals.generations()?.len() > journals.unused()?.iter().len() {
                journals.settle()?;
                journal::settle(&Tree::data_file(&folder.path.join(PAGES)))?;
            }
            std::io::Result::Ok(())
        };
        prepare().map_err(stopped)?;
        Ok(Self { blocks: Blocks::new(Tree::open(&folder.path.join(PAGES))?), journals })
    }

    /// Replays the journals over `pages`, which are these files' own or what can be read of them.
    pub fn replay(&self, pages: Arc<dyn Pages>) -> StoreResult<Replayed> {
        let generations = self.journals.generations().map_err(stopped)?;
        let unused = self.journals.unused().map_err(stopped)?;
        let checkpointed = match pages.get(&setting("checkpointed"))? {
            Some(bytes) => saved::decode(&bytes)?,
            None if self.blocks.tree.has_gaps() => generations.first().map_or(0, |first| first.saturating_sub(1)),
            None => 0,
        };
        let mut replayed =
            Replayed { tables: Tables::over(pages), last_generation: checkpointed, bytes: 0, needs_checkpoint: false };
        for generation in generations.into_iter().filter(|generation| *generation > checkpointed) {
            let next = replayed.last_generation + 1;
            if generation != next {
                return Err(stopped(format!("it is damaged: neither its pages nor a file hold journal {next}")));
            }
            if Some(generation) != unused {
                let edits = self.journals.read(generation).map_err(stopped)?;
                replayed.tables.replay(&edits)?;
                replayed.last_generation = generation;
                replayed.bytes += edits.len() as u64;
                replayed.needs_checkpoint = true;
            }
        }
        Ok(replayed)
    }
}

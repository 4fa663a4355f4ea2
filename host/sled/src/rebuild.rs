//! Writes all that can be read of a store to fresh files. That upgrades its format, gives back the disk that purged
//! data took, and leaves damage behind.

use std::sync::Arc;

use windlass_store::local::{Database, Hosts, Source, Tables};
use windlass_store::{Progress, Record, StoreResult};

use crate::blocks::Blocks;
use crate::files::{Files, create_files};
use crate::folder::Folder;
use crate::gaps::Salvaged;
use crate::stopped;

/// This much is gathered in memory for each write.
const BATCH_BYTES: usize = 16 << 20;

/// What a rebuild met with.
#[derive(Default)]
pub(crate) struct Rebuilt {
    pub has_found_damage: bool,
    set_aside: u64,
}

/// Leaves the new files durable in the folder's place for them, and the old ones as they are.
pub(crate) fn write_afresh(folder: &Folder, files: &Files, progress: Progress<'_>) -> StoreResult<Rebuilt> {
    let salvaged = Salvaged::survey(files.blocks.clone())?;
    let lost = salvaged.lost_keys()?;
    let mut rebuilt = Rebuilt { has_found_damage: !lost.is_empty(), ..Rebuilt::default() };
    let source = Source::salvaged(files.replay(Arc::new(salvaged))?.tables, folder.format, lost);

    windlass_platform::files::create_private_folder(&folder.rebuilt()).map_err(stopped)?;
    let blocks = create_files(&folder.rebuilt())?;
    let mut database = Database::empty(Tables::over(Arc::new(blocks.clone())), Hosts::new());
    database.inherit_settings(&source);
    let total = source.instances();
    let mut done = 0;
    source.export(&mut |record| {
        if let Record::Instance(instance) = &record {
            done += 1;
            rebuilt.set_aside += u64::from(instance.summary.standing.details.damage.is_some());
            progress(done, total.max(done));
        }
        database.import(record)?;
        if database.tables.unsynced.len() >= BATCH_BYTES {
            write_out(&mut database, &blocks)?;
        }
        Ok(true)
    })?;
    database.mend_queues()?;
    write_out(&mut database, &blocks)?;
    Ok(rebuilt)
}

fn write_out(database: &mut Database, blocks: &Blocks) -> StoreResult<()> {
    database.settle()?;
    database.take_notices();
    database.tables.unsynced.clear();
    blocks.write(database.tables.freeze().changes())?;
    database.tables.thaw();
    blocks.tree.snapshot_if_due(false)
}

impl Rebuilt {
    pub fn report(&self) {
        if self.has_found_damage {
            tracing::error!(
                set_aside = self.set_aside,
                "the store's pages were damaged, and it goes on with all that could be read. Check the disk. \
                 `windlass list --error-type damaged` shows the instances that were set aside. \
                 If workflows or components are missing, deploy them again"
            );
        }
    }
}

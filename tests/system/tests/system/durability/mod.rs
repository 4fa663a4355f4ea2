//! What a store and its hosts must withstand: power cuts, failing disks, kills, upgrades, excess and time.

mod acknowledged;
mod chaos;
mod conversations;
mod disk;
mod disk_faults;
mod formats;
mod growth;
mod limits;
mod power_cuts;
mod recovery;
mod soak;
mod syncs;
mod usage;

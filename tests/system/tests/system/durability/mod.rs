//! What a store and its hosts must withstand: power cuts, failing disks, kills, upgrades, excess and time.

mod soak;
mod usage;

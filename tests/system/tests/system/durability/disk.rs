//! An ext4 file system in an image, which can be filled or lose its power.

use std::fs::{self, File};
use std::path::PathBuf;

use windlass_test_support::{Folder, Process, eventually, or_skip};

pub const FILE_SYSTEM: &str = "mounted";
pub const POOL: &str = "pool";

/// It is unmounted when this is dropped, which also detaches its loop device.
pub struct Disk(Folder);

/// Whether every thread of the process has stopped or ended, so that none is inside a write.
pub fn is_still(process: &Process) -> bool {
    fs::read_dir(format!("/proc/{}/task", process.id())).into_iter().flatten().flatten().all(|thread| {
        let status = fs::read_to_string(thread.path().join("status")).unwrap_or_default();
        status.contains("State:\tT") || status.contains("State:\tZ")
    })
}

impl Disk {
    /// Absent if the test must be skipped.
    pub fn new(bytes: u64) -> Option<Self> {
        Self::made_by(|disk| disk.format(bytes).and_then(|_| disk.mount()))
    }

    /// A thinly provisioned disk: its free blocks get their room, from a pool, only when they are written out.
    pub fn thin(bytes: u64) -> Option<Self> {
        Self::made_by(|disk| {
            disk.run(&format!("mount -t tmpfs -o size={} tmpfs pool", 2 * bytes))?;
            disk.format(bytes)?;
            disk.run(&format!("fallocate -l {bytes} pool/image"))?;
            disk.mount()?;
            disk.limit_requests("4")?;
            disk.run("fstrim mounted")
        })
    }

    fn made_by(steps: impl FnOnce(&Self) -> Result<String, String>) -> Option<Self> {
        let disk = Self(Folder::new());
        ["pool", "mounted"].iter().for_each(|name| fs::create_dir(disk.0.join(name)).unwrap());
        let made = steps(&disk);
        let reason = format!("an ext4 image cannot be mounted, which takes root: {made:?}");
        or_skip(made.ok(), &reason).map(|_| disk)
    }

    /// A loop device reports success for a write of which only a part had room. With one page each, none has parts.
    fn limit_requests(&self, kib: &str) -> Result<(), String> {
        let device = self.run("mountpoint --fs-devno mounted")?;
        fs::write(format!("/sys/dev/block/{device}/queue/max_sectors_kb"), kib).map_err(|error| error.to_string())
    }

    fn format(&self, bytes: u64) -> Result<String, String> {
        File::create(self.0.join("pool/image")).unwrap().set_len(bytes).unwrap();
        // Left for later, this work would write while the image is copied.
        self.run("mkfs.ext4 -q -b 4096 -m 0 -E lazy_itable_init=0,lazy_journal_init=0 pool/image")
    }

    fn run(&self, line: &str) -> Result<String, String> {
        let (program, arguments) = line.split_once(' ').unwrap();
        let ran = self.0.program(program).args(arguments.split(' ')).output().map_err(|error| error.to_string())?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
    }

    /// ext4 does not get to commit by itself, so only a sync makes anything durable.
    fn mount(&self) -> Result<String, String> {
        self.run("mount -o loop,noatime,commit=600 pool/image mounted")
    }

    pub fn mount_again(&self) {
        self.unmount();
        self.mount().unwrap();
    }

    fn unmount(&self) {
        // The limit would stay with the device, for its next user.
        drop(self.limit_requests("0"));
        eventually("the image is unmounted", || self.run("umount mounted").ok());
    }

    /// A place for a store.
    pub fn store(&self) -> PathBuf {
        self.0.join("mounted/store")
    }

    /// Takes up all the room but `bytes`, in [`FILE_SYSTEM`] or in a thin disk's [`POOL`].
    pub fn fill_but(&self, bytes: u64, place: &str) {
        let free = self.run(&format!("stat -f -c %a*%S {place}")).unwrap();
        let free: u64 = free.split('*').map(|factor| factor.parse::<u64>().unwrap()).product();
        self.run(&format!("fallocate -l {} {place}/ballast", free - bytes)).unwrap();
    }

    pub fn make_room(&self) {
        self.run("rm -f mounted/ballast pool/ballast").unwrap();
    }

    /// How many writes the device has finished, unless one is under way.
    fn writes(&self) -> Option<u64> {
        let device = self.run("mountpoint --fs-devno mounted").unwrap();
        let counters = fs::read_to_string(format!("/sys/dev/block/{device}/stat")).unwrap();
        let counters: Vec<u64> = counters.split_whitespace().map(|counter| counter.parse().unwrap()).collect();
        let (finished, under_way) = (counters[4], counters[8]);
        (under_way == 0).then_some(finished)
    }

    /// Waits until `host` has stopped, kills it, and goes on with what had reached the device by then.
    ///
    /// Reading the image flushes nothing: what is not synced is in the cache of the file system above it.
    pub fn cut_power(&self, host: &mut Process) {
        eventually("the host stops", || is_still(host).then_some(()));
        eventually("the image is copied with no write meanwhile", || {
            let before = self.writes()?;
            self.run("cp --sparse=always pool/image pool/copy").unwrap();
            (self.writes()? == before).then_some(())
        });
        host.kill();
        self.unmount();
        self.run("mv pool/copy pool/image").unwrap();
        self.mount().unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        drop(self.limit_requests("0"));
        drop(self.run("umount --lazy mounted pool"));
    }
}

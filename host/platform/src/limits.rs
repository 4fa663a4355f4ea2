//! How much memory, and how many descriptors, this process may have.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// macOS refuses more, whatever its hard limit says.
const MOST_DESCRIPTORS: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 20 };

/// The machine's memory, in bytes.
pub fn machine_memory() -> u64 {
    #[cfg(target_os = "linux")]
    {
        let machine = rustix::system::sysinfo();
        (machine.totalram as u64).saturating_mul(machine.mem_unit.into())
    }
    #[cfg(not(target_os = "linux"))]
    {
        let said = std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).output();
        said.ok().and_then(|said| String::from_utf8_lossy(&said.stdout).trim().parse().ok()).unwrap_or(8 << 30)
    }
}

/// The lowest limit on memory of this process's control group and those above it, if that is less than the machine has.
pub fn group_memory() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    lowest_limit(&memberships, Path::new("/sys/fs/cgroup")).filter(|limit| *limit < machine_memory())
}

fn lowest_limit(memberships: &str, root: &Path) -> Option<u64> {
    let limits_of = |membership: &str| {
        let (controllers, group) = membership.split_once(':')?.1.split_once(':')?;
        let (hierarchy, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| fs::read_to_string(hierarchy.join(group).join(file)).ok()?.trim().parse().ok()).min()
    };
    memberships.lines().filter_map(limits_of).min()
}

/// How many files and sockets it may have open.
pub fn descriptors() -> usize {
    getrlimit(Resource::Nofile).current.unwrap_or(MOST_DESCRIPTORS).min(MOST_DESCRIPTORS) as usize
}

/// Raises the limit on descriptors as far as the process may.
pub fn raise_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    let highest = limit.maximum.unwrap_or(u64::MAX).min(MOST_DESCRIPTORS);
    // The lower limit is respected, so this is no failure.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.current.max(Some(highest)), ..limit });
}

/// The memory that this process has in use, where the system says.
pub fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok())?;
    Some(kibibytes << 10)
}

/// What all of this process's threads have used.
pub fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Lets other processes have the cores first, and makes this the one to be killed when memory runs out.
pub fn give_way() {
    // Neither is needed for the work, and not every system has both.
    rustix::process::nice(5).ok();
    fs::write("/proc/self/oom_score_adj", "1000").ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_a_group_holds_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        let files = [("a/memory.max", "500\n"), ("a/b/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "300\n")];
        for (file, limit) in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        assert_eq!(lowest_limit("0::/a/b\n", root.path()), Some(500));
        assert_eq!(lowest_limit("5:cpu:/a\n4:blkio,memory:/docker/unseen\n", root.path()), Some(300));
        assert_eq!(lowest_limit("0::/other\n", root.path()), None);
    }
}

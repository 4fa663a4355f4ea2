//! Whatever was acknowledged survives a power cut. `WINDLASS_POWER_CUTS` sets the number of cuts.

use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use windlass_test_support::{Folder, Process, Server, Signal, eventually, rounds};

use super::acknowledged::{self, Clients};
use super::disk::{Disk, is_still};
use super::syncs::{ANY_FILE, JOURNAL, PAGES, SNAPSHOT, Syncs};
use super::usage::{MIB, bytes_under};

#[derive(Clone, Copy, Debug)]
enum Moment {
    AfterTheLargest,
    InACommit,
    InACheckpoint,
    InASnapshot,
    InRecoveryFromACut,
    InRecoveryFromAKill,
    InShutdown,
    AtRandom,
}

const MOMENTS: [Moment; 8] = [
    Moment::InACommit,
    Moment::InRecoveryFromACut,
    Moment::InShutdown,
    Moment::AfterTheLargest,
    Moment::AtRandom,
    Moment::InACheckpoint,
    Moment::InRecoveryFromAKill,
    Moment::InASnapshot,
];

struct Machine {
    project: Folder,
    syncs: Syncs,
    clients: Clients,
    disk: Disk,
}

impl Machine {
    fn new() -> Option<Self> {
        let (disk, syncs) = (Disk::new(2048 * MIB)?, Syncs::new()?);
        Some(Self { project: acknowledged::project(), syncs, clients: Clients::default(), disk })
    }

    fn serving(&self) -> Command {
        let mut command = self.project.command(&["serve", "--listen", "127.0.0.1:0"]);
        self.syncs.govern(&mut command).arg("--store").arg(self.disk.store());
        command
    }

    fn boot(&self) -> Server {
        self.syncs.work();
        Server::start(&mut self.serving())
    }

    /// Cuts the power at such a moment, under load.
    fn cut(&self, Server { process: host, api }: Server, moment: Moment) {
        let Self { syncs, clients, disk, .. } = self;
        clients.load_while(&api, MIB, || {
            // Owned here, so that a failure ends the load too.
            let mut host = host;
            clients.await_more(fastrand::u64(1..100));
            match moment {
                Moment::AfterTheLargest => {
                    clients.deploy(&api, 3 << 20).unwrap();
                    clients.add_largest(&api).unwrap();
                    host.signal(Signal::STOP);
                }
                Moment::AtRandom | Moment::InRecoveryFromACut => host.signal(Signal::STOP),
                Moment::InACommit => syncs.stop_at(JOURNAL, fastrand::u32(1..20)),
                Moment::InACheckpoint | Moment::InRecoveryFromAKill => syncs.stop_at(PAGES, fastrand::u32(1..100)),
                Moment::InASnapshot => syncs.stop_at(SNAPSHOT, 1),
                Moment::InShutdown => {
                    syncs.stop_at(PAGES, fastrand::u32(1..30));
                    host.signal(Signal::TERM);
                }
            }
            if let Moment::InRecoveryFromAKill = moment {
                // What it has not synced is still in the cache, for the next host to rely on by mistake.
                eventually("the host stops", || is_still(&host).then_some(()));
            } else {
                disk.cut_power(&mut host);
            }
        });
        if let Moment::InRecoveryFromACut | Moment::InRecoveryFromAKill = moment {
            syncs.stop_at(ANY_FILE, fastrand::u32(1..20));
            disk.cut_power(&mut Process::spawn(&mut self.serving()));
        }
    }
}

#[test]
fn nothing_acknowledged_is_lost_in_a_power_cut() {
    let Some(machine) = Machine::new() else { return };
    let (count, store) = (rounds("WINDLASS_POWER_CUTS", MOMENTS.len()), machine.disk.store());
    let mut server = machine.boot();
    for (round, moment) in MOMENTS.into_iter().cycle().take(count).enumerate() {
        println!("cut {round}: {moment:?}");
        machine.cut(server, moment);
        server = machine.boot();
        assert_eq!(machine.clients.check(&server.api), Ok(()));
        assert_eq!(bytes_under(&store.join("sled/blobs")), 0, "sled wrote a blob file, which it never syncs");
    }
    assert_eq!(machine.clients.check_and_finish(&server.api), Ok(()));
    println!(
        "figure: {count} power cuts, {} acknowledgements, {} MiB of values through a store of {} MiB",
        machine.clients.acknowledgements.load(SeqCst),
        machine.clients.bytes_sent.load(SeqCst) / MIB,
        bytes_under(&store) / MIB,
    );
}

#[test]
fn without_syncs_a_power_cut_loses_what_was_acknowledged() {
    // Anything on this machine can sync every disk just before a cut, so it gets a few tries.
    for _ in 0..5 {
        let Some(machine) = Machine::new() else { return };
        let Server { process: mut host, api } = machine.boot();
        machine.syncs.skip(ANY_FILE);
        machine.clients.load_while(&api, 1000, || {
            machine.clients.await_more(50);
            host.signal(Signal::STOP);
            machine.disk.cut_power(&mut { host });
        });
        let server = machine.boot();
        if let Err(loss) = machine.clients.check(&server.api) {
            return assert!(loss.contains("lost"), "{loss}");
        }
    }
    panic!("these cuts lose nothing, so they prove nothing");
}

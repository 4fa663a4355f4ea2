//! A sled store as it fills, empties, closes and opens.

use serde_json::json;
use windlass_test_support::{Folder, Server, Signal, eventually, rounds, workflow};

use super::acknowledged::noise;
use super::usage::{self, MIB, bytes_under};

const KEEPS: &str = "  - measure: {set: '${ length }'}";
const WAITS: &str = "  - hear: {listen: {to: {one: {with: {type: go}}}}}";

fn project(workflows: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for (name, tasks) in workflows {
        folder.write(&format!("{name}.yaml"), workflow(name, tasks));
    }
    folder
}

fn close(mut server: Server) {
    server.signal(Signal::TERM);
    assert_eq!(server.finish().status, Some(0));
}

#[test]
fn disk_use_levels_off_under_purging_and_an_import_is_near_the_live_data() {
    const INSTANCES: u64 = 50;
    const INPUT_BYTES: u64 = MIB / 4;
    let (project, cycles) = (project(&[("keeps", KEEPS)]), rounds("WINDLASS_PURGE_CYCLES", 12));
    let (server, input) = (project.serve(&[]), json!(noise(0, INPUT_BYTES as usize)).to_string());
    let mut sizes = Vec::new();
    for cycle in 0..cycles {
        for number in 0..INSTANCES {
            server.api.post(&format!("/v1/workflows/keeps/instances?id={cycle}-{number}"), &input).json(201);
            // They last for two cycles, or most would be gone before a checkpoint saw them.
            if let Some(old) = cycle.checked_sub(2) {
                server.api.until_status(&format!("{old}-{number}"), "completed");
                server.api.post(&format!("/v1/instances/{old}-{number}/purge"), "").json(200);
            }
        }
        sizes.push(bytes_under(&project.join(".windlass")) / MIB);
    }
    close(server);
    println!("figure: MiB on disk after each {} MiB of input: {sizes:?}", INSTANCES * INPUT_BYTES / MIB);
    let [early, late] = [&sizes[..cycles / 2], &sizes[cycles / 2..]].map(|half| *half.iter().max().unwrap());
    assert!(late <= early + early / 2, "it grew from {early} MiB to {late} MiB");

    project.run(&["export", "copy", "--json"]).json(0);
    assert_eq!(project.run(&["import", "copy", "--store", "fresh", "--json"]).json(0)["instances"], 2 * INSTANCES);
    let live = 2 * INSTANCES * INPUT_BYTES / MIB;
    // It holds no data, and is given up when the disk is full.
    let reserve = project.join("fresh/reserve").metadata().unwrap().len() / MIB;
    let imported = bytes_under(&project.join("fresh")) / MIB - reserve;
    assert!(reserve <= imported.div_ceil(8) + 1);
    println!("figure: {live} MiB of live data take {imported} MiB after an import");
    assert!(imported <= 2 * live);
}

#[test]
fn retention_clears_away_only_what_has_ended() {
    let project = project(&[("keeps", KEEPS), ("waits", WAITS), ("held", "  - pause: {call: suspend}")]);
    let server = project.write("windlass.toml", "retention = '500ms'").serve(&[]);
    for name in ["waits", "held", "keeps"] {
        server.api.post(&format!("/v1/workflows/{name}/instances?id={name}"), "").json(201);
    }
    eventually("the ended instance is gone", || (server.api.get("/v1/instances/keeps").status == 404).then_some(()));
    server.api.until_status("waits", "waiting");
    server.api.until_status("held", "suspended");
}

#[test]
fn opening_does_not_read_the_finished_instances() {
    let count = rounds("WINDLASS_FINISHED_INSTANCES", 100_000) as u64;
    let spawns = "
  - each:
      for: {in: '${ [range(1000)] }'}
      do: [start: {run: {await: false, workflow: {namespace: test, name: keeps, version: latest}}}]";
    let project = project(&[("keeps", KEEPS), ("spawns", spawns)]);
    let server = project.serve(&[]);
    for batch in 1..=count / 1000 {
        server.api.post("/v1/workflows/spawns/instances", json!(noise(batch, 100))).json(201);
        eventually("the batch ends", || (server.api.count("completed") == Some(batch * 1001)).then_some(()));
    }
    close(server);
    let server = project.serve(&[]);
    assert_eq!(server.api.count("completed"), Some(count / 1000 * 1001));
    let (read, resident) = (usage::bytes_read(server.id()) / MIB, usage::status(server.id(), "VmHWM") >> 10);
    let stored = bytes_under(&project.join(".windlass")) / MIB;
    println!("figure: opening {count} finished instances in {stored} MiB: {read} MiB read, {resident} MiB resident");
    assert!(read <= 4 + stored / 20, "it read {read} of {stored} MiB");
    assert!(resident <= 128);
}

#[test]
fn instances_that_all_force_saves_at_once_all_end() {
    let tasks = "  - each: {for: {in: '${ [range(20)] }'}, do: [save: {call: persistencePoint}]}";
    let project = project(&[("saves", tasks)]);
    let api = &project.serve(&[]).api;
    std::thread::scope(|scope| {
        for _ in 0..200 {
            scope.spawn(|| api.post("/v1/workflows/saves/instances", "").json(201));
        }
    });
    eventually("all have ended", || (api.count("completed") == Some(200)).then_some(()));
}

#[test]
fn a_store_opens_right_after_it_closes() {
    let (project, count) = (project(&[("keeps", KEEPS)]), rounds("WINDLASS_REOPENINGS", 10));
    for _ in 0..count {
        assert_eq!(project.run(&["run", "keeps.yaml", "--input", "[1, 2]"]).json(0), 2);
    }
    assert_eq!(project.serve(&[]).api.count("completed"), Some(count as u64));
}

#[test]
fn a_second_host_is_told_that_the_store_is_in_use() {
    let project = project(&[("keeps", KEEPS)]);
    let first = project.serve(&[]);
    let second = project.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(second.status == Some(2) && second.stderr.contains("in use by another process"), "{second:?}");
    first.api.post("/v1/workflows/keeps/instances", "").json(201);
}

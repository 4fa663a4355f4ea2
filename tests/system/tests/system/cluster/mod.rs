//! Many hosts on one PostgreSQL, as real processes.

mod backup;
mod connecting;
mod example;
mod failover;
mod intake;
mod leases;
mod outside;
mod sharing;
mod takeover;
mod throttles;

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Postgres, Proxy, Server, Verdict, eventually, workflow};

/// For a host that is to lose its lease. The others keep the default, which a loaded machine does not outlast.
const SHORT_LEASE: &str = "2s";
const SHORT_TERM: Duration = Duration::from_secs(2);

/// Starts `count` instances of the workflow `name`, each with its number as `n`.
const LAUNCH: &str = r"
- each:
    for: {in: '${ [range(.count)] }'}
    metadata: {concurrency: 50}
    do:
      - start:
          run:
            await: false
            workflow: {namespace: test, name: '${ .name }', version: latest, input: {n: '${ $item }'}}
    output: {as: '${ length }'}
";

/// Ends with the data of the first `go` event.
const LISTENER: &str = "- hear: {listen: {to: {one: {with: {type: go}}}}, output: {as: '${ .[0] }'}}";

/// A project with the workflows `launch`, `listener` and `quick`.
fn project() -> Folder {
    let folder = Folder::new();
    for (name, tasks) in [("launch", LAUNCH), ("listener", LISTENER), ("quick", "- echo: {set: '${ . }'}")] {
        add_workflow(&folder, name, tasks);
    }
    folder.write("windlass.toml", "");
    folder
}

fn add_workflow(folder: &Folder, name: &str, tasks: &str) {
    folder.write(&format!("{name}.yaml"), workflow(name, tasks));
}

struct Cluster {
    postgres: Postgres,
    folder: Folder,
}

impl Cluster {
    /// An empty database and a [`project`], with no host yet.
    fn new() -> Option<Self> {
        Some(Self { postgres: Postgres::start()?, folder: project() })
    }

    /// The same, with hosts and commands going through PgBouncer in transaction mode.
    fn pooled() -> Option<Self> {
        Some(Self { postgres: Postgres::start_pooled()?, folder: project() })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.folder.command(arguments);
        command.env("WINDLASS_STORE", self.postgres.url());
        command
    }

    /// The JSON that a command prints when it is given only the store.
    #[track_caller]
    fn operate(&self, arguments: &[&str]) -> Value {
        self.folder.run(&[arguments, &["--json", "--store", &self.postgres.url()]].concat()).json(0)
    }

    fn serve(&self, id: &str) -> Command {
        self.command(&["serve", "--host-id", id])
    }

    fn host(&self, id: &str) -> Server {
        Server::start(&mut self.serve(id))
    }

    /// A host with a short lease.
    fn victim(&self, id: &str) -> Server {
        Server::start(self.serve(id).args(["--lease", SHORT_LEASE]))
    }

    fn host_behind_proxy(&self, id: &str, lease: &str) -> (Server, Proxy) {
        let proxy = Proxy::to(self.postgres.entrance());
        (Server::start(self.serve(id).args(["--lease", lease, "--store", &self.postgres.url_by(proxy.port)])), proxy)
    }

    /// What the view for operators shows as an instance's owner.
    fn owner(&self, instance: &str) -> String {
        self.postgres.sql(&format!("SELECT owner_id FROM windlass.instances WHERE id = '{instance}'"))
    }

    /// The epoch of a host whose lease holds.
    fn epoch(&self, id: &str) -> Option<u64> {
        let hosts = self.operate(&["hosts"]);
        hosts.as_array()?.iter().find(|host| host["id"] == id && host["live"] == true)?["epoch"].as_u64()
    }

    /// Waits until a host holds a lease that is newer than `epoch`, and runs a workflow on it.
    fn assert_rejoins(&self, id: &str, host: &Server, epoch: u64) {
        eventually(&format!("{id} has rejoined"), || self.epoch(id).filter(|now| *now > epoch));
        eventually(&format!("{id} is healthy"), || (host.api.get("/healthz").status == 200).then_some(()));
        assert_eq!(run_quick(&host.api)["status"], "completed");
    }
}

#[track_caller]
fn start(api: &Api, workflow: &str, id: &str) {
    api.post(&format!("/v1/workflows/{workflow}/instances?id={id}"), "{}").json(201);
}

#[track_caller]
fn launch(api: &Api, workflow: &str, count: usize) {
    api.post("/v1/workflows/launch/instances", json!({"name": workflow, "count": count})).json(201);
}

#[track_caller]
fn run_quick(api: &Api) -> Value {
    api.post("/v1/workflows/quick/instances?wait=110s", "{}").json(201)
}

fn go(data: Value) -> Value {
    json!({"specversion": "1.0", "id": data.to_string(), "source": "/test", "type": "go", "data": data})
}

/// How many instances of a workflow have this status.
fn count(api: &Api, workflow: &str, status: &str) -> Option<usize> {
    let counts = api.try_send("GET", "/v1/counts", "").ok().filter(|answer| answer.status == 200)?.json(200);
    let groups = counts["counts"].as_array()?.iter();
    let groups = groups.filter(|group| group["workflow"] == format!("test.{workflow}") && group["status"] == status);
    Some(groups.map(|group| group["count"].as_u64().unwrap() as usize).sum())
}

/// Waits for as long as more of them keep completing.
fn until_completed(api: &Api, workflow: &str, total: usize) {
    let mut done = 0;
    while done < total {
        let what = format!("more than {done} of {total} `{workflow}` have completed");
        done = eventually(&what, || count(api, workflow, "completed").filter(|now| *now > done));
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(done, total);
}

fn mentions(piece: &[u8], text: &str) -> bool {
    piece.windows(text.len()).any(|window| window == text.as_bytes())
}

/// Has the proxy remove PostgreSQL's notifications, and returns a count of them.
fn drop_notifications(proxy: &Proxy) -> Arc<AtomicUsize> {
    let dropped = Arc::<AtomicUsize>::default();
    let counted = dropped.clone();
    proxy.rule(move |is_from_client, piece| {
        // A notification is `A`, a length, a process id and the channel. Its connection carries nothing else by then.
        let is_notice = piece[0] == b'A' && piece.get(9..).is_some_and(|rest| rest.starts_with(b"windlass\0"));
        if is_from_client || !is_notice {
            return Verdict::Pass;
        }
        counted.fetch_add(1, SeqCst);
        Verdict::Drop
    });
    dropped
}

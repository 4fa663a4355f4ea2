//! A small host under each kind of overload: its peak memory, and how long an unrelated workflow takes meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use windlass_test_support::{Folder, Postgres, Server, binary, guest, workflow};

use crate::measure::*;

/// What a host derives from a limit of 512 MB.
const MEMORY: &str = "384MB";
const DESCRIPTORS: &str = "--nofile=1024:1024";
const SLOW_REPLY: Duration = Duration::from_millis(300);

const WORKFLOWS: [(&str, &str); 10] = [
    ("bystander", "- say: {set: {}}"),
    ("throttled", "- it: {call: http, with: {method: get, endpoint: 'THROTTLED'}}"),
    ("slow", "- it: {call: http, with: {method: get, endpoint: 'SLOW'}}"),
    ("plugin", "- it: {call: web.request, with: {method: GET, url: 'SLOW'}}"),
    ("stalled", "- it: {call: http, with: {method: get, endpoint: 'STALLED'}}"),
    ("hoarder", r#"- it: {set: '${ {text: ("x" * 8000000)} }'}"#),
    (
        "brood",
        "- each: {for: {in: '${ [range(400)] }'}, metadata: {concurrency: 400}, do: [it: {run: {await: false, workflow: {namespace: test, name: hoarder, version: latest}}}]}",
    ),
    ("endless", "- again: {set: {n: '${ .n + 1 }'}, then: again}"),
    ("chatty", "- again: {call: probe.flood, with: {mib: 1}, then: again}"),
    ("listener", "- hear: {listen: {to: {one: {with: {type: news}}}}, output: {as: '0'}}"),
];

/// A server that answers each request after `delay`.
async fn origin(delay: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                while stream.read(&mut [0; 4096]).await.is_ok_and(|bytes| bytes > 0) {
                    tokio::time::sleep(delay).await;
                    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.ok();
                }
            });
        }
    });
    url
}

#[derive(Clone)]
struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    fn of(server: &Server) -> Self {
        Self { http: windlass::plain_http_client().build().unwrap(), url: server.api.url.clone() }
    }

    /// Tries again while the host says that it is busy.
    async fn post(&self, route: &str, body: String) -> Value {
        loop {
            let request =
                self.http.post(format!("{}/v1/{route}", self.url)).bearer_auth(Server::TOKEN).body(body.clone());
            match request.send().await {
                Ok(answer) if answer.status() != 503 => {
                    return serde_json::from_slice(&answer.error_for_status().unwrap().bytes().await.unwrap()).unwrap();
                }
                _ => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    async fn start(
        &self,
        workflow: &'static str,
        count: usize,
        input: impl Fn(usize) -> String + Clone + Send + 'static,
    ) {
        let client = self.clone();
        for_all(0..count, move |number| {
            let (client, input) = (client.clone(), input(number));
            async move { drop(client.post(&format!("workflows/{workflow}/instances?id={workflow}{number}"), input).await) }
        })
        .await;
    }

    async fn until(&self, workflow: &str, status: &str, count: u64) {
        let route = format!("{}/v1/instances?workflow={workflow}&status={status}&total=true&limit=1", self.url);
        let began = Instant::now();
        loop {
            let page = self.http.get(&route).bearer_auth(Server::TOKEN).send().await.unwrap().bytes().await.unwrap();
            let total = &serde_json::from_slice::<Value>(&page).unwrap()["total"];
            if *total == count {
                return;
            }
            assert!(began.elapsed() < Duration::from_secs(120), "{total} of {count} `{workflow}` are {status}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

struct Host {
    folder: Folder,
    server: Server,
    postgres: Option<Postgres>,
}

impl Host {
    async fn start(postgres: Option<Postgres>) -> Self {
        let never = Duration::from_secs(3600);
        let (slow, stalled, throttled) = (origin(SLOW_REPLY).await, origin(never).await, origin(never).await);
        let store = postgres.as_ref().map_or(".windlass".into(), Postgres::url);
        let folder = Folder::new();
        folder.copy("web.wasm", guest("http")).copy("probe.wasm", guest("probe"));
        let settings = format!(
            "store = '{store}'\nmemory = '{MEMORY}'\nhttp.origins.'{throttled}' = {{concurrency = 8}}\n\
             activities.web = {{component = 'web.wasm', allow-http = ['{slow}']}}"
        );
        folder.write("windlass.toml", settings);
        for (name, tasks) in WORKFLOWS {
            let tasks = tasks.replace("SLOW", &slow).replace("STALLED", &stalled).replace("THROTTLED", &throttled);
            folder.write(&format!("{name}.yaml"), workflow(name, &tasks));
        }
        Self { server: Self::serve(&folder), folder, postgres }
    }

    fn serve(folder: &Folder) -> Server {
        Server::start(folder.program("prlimit").arg(DESCRIPTORS).arg(binary()).arg("serve"))
    }

    /// Reports on `load`, while a one-step workflow is run ten times a second.
    async fn watch(&self, subject: &str, load: impl AsyncFnOnce(Client)) {
        let is_over = Arc::new(AtomicBool::new(false));
        let (bystander, stop) = (Client::of(&self.server), is_over.clone());
        let watching = tokio::spawn(async move {
            let mut slowest = Duration::ZERO;
            while !stop.load(Relaxed) {
                let (took, view) = timed(bystander.post("workflows/bystander/instances?wait=1m", "{}".into())).await;
                assert_eq!(view["status"], "completed");
                slowest = slowest.max(took);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            slowest
        });
        let (took, ()) = timed(load(Client::of(&self.server))).await;
        is_over.store(true, Relaxed);
        let slowest = watching.await.unwrap();
        report(
            subject,
            format!("peak {} MB, slowest bystander {slowest:.0?}, over {took:.1?}", resident_mb(self.server.id()).1),
        );
    }
}

fn records(number: usize) -> String {
    json!({"rows": (0..2000).map(|row| json!({"id": row, "order": number, "sku": format!("sku-{row}"), "quantity": 1})).collect::<Value>()}).to_string()
}

async fn pause(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

async fn backlog(mut host: Host) {
    host.watch("999 inputs of 109 kB behind a throttle", async |client| client.start("throttled", 999, records).await)
        .await;
    host.server.kill();
    host.server = Host::serve(&host.folder);
    host.watch("the same after a kill", async |_| pause(3).await).await;
}

async fn broadcast(host: Host, body_bytes: usize) {
    let client = Client::of(&host.server);
    client.start("listener", 10_000, |_| "0".into()).await;
    client.until("listener", "waiting", 10_000).await;
    pause(2).await;
    let disk_mb = || match &host.postgres {
        Some(postgres) => {
            postgres.sql("SELECT (pg_current_wal_lsn() - '0/0')::bigint").parse::<u64>().unwrap() / 1_000_000
        }
        None => windlass_platform::files::bytes_under(&host.folder.join(".windlass")) / 1_000_000,
    };
    let (memory_before, disk_before) = (resident_mb(host.server.id()).0, disk_mb());
    let event = json!({"id": "1", "source": "/", "type": "news", "data": records(0)[..body_bytes]});
    let send = async |client: Client| {
        assert_eq!(client.post("events", event.to_string()).await["recipients"], 10_000);
        report("the broadcast adds", format!("{} MB of disk", disk_mb().saturating_sub(disk_before)));
        client.until("listener", "completed", 10_000).await;
    };
    host.watch(&format!("{body_bytes} B to 10,000 listeners"), send).await;
    let added_memory = resident_mb(host.server.id()).1.saturating_sub(memory_before);
    report(
        "until they have all ended, it adds",
        format!("{added_memory} MB of memory, {} MB of disk", disk_mb().saturating_sub(disk_before)),
    );
}

async fn waiting_clients(client: Client) {
    client.start("listener", 1, |_| "0".into()).await;
    let wait =
        || client.http.get(format!("{}/v1/instances/listener0?wait=3s", client.url)).bearer_auth(Server::TOKEN).send();
    let answers = futures_util::future::join_all((0..1100).map(|_| wait())).await;
    assert!(answers.into_iter().all(|answer| answer.unwrap().status() == 200));
}

/// A small component with one function whose many values are all live over many branches.
fn slow_to_compile() -> Vec<u8> {
    const VALUES: usize = 5000;
    let each = |line: &dyn Fn(usize) -> String| (1..=VALUES).map(line).collect::<String>();
    let loads = each(&|value| format!("(local.set {value} (i32.load offset={value} (local.get 0)))"));
    let branches = each(&|value| {
        format!("(loop (local.set {value} (i32.load (local.get {value}))) (br_if 0 (local.get {value})))")
    })
    .repeat(4);
    let stores = each(&|value| format!("(i32.store (local.get 0) (local.get {value}))"));
    let locals = "i32 ".repeat(VALUES);
    let function = format!("(func (export \"f\") (param i32) (local {locals}) {loads} {branches} {stores})");
    wat::parse_str(format!("(component (core module $m (memory 1) {function}) (core instance (instantiate $m)))"))
        .unwrap()
}

async fn compiler(client: Client) {
    let deploy = async |tenant: &str, component: Vec<u8>| {
        let bundle = windlass::Bundle::new().component("plugin", windlass::Component::from_bytes(component));
        let request = client
            .http
            .post(format!("{}/v1/deployments", client.url))
            .bearer_auth(Server::TOKEN)
            .header("windlass-tenant", tenant);
        timed(async { request.body(serde_json::to_vec(&bundle).unwrap()).send().await.unwrap().text().await.unwrap() })
            .await
    };
    let slow = slow_to_compile();
    let kilobytes = slow.len() / 1000;
    let other = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        deploy(
            "other",
            [std::fs::read(guest("bench")).unwrap(), vec![0, 9, 0], std::process::id().to_le_bytes().repeat(2)]
                .concat(),
        )
        .await
    };
    let ((refused_after, refusal), (took, deployed)) = tokio::join!(deploy("greedy", slow), other);
    assert!(refusal.contains("compiling it takes more than") && deployed.contains("digest"), "{refusal} {deployed}");
    report(
        &format!("a plugin of {kilobytes} kB is refused; another tenant's is deployed"),
        format!("{refused_after:.1?}; {took:.1?}"),
    );
}

/// Each case gets a fresh host. `WINDLASS_CASES` chooses some by their names.
pub async fn all(new_database: impl Fn() -> Option<Postgres>) {
    windlass_platform::limits::raise_descriptors();
    let cases = "backlog,stalled,slow,plugin,body,brood,endless,chatty,clients,broadcast,tiny-broadcast,compiler";
    for case in std::env::var("WINDLASS_CASES").as_deref().unwrap_or(cases).split(',') {
        let host = Host::start(new_database()).await;
        let hold = |workflow, count| {
            async move |client: Client| {
                client.start(workflow, count, |_| r#"{"n": 0}"#.into()).await;
                pause(4).await;
            }
        };
        let complete = |workflow| {
            async move |client: Client| {
                client.start(workflow, 10_000, |_| "{}".into()).await;
                client.until(workflow, "completed", 10_000).await;
            }
        };
        let brood = async |client: Client| {
            client.start("brood", 1, |_| "{}".into()).await;
            client.until("hoarder", "completed", 400).await;
        };
        // As text, since building the value would hold up the bystander's own client.
        let objects = |_| format!("[{}{{}}]", "{},".repeat(4_999_999));
        let body = async |client: Client| client.start("listener", 3, objects).await;
        match case {
            "backlog" => backlog(host).await,
            "stalled" => host.watch("10,000 HTTP calls to a stalled service", hold("stalled", 10_000)).await,
            "slow" => host.watch("10,000 slow HTTP calls, all completed", complete("slow")).await,
            "plugin" => host.watch("10,000 slow HTTP calls of a component, all completed", complete("plugin")).await,
            "body" => host.watch("three bodies of 15 MB of `[{},{},…]`", body).await,
            "brood" => host.watch("400 children that each make 8 MB", brood).await,
            "endless" => host.watch("787 endless loops", hold("endless", 787)).await,
            "chatty" => host.watch("32 loops whose plugin logs 64 KiB", hold("chatty", 32)).await,
            "clients" => host.watch("1,100 waiting clients", waiting_clients).await,
            "compiler" => host.watch("a plugin that is slow to compile", compiler).await,
            "broadcast" => broadcast(host, 50_000).await,
            "tiny-broadcast" => broadcast(host, 1).await,
            _ => panic!("the cases are {cases}"),
        }
    }
}

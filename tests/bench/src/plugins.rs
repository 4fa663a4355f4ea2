//! Many tenants, large downloads and streamed tokens, through `windlass serve`.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::json;
use windlass::{Bundle, Component};
use windlass_test_support::{Folder, Postgres, Server, guest, workflow};

use crate::measure::{report, resident_mb};

const TOKENS: usize = 200;

/// Answers each request with what `body` writes, and then closes the connection.
fn origin(body: fn(&mut TcpStream)) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.set_nodelay(true).unwrap();
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").unwrap();
            body(&mut stream);
        }
    });
    url
}

/// A project whose plugin may reach `url` with a secret, so that the reply is scrubbed.
fn project(store: &str, url: &str, function: &str) -> Folder {
    let folder = Folder::new();
    let secret = "[secrets.key]\nfile = 'key'";
    let plugin = format!("[activities.plugin]\ncomponent = 'p.wasm'\nallow-http = ['{url}']\nsecrets = ['key']");
    folder.write("windlass.toml", format!("store = '{store}'\n{secret}\n{plugin}")).write("key", "sk-made-up-key");
    folder
        .copy("p.wasm", guest("rust-probe"))
        .write("w.yaml", workflow("w", &format!("  - it: {{call: plugin.{function}}}")));
    folder.run(&["check"]);
    folder
}

fn download() {
    let url = origin(|stream| (0..1000).for_each(|_| stream.write_all(&[b'x'; 1_000_000]).unwrap()));
    let folder = project(".windlass", &url, "download");
    let server = folder.serve(&[]);
    let began = Instant::now();
    let instance = server.api.post("/v1/workflows/w/instances?wait=1m", json!({"url": url})).json(201);
    assert_eq!(instance["output"]["bytes"], 1_000_000_000);
    let peak = resident_mb(server.id()).1;
    report("a download of 1 GB through a component", format!("{:.1?}, the host's peak {peak} MB", began.elapsed()));
}

fn now_micros() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_micros() as u64
}

async fn tokens(subject: &str, store: &str, hosts: usize) {
    let url = origin(|stream| {
        std::thread::sleep(Duration::from_millis(500));
        for _ in 0..TOKENS {
            stream.write_all(format!("{}\n", now_micros()).as_bytes()).unwrap();
            std::thread::sleep(Duration::from_millis(23));
        }
    });
    let folder = project(store, &url, "relay");
    let servers: Vec<_> = (0..hosts).map(|_| folder.serve(&[])).collect();
    servers[0].api.post("/v1/workflows/w/instances?id=a", json!({"url": url})).json(201);
    let request = windlass::plain_http_client()
        .build()
        .unwrap()
        .get(format!("{}/v1/instances/a/stream", servers[hosts - 1].api.url));
    let mut events = request.bearer_auth(Server::TOKEN).send().await.unwrap();
    let mut delays = Vec::new();
    while let Some(chunk) = events.chunk().await.unwrap() {
        let sent = str::from_utf8(&chunk).unwrap().split("\"value\":\"").skip(1);
        delays.extend(sent.map(|rest| now_micros() - rest.split('"').next().unwrap().parse::<u64>().unwrap()));
    }
    assert_eq!(delays.len(), TOKENS);
    delays.sort();
    let [median, most] = [delays[TOKENS / 2], delays[TOKENS - 1]].map(Duration::from_micros);
    report(
        &format!("a token from its origin to a client, {subject}"),
        format!("median {median:.1?}, at most {most:.1?}"),
    );
}

/// Each has a plugin of its own, which a custom section makes another file.
pub fn tenants() {
    const TENANTS: usize = 1000;
    let folder = Folder::new();
    folder.write("windlass.toml", "[sandbox]\ncache = 'compiled'");
    let server = folder.serve(&[]);
    let plugin = std::fs::read(guest("enrich")).unwrap();
    let began = Instant::now();
    let sign_up = |number: usize| {
        let name = format!("t{number:04}");
        server.api.post(&format!("/v1/tenants/{name}"), "").json(201);
        let own = Component::from_bytes([&plugin[..], b"\0\x06\x05", name.as_bytes()].concat());
        let tasks = "  - it: {try: [it: {call: plugin.greet, with: {name: Ada}}], catch: {}}";
        let tenant = server.api.with("windlass-tenant", &name);
        tenant
            .post("/v1/deployments", json!(Bundle::new().component("plugin", own).source("w", workflow("w", tasks))))
            .json(201);
        assert_eq!(tenant.post("/v1/workflows/w/instances?wait=1m", "").json(201)["status"], "completed");
    };
    std::thread::scope(|scope| {
        for first in 0..2 {
            scope.spawn(move || (first..TENANTS).step_by(2).for_each(sign_up));
        }
    });
    let (resident, peak) = resident_mb(server.id());
    let subject = format!("{TENANTS} tenants, each with its own plugin of {} kB", plugin.len() / 1000);
    report(&subject, format!("{resident} MB, peak {peak} MB, {:.0?} for each", began.elapsed() / TENANTS as u32));
}

pub async fn streams() {
    download();
    tokens("on sled", ".windlass", 1).await;
    tokens("through another host of PostgreSQL", &Postgres::start().expect("PostgreSQL").url(), 2).await;
}

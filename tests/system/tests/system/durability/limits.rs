//! Input past a limit is refused with a message that names the limit, by a process with little memory.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Instant;

use serde_json::json;
use windlass_test_support::{Finished, Folder, Process, Server, binary, guest, or_skip, program, workflow};

use super::usage::{self, MIB};

const ADDRESS_SPACE: u64 = 2048 * MIB;
const VALUE_BYTES: usize = 16 << 20;

/// A project whose commands run under the cap.
struct Capped(Folder);

impl Capped {
    fn new() -> Option<Self> {
        or_skip(program("prlimit"), "prlimit is not installed")?;
        let folder = Folder::new();
        folder.write("size.yaml", workflow("size", "  - measure: {set: '${ length }'}"));
        Some(Self(folder))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.program("prlimit");
        // Each thread takes address space, so the cap must not depend on the number of cores.
        command.env("TOKIO_WORKER_THREADS", "2").env("RAYON_NUM_THREADS", "2").env("MALLOC_ARENA_MAX", "2");
        command.arg(format!("--as={ADDRESS_SPACE}")).arg(binary()).args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        Process::spawn(&mut self.command(arguments)).finish()
    }

    /// Runs each workflow, and expects this exit status with the text beside it.
    fn assert_all_end(&self, status: i32, cases: &[(String, &str)]) {
        let (mut faults, mut slowest) = (Vec::new(), (std::time::Duration::ZERO, ""));
        for (number, (tasks, expected)) in cases.iter().enumerate() {
            self.0.write("case.yaml", workflow("case", tasks));
            let began = Instant::now();
            let ran = self.run(&["run", "--quiet", "case.yaml", "--store", &format!("store-{number}")]);
            slowest = slowest.max((began.elapsed(), expected));
            let said = ran.stdout + &ran.stderr;
            if ran.status != Some(status) || !said.contains(expected) || said.len() > 100_000 {
                faults.push(format!(
                    "case {number}, {expected:?}: {:?}, {} bytes: {said:.600}",
                    ran.status,
                    said.len()
                ));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        println!("figure: the slowest of {} refusals took {:.1?}: {}", cases.len(), slowest.0, slowest.1);
    }
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + middle + &close.repeat(depth)
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..count).map(item).collect::<Vec<_>>().join(", "))
}

fn expression(source: &str) -> String {
    format!("  - a: {{set: '${{ {source} }}'}}")
}

#[test]
fn a_workflow_past_a_limit_is_refused() {
    let Some(project) = Capped::new() else { return };
    let tasks = |count| list(count, |number| format!("t{number}: {{wait: PT1S}}"));
    let aliases = list(30, |level| match level {
        0 => "&a0 x".into(),
        _ => format!("&a{level} [*a{0}, *a{0}]", level - 1),
    });
    let uses = list(200, |number| format!("t{number}: {{raise: {{error: big}}}}"));
    let big = format!("{{type: 'https://a.example', status: 500, detail: {}}}", "x".repeat(100_000));
    let cases = [
        (format!("# {}", "x".repeat(4 << 20)), "4194304"),
        (format!("  - a: {{set: {{b: {aliases}}}}}"), "aliases expanded"),
        (format!("  {uses}\nuse: {{errors: {{big: {big}}}}}"), "16777216 bytes"),
        (format!("  - a: {{set: {{b: {}}}}}", nested("[", "", "]", 100_000)), "more than 200 deep"),
        (format!("  {}", tasks(20_001)), "more than 20000 tasks"),
        (format!("  {}", nested("[a: {do: ", &tasks(1), "}]", 33)), "more than 32 deep"),
        (format!("  - {}: {{wait: PT1S}}", "n".repeat(257)), "256 bytes"),
        (format!("  - a: {{fork: {{branches: {}}}}}", tasks(10_001)), "10000"),
        (format!("  - a: {{for: {{in: .a}}, metadata: {{concurrency: 10001}}, do: {}}}", tasks(1)), "10000"),
        ("  - a: {wait: {days: 40000}}".into(), "100 years"),
        (format!("  {}", list(5000, |number| format!("t{number}: {{wait: soon}}"))), "100 errors"),
        (expression(&format!(r#""{}""#, "x".repeat(64 << 10))), "65536"),
        (expression(&nested("(", ".", ")", 20_000)), "nests too deeply"),
        (expression(&["."; 1000].join(" | ")), "too long a chain"),
        (expression(&".a".repeat(20_000)), "too long a chain"),
        (expression("def f: f; f"), "itself"),
    ];
    project.assert_all_end(2, &cases);
}

#[test]
fn an_instance_that_goes_past_a_limit_faults() {
    let Some(project) = Capped::new() else { return };
    let each = |count, tasks: &str| {
        format!("[each: {{for: {{in: '${{ [range({count})] }}'}}, metadata: {{concurrency: 1000}}, do: {tasks}}}]")
    };
    let cases = [
        (expression("last(range(1e18))"), "48000000 steps"),
        (expression("[range(1e18)]"), "67108864 bytes"),
        (expression("last(recurse(., .))"), "too many branches"),
        (expression(r#""x" * 1e10"#), "67108864 bytes"),
        (expression(r#"reduce range(64) as $n ("x"; [., .])"#), "67108864 bytes"),
        (expression("reduce range(100000) as $n (0; [.])"), "200 levels"),
        (expression("reduce range(101) as $n (0; [.])"), "101 deep; the limit is 100"),
        (expression(r#""x" * 16777216"#), "the limit is 16777216"),
        (r#"  - a: {set: {}, export: {as: '{a: ("x" * 16777216)}'}}"#.into(), "the limit is 16777216"),
        ("  - a: {set: '${ [., .] }', then: a}".into(), "the limit is 16777216"),
        ("  - a: {set: '${ [.] }', then: a}".into(), "101 deep; the limit is 100"),
        ("  - a: {for: {in: [1]}, metadata: {concurrency: '${ 10001 }'}, do: [b: {set: {}}]}".into(), "10000"),
        (format!("  {}", each(1000, &each(1000, "[sleep: {wait: P1D}]"))), "50000 tasks"),
        (
            "  - again: {run: {workflow: {namespace: test, name: case, version: latest}}}".into(),
            "children can nest 100 deep",
        ),
    ];
    project.assert_all_end(1, &cases);
}

#[test]
fn a_file_of_any_size_is_refused_without_being_read() {
    let Some(project) = Capped::new() else { return };
    for name in ["huge.yaml", "huge.json", "huge.wasm", "huge.toml", "huge.export"] {
        std::fs::File::create(project.0.join(name)).unwrap().set_len(2 * ADDRESS_SPACE).unwrap();
    }
    project.0.write("component.toml", "workflows = ['size.yaml']\n[activities.huge]\ncomponent = 'huge.wasm'");
    let cases: [(&[&str], &str); 6] = [
        (&["check", "huge.yaml"], "limit"),
        (&["run", "size.yaml", "--input", "@huge.json"], "limit"),
        (&["inspect", "huge.wasm"], "limit"),
        (&["check", "--config", "component.toml"], "limit"),
        (&["check", "--config", "huge.toml"], "limit"),
        (&["import", "huge.export"], "export"),
    ];
    let faults = cases.map(|(arguments, expected)| {
        let ran = project.run(arguments);
        (ran.status != Some(2) || !ran.stderr.contains(expected)).then(|| format!("{arguments:?}: {ran:?}\n"))
    });
    assert_eq!(faults.into_iter().flatten().collect::<String>(), "");
}

/// Sends `head`, and then `piece` until the server hangs up. Returns what it said.
fn flood(server: &Server, head: &str, piece: &[u8]) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(&server.api.url["http://".len()..]).unwrap(), Vec::new());
    let mut sending = stream.try_clone().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            write!(sending, "{head}\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\r\n", Server::TOKEN).unwrap();
            while sending.write_all(piece).is_ok() {}
        });
        // It ends with a reset.
        drop(stream.read_to_end(&mut reply));
    });
    String::from_utf8_lossy(&reply).into()
}

#[test]
fn a_request_past_a_limit_is_refused_and_leaves_no_instance() {
    let Some(project) = Capped::new() else { return };
    let server = Server::start(&mut project.command(&["serve"]));
    let (api, starts) = (&server.api, "/v1/workflows/size/instances");

    let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
    for (route, limit) in [(starts, VALUE_BYTES), ("/v1/events", VALUE_BYTES), ("/v1/deployments", 200 << 20)] {
        for framing in [format!("content-length: {}", limit + 1), "transfer-encoding: chunked".into()] {
            let reply = flood(&server, &format!("POST {route} HTTP/1.1\r\n{framing}"), chunk.as_bytes());
            assert!(reply.starts_with("HTTP/1.1 413") && reply.contains(&limit.to_string()), "{route}: {reply}");
        }
    }
    let refusals = [
        (format!("id={}", "x".repeat(256)), "{}".into(), "the limit is 255"),
        (format!("id={}", "%C3%A9".repeat(128)), "{}".into(), "the limit is 255"),
        ("id=a%00b".into(), "{}".into(), "cannot hold"),
        ("id=a%FFb".into(), "{}".into(), "not UTF-8"),
        ("id=deep".into(), nested("[", "", "]", 101), "the limit is 100"),
        ("id=deeper".into(), nested("[", "", "]", 1_000_000), "limit"),
    ];
    for (query, input, expected) in refusals {
        let answer = api.post(&format!("{starts}?{query}"), input);
        assert!(answer.status == 400 && answer.text.contains(expected), "{query}: {answer:?}");
    }
    assert_eq!(api.get("/v1/instances").json(200)["instances"], json!([]));

    let longest_id = format!("{starts}?wait=100s&id={}", "x".repeat(255));
    assert_eq!(api.post(&longest_id, nested("[", "", "]", 100)).json(201)["output"], 1);
    let largest = format!(r#""{}""#, "x".repeat(VALUE_BYTES - 2));
    assert_eq!(api.post(&format!("{starts}?wait=100s"), largest).json(201)["output"], VALUE_BYTES - 2);
    println!("figure: the server's memory peaked at {} MiB", usage::status(server.id(), "VmHWM") >> 10);
}

#[test]
fn the_sandbox_serves_and_holds_its_limits_with_no_room_for_its_pool() {
    let Some(project) = Capped::new() else { return };
    project.0.copy("probe.wasm", guest("probe")).write("windlass.toml", "[activities.probe]\ncomponent = 'probe.wasm'");
    for function in ["echo", "hoardMemory", "big"] {
        let name = function.to_lowercase();
        project.0.write(&format!("{name}.yaml"), workflow(&name, &format!("  - a: {{call: probe.{function}}}")));
    }
    let mut server = Server::start(project.command(&["serve"]).env("WINDLASS_LOG", "windlass=info"));
    server.wait_for("the address space for a pool of sandboxes was refused");
    let call =
        |name: &str, input| server.api.post(&format!("/v1/workflows/{name}/instances?wait=100s"), input).json(201);

    let excesses =
        [("hoardmemory", json!({"mib": 4000}), "128MiB"), ("big", json!({"bytes": VALUE_BYTES}), "16777216")];
    for (name, input, limit) in excesses {
        let stopped = call(name, input);
        assert!(stopped["error"]["detail"].as_str().unwrap().contains(limit), "{stopped}");
    }
    assert_eq!(call("hoardmemory", json!({"mib": 64}))["output"], 64);
    std::thread::scope(|scope| {
        for number in 0..100 {
            scope.spawn(move || assert_eq!(call("echo", json!([number]))["output"], json!([number])));
        }
    });
}

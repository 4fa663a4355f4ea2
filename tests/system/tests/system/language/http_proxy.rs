//! Requests through the proxy that the environment names, here a real tinyproxy.

use std::net::{TcpListener, TcpStream};

use serde_json::Value;
use windlass_test_support::{Finished, Folder, Mock, Process, eventually, or_skip, program};

use super::http_calls::agreeable;
use crate::observing::{Observing, assert_mentions};

struct Proxy {
    folder: Folder,
    url: String,
    _process: Process,
}

impl Proxy {
    fn start() -> Option<Self> {
        let tinyproxy = or_skip(program("tinyproxy"), "tinyproxy is not installed")?;
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = Folder::new();
        let log = folder.join("log");
        let settings = format!("Listen 127.0.0.1\nPort {port}\nBasicAuth ada pw1\nLogFile {log:?}\nLogLevel Connect\n");
        let process =
            Process::spawn(folder.write("settings", settings).program(tinyproxy).args(["-d", "-c", "settings"]));
        eventually("the proxy", || TcpStream::connect(("127.0.0.1", port)).ok());
        Some(Self { folder, url: format!("http://ada:pw1@127.0.0.1:{port}"), _process: process })
    }

    /// The request lines that it has had.
    fn requests(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.folder.join("log")).unwrap();
        let lines = log.lines().filter_map(|line| Some(line.split_once("Request (")?.1.split_once("): ")?.1));
        lines.map(|line| line.trim_end_matches(" HTTP/1.1").to_owned()).collect()
    }

    fn get(&self, url: &str, settings: &str, no_proxy: &str) -> Finished {
        let folder = Folder::new();
        folder.workflow("w", &format!("  - a: {{call: http, with: {{method: get, endpoint: '{url}'}}}}"));
        let mut command = folder.write("windlass.toml", settings).command(&["run", "w.yaml"]);
        command.env("HTTP_PROXY", &self.url).env("HTTPS_PROXY", &self.url).env("NO_PROXY", no_proxy);
        Process::spawn(&mut command).finish()
    }
}

fn port(mock: &Mock) -> &str {
    mock.url.rsplit(':').next().unwrap()
}

#[test]
fn requests_go_through_the_proxy_unless_no_proxy_names_their_host() {
    let Some(proxy) = Proxy::start() else { return };
    let mock = agreeable();
    proxy.get(&format!("{}/a", mock.url), "", "").json(0);
    proxy.get(&format!("{}/b", mock.url), "", "other.example, 127.0.0.1").json(0);
    assert_eq!(proxy.requests(), [format!("GET {}/a", mock.url)]);
    assert!(mock.received().iter().all(|request| request.header("proxy-authorization").is_empty()));
}

#[test]
fn the_proxy_is_given_the_checked_address_unless_the_operator_lets_it_resolve() {
    let Some(proxy) = Proxy::start() else { return };
    let mock = agreeable();
    let url = format!("http://localhost:{}/", port(&mock));
    proxy.get(&url, "", "").json(0);
    assert_eq!(proxy.requests().pop().unwrap(), format!("CONNECT 127.0.0.1:{}", port(&mock)));
    assert_eq!(mock.received()[0].header("host"), format!("localhost:{}", port(&mock)));

    proxy.get(&url, "[http]\nproxy-resolves-names = true", "").json(0);
    assert_eq!(proxy.requests().pop().unwrap(), format!("GET {url}"));
}

#[test]
fn https_is_tunnelled_and_a_failure_shows_no_password() {
    let Some(proxy) = Proxy::start() else { return };
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let problem: Value = proxy.get(&format!("https://{closed}/"), "", "").json(1);
    assert_eq!(proxy.requests(), [format!("CONNECT {closed}")]);
    assert_mentions(&problem["detail"], &["through the proxy http://127.0.0.1:"]);
    assert!(!problem.to_string().contains("pw1"));
}

//! A throw-away nginx, for loads that would be too much for the mock server.

use std::path::{Path, PathBuf};

use crate::postgres::free_port;
use crate::{Folder, Process, eventually, or_skip, program};

/// It stops when this is dropped.
pub struct Nginx {
    pub url: String,
    _process: Process,
    _folder: Folder,
}

fn nginx() -> Option<PathBuf> {
    let debian = Path::new("/usr/sbin/nginx");
    program("nginx").or_else(|| debian.exists().then(|| debian.into()))
}

impl Nginx {
    /// Gives every request the same JSON.
    pub fn answering(json: &str) -> Option<Self> {
        let program = or_skip(nginx(), "nginx is not installed")?;
        let folder = Folder::new();
        let port = free_port();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
             http {{ access_log off; keepalive_requests 1000000; default_type application/json;
                     server {{ listen 127.0.0.1:{port}; return 200 '{json}'; }} }}"
        );
        folder.write("nginx.conf", settings);
        let process = Process::spawn(folder.program(program).args(["-e", "stderr", "-p", ".", "-c", "nginx.conf"]));
        eventually("nginx listens", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
        Some(Self { url: format!("http://127.0.0.1:{port}/"), _process: process, _folder: folder })
    }
}

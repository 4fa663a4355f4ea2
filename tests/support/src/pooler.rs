//! A throw-away PgBouncer.

use std::path::{Path, PathBuf};

use crate::postgres::free_port;
use crate::{Postgres, Process, eventually, or_skip, program};

/// It stops when this is dropped.
pub(crate) struct Pooler {
    pub port: u16,
    _process: Process,
}

fn pgbouncer() -> Option<PathBuf> {
    let debian = Path::new("/usr/sbin/pgbouncer");
    program("pgbouncer").or_else(|| debian.exists().then(|| debian.into()))
}

impl Pooler {
    /// It goes round its sessions, so that a client seldom gets the same one twice.
    pub fn before(postgres: &Postgres, mode: &str) -> Option<Self> {
        let program = or_skip(pgbouncer(), "PgBouncer is not installed")?;
        let folder = postgres.data().with_file_name("");
        std::fs::write(folder.join("users"), "\"windlass\" \"\"\n").unwrap();
        Some(eventually("PgBouncer starts", || {
            let port = free_port();
            let settings = format!(
                "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
                 unix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = {mode}\nmin_pool_size = 3\n\
                 server_round_robin = 1\nserver_login_retry = 1\nlog_connections = 0\nlog_disconnections = 0\n",
                postgres.port
            );
            std::fs::write(folder.join("pgbouncer.ini"), settings).unwrap();
            let mut process = Process::spawn(postgres.as_owner(&program).arg("pgbouncer.ini"));
            process.is_ready_once("process up").then_some(Self { port, _process: process })
        }))
    }
}

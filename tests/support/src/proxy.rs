//! A TCP proxy that can cut connections, or swallow what they carry.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

/// What the proxy does with a piece of a connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Pass,
    Drop,
    /// Ends the connection without passing it on.
    Cut,
    /// Passes it on, and ends the connection before any answer.
    PassAndCut,
}

type Rule = dyn FnMut(bool, &[u8]) -> Verdict + Send;

#[derive(Default)]
struct Shared {
    rule: Mutex<Option<Box<Rule>>>,
    is_partitioned: AtomicBool,
    /// Connections from before the last partition, or during it, stay silent for good.
    partitions: AtomicU64,
    is_stopped: AtomicBool,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

fn relay(shared: &Shared, mut from: TcpStream, mut to: TcpStream, is_from_client: bool, born_in: Option<u64>) {
    let (mut buffer, is_silent) = (vec![0; 64 << 10], || born_in != Some(shared.partitions.load(SeqCst)));
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let verdict =
            shared.rule.lock().unwrap().as_mut().map_or(Verdict::Pass, |rule| rule(is_from_client, &buffer[..length]));
        match verdict {
            _ if is_silent() => {}
            Verdict::Drop => {}
            Verdict::Cut => break,
            Verdict::PassAndCut => {
                drop((from.shutdown(Shutdown::Both), to.write_all(&buffer[..length]), to.shutdown(Shutdown::Write)));
                return;
            }
            Verdict::Pass if to.write_all(&buffer[..length]).is_err() => break,
            Verdict::Pass => {}
        }
    }
    if !is_silent() {
        drop((from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both)));
    }
}

impl Proxy {
    /// A proxy for a port on loopback.
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = proxy.shared.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.is_stopped.load(SeqCst)) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let born_in = (!shared.is_partitioned.load(SeqCst)).then(|| shared.partitions.load(SeqCst));
                for (from, to, is_from_client) in [(&client, &server, true), (&server, &client, false)] {
                    let (shared, from, to) = (shared.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    drop(to.set_nodelay(true));
                    std::thread::spawn(move || relay(&shared, from, to, is_from_client, born_in));
                }
            }
        });
        proxy
    }

    /// Has `rule` decide about each piece, given whether it comes from the client.
    pub fn rule(&self, rule: impl FnMut(bool, &[u8]) -> Verdict + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// Swallows everything from now on, and tells neither side.
    pub fn partition(&self) {
        self.shared.is_partitioned.store(true, SeqCst);
        self.shared.partitions.fetch_add(1, SeqCst);
    }

    /// Lets new connections through again.
    pub fn heal(&self) {
        self.shared.is_partitioned.store(false, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, SeqCst);
        drop(TcpStream::connect(("127.0.0.1", self.port)));
    }
}

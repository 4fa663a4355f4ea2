//! An HTTP server that stands for an outside system.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A request that the mock got.
#[derive(Clone, Debug)]
pub struct Received {
    pub at: Instant,
    pub method: String,
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub bytes: Vec<u8>,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Reply {
    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: impl ToString) -> Self {
        Self::text(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Each connection has a thread, so a handler may block.
pub struct Mock {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    is_stopped: Arc<AtomicBool>,
}

fn read_request(stream: &mut impl BufRead) -> Option<Received> {
    let mut lines = (&mut *stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let at = Instant::now();
    let headers: BTreeMap<_, String> = lines
        .filter_map(|line| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into())))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    stream.read_exact(&mut body).ok()?;
    let mut words = first.split(' ').map(String::from);
    Some(Received {
        at,
        method: words.next()?,
        path: words.next()?,
        headers,
        body: String::from_utf8_lossy(&body).into(),
        bytes: body,
    })
}

impl Mock {
    pub fn start(handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
            is_stopped: Arc::default(),
        };
        let (received, is_stopped) = (mock.received.clone(), mock.is_stopped.clone());
        let serve = Arc::new(move |stream: TcpStream| {
            stream.set_nodelay(true).ok()?;
            let mut reader = BufReader::new(&stream);
            loop {
                let request = read_request(&mut reader)?;
                received.lock().unwrap().push(request.clone());
                let reply = handler(&request);
                let headers: String =
                    reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                let head =
                    format!("HTTP/1.1 {} -\r\ncontent-length: {}\r\n{headers}\r\n", reply.status, reply.body.len());
                (&stream).write_all(&[head.as_bytes(), &reply.body].concat()).ok()?;
            }
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(SeqCst)) {
                let serve = serve.clone();
                std::thread::spawn(move || -> Option<()> { serve(stream) });
            }
        });
        mock
    }

    /// Every request so far, in the order of arrival.
    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.received.lock().unwrap().len()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.is_stopped.store(true, SeqCst);
        drop(TcpStream::connect(self.url.trim_start_matches("http://")));
    }
}

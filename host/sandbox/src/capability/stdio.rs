//! A component's standard output and error, as lines in history.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use windlass_activity::scrubber::Scrubber;
use windlass_activity::{Context, Level};
use windlass_core::limits;

/// A longer line is passed on as it is.
const LINE_BYTES: usize = 64 << 10;

/// Where a sandbox's log goes. A reused sandbox gets a new call in it.
#[derive(Default)]
pub(crate) struct Console {
    call: Option<(Context, Option<Arc<Scrubber>>)>,
    /// The unfinished lines of standard output and error.
    pending: [Vec<u8>; 2],
    /// Of a command, whose standard output is its result.
    pub output: Option<Vec<u8>>,
}

impl Console {
    /// A guest that has no secrets needs no scrubber.
    pub fn begin(&mut self, context: Context, scrubber: Option<Arc<Scrubber>>) {
        self.call = Some((context, scrubber));
    }

    pub fn end(&mut self) {
        (0..2).for_each(|stream| self.finish_line(stream));
        self.call = None;
    }

    pub fn log(&self, level: Level, message: &str) {
        if let Some((context, scrubber)) = self.call.as_ref().filter(|(context, _)| !context.log_is_full()) {
            match scrubber {
                Some(scrubber) => context.log(level, &scrubber.text(message)),
                None => context.log(level, message),
            }
        }
    }

    fn finish_line(&mut self, stream: usize) {
        let line = std::mem::take(&mut self.pending[stream]);
        if !line.trim_ascii().is_empty() {
            self.log([Level::Info, Level::Warn][stream], &String::from_utf8_lossy(line.trim_ascii_end()));
        }
    }

    fn write(&mut self, stream: usize, bytes: &[u8]) {
        if let Some(output) = self.output.as_mut().filter(|_| stream == 0) {
            let room = (limits::VALUE_BYTES + 1).saturating_sub(output.len());
            return output.extend_from_slice(&bytes[..bytes.len().min(room)]);
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.call.as_ref().is_none_or(|(context, _)| context.log_is_full()) {
                return;
            }
            self.pending[stream].extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.pending[stream].len() >= LINE_BYTES {
                self.finish_line(stream);
            }
        }
    }
}

/// Standard output (0) or error (1). It never blocks and never fails.
#[derive(Clone)]
pub(crate) struct Stream(pub Arc<Mutex<Console>>, pub usize);

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.lock().write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LINE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Task<'_>, bytes: &[u8]) -> Poll<std::io::Result<usize>> {
        self.0.lock().write(self.1, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Task<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Task<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

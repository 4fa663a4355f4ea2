//! A reply that is read as it arrives.

use std::io::{self, BufRead, Read};

use super::Response;
use crate::Failure;
use crate::failure::Carried;

const WHOLE_BYTES: usize = 16 << 20;

/// Gives the next piece of a body, or `None` at its end.
pub(crate) type Chunks = Box<dyn FnMut() -> Result<Option<Vec<u8>>, Failure>>;

/// A reply whose body is read as it arrives, through [`Read`] and [`BufRead`]. It holds one chunk at a time.
///
/// If the body breaks off, `?` turns the [`io::Error`] into the failure that says why.
pub struct Incoming {
    /// All but the body.
    pub(super) head: Response,
    chunks: Chunks,
    chunk: Vec<u8>,
    consumed_bytes: usize,
    /// Kept, so that a second read does not take a broken body for a whole one.
    failure: Option<Failure>,
}

impl Incoming {
    pub(crate) fn new(head: Response, chunks: Chunks) -> Self {
        Self { head, chunks, chunk: Vec::new(), consumed_bytes: 0, failure: None }
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.head.status
    }

    /// The headers, with their names in lower case.
    pub fn headers(&self) -> &[(String, String)] {
        &self.head.headers
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    /// Passes a 2xx reply on.
    ///
    /// # Errors
    /// As [`Response::error_for_status`].
    pub fn error_for_status(mut self) -> Result<Self, Failure> {
        if self.head.is_success() {
            return Ok(self);
        }
        let mut excerpt = Vec::new();
        // The status says more than a body that breaks off.
        let _ = self.by_ref().take(Response::EXCERPT_BYTES as u64).read_to_end(&mut excerpt);
        Err(Response { body: excerpt, ..self.head }.status_failure())
    }

    /// Reads the rest of the body.
    ///
    /// # Errors
    /// A communication failure if the body breaks off, or is over 16 MiB.
    pub fn whole(mut self) -> Result<Response, Failure> {
        let mut body = self.chunk.split_off(self.consumed_bytes);
        while let Some(chunk) = self.next_chunk()? {
            if body.len() + chunk.len() > WHOLE_BYTES {
                let detail = "the body is over 16 MiB, so it must be read as a stream";
                return Err(Failure::communication(413, detail).of(&self.head.request));
            }
            body.extend(chunk);
        }
        Ok(Response { body, ..self.head })
    }

    fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        (self.chunks)().map_err(|failure| self.failure.insert(failure.of(&self.head.request)).clone())
    }
}

impl BufRead for Incoming {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed_bytes == self.chunk.len() {
            let next = self.next_chunk().map_err(|failure| io::Error::other(Carried(failure)))?;
            let Some(chunk) = next else { break };
            self.chunk = chunk;
            self.consumed_bytes = 0;
        }
        Ok(&self.chunk[self.consumed_bytes..])
    }

    fn consume(&mut self, bytes: usize) {
        self.consumed_bytes = self.chunk.len().min(self.consumed_bytes + bytes);
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

impl std::fmt::Debug for Incoming {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Incoming").field("head", &self.head).finish_non_exhaustive()
    }
}

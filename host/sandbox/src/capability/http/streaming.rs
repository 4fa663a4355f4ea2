//! Bodies that pass through a component a chunk at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::header::CONTENT_LENGTH;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;
use wasmtime_wasi_http::{Error, WasiBody};
use windlass_activity::egress::Rest;
use windlass_core::limits;

/// A guest may leave a reply unread while it waits for others, so this much is read without it.
const READ_AHEAD_BYTES: usize = limits::VALUE_BYTES;
/// All that is kept ready for a guest that is reading.
const READY_BYTES: usize = 1 << 20;
/// A guest that takes nothing for this long has left the reply unread.
const PATIENCE: Duration = Duration::from_millis(50);
/// Counted for each chunk, so that tiny ones are bounded too.
const CHUNK_OVERHEAD: usize = 128;
/// A request that states its length is sent as it is written, once it has this much.
const SMALL_BYTES: usize = 64 << 10;

/// Bytes of a reply, which count against their call until the guest has read or dropped them.
pub(super) struct Held {
    bytes: Bytes,
    allowance: Arc<AtomicUsize>,
    charged: usize,
    _room: Option<OwnedSemaphorePermit>,
}

impl Held {
    pub fn charge(bytes: Bytes, allowance: &Arc<AtomicUsize>, room: Option<OwnedSemaphorePermit>) -> Bytes {
        let take = |left: usize| Some(left.saturating_sub(bytes.len()));
        let (Ok(before) | Err(before)) = allowance.fetch_update(Relaxed, Relaxed, take);
        Bytes::from_owner(Self { charged: before.min(bytes.len()), bytes, allowance: allowance.clone(), _room: room })
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.allowance.fetch_add(self.charged, Relaxed);
    }
}

/// The start of a request's body, and the rest unless that was all. Some servers take only bodies of a known length, so
/// one that states none is held for as long as it can be.
pub(super) async fn begin_request(
    headers: &http::HeaderMap,
    mut body: WasiBody,
) -> Result<(Bytes, Option<Rest>), Error> {
    let most_bytes = if headers.contains_key(CONTENT_LENGTH) { SMALL_BYTES } else { limits::VALUE_BYTES };
    let mut start = BytesMut::new();
    while start.len() <= most_bytes {
        match body.frame().await {
            Some(frame) => start.extend_from_slice(&frame?.into_data().unwrap_or_default()),
            None => return Ok((start.freeze(), None)),
        }
    }
    let rest = body.into_data_stream().map(|chunk| chunk.map_err(|error| std::io::Error::other(error.to_string())));
    Ok((start.freeze(), Some(rest.boxed())))
}

/// Waits until little is left to read. Returns whether the guest has left the reply unread instead.
async fn wait_for_the_guest(room: &Semaphore, was_left: bool) -> bool {
    let wanted = READ_AHEAD_BYTES - READY_BYTES;
    if room.available_permits() >= wanted {
        return false;
    }
    was_left || tokio::time::timeout(PATIENCE, room.acquire_many(wanted as u32)).await.is_err()
}

/// A body for the guest. `held` is kept until the last chunk has arrived, or the guest drops the body.
pub(super) fn read_ahead(
    mut chunks: BoxStream<'static, Result<Bytes, Error>>,
    allowance: Arc<AtomicUsize>,
    held: impl Send + 'static,
) -> WasiBody {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let reading = AbortOnDropHandle::new(tokio::spawn(async move {
        let _held = held;
        let room = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
        let mut is_left_unread = false;
        while let Some(chunk) = chunks.next().await {
            is_left_unread = wait_for_the_guest(&room, is_left_unread).await;
            let bytes = chunk.as_ref().map_or(0, Bytes::len);
            // With the call's allowance used up, a chunk waits until the guest has read all before it.
            let wanted = if allowance.load(Relaxed) < bytes { READ_AHEAD_BYTES } else { bytes + CHUNK_OVERHEAD };
            let permit = room.clone().acquire_many_owned(wanted.min(READ_AHEAD_BYTES) as u32).await.ok();
            let has_failed = chunk.is_err();
            if sender.send(chunk.map(|chunk| Frame::data(Held::charge(chunk, &allowance, permit)))).is_err()
                || has_failed
            {
                return;
            }
        }
    }));
    StreamBody::new(futures_util::stream::poll_fn(move |task| {
        let _reading = &reading;
        receiver.poll_recv(task)
    }))
    .boxed_unsync()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHUNK_BYTES: usize = 64 << 10;

    /// An endless reply, and how much of it has been fetched.
    fn endless() -> (WasiBody, Arc<AtomicUsize>) {
        let fetched = Arc::new(AtomicUsize::new(0));
        let counted = fetched.clone();
        let chunks = futures_util::stream::repeat_with(move || {
            counted.fetch_add(CHUNK_BYTES, Relaxed);
            Ok(Bytes::from_static(&[0; CHUNK_BYTES]))
        });
        (read_ahead(chunks.boxed(), Arc::new(usize::MAX.into()), ()), fetched)
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_reply_that_is_left_unread_is_fetched_far_ahead() {
        let (mut body, fetched) = endless();
        for read in 1..=1000 {
            body.frame().await.unwrap().unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
            assert!(fetched.load(Relaxed) - read * CHUNK_BYTES < 2 * READY_BYTES);
        }

        tokio::time::sleep(2 * PATIENCE).await;
        assert_eq!(fetched.load(Relaxed) - 1000 * CHUNK_BYTES, READ_AHEAD_BYTES);
    }
}

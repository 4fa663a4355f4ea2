//! Shares out connections. When they run short, those that only wait give way to those with work to do.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::FromRequestParts;
use http::request::Parts;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// One in so many connections is kept free for newcomers.
const SPARE_SHARE: usize = 8;
/// How long a newcomer waits for one connection to close, before another is asked to.
const NEXT_ASKED_AFTER: Duration = Duration::from_millis(5);

/// From when a connection can be asked to close, and a number that makes that unique.
type Turn = (Instant, u64);

/// The connections of one listener.
pub(crate) struct Connections {
    places: Arc<Semaphore>,
    spare: usize,
    offers: Mutex<BTreeMap<Turn, CancellationToken>>,
    offers_made: AtomicU64,
}

impl Connections {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self {
            places: Arc::new(Semaphore::new(most)),
            spare: most.div_ceil(SPARE_SHARE),
            offers: Mutex::default(),
            offers_made: AtomicU64::default(),
        })
    }

    fn are_short(&self) -> bool {
        self.places.available_permits() < self.spare
    }

    fn ask_the_oldest_to_close(&self) {
        let now = Instant::now();
        let mut offers = self.offers.lock();
        if let Some(oldest) = offers.first_entry().filter(|offer| offer.key().0 <= now) {
            oldest.remove().cancel();
        }
    }

    /// A place for one more connection, which is held until the permit is dropped.
    pub async fn admit(self: &Arc<Self>) -> (Connection, OwnedSemaphorePermit) {
        loop {
            if self.are_short() {
                self.ask_the_oldest_to_close();
            }
            if let Ok(Ok(place)) = tokio::time::timeout(NEXT_ASKED_AFTER, self.places.clone().acquire_owned()).await {
                return (Connection { all: self.clone(), closing: CancellationToken::new() }, place);
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Connection {
    all: Arc<Connections>,
    closing: CancellationToken,
}

/// While this is held, its connection may be asked to close.
pub(crate) struct Offer {
    all: Arc<Connections>,
    turn: Turn,
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.all.offers.lock().remove(&self.turn);
    }
}

impl Connection {
    pub fn offer_after(&self, grace: Duration) -> Offer {
        let turn = (Instant::now() + grace, self.all.offers_made.fetch_add(1, Relaxed));
        self.all.offers.lock().insert(turn, self.closing.clone());
        Offer { all: self.all.clone(), turn }
    }

    pub async fn asked_to_close(&self) {
        self.closing.cancelled().await;
    }

    /// Whether the answer that is being sent should be its last.
    pub fn should_close(&self) -> bool {
        self.closing.is_cancelled() || self.all.are_short()
    }
}

/// Tells a request that only waits when to give way. In an application's own server, that is never.
pub(crate) struct Crowding(Option<Connection>);

impl Crowding {
    /// Resolves when the connection is needed for another client, and no sooner than after `grace`.
    pub async fn after(&self, grace: Duration) {
        let Some(connection) = &self.0 else { return std::future::pending().await };
        let _offer = connection.offer_after(grace);
        connection.asked_to_close().await;
    }
}

impl<S: Sync> FromRequestParts<S> for Crowding {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(parts.extensions.remove()))
    }
}

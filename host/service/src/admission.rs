//! Refuses work that there is no room for, so that nothing queues without bound.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use windlass_core::instance::Status;
use windlass_engine::{Allowance, DEFAULT_TENANT, Tenant};

use crate::access::Caller;
use crate::problem::{ApiError, ApiResult};

/// The request bodies that are held at once, in KiB. A tenant can use half.
const MOST_BODY_KIB: usize = 512 << 10;
const PENDING_COUNTED_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone)]
struct Room {
    requests: Arc<Semaphore>,
    body_kib: Arc<Semaphore>,
    all_body_kib: usize,
    /// What a request that does not fit gets.
    status: u16,
}

impl Room {
    fn new(requests: usize, body_kib: usize, status: u16) -> Self {
        Self {
            requests: Arc::new(Semaphore::new(requests)),
            body_kib: Arc::new(Semaphore::new(body_kib)),
            all_body_kib: body_kib,
            status,
        }
    }

    fn take(&self, of: &Arc<Semaphore>, amount: u32) -> ApiResult<OwnedSemaphorePermit> {
        of.clone()
            .try_acquire_many_owned(amount)
            .map_err(|_| ApiError::new(self.status, "too many requests are under way; try again shortly"))
    }
}

pub(crate) struct Admission {
    shared: Room,
    /// For webhooks and callback links, whose bodies are read before anything is known of their senders.
    strangers: Room,
    body_kib: usize,
    most_requests: usize,
    most_pending: u64,
    tenants: Mutex<HashMap<String, Room>>,
    /// For each tenant: when its pending instances were counted, and whether they were too many.
    backlogs: Mutex<HashMap<String, (Instant, bool)>>,
}

/// What one request holds, until the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Place(Arc<(Vec<Room>, Mutex<Vec<OwnedSemaphorePermit>>)>);

impl Place {
    /// A body has grown from `before` to `after` bytes. One that has all of a room to itself may go on growing.
    pub fn hold_body(&self, before: usize, after: usize) -> ApiResult<()> {
        let (rooms, held) = &*self.0;
        for room in rooms {
            let kib = |bytes: usize| bytes.div_ceil(1024).min(room.all_body_kib) as u32;
            held.lock().push(room.take(&room.body_kib, kib(after) - kib(before))?);
        }
        Ok(())
    }
}

impl Admission {
    pub fn new(most_requests: usize, most_pending: u64, allowance: Allowance) -> Self {
        let body_kib = (allowance.body_bytes >> 10).clamp(1, MOST_BODY_KIB);
        let from_strangers = most_requests.div_ceil(8).min(allowance.connections.div_ceil(2));
        Self {
            shared: Room::new(most_requests, body_kib, 503),
            strangers: Room::new(from_strangers, body_kib.div_ceil(4), 429),
            body_kib,
            most_requests,
            most_pending,
            tenants: Mutex::default(),
            backlogs: Mutex::default(),
        }
    }

    pub fn enter(&self, caller: &Caller) -> ApiResult<Place> {
        let own = caller.access.tenant().filter(|name| *name != DEFAULT_TENANT).map(|name| {
            let fresh = || Room::new(self.most_requests.div_ceil(8), self.body_kib.div_ceil(2), 429);
            self.tenants.lock().entry(name.into()).or_insert_with(fresh).clone()
        });
        self.enter_through(own)
    }

    pub fn enter_as_stranger(&self) -> ApiResult<Place> {
        self.enter_through(Some(self.strangers.clone()))
    }

    fn enter_through(&self, own: Option<Room>) -> ApiResult<Place> {
        let rooms: Vec<_> = own.into_iter().chain([self.shared.clone()]).collect();
        let held = rooms.iter().map(|room| room.take(&room.requests, 1)).collect::<ApiResult<_>>()?;
        Ok(Place(Arc::new((rooms, Mutex::new(held)))))
    }

    /// Whether the tenant has too many instances that no host has begun.
    pub async fn has_backlog(&self, tenant: &Tenant) -> ApiResult<bool> {
        let was_full = {
            let mut backlogs = self.backlogs.lock();
            match backlogs.get_mut(tenant.name()) {
                Some((counted, is_full)) if counted.elapsed() < PENDING_COUNTED_EVERY => return Ok(*is_full),
                known => known.is_some_and(|(_, is_full)| *is_full),
            }
        };
        // Others go by the last answer while this one counts.
        self.backlogs.lock().insert(tenant.name().into(), (Instant::now(), was_full));
        let counts = tenant.counts().await?;
        let pending: u64 =
            counts.iter().filter(|counted| counted.group.status == Status::Pending).map(|counted| counted.count).sum();
        self.backlogs.lock().insert(tenant.name().into(), (Instant::now(), pending >= self.most_pending));
        Ok(pending >= self.most_pending)
    }
}

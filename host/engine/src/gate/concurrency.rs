//! The concurrency limit. Each host holds some of the permits under its lease, and hands them to its own calls.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout};
use windlass_core::saved::{Decoded, Format1, Record};
use windlass_core::stored_wrapper;
use windlass_store::StoreResult;

use super::Gate;

/// How often a host with waiting calls looks for more permits, and one with permits for hosts that want some.
const LOOK: Duration = Duration::from_millis(50);
/// Permits that cannot be shared evenly move on to the next host this often.
const ROTATION_MS: i64 = 1000;
const HOSTS_EVERY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Permits {
    local: Mutex<Local>,
    changed: Notify,
}

#[derive(Default)]
struct Local {
    /// How many calls may run. Never more than the store has as this host's.
    allowed: usize,
    in_use: usize,
    waiting: VecDeque<oneshot::Sender<Permit>>,
    is_managed: bool,
}

/// By epoch: what each host holds, and what it wants.
#[derive(Default)]
struct Ledger(BTreeMap<u64, (usize, usize)>);

stored_wrapper!(Ledger);

impl Record for Ledger {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        old.plain().map(Self)
    }
}

pub(super) struct Permit(Option<Arc<Gate>>);

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(gate) = self.0.take() {
            let mut local = gate.permits.local.lock();
            let was_surplus = local.in_use > local.allowed;
            local.in_use -= 1;
            gate.hand_out(&mut local);
            // It was one that this host is to give back.
            if was_surplus {
                gate.permits.changed.notify_one();
            }
        }
    }
}

impl Ledger {
    /// An even share of `limit` for the host at `epoch`, and more of what the others do not want.
    fn share(&self, epoch: u64, limit: usize, now_ms: i64) -> usize {
        let mut wants: Vec<_> = self.0.iter().map(|(host, (_, wanted))| (*host, *wanted)).collect();
        let rotation = (now_ms / ROTATION_MS).unsigned_abs() as usize % wants.len().max(1);
        wants.rotate_left(rotation);
        wants.sort_by_key(|(_, wanted)| (*wanted).min(limit));
        let mut left = limit;
        for (index, (host, wanted)) in wants.iter().enumerate() {
            let share = (*wanted).min(left / (wants.len() - index));
            if *host == epoch {
                return share;
            }
            left -= share;
        }
        0
    }
}

impl Gate {
    fn hand_out(self: &Arc<Self>, local: &mut Local) {
        while local.in_use < local.allowed {
            let Some(waiter) = local.waiting.pop_front() else { return };
            match waiter.send(Permit(Some(self.clone()))) {
                Ok(()) => local.in_use += 1,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }

    pub(super) async fn permit(self: &Arc<Self>) -> Permit {
        let (sender, receiver) = oneshot::channel();
        {
            let mut local = self.permits.local.lock();
            local.waiting.push_back(sender);
            self.hand_out(&mut local);
            if local.waiting.len() == 1 {
                self.permits.changed.notify_one();
            }
            if let Some(engine) = self.engine().ok().filter(|_| !local.is_managed) {
                local.is_managed = true;
                engine.spawn(&self.shared.stop, self.clone().manage());
            }
        }
        match receiver.await {
            Ok(permit) => permit,
            Err(_) => std::future::pending().await,
        }
    }

    /// Runs while this host wants or holds permits.
    async fn manage(self: Arc<Self>) {
        let mut hosts = None;
        loop {
            match self.rebalance(&mut hosts).await {
                Ok(0) => {
                    let mut local = self.permits.local.lock();
                    if local.waiting.is_empty() {
                        local.is_managed = false;
                        return;
                    }
                }
                Ok(_) => {}
                Err(error) => self.report(&error),
            }
            let _ = timeout(LOOK, self.permits.changed.notified()).await;
        }
    }

    /// Returns how many permits this host now holds or wants.
    async fn rebalance(self: &Arc<Self>, hosts: &mut Option<LiveHosts>) -> StoreResult<usize> {
        let hosts = match hosts.take().filter(|hosts| hosts.read_at.elapsed() < HOSTS_EVERY) {
            Some(recent) => hosts.insert(recent),
            None => hosts.insert(LiveHosts::read(&*self.engine()?.store).await?),
        };
        let epoch = self.shared.epoch;
        let limit = self.throttle.lock().concurrency.map_or(usize::MAX, |limit| limit.get() as usize);
        let adjust = |ledger: &mut Ledger| {
            ledger.0.retain(|holder, _| hosts.may_hold(*holder));
            let mut local = self.permits.local.lock();
            let wanted = (local.in_use + local.waiting.len()).min(limit);
            ledger.0.insert(epoch, (0, wanted));
            let free = limit.saturating_sub(ledger.0.values().map(|(held, _)| held).sum());
            let allowed = ledger.share(epoch, limit, self.shared.clock.now().timestamp_millis()).min(free);
            // Fewer at once, but more only when the store has agreed.
            local.allowed = local.allowed.min(allowed);
            match (allowed.max(local.in_use), wanted) {
                (0, 0) => ledger.0.remove(&epoch),
                entry => ledger.0.insert(epoch, entry),
            };
            (allowed, wanted)
        };
        let (allowed, wanted) = self.agree("concurrency", adjust).await?;

        let mut local = self.permits.local.lock();
        local.allowed = allowed;
        self.hand_out(&mut local);
        Ok(wanted)
    }
}

struct LiveHosts {
    live: Vec<u64>,
    newest: u64,
    read_at: Instant,
}

impl LiveHosts {
    async fn read(store: &dyn windlass_store::Store) -> StoreResult<Self> {
        let (now, records) = store.hosts().await?;
        Ok(Self {
            live: records.iter().filter(|host| host.lease_until > now).map(|host| host.epoch).collect(),
            newest: records.iter().map(|host| host.epoch).max().unwrap_or(0),
            read_at: Instant::now(),
        })
    }

    /// A host that joined after the list was read is not on it.
    fn may_hold(&self, epoch: u64) -> bool {
        epoch > self.newest || self.live.contains(&epoch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(wants: &[usize], limit: usize, now_ms: i64) -> Vec<usize> {
        let ledger = Ledger((0..).zip(wants.iter().map(|wanted| (0, *wanted))).collect());
        (0..wants.len() as u64).map(|epoch| ledger.share(epoch, limit, now_ms)).collect()
    }

    #[test]
    fn hosts_share_evenly_and_pass_on_what_they_do_not_want() {
        assert_eq!(shares(&[9, 1, 9], 9, 0), [4, 1, 4]);
        assert_eq!(shares(&[2, 3], 9, 0), [2, 3]);
    }

    #[test]
    fn a_single_permit_goes_round() {
        let rounds: Vec<_> = (0..3).map(|round| shares(&[1, 1, 1], 1, round * ROTATION_MS)).collect();
        assert_eq!(rounds, [[0, 0, 1], [1, 0, 0], [0, 1, 0]]);
    }
}

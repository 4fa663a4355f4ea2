//! Something scarce that calls share, such as sandboxes or connections.
//!
//! A party, and its tenant, may take more only while they hold less than a multiple of what is free. So one alone can
//! use most of the pool, several that are stalled leave some all the same, and nobody needs a fixed share.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A party may hold this many times what is free, and a tenant twice that.
const SHARE_FACTOR: usize = 4;
/// A smaller pool is too small to divide.
const SMALLEST_SHARED: usize = 17;

/// Until one part in so many is taken, nobody counts who has it. That is most of the time, and counting is slow.
const UNCOUNTED_PART: usize = 32;

/// One tenant's use of one activity or origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Party {
    pub tenant: Arc<str>,
    pub name: Arc<str>,
}

/// Whether a party and its tenant may take more of something of which there is `total`.
pub fn is_within_share(party_holds: usize, tenant_holds: usize, free: usize, total: usize) -> bool {
    let allowed = free.saturating_mul(SHARE_FACTOR);
    total < SMALLEST_SHARED || party_holds < allowed && tenant_holds < allowed.saturating_mul(2)
}

pub struct Pool(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    total: usize,
    taken: usize,
    by_party: HashMap<Party, usize>,
    by_tenant: HashMap<Arc<str>, usize>,
    waiting: HashMap<Party, VecDeque<(usize, oneshot::Sender<Share>)>>,
    /// The parties that wait, in the order in which they are served.
    rotation: VecDeque<Party>,
}

/// What was taken of a pool. Dropping it gives it back.
pub struct Share {
    pool: Option<Arc<Pool>>,
    /// Absent if it counts against nobody.
    party: Option<Party>,
    amount: usize,
}

impl Ledger {
    fn free(&self) -> usize {
        self.total.saturating_sub(self.taken)
    }

    fn may_take(&self, party: &Party, amount: usize) -> bool {
        let party_holds = self.by_party.get(party).copied().unwrap_or(0);
        let tenant_holds = self.by_tenant.get(&party.tenant).copied().unwrap_or(0);
        amount.min(self.total) <= self.free() && is_within_share(party_holds, tenant_holds, self.free(), self.total)
    }

    fn add(&mut self, party: &Party, amount: usize) {
        self.taken += amount;
        *self.by_party.entry(party.clone()).or_default() += amount;
        *self.by_tenant.entry(party.tenant.clone()).or_default() += amount;
    }

    fn remove(&mut self, party: Option<&Party>, amount: usize) {
        fn lower<K: std::hash::Hash + Eq>(holdings: &mut HashMap<K, usize>, holder: &K, amount: usize) {
            match holdings.get_mut(holder) {
                Some(held) if *held > amount => *held -= amount,
                _ => drop(holdings.remove(holder)),
            }
        }
        self.taken -= amount;
        if let Some(party) = party {
            lower(&mut self.by_party, party, amount);
            lower(&mut self.by_tenant, &party.tenant, amount);
        }
    }
}

impl Pool {
    pub fn new(total: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Ledger { total: total.max(1), ..Ledger::default() })))
    }

    pub fn total(&self) -> usize {
        self.0.lock().total
    }

    pub fn free(&self) -> usize {
        self.0.lock().free()
    }

    pub fn is_awaited(&self) -> bool {
        !self.0.lock().rotation.is_empty()
    }

    /// What is taken stays taken.
    pub fn resize(self: &Arc<Self>, total: usize) {
        let mut ledger = self.0.lock();
        ledger.total = total.max(1);
        self.hand_out(&mut ledger);
    }

    /// Waits for `amount`. More than there is in all stands for all of it.
    pub async fn take(self: &Arc<Self>, party: &Party, amount: usize) -> Share {
        let granted = {
            let mut ledger = self.0.lock();
            if let Some(share) = self.take_at_once(&mut ledger, party, amount) {
                return share;
            }
            let (sender, granted) = oneshot::channel();
            if !ledger.waiting.contains_key(party) {
                ledger.rotation.push_back(party.clone());
            }
            ledger.waiting.entry(party.clone()).or_default().push_back((amount, sender));
            granted
        };
        match granted.await {
            Ok(share) => share,
            Err(_) => std::future::pending().await,
        }
    }

    pub fn try_take(self: &Arc<Self>, party: &Party, amount: usize) -> Option<Share> {
        self.take_at_once(&mut self.0.lock(), party, amount)
    }

    fn take_at_once(self: &Arc<Self>, ledger: &mut Ledger, party: &Party, amount: usize) -> Option<Share> {
        if ledger.taken + amount <= ledger.total / UNCOUNTED_PART {
            ledger.taken += amount;
            return Some(Share { pool: Some(self.clone()), party: None, amount });
        }
        let is_first = ledger.rotation.is_empty() || !ledger.waiting.contains_key(party);
        (is_first && ledger.may_take(party, amount)).then(|| self.grant(ledger, party, amount))
    }

    fn grant(self: &Arc<Self>, ledger: &mut Ledger, party: &Party, amount: usize) -> Share {
        let amount = amount.min(ledger.total);
        ledger.add(party, amount);
        Share { pool: Some(self.clone()), party: Some(party.clone()), amount }
    }

    /// Serves the waiting parties in turn, until none can be.
    fn hand_out(self: &Arc<Self>, ledger: &mut Ledger) {
        let mut passed_over = 0;
        while passed_over < ledger.rotation.len() && ledger.free() > 0 {
            let Some(party) = ledger.rotation.pop_front() else { return };
            let Some(mut queue) = ledger.waiting.remove(&party) else { continue };
            let is_served = |(amount, waiter): &mut (usize, oneshot::Sender<Share>)| {
                waiter.is_closed() || ledger.may_take(&party, *amount)
            };
            passed_over += 1;
            if let Some((amount, waiter)) = queue.pop_front_if(is_served) {
                passed_over = 0;
                if let Err(mut unwanted) = waiter.send(self.grant(ledger, &party, amount)) {
                    unwanted.pool = None;
                    ledger.remove(Some(&party), unwanted.amount);
                }
            }
            if !queue.is_empty() {
                ledger.waiting.insert(party.clone(), queue);
                ledger.rotation.push_back(party);
            }
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            let mut ledger = pool.0.lock();
            ledger.remove(self.party.as_ref(), self.amount);
            pool.hand_out(&mut ledger);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn party(tenant: &str, name: &str) -> Party {
        Party { tenant: tenant.into(), name: name.into() }
    }

    fn hoard(pool: &Arc<Pool>, party: &Party) -> Vec<Share> {
        std::iter::from_fn(|| pool.try_take(party, 1)).collect()
    }

    #[test]
    fn a_tenant_with_many_stalled_activities_leaves_room_for_another() {
        let pool = Pool::new(400);
        let held: Vec<_> = (0..50).map(|number| hoard(&pool, &party("a", &number.to_string()))).collect();
        assert_eq!(held[0].len(), 323);
        assert!(hoard(&pool, &party("b", "0")).len() >= 30);
    }

    #[test]
    fn a_small_pool_is_used_in_full() {
        assert_eq!(hoard(&Pool::new(8), &party("a", "x")).len(), 8);
    }

    #[test]
    fn parties_take_turns_and_one_that_gave_up_is_passed_over() {
        let (pool, first, second) = (Pool::new(1), party("a", "x"), party("a", "y"));
        let held = pool.try_take(&first, 1);
        let mut waiters = [&first, &first, &first, &second].map(|party| Some(Box::pin(pool.take(party, 1))));
        waiters.iter_mut().flatten().for_each(|waiter| assert!(waiter.now_or_never().is_none()));
        waiters[1] = None;
        drop(held);
        for next in [0, 3, 2] {
            assert!(waiters[next].take().unwrap().now_or_never().is_some(), "{next}");
        }
        assert_eq!(pool.free(), 1);
    }

    #[test]
    fn a_smaller_size_holds_once_enough_has_come_back() {
        let (pool, party) = (Pool::new(4), party("a", "x"));
        let mut held = hoard(&pool, &party);
        pool.resize(2);
        held.truncate(2);
        assert!(pool.try_take(&party, 1).is_none());
        held.pop();
        assert!(pool.try_take(&party, 1).is_some());
    }
}

//! The time and the random values that a body sees. They follow from its rounds, so they are the same each time.
//!
//! How they are derived is part of the stored format.

use std::sync::Arc;
use std::task::Poll;

use chacha20::ChaCha20Rng;
use chacha20::rand_core::SeedableRng;
use chrono::TimeDelta;
use parking_lot::Mutex;
use uuid::Uuid;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use windlass_core::Time;
use windlass_core::instance::Round;

use crate::guest::Guest;

const RESOLUTION_NANOS: u32 = 1000;

#[derive(Default)]
pub(crate) struct Scene(Mutex<Setting>);

#[derive(Default)]
struct Setting {
    now: Time,
    seed: Uuid,
    round: u64,
    /// Made at the first draw of a round.
    generator: Option<Box<ChaCha20Rng>>,
    /// The earliest time that the guest is blocked for.
    awaited: Option<Time>,
    /// A sleep until then is over, even if it was cut short.
    woken_for: Option<Time>,
}

impl Scene {
    pub fn set(&self, round: &Round) {
        let mut setting = self.0.lock();
        setting.now = round.at;
        setting.seed = round.seed;
        setting.round = round.index as u64;
        setting.generator = None;
    }

    pub fn sleeps_until(&self) -> Option<Time> {
        self.0.lock().awaited
    }

    pub fn wake(&self, until: Time) {
        let mut setting = self.0.lock();
        setting.awaited = None;
        setting.woken_for = Some(until);
    }

    fn now(&self) -> Time {
        self.0.lock().now
    }

    /// Each round has a stream of its own, so new code that draws more in one does not change the later ones.
    pub fn draw<T>(&self, draw: impl FnOnce(&mut ChaCha20Rng) -> T) -> T {
        let Setting { seed, round, generator, .. } = &mut *self.0.lock();
        draw(generator.get_or_insert_with(|| {
            let mut key = [0; 32];
            key[..16].copy_from_slice(seed.as_bytes());
            let mut generator = ChaCha20Rng::from_seed(key);
            generator.set_stream(*round);
            Box::new(generator)
        }))
    }
}

/// Nothing wakes it. The body polls its guest again when the sleep's step has ended.
struct Alarm {
    scene: Arc<Scene>,
    due: Time,
}

/// The guest is blocked for as long as this lives.
struct Waiting<'a>(&'a Scene);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.0.lock().awaited = None;
    }
}

#[async_trait::async_trait]
impl Pollable for Alarm {
    async fn ready(&mut self) {
        let _waiting = Waiting(&self.scene);
        let check = |_: &mut std::task::Context<'_>| {
            let mut setting = self.scene.0.lock();
            if self.due <= setting.now || setting.woken_for.take_if(|woken| *woken == self.due).is_some() {
                return Poll::Ready(());
            }
            setting.awaited = Some(setting.awaited.map_or(self.due, |other| other.min(self.due)));
            Poll::Pending
        };
        std::future::poll_fn(check).await;
    }
}

impl Guest {
    fn scene(&self) -> wasmtime::Result<&Arc<Scene>> {
        self.scene.as_ref().ok_or_else(|| wasmtime::format_err!("this sandbox is no body"))
    }

    fn alarm(&mut self, from: Time, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let due = from + TimeDelta::nanoseconds(nanos.try_into().unwrap_or(i64::MAX));
        let alarm = Alarm { scene: self.scene()?.clone(), due };
        let alarm = self.table.push(alarm)?;
        subscribe(&mut self.table, alarm)
    }
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        let now = self.scene()?.now();
        Ok(wall_clock::Datetime { seconds: now.timestamp().try_into()?, nanoseconds: now.timestamp_subsec_nanos() })
    }

    fn resolution(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: RESOLUTION_NANOS })
    }
}

/// It is the wall clock, which never goes back from one round to the next.
impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.scene()?.now().timestamp_nanos_opt().unwrap_or(i64::MAX).try_into()?)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(RESOLUTION_NANOS.into())
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.alarm(Time::UNIX_EPOCH, when)
    }

    fn subscribe_duration(&mut self, length: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.alarm(self.scene()?.now(), length)
    }
}

/// The linker of calls, with the scene in place of WASI's clocks.
pub(crate) fn link(of_calls: &Linker<Guest>) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = of_calls.clone();
    linker.allow_shadowing(true);
    wall_clock::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    Ok(linker)
}

#[test]
fn the_random_values_of_a_round_never_change() {
    // The first block of ChaCha20 under a key and nonce of zeros, as RFC 8439 gives it.
    let mut bytes = [0; 8];
    Scene::default().draw(|generator| rand::Rng::fill_bytes(generator, &mut bytes));
    assert_eq!(bytes, [0x76, 0xb8, 0xe0, 0xad, 0xa0, 0xf1, 0x3d, 0x90]);
}

//! Random values: from its scene in a body, and otherwise fresh. Wasmtime's own draw byte by byte, and Python asks for
//! thousands in each call.

use rand::Rng;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};

use crate::guest::{Guest, RANDOM_BYTES};

impl Guest {
    fn draw<T>(&self, draw: impl FnOnce(&mut dyn Rng) -> T) -> T {
        match &self.scene {
            Some(scene) => scene.draw(|generator| draw(generator)),
            None => draw(&mut rand::rng()),
        }
    }
}

impl random::Host for Guest {
    fn get_random_bytes(&mut self, length: u64) -> wasmtime::Result<Vec<u8>> {
        wasmtime::ensure!(length <= RANDOM_BYTES, "a request for {length} random bytes exceeds limit {RANDOM_BYTES}");
        let mut bytes = vec![0; length as usize];
        self.draw(|generator| generator.fill_bytes(&mut bytes));
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> wasmtime::Result<u64> {
        Ok(self.draw(|generator| generator.next_u64()))
    }
}

impl insecure::Host for Guest {
    fn get_insecure_random_bytes(&mut self, length: u64) -> wasmtime::Result<Vec<u8>> {
        random::Host::get_random_bytes(self, length)
    }

    fn get_insecure_random_u64(&mut self) -> wasmtime::Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for Guest {
    fn insecure_seed(&mut self) -> wasmtime::Result<(u64, u64)> {
        Ok(self.draw(|generator| (generator.next_u64(), generator.next_u64())))
    }
}

/// Takes the place of what the linker has.
pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    random::add_to_linker::<_, HasSelf<_>>(linker, |guest: &mut Guest| guest)?;
    insecure::add_to_linker::<_, HasSelf<_>>(linker, |guest: &mut Guest| guest)?;
    insecure_seed::add_to_linker::<_, HasSelf<_>>(linker, |guest: &mut Guest| guest)?;
    linker.allow_shadowing(false);
    Ok(())
}

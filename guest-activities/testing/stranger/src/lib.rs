//! A component with an import that no host offers.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!();
export!(Stranger);

struct Stranger;

impl Guest for Stranger {
    fn visit() -> u32 {
        acme::unknown::thing::poke()
    }
}

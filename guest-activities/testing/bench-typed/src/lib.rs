//! The step of the benchmarks, as a typed export that knows nothing of windlass.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!();
export!(Bench);

struct Bench;

impl Guest for Bench {
    fn bump(id: String, n: u64, pad: String) -> Document {
        Document { id, n: n + 1, pad }
    }
}

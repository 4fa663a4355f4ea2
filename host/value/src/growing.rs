//! The items of lists that each continue the one before, such as a log in `$context` and its saved self.
//!
//! Each list is a beginning of one buffer, so that adding to a shared list costs only what is added.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Value;

/// A list gets a buffer from this size on, and only smaller items are added in place. So none of those holds a buffer,
/// which could be the one that holds it.
pub(crate) const LEAST_BYTES: usize = 4096;

struct Buffer {
    /// The first `filled` have values, which never change.
    slots: Box<[UnsafeCell<MaybeUninit<Value>>]>,
    filled: AtomicUsize,
    /// A short list keeps the longest one's items in memory, so that may be only so large.
    most_bytes: usize,
}

// SAFETY: a slot is written once, by the thread that has claimed it, before any list has it. Values are `Sync`.
unsafe impl Sync for Buffer {}

impl Drop for Buffer {
    fn drop(&mut self) {
        for slot in &mut self.slots[..*self.filled.get_mut()] {
            // SAFETY: whoever claims slots holds the buffer until it has filled them, and cannot panic meanwhile.
            unsafe { slot.get_mut().assume_init_drop() };
        }
    }
}

#[derive(Clone)]
pub(crate) struct Growing {
    buffer: Arc<Buffer>,
    length: usize,
}

impl Growing {
    /// `bytes` is the size of the whole list, which is at least [`LEAST_BYTES`].
    pub fn new(items: &[Value], more: &[Value], bytes: usize) -> Self {
        let length = items.len() + more.len();
        let values = items.iter().chain(more).cloned().map(MaybeUninit::new);
        let room = std::iter::repeat_with(MaybeUninit::uninit).take(length / 4);
        let slots = values.chain(room).map(UnsafeCell::new).collect();
        Self { buffer: Arc::new(Buffer { slots, filled: length.into(), most_bytes: bytes + bytes / 2 }), length }
    }

    /// Nothing if there is no room, or another list continues this one already. `bytes` is the size of the result.
    pub fn continued(&self, more: &[Value], bytes: usize) -> Option<Self> {
        let length = self.length + more.len();
        let slots = self.buffer.slots.get(self.length..length)?;
        if bytes > self.buffer.most_bytes || more.iter().any(|item| item.bytes() >= LEAST_BYTES) {
            return None;
        }
        self.buffer.filled.compare_exchange(self.length, length, Relaxed, Relaxed).ok()?;
        for (slot, item) in slots.iter().zip(more) {
            // SAFETY: `filled` only rises, so these slots are claimed once, and no list is that long yet.
            unsafe { slot.get().write(MaybeUninit::new(item.clone())) };
        }
        Some(Self { buffer: self.buffer.clone(), length })
    }
}

impl Deref for Growing {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        // SAFETY: these slots were filled before this list was made, and a slot has the layout of its value.
        unsafe { std::slice::from_raw_parts(self.buffer.slots.as_ptr().cast(), self.length) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Array;

    fn line(number: usize) -> Value {
        format!("{number:0200}").into()
    }

    fn extended(list: &Array, more: &[Value]) -> Array {
        let mut longer = list.clone();
        longer.extend_from_slice(more);
        longer
    }

    #[test]
    fn a_list_that_grows_while_it_is_shared_is_copied_a_few_times_over() {
        let mut list = Array::default();
        let mut copied_items = 0;
        for number in 0..10_000 {
            let longer = extended(&list, &[line(number)]);
            copied_items += if longer.as_ptr() == list.as_ptr() { 0 } else { list.len() };
            list = longer;
        }
        assert!(copied_items < 6 * list.len(), "{copied_items}");
    }

    #[test]
    fn a_list_that_is_added_to_itself_is_freed() {
        let witness = Array::from(vec![line(0)]);
        let lines: Array = (0..100).map(line).chain([witness.clone().into()]).collect();
        let list = extended(&lines, &[line(1)]);
        let longer = (0..20).fold(list.clone(), |longer, number| extended(&longer, &[line(number)]));
        drop(extended(&longer, &[list.into()]));
        drop((lines, longer));
        assert!(!witness.is_shared());
    }

    #[test]
    fn threads_that_continue_one_list_each_get_their_own() {
        for _ in 0..200 {
            let list = &extended(&(0..40).map(line).collect(), &[line(40)]);
            std::thread::scope(|scope| {
                for own in 100..104 {
                    scope.spawn(move || assert!(extended(list, &[line(own)])[41] == line(own)));
                }
            });
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        #[test]
        fn no_list_sees_what_is_done_to_another(edits in prop::collection::vec((0..4usize, 0..5usize), 1..80)) {
            let first: Vec<_> = (0..30).map(line).collect();
            let mut lists = vec![(Array::from(first.clone()), first)];
            for (number, (back, edit)) in edits.into_iter().enumerate() {
                let (mut list, mut model) = lists[(lists.len() - 1).saturating_sub(back / 2)].clone();
                if edit == 4 {
                    list.change(back, |item| *item = line(number));
                    model[back] = line(number);
                } else {
                    list.extend_from_slice(&vec![line(number); edit]);
                    model.extend(vec![line(number); edit]);
                }
                lists.push((list, model));
            }
            for (list, model) in lists {
                prop_assert_eq!(Value::from(list.clone()).bytes(), Value::from(model.clone()).bytes());
                prop_assert!(list.into_vec() == model);
            }
        }
    }
}

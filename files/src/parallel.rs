//! Shares coarse tasks among threads. Each use of `rayon`'s iterators compiles thousands of lines anew, and
//! these functions have one use between them.

use std::sync::{Mutex, PoisonError};

use bytemuck::Zeroable;
use rayon::prelude::*;

/// The values that a thread computes at once.
const VALUES_IN_A_TASK: usize = 1 << 12;

/// What `work` gives for each item, in order. Each item is a task of its own.
pub(super) fn map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let mut slots = Vec::new();
    for item in items {
        slots.push(Mutex::new((Some(item), None)));
    }
    for_each(slots.len(), &|number| {
        let mut slot = slots[number].lock().unwrap_or_else(PoisonError::into_inner);
        slot.1 = slot.0.take().map(&work);
    });
    let mut results = Vec::with_capacity(slots.len());
    for slot in slots {
        let (_, result) = slot.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.push(result.expect("every task has run"));
    }
    results
}

/// The `value` of each number below `count`.
pub(super) fn tabulate<T: Zeroable + Clone + Send>(
    count: usize,
    value: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    // Zeros come from the system untouched, so the threads also share the page faults.
    let mut values = vec![T::zeroed(); count];
    map(
        values.chunks_mut(VALUES_IN_A_TASK).enumerate(),
        |(task, slots)| {
            for (offset, slot) in slots.iter_mut().enumerate() {
                *slot = value(task * VALUES_IN_A_TASK + offset);
            }
        },
    );
    values
}

fn for_each(count: usize, task: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_max_len(1).for_each(task);
}

//! Parallel loops on the current `rayon` pool.
//!
//! Each use of a `rayon` iterator compiles to kilobytes, for every type that it is instantiated with. These
//! loops share one, and call their bodies through `dyn`. So an item should be microseconds of work or more.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::interrupt::{self, Handover};

/// Calls `work` with each number below `count`. Each thread takes a long stretch of them.
pub(crate) fn for_each_below(count: usize, work: &(dyn Fn(usize) + Sync)) {
    match count {
        1 => work(0),
        _ => Handover::with(|job| {
            (0..count)
                .into_par_iter()
                .for_each(|number| job.run(|| work(number)))
        }),
    }
}

/// Runs both, perhaps at once.
pub(crate) fn join<A: Send, B: Send>(
    one: impl FnOnce() -> A + Send,
    other: impl FnOnce() -> B + Send,
) -> (A, B) {
    Handover::with(|job| rayon::join(|| job.run(one), || job.run(other)))
}

/// Halves the values about their median, into at least so many `parts`, and has `sort` finish each. The parts are
/// short enough to interrupt a job between them.
pub(crate) fn sort_in_parts<T: Send, K: Ord>(
    values: &mut [T],
    parts: usize,
    key: impl Fn(&T) -> K + Copy + Sync,
    sort: &(dyn Fn(&mut [T]) + Sync),
) {
    const MOST_IN_A_PART: usize = 1 << 22;
    if values.len() < 2 || parts <= 1 && values.len() <= MOST_IN_A_PART {
        return sort(values);
    }
    let (low, _, high) = values.select_nth_unstable_by_key(values.len() / 2, key);
    let half = |values| sort_in_parts(values, parts.div_ceil(2), key, sort);
    join(|| half(low), || half(high));
}

/// As [`for_each_below`], for items.
pub(crate) fn for_each<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let items = Vec::from_iter(items.map(Slot::new));
    for_each_below(items.len(), &|number| work(items[number].take()));
}

/// Gives `work` each chunk of `length` values, and the place of the chunk's first.
pub(crate) fn for_each_chunk<T: Send>(
    values: &mut [T],
    length: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    for_each(values.chunks_mut(length).enumerate(), |(number, chunk)| {
        work(number * length, chunk)
    });
}

/// The result of `work` for each number below `count`, in order.
pub(crate) fn map_below<R: Send>(count: usize, work: &(dyn Fn(usize) -> R + Sync)) -> Vec<R> {
    let results = Vec::from_iter((0..count).map(|_| Slot::empty()));
    for_each_below(count, &|number| results[number].put(work(number)));
    results.iter().map(Slot::take).collect()
}

/// The result of `work` for each chunk of `length` values, in order.
pub(crate) fn map_chunks<T: Sync, R: Send>(
    values: &[T],
    length: usize,
    work: impl Fn(&[T]) -> R + Sync,
) -> Vec<R> {
    map_below(values.len().div_ceil(length), &|number| {
        work(
            values[number * length..]
                .chunks(length)
                .next()
                .unwrap_or_default(),
        )
    })
}

/// Calls `work` with each item. A thread takes the next whenever it is free, so they start in order.
pub(crate) fn in_turn<I: ExactSizeIterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    let (workers, items) = (
        items.len().min(rayon::current_num_threads()),
        Mutex::new(items),
    );
    let next = || {
        interrupt::check();
        items.lock().unwrap_or_else(PoisonError::into_inner).next()
    };
    for_each_below(workers, &|_| std::iter::from_fn(next).for_each(&work));
}

/// A value on its way from one thread to another.
pub(super) struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    pub fn empty() -> Self {
        Self(Mutex::new(None))
    }

    pub fn put(&self, value: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
    }

    /// # Panics
    /// If it is empty.
    pub fn take(&self) -> T {
        let value = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        value.expect("each is put once and taken once")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn each_item_is_visited_once_and_results_keep_their_order() {
        for count in [0, 1, 2, 7, 1000] {
            let (mut values, visits) = (vec![0; count], AtomicUsize::new(0));
            for_each_chunk(&mut values, 3, &|first, chunk| {
                chunk
                    .iter_mut()
                    .zip(first..)
                    .for_each(|(value, place)| *value += place)
            });
            in_turn(values.iter_mut(), |value| {
                *value *= 2;
                visits.fetch_add(1, Relaxed);
            });
            assert_eq!(visits.into_inner(), count);
            assert_eq!(values, map_below(count, &|number| 2 * number));
            assert_eq!(map_chunks(&values, 4, <[usize]>::to_vec).concat(), values);
        }
    }
}

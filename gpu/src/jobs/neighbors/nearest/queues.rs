//! A queue for each of a warp's rows. Many neighbours make a heap deep, and its lanes then wait for each other
//! and for memory.
//!
//! ```text
//!  queue    [ newcomers, in no order ]     A lane only appends to its row's queue. When that is full, the whole
//!                  | sort                  warp sorts it in registers, and merges it with the row's results so
//!  results  [ k nearest so far ]           far. The last of those is the row's new bound.
//! ```
//!
//! The sorts' shuffles and comparisons limit the speed.

use super::{Lists, Results, Worst, index_of};
use crate::arch::constant::loaded;
use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx, sync_warp};
use crate::block::bitonic::{MOST_SLOTS, Ordered, Run};
use crate::block::shuffled;
use crate::each_below;
use crate::jobs::neighbors::entry::{load_entry, store_entry};
use crate::math::vector::Scalar;
use crate::schedule::traversal::warp::Warp;
use crate::schedule::traversal::{MOST_POINTS, POINTS_IN_A_LEAF, rank, rank_as_index};

/// The kernel is loaded with the [slots](Queues::slots) for its `k`.
#[derive(Clone, Copy)]
pub struct Queues<T> {
    results: Results<T>,
    /// The queue of the warp's first row.
    first: Global<[T; 2]>,
    /// The entries in this lane's queue.
    length: u32,
    /// A bit for each lane whose row has results.
    begun: u32,
}

impl<T: Scalar> Queues<T> {
    /// The entries that each lane holds in a merge, for a `k` of up to 1,024.
    pub fn slots(k: u32) -> u32 {
        k.div_ceil(WARP_SIZE).next_power_of_two()
    }

    /// The entries in a row's queue, whose last leaf can take it past full.
    #[inline(always)]
    pub fn capacity(slots: u32) -> u32 {
        slots * WARP_SIZE + POINTS_IN_A_LEAF
    }

    #[inline(always)]
    fn of(&self, lane: u32) -> Global<[T; 2]> {
        (self.first).skip((lane * Self::capacity(loaded!(QUEUE_SLOTS))).into())
    }

    /// Merges `count` newcomers into the results of the row with this index, and gives the last of those.
    ///
    /// # Safety
    /// The newcomers are written, and at most a full queue. The row's results are written if it `has_begun`.
    /// Every thread of the warp makes this same call.
    #[inline(always)]
    unsafe fn merge(
        &self,
        (newcomers, count): (Global<[T; 2]>, u32),
        (index, has_begun): (u32, bool),
    ) -> [T; 2] {
        let (slots, Results { k, .. }) = (loaded!(QUEUE_SLOTS), self.results);
        let start = u64::from(index) * u64::from(k) + u64::from(lane_id());
        let distances = self.results.distances.skip(start);
        let indices = self.results.indices.skip(start);
        // Each slot is a constant step from these, which takes no register.
        let before = |slot: usize| slot as i32 * WARP_SIZE as i32;
        let from_the_end = slots * WARP_SIZE - 1 - lane_id();
        let (newcomers, vacant) = (
            newcomers.skip(from_the_end.into()),
            from_the_end as i32 - count as i32,
        );
        let wanted = k as i32 - lane_id() as i32;
        let written = if has_begun { wanted } else { 0 };
        let (mut run, mut last) = (Run::filled(slots, Key::last()), Key::last());
        // SAFETY: only `count` newcomers and `k` results are touched, and each result always by the same lane. The
        // whole warp is here, which the caller guarantees.
        unsafe {
            each_below!(slot < MOST_SLOTS => {
                if (slot as u32) < slots && before(slot) > vacant {
                    run.values[slot] = Key::of(load_entry::<T, Warp<T>>(newcomers.skip(-before(slot) as u64)));
                }
            });
            run.sort_and_merge(
                count,
                #[inline(always)]
                |slot| {
                    let (mut distance, mut index) = (T::constant(f64::INFINITY), MOST_POINTS);
                    if before(slot) < written {
                        distance = distances.skip(before(slot) as u64).load();
                        index = (indices.skip(before(slot) as u64).load() as u32).min(MOST_POINTS);
                    }
                    Key::of([distance, rank(index)])
                },
            );
            each_below!(slot < MOST_SLOTS => {
                if (slot as u32) < slots && before(slot) < wanted {
                    last = run.values[slot];
                    let [distance, rank] = last.entry();
                    distances.skip(before(slot) as u64).store(distance);
                    indices.skip(before(slot) as u64).store(index_of(rank));
                }
            });
            shuffled(last, k - 1).entry()
        }
    }
}

impl<T: Scalar> Lists<T, Warp<T>> for Queues<T> {
    #[inline(always)]
    fn room(_: u32) -> u32 {
        Self::capacity(loaded!(QUEUE_SLOTS))
    }

    #[inline(always)]
    unsafe fn new(results: Results<T>, room: Global<[T; 2]>, _: T) -> Self {
        Self {
            results,
            first: room,
            length: 0,
            begun: 0,
        }
    }

    #[inline(always)]
    unsafe fn add(&mut self, _: usize, entry: [T; 2], _: &mut Worst<T>) {
        // SAFETY: a settled queue is not full, so it has room for the leaf that the caller may add.
        unsafe { store_entry::<T, Warp<T>>(self.of(lane_id()).skip(self.length.into()), entry) };
        self.length += 1;
    }

    #[inline(always)]
    unsafe fn settle(&mut self, is_last: bool, ranks: T, worst: &mut Worst<T>) {
        let full = loaded!(QUEUE_SLOTS) * WARP_SIZE;
        // SAFETY: the whole warp is here, which the caller guarantees. The barriers separate a lane's appending from the others' reading.
        unsafe {
            // A point of a batch may have met no other.
            let is_unwritten =
                (self.begun >> lane_id() & 1 == 0) & (ranks < T::constant(f64::INFINITY));
            let mut due =
                ballot((self.length >= if is_last { 1 } else { full }) | (is_last & is_unwritten));
            if due == 0 {
                return;
            }
            sync_warp();
            while due != 0 {
                let lane = due.trailing_zeros();
                let length = shuffle_idx(self.length, lane);
                // Those past a full queue's worth wait at its start.
                let left = length.saturating_sub(full);
                let index = shuffle_idx(rank_as_index(ranks), lane);
                let last = self.merge(
                    (self.of(lane).skip(left.into()), length - left),
                    (index, self.begun >> lane & 1 != 0),
                );
                if lane == lane_id() {
                    self.length = left;
                    worst.set(0, last);
                }
                self.begun |= 1 << lane;
                due &= due - 1;
            }
            sync_warp();
        }
    }
}

/// A rank and then a distance, so that in `f32` they make one integer. Neither is negative or NaN, so they are in
/// the order of their bits.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct Key<T>([T; 2]);

impl<T: Scalar> Key<T> {
    #[inline(always)]
    fn of([distance, rank]: [T; 2]) -> Self {
        Self([rank, distance])
    }

    #[inline(always)]
    fn entry(self) -> [T; 2] {
        [self.0[1], self.0[0]]
    }

    #[inline(always)]
    fn last() -> Self {
        Self::of([T::constant(f64::INFINITY), rank(MOST_POINTS)])
    }
}

impl<T: Scalar> Ordered for Key<T> {
    #[inline(always)]
    fn precedes(self, other: Self) -> bool {
        let words = |Self([rank, distance])| (T::to_word(distance), T::to_word(rank));
        let (own, other) = (words(self), words(other));
        if size_of::<T>() == 4 {
            (own.0 << 32 | own.1) < (other.0 << 32 | other.1)
        } else {
            (own.0 < other.0) | ((own.0 == other.0) & (own.1 < other.1))
        }
    }
}

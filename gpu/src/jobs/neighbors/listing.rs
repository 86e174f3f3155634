//! Turns the columns that a GPU has found for each row into a list of pairs, by row and then by column.
//!
//! ```text
//!  found   | row 0   | row 2                              | row 3 |   A thread takes a column, and counts those
//!  pass 0  | sorted  | sorted run | sorted run | last run | sorted|   before it in its run: one by one at first,
//!  pass 1            | sorted run              | last run |           and then by bisecting the run that its own
//!  pass 2            | sorted                             |           merges with. That gives its place.
//! ```
//!
//! A row goes to the result in the pass that completes it, so short rows take one pass, and threads have equal
//! work however long the rows are. A warp reads and writes neighbouring places, and memory limits the speed.

use core::ops::Range;

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::math::vector::Scalar;
use crate::schedule::traversal::rank_as_index;
use crate::{block, unrolled};

/// A block of either kernel takes so many rows or pairs.
pub const ITEMS_IN_A_BLOCK: u32 = 8 * THREADS_IN_A_BLOCK;
/// The length of the runs that the first pass sorts.
pub const FIRST_RUN: u32 = 128;

/// One of this thread's items.
#[inline(always)]
fn my_item(step: u32) -> u32 {
    block_idx_x() * ITEMS_IN_A_BLOCK + step * THREADS_IN_A_BLOCK + thread_idx_x()
}

/// Launched with a block for every [`ITEMS_IN_A_BLOCK`] rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    /// One for each row.
    pub counts: Global<u32>,
    /// Two zeros, which become the sum of the counts and the greatest.
    pub tally: Global<u64>,
    pub rows: u32,
}

impl Tally {
    #[inline(always)]
    pub fn merged(one: [u64; 2], other: [u64; 2]) -> [u64; 2] {
        [one[0] + other[0], one[1].max(other[1])]
    }
}

impl Kernel for Tally {
    #[inline(always)]
    unsafe fn run(self) {
        let mut own = [0; 2];
        // SAFETY: each row is below `rows`, the whole warp merges, and only atomics touch the tally.
        unsafe {
            unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
                if my_item(STEP) < self.rows {
                    let count = u64::from(self.counts.skip(my_item(STEP).into()).load_cached());
                    own = Self::merged(own, [count, count]);
                }
            });
            let [sum, greatest] = block::merge_lanes(own, 1, WARP_SIZE, Self::merged);
            if lane_id() == 0 {
                self.tally.atomic_add(sum);
                self.tally.skip(1).atomic_max(greatest);
            }
        }
    }
}

/// One pass. Launched with a block for every [`ITEMS_IN_A_BLOCK`] of `count`, which is below 2^31.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Order<T> {
    /// Each column's distance and rank: as the search found them, or as the last pass merged them.
    pub found: Global<[T; 2]>,
    /// Gets the rows that are longer than `run`. It may be absent if none is.
    pub merged: Global<[T; 2]>,
    /// The place of each row's first column, from 0.
    pub starts: Global<u32>,
    /// These two get the rows that this pass completes.
    pub pairs: Global<[u64; 2]>,
    pub distances: Global<T>,
    /// The first row's, in the caller's table.
    pub first_index: u32,
    pub rows: u32,
    pub count: u32,
    /// The length of the runs that this pass sorts: [`FIRST_RUN`], or twice the last pass's.
    pub run: u32,
}

impl<T: Scalar> Kernel for Order<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (mut place, mut row) = (my_item(0), 0);
        while place
            < self
                .count
                .min(my_item(ITEMS_IN_A_BLOCK / THREADS_IN_A_BLOCK))
        {
            // SAFETY: the place is below `count`, and is this thread's alone. Places rise, and so do their rows.
            unsafe {
                row = self.row_of(place, row);
                self.put_in_place(place, row);
            }
            place += THREADS_IN_A_BLOCK;
        }
    }
}

impl<T: Scalar> Order<T> {
    /// # Safety
    /// `starts` has a place for each row.
    #[inline(always)]
    unsafe fn start_of(&self, row: u32) -> u32 {
        if row < self.rows {
            // SAFETY: it is one of the rows, whose starts no thread changes.
            unsafe { self.starts.skip(row.into()).load_cached() }
        } else {
            self.count
        }
    }

    /// The row that has this place, which is not before `row`. Steps double and then halve, as it is often near.
    ///
    /// # Safety
    /// As for [`Order::start_of`].
    #[inline(always)]
    unsafe fn row_of(&self, place: u32, mut row: u32) -> u32 {
        // SAFETY: `starts` has a place for each row, which the caller guarantees.
        let has_started = |row| unsafe { self.start_of(row) } <= place;
        let mut step = 1;
        while has_started(row + step) {
            (row, step) = (row + step, 2 * step);
        }
        while step > 1 {
            step /= 2;
            if has_started(row + step) {
                row += step;
            }
        }
        row
    }

    /// # Safety
    /// The fields are as the type says, the row has this place, and no other thread takes the place.
    #[inline(always)]
    unsafe fn put_in_place(&self, place: u32, row: u32) {
        let (half, is_first) = (self.run / 2, self.run == FIRST_RUN);
        // SAFETY: every place is the row's. Its ranks differ, so each of its columns gets a place of its own.
        unsafe {
            let (start, end) = (self.start_of(row), self.start_of(row + 1));
            if !is_first && end - start <= half {
                return;
            }
            let [distance, rank]: [T; 2] = self.found.skip(place.into()).cast::<T>().load_vector();
            let offset = (place - start) & (self.run - 1);
            let first = place - offset;
            let (middle, last) = (end.min(first + half), end.min(first + self.run));
            let before = if is_first {
                self.count_below(rank, first..last)
            } else {
                let other_half = if offset < half {
                    middle..last
                } else {
                    first..middle
                };
                (offset & (half - 1)) + self.bisect(rank, other_half)
            };
            let to = u64::from(first + before);
            if end - start > self.run {
                self.merged.skip(to).store([distance, rank]);
            } else {
                let (i, j) = (self.first_index + row, rank_as_index(rank));
                self.pairs.skip(to).store_streaming([i.into(), j.into()]);
                self.distances.skip(to).store_streaming(distance);
            }
        }
    }

    /// # Safety
    /// The place is below `count`.
    #[inline(always)]
    unsafe fn is_below(&self, place: u32, rank: T) -> bool {
        let other = self.found.skip(place.into()).cast::<T>().skip(1);
        // SAFETY: `found` has the place, which the caller guarantees, and this pass only reads it.
        // Ranks are positive, so their bits compare as they do, and sooner where `f64` is slow.
        unsafe { other.load_cached() }.to_word() < rank.to_word()
    }

    /// How many of the columns at these places have a lesser rank.
    ///
    /// # Safety
    /// The places are below `count`.
    #[inline(always)]
    unsafe fn count_below(&self, rank: T, places: Range<u32>) -> u32 {
        let mut count = 0;
        for place in places {
            // SAFETY: the place is below `count`, which the caller guarantees.
            count += u32::from(unsafe { self.is_below(place, rank) });
        }
        count
    }

    /// [`Order::count_below`], for columns that are sorted.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    unsafe fn bisect(&self, rank: T, places: Range<u32>) -> u32 {
        let (mut low, mut high) = (places.start, places.end);
        while low < high {
            let middle = low + (high - low) / 2;
            // SAFETY: it is one of the places, which are below `count`, as the caller guarantees.
            if unsafe { self.is_below(middle, rank) } {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low - places.start
    }
}

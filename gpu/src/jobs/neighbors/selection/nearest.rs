//! The K least cells of each row, or of each segment of it.
//!
//! ```text
//!  a row   | round | round | round | ...     A block reads 512 cells a round, and appends those that
//!               \ before the bound /         precede its bound to a list in shared memory. When that
//!  list    [ K least | newcomers ...  ]      fills, it sorts it, keeps K, and bounds by the last.
//! ```
//!
//! The bound soon stops nearly every cell, so reading them limits the speed.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{
    THREADS_IN_A_BLOCK, block_idx_x, sync_threads, sync_threads_or, thread_idx_x,
};
use crate::jobs::neighbors::candidate::Candidate;
use crate::math::vector::Scalar;
use crate::unrolled;

const CELLS_IN_A_ROUND: u32 = 4 * THREADS_IN_A_BLOCK;
/// Shared memory starts with the list's length.
const LIST_OFFSET: u32 = 16;

/// Launched with `2^segment_bits` blocks for each row, which share its columns evenly. Each has at
/// least `count` candidates.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Least<T> {
    /// Row by row.
    pub cells: Global<T>,
    /// The index of each cell, in its low word; or else that of each column. With neither, an index is a column.
    pub cell_indices: Global<u64>,
    pub column_indices: Global<u32>,
    /// The place and the number of each row's cells, or none if all have `columns`. A row with no cells gets no results.
    pub spans: Global<[u32; 2]>,
    /// Each row's number, or none if they count from 0. A row in one segment puts its results at that number.
    pub numbers: Global<u32>,
    /// These two get `count` values for each block, in order.
    pub distances: Global<T>,
    pub indices: Global<u64>,
    /// The index that row number 0 leaves out, as each later row does the next. It may be no cell's.
    pub first_own: u64,
    /// Below 2^31.
    pub columns: u32,
    pub segment_bits: u32,
    /// K, from 1 to 1,024.
    pub count: u32,
}

impl<T: Scalar> Least<T> {
    /// The `first_own` with which no row leaves out a cell.
    pub const NO_OWN: u64 = 1 << 32;

    /// A longer list is sorted. It leaves room for a few more below a power of two.
    #[inline(always)]
    fn full_length(&self) -> u32 {
        (2 * self.count).max(64).next_power_of_two() / 4 * 3
    }

    #[inline(always)]
    fn capacity(&self) -> u32 {
        (self.full_length() + CELLS_IN_A_ROUND).next_power_of_two()
    }
}

impl<T: Scalar> Kernel for Least<T> {
    fn shared_bytes(&self) -> u32 {
        LIST_OFFSET + self.capacity() * (size_of::<T>() + size_of::<u32>()) as u32
    }

    #[inline(always)]
    unsafe fn run(self) {
        let (block, thread) = (u64::from(block_idx_x()), thread_idx_x());
        let (row, segment) = (
            block >> self.segment_bits,
            block & ((1 << self.segment_bits) - 1),
        );
        let (mut origin, mut columns, mut number) =
            (row * u64::from(self.columns), self.columns, row);
        // SAFETY: an array that is there has a value for each row.
        unsafe {
            if !self.spans.is_none() {
                let span = self.spans.skip(row).load();
                (origin, columns) = (span[0].into(), span[1]);
            }
            if !self.numbers.is_none() {
                number = self.numbers.skip(row).load().into();
            }
        }
        if columns == 0 {
            return;
        }
        let start_of = |segment: u64| ((segment * u64::from(columns)) >> self.segment_bits) as u32;
        let (mut first, end) = (start_of(segment), start_of(segment + 1));
        let own = self.first_own + number;
        let results = if self.segment_bits == 0 {
            number
        } else {
            block
        };
        let (length, full_length) = (Shared::<u32>::at(0), self.full_length());
        let list = List::<T>::new(self.capacity());
        let mut bound = Candidate::last::<T>();
        let mut furthest = bound.distance::<T>();

        // SAFETY: columns are kept below `end`. A round starts with a list that is not full, so all its
        // cells fit. Every thread reaches each barrier, and they separate appending from sorting.
        unsafe {
            if thread == 0 {
                length.store(0_u32);
            }
            sync_threads();
            while first < end {
                let column = |quarter: u32| first + quarter * THREADS_IN_A_BLOCK + thread;
                let place = |quarter: u32| origin + u64::from(column(quarter).min(end - 1));
                let (mut cells, mut is_full) = ([T::zeroed(); 4], false);
                unrolled!(QUARTER in 0 1 2 3 => {
                    cells[QUARTER as usize] = self.cells.skip(place(QUARTER)).load_cached();
                });
                unrolled!(QUARTER in 0 1 2 3 => {
                    // Few cells are this near, so most cost one comparison.
                    if !furthest.less(cells[QUARTER as usize]) {
                        let mut candidate = Candidate::new(cells[QUARTER as usize], column(QUARTER));
                        if !self.cell_indices.is_none() {
                            candidate.index = self.cell_indices.skip(place(QUARTER)).load() as u32;
                        } else if !self.column_indices.is_none() {
                            candidate.index = self.column_indices.skip(place(QUARTER) - origin).load_cached();
                        }
                        if candidate.precedes(bound) & (column(QUARTER) < end) & (u64::from(candidate.index) != own) {
                            let slot = length.fetch_add(1);
                            list.put(slot, candidate);
                            is_full |= slot >= full_length;
                        }
                    }
                });
                first += CELLS_IN_A_ROUND;
                if sync_threads_or(is_full | (first >= end)) {
                    list.sort(length.load());
                    bound = list.get(self.count - 1);
                    furthest = bound.distance();
                    if thread == 0 {
                        length.store(self.count);
                    }
                    sync_threads();
                }
            }
            let mut slot = thread;
            while slot < self.count {
                let place = results * u64::from(self.count) + u64::from(slot);
                let candidate = list.get(slot);
                self.distances.skip(place).store(candidate.distance());
                self.indices.skip(place).store(candidate.index.into());
                slot += THREADS_IN_A_BLOCK;
            }
        }
    }
}

/// Candidates in shared memory.
#[derive(Clone, Copy)]
struct List<T> {
    distances: Shared<T>,
    indices: Shared<u32>,
}

impl<T: Scalar> List<T> {
    #[inline(always)]
    fn new(capacity: u32) -> Self {
        let distances = Shared::at(LIST_OFFSET);
        Self {
            distances,
            indices: distances.skip(capacity).cast(),
        }
    }

    /// # Safety
    /// The slot is written, and a barrier separates this from another thread's `put` there.
    #[inline(always)]
    unsafe fn get(self, slot: u32) -> Candidate {
        // SAFETY: the slot is written, and no store races with this, which the caller guarantees.
        unsafe {
            Candidate::new::<T>(
                self.distances.skip(slot).load(),
                self.indices.skip(slot).load(),
            )
        }
    }

    /// # Safety
    /// The slot is below the capacity, and a barrier separates this from another thread's access to it.
    #[inline(always)]
    unsafe fn put(self, slot: u32, candidate: Candidate) {
        // SAFETY: the slot is below the capacity, and no access races with this, which the caller guarantees.
        unsafe {
            self.distances.skip(slot).store(candidate.distance::<T>());
            self.indices.skip(slot).store(candidate.index);
        }
    }

    /// A bitonic sort of the first `length`, made by the whole block. It ends with a barrier.
    ///
    /// Every exchange puts the less first, so slots past the end, which would hold the greatest, never
    /// take part.
    ///
    /// # Safety
    /// A barrier has followed the writing of the first `length` slots, and every thread of the block makes this
    /// same call.
    #[inline(always)]
    unsafe fn sort(self, length: u32) {
        // The two slots of an exchange differ by `flipped`, whose highest bit is `apart`.
        let (mut run, mut apart, mut flipped) = (1, 1, 1);
        loop {
            let mut exchange = thread_idx_x();
            loop {
                let low = 2 * exchange - (exchange & (apart - 1));
                let high = low ^ flipped;
                if low >= length {
                    break;
                }
                if high < length {
                    // SAFETY: between two barriers, a slot is in one exchange.
                    unsafe {
                        let (first, second) = (self.get(low), self.get(high));
                        if second.precedes(first) {
                            self.put(low, second);
                            self.put(high, first);
                        }
                    }
                }
                exchange += THREADS_IN_A_BLOCK;
            }
            // SAFETY: the outer loop is the same for every thread.
            unsafe { sync_threads() };
            if apart > 1 {
                (apart, flipped) = (apart / 2, apart / 2);
            } else if 2 * run < length {
                (run, apart, flipped) = (2 * run, 2 * run, 4 * run - 1);
            } else {
                return;
            }
        }
    }
}

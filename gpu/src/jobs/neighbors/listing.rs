//! Turns the columns that a GPU has found for each row into a list of pairs, by row, column and image.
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
use crate::math::triple::Triple;
use crate::math::vector::Scalar;
use crate::schedule::pairs::root_of;
use crate::schedule::traversal::systems::Unwrapping;
use crate::schedule::traversal::warp::Warp;
use crate::schedule::traversal::{Memory, Systems};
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

/// Where pairs end. An entry that is found is a value and a key: the column's index above its image's number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Listed<T> {
    pub pairs: Global<[u64; 2]>,
    pub distances: Global<T>,
    /// `width` for each pair; or absent, and then so may the next two be.
    pub shifts: Global<i32>,
    pub systems: Systems<T>,
    /// Of the rows, and of the columns.
    pub unwrappings: [Global<Unwrapping>; 2],
    pub width: u32,
    pub image_bits: u32,
    /// Whether a value is a distance [before its root](root_of).
    pub takes_roots: bool,
}

impl<T: Scalar> Listed<T> {
    /// Stores an entry of row `i`. Its floats are `T`, or wider for a longer key.
    ///
    /// # Safety
    /// The fields are as they say, the row has found this entry, and the arrays have this place for this thread alone.
    #[inline(always)]
    pub unsafe fn store<M: Memory, W: Scalar>(&self, place: u32, i: u32, [value, key]: [W; 2]) {
        let (place, key, value) = (u64::from(place), key.to_word(), T::from_f64(value.widen()));
        let j = key >> self.image_bits;
        // SAFETY: the caller guarantees the place, and that `i` and `j` are rows of their sets.
        unsafe {
            M::deliver(self.pairs.skip(place), [i.into(), j]);
            let distance = if self.takes_roots {
                root_of(value)
            } else {
                value
            };
            M::deliver(self.distances.skip(place), distance);
            if self.shifts.is_none() {
                return;
            }
            let lattice = self.systems.lattice(self.systems.rows.system_of::<M>(i));
            let unwrapping = |set: usize, row: u64| {
                let [a, b, c, _]: [i32; 4] = M::read(self.unwrappings[set].skip(row).cast::<i32>());
                Triple(a, b, c)
            };
            let moved = unwrapping(0, i.into()).zip(unwrapping(1, j), i32::wrapping_sub);
            let shift = (lattice.load::<M>().numbering.shift(key)).zip(moved, i32::wrapping_add);
            let shifts = self.shifts.skip(place * u64::from(self.width));
            shift.for_each(self.width, |axis, it| {
                M::store(shifts.skip(axis.into()), it)
            });
        }
    }
}

/// One pass. Launched with a block for every [`ITEMS_IN_A_BLOCK`] of `count`, which is below 2^31.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Order<T, W> {
    /// Each row's entries: as the search found them, or as the last pass merged them.
    pub found: Global<[W; 2]>,
    /// In its place, for the rows that have at most `capacity`: so many entries for each, from the first row's on.
    pub slots: Global<[W; 2]>,
    /// Gets the rows that are longer than `run`. It may be absent if none is.
    pub merged: Global<[W; 2]>,
    /// The place of each row's first column, from 0.
    pub starts: Global<u32>,
    /// Gets the rows that this pass completes.
    pub listed: Listed<T>,
    /// At most [`FIRST_RUN`].
    pub capacity: u32,
    /// Whether the search found each row's entries in order. One pass then completes them all.
    pub is_sorted: bool,
    /// The first row's, in the caller's table.
    pub first_index: u32,
    pub rows: u32,
    pub count: u32,
    /// The length of the runs that this pass sorts: [`FIRST_RUN`], or twice the last pass's.
    pub run: u32,
}

impl<T: Scalar, W: Scalar> Kernel for Order<T, W> {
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

impl<T: Scalar, W: Scalar> Order<T, W> {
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
        // SAFETY: every place is the row's. Its keys differ, so each of its columns gets a place of its own.
        unsafe {
            let (start, end) = (self.start_of(row), self.start_of(row + 1));
            if !is_first && end - start <= half {
                return;
            }
            let entries = match end - start <= self.capacity {
                true => self.slots.skip(u64::from(row) * u64::from(self.capacity)),
                false => self.found.skip(start.into()),
            };
            // From here on, places count from the row's first.
            let (place, length) = (place - start, end - start);
            let entry @ [_, key]: [W; 2] = entries.skip(place.into()).cast::<W>().load_vector();
            let offset = place & (self.run - 1);
            let first = place - offset;
            let (middle, last) = (length.min(first + half), length.min(first + self.run));
            let before = if self.is_sorted {
                offset
            } else if is_first {
                count_below(entries, key, first..last)
            } else {
                let other_half = if offset < half {
                    middle..last
                } else {
                    first..middle
                };
                (offset & (half - 1)) + bisect(entries, key, other_half)
            };
            let to = start + first + before;
            if length > self.run && !self.is_sorted {
                self.merged.skip(to.into()).store(entry);
            } else {
                (self.listed).store::<Warp<T>, W>(to, self.first_index + row, entry);
            }
        }
    }
}

/// # Safety
/// There is an entry at this place, which no thread changes.
#[inline(always)]
unsafe fn is_below<W: Scalar>(entries: Global<[W; 2]>, place: u32, key: W) -> bool {
    let other = entries.skip(place.into()).cast::<W>().skip(1);
    // SAFETY: the caller guarantees the entry.
    unsafe { other.load_cached() }.to_word() < key.to_word()
}

/// How many of the entries at these places have a lesser key.
///
/// # Safety
/// As for [`is_below`], at each of the places.
#[inline(always)]
unsafe fn count_below<W: Scalar>(entries: Global<[W; 2]>, key: W, places: Range<u32>) -> u32 {
    let mut count = 0;
    for place in places {
        // SAFETY: the caller guarantees the entry.
        count += u32::from(unsafe { is_below(entries, place, key) });
    }
    count
}

/// [`count_below`], for entries that are sorted.
///
/// # Safety
/// As for that.
#[inline(always)]
unsafe fn bisect<W: Scalar>(entries: Global<[W; 2]>, key: W, places: Range<u32>) -> u32 {
    let (mut low, mut high) = (places.start, places.end);
    while low < high {
        let middle = low + (high - low) / 2;
        // SAFETY: it is one of the places, whose entries the caller guarantees.
        if unsafe { is_below(entries, middle, key) } {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low - places.start
}

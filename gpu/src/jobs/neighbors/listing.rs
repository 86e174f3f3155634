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
//! work however long the rows are. A block reads and writes neighbouring places, and memory limits the speed.

use core::marker::PhantomData;
use core::ops::Range;

use super::entry::{held_entry, held_key, hold_entry, store_entry};
use super::listed::Listed;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, ballot, lane_id};
use crate::math::vector::Scalar;
use crate::schedule::traversal::warp::Warp;
use crate::{block, unrolled};

/// A block of either kernel takes so many rows or pairs.
pub const ITEMS_IN_A_BLOCK: u32 = STEPS * THREADS_IN_A_BLOCK;
const STEPS: u32 = 8;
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
pub struct Order<T, W> {
    /// Each row's entries: as the search found them, or as the last pass merged them.
    pub found: Global<[W; 2]>,
    /// In its place, for the rows that have at most `capacity`: so many entries for each, from the first row's on.
    pub slots: Global<[W; 2]>,
    /// Gets the rows that are longer than `run`. It is absent if none is, or they are sorted.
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
    fn shared_bytes(&self) -> u32 {
        match self.run {
            FIRST_RUN => Window::<W>::BYTES,
            _ => 0,
        }
    }

    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the whole block is here. Places rise, and so do their rows.
        unsafe {
            let mut row = self.first_row();
            if self.run == FIRST_RUN {
                return self.sort_runs(row);
            }
            let mut place = my_item(0);
            while place < self.count.min(my_item(STEPS)) {
                row = self.row_of(place, row);
                self.merge_runs(place, self.row(row));
                place += THREADS_IN_A_BLOCK;
            }
        }
    }
}

/// A block's places, in shared memory. Each entry is [held](hold_entry) at the place where it was found.
struct Window<W>(PhantomData<W>);

impl<W> Window<W> {
    const OF_ENTRIES: u32 = ITEMS_IN_A_BLOCK * size_of::<[W; 2]>() as u32;
    const BYTES: u32 = Self::OF_ENTRIES + ITEMS_IN_A_BLOCK * (4 + 2);
    /// The source of a place that another block stores, or that is past the last.
    const NONE: u16 = u16::MAX;

    #[inline(always)]
    fn row(inside: u32) -> Shared<u32> {
        Shared::at(Self::OF_ENTRIES).skip(inside)
    }

    /// Where the entry that belongs here is held.
    #[inline(always)]
    fn source(inside: u32) -> Shared<u16> {
        Self::row(ITEMS_IN_A_BLOCK).cast().skip(inside)
    }
}

#[derive(Clone, Copy)]
struct Row<W> {
    number: u32,
    start: u32,
    length: u32,
    entries: Global<[W; 2]>,
}

/// The `unsafe` methods need the fields to be as the type says.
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

    /// A row that is not after that of the block's first place, and is near it. Each lane tries one.
    ///
    /// # Safety
    /// See the block. The whole warp is here.
    #[inline(always)]
    unsafe fn first_row(&self) -> u32 {
        let (mut row, mut step) = (0, self.rows);
        while step > 1 {
            step = step.div_ceil(WARP_SIZE);
            // SAFETY: the caller guarantees the starts and the warp.
            let started = unsafe {
                ballot(self.start_of(row + lane_id() * step) <= block_idx_x() * ITEMS_IN_A_BLOCK)
            };
            row += (started.count_ones() - 1) * step;
        }
        row
    }

    /// # Safety
    /// See the block. It is one of the rows.
    #[inline(always)]
    unsafe fn row(&self, number: u32) -> Row<W> {
        // SAFETY: the caller guarantees the starts.
        let (start, end) = unsafe { (self.start_of(number), self.start_of(number + 1)) };
        let entries = match end - start <= self.capacity {
            true => self
                .slots
                .skip(u64::from(number) * u64::from(self.capacity)),
            false => self.found.skip(start.into()),
        };
        Row {
            number,
            start,
            length: end - start,
            entries,
        }
    }

    /// The first pass, in three parts: the block loads its entries, finds their places, and stores its places in order.
    ///
    /// # Safety
    /// See the block. The whole block is here, and none of its places is before this row.
    #[inline(always)]
    unsafe fn sort_runs(&self, mut number: u32) {
        let first = block_idx_x() * ITEMS_IN_A_BLOCK;
        let mut loaded = [[W::zeroed(); 2]; STEPS as usize];
        // SAFETY: each place that is used is below `count`. Barriers part the writing of the window from its reading.
        unsafe {
            // No load waits for the one before.
            unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
                let (place, mut source) = (my_item(STEP), Window::<W>::NONE);
                if place < self.count {
                    number = self.row_of(place, number);
                    let row = self.row(number);
                    loaded[STEP as usize] = row.entry(place - row.start);
                    Window::<W>::row(place - first).store(number);
                    if self.is_sorted {
                        source = (place - first) as u16;
                    }
                }
                Window::<W>::source(place - first).store(source);
            });
            unrolled!(STEP in 0 1 2 3 4 5 6 7 => { hold_entry(my_item(STEP) - first, loaded[STEP as usize]) });
            sync_threads();

            let mut place = my_item(0);
            while !self.is_sorted && place < self.count.min(my_item(STEPS)) {
                self.rank(place, first);
                place += THREADS_IN_A_BLOCK;
            }
            sync_threads();

            for step in 0..STEPS {
                let (place, mut found) = (my_item(step), None);
                let source: u16 = Window::<W>::source(place - first).load();
                if source != Window::<W>::NONE {
                    let (number, entry) = (
                        Window::<W>::row(place - first).load(),
                        held_entry(source.into()),
                    );
                    if self.merged.is_none() || self.row(number).length <= FIRST_RUN {
                        found = Some((self.first_index + number, entry));
                    } else {
                        store_entry::<W, Warp<T>>(self.merged.skip(place.into()), entry);
                    }
                }
                self.listed.store_together(place, found);
            }
        }
    }

    /// Counts the entries that come before the one at this place in its run. That gives its own place, which it
    /// becomes the source of, or if that is another block's is stored at.
    ///
    /// # Safety
    /// See the block. The window starts at `first`, has its entries and rows, and has this place for this thread.
    #[inline(always)]
    unsafe fn rank(&self, place: u32, first: u32) {
        // SAFETY: every place is the row's. Its keys differ, so each of its entries gets a place of its own.
        unsafe {
            let row = self.row(Window::<W>::row(place - first).load());
            let entry @ [_, key] = held_entry::<W>(place - first);
            let offset = (place - row.start) & !(FIRST_RUN - 1);
            let (start, end) = (
                row.start + offset,
                row.start + row.length.min(offset + FIRST_RUN),
            );
            let inside = start.max(first)..end.min(first + ITEMS_IN_A_BLOCK);
            let mut to = start
                + count_below(row.entries, key, offset..inside.start - row.start)
                + count_below(row.entries, key, inside.end - row.start..end - row.start);
            for other in inside.start - first..inside.end - first {
                to += u32::from(held_key::<W>(other).to_word() < key.to_word());
            }
            match to.wrapping_sub(first) {
                inside @ ..ITEMS_IN_A_BLOCK => {
                    Window::<W>::source(inside).store((place - first) as u16)
                }
                _ => self.store(row, to, entry),
            }
        }
    }

    /// A later pass: finds the entry's place by bisecting the run that its own merges with.
    ///
    /// # Safety
    /// See the block. The row has this place, and no other thread takes it.
    #[inline(always)]
    unsafe fn merge_runs(&self, place: u32, row: Row<W>) {
        let (half, place) = (self.run / 2, place - row.start);
        if row.length <= half {
            return;
        }
        let offset = place & (self.run - 1);
        let first = place - offset;
        let (middle, last) = (
            row.length.min(first + half),
            row.length.min(first + self.run),
        );
        let other_half = if offset < half {
            middle..last
        } else {
            first..middle
        };
        // SAFETY: every place is the row's. Its keys differ, so each of its entries gets a place of its own.
        unsafe {
            let entry @ [_, key] = row.entry(place);
            let before = (offset & (half - 1)) + bisect(row.entries, key, other_half);
            self.store(row, row.start + first + before, entry);
        }
    }

    /// # Safety
    /// See the block. The place is this entry's, once this pass has sorted its row.
    #[inline(always)]
    unsafe fn store(&self, row: Row<W>, place: u32, entry: [W; 2]) {
        // SAFETY: the caller guarantees the place, and there is room for the rows that are left incomplete.
        unsafe {
            if row.length > self.run {
                store_entry::<W, Warp<T>>(self.merged.skip(place.into()), entry);
            } else {
                (self.listed).store::<Warp<T>, W>(place, self.first_index + row.number, entry);
            }
        }
    }
}

impl<W: Scalar> Row<W> {
    /// # Safety
    /// The row has an entry at this place from its start, which no thread changes.
    #[inline(always)]
    unsafe fn entry(self, place: u32) -> [W; 2] {
        // SAFETY: the caller guarantees the entry.
        unsafe { self.entries.skip(place.into()).cast::<W>().load_vector() }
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

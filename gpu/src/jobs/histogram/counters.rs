//! A block's counters in shared memory, and the totals in the main memory that they are added to.
//!
//! ```text
//!  shared memory   window by window, cell by cell, word by word: a copy for each of some lanes
//!                  then the group that has claimed each window, or in bulk each axis's thresholds
//! ```
//!
//! A *window* holds one group's cells. In bulk, each axis has a slot to spare at each end, so no pair needs a test. Lanes
//! that add 1 to one word take no longer than one lane does, so only weights need copies. Whoever overflows a word of
//! a weight adds the carry to the next, so its sum is exact in any order.

use core::hint::select_unpredictable;

use super::binning::last_bits;
use super::shape::Shape;
use super::{CountPairs, Counter, Entry, Kept, words_in_a_total};
use crate::arch::float::add_if_at_most;
use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, thread_idx_x};
use crate::each_lane;
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::warp::Warp;

/// Which groups a block counts in shared memory first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sharing(pub u32);

impl Sharing {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(1);
    /// Those that it meets first. If kinds are regions of space, a block meets few.
    pub const SOME: Self = Self(2);
}

/// The layout of a block's shared memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Room {
    pub windows: u32,
    /// In a window, with any to spare.
    pub cells: u32,
    /// A power of two, up to a warp's size. In bulk it is 1.
    pub copies: u32,
    /// Where what follows the counters starts, at a multiple of 8. Their last word is for pairs that do not count.
    pub bytes_of_counters: u32,
    pub bytes: u32,
}

impl Room {
    /// The counters of [few bins](Shape::FEW_BINS) take this many, so each has its threshold a constant way on.
    pub const FEW_BYTES: u32 = 4096;

    /// The words that one copy of a cell takes: its count, and its weight's four.
    #[inline(always)]
    pub fn words_in_a_cell(is_weighted: bool) -> u32 {
        if is_weighted { 5 } else { 1 }
    }
}

/// Stands for a window that no group has claimed, and for the window of a group that found none.
const NONE: u32 = u32::MAX;
/// The windows that a group tries for.
const PROBES: u32 = 4;
/// A thread's rows, and their pairs with four columns.
const MOST_ROWS: usize = 4;
const MOST_PAIRS: usize = 4 * MOST_ROWS;

pub(super) struct Counters<'a> {
    totals: Global<u64>,
    room: &'a Room,
    sharing: Sharing,
    is_weighted: bool,
    /// For each of the thread's rows, its last group and that group's window.
    last: [[u32; 2]; MOST_ROWS],
}

/// Calls `visit` with this thread's share of the numbers below `end`.
#[inline(always)]
fn in_turns(end: u32, mut visit: impl FnMut(u32)) {
    let mut number = thread_idx_x();
    while number < end {
        visit(number);
        number += THREADS_IN_A_BLOCK;
    }
}

/// The `unsafe` methods need the room, the sharing and the totals to be those of the job and the shape.
impl<'a> Counters<'a> {
    /// Clears this thread's share of the room.
    ///
    /// # Safety
    /// See the block. Every thread makes this call, and a barrier follows.
    #[inline(always)]
    pub unsafe fn new<T: Scalar>(
        (job, shape): (&CountPairs<T>, Shape),
        (totals, room, sharing): (Global<u64>, &'a Room, Sharing),
        is_weighted: bool,
    ) -> Self {
        let counters = Self {
            totals,
            room,
            sharing,
            is_weighted,
            last: [[NONE; 2]; MOST_ROWS],
        };
        // SAFETY: the room has these words, each of which one thread stores.
        unsafe {
            if sharing != Sharing::NONE {
                in_turns(room.bytes_of_counters / 4, |word| {
                    Shared::<u32>::at(4 * word).store(0_u32)
                });
            }
            if sharing == Sharing::SOME {
                in_turns(room.windows, |window| {
                    counters.claims().skip(window).store(NONE)
                });
            }
            if shape.is(Shape::IN_BULK) {
                shape.each_axis(
                    #[inline(always)]
                    |axis| {
                        let (binning, start) =
                            (job.axes.at(axis), counters.start_of_thresholds(job, axis));
                        in_turns(binning.count(), |number| {
                            let threshold = binning.thresholds.skip(number.into()).load();
                            Shared::<T>::at(start).skip(number).store(threshold)
                        })
                    },
                );
            }
        }
        counters
    }

    #[inline(always)]
    fn claims(&self) -> Shared<u32> {
        Shared::at(self.room.bytes_of_counters)
    }

    /// In bytes.
    #[inline(always)]
    fn start_of_thresholds<T: Scalar>(&self, job: &CountPairs<T>, axis: u32) -> u32 {
        let counts = Triple(
            0,
            job.axes.0.count(),
            job.axes.0.count() + job.axes.1.count(),
        );
        self.room.bytes_of_counters + counts.at(axis) * size_of::<T>() as u32
    }

    #[inline(always)]
    fn copies(&self) -> u32 {
        if self.is_weighted {
            self.room.copies
        } else {
            1
        }
    }

    /// A word of a copy of a cell.
    #[inline(always)]
    fn word(&self, cell: u32, word: u32, copy: u32) -> Shared<u32> {
        let word = cell * Room::words_in_a_cell(self.is_weighted) + word;
        Shared::at(0).skip(word * self.copies() + (copy & (self.copies() - 1)))
    }

    /// The group's window, which it claims if it has none yet; or [`NONE`].
    ///
    /// # Safety
    /// See the block. Some groups are shared.
    #[inline(always)]
    unsafe fn window_of(&self, group: u32) -> u32 {
        let scattered = u64::from(group.wrapping_mul(0x9e37_79b9));
        let mut window = ((scattered * u64::from(self.room.windows)) >> 32) as u32;
        for _ in 0..crate::arch::opaque::pinned(PROBES) {
            // SAFETY: the room has this window, and only atomics touch the claims between the barriers.
            let owner = unsafe { self.claims().skip(window).compare_and_swap(NONE, group) };
            if owner == NONE || owner == group {
                return window;
            }
            window = if window == 0 {
                self.room.windows
            } else {
                window
            } - 1;
        }
        NONE
    }

    /// # Safety
    /// The job has this cell.
    #[inline(always)]
    unsafe fn add_to_total(&self, cell: u32, pairs: u32, weight: Option<i128>) {
        let total = (self.totals).skip((cell * words_in_a_total(self.is_weighted)).into());
        // SAFETY: the job has this cell, and only atomics touch it.
        unsafe {
            total.atomic_add(pairs.into());
            if let Some(weight) = weight {
                let low = weight as u64;
                let (_, carry) = total.skip(1).fetch_add(low).overflowing_add(low);
                (total.skip(2)).atomic_add(((weight >> 64) as u64).wrapping_add(carry.into()));
            }
        }
    }

    /// Adds this thread's share of the room to the totals.
    ///
    /// # Safety
    /// See the block. Every thread makes this call, after a barrier that follows the counting.
    #[inline(always)]
    pub unsafe fn flush<T: Scalar>(&self, job: &CountPairs<T>, shape: Shape) {
        if self.sharing == Sharing::NONE {
            return;
        }
        let spare = u32::from(shape.is(Shape::IN_BULK));
        in_turns(
            self.room.windows * self.room.cells,
            #[inline(always)]
            // SAFETY: the room has each of these cells, and one with a count is in a window that has a group.
            |cell| unsafe {
                let (mut pairs, mut weight) = (0, 0_i128);
                for copy in 0..self.copies() {
                    // Each thread starts at another bank.
                    let word = |word| self.word(cell, word, copy + cell).load::<u32>();
                    pairs += word(0);
                    if self.is_weighted {
                        let part = |k: u32| i128::from(word(1 + k)) << (32 * k);
                        weight = weight.wrapping_add(part(0) | part(1) | part(2) | part(3));
                    }
                }
                if pairs == 0 {
                    return;
                }
                let (mut rest, mut slots, mut is_in_a_bin) = (cell, Triple(0, 0, 0), true);
                crate::unrolled!(AXIS in 2 1 0 => {
                    if shape.has_axis(AXIS) {
                        let bins = job.axes.at(AXIS).bins;
                        // It is never zero, but the compiler would add a call to panic.
                        let length = (bins + 2 * spare).max(1);
                        let slot = rest % length + 1 - spare;
                        is_in_a_bin &= (1..=bins).contains(&slot);
                        (*slots.at_mut(AXIS), rest) = (slot, rest / length);
                    }
                });
                if self.sharing == Sharing::SOME {
                    rest = self.claims().skip(rest).load();
                }
                if is_in_a_bin {
                    let cell = job.cell(shape, (rest, slots), 0);
                    self.add_to_total(cell, pairs, self.is_weighted.then_some(weight));
                }
            },
        )
    }
}

impl Counters<'_> {
    #[inline(always)]
    fn takes_every_lane(&self) -> bool {
        !self.is_weighted & (self.sharing != Sharing::NONE)
    }

    /// As [`Counter::add`], for the thread's row in this lane. A pair that is not `kept` adds to a word that is never
    /// read, which takes less than a branch around it does.
    ///
    /// # Safety
    /// As for that, if the entry is kept. If it is not, the block has counters, and the job has no weights.
    #[inline(always)]
    unsafe fn add_of_lane<T: Scalar>(
        &mut self,
        (job, shape): (&CountPairs<T>, Shape),
        (lane, mut is_kept): (usize, bool),
        entry: Entry,
    ) {
        let mut window = entry.group;
        // SAFETY: the job has this cell, as does each window, and only atomics touch them between the barriers.
        unsafe {
            if self.sharing == Sharing::SOME {
                if is_kept & (self.last[lane][0] != entry.group) {
                    self.last[lane] = [entry.group, self.window_of(entry.group)];
                }
                window = self.last[lane][1];
            }
            if self.sharing == Sharing::NONE
                || (self.sharing == Sharing::SOME && is_kept & (window == NONE))
            {
                let cell = job.cell(shape, (entry.group, entry.slots), 0);
                self.add_to_total(cell, entry.pairs, entry.weight);
                if !self.takes_every_lane() {
                    return;
                }
                is_kept = false;
            }
            let cell = job.cell(
                shape,
                (window, entry.slots),
                shape.is(Shape::IN_BULK).into(),
            );
            let spare = self.room.bytes_of_counters / 4 - 1;
            let cell = select_unpredictable(is_kept | !self.takes_every_lane(), cell, spare);
            self.word(cell, 0, thread_idx_x()).fetch_add(entry.pairs);
            if let Some(mut weight) = entry.weight {
                crate::unrolled!(WORD in 1 2 3 4 => {
                    let part = weight as u32;
                    weight >>= 32;
                    if part != 0 {
                        let held = self.word(cell, WORD, thread_idx_x()).fetch_add(part);
                        weight += i128::from(held.overflowing_add(part).1);
                    }
                });
                let _ = weight;
            }
        }
    }
}

impl<T: Scalar> Counter<T> for Counters<'_> {
    #[inline(always)]
    unsafe fn add(&mut self, job: &CountPairs<T>, shape: Shape, entry: Entry) {
        // SAFETY: the caller's guarantees are the same.
        unsafe { self.add_of_lane((job, shape), (0, true), entry) }
    }

    #[inline(always)]
    unsafe fn add_kept<V: Vector<Scalar = T>>(
        &mut self,
        job: &CountPairs<T>,
        shape: Shape,
        pairs: Kept<V>,
    ) {
        if !V::any(pairs.kept) {
            return;
        }
        // All the lanes' thresholds are loaded together, before the threads part.
        let mut slots = [Triple(0, 0, 0); MOST_ROWS];
        shape.each_axis(
            #[inline(always)]
            |axis| {
                let (binning, keys) = (job.axes.at(axis), pairs.keys.at(axis));
                let estimates = binning.estimates(shape.spacing(axis), keys);
                each_lane!(lane in V => {
                    // SAFETY: the job has this axis.
                    *slots[lane].at_mut(axis) = unsafe { binning.slot::<Warp<V>>((shape, axis), keys.lanes()[lane], estimates.lanes()[lane]) };
                });
            },
        );
        let ones = V::select(pairs.kept, V::constant(1.0), V::zeroed());
        each_lane!(lane in V => {
            let is_kept = ones.lanes()[lane] != T::zeroed();
            if is_kept | self.takes_every_lane() {
                let mut entry = Entry {
                    group: 0,
                    slots: slots[lane],
                    pairs: 1,
                    weight: None,
                };
                if shape.is(Shape::KINDS) {
                    entry.group = last_bits(pairs.groups.lanes()[lane]);
                }
                if let Some([rows, columns]) = &pairs.weights {
                    entry.weight = Some(job.fixed_point(rows.lanes()[lane], columns.lanes()[0]));
                }
                // SAFETY: a kept pair is in a bin on each axis.
                unsafe { self.add_of_lane((job, shape), (lane, is_kept), entry) }
            }
        });
    }

    #[inline(always)]
    unsafe fn add_all<V: Vector<Scalar = T>>(
        &mut self,
        job: &CountPairs<T>,
        shape: Shape,
        keys: Triple<V>,
    ) {
        if size_of::<T>() == 4 && shape.is(Shape::FEW_BINS) {
            let (binning, mut cells) = (job.axes.0, [Shared::<T>::at(0); MOST_PAIRS]);
            let estimates = binning.estimates(shape.spacing(0), keys.0);
            // SAFETY: as below. A counter's address serves for its threshold too, which spares an instruction.
            return unsafe {
                each_lane!(lane in V => {
                    let cell = cells[lane].indexed(binning.estimate(estimates.lanes()[lane]), 4);
                    let threshold: T = cell.skip(Room::FEW_BYTES / 4).load();
                    cells[lane] = cell.next_if_at_most(threshold, keys.0.lanes()[lane]);
                });
                each_lane!(lane in V => { cells[lane].cast::<u32>().fetch_add(1); })
            };
        }
        // Each pair's address so far, and the bytes from one of an axis's slots to the next.
        let (mut cells, mut stride) = ([Shared::<u32>::at(0); MOST_PAIRS], 4);
        crate::unrolled!(AXIS in 2 1 0 => {
            if shape.has_axis(AXIS) {
                let (binning, keys, mut slots) = (job.axes.at(AXIS), keys.at(AXIS), [0; MOST_PAIRS]);
                let estimates = binning.estimates(shape.spacing(AXIS), keys);
                let thresholds = Shared::<T>::at(self.start_of_thresholds(job, AXIS));
                each_lane!(lane in V => { slots[lane] = binning.estimate(estimates.lanes()[lane]) });
                binning.each_step(
                    (shape, AXIS),
                    #[inline(always)]
                    |step| {
                        let ahead = thresholds.skip(step - 1);
                        each_lane!(lane in V => {
                            // SAFETY: the room has each threshold that a search can read, and they no longer change.
                            let threshold: T = unsafe { ahead.indexed(slots[lane], size_of::<T>() as u32).load() };
                            slots[lane] = add_if_at_most(slots[lane], step, threshold, keys.lanes()[lane]);
                        })
                    },
                );
                each_lane!(lane in V => { cells[lane] = cells[lane].indexed(slots[lane], stride) });
                stride *= binning.bins + 2;
            }
        });
        let _ = stride;
        each_lane!(lane in V => {
            // SAFETY: every slot has a cell, and only atomics touch those between the barriers.
            unsafe { cells[lane].fetch_add(1) };
        });
    }
}

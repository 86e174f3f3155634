//! Sweeps a function over a tile of a product's rows a block, without storing them.
//!
//! ```text
//!              chunk          chunk
//!           +--------------+--------------+---   A chunk is 32 bytes of rows for each thread of a warp. It
//!  group 0  | warp 0       | warp 1       | ...  works out their fast cells once, keeps those in registers,
//!  group 1  | warp 0       | warp 1       | ...  and steps down the groups, whose slow cells are in shared
//!                                                memory. Short groups are shared out among the warps.
//! ```
//!
//! The driver moves what depends only on fast cells out of that loop, and computes what depends only on
//! slow cells once for a thread's rows. So the function's own arithmetic limits the speed.
//!
//! Each thread keeps its own summary, and thread 0 stores the block's. Or else threads append the rows
//! that they keep to one list, in no order.

use core::ops::Range;

use bytemuck::Zeroable;

use crate::arch::constant::{self, Setting, loaded};
use crate::arch::global::Global;
use crate::arch::kernel;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::jobs::product::{Goal, List, Ranking, Tile, Tiling};
use crate::math::vector::{Scalar, Twice, Vector};
use crate::ops::function::OfRow;
use crate::ops::reduce::{
    BATCHES_IN_A_RUN, Reduce, Statistics, Summaries, Summarise, Summary, Together,
};
use crate::schedule::partials;
use crate::{block, each_below, each_lane};

/// A value for each of a thread's rows in a group.
type Rows<T> = Twice<<T as Scalar>::Widest>;

/// Which cells are fast and which slow, and where each lies among the [`Sweep::lists`].
pub struct Arrangement;

impl Arrangement {
    /// Each takes 4 KiB of shared memory. With two values each, they fill every warp.
    pub const MOST_FAST: usize = 10;
    /// The shared memory for the slow cells of the groups that are swept between two barriers.
    const SLOW_BYTES: u32 = 6 << 10;

    /// The lanes that a group of so many rows takes up.
    pub fn padded<T: Scalar>(rows: u64) -> u64 {
        let across = Self::warps_across::<T>(rows.min(u32::MAX.into()) as u32);
        rows.next_multiple_of((across * Self::rows_in_a_chunk::<T>()).into())
    }

    #[inline(always)]
    fn rows_in_a_chunk<T: Scalar>() -> u32 {
        WARP_SIZE * Rows::<T>::LANES as u32
    }

    #[inline(always)]
    fn warps_across<T: Scalar>(rows: u32) -> u32 {
        let chunks = rows.div_ceil(Self::rows_in_a_chunk::<T>());
        chunks.min(WARPS_IN_A_BLOCK).next_power_of_two()
    }

    /// The load-time constants. `lists` has the number of the list of each cell that the function is
    /// given; a cell with a number past the last list is zero.
    pub fn constants(
        goal: Goal,
        (slow, fast): (u32, u32),
        lists: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = Setting> {
        let counts = [
            constant::SLOW_CELLS.set(slow),
            constant::FAST_CELLS.set(fast),
        ];
        (goal.constants().into_iter().chain(counts)).chain(constant::CELL_LISTS.set_row(lists))
    }
}

/// Room for the rows that a sweep collects.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Found<T> {
    /// Starts at zero, and ends past `room` if some were left out.
    pub count: Global<u64>,
    /// Their numbers, less `origin`.
    pub rows: Global<u64>,
    pub values: Global<T>,
    pub room: u64,
    pub origin: u64,
}

impl<T: Scalar> Found<T> {
    /// For a sweep that does not collect.
    pub const NONE: Self = Self {
        count: Global::NONE,
        rows: Global::NONE,
        values: Global::NONE,
        room: 0,
        origin: 0,
    };
}

/// Launched with a block for each tile: those from `first_tile` on, or the `chosen` ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep<T, F, const WIDTH: usize> {
    /// The slow cells' lists, and then the fast cells'.
    pub lists: Global<List>,
    pub tiling: Tiling,
    pub first_tile: u64,
    pub chosen: Global<u64>,
    /// Room for a summary a block, unless it collects.
    pub summaries: Global<Summary>,
    pub found: Found<T>,
    pub ranking: Ranking<T>,
    /// As in the load-time constants.
    pub fast: u32,
    pub function: F,
}

impl<T> Sweep<T, (), 0> {
    pub fn with<F, const WIDTH: usize>(self, function: F) -> Sweep<T, F, WIDTH> {
        Sweep {
            lists: self.lists,
            tiling: self.tiling,
            first_tile: self.first_tile,
            chosen: self.chosen,
            summaries: self.summaries,
            found: self.found,
            ranking: self.ranking,
            fast: self.fast,
            function,
        }
    }
}

impl<T: Scalar, F: OfRow<T, WIDTH> + 'static, const WIDTH: usize> Kernel for Sweep<T, F, WIDTH> {
    fn shared_bytes(&self) -> u32 {
        let of_a_fast_cell = THREADS_IN_A_BLOCK * size_of::<Rows<T>>() as u32;
        kernel::SHARED_BYTES + Arrangement::SLOW_BYTES + self.fast * of_a_fast_cell
    }

    #[inline(always)]
    unsafe fn run(self) {
        let block = u64::from(block_idx_x());
        // SAFETY: the fields and the constants are as they say. Barriers separate the slow cells' stores
        // from their loads, all threads reach them, and one stores the summary.
        unsafe {
            let tile = self.tiling.tile(if self.chosen.is_none() {
                self.first_tile + block
            } else {
                self.chosen.skip(block).load()
            });
            let walk = Walk {
                sweep: &self,
                tile,
                start_in_group: self.tiling.start_in_group(tile),
                goal: Goal::loaded(),
                slow: loaded!(SLOW_CELLS),
                fast: loaded!(FAST_CELLS),
            };
            let groups_at_once = Arrangement::SLOW_BYTES / size_of::<T>() as u32 / walk.slow.max(1);
            let (chunk, across) = (
                Arrangement::rows_in_a_chunk::<T>(),
                Arrangement::warps_across::<T>(tile.length),
            );
            let reduction = walk.goal.reduction();
            let (mut held, mut top) = (reduction.start(), 0);
            while top < tile.groups {
                let bottom = tile.groups.min(top + groups_at_once);
                walk.stage_slow_cells(top, bottom);
                sync_threads();
                let share = ((bottom - top) * across).div_ceil(WARPS_IN_A_BLOCK);
                let mine = top + (warp_id() >> across.trailing_zeros()) * share;
                let mut left = (warp_id() & (across - 1)) * chunk;
                while left < tile.length && mine < bottom {
                    let my_left = left + lane_id() * Rows::<T>::LANES as u32;
                    walk.step_down(&mut held, my_left, top, mine..bottom.min(mine + share));
                    reduction.end_rows(&mut held);
                    left += across * chunk;
                }
                sync_threads();
                top = bottom;
            }
            if !walk.goal.collects {
                let mine = walk.goal.summary(&held, tile.first_row);
                let summary = partials::merge_block(&reduction, mine);
                if thread_idx_x() == 0 {
                    self.summaries.skip(block).store(summary);
                }
            }
        }
    }
}

const _: () = assert!(partials::shared_bytes::<Summarise>() <= kernel::SHARED_BYTES);

/// A thread's way through a tile. Its `unsafe` methods also need the fields to describe the launch.
struct Walk<'a, T, F, const WIDTH: usize> {
    sweep: &'a Sweep<T, F, WIDTH>,
    tile: Tile,
    /// As [`Tiling::start_in_group`].
    start_in_group: Option<u32>,
    goal: Goal,
    slow: u32,
    fast: u32,
}

impl<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize> Walk<'_, T, F, WIDTH> {
    const HALF: u32 = T::Widest::LANES as u32;

    #[inline(always)]
    fn slow_cells(&self, group: u32) -> Shared<T> {
        Shared::at(kernel::SHARED_BYTES).skip(group * self.slow)
    }

    /// This thread's own place for half of its rows' cells of a fast list.
    #[inline(always)]
    fn fast_cells(&self, half: u32) -> Shared<T> {
        Shared::at(kernel::SHARED_BYTES + Arrangement::SLOW_BYTES)
            .skip((half * THREADS_IN_A_BLOCK + thread_idx_x()) * Self::HALF)
    }

    /// # Safety
    /// The slow cells of the groups `top..bottom` fit their shared memory, and barriers separate this from their loads.
    #[inline(always)]
    unsafe fn stage_slow_cells(&self, top: u32, bottom: u32) {
        let mut cell = thread_idx_x();
        while cell < (bottom - top) * self.slow {
            let (group, number) = (top + cell / self.slow.max(1), cell % self.slow.max(1));
            let row = self.tile.first_row + u64::from(group * self.tile.length);
            // SAFETY: there is such a list, a digit is below its radix, and the cell is this thread's.
            unsafe {
                let list = self.sweep.lists.skip(number.into()).load();
                let value: T = list.values(&[list.place.digit(row)]);
                self.slow_cells(0).skip(cell).store(value);
            }
            cell += THREADS_IN_A_BLOCK;
        }
    }

    /// Fast cells pass through shared memory so that this loop need not be unrolled.
    ///
    /// # Safety
    /// The block has shared memory for `fast` lists.
    #[inline(always)]
    unsafe fn stage_fast_cells(&self, left: u32) {
        for half in 0..2 * self.fast {
            let first = left + half % 2 * Self::HALF;
            // SAFETY: there is such a list, a digit is below its radix, and the place is this thread's.
            unsafe {
                let list = self.sweep.lists.skip((self.slow + half / 2).into()).load();
                let mut digits = [0; 4];
                match self.start_in_group {
                    Some(start) => each_lane!(lane in T::Widest => {
                        digits[lane] = list.place.digit_in_short_period(start + first + lane as u32).into()
                    }),
                    None => each_lane!(lane in T::Widest => {
                        digits[lane] =
                            list.place.digit(self.tile.first_row.wrapping_add(u64::from(first) + lane as u64))
                    }),
                }
                self.fast_cells(half)
                    .store(list.values::<T::Widest>(&digits));
            }
        }
    }

    /// Takes this thread's rows from `left` on, of these groups.
    ///
    /// # Safety
    /// The slow cells from the group `top` to the last of `groups` were staged before a barrier. Every thread
    /// of the warp makes this call, with the same groups.
    #[inline(always)]
    unsafe fn step_down(
        &self,
        held: &mut Summaries<Together<T>>,
        left: u32,
        top: u32,
        groups: Range<u32>,
    ) {
        let (goal, function) = (self.goal, &self.sweep.function);
        let mut row = [Rows::<T>::zeroed(); WIDTH];
        // SAFETY: each list's cells were staged, by this thread or before a barrier.
        unsafe {
            self.stage_fast_cells(left);
            each_below!(const CELL < WIDTH => {
                let list = loaded!(CELL_LISTS[CELL]);
                let number = list.wrapping_sub(self.slow);
                if number < self.fast {
                    row[CELL] = Twice(self.fast_cells(2 * number).load(), self.fast_cells(2 * number + 1).load());
                }
            });
        }
        let in_group = Rows::<T>::counting(left);
        let is_row = in_group.less(Vector::splat(T::from_u32(self.tile.length)));
        let (mut group, bottom) = (groups.start, groups.end);
        while group < bottom {
            let run_end = bottom.min(group + BATCHES_IN_A_RUN);
            while group < run_end {
                let (mut row, slow_cells) = (row, self.slow_cells(group - top));
                each_below!(const CELL < WIDTH => {
                    let list = loaded!(CELL_LISTS[CELL]);
                    if list < self.slow {
                        // SAFETY: `list < self.slow`, and this group's slow cells were staged before a barrier.
                        row[CELL] = Vector::splat(unsafe { slow_cells.skip(list).load() });
                    }
                });
                let (mut fast, mut exact) = (Rows::<T>::zeroed(), Rows::<T>::zeroed());
                if goal.needs_fast_values() {
                    fast = function.value::<_, false>(&row);
                }
                if goal.needs_exact_values() {
                    exact = function.value::<_, true>(&row);
                }
                let passed = is_row & function.keeps(&row);
                let picks = goal.picks(&self.sweep.ranking, passed, exact);
                let above = group * self.tile.length;
                if !goal.collects {
                    let places = move || in_group + Vector::splat(T::from_u32(above));
                    goal.add(held, passed, picks, fast, places);
                } else if Rows::<T>::any(picks.0) {
                    // SAFETY: a sweep that collects has a place for it.
                    unsafe {
                        self.append(
                            picks,
                            self.tile.first_row.wrapping_add((above + left).into()),
                        )
                    };
                }
                group += 1;
            }
            goal.reduction().end_run(held);
            // SAFETY: the whole warp has the same groups.
            let least_in_warp = |value| unsafe { block::least_in_warp(value) };
            if goal.statistics.has_any(Statistics::LEAST) {
                held.least.share(least_in_warp);
            }
            if goal.statistics.has_any(Statistics::GREATEST) {
                held.greatest.share(least_in_warp);
            }
        }
    }

    /// # Safety
    /// The sweep collects, so [`Sweep::found`] is allocated.
    #[inline(always)]
    unsafe fn append(
        &self,
        (picked, values): (<Rows<T> as Vector>::Mask, Rows<T>),
        first_row: u64,
    ) {
        let Sweep { found, ranking, .. } = self.sweep;
        let picked = Rows::<T>::select(picked, Vector::constant(1.0), Vector::constant(0.0));
        let mut lanes = 0_u32;
        each_lane!(lane in Rows<T> => {
            let is_admitted = !self.goal.ranks
                || ranking.admits(values.lanes()[lane], first_row.wrapping_add(lane as u64));
            lanes |= u32::from(picked.lanes()[lane] != T::zeroed() && is_admitted) << lane;
        });
        if lanes == 0 {
            return;
        }
        // SAFETY: the counter gives each place to one thread, and only places within the room are written.
        unsafe {
            let mut place = found.count.fetch_add(lanes.count_ones().into());
            each_lane!(lane in Rows<T> => {
                if lanes >> lane & 1 != 0 && place < found.room {
                    found.rows.skip(place).store(first_row + lane as u64 - found.origin);
                    found.values.skip(place).store(values.lanes()[lane]);
                    place += 1;
                }
            });
        }
    }
}

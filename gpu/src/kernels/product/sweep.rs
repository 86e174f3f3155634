//! Sweeps a function over a tile of a product's rows a block, without storing them.
//!
//! ```text
//!              chunk            chunk
//!           +----------------+----------   A chunk is 32 bytes of rows for each thread. It works out
//!  group 0  | t0 t1 ... t127 | t0 t1 ...   their fast cells once, keeps those in registers, and steps
//!  group 1  | t0 t1 ... t127 | t0 t1 ...   down the groups, whose slow cells are in shared memory.
//! ```
//!
//! The driver moves what depends only on fast cells out of that loop, and computes what depends only on
//! slow cells once for a thread's rows. So the function's own arithmetic limits the speed.
//!
//! Each thread keeps its own summary, and thread 0 stores the block's. Or else threads append the rows
//! that they keep to one list, in no order.

use bytemuck::Zeroable;

use crate::arch::constant::load_time_constant;
use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::function::OfRow;
use crate::kernels::Kernel;
use crate::product::{Goal, List, Ranking, Tile, Tiling};
use crate::reduction::Summary;
use crate::running::{BATCHES_IN_A_RUN, Running};
use crate::vector::{Scalar, Twice, Vector};
use crate::{block, each_below, each_lane};

/// A value for each of a thread's rows in a group.
type Rows<T> = Twice<<T as Scalar>::Widest>;

/// Which cells are fast and which slow, and where each lies among the [`Sweep::lists`].
pub struct Arrangement;

impl Arrangement {
    /// Each takes 4 KiB of shared memory. With two values each, they fill a chunk.
    pub const MOST_FAST: usize = 10;
    /// The shared memory for the slow cells of the groups that are swept between two barriers.
    const SLOW_BYTES: u32 = 6 << 10;
    /// The slot of the first cell's number among the lists. The goal and the two counts come before.
    const CELL_SLOTS: usize = 5;

    pub const fn rows_in_a_chunk<T: Scalar>() -> u32 {
        THREADS_IN_A_BLOCK * Rows::<T>::LANES as u32
    }

    /// The load-time constants. `lists` has the number of the list of each cell that the function is
    /// given; a cell with a number past the last list is zero.
    pub fn constants(
        goal: Goal,
        (slow, fast): (u32, u32),
        lists: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = u32> {
        let lists = lists.chain(core::iter::repeat(u32::MAX)).take(64);
        goal.constants()
            .into_iter()
            .chain([slow, fast])
            .chain(lists)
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
        block::SHARED_BYTES + Arrangement::SLOW_BYTES + self.fast * of_a_fast_cell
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
                goal: Goal::from_constants([
                    load_time_constant::<0>(),
                    load_time_constant::<1>(),
                    load_time_constant::<2>(),
                ]),
                slow: load_time_constant::<3>(),
                fast: load_time_constant::<4>(),
            };
            let groups_at_once = Arrangement::SLOW_BYTES / size_of::<T>() as u32 / walk.slow.max(1);
            let (mut running, mut top) = (Running::default(), 0);
            while top < tile.groups {
                let bottom = tile.groups.min(top + groups_at_once);
                walk.stage_slow_cells(top, bottom);
                sync_threads();
                let mut left = thread_idx_x() * Rows::<T>::LANES as u32;
                while left < tile.length {
                    walk.step_down(&mut running, left, top, bottom);
                    running.end_rows();
                    left += Arrangement::rows_in_a_chunk::<T>();
                }
                sync_threads();
                top = bottom;
            }
            if !walk.goal.collects {
                let mine = running.summary(|place| (tile.first_row + u64::from(place), 0));
                let summary = mine.reduce_block(walk.goal.statistics);
                if thread_idx_x() == 0 {
                    self.summaries.skip(block).store(summary);
                }
            }
        }
    }
}

/// A thread's way through a tile. Its methods are safe if the fields describe the launch.
struct Walk<'a, T, F, const WIDTH: usize> {
    sweep: &'a Sweep<T, F, WIDTH>,
    tile: Tile,
    goal: Goal,
    slow: u32,
    fast: u32,
}

impl<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize> Walk<'_, T, F, WIDTH> {
    const HALF: u32 = T::Widest::LANES as u32;

    #[inline(always)]
    fn slow_cells(&self, group: u32) -> Shared<T> {
        Shared::at(block::SHARED_BYTES).skip(group * self.slow)
    }

    /// This thread's own place for half of its rows' cells of a fast list.
    #[inline(always)]
    fn fast_cells(&self, half: u32) -> Shared<T> {
        Shared::at(block::SHARED_BYTES + Arrangement::SLOW_BYTES)
            .skip((half * THREADS_IN_A_BLOCK + thread_idx_x()) * Self::HALF)
    }

    #[inline(always)]
    unsafe fn stage_slow_cells(&self, top: u32, bottom: u32) {
        let mut cell = thread_idx_x();
        while cell < (bottom - top) * self.slow {
            let (group, number) = (top + cell / self.slow.max(1), cell % self.slow.max(1));
            let row = self.tile.first_row + u64::from(group * self.tile.length);
            // SAFETY: there is such a list, a digit is below its radix, and the cell is this thread's.
            unsafe {
                let list = self.sweep.lists.skip(number.into()).load();
                let value: T = list.value(list.place.digit(row));
                self.slow_cells(0).skip(cell).store(value);
            }
            cell += THREADS_IN_A_BLOCK;
        }
    }

    /// They pass through shared memory so that this loop need not be unrolled.
    #[inline(always)]
    unsafe fn stage_fast_cells(&self, left: u32) {
        let first_row = self.tile.first_row + u64::from(left);
        // A whole group's digits follow from a row's place in it, which is a small number.
        let is_short = self.sweep.tiling.rows_in_a_group == u64::from(self.tile.length);
        for half in 0..2 * self.fast {
            // SAFETY: there is such a list, a digit is below its radix, and the place is this thread's.
            unsafe {
                let list = self.sweep.lists.skip((self.slow + half / 2).into()).load();
                let mut cells = T::Widest::zeroed();
                each_lane!(lane in T::Widest => {
                    let ahead = half % 2 * Self::HALF + lane as u32;
                    cells.lanes_mut()[lane] = list.value(if is_short {
                        list.place.digit_in_short_period(left + ahead).into()
                    } else {
                        list.place.digit(first_row.wrapping_add(ahead.into()))
                    });
                });
                self.fast_cells(half).store(cells);
            }
        }
    }

    /// Takes this thread's rows from `left` on, of each group from `top` up to `bottom`.
    #[inline(always)]
    unsafe fn step_down(&self, running: &mut Running<T>, left: u32, top: u32, bottom: u32) {
        let (goal, function) = (self.goal, &self.sweep.function);
        let mut row = [Rows::<T>::zeroed(); WIDTH];
        // SAFETY: each list's cells were staged, by this thread or before a barrier.
        unsafe {
            self.stage_fast_cells(left);
            each_below!(const CELL < WIDTH => {
                let list = load_time_constant::<{ Arrangement::CELL_SLOTS + CELL }>();
                let number = list.wrapping_sub(self.slow);
                if number < self.fast {
                    row[CELL] = Twice(self.fast_cells(2 * number).load(), self.fast_cells(2 * number + 1).load());
                }
            });
        }
        let in_group = Rows::<T>::counting(left);
        let is_row = in_group.less(Vector::splat(T::from_u32(self.tile.length)));
        let mut group = top;
        while group < bottom {
            let run_end = bottom.min(group + BATCHES_IN_A_RUN);
            while group < run_end {
                let (mut row, slow_cells) = (row, self.slow_cells(group - top));
                each_below!(const CELL < WIDTH => {
                    let list = load_time_constant::<{ Arrangement::CELL_SLOTS + CELL }>();
                    if list < self.slow {
                        // SAFETY: as above.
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
                    goal.add(running, passed, picks, fast, places);
                } else if Rows::<T>::any(picks.0) {
                    // SAFETY: a sweep that collects has a place for it.
                    unsafe { self.append(picks, self.tile.first_row + u64::from(above + left)) };
                }
                group += 1;
            }
            running.end_run(goal.statistics);
        }
    }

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

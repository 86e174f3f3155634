//! Sweeps a function over a tile of a product's rows a block, without storing them. [`grid`] and [`chosen`] each
//! have their way through a tile, in *chunks* of 32 bytes of rows for each thread of a warp.
//!
//! Both keep a chunk's fast cells in registers while they step down groups. The driver moves what depends only on
//! fast cells out of that loop, and computes what depends only on slow cells once for a thread's rows. So the
//! function's own arithmetic limits the speed.
//!
//! Each thread keeps its own summary, and thread 0 stores the block's. Or else threads append the rows
//! that they keep to one list, in no order.

mod chosen;
mod grid;

pub use chosen::{Chosen, Tails};
pub use grid::Grid;

use bytemuck::Zeroable;

use crate::arch::constant::{self, Setting, loaded};
use crate::arch::global::Global;
use crate::arch::kernel;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::arch::warp::WARP_SIZE;
use crate::jobs::product::{Goal, Ranking, Tile, Tiling};
use crate::math::vector::{Scalar, Twice, Vector};
use crate::ops::function::OfRow;
use crate::ops::reduce::{Reduce, Statistics, Summaries, Summarise, Summary, Together};
use crate::schedule::partials;
use crate::{block, each_below, each_lane};

/// A value for each of a thread's rows in a group.
type Rows<T> = Twice<<T as Scalar>::Widest>;
type Held<T> = Summaries<Together<T>>;

/// The rows that a sweep is over.
pub trait Space: Copy + 'static {
    /// Whether later tiles take longer. Those then start first, so that a launch does not end by waiting for a few.
    const SLOWS_DOWN: bool;

    /// Gives each row of the walk's tile to [`Walk::take`] once, in some thread.
    ///
    /// # Safety
    /// Every thread of the block makes this call, and the walk describes the launch.
    unsafe fn sweep<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize>(
        walk: &Walk<T, F, WIDTH, Self>,
        held: &mut Held<T>,
    );
}

/// Which cells are fast and which slow, and where each lies among those of a [`Space`].
pub struct Arrangement;

impl Arrangement {
    /// Each takes 4 KiB of shared memory. With two values each, they fill every warp.
    pub const MOST_FAST: usize = 10;
    /// The shared memory for the slow cells of the groups that are swept at once.
    const SLOW_BYTES: u32 = 6 << 10;

    #[inline(always)]
    pub fn rows_in_a_chunk<T: Scalar>() -> u32 {
        WARP_SIZE * Rows::<T>::LANES as u32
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
pub struct Sweep<T, F, const WIDTH: usize, S> {
    pub space: S,
    pub tiling: Tiling,
    pub first_tile: u64,
    pub chosen: Global<u64>,
    /// Room for a summary a block, unless it collects.
    pub summaries: Global<Summary>,
    pub found: Found<T>,
    pub ranking: Ranking<T>,
    /// The fast cells that pass through shared memory.
    pub staged: u32,
    /// Of the launch.
    pub blocks: u32,
    pub function: F,
}

impl<T> Sweep<T, (), 0, ()> {
    pub fn with<F, const WIDTH: usize, S>(
        self,
        function: F,
        space: S,
        blocks: u32,
    ) -> Sweep<T, F, WIDTH, S> {
        Sweep {
            space,
            tiling: self.tiling,
            first_tile: self.first_tile,
            chosen: self.chosen,
            summaries: self.summaries,
            found: self.found,
            ranking: self.ranking,
            staged: self.staged,
            blocks,
            function,
        }
    }
}

impl<T: Scalar, F: OfRow<T, WIDTH> + 'static, const WIDTH: usize, S: Space> Kernel
    for Sweep<T, F, WIDTH, S>
{
    fn shared_bytes(&self) -> u32 {
        let of_a_fast_cell = THREADS_IN_A_BLOCK * size_of::<Rows<T>>() as u32;
        kernel::SHARED_BYTES + Arrangement::SLOW_BYTES + self.staged * of_a_fast_cell
    }

    #[inline(always)]
    unsafe fn run(self) {
        let block = u64::from(match S::SLOWS_DOWN {
            true => self.blocks - 1 - block_idx_x(),
            false => block_idx_x(),
        });
        // SAFETY: the fields and the constants are as they say. All threads sweep and merge, and one stores
        // the summary.
        unsafe {
            let tile = self.tiling.tile(if self.chosen.is_none() {
                self.first_tile + block
            } else {
                self.chosen.skip(block).load()
            });
            let walk = Walk {
                sweep: &self,
                tile,
                goal: Goal::loaded(),
                slow: loaded!(SLOW_CELLS),
                fast: loaded!(FAST_CELLS),
            };
            let reduction = walk.goal.reduction();
            let mut held = reduction.start();
            S::sweep(&walk, &mut held);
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
pub struct Walk<'a, T, F, const WIDTH: usize, S> {
    sweep: &'a Sweep<T, F, WIDTH, S>,
    tile: Tile,
    goal: Goal,
    slow: u32,
    fast: u32,
}

impl<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize, S> Walk<'_, T, F, WIDTH, S> {
    const HALF: u32 = T::Widest::LANES as u32;

    #[inline(always)]
    fn slow_cells(&self, group: u32) -> Shared<T> {
        Shared::at(kernel::SHARED_BYTES).skip(group * self.slow)
    }

    /// This thread's own place for half of its rows' cells of a fast list. They pass through shared memory so that
    /// the loop which finds them need not be unrolled.
    #[inline(always)]
    fn fast_cells(&self, half: u32) -> Shared<T> {
        Shared::at(kernel::SHARED_BYTES + Arrangement::SLOW_BYTES)
            .skip((half * THREADS_IN_A_BLOCK + thread_idx_x()) * Self::HALF)
    }

    /// # Safety
    /// This thread has staged the fast cell with this number.
    #[inline(always)]
    unsafe fn staged(&self, number: u32) -> Rows<T> {
        let [first, second] = [self.fast_cells(2 * number), self.fast_cells(2 * number + 1)];
        // SAFETY: the caller guarantees that both halves are written.
        unsafe { Twice(first.load(), second.load()) }
    }

    /// This thread's rows, but for their slow cells. `load` gives a fast cell by its number.
    #[inline(always)]
    fn with_fast_cells(&self, load: impl Fn(u32) -> Rows<T>) -> [Rows<T>; WIDTH] {
        let mut row = [Rows::<T>::zeroed(); WIDTH];
        each_below!(const CELL < WIDTH => {
            let number = loaded!(CELL_LISTS[CELL]).wrapping_sub(self.slow);
            if number < self.fast {
                row[CELL] = load(number);
            }
        });
        row
    }

    /// Evaluates a batch of consecutive rows. The `first` is counted from the tile's and may have wrapped, and
    /// `places` gives each lane's in the tile.
    ///
    /// # Safety
    /// The slow cells were staged, and the thread has waited for them.
    #[inline(always)]
    unsafe fn take(
        &self,
        held: &mut Held<T>,
        (mut row, slow_cells): ([Rows<T>; WIDTH], Shared<T>),
        is_row: <Rows<T> as Vector>::Mask,
        first: u64,
        places: impl Fn() -> Rows<T> + Copy,
    ) {
        let (goal, function) = (self.goal, &self.sweep.function);
        each_below!(const CELL < WIDTH => {
            let list = loaded!(CELL_LISTS[CELL]);
            if list < self.slow {
                // SAFETY: `list < self.slow`, and the caller guarantees that so many are staged.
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
        if !goal.collects {
            goal.add(held, passed, picks, fast, places);
        } else if Rows::<T>::any(picks.0) {
            // SAFETY: a sweep that collects has a place for it.
            unsafe { self.append(picks, self.tile.first_row.wrapping_add(first)) };
        }
    }

    /// Follows at most [`BATCHES_IN_A_RUN`](crate::ops::reduce::BATCHES_IN_A_RUN) batches.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn end_run(&self, held: &mut Held<T>) {
        self.goal.reduction().end_run(held);
        // SAFETY: the whole warp is here, which the caller guarantees.
        let least_in_warp = |value| unsafe { block::least_in_warp(value) };
        if self.goal.statistics.has_any(Statistics::LEAST) {
            held.least.share(least_in_warp);
        }
        if self.goal.statistics.has_any(Statistics::GREATEST) {
            held.greatest.share(least_in_warp);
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
                    found.rows.skip(place).store(first_row.wrapping_add(lane as u64) - found.origin);
                    found.values.skip(place).store(values.lanes()[lane]);
                    place += 1;
                }
            });
        }
    }
}

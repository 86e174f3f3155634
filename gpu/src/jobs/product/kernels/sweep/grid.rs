//! The way through a tile of a Cartesian product.
//!
//! ```text
//!              chunk          chunk
//!           +--------------+--------------+---   A warp works out a chunk's fast cells once, keeps those in
//!  group 0  | warp 0       | warp 1       | ...  registers, and steps down the groups, whose slow cells are in
//!  group 1  | warp 0       | warp 1       | ...  shared memory. Short groups are shared out among the warps.
//! ```

use core::ops::Range;

use super::{Arrangement, Held, Rows, Space, Walk};
use crate::arch::global::Global;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, thread_idx_x};
use crate::arch::warp::{lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::each_lane;
use crate::jobs::product::List;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfRow;
use crate::ops::reduce::{BATCHES_IN_A_RUN, Reduce};

/// The rows of a Cartesian product.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grid {
    /// The slow cells' lists, and then the fast cells'.
    pub lists: Global<List>,
}

impl Grid {
    /// The lanes that a group of so many rows takes up.
    pub fn padded<T: Scalar>(rows: u64) -> u64 {
        let across = Self::warps_across::<T>(rows.min(u32::MAX.into()) as u32);
        rows.next_multiple_of((across * Arrangement::rows_in_a_chunk::<T>()).into())
    }

    #[inline(always)]
    fn warps_across<T: Scalar>(rows: u32) -> u32 {
        let chunks = rows.div_ceil(Arrangement::rows_in_a_chunk::<T>());
        chunks.min(WARPS_IN_A_BLOCK).next_power_of_two()
    }
}

impl Space for Grid {
    const SLOWS_DOWN: bool = false;

    #[inline(always)]
    unsafe fn sweep<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize>(
        walk: &Walk<T, F, WIDTH, Self>,
        held: &mut Held<T>,
    ) {
        let (tile, start_in_group) = (walk.tile, walk.sweep.tiling.start_in_group(walk.tile));
        let groups_at_once = Arrangement::SLOW_BYTES / size_of::<T>() as u32 / walk.slow.max(1);
        let (chunk, across) = (
            Arrangement::rows_in_a_chunk::<T>(),
            Self::warps_across::<T>(tile.length),
        );
        let mut top = 0;
        // SAFETY: barriers separate the slow cells' stores from their loads, and all threads reach them.
        unsafe {
            while top < tile.groups {
                let bottom = tile.groups.min(top + groups_at_once);
                walk.stage_slow_cells(top, bottom);
                sync_threads();
                let share = ((bottom - top) * across).div_ceil(WARPS_IN_A_BLOCK);
                let mine = top + (warp_id() >> across.trailing_zeros()) * share;
                let mut left = (warp_id() & (across - 1)) * chunk;
                while left < tile.length && mine < bottom {
                    let my_left = left + lane_id() * Rows::<T>::LANES as u32;
                    walk.stage_fast_cells(my_left, start_in_group);
                    walk.step_down(held, my_left, top, mine..bottom.min(mine + share));
                    walk.goal.reduction().end_rows(held);
                    left += across * chunk;
                }
                sync_threads();
                top = bottom;
            }
        }
    }
}

impl<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize> Walk<'_, T, F, WIDTH, Grid> {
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
                let list = self.sweep.space.lists.skip(number.into()).load();
                let value: T = list.values(&[list.place.digit(row)]);
                self.slow_cells(0).skip(cell).store(value);
            }
            cell += THREADS_IN_A_BLOCK;
        }
    }

    /// `start_in_group` is as [`Tiling::start_in_group`](crate::jobs::product::Tiling::start_in_group).
    ///
    /// # Safety
    /// The block has shared memory for `fast` lists.
    #[inline(always)]
    unsafe fn stage_fast_cells(&self, left: u32, start_in_group: Option<u32>) {
        for half in 0..2 * self.fast {
            let first = left + half % 2 * Self::HALF;
            // SAFETY: there is such a list, a digit is below its radix, and the place is this thread's.
            unsafe {
                let list = (self.sweep.space.lists.skip((self.slow + half / 2).into())).load();
                let mut digits = [0; 4];
                match start_in_group {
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
    /// This thread has staged those rows' fast cells, and the slow cells from the group `top` to the last of `groups`
    /// were staged before a barrier. Every thread of the warp makes this call, with the same groups.
    #[inline(always)]
    unsafe fn step_down(&self, held: &mut Held<T>, left: u32, top: u32, groups: Range<u32>) {
        let in_group = Rows::<T>::counting(left);
        let is_row = in_group.less(Vector::splat(T::from_u32(self.tile.length)));
        let (mut group, bottom) = (groups.start, groups.end);
        // SAFETY: the caller guarantees the cells, and that the whole warp has the same groups.
        unsafe {
            let row = self.with_fast_cells(
                #[inline(always)]
                |number| self.staged(number),
            );
            while group < bottom {
                let run_end = bottom.min(group + BATCHES_IN_A_RUN);
                while group < run_end {
                    let above = group * self.tile.length;
                    let places = move || in_group + Vector::splat(T::from_u32(above));
                    let cells = (row, self.slow_cells(group - top));
                    self.take(held, cells, is_row, (above + left).into(), places);
                    group += 1;
                }
                self.end_run(held);
            }
        }
    }
}

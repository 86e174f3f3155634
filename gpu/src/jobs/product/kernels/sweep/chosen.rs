//! The way through a tile of combinations or permutations. [`Groups`](crate::jobs::product::Groups) explains the terms.
//!
//! ```text
//!              chunk 2        chunk 1        chunk 0
//!           +--------------+--------------+--------------+   Groups line up at their ends, where they have the
//!  group 0       [ warp 2  | warp 1       | warp 0       |   same tails. So a warp again looks up a chunk's fast
//!  group 1                         [      | warp 0       |   cells once, and steps down the groups that reach it.
//!  group 2                                       [       |   A permutation's differ from group to group.
//! ```
//!
//! Each warp finds the groups for itself, which spares the barriers at which ragged groups would make it wait.

use super::{Arrangement, Held, Rows, Space, Walk};
use crate::arch::constant::loaded;
use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx, sync_warp, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::each_lane;
use crate::jobs::product::List;
use crate::jobs::product::kernels::heads::{Heads, Part};
use crate::math::index::Taken;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfRow;
use crate::ops::reduce::{BATCHES_IN_A_RUN, Reduce};
use bytemuck::Zeroable;

/// The rows of some choices. Each of their tiles has one group, in the sense of a
/// [`Tiling`](crate::jobs::product::Tiling). The cells in a head are slow, and those in a tail are fast.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Chosen {
    pub heads: Heads,
    /// Its place is not read.
    pub list: List,
    /// The column of each slow cell, in ascending order, and then that in the tail of each fast one.
    pub columns: Global<u32>,
    /// The tails' digits, column by column, each after enough zeros to make [whole chunks](Chosen::pitch). It is
    /// [`Global::NONE`] if a tail has one digit, which is then its own number.
    pub tails: Global<u32>,
}

impl Chosen {
    /// The digits of each column of so many tails.
    #[inline(always)]
    pub fn pitch<T: Scalar>(tails: u64) -> u64 {
        tails.next_multiple_of(Arrangement::rows_in_a_chunk::<T>().into())
    }
}

impl Space for Chosen {
    #[inline(always)]
    unsafe fn sweep<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize>(
        walk: &Walk<T, F, WIDTH, Self>,
        held: &mut Held<T>,
    ) {
        let (space, tile) = (&walk.sweep.space, walk.tile);
        let rows = tile.first_row..tile.first_row + u64::from(tile.length);
        let room = Arrangement::SLOW_BYTES / WARPS_IN_A_BLOCK;
        let at_once = Heads::at_once(room, walk.slow * size_of::<T>() as u32);
        let top = warp_id() * at_once;
        // SAFETY: the fields are as they say. The whole warp takes each branch that has a shuffle, and it waits
        // between its stores of its own slow cells and its loads.
        unsafe {
            let mut first = (space.heads.groups).of_row(rows.start, space.heads.binomials);
            let mut turn = warp_id();
            loop {
                let mut cell = 0;
                let part = space.heads.find(
                    (first, at_once),
                    &rows,
                    #[inline(always)]
                    |column, digit| {
                        while cell < walk.slow
                            && space.columns.skip(cell.into()).load_cached() == column as u32
                        {
                            let value: T = space.list.values(&[digit]);
                            walk.slow_cells(top + lane_id()).skip(cell).store(value);
                            cell += 1;
                        }
                    },
                );
                let (count, are_last) = part.count(tile.length);
                sync_warp();
                walk.take_chunks(held, &part, (top, count), turn);
                if are_last {
                    break;
                }
                sync_warp();
                // Every group reaches chunk 0, so the warps take turns at that.
                (first, turn) = (first + u64::from(count), turn + 1);
            }
        }
    }
}

impl<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize> Walk<'_, T, F, WIDTH, Chosen> {
    /// Takes the warp's share of the chunks of the lanes' `count` groups: every fourth, from its `turn` on.
    ///
    /// # Safety
    /// The groups' slow cells were staged from the group `top` on, before the warp waited. All its threads make this call.
    #[inline(always)]
    unsafe fn take_chunks(
        &self,
        held: &mut Held<T>,
        part: &Part,
        (top, count): (u32, u32),
        turn: u32,
    ) {
        let (length, lanes) = (Arrangement::rows_in_a_chunk::<T>(), Rows::<T>::LANES as u32);
        let nearest = (part.after / u64::from(length)) as u32;
        let beyond = match part.length {
            0 => 0,
            rows => (part.after + u64::from(rows)).div_ceil(length.into()) as u32,
        };
        // Places in the tile wrap. That of a row in one of the group's chunks is right nonetheless.
        let end = (part.start.wrapping_add(part.length)).wrapping_add(part.after as u32);
        // SAFETY: the caller guarantees the slow cells and the whole warp, which has one chunk and one `wanted`.
        unsafe {
            let (mut chunk, nearest_of_last) =
                (turn % WARPS_IN_A_BLOCK, shuffle_idx(nearest, count - 1));
            loop {
                let mut wanted = ballot(nearest <= chunk && chunk < beyond);
                if wanted == 0 {
                    // A tile can end far from the end of its last group.
                    if chunk >= nearest_of_last {
                        break;
                    }
                    chunk += (nearest_of_last - chunk).next_multiple_of(WARPS_IN_A_BLOCK);
                    continue;
                }
                let back = u64::from(chunk + 1) * u64::from(length) - u64::from(lane_id() * lanes);
                while wanted != 0 {
                    let (mut run, mut taken) = (BATCHES_IN_A_RUN, Taken::default());
                    let mut share = wanted;
                    if loaded!(PERMUTES) != 0 {
                        taken = part.taken(wanted.trailing_zeros());
                        share = wanted & wanted.wrapping_neg();
                    }
                    wanted ^= share;
                    self.stage_fast_cells(back, taken);
                    let row = self.with_fast_cells();
                    while share != 0 {
                        let lane = share.trailing_zeros();
                        let first = shuffle_idx(end, lane).wrapping_sub(back as u32) as i32;
                        let is_row = self.are_rows(first, shuffle_idx(part.start, lane));
                        let places = move || {
                            let mut places = Rows::<T>::zeroed();
                            each_lane!(lane in Rows<T> => {
                                places.lanes_mut()[lane] = T::from_u32((first + lane as i32).max(0) as u32)
                            });
                            places
                        };
                        let cells = (row, self.slow_cells(top + lane));
                        self.take(held, cells, is_row, first as u64, places);
                        (share, run) = (share & (share - 1), run - 1);
                        if run == 0 || share == 0 {
                            self.end_run(held);
                            run = BATCHES_IN_A_RUN;
                        }
                    }
                }
                self.goal.reduction().end_rows(held);
                chunk += WARPS_IN_A_BLOCK;
            }
        }
    }

    /// Which of this thread's lanes lie in the tile from `start` on, if the first is at this place.
    #[inline(always)]
    fn are_rows(&self, first: i32, start: u32) -> <Rows<T> as Vector>::Mask {
        let lanes_before = |place: u32| (1_u32 << (place as i32 - first).clamp(0, 8)) - 1;
        let bits = lanes_before(self.tile.length) & !lanes_before(start);
        let mut flags = Rows::<T>::zeroed();
        each_lane!(lane in Rows<T> => {
            flags.lanes_mut()[lane] = T::from_f64(if bits >> lane & 1 != 0 { 1.0 } else { 0.0 })
        });
        flags.equals(Vector::constant(1.0))
    }

    /// For this thread's tails, the first of which lies so far `back` from the end of them all.
    ///
    /// # Safety
    /// The tails are those of a chunk that some group reaches, and every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn stage_fast_cells(&self, back: u64, taken: Taken) {
        let (space, groups) = (&self.sweep.space, &self.sweep.space.heads.groups);
        let pitch = Chosen::pitch::<T>(groups.longest());
        let permutes = loaded!(PERMUTES) != 0;
        // Lane `p` has the value at the place `p` among those that are left.
        let fits_a_warp = permutes && groups.places() <= WARP_SIZE.into();
        let mine = taken.digit(lane_id().into()) as u32;
        for cell in 0..self.fast {
            let mut digits = [0; 8];
            // SAFETY: each column of the tails has whole chunks of places, whose digits are in the list. The
            // shared memory is this thread's.
            unsafe {
                if space.tails.is_none() {
                    each_lane!(lane in Rows<T> => {
                        digits[lane] = (groups.longest() + lane as u64).saturating_sub(back)
                    });
                } else {
                    let column = space.columns.skip((self.slow + cell).into()).load_cached();
                    let first = space.tails.skip((u64::from(column) + 1) * pitch - back);
                    let mut places = [first.load_vector::<[u32; 4]>(); 2];
                    if Rows::<T>::LANES > 4 {
                        places[1] = first.skip(4).load_vector();
                    }
                    each_lane!(lane in Rows<T> => { digits[lane] = places[lane / 4][lane % 4].into() });
                }
                if fits_a_warp {
                    each_lane!(lane in Rows<T> => { digits[lane] = shuffle_idx(mine, digits[lane] as u32).into() });
                } else if permutes {
                    taken.each_place(
                        #[inline(always)]
                        |place| each_lane!(lane in Rows<T> => { digits[lane] += u64::from(digits[lane] >= place) }),
                    );
                } else {
                    each_lane!(lane in Rows<T> => { digits[lane] += groups.first_place() });
                }
                let values: Rows<T> = space.list.values(&digits);
                self.fast_cells(2 * cell).store(values.0);
                self.fast_cells(2 * cell + 1).store(values.1);
            }
        }
    }
}

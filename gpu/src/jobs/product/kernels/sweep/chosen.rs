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

use bytemuck::Zeroable;

use super::{Arrangement, Held, Rows, Space, Walk};
use crate::arch::constant::{self, Setting, loaded};
use crate::arch::global::Global;
use crate::arch::kernel;
use crate::arch::shared::Shared;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx, sync_warp, warp_id};
use crate::block::{WARPS_IN_A_BLOCK, shuffled};
use crate::each_lane;
use crate::jobs::product::kernels::heads::{Heads, Part};
use crate::jobs::product::{Groups, List};
use crate::math::index::Taken;
use crate::math::vector::{Scalar, Twice, Vector};
use crate::ops::function::OfRow;
use crate::ops::reduce::{BATCHES_IN_A_RUN, Reduce};

/// The rows of some choices. Each of their tiles has one group, in the sense of a
/// [`Tiling`](crate::jobs::product::Tiling). The cells of a head that are read are slow, and all those of a tail are fast.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Chosen {
    pub heads: Heads,
    /// Its place is not read.
    pub list: List,
    /// The column of each slow cell, in ascending order.
    pub columns: Global<u32>,
    /// Any table of the [`Tails`], column by column, each after enough zeros to make [whole chunks](Chosen::pitch).
    pub tails: Global<u8>,
}

/// Where fast cells come from.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Tails {
    /// A tail has one digit, which is its own number.
    Counted,
    /// A table of the values themselves, for combinations.
    Values,
    /// A table of places, as `u32`, for permutations.
    Places,
    /// The same, where a warp has a lane for each place.
    FewPlaces,
}

impl Tails {
    pub fn of(groups: &Groups) -> Self {
        match (groups.tail_width(), groups.permutes()) {
            (1, _) => Self::Counted,
            (_, false) => Self::Values,
            _ if groups.places() <= WARP_SIZE.into() => Self::FewPlaces,
            _ => Self::Places,
        }
    }

    pub fn constants(self, permutes: bool) -> [Setting; 2] {
        [
            constant::TAILS.set(self as u32),
            constant::PERMUTES.set(permutes),
        ]
    }

    #[inline(always)]
    fn is_loaded(self) -> bool {
        loaded!(TAILS) == self as u32
    }
}

/// Beside its slow cells, a group has the distance from its end to its first row in the tile, and the place of
/// that end in the tile. Both may have wrapped, and are right nonetheless for the group's own chunks.
const BYTES_OF_BOUNDS: u32 = 8 * WARP_SIZE * WARPS_IN_A_BLOCK;

#[inline(always)]
fn bounds(lane: u32) -> Shared<u32> {
    Shared::at(kernel::SHARED_BYTES + Arrangement::SLOW_BYTES - BYTES_OF_BOUNDS)
        .skip(2 * (warp_id() * WARP_SIZE + lane))
}

impl Chosen {
    /// The cells of each column of so many tails.
    #[inline(always)]
    pub fn pitch<T: Scalar>(tails: u64) -> u64 {
        tails.next_multiple_of(Arrangement::rows_in_a_chunk::<T>().into())
    }
}

impl Space for Chosen {
    /// The last groups of combinations are short.
    const SLOWS_DOWN: bool = true;

    #[inline(always)]
    unsafe fn sweep<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize>(
        walk: &Walk<T, F, WIDTH, Self>,
        held: &mut Held<T>,
    ) {
        let (space, tile) = (&walk.sweep.space, walk.tile);
        let rows = tile.first_row..tile.first_row + u64::from(tile.length);
        let room = (Arrangement::SLOW_BYTES - BYTES_OF_BOUNDS) / WARPS_IN_A_BLOCK;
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
                let reach = part.length.wrapping_add(part.after as u32);
                bounds(lane_id()).store(reach);
                bounds(lane_id())
                    .skip(1)
                    .store(reach.wrapping_add(part.start));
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
    /// The groups' bounds and slow cells were staged from the group `top` on, before the warp waited. All its threads make this call.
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
                    // Groups go together unless each has its own tails, or the tile ends within the last one's chunk.
                    let last = wanted.ilog2();
                    let is_cut = last == count - 1 && chunk == nearest_of_last;
                    let permutes = loaded!(PERMUTES) != 0;
                    let share = if permutes || is_cut {
                        1 << last
                    } else {
                        wanted
                    };
                    wanted ^= share;
                    if !Tails::Values.is_loaded() {
                        self.stage_fast_cells(
                            back,
                            if permutes {
                                part.taken(last)
                            } else {
                                Taken::default()
                            },
                        );
                    }
                    self.step_down(held, back, top, share);
                }
                self.goal.reduction().end_rows(held);
                chunk += WARPS_IN_A_BLOCK;
            }
        }
    }

    /// Takes this thread's rows, the first of which lies so far `back` from its group's end, of the lanes' groups
    /// that have a bit in `share`. If the tile ends within those rows of one, it is the only one.
    ///
    /// # Safety
    /// As for [`Walk::take_chunks`], with one `share` for the warp. Any fast cells that need it are staged.
    #[inline(always)]
    unsafe fn step_down(&self, held: &mut Held<T>, back: u64, top: u32, mut share: u32) {
        // SAFETY: the caller guarantees the bounds, the cells and the whole warp. A table has the chunk's tails.
        unsafe {
            let place_of =
                |bound: Shared<u32>| bound.load::<u32>().wrapping_sub(back as u32) as i32;
            let row = self.with_fast_cells(
                #[inline(always)]
                |number| match Tails::Values.is_loaded() {
                    true => {
                        let first = self.in_table::<T>(number, back);
                        Twice(
                            first.load_vector(),
                            first.skip(Self::HALF.into()).load_vector(),
                        )
                    }
                    false => self.staged(number),
                },
            );
            // A lane has a row if its thread's first lane is at least so far past the group's first row.
            let mut least = Rows::<T>::zeroed();
            let in_tile = self.tile.length as i32 - place_of(bounds(share.ilog2()).skip(1));
            each_lane!(lane in Rows<T> => {
                let is_in_tile = (lane as i32) < in_tile;
                least.lanes_mut()[lane] = T::from_f64(if is_in_tile { -(lane as f64) } else { f64::INFINITY });
            });
            while share != 0 {
                let mut run = BATCHES_IN_A_RUN;
                while (share != 0) & (run != 0) {
                    let lane = (share | 1).ilog2();
                    let past_first = T::from_f64(place_of(bounds(lane)).into());
                    let first = place_of(bounds(lane).skip(1));
                    let places = move || {
                        let mut places = Rows::<T>::zeroed();
                        each_lane!(lane in Rows<T> => {
                            places.lanes_mut()[lane] = T::from_u32((first + lane as i32).max(0) as u32)
                        });
                        places
                    };
                    let is_row = least.at_most(Vector::splat(past_first));
                    let cells = (row, self.slow_cells(top + lane));
                    self.take(held, cells, is_row, first as u64, places);
                    (share, run) = (share ^ 1 << lane, run - 1);
                }
                self.end_run(held);
            }
        }
    }

    /// Where the table has a column of the tail that lies so far `back` from the end of them all.
    #[inline(always)]
    fn in_table<E: bytemuck::Pod>(&self, column: u32, back: u64) -> Global<E> {
        let space = &self.sweep.space;
        let pitch = Chosen::pitch::<T>(space.heads.groups.longest()) as u32;
        (space.tails.cast()).skip(((column + 1) * pitch - back as u32).into())
    }

    /// For this thread's tails, the first of which lies so far `back` from the end of them all.
    ///
    /// # Safety
    /// The tails are those of a chunk that some group reaches, and every thread of the warp makes this call.
    #[inline(always)]
    unsafe fn stage_fast_cells(&self, back: u64, taken: Taken) {
        let (list, groups) = (&self.sweep.space.list, &self.sweep.space.heads.groups);
        // SAFETY: each column of a table has whole chunks of places, whose digits are in the list. The shared
        // memory is this thread's.
        unsafe {
            // Lane `p` has the value at the place `p` among those that are left.
            let mut mine = T::zeroed();
            if Tails::FewPlaces.is_loaded() && u64::from(lane_id()) < groups.places() {
                mine = list.values(&[taken.digit(lane_id().into())]);
            }
            for cell in 0..self.fast {
                let (mut digits, mut values) = ([0; 8], Rows::<T>::zeroed());
                if Tails::Counted.is_loaded() {
                    each_lane!(lane in Rows<T> => {
                        digits[lane] = groups.first_place() + (groups.longest() + lane as u64).saturating_sub(back)
                    });
                } else {
                    let first = self.in_table::<u32>(cell, back);
                    let mut places = [first.load_vector::<[u32; 4]>(); 2];
                    if Rows::<T>::LANES > 4 {
                        places[1] = first.skip(4).load_vector();
                    }
                    each_lane!(lane in Rows<T> => { digits[lane] = places[lane / 4][lane % 4].into() });
                }
                if Tails::FewPlaces.is_loaded() {
                    each_lane!(lane in Rows<T> => { values.lanes_mut()[lane] = shuffled(mine, digits[lane] as u32) });
                } else {
                    // A permutation's digits have 32 bits.
                    taken.each_place(
                        #[inline(always)]
                        |place| each_lane!(lane in Rows<T> => {
                            digits[lane] = (digits[lane] as u32 + u32::from(digits[lane] as u32 >= place as u32)).into()
                        }),
                    );
                    values = list.values(&digits);
                }
                self.fast_cells(2 * cell).store(values.0);
                self.fast_cells(2 * cell + 1).store(values.1);
            }
        }
    }
}

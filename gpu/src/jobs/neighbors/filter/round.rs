//! Centres and scales rows, rounds them to `f16`, and measures what that changed.
//!
//! ```text
//!  tile 0: | slab 0: row 0, row 1, ... row 127 | slab 1: ... |     Four threads take a row, a slab at a time. A
//!  tile 1: | slab 0: ...                                           slab of a tile is 8 KiB in one piece.
//! ```
//!
//! The order of a slab's axes is whatever loads best, as all rows share it. Memory limits the speed.

use bytemuck::Zeroable;

use super::bound::{Bound, Offsets};
use super::source::{Row, Source};
use super::team::Team;
use super::{GROUPS_IN_A_TILE, SLAB, TILE};
use crate::arch::constant::{self, Setting, loaded};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::matrix::{GREATEST_HALF, from_halves, to_halves};
use crate::math::vector::{Four, Scalar, Vector};
use crate::schedule::elementwise::sampled_row;
use crate::{each_lane, unrolled};

/// Rounded rows, padded to whole tiles and slabs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rounded {
    /// Two values in each.
    pub words: Global<u32>,
    /// Each row's [`Offsets`].
    pub lower: Global<f32>,
    pub upper: Global<f32>,
    pub slabs: u32,
}

impl Rounded {
    pub const WORDS_IN_A_ROW_OF_A_SLAB: u32 = SLAB / 2;
    pub const WORDS_IN_A_SLAB: u32 = TILE * Self::WORDS_IN_A_ROW_OF_A_SLAB;

    /// The same, from a later tile.
    #[inline(always)]
    pub fn skip_tiles(self, tiles: u32) -> Self {
        let (tiles, in_a_tile) = (u64::from(tiles), self.slabs * Self::WORDS_IN_A_SLAB);
        Self {
            words: self.words.skip(tiles * u64::from(in_a_tile)),
            lower: self.lower.skip(tiles * u64::from(TILE)),
            upper: self.upper.skip(tiles * u64::from(TILE)),
            slabs: self.slabs,
        }
    }

    /// The four that this thread of a row has in its first slab.
    #[inline(always)]
    pub(super) fn first_words(self, row: u32, thread: u32) -> Global<u32> {
        let in_slab = row % TILE * Self::WORDS_IN_A_ROW_OF_A_SLAB + 4 * thread;
        self.skip_tiles(row / TILE).words.skip(in_slab.into())
    }

    /// # Safety
    /// It has this row, whose offsets no other thread touches.
    #[inline(always)]
    pub(super) unsafe fn set_offsets(self, row: u32, offsets: Offsets) {
        // SAFETY: the row's offsets are this thread's alone, which the caller guarantees.
        unsafe {
            self.lower.skip(row.into()).store(offsets.lower);
            self.upper.skip(row.into()).store(offsets.upper);
        }
    }

    /// # Safety
    /// It has this row, and an earlier launch has rounded it.
    #[inline(always)]
    pub(super) unsafe fn offsets(self, row: u32) -> Offsets {
        // SAFETY: the row's offsets are written, which the caller guarantees.
        unsafe {
            Offsets {
                lower: self.lower.skip(row.into()).load_cached(),
                upper: self.upper.skip(row.into()).load_cached(),
            }
        }
    }
}

/// Rows from all over a set, dealt out to the groups of a sweep's chunks. So however the set is sorted, a row's
/// near columns are in the sample in their due share, and fall into different groups.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sample {
    pub chunks: u32,
    pub tiles_in_a_chunk: u32,
}

impl Sample {
    /// Stands for all the rows, in order.
    pub const NONE: Self = Self {
        chunks: 0,
        tiles_in_a_chunk: 0,
    };

    #[inline(always)]
    pub fn size(self) -> u32 {
        self.chunks * self.tiles_in_a_chunk * TILE
    }

    #[inline(always)]
    pub fn groups(self) -> u32 {
        self.chunks * GROUPS_IN_A_TILE
    }

    /// The row at this place, of a set of so many; past them, it is padding. No two places have one row.
    #[inline(always)]
    fn row_at(self, place: u32, count: u32) -> u32 {
        let (tile, column) = (place / TILE, place % TILE);
        let in_a_chunk = self.tiles_in_a_chunk.max(1);
        let group = tile / in_a_chunk * GROUPS_IN_A_TILE + column / 64 * 4 + column % 8 / 2;
        let member = tile % in_a_chunk * 16 + column % 64 / 8 * 2 + column % 2;
        let number = member * self.groups() + group;
        if self.size() >= count {
            return number;
        }
        sampled_row(number, self.size(), count)
    }
}

/// How a set's rows are rounded.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rounding<T> {
    pub source: Source<T>,
    /// The centre and the factor of each axis, with zeros up to whole slabs.
    pub centre: Global<T>,
    pub factors: Global<T>,
    pub bound: Bound,
}

impl<T: Scalar> Rounding<T> {
    /// Those of a kernel that rounds this set, and [skims](super::Skim) for so many rows.
    pub fn constants(&self, rows: u32) -> [Setting; 3] {
        [
            constant::HAS_UNITS.set(!self.source.units.is_none()),
            constant::IS_ALIGNED.set(self.source.is_aligned()),
            constant::SKIMMED_EIGHTS.set(rows.div_ceil(8)),
        ]
    }
}

/// The threads that share a row while it is rounded.
pub const THREADS_IN_A_ROW: u32 = 4;

/// One thread's share of a row, which it rounds slab by slab.
pub(super) struct Share<'a, T> {
    rounding: &'a Rounding<T>,
    row: Row<T>,
    /// The first of its axes in the next slab, and its values there, which are loaded a slab ahead.
    axis: u32,
    ahead: [Four<T>; 2],
    norm: f32,
    error: f32,
}

impl<'a, T: Scalar> Share<'a, T> {
    /// # Safety
    /// The rounding is as its fields say, and the row is the source's.
    #[inline(always)]
    pub unsafe fn new(rounding: &'a Rounding<T>, row: u32) -> Self {
        let source = rounding.source;
        let mut share = Self {
            rounding,
            // SAFETY: the caller guarantees the row.
            row: unsafe { source.row(row, loaded!(HAS_UNITS) != 0) },
            axis: 4 * Team::of(THREADS_IN_A_ROW).lane,
            ahead: [Four::zeroed(); 2],
            norm: 0.0,
            error: 0.0,
        };
        share.ahead = share.load();
        share
    }

    /// Four values from each half of the next slab. Past the width it reads the last again, and its factor is zero: a
    /// branch would make the thread wait for each load.
    #[inline(always)]
    fn load(&self) -> [Four<T>; 2] {
        let (row, width) = (self.row, self.rounding.source.table.width);
        let mut groups = [Four::<T>::zeroed(); 2];
        // SAFETY: only axes below the width are read, and groups only from an aligned row.
        unsafe {
            unrolled!(HALF in 0 1 => {
                let (group, axis) = (&mut groups[HALF as usize], self.axis + HALF * SLAB / 2);
                if loaded!(IS_ALIGNED) != 0 {
                    *group = row.group(axis.min(width - 4));
                } else {
                    each_lane!(lane in Four<T> => { group.lanes_mut()[lane] = row.value((axis + lane as u32).min(width - 1)) });
                }
            });
        }
        groups
    }

    /// Its eight values of the next slab.
    ///
    /// # Safety
    /// The row has another slab.
    #[inline(always)]
    pub unsafe fn next(&mut self) -> [u32; 4] {
        let (axis, mut groups, mut words) = (self.axis, self.ahead, [0; 4]);
        self.axis += SLAB;
        self.ahead = self.load();
        unrolled!(WORD in 0 1 2 3 => {
            let (group, first) = (&mut groups[WORD as usize / 2], WORD as usize % 2 * 2);
            if first == 0 {
                let of_axes = |array: Global<T>| {
                    // SAFETY: the array fills whole slabs, of which this is one.
                    unsafe { array.skip((axis + WORD / 2 * SLAB / 2).into()).load_vector::<Four<T>>() }
                };
                let row = self.row;
                let prepared = group.map_lanes(#[inline(always)] move |value| row.prepared(value));
                *group = (prepared - of_axes(self.rounding.centre)) * of_axes(self.rounding.factors);
            }
            let given = [group.lanes()[first].widen() as f32, group.lanes()[first + 1].widen() as f32];
            // NaN becomes a number here, and stays in the error.
            let held = |value: f32| (-GREATEST_HALF).max(value).min(GREATEST_HALF);
            words[WORD as usize] = to_halves([held(given[0]), held(given[1])]);
            let kept = from_halves(words[WORD as usize]);
            unrolled!(HALF in 0 1 => {
                let (kept, lost) = (kept[HALF as usize], given[HALF as usize] - kept[HALF as usize]);
                self.norm = Vector::mul_add(kept, kept, self.norm);
                self.error = Vector::mul_add(lost, lost, self.error);
            });
        });
        words
    }

    /// The whole row's, unless it `is_padding`.
    ///
    /// # Safety
    /// Every thread of the warp makes this call.
    #[inline(always)]
    pub unsafe fn offsets(self, is_padding: bool) -> Offsets {
        let add = |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits();
        // SAFETY: the whole warp is here, which the caller guarantees.
        let sum = |part: f32| unsafe {
            f32::from_bits(Team::of(THREADS_IN_A_ROW).reduce(part.to_bits(), add))
        };
        let (norm, error) = (sum(self.norm), sum(self.error));
        (self.rounding.bound).offsets(norm, if is_padding { f32::NAN } else { error })
    }
}

/// Launched with [`THREADS_IN_A_ROW`] threads for each row of `rounded`, padding included.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round<T> {
    pub rounding: Rounding<T>,
    pub rounded: Rounded,
    /// The rows are `count` of the source's from `first` on, or a sample of those.
    pub sample: Sample,
    pub first: u32,
    pub count: u32,
}

impl<T: Scalar> Kernel for Round<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let team = Team::of(THREADS_IN_A_ROW);
        let number = match self.sample.chunks {
            0 => team.row,
            _ => self.sample.row_at(team.row, self.count),
        };
        let mut words = self.rounded.first_words(team.row, team.lane);
        // SAFETY: padding reads the last row. Each thread stores its own words, and the whole warp reduces.
        unsafe {
            let mut share = Share::new(&self.rounding, self.first + number.min(self.count - 1));
            for _ in 0..self.rounded.slabs {
                words.cast::<Words>().store(Words(share.next()));
                words = words.skip(Rounded::WORDS_IN_A_SLAB.into());
            }
            let offsets = share.offsets(number >= self.count);
            if team.lane == 0 {
                self.rounded.set_offsets(team.row, offsets);
            }
        }
    }
}

/// Aligned, so that one instruction stores them.
#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
#[repr(C, align(16))]
struct Words([u32; 4]);

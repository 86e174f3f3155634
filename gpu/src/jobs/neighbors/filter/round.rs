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
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::matrix::{GREATEST_HALF, from_halves, to_halves};
use crate::math::vector::{Four, Scalar, Vector};
use crate::unrolled;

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
        Self::pick(number, self.size(), count)
    }

    /// One row from this one of so many even parts of a set, which has at least that many rows. An even step would miss
    /// whole kinds of rows, where those take turns.
    #[inline(always)]
    pub fn pick(part: u32, parts: u32, count: u32) -> u32 {
        let start =
            |part: u32| (u64::from(part) * u64::from(count) / u64::from(parts.max(1))) as u32;
        let mixed = part.wrapping_add(1).wrapping_mul(0x9e37_79b9);
        let share = (mixed ^ mixed >> 15).wrapping_mul(0x2c1b_3c6d);
        start(part) + ((u64::from(share) * u64::from(start(part + 1) - start(part))) >> 32) as u32
    }
}

/// Launched with [`Round::THREADS_IN_A_ROW`] threads for each row of `rounded`, padding included.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round<T> {
    pub source: Source<T>,
    /// The centre and the factor of each axis, with zeros up to whole slabs.
    pub centre: Global<T>,
    pub factors: Global<T>,
    pub rounded: Rounded,
    pub bound: Bound,
    /// The rows are `count` of the source's from `first` on, or a sample of those.
    pub sample: Sample,
    pub first: u32,
    pub count: u32,
}

impl<T> Round<T> {
    pub const THREADS_IN_A_ROW: u32 = 4;
}

impl<T: Scalar> Kernel for Round<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let team = Team::of(Self::THREADS_IN_A_ROW);
        let number = match self.sample.chunks {
            0 => team.row,
            _ => self.sample.row_at(team.row, self.count),
        };
        let in_slab = team.row % TILE * Rounded::WORDS_IN_A_ROW_OF_A_SLAB + 4 * team.lane;
        let tile = self.rounded.skip_tiles(team.row / TILE);
        let mut words = tile.words.skip(in_slab.into());
        let (mut norm, mut error) = (0.0, 0.0);
        // SAFETY: padding reads the last row. Each thread stores its own words, and the whole warp reduces.
        unsafe {
            let has_units = !self.source.units.is_none();
            let row = (self.source).row(self.first + number.min(self.count - 1), has_units);
            for slab in 0..self.rounded.slabs {
                let axis = slab * SLAB + 4 * team.lane;
                let groups = [self.scaled(row, axis), self.scaled(row, axis + SLAB / 2)];
                let mut packed = [0; 4];
                unrolled!(WORD in 0 1 2 3 => {
                    let value = |half: usize| groups[WORD as usize / 2][WORD as usize % 2 * 2 + half];
                    // NaN becomes a number here, and stays in the error.
                    let held = |half| (-GREATEST_HALF).max(value(half)).min(GREATEST_HALF);
                    packed[WORD as usize] = to_halves([held(0), held(1)]);
                    let rounded = from_halves(packed[WORD as usize]);
                    unrolled!(HALF in 0 1 => {
                        let (kept, given) = (rounded[HALF as usize], value(HALF as usize));
                        norm = Vector::mul_add(kept, kept, norm);
                        error = Vector::mul_add(given - kept, given - kept, error);
                    });
                });
                words.cast::<Words>().store(Words(packed));
                words = words.skip(Rounded::WORDS_IN_A_SLAB.into());
            }
            let sum = |part: f32| {
                let add = |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits();
                f32::from_bits(team.reduce(part.to_bits(), add))
            };
            let (norm, error) = (sum(norm), sum(error));
            let error = if number < self.count { error } else { f32::NAN };
            let Offsets { lower, upper } = self.bound.offsets(norm, error);
            if team.lane == 0 {
                self.rounded.lower.skip(team.row.into()).store(lower);
                self.rounded.upper.skip(team.row.into()).store(upper);
            }
        }
    }
}

/// Aligned, so that one instruction stores them.
#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
#[repr(C, align(16))]
struct Words([u32; 4]);

impl<T: Scalar> Round<T> {
    /// Four axes from this one on, of which those past the width are zero.
    ///
    /// # Safety
    /// The row is the source's, and the axis is a multiple of four in one of the slabs.
    #[inline(always)]
    unsafe fn scaled(&self, row: Row<T>, axis: u32) -> [f32; 4] {
        let (width, mut values) = (self.source.table.width, Four::<T>::zeroed());
        // SAFETY: only axes below the width are read from the row, and the other two arrays fill whole slabs.
        let scaled = unsafe {
            if row.is_aligned && axis + 4 <= width {
                values = row.group(axis);
            } else {
                unrolled!(STEP in 0 1 2 3 => {
                    if axis + STEP < width {
                        values.lanes_mut()[STEP as usize] = row.value(axis + STEP);
                    }
                });
            }
            let of_axes = |array: Global<T>| array.skip(axis.into()).load_vector::<Four<T>>();
            (values - of_axes(self.centre)) * of_axes(self.factors)
        };
        let narrow = |lane: usize| scaled.lanes()[lane].widen() as f32;
        [narrow(0), narrow(1), narrow(2), narrow(3)]
    }
}

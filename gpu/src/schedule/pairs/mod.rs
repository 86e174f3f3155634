//! What the back ends of the `pairs` job share: everything but the order of their loops.
//!
//! The pairs are cut into numbered square [tiles](crate::schedule::tiling). A back end walks a tile in [`Batch`]es, one
//! pair a lane, and gives each to a [`Reducer`].

mod batch;
mod reducer;

pub use batch::{Batch, Separation};
pub(crate) use reducer::Cells;
pub use reducer::{Combine, FromValues, Reducer, Summarise, Tally};

use crate::arch::constant::load_time_constant;
use crate::ops::reduction::Statistics;
use crate::ops::terms::BuiltIn;

/// The choices that a loop is compiled for, so that it pays nothing for those not taken. On the GPU
/// they are load-time constants.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub width: u32,
    pub attributes: u32,
    pub weighted: bool,
    pub statistics: Statistics,
}

impl Variant {
    pub(crate) const TERM_SLOT: usize = 0;
    const WIDTH_SLOT: usize = 1;
    const WEIGHTED_SLOT: usize = 2;
    const STATISTICS_SLOT: usize = 3;
    const ATTRIBUTES_SLOT: usize = 4;

    /// Up to this width a kernel is compiled for the width. Past it, one kernel serves all widths,
    /// as the loop over the axes then costs little beside its work.
    pub const WIDEST_CONSTANT: u32 = 8;
    /// With so many, the shortest tile's columns still fit a block's shared memory.
    pub const MOST_ATTRIBUTES: u32 = 32;

    /// The load-time constants that select this variant, and built-in term number `term`.
    pub fn constants(self, term: u32) -> [u32; 5] {
        let mut constants = [0; 5];
        constants[Self::TERM_SLOT] = term;
        if self.width <= Self::WIDEST_CONSTANT {
            constants[Self::WIDTH_SLOT] = self.width;
        }
        constants[Self::WEIGHTED_SLOT] = self.weighted.into();
        constants[Self::STATISTICS_SLOT] = self.statistics.0;
        constants[Self::ATTRIBUTES_SLOT] = self.attributes;
        constants
    }

    /// A point's coordinates, then its attributes, and last its weight if any set has weights.
    #[inline(always)]
    pub fn values_in_a_point(self) -> u32 {
        self.width + self.attributes + u32::from(self.weighted)
    }

    /// The shared memory that a kernel takes for each column of its tile.
    pub fn staged_bytes<T>(self) -> u32 {
        let is_staged = self.width <= Self::WIDEST_CONSTANT;
        if is_staged {
            self.values_in_a_point() * size_of::<T>() as u32
        } else {
            0
        }
    }

    /// A cap on a thread's registers, for built-in term number `term`, where one was measured to help
    /// and spills nothing. With fewer to spare, the driver spreads a batch's roots among its other
    /// instructions and does not queue them all at once; and more warps hide wide points' loads.
    pub fn most_registers<T>(self, term: u32) -> Option<u32> {
        if size_of::<T>() != 4 || self.statistics != Statistics::SUM || self.weighted {
            return None;
        }
        match (self.width, term) {
            (2, BuiltIn::INVERSE_DISTANCE) => Some(56),
            (3, BuiltIn::INVERSE_DISTANCE | BuiltIn::SOFTENED | BuiltIn::GAUSSIAN) => Some(72),
            (width, _) => (width > Self::WIDEST_CONSTANT).then_some(168),
        }
    }

    /// The cap to try for a user's term, which is that of the lightest one with a root.
    pub fn most_registers_for_own<T>(self) -> Option<u32> {
        self.most_registers::<T>(BuiltIn::INVERSE_DISTANCE)
            .filter(|_| self.attributes == 0)
    }

    /// Whether the running kernel was loaded for one width.
    #[inline(always)]
    pub(crate) fn loaded_is_narrow() -> bool {
        load_time_constant::<{ Self::WIDTH_SLOT }>() != 0
    }

    /// The variant that the running kernel was loaded as.
    #[inline(always)]
    pub(crate) fn loaded(run_time_width: u32) -> Self {
        let width = load_time_constant::<{ Self::WIDTH_SLOT }>();
        Self {
            width: if width == 0 { run_time_width } else { width },
            attributes: load_time_constant::<{ Self::ATTRIBUTES_SLOT }>(),
            weighted: load_time_constant::<{ Self::WEIGHTED_SLOT }>() != 0,
            statistics: Statistics(load_time_constant::<{ Self::STATISTICS_SLOT }>()),
        }
    }
}

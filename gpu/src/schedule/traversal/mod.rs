//! The traversal: the schedule in which a lane owns a row, and meets every column that counts for that row.
//! Results for each point, gradients, cutoffs, histograms and neighbours all take it, on both back ends.
//!
//! A set's [`Points`] lie in leaves of 16, along a space-filling curve if the job is pruned. A [`Packet`] of
//! neighbouring rows goes through the columns' leaves, past those that the [`Tree`] of their bounds
//! rules out. No two threads add to one sum at once, so each has a fixed order.

mod arrange;
mod cell;
pub mod kernels;
pub(crate) mod mirror;
pub(crate) mod packet;
pub(crate) mod points;
pub(crate) mod records;
pub(crate) mod tree;
pub(crate) mod walk;
pub mod warp;

pub use arrange::{Arrange, Stage};
pub use cell::{Columns, FourColumns, OneColumn};
pub use mirror::{POINTS_IN_A_STRIPE, rounds};
pub use packet::{Memory, Packet};
pub use points::{MOST_POINTS, POINTS_IN_A_LEAF, Points, rank, rank_as_index};
pub use records::{Band, Recorder, Records, Share};
pub use tree::Tree;
pub use walk::{Reach, Space, Tasks};

use super::pairs;
use crate::arch::constant::{self, Setting, loaded};
use crate::ops::reduce::Statistics;

/// Past this width, bounds rule out little unless the points are clumped or lie in few dimensions.
pub const WIDEST_PRUNED: u32 = 8;

/// The choices that a loop is compiled for. On the GPU they are load-time constants.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub pairs: pairs::Variant,
    pub flags: Flags,
}

/// The options of a job that change its loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(u32);

impl Flags {
    pub const NONE: Self = Self(0);
    /// The rows are the columns, and no point is paired with itself.
    pub const ONE_SET: Self = Self(1);
    /// The rows' results become one. In one set, each pair is then met from one side only.
    pub const TOTAL: Self = Self(2);
    pub const PERIODIC: Self = Self(4);
    /// Only pairs within the [`Reach`] count.
    pub const LIMITED: Self = Self(8);
    /// The points lie along a curve, and the columns have a tree.
    pub const PRUNED: Self = Self(16);
    /// Each row's sums are of a symmetric function over all the others, and a GPU takes them in [`rounds`].
    pub const MIRRORED: Self = Self(32);

    #[inline(always)]
    pub const fn and_if(self, condition: bool, other: Self) -> Self {
        if condition {
            Self(self.0 | other.0)
        } else {
            self
        }
    }
}

impl Variant {
    #[inline(always)]
    pub fn is(self, flags: Flags) -> bool {
        self.flags.0 & flags.0 == flags.0
    }

    /// Whether a row meets only the columns that lie after it.
    #[inline(always)]
    pub fn is_triangle(self) -> bool {
        self.is(Flags::ONE_SET) & self.is(Flags::TOTAL)
    }

    /// Whether a pair must be put in the caller's order. Without pruning, a triangle's rows already come before its
    /// columns.
    #[inline(always)]
    pub(crate) fn reorders_pairs(self) -> bool {
        self.is_triangle() & self.is(Flags::PRUNED)
    }

    /// The pair that a row and a column make, by their indices.
    #[inline(always)]
    pub(crate) fn pair(self, row: u32, column: u32) -> (u64, u64) {
        if self.reorders_pairs() {
            (row.min(column).into(), row.max(column).into())
        } else {
            (row.into(), column.into())
        }
    }

    /// Without what does not change how points are arranged, so that jobs share that kernel.
    pub fn for_arranging(self) -> Self {
        Self {
            pairs: pairs::Variant {
                statistics: Statistics::NONE,
                ..self.pairs
            },
            flags: Flags(self.flags.0 & (Flags::PERIODIC.0 | Flags::PRUNED.0)),
        }
    }

    /// The load-time constants that select this variant.
    pub fn constants(self) -> impl Iterator<Item = Setting> {
        let flags = constant::TRAVERSAL_FLAGS.set(self.flags.0);
        self.pairs.constants().into_iter().chain([flags])
    }

    /// The variant that the running kernel was loaded as.
    #[inline(always)]
    pub(crate) fn loaded(run_time_width: u32) -> Self {
        Self {
            pairs: pairs::Variant::loaded(run_time_width),
            flags: Flags(loaded!(TRAVERSAL_FLAGS)),
        }
    }
}

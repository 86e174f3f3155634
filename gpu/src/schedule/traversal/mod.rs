//! The traversal: the schedule in which a lane owns a row, and meets every column that counts for that row.
//! Results for each point, gradients, cutoffs, histograms and neighbours all take it, on both back ends.
//!
//! A set's [`Points`] lie in leaves of 16, along a space-filling curve if the job is pruned. A [`Packet`] of
//! neighbouring rows goes through the columns' leaves, past those that the [`Tree`] of their bounds
//! rules out. No two threads add to one sum at once, so each has a fixed order.
//!
//! With a batch or a lattice, the packet does so for each of the [`Systems`] that its rows are in, and for each image
//! of that system's cell.

mod arrange;
pub(crate) mod boxes;
pub(crate) mod cell;
pub(crate) mod images;
pub mod kernels;
pub(crate) mod mirror;
pub(crate) mod near;
pub(crate) mod packet;
pub(crate) mod points;
pub(crate) mod records;
mod shares;
mod space;
pub mod systems;
mod tail;
mod tasks;
pub mod tensor;
pub(crate) mod tree;
pub(crate) mod visitor;
pub(crate) mod walk;
pub mod warp;

pub use arrange::{Arrange, Stage};
pub use cell::{Columns, FourColumns, OneColumn};
pub use images::Image;
pub use mirror::{POINTS_IN_A_STRIPE, rounds};
pub use near::NearColumns;
pub use packet::{Memory, Packet};
pub use points::{MOST_POINTS, POINTS_IN_A_LEAF, Points, rank, rank_as_index};
pub use records::{Band, Recorder, Records, Share};
pub use shares::Shares;
pub use space::{Reach, Space};
pub use systems::{Members, Systems};
pub use tail::{Tail, Tails};
pub use tasks::Tasks;
pub use tree::Tree;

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
    /// All the points are in one right-angled box, of any width, and pairs go to the nearest image.
    pub const PERIODIC: Self = Self(4);
    /// Only pairs within the [`Reach`] count.
    pub const LIMITED: Self = Self(8);
    /// The points lie along a curve, and the columns have a tree.
    pub const PRUNED: Self = Self(16);
    /// Each row's sums are of a symmetric function over all the others, and a GPU takes them in [`rounds`].
    pub const MIRRORED: Self = Self(32);
    /// The job goes by [`Systems`], which on a GPU takes a kernel with one row for a thread. The flags below need it.
    pub const SYSTEMS: Self = Self(1 << 6);
    pub const BATCHED: Self = Self(1 << 7);
    /// Each system has a lattice, and its points are wrapped. Pairs go to the nearest image, unless the next is set.
    pub const LATTICE: Self = Self(1 << 8);
    /// A limited job goes through each image of the cell that is in reach.
    pub const IMAGES: Self = Self(1 << 9);
    /// A lattice may not be right-angled.
    pub const SKEWED: Self = Self(1 << 10);
    /// Each system has a total of its own.
    pub const PER_SYSTEM: Self = Self(1 << 11);
    /// A gradient also sums the virial.
    pub const VIRIAL: Self = Self(1 << 12);
    /// No coordinate or offset [needs rescaling](crate::math::vector::Scalar::needs_rescaling). Without it, any may.
    pub const PLAIN: Self = Self(1 << 13);
    /// A GPU takes the first pass on its [`tensor`] cores, without systems.
    pub const TENSOR: Self = Self(1 << 14);

    #[inline(always)]
    pub const fn and_if(self, condition: bool, other: Self) -> Self {
        if condition {
            Self(self.0 | other.0)
        } else {
            self
        }
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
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

    /// Whether a total numbers its pairs as those of a triangle. That has no place for a point and its own image, and
    /// a batch's numbers are for the caller to take apart.
    #[inline(always)]
    pub fn numbers_a_triangle(self) -> bool {
        let is_periodic = self.is(Flags::PERIODIC) | self.is(Flags::LATTICE);
        self.is_triangle() & !self.is(Flags::BATCHED) & !(is_periodic & self.is(Flags::LIMITED))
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

    /// The same, with the flags that the kernel cannot have known to be clear, so that it has no code for them.
    #[inline(always)]
    pub(crate) fn loaded_for<const SYSTEMS: bool>(run_time_width: u32) -> Self {
        let Self { pairs, flags } = Self::loaded(run_time_width);
        let flags = Flags(match SYSTEMS {
            true => flags.0 & !Flags::MIRRORED.0 | Flags::SYSTEMS.0,
            false => flags.0 & (Flags::SYSTEMS.0 - 1),
        });
        Self { pairs, flags }
    }
}

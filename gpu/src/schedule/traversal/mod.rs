//! The schedule in which a lane owns a row, and meets every column that counts for it. Results for each
//! point, gradients, cutoffs, histograms and neighbours all take it, on both back ends.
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
pub use records::{Band, Recorder, Records};
pub use tree::Tree;
pub use walk::{Reach, Space, Tasks};

use super::pairs;
use crate::arch::constant::load_time_constant;
use crate::ops::reduction::Statistics;

/// Past this width bounds rule out little.
pub const WIDEST_PRUNED: u32 = 8;

/// The choices that a loop is compiled for. On the GPU they are load-time constants.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub pairs: pairs::Variant,
    pub traits: Traits,
}

/// A set of things that are true of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits(u32);

impl Traits {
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
    const TRAITS_SLOT: usize = 5;
    /// For a kernel's own use.
    pub(crate) const SPARE_SLOT: usize = 6;

    #[inline(always)]
    pub fn is(self, traits: Traits) -> bool {
        self.traits.0 & traits.0 == traits.0
    }

    /// Whether a row meets only the columns that lie after it.
    #[inline(always)]
    pub fn is_triangle(self) -> bool {
        self.is(Traits::ONE_SET) & self.is(Traits::TOTAL)
    }

    /// Without what does not change how points are arranged, so that jobs share that kernel.
    pub fn for_arranging(self) -> Self {
        Self {
            pairs: pairs::Variant {
                statistics: Statistics::NONE,
                ..self.pairs
            },
            traits: Traits(self.traits.0 & (Traits::PERIODIC.0 | Traits::PRUNED.0)),
        }
    }

    /// The load-time constants that select this variant, and built-in term number `term`.
    pub fn constants(self, term: u32, spare: u32) -> [u32; 7] {
        let mut constants = [0; 7];
        constants[..Self::TRAITS_SLOT].copy_from_slice(&self.pairs.constants(term));
        constants[Self::TRAITS_SLOT] = self.traits.0;
        constants[Self::SPARE_SLOT] = spare;
        constants
    }

    /// The variant that the running kernel was loaded as.
    #[inline(always)]
    pub(crate) fn loaded(run_time_width: u32) -> Self {
        Self {
            pairs: pairs::Variant::loaded(run_time_width),
            traits: Traits(load_time_constant::<{ Self::TRAITS_SLOT }>()),
        }
    }
}

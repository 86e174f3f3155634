//! Merges up to seven levels of each column's tree.
//!
//! ```text
//! node     0 1 2 3  4 5 6 7  ...  124 125 126 127
//! lane        0        1     ...        31           then shuffles, and lane 0 stores
//! ```
//!
//! Where columns have few nodes, a warp takes several. Where the partials lie node by node, it takes four
//! columns side by side, to use all that it reads. Memory limits the first pass, and latency the rest.

use super::{Partials, divided, merge_four, thread_number};
use crate::arch::kernel::Kernel;
use crate::arch::warp::{WARP_SIZE, shuffle_down};
use crate::jobs::columns::{Partial, Variant};

/// Launched with at least [`FoldColumns::threads`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FoldColumns {
    pub from: Partials,
    /// The same columns, with [`FoldColumns::nodes_after`] it.
    pub to: Partials,
}

impl FoldColumns {
    const NODES_FOR_A_LANE: u64 = 4;
    /// The words in the least that is read from memory at once.
    const MOST_COLUMNS_SIDE_BY_SIDE: u64 = 4;
    /// It leaves at most one node of this many, rounded up.
    pub const LEAST_SHRINKAGE: u64 =
        Self::NODES_FOR_A_LANE * WARP_SIZE as u64 / Self::MOST_COLUMNS_SIDE_BY_SIDE;

    pub fn nodes_after(from: Partials) -> u64 {
        let (_, levels) = Self::shape(from);
        from.nodes.div_ceil(Self::NODES_FOR_A_LANE << levels)
    }

    pub fn threads(&self) -> u64 {
        let (beside, levels) = Self::shape(self.from);
        (self.to.columns.div_ceil(1 << beside) * self.to.nodes) << (beside + levels)
    }

    /// The logarithms of the columns that neighbouring lanes take, and of the lanes that merge.
    #[inline(always)]
    fn shape(from: Partials) -> (u32, u32) {
        let bits_for = |count: u64, most: u64| {
            (count.min(most) as u32)
                .next_power_of_two()
                .trailing_zeros()
        };
        let beside = match from.by_nodes {
            0 => 0,
            _ => bits_for(from.columns, Self::MOST_COLUMNS_SIDE_BY_SIDE),
        };
        let lanes = from.nodes.div_ceil(Self::NODES_FOR_A_LANE);
        (beside, bits_for(lanes, (WARP_SIZE >> beside).into()))
    }
}

impl Kernel for FoldColumns {
    #[inline(always)]
    unsafe fn run(self) {
        let (variant, Self { from, to }) = (Variant::loaded(), self);
        let ((beside, levels), thread) = (Self::shape(from), thread_number());
        let bands = (from.columns + (1 << beside) - 1) >> beside;
        let (node, band) = divided(thread >> (beside + levels), bands);
        let column = (band << beside) + thread % (1 << beside);
        let lane = (thread >> beside) % (1 << levels);
        let first = ((node << levels) + lane) * Self::NODES_FOR_A_LANE;
        // SAFETY: only nodes that exist are read, all threads shuffle, and one stores each result.
        unsafe {
            let mut partial = merge_four(
                variant,
                #[inline(always)]
                |number| {
                    if column < from.columns && first + number < from.nodes {
                        from.load(variant, column, first + number)
                    } else {
                        Partial::EMPTY
                    }
                },
            );
            for level in 0..levels {
                let shuffled =
                    |half: u64| u64::from(shuffle_down(half as u32, 1 << (beside + level)));
                let later = variant.map_words(partial, |_, word| {
                    shuffled(word) | shuffled(word >> 32) << 32
                });
                partial = partial.merge(later, variant);
            }
            if lane == 0 && column < to.columns && node < to.nodes {
                to.store(variant, column, node, partial);
            }
        }
    }
}

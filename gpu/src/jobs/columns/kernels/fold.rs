//! Merges up to seven levels of each column's tree.
//!
//! ```text
//! node     0 1 2 3  4 5 6 7  ...  124 125 126 127
//! lane        0        1     ...        31           then shuffles, and lane 0 stores
//! ```
//!
//! Where columns have few nodes, a warp takes several. Where the partials lie node by node, it takes four
//! columns side by side, to use all that it reads. Memory limits the first pass, and latency the rest.

use super::{Loadable, Partials, With, divided, merge_four, thread_number};
use crate::arch::kernel::Kernel;
use crate::arch::warp::WARP_SIZE;
use crate::block::shuffled_down;

/// Launched with at least [`FoldColumns::threads`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FoldColumns {
    pub from: Partials,
    /// The same columns, with [`FoldColumns::nodes_after`] it. It may be the first of up to four nodes.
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
        let beside = match from.column_stride < from.node_stride {
            false => 0,
            true => bits_for(from.columns, Self::MOST_COLUMNS_SIDE_BY_SIDE),
        };
        let lanes = from.nodes.div_ceil(Self::NODES_FOR_A_LANE);
        (beside, bits_for(lanes, (WARP_SIZE >> beside).into()))
    }
}

impl<X: Loadable> Kernel for With<FoldColumns, X> {
    const STATE_BYTES: usize = size_of::<X::Partial>();

    #[inline(always)]
    unsafe fn run(self) {
        let (FoldColumns { from, to }, reduction) = (self.0, &self.1.loaded());
        let ((beside, levels), thread) = (FoldColumns::shape(from), thread_number());
        let bands = (from.columns + (1 << beside) - 1) >> beside;
        let (node, band) = divided(thread >> (beside + levels), bands);
        let column = (band << beside) + thread % (1 << beside);
        let lane = (thread >> beside) % (1 << levels);
        let first = ((node << levels) + lane) * FoldColumns::NODES_FOR_A_LANE;
        let count = if column < from.columns {
            from.nodes.saturating_sub(first)
        } else {
            0
        };
        // SAFETY: only nodes that exist are read, all threads shuffle, and one stores each result.
        unsafe {
            let mut partial = merge_four(
                reduction,
                count,
                #[inline(always)]
                |number| from.load(reduction, column, first + number),
            );
            for level in 0..levels {
                let later = reduction.map_words(
                    partial,
                    #[inline(always)]
                    |_, word| shuffled_down(word, 1 << (beside + level)),
                );
                if (lane % (2 << level) == 0) & (count > FoldColumns::NODES_FOR_A_LANE << level) {
                    partial = reduction.merge(partial, later);
                }
            }
            if lane == 0 && count > 0 {
                to.store(reduction, column, node, partial);
            }
        }
    }
}

//! Merges up to seven levels of each column's tree.
//!
//! ```text
//! node     0 1 2 3  4 5 6 7  ...  124 125 126 127
//! lane        0        1     ...        31           then shuffles, and lane 0 stores
//! ```
//!
//! Where columns have few nodes, a warp takes several. It is a few microseconds of latency.

use super::{Partials, divided, merge_four, thread_number};
use crate::arch::warp::{WARP_SIZE, shuffle_down};
use crate::columns::{Partial, Variant};
use crate::kernels::Kernel;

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

    pub fn nodes_after(nodes: u64) -> u64 {
        nodes.div_ceil(Self::NODES_FOR_A_LANE << Self::levels_of_shuffles(nodes))
    }

    pub fn threads(&self) -> u64 {
        (self.to.columns * self.to.nodes) << Self::levels_of_shuffles(self.from.nodes)
    }

    #[inline(always)]
    fn levels_of_shuffles(nodes: u64) -> u32 {
        let lanes = nodes.div_ceil(Self::NODES_FOR_A_LANE).min(WARP_SIZE.into());
        (lanes as u32).next_power_of_two().trailing_zeros()
    }
}

impl Kernel for FoldColumns {
    #[inline(always)]
    unsafe fn run(self) {
        let (variant, Self { from, to }) = (Variant::loaded(), self);
        let levels = Self::levels_of_shuffles(from.nodes);
        let lane = thread_number() % (1 << levels);
        let (column, node) = divided(thread_number() >> levels, to.nodes);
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
                let shuffled = |half: u64| u64::from(shuffle_down(half as u32, 1 << level));
                let later = variant.map_words(partial, |_, word| {
                    shuffled(word) | shuffled(word >> 32) << 32
                });
                partial = partial.merge(later, variant);
            }
            if lane == 0 && column < to.columns {
                to.store(variant, column, node, partial);
            }
        }
    }
}

//! The kernels of `columns`. Each is loaded for one [`Variant`], which includes the cells' type.
//! Those in `own` are compiled in a user's crate instead.

mod fold;
mod grouped;
mod own;
mod whole;

pub use fold::FoldColumns;
pub use grouped::{FindStarts, FoldGroups, GroupRuns, Listing, ReduceGroups};
pub use own::{
    GroupStates, MergeColumnRuns, MergeGroupRuns, Own, RunsOfColumns, RunsOfGroups, StridedTable,
};
pub use whole::ReduceColumns;

use super::{Partial, Variant};
use crate::arch::global::Global;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};

/// The partials of some columns, as a plane for each word that the variant keeps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Partials {
    pub words: Global<u64>,
    pub columns: u64,
    /// The partials of each column.
    pub nodes: u64,
    /// Non-zero if a plane has all the columns of the first node, then those of the second, and so on.
    /// Otherwise it lies column by column.
    pub by_nodes: u64,
}

impl Partials {
    /// # Safety
    /// That column and node exist, their partial is written, and no other thread of this launch writes it.
    #[inline(always)]
    unsafe fn load(self, variant: Variant, column: u64, node: u64) -> Partial {
        // SAFETY: each plane has this partial's word, written and left alone by other threads, which the caller
        // guarantees.
        variant.map_words(Partial::EMPTY, |plane, _| unsafe {
            self.word(plane, column, node).load()
        })
    }

    /// # Safety
    /// That column and node exist, and no other thread of this launch touches their partial.
    #[inline(always)]
    unsafe fn store(self, variant: Variant, column: u64, node: u64, partial: Partial) {
        variant.map_words(partial, |plane, word| {
            // SAFETY: each plane has room for this partial's word, which is this thread's alone, which the
            // caller guarantees.
            unsafe { self.word(plane, column, node).store(word) };
            word
        });
    }

    #[inline(always)]
    fn word(self, plane: u32, column: u64, node: u64) -> Global<u64> {
        let first = self.words.skip(match self.by_nodes {
            0 => column * self.nodes + node,
            _ => node * self.columns + column,
        });
        first.skip(u64::from(plane) * (self.columns * self.nodes))
    }
}

/// The thread's number in its launch.
#[inline(always)]
fn thread_number() -> u64 {
    u64::from(block_idx_x()) * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x())
}

/// The quotient and the remainder.
#[inline(always)]
fn divided(number: u64, divisor: u64) -> (u64, u64) {
    let quotient = number / divisor.max(1);
    (quotient, number - quotient * divisor)
}

/// Two levels of the fixed tree, over the nodes with the numbers 0 to 3.
#[inline(always)]
fn merge_four(variant: Variant, node: impl Fn(u64) -> Partial) -> Partial {
    let (earlier, later) = ((node(0), node(1)), (node(2), node(3)));
    (earlier.0.merge(earlier.1, variant)).merge(later.0.merge(later.1, variant), variant)
}

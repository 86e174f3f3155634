//! Merges neighbouring partial results: a thread takes one, and thread 0 stores its block's. It is a
//! few microseconds of latency, which spares the host a download for each tile.

use super::partials;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{block_idx_x, thread_idx_x};
use crate::ops::reduce::Merge;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fold<M: Merge> {
    /// `count` partials.
    pub tiles: Global<M::Partial>,
    /// Room for a partial a block.
    pub nodes: Global<M::Partial>,
    pub count: u32,
    /// The tiles that a block merges: a power of two, up to its number of threads.
    pub tiles_in_a_node: u32,
    pub reduction: M,
}

impl<M: Merge> Kernel for Fold<M> {
    const STATE_BYTES: usize = size_of::<M::Partial>();

    fn shared_bytes(&self) -> u32 {
        partials::shared_bytes::<M>()
    }

    #[inline(always)]
    unsafe fn run(self) {
        let tile = block_idx_x() * self.tiles_in_a_node + thread_idx_x();
        let has_tile = thread_idx_x() < self.tiles_in_a_node && tile < self.count;
        // SAFETY: `tile` is below `count`, all threads reduce, and one stores.
        unsafe {
            let partial = if has_tile {
                self.tiles.skip(tile.into()).load()
            } else {
                self.reduction.empty()
            };
            let node = partials::merge_block(&self.reduction, partial);
            if thread_idx_x() == 0 {
                self.nodes.skip(block_idx_x().into()).store(node);
            }
        }
    }
}

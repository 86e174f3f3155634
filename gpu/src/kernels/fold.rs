//! Merges neighbouring tiles' summaries: a thread takes a tile, and thread 0 stores its block's
//! result. It is a few microseconds of latency, which spares the host a download for each tile.

use super::Kernel;
use crate::arch::global::Global;
use crate::arch::thread::{block_idx_x, thread_idx_x};
use crate::block;
use crate::reduction::Summary;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fold {
    /// `count` summaries.
    pub tiles: Global<Summary>,
    /// Room for a summary a block.
    pub nodes: Global<Summary>,
    pub count: u32,
    /// The tiles that a block merges: a power of two, up to its number of threads.
    pub tiles_in_a_node: u32,
}

impl Kernel for Fold {
    #[inline(always)]
    unsafe fn run(self) {
        let tile = block_idx_x() * self.tiles_in_a_node + thread_idx_x();
        let has_tile = thread_idx_x() < self.tiles_in_a_node && tile < self.count;
        // SAFETY: `tile` is below `count`, all threads reduce, and one stores.
        unsafe {
            let summary = if has_tile {
                self.tiles.skip(tile.into()).load()
            } else {
                Summary::EMPTY
            };
            let node = block::reduce(summary);
            if thread_idx_x() == 0 {
                self.nodes.skip(block_idx_x().into()).store(node);
            }
        }
    }
}

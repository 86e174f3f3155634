//! Completes a square matrix. Memory limits the speed.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::math::vector::Scalar;
use crate::schedule::tiling::Tiling;
use crate::unrolled;

/// Copies the cells right of the diagonal to those left of it. A block takes a tile, and turns it in
/// shared memory, so that it both reads and writes along rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mirror<T> {
    /// A cell on the diagonal.
    pub corner: Global<T>,
    /// From a row to the next.
    pub pitch: u64,
    /// Of the triangle from the corner, with a side of [`Mirror::SIDE`].
    pub tiling: Tiling,
}

impl<T> Mirror<T> {
    pub const SIDE: u32 = WARP_SIZE;
    /// Odd, so that a column's cells lie in different banks.
    const SHARED_PITCH: u32 = Self::SIDE + 1;
}

impl<T: Scalar> Kernel for Mirror<T> {
    fn shared_bytes(&self) -> u32 {
        Self::SIDE * Self::SHARED_PITCH * size_of::<T>() as u32
    }

    #[inline(always)]
    unsafe fn run(self) {
        let tile = self.tiling.tile(block_idx_x().into());
        let is_pair = |row, column| {
            row < tile.rows && column < tile.columns && (row < column || !tile.on_diagonal)
        };
        let (shared, lane) = (Shared::<T>::at(0), lane_id());
        let source = self
            .corner
            .skip(tile.first_row * self.pitch + tile.first_column + u64::from(lane));
        let target = self
            .corner
            .skip(tile.first_column * self.pitch + tile.first_row + u64::from(lane));
        let mut values = [T::zeroed(); (WARP_SIZE / WARPS_IN_A_BLOCK) as usize];
        // SAFETY: only cells right of the diagonal are read, and only their images written, each by
        // one thread. The barrier separates the shared stores from the loads.
        unsafe {
            unrolled!(PASS in 0 1 2 3 4 5 6 7 => {
                let row = PASS * WARPS_IN_A_BLOCK + warp_id();
                if is_pair(row, lane) {
                    values[PASS as usize] = source.skip(u64::from(row) * self.pitch).load();
                }
            });
            unrolled!(PASS in 0 1 2 3 4 5 6 7 => {
                let row = PASS * WARPS_IN_A_BLOCK + warp_id();
                shared.skip(row * Self::SHARED_PITCH + lane).store(values[PASS as usize]);
            });
            sync_threads();
            unrolled!(PASS in 0 1 2 3 4 5 6 7 => {
                let column = PASS * WARPS_IN_A_BLOCK + warp_id();
                if is_pair(lane, column) {
                    let value: T = shared.skip(lane * Self::SHARED_PITCH + column).load();
                    target.skip(u64::from(column) * self.pitch).store(value);
                }
            });
        }
    }
}

/// Launched with a thread for each of `count` cells down the diagonal from `corner`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ZeroDiagonal<T> {
    pub corner: Global<T>,
    pub pitch: u64,
    pub count: u64,
}

impl<T: Scalar> Kernel for ZeroDiagonal<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let row =
            u64::from(block_idx_x()) * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x());
        if row < self.count {
            // SAFETY: it is one of the cells, and this thread's alone.
            unsafe { self.corner.skip(row * (self.pitch + 1)).store(T::zeroed()) };
        }
    }
}

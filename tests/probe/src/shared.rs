//! A kernel that takes any amount of shared memory.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::shared::Shared;
use tuplewise_gpu::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, thread_idx_x};

/// One block puts the numbers below `count` in shared memory, and stores them from there backwards.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reverse {
    /// Room for `count` words.
    pub output: Global<u32>,
    /// A multiple of the block's size.
    pub count: u32,
}

impl Kernel for Reverse {
    fn shared_bytes(&self) -> u32 {
        4 * self.count
    }

    #[inline(always)]
    unsafe fn run(self) {
        let words = Shared::<u32>::at(0);
        let own = (0..self.count / THREADS_IN_A_BLOCK)
            .map(|round| round * THREADS_IN_A_BLOCK + thread_idx_x());
        // SAFETY: every place is below `count`, and all threads reach the barrier between the stores and the loads.
        unsafe {
            own.clone().for_each(|place| words.skip(place).store(place));
            sync_threads();
            own.for_each(|place| {
                self.output
                    .skip(place.into())
                    .store(words.skip(self.count - 1 - place).load())
            });
        }
    }
}

tuplewise_gpu::entry_point!("reverse", Reverse);

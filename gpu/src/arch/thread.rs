//! A thread's place in its launch, and the block's barrier.

use super::on;

/// The threads in a block, in every kernel. Four warps keep an SM's four schedulers level, and
/// small blocks leave little of the card idle at the end of a launch.
pub const THREADS_IN_A_BLOCK: u32 = 128;

// The barrier and the shuffle are LLVM's intrinsics because the compiler copies `asm!` versions
// into branches, where they deadlock.
#[cfg(target_arch = "nvptx64")]
unsafe extern "C" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    fn barrier(id: u32);
    #[link_name = "llvm.nvvm.barrier0.or"]
    fn barrier_or(vote: u32) -> u32;
}

#[inline(always)]
pub fn thread_idx_x() -> u32 {
    on! {
        // SAFETY: reads a special register.
        gpu: unsafe { core::arch::nvptx::_thread_idx_x() as u32 },
        host: super::emulated::thread().thread_index(),
    }
}

#[inline(always)]
pub fn block_idx_x() -> u32 {
    on! {
        // SAFETY: reads a special register.
        gpu: unsafe { core::arch::nvptx::_block_idx_x() as u32 },
        host: super::emulated::thread().block_index(),
    }
}

/// Waits for the block's threads, and orders their memory accesses.
///
/// # Safety
/// Every thread of the block makes this same call.
#[inline(always)]
pub unsafe fn sync_threads() {
    on! {
        // SAFETY: every thread of the block reaches this barrier, which the caller guarantees.
        gpu: unsafe { barrier(0) },
        host: _ = super::emulated::thread().sync_threads_or(false),
    }
}

/// [`sync_threads`], which also tells every thread whether any voted `true`.
///
/// # Safety
/// As for [`sync_threads`].
#[inline(always)]
pub unsafe fn sync_threads_or(vote: bool) -> bool {
    on! {
        // SAFETY: every thread of the block reaches this barrier, which the caller guarantees.
        gpu: unsafe { barrier_or(vote.into()) != 0 },
        host: super::emulated::thread().sync_threads_or(vote),
    }
}

/// The thread's number in its launch.
#[inline(always)]
pub fn thread_number() -> u64 {
    u64::from(block_idx_x()) * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x())
}

//! The 32 threads that run in step.

use super::{on, thread};

pub const WARP_SIZE: u32 = 32;

#[cfg(target_arch = "nvptx64")]
unsafe extern "C" {
    #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
    fn shfl_down(members: u32, value: u32, distance: u32, last_lane: u32) -> u32;
}

#[inline(always)]
pub fn lane_id() -> u32 {
    thread::thread_idx_x() % WARP_SIZE
}

/// The warp's number in its block.
#[inline(always)]
pub fn warp_id() -> u32 {
    thread::thread_idx_x() / WARP_SIZE
}

/// The `value` of the lane `distance` above this one, or this lane's own where there is none.
///
/// # Safety
/// Every thread of the warp makes this same call.
#[inline(always)]
pub unsafe fn shuffle_down(value: u32, distance: u32) -> u32 {
    on! {
        // SAFETY: the caller's promise.
        gpu: unsafe { shfl_down(u32::MAX, value, distance, WARP_SIZE - 1) },
        host: super::emulated::thread().shuffle_down(value, distance),
    }
}

//! The 32 threads that run in step.

use super::{on, thread};

pub const WARP_SIZE: u32 = 32;

#[cfg(target_arch = "nvptx64")]
unsafe extern "C" {
    #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
    fn shfl_down(members: u32, value: u32, distance: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.up.i32"]
    fn shfl_up(members: u32, value: u32, distance: u32, first_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shfl_idx(members: u32, value: u32, lane: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn vote_ballot(members: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    fn bar_warp(members: u32);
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
        // SAFETY: all 32 lanes of the mask make this call, which the caller guarantees.
        gpu: unsafe { shfl_down(u32::MAX, value, distance, WARP_SIZE - 1) },
        host: emulated_shuffle(value, lane_id() + distance),
    }
}

/// The `value` of the lane `distance` below this one, or this lane's own where there is none.
///
/// # Safety
/// As for [`shuffle_down`].
#[inline(always)]
pub unsafe fn shuffle_up(value: u32, distance: u32) -> u32 {
    on! {
        // SAFETY: all 32 lanes of the mask make this call, which the caller guarantees.
        gpu: unsafe { shfl_up(u32::MAX, value, distance, 0) },
        host: emulated_shuffle(value, lane_id().wrapping_sub(distance)),
    }
}

/// The `value` of this lane, modulo the warp's size.
///
/// # Safety
/// As for [`shuffle_down`].
#[inline(always)]
pub unsafe fn shuffle_idx(value: u32, lane: u32) -> u32 {
    on! {
        // SAFETY: all 32 lanes of the mask make this call, which the caller guarantees.
        gpu: unsafe { shfl_idx(u32::MAX, value, lane, WARP_SIZE - 1) },
        host: emulated_shuffle(value, lane % WARP_SIZE),
    }
}

/// Each lane's `vote`, as the bit of its number.
///
/// # Safety
/// As for [`shuffle_down`].
#[inline(always)]
pub unsafe fn ballot(vote: bool) -> u32 {
    on! {
        // SAFETY: all 32 lanes of the mask make this call, which the caller guarantees.
        gpu: unsafe { vote_ballot(u32::MAX, vote) },
        host: super::emulated::thread().exchange(vote.into()).iter().rfold(0, |votes, vote| votes << 1 | vote),
    }
}

/// Waits for the warp's threads, and orders their memory accesses.
///
/// # Safety
/// As for [`shuffle_down`].
#[inline(always)]
pub unsafe fn sync_warp() {
    on! {
        // SAFETY: all 32 lanes of the mask make this call, which the caller guarantees.
        gpu: unsafe { bar_warp(u32::MAX) },
        host: super::emulated::thread().sync_warp(),
    }
}

#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn emulated_shuffle(value: u32, lane: u32) -> u32 {
    let values = super::emulated::thread().exchange(value);
    values.get(lane as usize).copied().unwrap_or(value)
}

//! What the threads of a warp or a block compute together: reductions, scans, and the [`sort`] kernels built on
//! those two. A reduction follows a fixed binary tree: neighbours first, then pairs of neighbours, and so on.

pub(crate) mod bitonic;
pub mod sort;

use bytemuck::Pod;

use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads};
use crate::arch::warp::{WARP_SIZE, lane_id, shuffle_down, shuffle_idx, shuffle_up, warp_id};
use crate::each_below;
use crate::math::vector::Scalar;

pub const WARPS_IN_A_BLOCK: u32 = THREADS_IN_A_BLOCK / WARP_SIZE;

/// Merges into each lane the values of the lanes that are multiples of `apart` above it, up to `lanes` above.
/// Both are powers of two, and only the first `apart` of every `lanes` get a whole result.
///
/// # Safety
/// Every thread of the warp makes this same call, and `T` is aligned to at least 4 bytes.
#[inline(always)]
pub unsafe fn merge_lanes<T: Pod>(
    mut value: T,
    mut apart: u32,
    lanes: u32,
    merge: impl Fn(T, T) -> T,
) -> T {
    while apart < lanes {
        // SAFETY: the whole warp is here with the same `apart`, and `T` is aligned for words, which the caller
        // guarantees.
        value = merge(value, unsafe { shuffled_down(value, apart) });
        apart *= 2;
    }
    value
}

/// The value of the lane that is so far above this one.
///
/// # Safety
/// As for [`merge_lanes`].
#[inline(always)]
pub unsafe fn shuffled_down<T: Pod>(value: T, apart: u32) -> T {
    // SAFETY: the whole warp is here, and `T` is aligned for words, which the caller guarantees.
    unsafe { map_words(value, |_, bits| shuffle_down(bits, apart)) }
}

/// The value of this lane, modulo the warp's size.
///
/// # Safety
/// As for [`merge_lanes`].
#[inline(always)]
pub(crate) unsafe fn shuffled<T: Pod>(value: T, lane: u32) -> T {
    // SAFETY: the whole warp is here, and `T` is aligned for words, which the caller guarantees.
    unsafe { map_words(value, |_, bits| shuffle_idx(bits, lane)) }
}

/// The least of the warp's values, in every lane. A NaN counts as infinity.
///
/// # Safety
/// Every thread of the warp makes this same call.
#[inline(always)]
pub unsafe fn least_in_warp<T: Scalar>(value: T) -> T {
    let mut least = T::from_f64(f64::INFINITY).lesser(value);
    for level in 0..WARP_SIZE.ilog2() {
        // SAFETY: the whole warp is here, which the caller guarantees. A float is aligned for words.
        least = least.least(unsafe { shuffled(least, lane_id() ^ 1 << level) });
    }
    least
}

/// The sum of `value` over this lane and those before it.
///
/// # Safety
/// Every thread of the warp makes this same call.
#[inline(always)]
pub unsafe fn scan_warp(mut value: u32) -> u32 {
    for level in 0..WARP_SIZE.ilog2() {
        // SAFETY: the whole warp is here, which the caller guarantees.
        let below = unsafe { shuffle_up(value, 1 << level) };
        value += if lane_id() >> level > 0 { below } else { 0 };
    }
    value
}

/// The sum of `value` over the threads before this one, and over all.
///
/// # Safety
/// Every thread of the block makes this same call, nothing else is using the first
/// [`SHARED_BYTES`](crate::arch::kernel::SHARED_BYTES) of shared memory, and a barrier comes before their next use.
#[inline(always)]
pub unsafe fn scan(value: u32) -> (u32, u32) {
    // SAFETY: the caller guarantees all that this asks.
    unsafe { scan_among::<{ WARPS_IN_A_BLOCK as usize }>(value) }
}

/// [`scan`] in a block of so many warps, which is a multiple of four.
///
/// # Safety
/// As for [`scan`].
#[inline(always)]
pub unsafe fn scan_among<const WARPS: usize>(value: u32) -> (u32, u32) {
    // SAFETY: the whole warp is here, which the caller guarantees.
    let sum = unsafe { scan_warp(value) };
    let (mut before, mut total) = (sum - value, 0);
    // SAFETY: all threads reach the barrier, which separates the stores from the loads.
    unsafe {
        if lane_id() == WARP_SIZE - 1 {
            Shared::<u32>::at(0).skip(warp_id()).store(sum);
        }
        sync_threads();
        each_below!(four < WARPS / 4 => {
            let sums: [u32; 4] = Shared::<u32>::at(0).skip(4 * four as u32).load();
            each_below!(k < 4_usize => {
                let warp = 4 * four + k;
                before += if warp + 1 < WARPS && (warp as u32) < warp_id() { sums[k] } else { 0 };
                total += sums[k];
            });
        });
    }
    (before, total)
}

/// # Safety
/// `T` is aligned to at least 4 bytes.
#[inline(always)]
unsafe fn map_words<T: Pod>(mut value: T, mut map: impl FnMut(u32, u32) -> u32) -> T {
    let words = (&raw mut value).cast::<u32>();
    for word in 0..size_of::<T>() / 4 {
        // SAFETY: the word is inside `value`, which is valid with any bits, and aligned as the caller guarantees.
        unsafe { *words.add(word) = map(word as u32, *words.add(word)) };
    }
    value
}

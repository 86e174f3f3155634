//! What the threads of a warp or a block compute together: reductions, scans, and the [`sort`] kernels built on
//! those two. A reduction follows a fixed binary tree: neighbours first, then pairs of neighbours, and so on.

pub mod sort;

use bytemuck::Pod;

use crate::arch::kernel::SHARED_BYTES;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, shuffle_down, shuffle_idx, shuffle_up, warp_id};
use crate::math::vector::Scalar;

pub const WARPS_IN_A_BLOCK: u32 = THREADS_IN_A_BLOCK / WARP_SIZE;

/// Merges every thread's `value`. Thread 0 gets the result.
///
/// # Safety
/// Every thread of the block makes this same call, and nothing else is using the first [`SHARED_BYTES`] of
/// shared memory.
#[inline(always)]
pub unsafe fn reduce<T: Merge + Pod>(value: T) -> T {
    const { assert!(size_of::<T>() as u32 * WARPS_IN_A_BLOCK <= SHARED_BYTES) };
    // SAFETY: the whole block is here with `SHARED_BYTES` free, which the caller guarantees. That is a value
    // for each warp, as asserted.
    unsafe { reduce_by(value, T::merge) }
}

/// [`reduce`] by a function of an earlier value and a later one.
///
/// # Safety
/// As for [`reduce`], for shared memory that has room for a value a warp.
#[inline(always)]
pub unsafe fn reduce_by<T: Pod>(value: T, merge: impl Fn(T, T) -> T + Copy) -> T {
    let words = const {
        assert!(align_of::<T>() >= 4);
        size_of::<T>() as u32 / 4
    };
    let shared = Shared::<u32>::at(0);
    // SAFETY: all threads reach each shuffle and barrier, and the barriers separate the stores from the loads,
    // here and in a later call. `T` is aligned for words, as asserted.
    unsafe {
        let mut value = merge_lanes(value, 1, WARP_SIZE, merge);
        if lane_id() == 0 {
            map_words(value, |word, bits| {
                shared.skip(warp_id() * words + word).store(bits);
                bits
            });
        }
        sync_threads();
        let warp = thread_idx_x() % WARPS_IN_A_BLOCK;
        value = map_words(value, |word, _| shared.skip(warp * words + word).load());
        sync_threads();
        merge_lanes(value, 1, WARPS_IN_A_BLOCK, merge)
    }
}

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
        value = merge(value, unsafe {
            map_words(value, |_, bits| shuffle_down(bits, apart))
        });
        apart *= 2;
    }
    value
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
        least = least.least(unsafe {
            map_words(least, |_, bits| shuffle_idx(bits, lane_id() ^ 1 << level))
        });
    }
    least
}

/// The sum of `value` over the threads before this one, and over all.
///
/// # Safety
/// As for [`reduce`], and a barrier comes before the next use of that shared memory.
#[inline(always)]
pub unsafe fn scan(value: u32) -> (u32, u32) {
    let mut sum = value;
    // SAFETY: all threads reach each shuffle, and the barrier, which separates the stores from the load.
    let [a, b, c, d]: [u32; WARPS_IN_A_BLOCK as usize] = unsafe {
        for level in 0..WARP_SIZE.ilog2() {
            let below = shuffle_up(sum, 1 << level);
            sum += if lane_id() >> level > 0 { below } else { 0 };
        }
        if lane_id() == WARP_SIZE - 1 {
            Shared::<u32>::at(0).skip(warp_id()).store(sum);
        }
        sync_threads();
        Shared::<u32>::at(0).load()
    };
    let if_before = |warp, total| if warp < warp_id() { total } else { 0 };
    (
        sum - value + if_before(0, a) + if_before(1, b) + if_before(2, c),
        a + b + c + d,
    )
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

/// A partial result. Float merges round, so callers fix their order to get the same bits each time.
pub trait Merge: Copy {
    fn merge(self, later: Self) -> Self;
}

/// A sum.
impl Merge for f64 {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        self + later
    }
}

//! Moves the partials of any reduction, by the words that it keeps: through memory, and between threads.

use super::traversal::Memory;
use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::arch::thread::{sync_threads, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, warp_id};
use crate::block::{WARPS_IN_A_BLOCK, shuffled_down};
use crate::ops::reduce::Merge;

/// Where a partial lies: its first word, and the number of words from each to the next.
#[derive(Clone, Copy)]
pub struct Slot {
    pub first: Global<u8>,
    pub stride: u64,
}

impl Slot {
    /// That with this number, among partials that lie one after another.
    #[inline(always)]
    pub fn among(reduction: &impl Merge, partials: Global<u8>, number: u64) -> Self {
        Self {
            first: partials.skip(number * u64::from(reduction.bytes())),
            stride: 1,
        }
    }

    #[inline(always)]
    pub fn word<W: bytemuck::Pod>(self, number: u32) -> Global<W> {
        self.first.cast().skip(u64::from(number) * self.stride)
    }

    /// # Safety
    /// A partial of this reduction was stored there, and no other thread writes it.
    #[inline(always)]
    pub unsafe fn load<M: Memory, X: Merge>(self, reduction: &X) -> X::Partial {
        reduction.map_words(
            reduction.empty(),
            #[inline(always)]
            // SAFETY: each of the partial's words is there, which the caller guarantees.
            |number, _| unsafe { M::load(self.word(number)) },
        )
    }

    /// # Safety
    /// There is aligned room for a partial of this reduction, which no other thread touches.
    #[inline(always)]
    pub unsafe fn store<M: Memory, X: Merge>(self, reduction: &X, partial: X::Partial) {
        reduction.map_words(
            partial,
            #[inline(always)]
            |number, word| {
                // SAFETY: there is room for each of the partial's words, which the caller guarantees.
                unsafe { M::store(self.word(number), word) };
                word
            },
        );
    }
}

/// The shared memory that [`merge_block`] uses, from its start: a multiple of 16 bytes.
pub const fn shared_bytes<X: Merge>() -> u32 {
    size_of::<X::Partial>() as u32 * WARPS_IN_A_BLOCK
}

/// Merges every thread's partial by the fixed tree: neighbours first, then pairs of neighbours, and so on.
/// Thread 0 gets the result.
///
/// # Safety
/// Every thread of the block makes this call with the same reduction, and nothing else is using those
/// [`shared_bytes`].
#[inline(always)]
pub unsafe fn merge_block<X: Merge>(reduction: &X, mine: X::Partial) -> X::Partial {
    let place =
        |warp: u32, number| Shared::<X::Word>::at(0).skip(warp * reduction.words() + number);
    // SAFETY: all threads reach each shuffle and barrier, and the barriers separate the stores from the loads,
    // here and in a later call.
    unsafe {
        let mut partial = merge_lanes(reduction, mine, 1, WARP_SIZE);
        if lane_id() == 0 {
            reduction.map_words(
                partial,
                #[inline(always)]
                |number, word| {
                    place(warp_id(), number).store(word);
                    word
                },
            );
        }
        sync_threads();
        partial = reduction.map_words(
            partial,
            #[inline(always)]
            |number, _| place(thread_idx_x() % WARPS_IN_A_BLOCK, number).load(),
        );
        sync_threads();
        merge_lanes(reduction, partial, 1, WARPS_IN_A_BLOCK)
    }
}

/// [`block::merge_lanes`](crate::block::merge_lanes), for the partials of a reduction.
///
/// # Safety
/// Every thread of the warp makes this call, with the same reduction and numbers.
#[inline(always)]
pub unsafe fn merge_lanes<X: Merge>(
    reduction: &X,
    mut partial: X::Partial,
    mut apart: u32,
    lanes: u32,
) -> X::Partial {
    while apart < lanes {
        let later = reduction.map_words(
            partial,
            #[inline(always)]
            // SAFETY: the whole warp is here with the same `apart`, which the caller guarantees.
            |_, word| unsafe { shuffled_down(word, apart) },
        );
        partial = reduction.merge(partial, later);
        apart *= 2;
    }
    partial
}

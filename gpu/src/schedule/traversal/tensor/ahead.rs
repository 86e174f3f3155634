//! Brings what a block's next two leaves read into the L1 cache. A contraction leaves too few warps to hide
//! the wait for it.

use super::products::{Halves, Layout};
use super::split::Words;
use crate::arch::copy::{commit, prefetch, wait};
use crate::arch::global::Global;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, thread_idx_x};
use crate::arch::warp::WARP_SIZE;
use crate::schedule::traversal::{POINTS_IN_A_LEAF, Points, Variant};
use crate::unrolled;

/// What one access brings.
const SECTOR: u32 = 32;
/// A thread's requests each need a word of their own.
pub const SHARED_BYTES: u32 = 5 * THREADS_IN_A_BLOCK * size_of::<u32>() as u32;

/// The block's threads share the work. They have the first [`SHARED_BYTES`] for it.
///
/// # Safety
/// The halves are those of these columns, whose padded set has the leaf and the next. The thread [`end`]s this.
#[inline(always)]
pub(super) unsafe fn fetch(
    (halves, layout): (&Halves, Layout),
    (variant, columns): (Variant, Points<f32>),
    leaf: u32,
) {
    let (thread, pairs) = (thread_idx_x(), variant.pairs);
    let sink = |request: u32| Shared::at(0).skip(request * THREADS_IN_A_BLOCK + thread);
    wait::<0>();
    // SAFETY: each place is in one of the two leaves, and each sink is this request's alone.
    unsafe {
        if pairs.attributes > 0 {
            let first = columns.at(variant, (leaf + thread % 2) * POINTS_IN_A_LEAF);
            let sector = (thread / 2).min(2 * pairs.attributes - 1);
            let place = first.axis(pairs.width).skip((sector * SECTOR / 4).into());
            prefetch(place.cast(), sink(0));
        }
        // The cache has no room for more than one slab.
        if !layout.has_slabs {
            let words = 2 * layout.steps() * WARP_SIZE;
            unrolled!(PART in 0 1 => {
                let word = (PART * THREADS_IN_A_BLOCK + thread) * (SECTOR / size_of::<Words>() as u32);
                let offset = u64::from(leaf) * u64::from(words) + u64::from(word.min(2 * words - 1));
                let of = |array: Global<Words>| array.skip(offset).cast();
                if PART == 0 || layout.steps() > 2 {
                    prefetch(of(halves.columns), sink(1 + PART));
                    prefetch(of(halves.transposed), sink(3 + PART));
                }
            });
        }
    }
    commit();
}

#[inline(always)]
pub(super) fn end() {
    wait::<0>();
}

//! A distance and a rank in memory. A GPU moves both at once, as each thread's lie in a line of their own.

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::math::vector::Scalar;
use crate::schedule::traversal::Packet;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Aligned([u64; 2]);

/// # Safety
/// As for [`Memory::load`](crate::schedule::traversal::Memory::load), in an array of entries.
#[inline(always)]
pub(super) unsafe fn load_entry<T: Scalar, P: Packet>(at: Global<[T; 2]>) -> [T; 2] {
    // SAFETY: the entry is written, which the caller guarantees, and an array on a GPU is aligned for either size.
    unsafe {
        if const { P::THREADS == 1 } {
            P::load(at)
        } else if size_of::<T>() == 4 {
            let both: u64 = P::load(at.cast());
            [T::from_word(both), T::from_word(both >> 32)]
        } else {
            let Aligned([distance, rank]) = P::load(at.cast());
            [T::from_word(distance), T::from_word(rank)]
        }
    }
}

/// # Safety
/// As for [`Memory::store`](crate::schedule::traversal::Memory::store), in an array of entries.
#[inline(always)]
pub(super) unsafe fn store_entry<T: Scalar, P: Packet>(at: Global<[T; 2]>, entry: [T; 2]) {
    let [distance, rank] = [entry[0].to_word(), entry[1].to_word()];
    // SAFETY: there is room, which the caller guarantees, and an array on a GPU is aligned for either size.
    unsafe {
        if const { P::THREADS == 1 } {
            P::store(at, entry);
        } else if size_of::<T>() == 4 {
            P::store(at.cast(), distance | rank << 32);
        } else {
            P::store(at.cast(), Aligned([distance, rank]));
        }
    }
}

//! A distance and a rank in memory. A GPU moves both at once, as each thread's lie in a line of their own.

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::arch::shared::Shared;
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

/// [`store_entry`], in an array that starts the block's shared memory.
///
/// # Safety
/// As for [`Shared::store`].
#[inline(always)]
pub(super) unsafe fn hold_entry<T: Scalar>(place: u32, entry: [T; 2]) {
    let (words, [distance, rank]) = (
        Shared::<u64>::at(0),
        [entry[0].to_word(), entry[1].to_word()],
    );
    // SAFETY: the caller guarantees the place.
    unsafe {
        match size_of::<T>() {
            4 => words.skip(place).store(distance | rank << 32),
            _ => words.skip(2 * place).store([distance, rank]),
        }
    }
}

/// # Safety
/// [`hold_entry`] has stored it, and a barrier has come since.
#[inline(always)]
pub(super) unsafe fn held_entry<T: Scalar>(place: u32) -> [T; 2] {
    let words = Shared::<u64>::at(0);
    // SAFETY: the caller guarantees the entry.
    let [distance, rank]: [u64; 2] = unsafe {
        match size_of::<T>() {
            4 => {
                let both: u64 = words.skip(place).load();
                [both, both >> 32]
            }
            _ => words.skip(2 * place).load(),
        }
    };
    [T::from_word(distance), T::from_word(rank)]
}

/// The second half of [`held_entry`].
///
/// # Safety
/// As for that.
#[inline(always)]
pub(super) unsafe fn held_key<T: Scalar>(place: u32) -> T {
    // SAFETY: the caller guarantees the entry.
    unsafe { Shared::<T>::at(0).skip(2 * place + 1).load() }
}

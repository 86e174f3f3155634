//! The GPU's packet.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{FourColumns, Memory, Packet};
use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx};
use crate::each_lane;
use crate::math::vector::{Scalar, Vector};

/// A warp whose threads have the rows `V`.
#[derive(Clone, Copy)]
pub(crate) struct Warp<V>(PhantomData<V>);

impl<V: Copy> Memory for Warp<V> {
    #[inline(always)]
    unsafe fn load<E: Pod>(at: Global<E>) -> E {
        // SAFETY: the caller's promise.
        unsafe { at.load() }
    }

    #[inline(always)]
    unsafe fn store<E: Pod>(at: Global<E>, value: E) {
        // SAFETY: the caller's promise.
        unsafe { at.store(value) }
    }

    #[inline(always)]
    unsafe fn read<E: Pod, W: Pod>(at: Global<E>) -> W {
        // SAFETY: the caller's promise.
        unsafe { at.load_vector() }
    }
}

impl<V: Vector> Packet for Warp<V> {
    type Rows = V;
    type Plain = FourColumns;

    const THREADS: u32 = WARP_SIZE;

    #[inline(always)]
    fn thread() -> u32 {
        lane_id()
    }

    #[inline(always)]
    unsafe fn any(vote: bool) -> bool {
        // SAFETY: the caller's promise.
        unsafe { ballot(vote) != 0 }
    }

    #[inline(always)]
    unsafe fn first(value: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { shuffle_idx(value, 0) }
    }

    #[inline(always)]
    unsafe fn of_next<T: Scalar>(value: T) -> T {
        let (word, next) = (value.to_word(), lane_id() + 1);
        // SAFETY: the caller's promise.
        let half =
            |shift: u32| u64::from(unsafe { shuffle_idx((word >> shift) as u32, next) }) << shift;
        T::from_word(if size_of::<T>() == 4 {
            half(0)
        } else {
            half(0) | half(32)
        })
    }

    #[inline(always)]
    fn each_kept(kept: V::Mask, mut visit: impl FnMut(usize)) {
        let ones = V::select(kept, V::constant(1.0), V::constant(0.0));
        each_lane!(lane in V => {
            if ones.lanes()[lane] != Vector::constant(0.0) {
                visit(lane)
            }
        });
    }
}

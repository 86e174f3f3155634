//! The GPU's packet.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{FourColumns, Memory, Packet};
use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx};
use crate::block::least_in_warp;
use crate::each_lane;
use crate::math::vector::{Scalar, Vector};

/// A warp whose threads have the rows `V`.
#[derive(Clone, Copy)]
pub struct Warp<V>(PhantomData<V>);

impl<V: Copy> Memory for Warp<V> {
    #[inline(always)]
    unsafe fn load<E: Pod>(at: Global<E>) -> E {
        // SAFETY: an aligned `E` is written there, and no other thread writes it, which the caller guarantees.
        unsafe { at.load() }
    }

    #[inline(always)]
    unsafe fn store<E: Pod>(at: Global<E>, value: E) {
        // SAFETY: there is aligned room for an `E`, for this thread alone, which the caller guarantees.
        unsafe { at.store(value) }
    }

    #[inline(always)]
    unsafe fn read<E: Pod, W: Pod>(at: Global<E>) -> W {
        // SAFETY: the values never change, and start at a multiple of their number, which the caller guarantees.
        unsafe { at.load_vector() }
    }

    #[inline(always)]
    unsafe fn deliver<E: Pod>(at: Global<E>, value: E) {
        // SAFETY: there is room at a multiple of the size, for this thread alone, which the caller guarantees.
        unsafe { at.store_streaming(value) }
    }

    #[inline(always)]
    unsafe fn raise(at: Global<f64>, value: f64) {
        let (at, bits) = (at.cast::<u64>(), value.to_bits());
        // SAFETY: only atomics touch it, which the caller guarantees. Reading it first keeps threads from queueing.
        unsafe {
            if at.atomic_load() < bits {
                at.atomic_max(bits);
            }
        }
    }
}

// SAFETY: a lane's number is below 32, and the kernels give a thread at most 4 rows, so a warp has up to 128.
unsafe impl<V: Vector> Packet for Warp<V> {
    type Rows = V;
    type Plain = FourColumns;

    const THREADS: u32 = WARP_SIZE;
    const TAKES_SYSTEMS: bool = V::LANES == 1;

    #[inline(always)]
    fn thread() -> u32 {
        lane_id()
    }

    #[inline(always)]
    unsafe fn any(vote: bool) -> bool {
        // SAFETY: the packet is a warp, and all of its threads are here, which the caller guarantees.
        unsafe { ballot(vote) != 0 }
    }

    #[inline(always)]
    unsafe fn votes(votes: <V::Register as Vector>::Mask) -> u32 {
        // SAFETY: the packet is a warp, and all of its threads are here, which the caller guarantees.
        unsafe { ballot(V::Register::any(votes)) }
    }

    #[inline(always)]
    unsafe fn least(values: V) -> V::Scalar {
        // SAFETY: the packet is a warp, and all of its threads are here, which the caller guarantees.
        unsafe { least_in_warp(values.min_lane()) }
    }

    #[inline(always)]
    unsafe fn of_next<T: Scalar>(value: T) -> T {
        let (word, next) = (value.to_word(), lane_id() + 1);
        // SAFETY: the packet is a warp, and all of its threads are here, which the caller guarantees.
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

//! A thread's memory for the values that pass between a schedule and a function that is compiled apart.

use tuplewise_gpu::math::vector::{MOST_LANES, Scalar, Vector};

use super::cpu::CACHE_LINE;

/// Where a value lies in a [`Frame`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Slot {
    start: usize,
    /// All ones if it has a value for each lane, and zero if one batch stands for all.
    lane_mask: usize,
}

impl Slot {
    pub fn is_uniform(self) -> bool {
        self.lane_mask == 0
    }

    /// # Safety
    /// `memory` is a [`Memory`] of this slot's frame, and `V` from `lane` on is within the frame's lanes.
    #[inline(always)]
    pub unsafe fn load<V: Vector>(self, memory: *mut V::Scalar, lane: usize) -> V {
        // SAFETY: the slot has these lanes in `memory`, which the caller guarantees.
        unsafe { self.address(memory, lane).cast::<V>().read_unaligned() }
    }

    /// # Safety
    /// As for [`Slot::load`].
    #[inline(always)]
    pub unsafe fn store<V: Vector>(self, memory: *mut V::Scalar, lane: usize, value: V) {
        // SAFETY: the slot has these lanes in `memory`, which the caller guarantees.
        unsafe {
            self.address(memory, lane)
                .cast::<V>()
                .write_unaligned(value)
        }
    }

    #[inline(always)]
    pub fn address<T>(self, memory: *mut T, lane: usize) -> *mut T {
        memory.wrapping_add(self.start + (lane & self.lane_mask))
    }
}

/// The slots, and what they hold at first.
pub(crate) struct Frame<T> {
    lanes: usize,
    values: Vec<T>,
}

impl<T: Scalar> Frame<T> {
    /// `lanes` is a multiple of [`MOST_LANES`].
    pub fn new(lanes: usize) -> Self {
        Self {
            lanes,
            values: Vec::new(),
        }
    }

    pub fn by_lane(&mut self) -> Slot {
        self.push(T::zeroed(), self.lanes, usize::MAX)
    }

    pub fn uniform(&mut self, value: T) -> Slot {
        self.push(value, MOST_LANES, 0)
    }

    /// The size of a [`Memory`] of this frame.
    pub fn bytes(&self) -> u64 {
        (size_of_val(&*self.values) + CACHE_LINE) as u64
    }

    pub fn memory(&self) -> Memory<T> {
        let mut values = vec![T::zeroed(); self.values.len() + CACHE_LINE / size_of::<T>()];
        let start = values.as_ptr().align_offset(CACHE_LINE);
        values[start..][..self.values.len()].copy_from_slice(&self.values);
        Memory { values, start }
    }

    fn push(&mut self, value: T, length: usize, lane_mask: usize) -> Slot {
        let start = self.values.len();
        self.values.resize(start + length, value);
        Slot { start, lane_mask }
    }
}

/// A thread's copy of a frame.
pub(crate) struct Memory<T> {
    values: Vec<T>,
    start: usize,
}

impl<T> Memory<T> {
    pub fn start(&mut self) -> *mut T {
        self.values.as_mut_ptr().wrapping_add(self.start)
    }
}

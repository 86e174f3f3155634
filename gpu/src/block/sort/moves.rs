//! Kernels that move each value once, and are bound by memory. A block takes [`VALUES_IN_A_MOVE`].

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::unrolled;

pub const VALUES_IN_A_MOVE: u32 = 4 * THREADS_IN_A_BLOCK;

/// Stores `value(k)` at each of this thread's places `k` below `count`, with all the loads first.
///
/// # Safety
/// `to` has room for `count > 0` values, which nothing else in this launch touches.
#[inline(always)]
pub(crate) unsafe fn store_each<T: bytemuck::Pod>(
    to: Global<T>,
    count: u64,
    value: impl Fn(u64) -> T,
) {
    let first = u64::from(block_idx_x()) * u64::from(VALUES_IN_A_MOVE) + u64::from(thread_idx_x());
    let place = |step: u32| first + u64::from(step * THREADS_IN_A_BLOCK);
    let mut values = [T::zeroed(); 4];
    unrolled!(STEP in 0 1 2 3 => {
        values[STEP as usize] = value(place(STEP).min(count - 1));
    });
    unrolled!(STEP in 0 1 2 3 => {
        if place(STEP) < count {
            // SAFETY: the place is below `count`, for which `to` has room, and is this thread's alone.
            unsafe { to.skip(place(STEP)).store(values[STEP as usize]) };
        }
    });
}

/// Sets `count` words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fill {
    pub words: Global<u64>,
    pub count: u64,
    pub value: u64,
}

impl Kernel for Fill {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: `words` has room for `count`, and a launch with a block has a `count` above zero.
        unsafe { store_each(self.words, self.count, |_| self.value) }
    }
}

/// `taken[k] = values[places[k]]`, for `count` of them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Take {
    pub values: Global<u32>,
    pub places: Global<u32>,
    pub taken: Global<u32>,
    pub count: u64,
}

impl Kernel for Take {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: `places` and `taken` have `count` elements, and each place is one of `values`.
        unsafe {
            store_each(self.taken, self.count, |k| {
                let place = self.places.skip(k).load_cached();
                self.values.skip(place.into()).load_cached()
            })
        }
    }
}

/// Copies `count` values to 64 bits each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Widen {
    pub narrow: Global<u32>,
    pub wide: Global<u64>,
    pub count: u64,
}

impl Kernel for Widen {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: both arrays have `count` elements, and `k` is below that.
        unsafe {
            store_each(self.wide, self.count, |k| {
                self.narrow.skip(k).load_cached().into()
            })
        }
    }
}

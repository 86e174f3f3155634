//! Copies points into the layout that pair kernels read. A thread takes a point, and a block a
//! group. One pass over the input, so its time vanishes beside the pairs'.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads_or, thread_idx_x};
use crate::math::vector::Scalar;

/// A set of points, axis by axis: `pitch` first coordinates, then `pitch` second coordinates, and
/// so on; then the attributes, and last the weights if there are any. Each axis is padded up to `pitch`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Packed<T> {
    pub values: Global<T>,
    /// For each group of points, non-zero if a coordinate [needs rescaling](Scalar::needs_rescaling).
    pub needs_rescaling: Global<u32>,
    /// The number of points, rounded up to [`Packed::PITCH_MULTIPLE`].
    pub pitch: u64,
}

impl<T> Packed<T> {
    pub const POINTS_IN_A_GROUP: u32 = THREADS_IN_A_BLOCK;
    /// The most points that a thread loads at once.
    pub const PITCH_MULTIPLE: u64 = 4;
}

/// Launched with a block for each group.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pack<T> {
    pub packed: Packed<T>,
    /// `count` points, and their attributes.
    pub points: Strided<T>,
    pub attributes: Strided<T>,
    /// `count` weights, or [`Global::NONE`] for weights of 1.
    pub weights: Global<T>,
    pub count: u64,
    /// Whether to pack weights at all.
    pub weighted: u32,
}

impl<T: Scalar> Kernel for Pack<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let Packed {
            values,
            needs_rescaling,
            pitch,
        } = self.packed;
        let group = u64::from(block_idx_x());
        let point = group * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x());
        // SAFETY: reads stop at `count` and writes at `pitch`, each thread has its own point, and
        // all threads reduce.
        unsafe {
            let mut is_extreme = false;
            if point < pitch {
                let is_real = point < self.count;
                let width = u64::from(self.points.width);
                let copy = |table: Strided<T>, column, first_axis: u64| {
                    let value = if is_real {
                        table.cell(point, column).load()
                    } else {
                        T::zeroed()
                    };
                    let axis = first_axis + u64::from(column);
                    values.skip(axis * pitch + point).store(value);
                    value
                };
                for column in 0..self.points.width {
                    is_extreme |= copy(self.points, column, 0).needs_rescaling();
                }
                for column in 0..self.attributes.width {
                    copy(self.attributes, column, width);
                }
                if self.weighted != 0 {
                    let is_given = is_real && !self.weights.is_none();
                    let weight = if is_given {
                        self.weights.skip(point).load()
                    } else {
                        T::from_f64(1.0)
                    };
                    values
                        .skip((width + u64::from(self.attributes.width)) * pitch + point)
                        .store(weight);
                }
            }
            let group_needs_rescaling = u32::from(sync_threads_or(is_extreme));
            if thread_idx_x() == 0 {
                needs_rescaling.skip(group).store(group_needs_rescaling);
            }
        }
    }
}

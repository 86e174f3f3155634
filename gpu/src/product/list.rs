//! A column of a product, as a function of the rows reads it.

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::index::Place;
use crate::vector::Scalar;

/// The values `(first + index * step) / divisor`, which take no memory. With integers up to 2^53 above
/// and below the line, each is the `f64` nearest to its decimal.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Steps {
    pub first: f64,
    pub step: f64,
    pub divisor: f64,
}

impl Steps {
    pub const INDICES: Self = Self {
        first: 0.0,
        step: 1.0,
        divisor: 1.0,
    };

    #[inline(always)]
    pub fn value<T: Scalar>(self, index: u64) -> T {
        let whole = self.first + index as f64 * self.step;
        T::from_f64(if self.divisor == 1.0 {
            whole
        } else {
            whole / self.divisor
        })
    }
}

/// A column's place in the rows' numbers, and its list on a GPU.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct List {
    pub place: Place,
    /// Its values, of the job's type; or [`Global::NONE`] if it is `steps`.
    pub values: Global<u8>,
    pub steps: Steps,
}

impl List {
    /// # Safety
    /// The index is below the place's radix, and the values have the type `T`.
    #[inline(always)]
    pub(crate) unsafe fn value<T: Scalar>(&self, index: u64) -> T {
        if self.values.is_none() {
            self.steps.value(index)
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.values.cast::<T>().skip(index).load_cached() }
        }
    }
}

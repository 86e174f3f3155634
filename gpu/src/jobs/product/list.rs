//! A column of a product, as a function of the rows reads it.

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::each_lane;
use crate::math::index::Place;
use crate::math::vector::{Scalar, Vector};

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
        let mut value = self.first + index as f64 * self.step;
        if self.divisor != 1.0 {
            // Or else the compiler divides every time.
            core::hint::cold_path();
            value /= self.divisor;
        }
        T::from_f64(value)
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
    /// The value at an index for each lane.
    ///
    /// # Safety
    /// The indices are below the place's radix, and the values have the lanes' type.
    #[inline(always)]
    pub(crate) unsafe fn values<V: Vector>(&self, indices: &[u64]) -> V {
        let (mut values, stored) = (V::zeroed(), self.values.cast::<V::Scalar>());
        if stored.is_none() {
            each_lane!(lane in V => { values.lanes_mut()[lane] = self.steps.value(indices[lane]) });
        } else {
            // SAFETY: the index is below the radix, and the list has so many values of this type, which the
            // caller guarantees.
            each_lane!(lane in V => { values.lanes_mut()[lane] = unsafe { stored.skip(indices[lane]).load_cached() } });
        }
        values
    }
}

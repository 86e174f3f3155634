//! Finds a key's slot. A cheap estimate is never above it, and exact comparisons with the edges then raise it.
//!
//! For edges that are about evenly spaced, in the quantity or in its logarithm, one comparison is enough. The host fits
//! the estimate to the edges, and works out how many it needs with every rounding counted in.

use bytemuck::Zeroable;

use super::shape::Shape;
use crate::arch::global::Global;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::Memory;

/// The function of the key in which the edges are about evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spacing(pub(super) u32);

impl Spacing {
    pub const LINEAR: Self = Self(0);
    /// This and the next are for keys that are not negative.
    pub const ROOT: Self = Self(1);
    pub const LOGARITHMIC: Self = Self(2);

    /// It never falls as the key rises, but for the error of a [rough root](Vector::rough_sqrt).
    #[inline(always)]
    pub fn of<V: Vector>(self, keys: V) -> V {
        match self {
            Self::LINEAR => keys,
            Self::ROOT => keys.rough_sqrt(),
            // A float's bits are a rough logarithm. They become the fraction of a number from 1 to 2.
            _ => keys.map_lanes(
                #[inline(always)]
                |key| {
                    let exponent_bits = V::Scalar::MAX_EXPONENT.ilog2() + 1;
                    let one = V::Scalar::from_f64(1.0).to_word();
                    Scalar::from_word(key.to_word() >> exponent_bits | one)
                },
            ),
        }
    }
}

/// One axis's bins. A key's estimate is `bins` times its spacing's `scale` and `offset`, from 0 to `bins`, and rounded.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Binning<T> {
    /// The least key of each slot after the first, and then NaN, which no key passes, up to their [count](Binning::count).
    pub thresholds: Global<T>,
    /// The least and the greatest key that is in a bin.
    pub lowest: T,
    pub highest: T,
    pub scale: T,
    pub offset: T,
    pub bins: u32,
    /// A power of two. An estimate is less than twice this below its slot.
    pub first_step: u32,
}

impl<T: Scalar> Binning<T> {
    /// The thresholds that a search can read.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.bins + 1 + self.first_step
    }

    #[inline(always)]
    pub(super) fn holds<V: Vector<Scalar = T>>(&self, keys: V) -> V::Mask {
        V::splat(self.lowest).at_most(keys) & keys.at_most(V::splat(self.highest))
    }

    /// The part of each estimate that is worked out for all lanes at once.
    #[inline(always)]
    pub fn estimates<V: Vector<Scalar = T>>(&self, spacing: Spacing, keys: V) -> V {
        let shares = (spacing.of(keys)).mul_add(V::splat(self.scale), V::splat(self.offset));
        if cfg!(target_arch = "nvptx64") {
            return shares;
        }
        let shares = V::zeroed().greater(shares).lesser(V::constant(1.0));
        shares.mul_add(V::splat(T::from_u32(self.bins)), in_last_bits(V::zeroed()))
    }

    /// The estimate, from a lane of [`Binning::estimates`].
    #[inline(always)]
    pub(super) fn estimate(&self, lane: T) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return crate::arch::float::rounded_share(lane.widen() as f32, self.bins);
        #[cfg(not(target_arch = "nvptx64"))]
        last_bits(lane)
    }

    /// Calls `compare` with each step of a search on this axis.
    #[inline(always)]
    pub(super) fn each_step(&self, (shape, axis): (Shape, u32), mut compare: impl FnMut(u32)) {
        if shape.is_searched(axis) {
            let mut step = self.first_step;
            while step > 1 {
                compare(step);
                step /= 2;
            }
        }
        compare(1)
    }

    /// The slot of a key, given its lane of [`Binning::estimates`].
    ///
    /// # Safety
    /// The thresholds are written, and this is the shape's axis.
    #[inline(always)]
    pub unsafe fn slot<M: Memory>(&self, on: (Shape, u32), key: T, estimate: T) -> u32 {
        let mut slot = self.estimate(estimate);
        self.each_step(
            on,
            #[inline(always)]
            |step| {
                // SAFETY: no slot is above `bins + 1`, as no key passes a later threshold.
                let threshold: T =
                    unsafe { M::read(self.thresholds.skip((slot + step - 1).into())) };
                slot += core::hint::select_unpredictable(threshold <= key, step, 0);
            },
        );
        slot
    }
}

/// Whole numbers below 2^23, as floats whose [last bits](last_bits) they are. Adding to those rounds to a whole number.
#[inline(always)]
pub(super) fn in_last_bits<V: Vector>(numbers: V) -> V {
    numbers + V::constant((1_u64 << V::Scalar::MANTISSA_BITS) as f64)
}

/// The whole number below 2^23 that was added to a float's greatest power of two with no fraction.
#[inline(always)]
pub fn last_bits<T: Scalar>(value: T) -> u32 {
    value.to_word() as u32 & ((1 << f32::MANTISSA_BITS) - 1)
}

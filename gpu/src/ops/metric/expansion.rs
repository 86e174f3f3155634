//! The squared distance between wide rows as `|x|^2 + |y|^2 - 2 x.y`, which takes one multiply-add an axis where
//! differences take two instructions. A pair takes that value only if its own norms show that little has cancelled.
//!
//! # The bound
//!
//! Let `u` be the unit roundoff, `S = |x|^2 + |y|^2`, and `D` the true squared distance. To first order in `u`:
//!
//! 1. A norm is a compensated sum, so it is within `3u` of itself. The sum `s` of two is within `4u S`.
//! 2. The product `p` is summed in runs. A term is rounded at most `k` times: once for each axis of its run, and once
//!    for each run after the first. As `2 |x_i y_i| <= x_i^2 + y_i^2`, `2p` is within `k u S`.
//! 3. So `e = s - 2p`, which is rounded once, is within `(k + 4) u S + u e` of `D`.
//! 4. It is accepted if `e >= s (k + 6) / B`. Then it is within `(B + 1) u e`, and its root within `(B + 3) u / 2`.
//!
//! `B` is [`Expansion::ROUNDINGS`], which makes that less than 1e-5 in `f32` and 1e-13 in `f64`. Step 4 has `2u S` to
//! spare, for the terms in `u^2`, which come to less than `u S / 2` up to [`WIDEST`], and for underflow: an accepted `e`
//! is at least [`Scalar::TINY_SQUARE`], so all that can underflow is less than `u S / 8`. Nothing overflows, as a
//! norm that is too large is made NaN, and NaN is never accepted. Equal rows have `D = 0`, so by step 3 neither are they.
//!
//! Past a width of 4,096 the share in step 4 stops at a half. The bound then grows as `k`, and so as the width's root.

use super::{Axes, Measure, MetricKind, Variant};
use crate::math::vector::{Scalar, Vector};

/// Below this many axes, the test costs much of what the product saves.
pub(super) const NARROWEST: u32 = 64;
pub(super) const WIDEST: u32 = 1 << 16;

/// How rows of one width are multiplied, and which results are accepted.
#[derive(Clone, Copy)]
pub struct Expansion<T> {
    /// The axes whose products are added one after another, from zero. Those sums are then added in order.
    pub run: u32,
    /// The least share of the two norms that a squared distance must keep.
    share: T,
}

impl<T: Scalar> Expansion<T> {
    /// The roundings by which an accepted value can be off, less one.
    pub const ROUNDINGS: u32 = if size_of::<T>() == 4 { 330 } else { 1790 };
    /// Every run is a multiple of this. Short runs let rows of positive values pass, which keep about a quarter.
    pub const SHORTEST_RUN: u32 = if size_of::<T>() == 4 { 32 } else { 256 };

    /// For the axes of a variant that [expands](Variant::expands).
    #[inline(always)]
    pub fn new(axes: u32) -> Self {
        let run = Self::SHORTEST_RUN.max(1 << (axes | 1).ilog2().div_ceil(2));
        let roundings = run.min(axes) + (axes.saturating_sub(1) >> run.trailing_zeros());
        let share = T::from_u32(roundings + 6) * T::from_f64(1.0 / f64::from(Self::ROUNDINGS));
        Self {
            run,
            share: share.lesser(T::from_f64(0.5)),
        }
    }

    /// The least squared distance that is accepted, given the sum of two [`SquaredNorm`]s.
    #[inline(always)]
    pub fn least<V: Vector<Scalar = T>>(self, norms: V) -> V {
        norms.mul_add(V::splat(self.share), V::constant(T::TINY_SQUARE))
    }

    /// The squared distances, and which of them are accepted. Those are neither tiny nor huge.
    #[inline(always)]
    pub fn squares<V: Vector<Scalar = T>>(self, norms: V, products: V) -> (V, V::Mask) {
        let squares = products.mul_add(V::constant(-2.0), norms);
        (squares, self.least(norms).at_most(squares))
    }

    /// Whether the product could be accepted, given the sum of the squared differences. Where it is, both sums are
    /// within 1e-4 of the true one.
    #[inline(always)]
    pub fn may_accept<V: Vector<Scalar = T>>(self, norms: V, squares: V) -> V::Mask {
        (self.least(norms) * V::constant(0.999)).at_most(squares)
    }
}

/// The sum of a row's squares, by Kahan's method.
#[derive(Clone, Copy)]
pub struct SquaredNorm<V> {
    sum: V,
    lost: V,
}

impl<V: Vector> Default for SquaredNorm<V> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            sum: V::zeroed(),
            lost: V::zeroed(),
        }
    }
}

impl<V: Vector> SquaredNorm<V> {
    /// Takes in the next axis.
    #[inline(always)]
    pub fn include(&mut self, value: V) {
        let term = value.mul_add(value, self.lost);
        let sum = self.sum + term;
        (self.sum, self.lost) = (sum, term - (sum - self.sum));
    }

    /// NaN if a distance from the row could be huge.
    #[inline(always)]
    pub fn value(self) -> V {
        let is_in_range = self.sum.less(V::constant(V::Scalar::HUGE_SQUARE / 8.0));
        V::select(is_in_range, self.sum, V::constant(f64::NAN))
    }
}

impl Variant {
    /// Whether a pair's squared distance comes from its [`Expansion`], where that is accepted.
    #[inline(always)]
    pub fn expands(self) -> bool {
        self.is_wide & self.kind.sums_squares() & !self.is_periodic
    }

    /// Whether an expansion takes the rows' norms to be 1.
    #[inline(always)]
    pub fn has_unit_rows(self) -> bool {
        self.kind == MetricKind::COSINE
    }

    /// Whether it expands, and reads the rows' norms.
    #[inline(always)]
    pub fn needs_norms(self) -> bool {
        self.expands() & !self.has_unit_rows()
    }
}

impl<T: Scalar, F: Fn(u32) -> T + Copy> Measure<T, F> {
    /// [`Expansion::may_accept`], given the [distances by differences](Measure::by_differences).
    #[inline(always)]
    pub fn may_expand<V: Vector<Scalar = T>>(self, norms: V, distances: V) -> V::Mask {
        let squares = match self.variant.kind {
            MetricKind::SQUARED => distances,
            MetricKind::COSINE => distances + distances,
            _ => distances * distances,
        };
        Expansion::new(self.variant.axes).may_accept(norms, squares)
    }

    /// [`Measure::distances`] for a variant that expands. Differences come first if the batch `is_close`, which
    /// changes only the speed. That is then set if this batch had no product accepted, as a guess about the next.
    ///
    /// # Safety
    /// As for [`norms`].
    #[inline(always)]
    pub unsafe fn in_either_order<V: Vector<Scalar = T>>(
        self,
        pairs: impl Axes<Vector = V>,
        is_close: &mut bool,
    ) -> V {
        // SAFETY: the rows were prepared for the variant, and every thread of the batch is here, which the caller
        // guarantees. `any` gives all of them one answer.
        unsafe {
            let (was_close, mut by_differences) = (*is_close, V::zeroed());
            if was_close {
                by_differences = self.by_differences(pairs);
                if !pairs.any(self.may_expand(norms(pairs, self.variant), by_differences)) {
                    return by_differences;
                }
            }
            let (squares, is_accepted) = expanded(pairs, self.variant);
            *is_close = !pairs.any(is_accepted);
            if !was_close && pairs.any(!is_accepted) {
                by_differences = self.by_differences(pairs);
            }
            V::select(is_accepted, self.of_squares(squares), by_differences)
        }
    }
}

/// The sum of each pair's two squared norms.
///
/// # Safety
/// As for [`Measure::distances`], with a variant that expands.
#[inline(always)]
pub unsafe fn norms<A: Axes>(pairs: A, variant: Variant) -> A::Vector {
    if variant.has_unit_rows() {
        return Vector::constant(2.0);
    }
    // SAFETY: the rows were prepared for the variant, which the caller guarantees, and it needs norms.
    let (of_rows, of_columns) = unsafe { pairs.squared_norms(variant.axes) };
    of_rows + of_columns
}

/// The squared distances by expansion, and which of them are accepted.
///
/// # Safety
/// As for [`norms`].
#[inline(always)]
pub unsafe fn expanded<V: Vector>(pairs: impl Axes<Vector = V>, variant: Variant) -> (V, V::Mask) {
    // SAFETY: the caller guarantees the same.
    let (products, norms) = unsafe { (products(pairs, variant), norms(pairs, variant)) };
    Expansion::new(variant.axes).squares(norms, products)
}

/// In an expansion's runs, or for an inner product in those of [`Axes::sum`].
///
/// # Safety
/// As for [`Measure::distances`].
#[inline(always)]
pub unsafe fn products<V: Vector>(pairs: impl Axes<Vector = V>, variant: Variant) -> V {
    let run = match variant.kind {
        MetricKind::INNER_PRODUCT => variant.run(),
        _ => Expansion::<V::Scalar>::new(variant.axes).run,
    };
    // SAFETY: the rows have the axes, and every thread of the batch is here, which the caller guarantees.
    unsafe {
        pairs.sum_in_runs(
            variant.axes,
            run,
            #[inline(always)]
            |sum, u: V, v, _| u.mul_add(v, sum),
        )
    }
}

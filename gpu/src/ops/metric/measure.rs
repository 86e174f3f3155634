//! The arithmetic of every kind of metric. Each uses correctly rounded operations in one order, and treats its
//! two rows alike, so a distance has the same bits on every processor and from either side.

use super::expansion::{Expansion, norms, products};
use super::images::Images;
use super::{Axes, MetricKind, Variant};
use crate::math::vector::{Scalar, Vector, series};

/// A kind of metric, and all that it needs besides two rows.
#[derive(Clone, Copy)]
pub struct Measure<T, F> {
    pub variant: Variant,
    /// The rows' width before they were prepared.
    pub width: T,
    /// Minkowski's `p`.
    pub power: T,
    /// What [`MetricKind::STANDARDISED`] multiplies the difference along an axis by; or in a periodic box,
    /// the side along it.
    pub factor: F,
}

/// Calls a method of [`Axes`] with a step that is certain to be inlined, and so takes on the caller's
/// instruction set. It hides an `unsafe` block: use it only where the conditions of [`Measure::distances`]
/// hold.
macro_rules! over {
    ($pairs:ident.$method:ident($axes:expr, $step:expr)) => {
        // SAFETY: the rows have the variant's axes, and every thread of the batch is here, as
        // `Measure::distances` requires. No condition on the way here differs between threads.
        unsafe {
            $pairs.$method(
                $axes,
                #[inline(always)]
                $step,
            )
        }
    };
}
pub(super) use over;

impl<T: Scalar, F: Fn(u32) -> T + Copy> Measure<T, F> {
    /// # Safety
    /// The rows were prepared for this kind of metric and number of axes, and every thread that shares the
    /// batch makes this call, with the same variant. If the kind or a box needs `factor`, that takes every
    /// axis.
    #[inline(always)]
    pub unsafe fn distances<V: Vector<Scalar = T>, A: Axes<Vector = V>>(self, pairs: A) -> V {
        let Self {
            variant, factor, ..
        } = self;
        let (kind, zero, one) = (variant.kind, V::constant(0.0), V::constant(1.0));
        let images = self.images(pairs);
        // An expansion and an inner product share this loop, as a module has no room for two.
        let mut dot = zero;
        if const { A::EXPANDS } && (variant.expands() | (kind == MetricKind::INNER_PRODUCT)) {
            // SAFETY: the rows have the variant's axes, and every thread of the batch is here.
            dot = unsafe { products(pairs, variant) };
        }
        if matches!(
            kind,
            MetricKind::EUCLIDEAN | MetricKind::SQUARED | MetricKind::COSINE
        ) {
            // SAFETY: the rows were prepared for the variant, and every thread of the batch is here, which the caller
            // guarantees. `any` gives all of them one answer.
            unsafe {
                let (mut sums, mut is_accepted, mut any_is_left) = (zero, one.less(zero), true);
                if const { A::EXPANDS } && variant.expands() {
                    (sums, is_accepted) =
                        Expansion::new(variant.axes).squares(norms(pairs, variant), dot);
                    any_is_left = pairs.any(!is_accepted);
                }
                if any_is_left {
                    sums = V::select(is_accepted, sums, squares(images, variant));
                }
                self.of_any_squares(pairs, sums)
            }
        } else if kind == MetricKind::INNER_PRODUCT {
            if const { !A::EXPANDS } {
                dot = over!(pairs.sum(variant, |sum, u: V, v, _| u.mul_add(v, sum)));
            }
            // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
            let dot = unsafe { past_overflow(pairs, variant, dot) };
            // Unlike a negation, this never gives -0.
            zero - dot
        } else if kind == MetricKind::STANDARDISED {
            over!(pairs.sum(variant, move |sum, u, v, axis| {
                add_square(sum, (u - v) * V::splat(factor(axis)))
            }))
            .sqrt()
        } else if kind == MetricKind::HAMMING {
            over!(pairs.sum(variant, move |sum, u, v, _| sum
                + V::select(u.equals(v), zero, one)))
                / V::splat(self.width)
        } else if A::TAKES_HEAVY && kind == MetricKind::CANBERRA {
            over!(pairs.sum(variant, |sum, u, v, _| {
                sum + (u - v).magnitude() / or_one(u.magnitude() + v.magnitude())
            }))
        } else if kind.counts_bits() {
            // SAFETY: the rows were prepared for this kind, so as bits, and every thread of the batch is here.
            unsafe { self.boolean(pairs) }
        } else if A::TAKES_HEAVY && kind == MetricKind::JENSEN_SHANNON {
            // SAFETY: the rows were prepared for this kind, so as shares, and every thread of the batch is here.
            unsafe { self.jensen_shannon(pairs) }
        } else if A::TAKES_HEAVY && kind == MetricKind::HAVERSINE {
            // SAFETY: points on the sphere are prepared with three axes.
            unsafe { haversine([pairs.load(0), pairs.load(1), pairs.load(2)]) }
        } else {
            // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
            let apart = unsafe { self.of_magnitudes(images) };
            if kind == MetricKind::BRAY_CURTIS {
                apart / over!(pairs.sum(variant, |sum, u, v, _| sum + (u + v).magnitude()))
            } else if A::TAKES_HEAVY && kind == MetricKind::MINKOWSKI {
                // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
                unsafe { self.minkowski(pairs, apart) }
            } else {
                apart
            }
        }
    }

    /// The distances of a kind that [sums squares](MetricKind::sums_squares), from sums that are neither tiny nor huge.
    #[inline(always)]
    pub fn of_squares<V: Vector<Scalar = T>>(self, squares: V) -> V {
        if self.variant.kind == MetricKind::SQUARED {
            squares
        } else if self.variant.kind == MetricKind::COSINE {
            (squares * V::constant(0.5)).lesser(V::constant(2.0))
        } else {
            squares.sqrt_in_range()
        }
    }

    /// The distances of such a kind, from the squared differences alone.
    ///
    /// # Safety
    /// As for [`Measure::distances`].
    #[inline(always)]
    pub unsafe fn by_differences<V: Vector<Scalar = T>>(self, pairs: impl Axes<Vector = V>) -> V {
        // SAFETY: the rows have the variant's axes, and every thread of the batch is here, which the caller guarantees.
        unsafe { self.of_any_squares(pairs, squares(self.images(pairs), self.variant)) }
    }

    /// # Safety
    /// As for [`Measure::distances`].
    #[inline(always)]
    pub(crate) unsafe fn of_any_squares<V: Vector<Scalar = T>>(
        self,
        pairs: impl Axes<Vector = V>,
        squares: V,
    ) -> V {
        if self.variant.kind == MetricKind::EUCLIDEAN && self.variant.needs_rescaling {
            // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
            unsafe { root(self.images(pairs), self.variant, squares) }
        } else {
            self.of_squares(squares)
        }
    }

    /// [`Measure::distances`], for code that needs only the Euclidean, squared, city block, Chebyshev and
    /// Minkowski kinds, of rows too narrow to [expand](Variant::expands).
    ///
    /// # Safety
    /// As for [`Measure::distances`].
    #[inline(always)]
    pub(crate) unsafe fn minkowski_family<V: Vector<Scalar = T>>(
        self,
        pairs: impl Axes<Vector = V>,
    ) -> V {
        let (variant, kind) = (self.variant, self.variant.kind);
        if matches!(kind, MetricKind::EUCLIDEAN | MetricKind::SQUARED) {
            // SAFETY: the rows have the variant's axes, and every thread of the batch is here, which the caller
            // guarantees.
            let squares = unsafe { squares(pairs, variant) };
            if kind == MetricKind::SQUARED {
                return squares;
            }
            // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
            unsafe { root(pairs, variant, squares) }
        } else {
            // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
            let apart = unsafe { self.of_magnitudes(pairs) };
            if kind == MetricKind::MINKOWSKI {
                // SAFETY: the rows have the variant's axes, and every thread of the batch takes this branch.
                unsafe { self.minkowski(pairs, apart) }
            } else {
                apart
            }
        }
    }

    #[inline(always)]
    pub(super) fn images<A>(self, pairs: A) -> Images<A, F> {
        Images {
            pairs,
            is_periodic: self.variant.is_periodic,
            side: self.factor,
        }
    }

    /// The sum of the differences' magnitudes, or for Chebyshev and Minkowski the greatest.
    ///
    /// # Safety
    /// As for [`Measure::distances`].
    #[inline(always)]
    unsafe fn of_magnitudes<V: Vector<Scalar = T>>(self, pairs: impl Axes<Vector = V>) -> V {
        let (variant, mut sum) = (self.variant, V::constant(0.0));
        let wants_sum = matches!(
            variant.kind,
            MetricKind::CITY_BLOCK | MetricKind::BRAY_CURTIS
        );
        if wants_sum | variant.needs_rescaling {
            sum = over!(pairs.sum(variant, |sum, u, v, _| sum + (u - v).magnitude()));
        }
        if wants_sum {
            return sum;
        }
        let longest = over!(pairs.fold(0..variant.axes, |most, u, v, _| {
            most.greatest((u - v).magnitude())
        }));
        // A maximum passes over NaN, and a sum of magnitudes is NaN for no other cause.
        V::select(sum.equals(sum), longest, sum)
    }

    /// Differences are taken as shares of the `longest`, so that no power overflows.
    ///
    /// # Safety
    /// As for [`Measure::distances`].
    #[inline(always)]
    unsafe fn minkowski<V: Vector<Scalar = T>>(
        self,
        pairs: impl Axes<Vector = V>,
        longest: V,
    ) -> V {
        let (zero, power, divisor) = (V::constant(0.0), V::splat(self.power), or_one(longest));
        let images = self.images(pairs);
        let powers = over!(pairs.sum(self.variant, move |sum, u, v, axis| {
            let share = images.apart(u - v, axis) / divisor;
            sum + V::select(zero.less(share), (power * series::ln(share)).exp(), zero)
        }));
        let is_ordinary = zero.less(longest) & longest.less(V::constant(f64::INFINITY));
        V::select(
            is_ordinary,
            longest * (series::ln(powers) / power).exp(),
            longest,
        )
    }

    /// With the two shares as multiples `a` and `b` of their mean, an axis adds `a ln a + b ln b`.
    /// They add up to exactly 2, so the terms of nearly equal rows cancel as they should.
    ///
    /// # Safety
    /// As for [`Measure::distances`], with rows that were prepared as shares.
    #[inline(always)]
    unsafe fn jensen_shannon<V: Vector<Scalar = T>>(self, pairs: impl Axes<Vector = V>) -> V {
        let divergence = over!(pairs.sum(self.variant, |sum, p, q, _| {
            let more = p.greater(q);
            let a = (more + more) / or_one(p + q);
            let b = V::constant(2.0) - a;
            (p + q).mul_add(a.mul_add(series::ln(a), b * series::ln(b)), sum)
        }));
        // SAFETY: shares are followed by one more axis.
        let penalties = unsafe { pairs.load(self.variant.axes) };
        let divergence = divergence.greater(V::constant(0.0)) * V::constant(0.25);
        divergence.sqrt() + penalties.0 + penalties.1
    }

    /// # Safety
    /// As for [`Measure::distances`], with rows that were prepared as bits.
    #[inline(always)]
    unsafe fn boolean<V: Vector<Scalar = T>>(self, pairs: impl Axes<Vector = V>) -> V {
        let Variant { kind, axes, .. } = self.variant;
        let both = over!(pairs.fold(0..axes, |count, u, v, _| {
            count
                + u.zip_lanes(
                    v,
                    #[inline(always)]
                    |u, v| T::from_u32((u.to_word() & v.to_word()).count_ones()),
                )
        }));
        // SAFETY: bits are followed by their count.
        let (in_row, in_column) = unsafe { pairs.load(axes) };
        let (only_row, only_column) = (in_row - both, in_column - both);
        let (width, differing) = (V::splat(self.width), only_row + only_column);
        let (top, bottom) = if kind == MetricKind::YULE {
            let (crossed, neither) = (only_row * only_column, width - both - differing);
            (crossed + crossed, or_one(both.mul_add(neither, crossed)))
        } else if kind == MetricKind::RUSSELL_RAO {
            (width - both, width)
        } else if kind == MetricKind::DIFFERING_BITS {
            (differing, width)
        } else if kind == MetricKind::JACCARD {
            (differing, or_one(both + differing))
        } else if kind == MetricKind::DICE {
            (differing, in_row + in_column)
        } else if kind == MetricKind::SOKAL_SNEATH {
            (differing + differing, both + differing + differing)
        } else {
            (differing + differing, width + differing)
        };
        top / bottom
    }
}

/// # Safety
/// As for [`Measure::distances`].
#[inline(always)]
pub(super) unsafe fn squares<A: Axes>(pairs: A, variant: Variant) -> A::Vector {
    over!(pairs.sum(variant, |sum: A::Vector, u, v, _| {
        sum.add_squared_difference(u, v)
    }))
}

/// The root of `squares`, which are summed again at another scale where they left the type's range.
///
/// # Safety
/// As for [`Measure::distances`].
#[inline(always)]
pub(super) unsafe fn root<V: Vector, A: Axes<Vector = V>>(
    pairs: A,
    variant: Variant,
    squares: V,
) -> V {
    if !variant.needs_rescaling {
        return squares.sqrt_in_range();
    }
    let tiny = squares.less(V::constant(V::Scalar::TINY_SQUARE));
    let huge = V::constant(V::Scalar::HUGE_SQUARE).less(squares);
    let scale = V::select(
        huge,
        V::constant(1.0 / V::Scalar::RESCALE),
        V::constant(1.0),
    );
    let scale = V::select(tiny, V::constant(V::Scalar::RESCALE), scale);
    // SAFETY: every thread of the batch is here, as `needs_rescaling` is the same in all of them.
    let rescaled = if unsafe { pairs.any(tiny | huge) } {
        let pairs = pairs.seldom();
        let again = over!(pairs.sum(variant, move |sum, u, v, _| add_square(
            sum,
            (u - v) * scale
        )));
        // Otherwise a sum that is in range comes out as it was, and need not be kept.
        if const { A::EXPANDS } && variant.expands() {
            V::select(tiny | huge, again, squares)
        } else {
            again
        }
    } else {
        squares
    };
    rescaled.sqrt() / scale
}

/// A `sum` of products, which is taken again at a smaller scale where it overflowed.
///
/// # Safety
/// As for [`Measure::distances`].
#[inline(always)]
unsafe fn past_overflow<V: Vector>(pairs: impl Axes<Vector = V>, variant: Variant, sum: V) -> V {
    let is_finite = sum.magnitude().less(V::constant(f64::INFINITY));
    // SAFETY: every thread of the batch is here, as `needs_rescaling` is the same in all of them.
    if !variant.needs_rescaling || !unsafe { pairs.any(!is_finite) } {
        return sum;
    }
    let (down, up) = (
        V::constant(1.0 / V::Scalar::RESCALE),
        V::constant(V::Scalar::RESCALE),
    );
    let pairs = pairs.seldom();
    // Not fused: opposite products would leave their rounding error, which can itself overflow.
    let again = over!(pairs.sum(variant, move |sum, u: V, v, _| sum
        + (u * down) * (v * down)));
    // An infinite value gives NaN with one that the scale has made zero.
    V::select(!is_finite & again.equals(again), again * up * up, sum)
}

/// The angle between two points on a sphere. The chord to the other's antipode is computed too,
/// which keeps opposite points as accurate as close ones.
#[inline(always)]
fn haversine<V: Vector>([latitudes, longitudes, cosines]: [(V, V); 3]) -> V {
    let (zero, half) = (V::constant(0.0), V::constant(0.5));
    let (north, _) = series::sin_cos_magnitudes((latitudes.0 - latitudes.1) * half);
    let (middle, _) = series::sin_cos_magnitudes((latitudes.0 + latitudes.1) * half);
    let (east, across) = series::sin_cos_magnitudes((longitudes.0 - longitudes.1) * half);
    let narrowing = cosines.0 * cosines.1;
    let near = add_square(narrowing * (east * east), north).greater(zero);
    let far = add_square(narrowing * (across * across), middle).greater(zero);
    series::atan2(near.sqrt(), far.sqrt()) * V::constant(2.0)
}

#[inline(always)]
fn add_square<V: Vector>(sum: V, value: V) -> V {
    value.mul_add(value, sum)
}

/// A divisor with which 0 / 0 is 0.
#[inline(always)]
fn or_one<V: Vector>(divisor: V) -> V {
    V::select(divisor.equals(V::constant(0.0)), V::constant(1.0), divisor)
}

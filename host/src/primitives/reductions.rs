//! The reductions that users name, and how each reads its result from a summary of pairs or rows.

use tuplewise_gpu::jobs::pairs::slow::ExtendedSummary;
use tuplewise_gpu::math::vector::Extended;
use tuplewise_gpu::ops::reduction::{Least, Statistics};

use crate::Float;
pub(crate) use sealed::Sealed;

/// A reduction that [`Pairs::reduce`](crate::Pairs::reduce) takes, for points of the type `T`.
pub trait PairReduction<T: Float>: Sealed {
    /// Its result.
    type Output;

    #[doc(hidden)]
    fn output(&self, outcome: &Outcome) -> Self::Output;
}

/// A reduction that [`Mapped::reduce`](crate::Mapped::reduce) takes, for values of the type `T`. Results
/// are as for pairs, but [`ArgMin`] and [`ArgMax`] give an `Option<u64>`: the row's number.
pub trait ProductReduction<T: Float>: Sealed {
    /// Its result.
    type Output;

    #[doc(hidden)]
    fn output(&self, outcome: &Outcome) -> Self::Output;
}

pub(crate) use sealed::Outcome;

pub(crate) mod sealed {
    use super::{ExtendedSummary, Statistics};

    pub trait Sealed {
        fn statistics(&self) -> Statistics;
    }

    /// What a job has computed.
    pub struct Outcome {
        pub summary: ExtendedSummary,
        pub ddof: u64,
    }
}

impl Outcome {
    #[inline]
    pub(crate) fn new(summary: impl Into<ExtendedSummary>, ddof: u64) -> Self {
        Self {
            summary: summary.into(),
            ddof,
        }
    }

    /// Rounding can put the sum over the count just past an extreme, when all values are nearly equal.
    #[inline]
    fn mean<T: Float>(&self) -> Option<f64> {
        let ExtendedSummary {
            count,
            totals,
            least,
            greatest,
        } = self.summary;
        // An extreme that was not asked for is infinite, and one that `T` cannot hold says less than the mean.
        let bound = |extreme: f64| {
            let extreme: f64 = T::narrowed(extreme).into();
            let is_normal = if size_of::<T>() == 4 {
                (extreme as f32).is_normal()
            } else {
                extreme.is_normal()
            };
            is_normal.then_some(extreme)
        };
        let mean = nearest(divided(totals.sum, count));
        let past_least = bound(least.value).filter(|&least| mean < least);
        let past_greatest = bound(-greatest.value).filter(|&greatest| mean > greatest);
        self.if_any(past_least.or(past_greatest).unwrap_or(mean))
    }

    #[inline]
    fn variance(&self) -> Option<Extended> {
        let freedom = self
            .summary
            .count
            .checked_sub(self.ddof)
            .filter(|&freedom| freedom > 0)?;
        Some(divided(self.summary.totals.squared_deviations, freedom))
    }

    fn if_any<V>(&self, value: V) -> Option<V> {
        (self.summary.count > 0).then_some(value)
    }

    fn pair(&self, least: Least) -> Option<(usize, usize)> {
        self.if_any((least.i as usize, least.j as usize))
    }
}

#[inline]
fn divided(total: Extended, count: u64) -> Extended {
    Extended {
        fraction: total.fraction / count as f64,
        ..total
    }
}

/// Most results have no exponent of their own, and there can be one for each of many points.
#[inline]
fn nearest(number: Extended) -> f64 {
    if number.exponent == 0.0 {
        number.fraction
    } else {
        number.value()
    }
}

macro_rules! reductions {
    ($(
        $(#[$doc:meta])* $name:ident: $statistics:ident, |$outcome:ident| -> $output:ty $value:block
        $(, of rows -> $row_output:ty $row_value:block)?
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl Sealed for $name {
            fn statistics(&self) -> Statistics {
                Statistics::$statistics
            }
        }

        reductions!(@implement PairReduction, $name, $outcome, $output $value);
        reductions!(@implement ProductReduction, $name, $outcome, $($row_output $row_value,)? $output $value);
    )*};
    (@implement $trait:ident, $name:ident, $outcome:ident, $output:ty $value:block $(, $($unused:tt)*)?) => {
        impl<T: Float> $trait<T> for $name {
            type Output = $output;

            fn output(&self, $outcome: &Outcome) -> $output $value
        }
    };
}

reductions! {
    /// The number of values.
    Count: COUNT, |outcome| -> u64 { outcome.summary.count }

    /// The sum, as an `f64` for `f32` values too, and as an exact `i128` for integers. It is 0 for no
    /// values. For a formula or a function of your own, short runs are added in the job's type first, so
    /// `f32` values beyond 1e36 can make it infinite.
    Sum: SUM, |outcome| -> f64 { nearest(outcome.summary.totals.sum) }

    /// The sum divided by the count, also with weights, and never past a [`Min`] or [`Max`] of the same
    /// pass. `None` for no values.
    Mean: SUM, |outcome| -> Option<f64> { outcome.mean::<T>() }

    /// The variance: the squared deviations divided by the count less [`ddof`](crate::Pairs::ddof),
    /// which is 1 by default. `None` unless that is positive.
    Var: MOMENTS, |outcome| -> Option<f64> { outcome.variance().map(nearest) }

    /// The square root of [`Var`].
    Std: MOMENTS, |outcome| -> Option<f64> { outcome.variance().map(|variance| nearest(variance.sqrt())) }

    /// The least value, with the same bits on every device. `None` for no values.
    // Adding zero turns -0 into 0, as the two tie and back ends may meet either first.
    Min: LEAST, |outcome| -> Option<T> { outcome.if_any(T::narrowed(outcome.summary.least.value + 0.0)) }

    /// The greatest value, with the same bits on every device. `None` for no values.
    Max: GREATEST, |outcome| -> Option<T> { outcome.if_any(T::narrowed(0.0 - outcome.summary.greatest.value)) }

    /// The pair `(i, j)` with the least value; of equals, that with the least `i`, then the least
    /// `j`. In a column or a product, the first row with it. Every device finds the same. `None` for no values.
    ArgMin: LEAST, |outcome| -> Option<(usize, usize)> { outcome.pair(outcome.summary.least) },
        of rows -> Option<u64> { outcome.if_any(outcome.summary.least.i) }

    /// The pair or row with the greatest value, and of equals the first, as for [`ArgMin`].
    ArgMax: GREATEST, |outcome| -> Option<(usize, usize)> { outcome.pair(outcome.summary.greatest) },
        of rows -> Option<u64> { outcome.if_any(outcome.summary.greatest.i) }
}

impl<R: Sealed> Sealed for Option<R> {
    fn statistics(&self) -> Statistics {
        self.as_ref().map_or(Statistics::NONE, R::statistics)
    }
}

impl<T: Float, R: PairReduction<T>> PairReduction<T> for Option<R> {
    type Output = Option<R::Output>;

    fn output(&self, outcome: &Outcome) -> Self::Output {
        self.as_ref().map(|reduction| reduction.output(outcome))
    }
}

impl<T: Float, R: ProductReduction<T>> ProductReduction<T> for Option<R> {
    type Output = Option<R::Output>;

    fn output(&self, outcome: &Outcome) -> Self::Output {
        self.as_ref().map(|reduction| reduction.output(outcome))
    }
}

/// Implements the traits for the tuple of these types, and for each shorter one.
macro_rules! tuples {
    () => {};
    (@implement $trait:ident: $($name:ident)*) => {
        impl<T: Float, $($name: $trait<T>),*> $trait<T> for ($($name,)*) {
            type Output = ($($name::Output,)*);

            fn output(&self, outcome: &Outcome) -> Self::Output {
                let ($($name,)*) = self;
                ($($name.output(outcome),)*)
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case, reason = "the types' names double as the fields'")]
        const _: () = {
            impl<$first: Sealed, $($rest: Sealed),*> Sealed for ($first, $($rest),*) {
                fn statistics(&self) -> Statistics {
                    let ($first, $($rest),*) = self;
                    $first.statistics()$(.and($rest.statistics()))*
                }
            }

            tuples!(@implement PairReduction: $first $($rest)*);
            tuples!(@implement ProductReduction: $first $($rest)*);
        };

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I);

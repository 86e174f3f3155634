//! A metric as a function of a pair, for the schedules that reduce or count. Their points are prepared rows, and
//! the folds are those of `distances`, so the values have the same bits.

use core::marker::PhantomData;
use core::ops::Range;

use super::{Axes, Measure, Measuring, Metrics, Step, Variant};
use crate::Pair;
use crate::arch::global::Global;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::real::Lanes;

/// Whichever metric the module was loaded for, or the user's function that takes its place.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Measured<T, M = Metrics> {
    factors: Global<T>,
    axes: u32,
    width: T,
    power: T,
    measuring: M,
}

impl<T: Scalar, M> Measured<T, M> {
    /// # Safety
    /// It is given only to kernels that were loaded with the measure's variant. If the kind or a box needs
    /// factors, the measure has one for each axis, for as long as those kernels run.
    pub unsafe fn new(measure: Measure<T, Global<T>>, measuring: M) -> Self {
        Self {
            factors: measure.factor,
            axes: measure.variant.axes,
            width: measure.width,
            power: measure.power,
            measuring,
        }
    }

    /// Another function of the same rows.
    #[inline(always)]
    pub(crate) fn map<N>(self, map: impl FnOnce(M) -> N) -> Measured<T, N> {
        Measured {
            factors: self.factors,
            axes: self.axes,
            width: self.width,
            power: self.power,
            measuring: map(self.measuring),
        }
    }
}

impl<T: Scalar, M: Measuring<T>> OfPair<T, 1> for Measured<T, M> {
    const IS_A_METRIC: bool = true;

    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        let factors = self.factors;
        let measure = Measure {
            variant: Variant::loaded(self.axes),
            width: self.width,
            power: self.power,
            // SAFETY: there is a factor for each axis that is asked for, as `new` requires.
            factor: move |axis: u32| unsafe { factors.skip(axis.into()).load_vector() },
        };
        [measure.of_pair(&self.measuring, pair)]
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        Variant::loaded(self.axes).needs_small_batches() | self.measuring.is_long()
    }
}

impl Variant {
    /// Whether only a batch that [takes every metric](takes_every_metric) can compute it.
    #[inline(always)]
    pub fn needs_small_batches(self) -> bool {
        self.kind.is_heavy() | self.is_periodic
    }
}

/// Whether a batch is compiled for the heavy kinds and for boxes. On a GPU, a [long](OfPair::is_long) function
/// is given no other.
pub const fn takes_every_metric<V: Vector>() -> bool {
    V::LANES <= 4 * V::Register::LANES
}

impl<T: Scalar, F: Fn(u32) -> T + Copy> Measure<T, F> {
    /// The values of a batch of pairs of prepared rows.
    #[inline(always)]
    pub fn of_pair<V: Vector<Scalar = T>, const EXACT: bool>(
        self,
        measuring: &impl Measuring<T>,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> V {
        // SAFETY: a pair checks each axis that it is asked for, and no threads work together on it.
        unsafe {
            measuring.distances(
                self,
                // A module has no room for copies of every kind's step, so the commonest gets them.
                PairAxes(pair, self.variant.kind.sums_squares(), PhantomData),
                #[inline(always)]
                move || {
                    let (i, j) = pair.indices();
                    (i.0, j.0)
                },
            )
        }
    }
}

/// A pair, and whether its folds may be unrolled.
#[derive(Clone, Copy)]
struct PairAxes<P, R>(P, bool, PhantomData<R>);

impl<V: Vector, const EXACT: bool, P: Pair<Lanes<V, EXACT>>> Axes for PairAxes<P, Lanes<V, EXACT>> {
    type Vector = V;

    const TAKES_HEAVY: bool = takes_every_metric::<V>();
    const TAKES_BOX: bool = takes_every_metric::<V>();

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (V, V) {
        let (row, column) = self.0.column(axis as usize);
        (row.0, column.0)
    }

    #[inline(always)]
    fn displacement(self, axis: u32) -> Option<V> {
        match self.0.is_displaced() {
            true => Some(self.0.difference(axis as usize).0),
            false => None,
        }
    }

    #[inline(always)]
    fn seldom(self) -> Self {
        Self(self.0, false, PhantomData)
    }

    /// The host gives a point its norm as an attribute.
    #[inline(always)]
    unsafe fn squared_norms(self, axes: u32) -> (V, V) {
        // SAFETY: a pair checks each axis that it is asked for.
        unsafe { self.load(axes) }
    }

    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<V>) -> V {
        let folded = self.0.fold_axes(
            axes,
            self.1,
            #[inline(always)]
            move |so_far, u, v, axis| Lanes(step(so_far.0, u.0, v.0, axis)),
        );
        folded.0
    }
}

//! The terms that come with the library. `r` is the Euclidean distance between the two points.
//!
//! The library's reductions and gradients of these terms are right in any units. As a metric, or with a
//! reduction of your own, a length (`softening`, `sigma`) must be from 1e-15 to 1e15 in `f32` and from 1e-140
//! to 1e140 in `f64`, so that it can be squared.

use bytemuck::{Pod, Zeroable};

use super::function::{OfGradient, OfPair};
use super::real::Lanes;
use crate::arch::constant::loaded;
use crate::math::vector::{Extended, Scalar, Vector};

use crate::{Differentiable, Pair, Real, Term};

/// `r`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Distance;

impl Term for Distance {
    const IS_SYMMETRIC: bool = true;
    const IS_BUILT_IN: bool = true;

    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.distance()
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::DISTANCE, 1.0, 1.0)
    }
}

impl Differentiable for Distance {
    #[inline(always)]
    fn slope<R: Real>(&self, pair: impl Pair<R>) -> R {
        let inverse = pair.inverse_distance();
        // Coincident points have no direction.
        R::select(
            inverse.equals(R::splat(f64::INFINITY)),
            R::splat(0.0),
            inverse,
        )
    }
}

/// `r^2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SquaredDistance;

impl Term for SquaredDistance {
    const IS_SYMMETRIC: bool = true;
    const IS_BUILT_IN: bool = true;

    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.squared_distance()
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::SQUARED_DISTANCE, 1.0, 1.0)
    }
}

impl Differentiable for SquaredDistance {
    #[inline(always)]
    fn slope<R: Real>(&self, _: impl Pair<R>) -> R {
        R::splat(2.0)
    }
}

/// `1 / sqrt(r^2 + softening^2)`: the gravitational or Coulomb potential.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct InverseDistance {
    softening: f64,
}

impl InverseDistance {
    /// `1 / r`, which is infinite for coincident points.
    pub const fn new() -> Self {
        Self::softened(0.0)
    }

    /// With Plummer softening, so that the value is at most `1 / softening`. Zero means none.
    pub const fn softened(softening: f64) -> Self {
        Self { softening }
    }
}

impl Term for InverseDistance {
    const IS_SYMMETRIC: bool = true;
    const IS_BUILT_IN: bool = true;

    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        if self.softening == 0.0 {
            pair.inverse_distance()
        } else {
            pair.softened_inverse_distance(self.softening)
        }
    }

    fn built_in(&self) -> Option<BuiltIn> {
        if self.softening == 0.0 {
            BuiltIn::of(BuiltIn::INVERSE_DISTANCE, 1.0, 1.0)
        } else {
            BuiltIn::of(BuiltIn::SOFTENED, self.softening, 1.0)
        }
    }
}

impl Differentiable for InverseDistance {
    #[inline(always)]
    fn slope<R: Real>(&self, pair: impl Pair<R>) -> R {
        negated_cube(self.value(pair))
    }
}

#[inline(always)]
fn negated_cube<R: Real>(value: R) -> R {
    -(value * value) * value
}

/// `exp(-r^2 / (2 sigma^2))`, not normalised.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Gaussian {
    sigma: f64,
}

impl Gaussian {
    /// The Gaussian whose standard deviation is `sigma`.
    pub const fn new(sigma: f64) -> Self {
        Self { sigma }
    }
}

impl Term for Gaussian {
    const IS_SYMMETRIC: bool = true;
    const IS_BUILT_IN: bool = true;

    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.squared_distance()
            .exp_times(-0.5 / (self.sigma * self.sigma))
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::GAUSSIAN, self.sigma, 1.0)
    }
}

impl Differentiable for Gaussian {
    #[inline(always)]
    fn slope<R: Real>(&self, pair: impl Pair<R>) -> R {
        self.value(pair) * (-1.0 / (self.sigma * self.sigma))
    }
}

/// `4 epsilon ((sigma / r)^12 - (sigma / r)^6)`, not shifted.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct LennardJones {
    sigma: f64,
    epsilon: f64,
}

impl LennardJones {
    /// The potential that is zero at `r = sigma`, and whose well has the depth `epsilon`.
    pub const fn new(sigma: f64, epsilon: f64) -> Self {
        Self { sigma, epsilon }
    }
}

impl Term for LennardJones {
    const IS_SYMMETRIC: bool = true;
    const IS_BUILT_IN: bool = true;

    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        let second = pair.squared_distance().recip() * (self.sigma * self.sigma);
        let sixth = second * second * second;
        // Factored, so that coincident points give infinity rather than infinity minus infinity.
        sixth * (4.0 * self.epsilon) * (sixth - 1.0)
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::LENNARD_JONES, self.sigma, self.epsilon)
    }
}

impl Differentiable for LennardJones {
    #[inline(always)]
    fn slope<R: Real>(&self, pair: impl Pair<R>) -> R {
        let inverse = pair.squared_distance().recip();
        let second = inverse * (self.sigma * self.sigma);
        let sixth = second * second * second;
        sixth * (sixth - 0.5) * (-48.0 * self.epsilon) * inverse
    }
}

/// Any of the terms above. They share one kernel, in which a load-time constant picks one.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BuiltIn {
    /// For the host, which makes it the load-time constant.
    pub kind: u64,
    /// `softening` or `sigma`, and otherwise 1.
    pub length: f64,
    /// `epsilon`, and otherwise 1.
    pub energy: f64,
}

impl BuiltIn {
    pub const DISTANCE: u32 = 0;
    pub const INVERSE_DISTANCE: u32 = 1;
    pub const SQUARED_DISTANCE: u32 = 2;
    pub const SOFTENED: u32 = 3;
    pub const GAUSSIAN: u32 = 4;
    pub const LENNARD_JONES: u32 = 5;
    pub const KINDS: core::ops::Range<u32> = 0..6;

    fn of(kind: u32, length: f64, energy: f64) -> Option<Self> {
        Some(Self {
            kind: kind.into(),
            length,
            energy,
        })
    }

    /// What users call its length.
    pub fn name_of_length(&self) -> &'static str {
        if self.kind == Self::SOFTENED.into() {
            "softening"
        } else {
            "sigma"
        }
    }

    /// Its value and its [slope](Differentiable::slope), from `r^2`.
    #[inline(always)]
    pub(crate) fn extended<W: Vector<Scalar = f64>>(
        &self,
        squared: Extended<W>,
    ) -> (Extended<W>, Extended<W>) {
        let length = Extended::new(self.length);
        let area = length * length;
        match self.kind as u32 {
            Self::DISTANCE => {
                let distance = squared.sqrt();
                let is_coincident = squared.fraction.equals(W::constant(0.0));
                let slope = Extended::select(is_coincident, Extended::zero(), distance.recip());
                (distance, slope)
            }
            Self::SQUARED_DISTANCE => (squared, Extended::unscaled(W::constant(2.0))),
            Self::GAUSSIAN => {
                let inverse = Extended::splat(area.recip());
                let value = (squared * inverse).times(W::constant(0.5)).decay();
                (value, (value * inverse).times(W::constant(-1.0)))
            }
            Self::LENNARD_JONES => {
                let inverse = squared.recip();
                let second = inverse * Extended::splat(area);
                let sixth = second * second * second;
                let scaled = sixth * Extended::splat(Extended::new(self.energy));
                let value = scaled * (sixth - Extended::unscaled(W::constant(1.0)));
                let slope = scaled * (sixth - Extended::unscaled(W::constant(0.5))) * inverse;
                (
                    value.times(W::constant(4.0)),
                    slope.times(W::constant(-48.0)),
                )
            }
            kind => {
                let softening = Extended::select(kind == Self::SOFTENED, area, Extended::zero());
                let value = (squared + Extended::splat(softening)).sqrt().recip();
                (value, (value * value * value).times(W::constant(-1.0)))
            }
        }
    }
}

impl Term for BuiltIn {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        Chosen::<true>(*self).value_and_slope(pair).0
    }
}

/// A built-in term that is picked `AT_LOAD`, or else each time by its kind, which spares the CPU a copy of
/// a schedule for each.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Chosen<const AT_LOAD: bool>(pub BuiltIn);

impl<const AT_LOAD: bool> Chosen<AT_LOAD> {
    #[inline(always)]
    fn value_and_slope<R: Real>(self, pair: impl Pair<R>) -> (R, R) {
        #[inline(always)]
        fn of<R: Real>(term: impl Differentiable, pair: impl Pair<R>) -> (R, R) {
            (term.value(pair), term.slope(pair))
        }

        let BuiltIn {
            kind,
            length,
            energy,
        } = self.0;
        let kind = if const { AT_LOAD } {
            loaded!(TERM)
        } else {
            kind as u32
        };
        match kind {
            BuiltIn::DISTANCE => of(Distance, pair),
            BuiltIn::INVERSE_DISTANCE => of(InverseDistance::new(), pair),
            BuiltIn::SQUARED_DISTANCE => of(SquaredDistance, pair),
            BuiltIn::SOFTENED => {
                let value = pair.softened_inverse_distance(length);
                (value, negated_cube(value))
            }
            BuiltIn::GAUSSIAN => of(Gaussian::new(length), pair),
            _ => of(LennardJones::new(length, energy), pair),
        }
    }
}

impl<T: Scalar, const AT_LOAD: bool> OfPair<T, 1> for Chosen<AT_LOAD> {
    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        [Self::value_and_slope(*self, pair).0.0]
    }
}

impl<T: Scalar, const AT_LOAD: bool> OfGradient<T> for Chosen<AT_LOAD> {
    #[inline(always)]
    fn is_symmetric(&self) -> bool {
        true
    }

    #[inline(always)]
    fn value_and_slope<V: Vector<Scalar = T>>(&self, pair: impl Pair<Lanes<V, false>>) -> (V, V) {
        let (value, slope) = Self::value_and_slope(*self, pair);
        (value.0, slope.0)
    }

    #[inline(always)]
    fn has_direct_derivatives<V: Vector<Scalar = T>>(&self, _: impl Pair<Lanes<V, false>>) -> bool {
        false
    }

    #[inline(always)]
    fn direct_derivatives<V: Vector<Scalar = T>>(
        &self,
        _: impl Pair<Lanes<V, false>>,
        _: usize,
    ) -> (V, V) {
        (V::zeroed(), V::zeroed())
    }
}

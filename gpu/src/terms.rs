//! The terms that come with the library. `r` is the Euclidean distance between the two points.
//!
//! A job refuses parameters that it cannot compute with: a length (`softening`, `sigma`) must be
//! from 1e-15 to 1e15 in `f32` and from 1e-140 to 1e140 in `f64`, so that it can be squared.

use bytemuck::{Pod, Zeroable};

use crate::arch::constant::load_time_constant;
use crate::function::{Lanes, OfGradient, OfPair};
use crate::pairs::Variant;
use crate::vector::{Scalar, Vector};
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
    length: f64,
    energy: f64,
}

impl BuiltIn {
    const DISTANCE: u32 = 0;
    pub(crate) const INVERSE_DISTANCE: u32 = 1;
    const SQUARED_DISTANCE: u32 = 2;
    pub(crate) const SOFTENED: u32 = 3;
    pub(crate) const GAUSSIAN: u32 = 4;
    const LENNARD_JONES: u32 = 5;
    pub const KINDS: core::ops::Range<u32> = 0..6;

    fn of(kind: u32, length: f64, energy: f64) -> Option<Self> {
        Some(Self {
            kind: kind.into(),
            length,
            energy,
        })
    }

    /// The name and value of a parameter that `T` cannot compute with, and the values that it can.
    pub fn bad_parameter<T: Scalar>(&self) -> Option<(&'static str, f64, [f64; 2])> {
        let (lengths, energy) = if size_of::<T>() == 4 {
            ([1e-15, 1e15], 1e37)
        } else {
            ([1e-140, 1e140], 1e307)
        };
        let length_name = if self.kind == Self::SOFTENED.into() {
            "softening"
        } else {
            "sigma"
        };
        [
            (length_name, self.length, lengths),
            ("epsilon", self.energy, [-energy, energy]),
        ]
        .into_iter()
        .find(|(_, value, [least, most])| !(least..=most).contains(&value))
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
            load_time_constant::<{ Variant::TERM_SLOT }>()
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

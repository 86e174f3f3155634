//! The terms that come with the library. `r` is the Euclidean distance between the two points.
//!
//! A job refuses parameters that it cannot compute with: a length (`softening`, `sigma`) must be
//! from 1e-15 to 1e15 in `f32` and from 1e-140 to 1e140 in `f64`, so that it can be squared.

use bytemuck::{Pod, Zeroable};

use crate::arch::constant::load_time_constant;
use crate::pairs::Variant;
use crate::vector::Scalar;
use crate::{Pair, Real, Term};

/// `r`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Distance;

impl Term for Distance {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.distance()
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::DISTANCE, 1.0, 1.0)
    }
}

/// `r^2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SquaredDistance;

impl Term for SquaredDistance {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.squared_distance()
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::SQUARED_DISTANCE, 1.0, 1.0)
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
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        (pair.squared_distance() * (-0.5 / (self.sigma * self.sigma))).exp()
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(BuiltIn::GAUSSIAN, self.sigma, 1.0)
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
        match load_time_constant::<{ Variant::TERM_SLOT }>() {
            Self::DISTANCE => Distance.value(pair),
            Self::INVERSE_DISTANCE => pair.inverse_distance(),
            Self::SQUARED_DISTANCE => SquaredDistance.value(pair),
            Self::SOFTENED => pair.softened_inverse_distance(self.length),
            Self::GAUSSIAN => Gaussian::new(self.length).value(pair),
            _ => LennardJones::new(self.length, self.energy).value(pair),
        }
    }
}

//! Functions of one's own. This crate is compiled twice: into the application, and to PTX.

#![no_std]

use tuplewise_gpu::bytemuck::{Pod, Zeroable};
use tuplewise_gpu::terms::Distance;
use tuplewise_gpu::{Pair, Real, Reduction, RowFunction, Term, Terms};

/// The screened Coulomb energy of two ions, `q_i q_j exp(-k r) / r`. The charge is an attribute.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "tuplewise_gpu::bytemuck")]
#[repr(C)]
pub struct Yukawa {
    /// The inverse of the screening length.
    pub k: f64,
}

impl Term for Yukawa {
    const ATTRIBUTES: usize = 1;

    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        let (q_i, q_j) = pair.attribute(0);
        q_i * q_j * (-self.k * pair.distance()).exp() * pair.inverse_distance()
    }
}

/// That energy, and its virial.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "tuplewise_gpu::bytemuck")]
#[repr(C)]
pub struct WithVirial(pub Yukawa);

impl Terms<2> for WithVirial {
    const ATTRIBUTES: usize = 1;

    #[inline(always)]
    fn values<R: Real>(&self, pair: impl Pair<R>) -> [R; 2] {
        let energy = self.0.value(pair);
        [energy, energy * (1.0 + self.0.k * pair.distance())]
    }
}

/// A metric that outliers sway little: the sum of `ln(1 + |u - v|)`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "tuplewise_gpu::bytemuck")]
#[repr(C)]
pub struct Lorentzian;

impl Term for Lorentzian {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        pair.fold(
            #[inline(always)]
            |sum, u, v| sum + (1.0 + (u - v).abs()).ln(),
        )
    }
}

/// `ln(sum(exp(sharpness * value))) / sharpness`, which does not overflow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "tuplewise_gpu::bytemuck")]
#[repr(C)]
pub struct SmoothMaximum {
    pub sharpness: f64,
}

/// The sum is `scaled * exp(exponent)`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "tuplewise_gpu::bytemuck")]
#[repr(C)]
pub struct Scaled {
    exponent: f64,
    scaled: f64,
}

impl SmoothMaximum {
    pub fn result(self, sum: Scaled) -> f64 {
        (sum.exponent + Real::ln(sum.scaled)) / self.sharpness
    }
}

impl Reduction for SmoothMaximum {
    type Value = f64;
    type State = Scaled;

    #[inline(always)]
    fn identity(&self) -> Scaled {
        Scaled {
            exponent: f64::MIN,
            scaled: 0.0,
        }
    }

    #[inline(always)]
    fn lift(&self, value: f64, _: (u64, u64)) -> Scaled {
        Scaled {
            exponent: value * self.sharpness,
            scaled: 1.0,
        }
    }

    #[inline(always)]
    fn combine(&self, one: Scaled, other: Scaled) -> Scaled {
        let (high, low) = if one.exponent > other.exponent {
            (one, other)
        } else {
            (other, one)
        };
        Scaled {
            scaled: high.scaled + low.scaled * Real::exp(low.exponent - high.exponent),
            ..high
        }
    }
}

/// How far two pairs of gears, with `a` to `c` and `b` to `d` teeth, are from a ratio.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "tuplewise_gpu::bytemuck")]
#[repr(C)]
pub struct GearError {
    pub ratio: f64,
}

impl RowFunction<4> for GearError {
    #[inline(always)]
    fn value<R: Real>(&self, [a, b, c, d]: [R; 4]) -> R {
        (a * b / (c * d) - self.ratio).abs()
    }

    /// The others are the same trains in another order.
    #[inline(always)]
    fn keeps<R: Real>(&self, [a, b, c, d]: [R; 4]) -> R::Mask {
        a.at_most(b) & c.at_most(d)
    }
}

tuplewise_gpu::pair_kernels!(Yukawa);
tuplewise_gpu::pair_kernels!([WithVirial; 2]);
tuplewise_gpu::distance_kernels!(Lorentzian);
tuplewise_gpu::pair_kernels!(Distance, SmoothMaximum);
tuplewise_gpu::column_kernels!(SmoothMaximum, f64);
tuplewise_gpu::product_kernels!(GearError, 4);

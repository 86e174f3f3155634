//! Functions from outside the library, for the tests and benchmarks. `cargo xtask build-ptx` compiles
//! them to `probe.ptx`.

#![no_std]

pub mod columns;
pub mod pairs;
pub mod product;
pub mod shared;

use bytemuck::{Pod, Zeroable};
use tuplewise_gpu::{Pair, Real, Term};

/// One function of `x = factor * r`, which exposes an operation of [`Real`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Probe {
    /// One of the constants below.
    pub function: u64,
    /// Gives `x` its sign.
    pub factor: f64,
}

impl Probe {
    /// `sqrt(x)`.
    pub const SQRT: u64 = 0;
    /// `1 / sqrt(x)`.
    pub const RSQRT: u64 = 1;
    /// `1 / x`.
    pub const RECIP: u64 = 2;
    /// `e^x`.
    pub const EXP: u64 = 3;
    /// `x^2 - x`, fused, where `1 <= x < 2` or `x > 3`; elsewhere `(x + 3) / x - 0.5`.
    pub const PIECEWISE: u64 = 4;
}

impl Term for Probe {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        let x = pair.distance() * self.factor;
        match self.function {
            Self::SQRT => x.sqrt(),
            Self::RSQRT => x.rsqrt(),
            Self::RECIP => x.recip(),
            Self::EXP => x.exp(),
            _ => {
                let chosen = (R::splat(1.0).at_most(x) & x.less_than(R::splat(2.0)))
                    | !x.at_most(R::splat(3.0));
                R::select(chosen, x.mul_add(x, -x), (x + 3.0) / x - 0.5)
            }
        }
    }
}

tuplewise_gpu::pair_kernels!(Probe);

//! A term of one's own. This crate is compiled twice: into the application, and to PTX.

#![no_std]

use bytemuck::{Pod, Zeroable};
use tuplewise_gpu::{Pair, Real, Term};

/// The screened Coulomb potential, `exp(-k r) / r`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Yukawa {
    /// The inverse of the screening length.
    pub k: f64,
}

impl Term for Yukawa {
    #[inline(always)]
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
        (pair.distance() * -self.k).exp() * pair.inverse_distance()
    }
}

tuplewise_gpu::pair_kernels!(Yukawa);

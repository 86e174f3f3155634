//! Functions of a product's rows.

use bytemuck::{Pod, Zeroable};
use tuplewise_gpu::{Real, RowFunction};

/// `(a b - c)^2 + (d e - f)^2 + a f`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cost;

impl RowFunction<6> for Cost {
    #[inline(always)]
    fn value<R: Real>(&self, [a, b, c, d, e, f]: [R; 6]) -> R {
        let (first, second) = (a * b - c, d * e - f);
        first * first + second * second + a * f
    }
}

/// `a + 2 b + 3 c`, of the rows with `a < b` and `a^2 + b^2 = c^2 + excess`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Triples {
    /// Zero for right triangles.
    pub excess: f64,
}

impl RowFunction<3> for Triples {
    #[inline(always)]
    fn value<R: Real>(&self, [a, b, c]: [R; 3]) -> R {
        a + b * 2.0 + c * 3.0
    }

    #[inline(always)]
    fn keeps<R: Real>(&self, [a, b, c]: [R; 3]) -> R::Mask {
        a.less_than(b) & (a * a + b * b).equals(c * c + self.excess)
    }
}

tuplewise_gpu::product_kernels!(Cost, 6);
tuplewise_gpu::product_kernels!(Triples, 3);

//! The function of a product's row that a job reduces, or chooses rows by.

use crate::{Plain, Real};

/// A function of a row of a product of `WIDTH` lists, up to 64, and a test of which rows count.
///
/// As with a [`Term`](crate::Term), the implementing struct holds its parameters, and its methods must
/// depend on their arguments alone and be `#[inline(always)]`. It runs on the CPU as it is; for a GPU,
/// name it in [`product_kernels!`](crate::product_kernels).
///
/// ```
/// use tuplewise_gpu::bytemuck::{Pod, Zeroable};
/// use tuplewise_gpu::{Real, RowFunction};
///
/// /// The perimeter of a right triangle.
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "tuplewise_gpu::bytemuck")]
/// #[repr(C)]
/// pub struct Perimeter;
///
/// impl RowFunction<3> for Perimeter {
///     #[inline(always)]
///     fn value<R: Real>(&self, [a, b, c]: [R; 3]) -> R {
///         a + b + c
///     }
///
///     #[inline(always)]
///     fn keeps<R: Real>(&self, [a, b, c]: [R; 3]) -> R::Mask {
///         a.less_than(b) & (a * a + b * b).equals(c * c)
///     }
/// }
///
/// tuplewise_gpu::product_kernels!(Perimeter, 3);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function of a row of {WIDTH} cells",
    note = "implement `RowFunction<N>` for a struct of your own, where N is the number of lists"
)]
pub trait RowFunction<const WIDTH: usize>: Plain {
    /// The row's value. It is also evaluated for rows that are not kept.
    fn value<R: Real>(&self, row: [R; WIDTH]) -> R;

    /// Whether the row counts, as by default all do. It is the same on every processor.
    #[inline(always)]
    fn keeps<R: Real>(&self, _row: [R; WIDTH]) -> R::Mask {
        R::splat(0.0).at_most(R::splat(0.0))
    }
}

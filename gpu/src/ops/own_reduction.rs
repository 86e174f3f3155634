//! A reduction from outside the library.

use bytemuck::Pod;

use crate::Plain;

/// A reduction of your own: a plain struct, a way to make one of a value, and a way to make one of two.
///
/// The implementing struct holds its parameters. It runs on the CPU as it is; for a GPU, name it in
/// [`pair_kernels!`](crate::pair_kernels) or [`column_kernels!`](crate::column_kernels).
///
/// [`combine`](Reduction::combine) must be associative and commutative, but for rounding, and the
/// [`identity`](Reduction::identity) must change nothing. States are combined in a fixed order, so a job
/// gives the same bits each time. Mark the three methods `#[inline(always)]`.
///
/// ```
/// use tuplewise_gpu::bytemuck::{Pod, Zeroable};
/// use tuplewise_gpu::{Reduction, terms::Distance};
///
/// /// The two least values.
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "tuplewise_gpu::bytemuck")]
/// #[repr(C)]
/// pub struct TwoLeast;
///
/// impl Reduction for TwoLeast {
///     type Value = f64;
///     type State = [f64; 2];
///
///     #[inline(always)]
///     fn identity(&self) -> [f64; 2] {
///         [f64::INFINITY; 2]
///     }
///
///     #[inline(always)]
///     fn lift(&self, value: f64, _: (u64, u64)) -> [f64; 2] {
///         [value, f64::INFINITY]
///     }
///
///     #[inline(always)]
///     fn combine(&self, [a, b]: [f64; 2], [c, d]: [f64; 2]) -> [f64; 2] {
///         [a.min(c), a.max(c).min(b.min(d))]
///     }
/// }
///
/// tuplewise_gpu::pair_kernels!(Distance, TwoLeast);
/// ```
pub trait Reduction: Plain {
    /// What it takes in: `f64` from a [`Term`](crate::Term), `[f64; N]` from [`Terms`](crate::Terms),
    /// and from a column any type that its cells convert [`Into`].
    type Value;

    /// What it makes of some values. It has up to 1,024 bytes, and a field of at least 4.
    type State: Pod + Send + Sync;

    /// Whether a term's values must have the same bits on every processor, as those of a minimum do.
    /// If not, they come from the faster instructions that sums use.
    const EXACT: bool = true;

    /// The state of no values.
    fn identity(&self) -> Self::State;

    /// The state of one value, which is that of the pair `(i, j)`, or lies at `(row, column)`.
    fn lift(&self, value: Self::Value, place: (u64, u64)) -> Self::State;

    /// The state of the values of both.
    fn combine(&self, one: Self::State, other: Self::State) -> Self::State;
}

//! The function of two points that a job reduces.

use bytemuck::Pod;

use crate::Real;
use crate::sealed::Sealed;
use crate::terms::BuiltIn;

/// A function of two points, written once for `f32` and `f64`, the CPU and the GPU.
///
/// The implementing struct holds the term's parameters. It is copied to the GPU as bytes, hence
/// [`Pod`]. Any term runs on the CPU; to run on a GPU it also needs
/// [`pair_kernels!`](crate::pair_kernels).
///
/// ```
/// use tuplewise_gpu::{Pair, Real, Term};
///
/// /// The screened Coulomb potential, `exp(-k r) / r`.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Yukawa {
///     pub k: f64,
/// }
///
/// impl Term for Yukawa {
///     #[inline(always)]
///     fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
///         (pair.distance() * -self.k).exp() * pair.inverse_distance()
///     }
/// }
///
/// tuplewise_gpu::pair_kernels!(Yukawa);
/// ```
pub trait Term: Pod + Send + Sync {
    /// The term's value. It must depend on `self` and `pair` alone: it is also evaluated for
    /// padding, whose values are dropped, and may be evaluated twice for a pair.
    ///
    /// Mark it, and whatever it calls, `#[inline(always)]`. Otherwise it is compiled without the
    /// CPU's vector instructions, and is many times slower.
    fn value<R: Real>(&self, pair: impl Pair<R>) -> R;

    /// Which of the library's own kernels computes this term, if any.
    #[doc(hidden)]
    fn built_in(&self) -> Option<BuiltIn> {
        None
    }
}

/// The two points that a [`Term`] is given. What the term does not ask for is not computed.
pub trait Pair<R: Real>: Sealed + Copy {
    /// `r^2`, from the differences of the coordinates. It overflows and underflows as IEEE says.
    fn squared_distance(self) -> R;

    /// `r`, which is accurate even where `r^2` is too large or too small for the type.
    fn distance(self) -> R;

    /// `1 / r`, which is accurate even where `r^2` is too large or too small for the type, and
    /// infinite for coincident points.
    fn inverse_distance(self) -> R;

    /// `1 / sqrt(r^2 + softening^2)`, for a softening that [`terms`](crate::terms) allows.
    #[doc(hidden)]
    fn softened_inverse_distance(self, softening: f64) -> R;
}

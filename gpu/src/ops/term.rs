//! The function of two points that a job reduces or stores.

use core::ops::Range;

use super::terms::BuiltIn;
use crate::sealed::Sealed;
use crate::{Plain, Real};

/// A function of two points, written once for `f32` and `f64`, the CPU and the GPU.
///
/// The implementing struct holds the term's parameters. It is copied to the GPU as bytes, hence
/// [`Plain`]. Any term runs on the CPU; to run on a GPU it also needs
/// [`pair_kernels!`](crate::pair_kernels), or as a metric [`distance_kernels!`](crate::distance_kernels) or
/// [`histogram_kernels!`](crate::histogram_kernels).
///
/// ```
/// use tuplewise_gpu::bytemuck::{Pod, Zeroable};
/// use tuplewise_gpu::{Pair, Real, Term};
///
/// /// The screened Coulomb potential, `exp(-k r) / r`.
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "tuplewise_gpu::bytemuck")]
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
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a term",
    note = "a term is one of `tuplewise::terms`, or a struct of your own that implements `Term`"
)]
pub trait Term: Plain {
    /// The one width of points that it is for, if any. A job refuses points of another.
    const WIDTH: Option<usize> = None;
    /// How many [attributes](Pair::attribute) it reads. A job refuses points with fewer.
    const ATTRIBUTES: usize = 0;
    /// Whether the value stays the same when `i` and `j` change places. If it says so, sums for each point and
    /// gradients can use one evaluation for both points.
    const IS_SYMMETRIC: bool = false;
    /// Whether [`Term::built_in`] gives one, so that no schedule need be compiled for this type.
    #[doc(hidden)]
    const IS_BUILT_IN: bool = false;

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

/// A [`Term`] that supplies its derivative, for `Pairs::gradient`. To run on a GPU it needs
/// [`gradient_kernels!`](crate::gradient_kernels).
///
/// ```
/// use tuplewise_gpu::bytemuck::{Pod, Zeroable};
/// use tuplewise_gpu::{Differentiable, Pair, Real, Term};
///
/// /// A spring of length 1: `(r - 1)^2`.
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "tuplewise_gpu::bytemuck")]
/// #[repr(C)]
/// pub struct Spring;
///
/// impl Term for Spring {
///     #[inline(always)]
///     fn value<R: Real>(&self, pair: impl Pair<R>) -> R {
///         (pair.distance() - 1.0).powi(2)
///     }
/// }
///
/// impl Differentiable for Spring {
///     #[inline(always)]
///     fn slope<R: Real>(&self, pair: impl Pair<R>) -> R {
///         2.0 * (pair.distance() - 1.0) * pair.inverse_distance()
///     }
/// }
///
/// tuplewise_gpu::gradient_kernels!(Spring);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no derivative",
    note = "implement `Differentiable` for a term of your own"
)]
pub trait Differentiable: Term {
    /// The value's derivative by `r`, divided by `r`. Times the [`Pair::difference`] on an axis, that is its
    /// derivative by point `i`'s coordinate. The rules of [`Term::value`] apply.
    fn slope<R: Real>(&self, pair: impl Pair<R>) -> R;

    /// For a term that reads coordinates other than through `r`: its derivatives by point `i`'s coordinate
    /// on this axis and by point `j`'s, with `r` held fixed. Give `Some` always, or never.
    #[inline(always)]
    fn direct_derivatives<R: Real>(&self, _pair: impl Pair<R>, _axis: usize) -> Option<(R, R)> {
        None
    }
}

/// A [`Term`] with up to 16 values, which one pass over the pairs reduces side by side.
///
/// ```
/// use tuplewise_gpu::bytemuck::{Pod, Zeroable};
/// use tuplewise_gpu::{Pair, Real, Terms};
///
/// /// The Lennard-Jones energy, and its virial.
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "tuplewise_gpu::bytemuck")]
/// #[repr(C)]
/// pub struct Pressure;
///
/// impl Terms<2> for Pressure {
///     #[inline(always)]
///     fn values<R: Real>(&self, pair: impl Pair<R>) -> [R; 2] {
///         let sixth = pair.squared_distance().powi(-3);
///         [4.0 * sixth * (sixth - 1.0), 48.0 * sixth * (sixth - 0.5)]
///     }
/// }
///
/// tuplewise_gpu::pair_kernels!([Pressure; 2]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a term with several values",
    note = "implement `Terms<N>` for a struct of your own; a `Term` has one value, and goes to `reduce` or `fold`"
)]
pub trait Terms<const N: usize>: Plain {
    /// As [`Term::WIDTH`].
    const WIDTH: Option<usize> = None;
    /// As [`Term::ATTRIBUTES`].
    const ATTRIBUTES: usize = 0;

    /// The values, by the rules of [`Term::value`].
    fn values<R: Real>(&self, pair: impl Pair<R>) -> [R; N];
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

    /// The sum of the products of the coordinates.
    fn dot(self) -> R;

    /// Starts from zero, and calls `step(so_far, of_i, of_j)` with each axis's coordinates in turn.
    /// Mark the closure `#[inline(always)]`.
    fn fold(self, step: impl Fn(R, R, R) -> R + Copy) -> R;

    /// The number of coordinates in a point.
    fn width(self) -> usize;

    /// Point `i`'s coordinate on this axis, and point `j`'s. They are NaN if there is no such axis.
    #[inline(always)]
    fn coordinate(self, axis: usize) -> (R, R) {
        self.column(if axis < self.width() {
            axis
        } else {
            usize::MAX
        })
    }

    /// Point `i`'s coordinate on this axis less point `j`'s. In a periodic box or cell it is that to the image
    /// of `j` that the distances are to, while all else reads the coordinates as they are wrapped.
    #[inline(always)]
    fn difference(self, axis: usize) -> R {
        let (of_i, of_j) = self.coordinate(axis);
        of_i - of_j
    }

    /// Point `i`'s attribute with this number, and point `j`'s. They are NaN if there is none.
    #[inline(always)]
    fn attribute(self, number: usize) -> (R, R) {
        self.column(self.width().saturating_add(number))
    }

    /// `i` and `j`. In `f32` they are exact up to 2^24, and rounded past that.
    fn indices(self) -> (R, R);

    /// One of the coordinates, or of the attributes that follow them, or else NaN.
    #[doc(hidden)]
    fn column(self, number: usize) -> (R, R);

    /// Whether it is in a lattice, where [`Pair::difference`] does not follow from the coordinates on its axis.
    #[doc(hidden)]
    #[inline(always)]
    fn is_displaced(self) -> bool {
        false
    }

    /// [`Pair::fold`] over some of the axes, whose step is also given the axis. Only a fold that `may_unroll`
    /// has several copies of its step.
    #[doc(hidden)]
    #[inline(always)]
    fn fold_axes(
        self,
        axes: Range<u32>,
        _may_unroll: bool,
        step: impl Fn(R, R, R, u32) -> R + Copy,
    ) -> R {
        let mut so_far = R::splat(0.0);
        for axis in axes {
            let (of_i, of_j) = self.coordinate(axis as usize);
            so_far = step(so_far, of_i, of_j, axis);
        }
        so_far
    }

    /// For a function that is not inlined and reads only columns, so that no distance is computed for it.
    #[doc(hidden)]
    #[inline(always)]
    fn without_distances(self) -> Self {
        self
    }

    /// `1 / sqrt(r^2 + softening^2)`, for a softening that [`terms`](crate::terms) allows.
    #[doc(hidden)]
    #[inline(always)]
    fn softened_inverse_distance(self, softening: f64) -> R {
        (self.squared_distance() + softening * softening).rsqrt()
    }
}

//! The float types, as users see them and as the schedules do.

use tuplewise_gpu::math::vector::{Scalar, Vector};

use crate::Element;

/// The types that pair jobs compute in: `f32` and `f64`.
#[diagnostic::on_unimplemented(
    message = "points must be of `f32` or `f64`, not `{Self}`",
    label = "not a table of floats",
    note = "write literals with a point, as `[1.0, 2.0]`, and convert integers with `as f64`"
)]
pub trait Float: HasNative<Native = Self> + Element<Float = Self> + Into<f64> {}

/// Leads from a [`Float`] to the same type with its arithmetic.
///
/// As a supertrait, [`Native`] would put `sqrt` and the like on every user's `T: Float`, where they clash
/// with those of `num_traits`. So a public method calls a function of `H: HasNative` with `H = T`. To the
/// caller `H::Native` is `T`, and to that function it is `Native`.
pub trait HasNative: bytemuck::Pod {
    type Native: Native;

    /// The nearest value.
    fn narrowed(value: f64) -> Self;
}

/// A [`Float`] with its arithmetic.
pub trait Native: Float + Scalar {
    /// Whichever of the two registers holds this type.
    type Either<Single, Double>: Vector<Scalar = Self, Register = Self::Either<Single, Double>>
    where
        Single: Vector<Scalar = f32, Register = Single>,
        Double: Vector<Scalar = f64, Register = Double>;
}

macro_rules! float {
    ($type:ty, $register:ident) => {
        #[diagnostic::do_not_recommend]
        impl Float for $type {}

        impl HasNative for $type {
            type Native = Self;

            fn narrowed(value: f64) -> Self {
                value as $type
            }
        }

        impl Native for $type {
            type Either<Single, Double>
                = $register
            where
                Single: Vector<Scalar = f32, Register = Single>,
                Double: Vector<Scalar = f64, Register = Double>;
        }
    };
}

float!(f32, Single);
float!(f64, Double);

/// Compiles these functions for `f32` and `f64` in this crate, so that users' crates do not. Each must be
/// `#[inline(never)]`: only then does rustc link to an earlier crate's copy in an optimised build. The other
/// long generic functions have that attribute for the same reason.
macro_rules! precompile {
    ($($function:ident),+) => {
        #[cfg(not(test))]
        const _: () = {
            static _COPIES: fn() = || {
                std::hint::black_box([$($function::<f32> as *const (), $function::<f64> as *const ()),+]);
            };
        };
    };
}
pub(crate) use precompile;

//! The functions that formulas and terms can call.
//!
//! They use correctly rounded operations alone, so every processor gives the same bits, but for
//! those of a NaN, and no lane depends on another. Special values are C's. Only [`erfc`] flushes
//! subnormal results to zero. Errors are in units in the last place (ulp) of the true result.

mod angles;
pub(super) mod bits;
mod erf;
mod exponential;
mod log;
mod modulo;
mod polynomial;
mod pow;
mod sin_cos;
mod tanh;

pub use angles::{acos, asin, atan2};
pub use erf::{erf, erfc};
pub use log::{log, log2, log10};
pub use modulo::modulo;
pub use pow::pow;
pub use sin_cos::{cos, sin};
pub use tanh::tanh;

use super::{Scalar, Vector, power_of_two};

/// The greatest integer that is at most `x`.
#[inline(always)]
pub fn floor<V: Vector>(x: V) -> V {
    x.rounded_down()
}

/// The least integer that is at least `x`.
#[inline(always)]
pub fn ceil<V: Vector>(x: V) -> V {
    x.negated().rounded_down().negated()
}

/// The nearest integer, or the even one of two.
#[inline(always)]
pub fn round<V: Vector>(x: V) -> V {
    // From here up every float is an integer, so adding it rounds to one.
    let large = V::constant(power_of_two(V::Scalar::MANTISSA_BITS));
    let a = x.magnitude();
    bits::times_sign(V::select(a.less(large), (a + large) - large, a), x)
}

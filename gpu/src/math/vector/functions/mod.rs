//! The functions that formulas and terms can call.
//!
//! They use correctly rounded operations alone, so every processor gives the same bits, but for
//! those of a NaN, and no lane depends on another. Special values are C's. Only [`erfc`] flushes
//! subnormal results to zero. Errors are in units in the last place (ulp) of the true result.

pub(super) mod bits;
mod erf;
mod exponential;
mod log;
mod modulo;
mod polynomial;
mod pow;
mod sin_cos;
mod tanh;

pub use erf::{erf, erfc};
pub use log::log;
pub use modulo::modulo;
pub use pow::pow;
pub use sin_cos::{cos, sin};
pub use tanh::tanh;

use super::Vector;

/// The greatest integer that is at most `x`.
#[inline(always)]
pub fn floor<V: Vector>(x: V) -> V {
    x.rounded_down()
}

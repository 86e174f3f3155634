//! Test equipment: the devices that every test body runs on, an emulator of the GPU, and references
//! that share no code with the library.

pub mod devices;
pub mod distances;
pub mod emulator;
pub mod pairs;
pub mod ranks;

use tuplewise::Float;

/// `f32` and `f64`, as the tests need them.
pub trait Precision: Float + bytemuck::Pod {
    /// The distance from 1 to the next number.
    const EPSILON: f64;
    /// The documented relative error of a sum.
    const TOLERANCE: f64;
    /// The least normal number.
    const LEAST: f64;
    /// The greatest finite number.
    const GREATEST: f64;

    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;

    /// `value`, rounded to this type.
    fn rounded(value: f64) -> f64 {
        Self::nearest(value).into()
    }
}

macro_rules! precision {
    ($type:ident, $tolerance:literal) => {
        impl Precision for $type {
            const EPSILON: f64 = $type::EPSILON as f64;
            const TOLERANCE: f64 = $tolerance;
            const LEAST: f64 = $type::MIN_POSITIVE as f64;
            const GREATEST: f64 = $type::MAX as f64;

            fn nearest(value: f64) -> Self {
                value as $type
            }
        }
    };
}

precision!(f32, 1e-6);
precision!(f64, 1e-13);

/// Panics unless `got` is within `allowed` of `expected`, or is the same infinity, or both are NaN.
#[track_caller]
pub fn assert_within(got: f64, expected: f64, allowed: f64, what: impl std::fmt::Debug) {
    let agrees = if expected.is_finite() {
        (got - expected).abs() <= allowed
    } else {
        got == expected || (got.is_nan() && expected.is_nan())
    };
    assert!(
        agrees,
        "{what:?}: got {got:e}, expected {expected:e} within {allowed:e}"
    );
}

/// Neumaier's sum.
pub fn sum(values: impl Iterator<Item = f64>) -> f64 {
    let (mut total, mut lost) = (0.0_f64, 0.0);
    for value in values {
        let next = total + value;
        lost += if total.abs() >= value.abs() {
            (total - next) + value
        } else {
            (value - next) + total
        };
        total = next;
    }
    if total.is_finite() {
        total + lost
    } else {
        total
    }
}

//! Each function's error over its range, against the standard library and `libm`. With `--nocapture`
//! it prints the worst that it finds.

use equipment::{Precision, devices, gpu_test};
use fastrand::Rng;
use tuplewise::Device;
use tuplewise::reductions::Sum;

use super::{of_lists, same_bits, values};

/// A formula of `a`, its reference, the greatest magnitudes of `a` in `f32` and `f64`, and its
/// documented error in units of the last place.
type Function = (&'static str, fn(f64) -> f64, [f64; 2], f64);

const EXACT: [Function; 21] = [
    ("sqrt(a)", f64::sqrt, [1e38, 1e308], 0.5),
    ("exp(a)", f64::exp, [86.0, 707.0], 1.0),
    ("log(a)", f64::ln, [1e38, 1e308], 1.5),
    ("log2(a)", f64::log2, [1e38, 1e308], 0.6),
    ("log10(a)", f64::log10, [1e38, 1e308], 0.6),
    ("sin(a)", f64::sin, [2e14, 2e14], 2.0),
    ("cos(a)", f64::cos, [2e14, 2e14], 2.0),
    ("asin(a)", f64::asin, [1.1, 1.1], 1.5),
    ("acos(a)", f64::acos, [1.1, 1.1], 1.5),
    ("atan2(a, 3)", |a| a.atan2(3.0), [1e30, 1e300], 2.0),
    ("atan2(-7, a)", |a| f64::atan2(-7.0, a), [1e30, 1e300], 2.0),
    ("tanh(a)", f64::tanh, [1e3, 1e3], 1.5),
    ("erf(a)", libm::erf, [1e3, 1e3], 1.5),
    ("erfc(a)", libm::erfc, [9.1, 26.5], 3.5),
    ("a^2.75", |a| a.powf(2.75), [1e13, 1e100], 1.0),
    ("1.25^a", |a| 1.25_f64.powf(a), [380.0, 3100.0], 1.0),
    ("a^13", |a| a.powf(13.0), [500.0, 1e20], 12.0),
    ("floor(a)", f64::floor, [1e38, 1e308], 0.0),
    ("ceil(a)", f64::ceil, [1e38, 1e308], 0.0),
    ("round(a)", f64::round_ties_even, [1e38, 1e308], 0.0),
    ("abs(a)%0.375", |a| a.abs() % 0.375, [1e38, 1e308], 0.0),
];

/// Those that a sum takes by faster instructions. The exponential's error also has 1.5 `|a|`.
const FAST: [Function; 3] = [
    ("exp(a)", f64::exp, [86.0, 707.0], 2.0),
    ("7/a", |a| 7.0 / a, [1e30, 1e300], 2.0),
    ("1/sqrt(a)", |a| 1.0 / a.sqrt(), [1e30, 1e300], 4.0),
];

/// Half spread evenly over the magnitudes, and half over the numbers where functions bend.
fn arguments<T: Precision>(count: usize, greatest: [f64; 2]) -> Vec<T> {
    let (greatest, random) = (
        greatest[usize::from(size_of::<T>() == 8)],
        &mut Rng::with_seed(1),
    );
    let argument = |number: usize| {
        let magnitude = match number % 2 {
            0 => greatest.powf(2.0 * random.f64() - 1.0),
            _ => greatest.min(30.0) * random.f64(),
        };
        T::nearest(if random.bool() { magnitude } else { -magnitude })
    };
    (0..count).map(argument).collect()
}

fn assert_errors_within<T: Precision>(
    (text, reference, _, bound): Function,
    arguments: &[T],
    found: &[f64],
    growth: f64,
) {
    // In `f64` the reference has an error of its own.
    let bound = bound
        + if size_of::<T>() == 8 && bound > 0.5 {
            1.5
        } else {
            1e-6
        };
    let mut worst = 0.0_f64;
    for (&argument, &found) in arguments.iter().zip(found) {
        let (argument, expected) = (argument.into(), reference(argument.into()));
        let last_place = expected.abs().max(T::LEAST).log2().floor().exp2() * T::EPSILON;
        let error = match found == expected || (found.is_nan() && expected.is_nan()) {
            true => 0.0,
            false => (found - expected).abs() / last_place - growth * f64::abs(argument),
        };
        assert!(
            error <= bound,
            "{text} of {argument:e}: {found:e}, not {expected:e}"
        );
        worst = worst.max(error);
    }
    println!("{text} in {}: {worst:.2} ulp", std::any::type_name::<T>());
}

fn check<T: Precision>(device: &Device, exact_count: usize, fast_count: usize) {
    let portable = devices::cpus().last().unwrap();
    for function in EXACT {
        let (formula, arguments) = (
            of_lists(1, function.0),
            arguments::<T>(exact_count, function.2),
        );
        let found = values(device, &formula, &[&arguments]);
        assert_errors_within(function, &arguments, &found, 0.0);
        assert!(
            same_bits(&found, &values(&portable, &formula, &[&arguments])),
            "{formula}"
        );
    }
    for function in FAST {
        let (formula, arguments) = (
            of_lists(1, function.0),
            arguments::<T>(fast_count, function.2),
        );
        let sum = |argument: &T| {
            device
                .product([&[*argument]])
                .map(&formula)
                .reduce(Sum)
                .unwrap()
        };
        let found: Vec<f64> = arguments.iter().map(sum).collect();
        print!("in a sum, ");
        assert_errors_within(
            function,
            &arguments,
            &found,
            if function.0 == "exp(a)" { 1.5 } else { 0.0 },
        );
    }
}

#[test]
fn cpu() {
    for device in devices::cpus() {
        check::<f32>(&device, 20_000, 500);
        check::<f64>(&device, 20_000, 500);
    }
}

gpu_test! {
    fn gpu() {
        check::<f32>(&devices::gpu(), 1_000_000, 10_000);
        check::<f64>(&devices::gpu(), 1_000_000, 10_000);
    }
}

//! The functions of formulas, against `libm` and `std` in `f64`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use fastrand::Rng;
use tuplewise_gpu::math::vector::functions::{
    acos, asin, atan2, ceil, cos, erf, erfc, floor, log, log2, log10, modulo, pow, round, sin, tanh,
};
use tuplewise_gpu::math::vector::{Four, Scalar, Vector};

const SAMPLES: usize = 50_000;
const LARGEST_ANGLE: f64 = (1u64 << 48) as f64;

macro_rules! in_both_types {
    ($($test:ident)*) => {$(
        mod $test {
            #[test]
            fn in_f32() {
                super::$test::<f32>();
            }

            #[test]
            fn in_f64() {
                super::$test::<f64>();
            }
        }
    )*};
}

in_both_types! {
    logarithm logarithms_of_powers_are_whole sine_and_cosine inverse_sine_and_cosine inverse_tangent
    hyperbolic_tangent error_functions powers exact_powers
    roundings_are_exact modulo_is_pythons lanes_are_independent
}

fn least_normal<T: Scalar>() -> f64 {
    2f64.powi(2 - T::MAX_EXPONENT)
}

fn special_values<T: Scalar>() -> Vec<T> {
    let infinity = T::from_f64(f64::INFINITY);
    let (least, greatest) = (T::from_word(1), T::from_word(infinity.to_word() - 1));
    let whole = 2f64.powi(T::MANTISSA_BITS);
    let small = [0.0, least_normal::<T>(), 0.5, 1.0, 1.5, 2.0, 3.0, f64::NAN];
    let large = [whole - 0.5, whole, whole + 1.0, 2.0 * whole - 1.0, 1e30];
    let values = small.into_iter().chain(large).map(T::from_f64);
    let values = values.chain([least, greatest, infinity]);
    values.flat_map(|x| [x, x.negated()]).collect()
}

fn special_pairs<T: Scalar>() -> impl Iterator<Item = (T, T)> {
    let with_each = |x| special_values().into_iter().map(move |y| (x, y));
    special_values().into_iter().flat_map(with_each)
}

/// Any bits, or a number up to `reach` that is uniform in its value or in its logarithm.
fn sample<T: Scalar>(rng: &mut Rng, reach: f64) -> T {
    let uniform = (2.0 * rng.f64() - 1.0) * reach;
    match rng.u8(..3) {
        0 => T::from_word(rng.u64(..)),
        1 => T::from_f64(uniform),
        _ => T::from_f64(uniform * (-50.0 * rng.f64()).exp2()),
    }
}

fn arguments<T: Scalar>(reach: f64) -> impl Iterator<Item = T> {
    let mut rng = Rng::with_seed(1);
    let samples = (0..SAMPLES).map(move |_| sample(&mut rng, reach));
    samples.chain(special_values())
}

fn is_same<T: Scalar>(a: T, b: T) -> bool {
    a.to_word() == b.to_word() || (a.widen().is_nan() && b.widen().is_nan())
}

/// In `f64` the reference has an error of its own, which is added to the bound.
#[track_caller]
fn assert_close<T: Scalar>(at: &[T], actual: T, expected: f64, [bound, reference_error]: [f64; 2]) {
    let at: Vec<f64> = at.iter().map(|x| x.widen()).collect();
    let (rounded, value) = (T::from_f64(expected), actual.widen());
    if expected == 0.0 || !rounded.widen().is_finite() {
        assert!(is_same(actual, rounded), "{value:e} at {at:?}");
        return;
    }
    let exponent = libm::ilogb(expected.abs().max(least_normal::<T>()));
    let error = (value - expected).abs() / libm::scalbn(1.0, exponent - T::MANTISSA_BITS);
    let slack = if T::NAME == "f64" {
        reference_error
    } else {
        0.0
    };
    assert!(error <= bound + slack, "{error} ulp at {at:?}");
    assert_eq!(value.signum(), expected.signum(), "at {at:?}");
}

fn logarithm<T: Scalar>() {
    for x in arguments::<T>(4.0) {
        assert_close(&[x], log(x), libm::log(x.widen()), [1.5, 1.0]);
        assert_close(&[x], log2(x), libm::log2(x.widen()), [0.6, 1.0]);
        assert_close(&[x], log10(x), libm::log10(x.widen()), [0.6, 1.0]);
    }
}

fn logarithms_of_powers_are_whole<T: Scalar>() {
    for n in 2 - T::MAX_EXPONENT - T::MANTISSA_BITS..T::MAX_EXPONENT {
        assert_eq!(log2(T::from_f64(libm::scalbn(1.0, n))).widen(), n.into());
    }
    let exponents = if T::NAME == "f32" {
        -37..=38
    } else {
        -307..=308
    };
    for n in exponents {
        let nearest = T::from_f64(format!("1e{n}").parse().unwrap());
        assert_eq!(log10(nearest).widen(), n.into());
    }
}

fn sine_and_cosine<T: Scalar>() {
    let near_zeros = (1..SAMPLES).map(|n| T::from_f64((n as f64).powi(3) * FRAC_PI_2));
    let ranges = [10.0, 2e6, 2.0 * LARGEST_ANGLE].map(arguments::<T>);
    for x in ranges.into_iter().flatten().chain(near_zeros) {
        let is_within = x.widen().abs() <= LARGEST_ANGLE;
        let angle = if is_within { x.widen() } else { f64::NAN };
        assert_close(&[x], sin(x), libm::sin(angle), [2.0, 1.0]);
        assert_close(&[x], cos(x), libm::cos(angle), [2.0, 1.0]);
    }
    assert_eq!(cos(T::from_f64(0.0)).widen(), 1.0);
}

fn inverse_sine_and_cosine<T: Scalar>() {
    let near_ends = arguments::<T>(1.0).map(|x| T::from_f64(x.widen().signum() - x.widen()));
    for x in arguments::<T>(1.0).chain(near_ends) {
        assert_close(&[x], asin(x), libm::asin(x.widen()), [1.5, 1.0]);
        assert_close(&[x], acos(x), libm::acos(x.widen()), [1.5, 1.0]);
    }
    for (x, of_sine, of_cosine) in [
        (1.0, FRAC_PI_2, 0.0),
        (0.0, 0.0, FRAC_PI_2),
        (-1.0, -FRAC_PI_2, PI),
    ] {
        assert!(is_same(asin(T::from_f64(x)), T::from_f64(of_sine)), "{x}");
        assert!(is_same(acos(T::from_f64(x)), T::from_f64(of_cosine)), "{x}");
    }
}

fn inverse_tangent<T: Scalar>() {
    let mut rng = Rng::with_seed(4);
    let samples = arguments::<T>(4.0).map(|y| (y, sample(&mut rng, 4.0)));
    for (y, x) in samples.chain(special_pairs()) {
        let expected = libm::atan2(y.widen(), x.widen());
        assert_close(&[y, x], atan2(y, x), expected, [2.0, 1.5]);
    }
    // The axes and the diagonals get the nearest numbers, as they may be the edges of bins.
    for size in [least_normal::<T>() / 4.0, 1.0, 3.0, f64::INFINITY] {
        for (y, x, eighths) in [
            (0.0, size, 0.0),
            (size, size, 1.0),
            (size, 0.0, 2.0),
            (size, -0.0, 2.0),
            (size, -size, 3.0),
            (0.0, -size, 4.0),
            (0.0, -0.0, 4.0),
        ] {
            for sign in [1.0, -1.0] {
                let [y, x, angle] = [sign * y, x, sign * eighths * FRAC_PI_4].map(T::from_f64);
                assert!(
                    is_same(atan2(y, x), angle),
                    "{sign} * {eighths} at {size:e}"
                );
            }
        }
    }
}

fn hyperbolic_tangent<T: Scalar>() {
    for x in arguments::<T>(2.0).chain(arguments(25.0)) {
        assert_close(&[x], tanh(x), libm::tanh(x.widen()), [2.0, 2.0]);
    }
    assert_eq!(tanh(T::from_f64(f64::INFINITY)).widen(), 1.0);
}

fn error_functions<T: Scalar>() {
    for x in arguments::<T>(6.0).chain(arguments(28.0)) {
        assert_close(&[x], erf(x), libm::erf(x.widen()), [2.0, 1.0]);
        let tail = libm::erfc(x.widen());
        let is_flushed = tail < least_normal::<T>();
        assert_close(
            &[x],
            erfc(x),
            if is_flushed { 0.0 } else { tail },
            [4.0, 2.0],
        );
    }
    assert_eq!(erf(T::from_f64(f64::INFINITY)).widen(), 1.0);
    assert_eq!(erfc(T::from_f64(0.0)).widen(), 1.0);
    assert_eq!(erfc(T::from_f64(f64::NEG_INFINITY)).widen(), 2.0);
}

fn powers<T: Scalar>() {
    let mut rng = Rng::with_seed(2);
    let check = |x: T, y: T| {
        assert_close(&[x, y], pow(x, y), x.widen().powf(y.widen()), [1.0, 1.0]);
    };
    special_pairs().for_each(|(x, y)| check(x, y));
    // A signalling NaN makes `powf` give NaN even where a quiet one would not.
    for x in arguments::<T>(2.0).filter(|x| !x.widen().is_nan()) {
        // Results cover the type's range, and a little more.
        let exponent = (2.4 * rng.f64() - 1.2) * f64::from(T::MAX_EXPONENT);
        let y = exponent / x.widen().abs().log2();
        check(x, T::from_f64(y));
        check(x, T::from_f64(y.round()));
    }
}

fn exact_powers<T: Scalar>() {
    let check = |x: f64, y: f64, expected: f64| {
        let actual = pow(T::from_f64(x), T::from_f64(y));
        assert_eq!(actual.widen(), expected, "{x}^{y}");
    };
    let fits = |n: u128| (n >> n.trailing_zeros()) < 2 << T::MANTISSA_BITS;
    for base in 2..5000u32 {
        let powers = (1..).map_while(|n| Some((n, u128::from(base).checked_pow(n)?)));
        for (n, power) in powers.filter(|&(_, power)| fits(power)) {
            let (x, y, power) = (f64::from(base), f64::from(n), power as f64);
            check(x, y, power);
            check(-x, y, if n % 2 == 0 { power } else { -power });
            if n.is_power_of_two() {
                check(power, 1.0 / y, x);
            }
            if fits(u128::from(base * base)) {
                check(x * x, y / 2.0, power);
            }
        }
    }
    for n in 2 - T::MAX_EXPONENT - T::MANTISSA_BITS..T::MAX_EXPONENT {
        check(2.0, n.into(), libm::scalbn(1.0, n));
        check(0.5, (-n).into(), libm::scalbn(1.0, n));
    }
    for x in arguments::<T>(2.0).filter(|x| !x.widen().is_nan()) {
        check(x.widen(), 1.0, x.widen());
    }
}

fn roundings_are_exact<T: Scalar>() {
    let halves = (1..100).map(|n| T::from_f64(f64::from(n) / 2.0).to_word());
    let near_halves = halves.flat_map(|bits| [bits - 1, bits, bits + 1].map(T::from_word));
    let near_halves = near_halves.flat_map(|x| [x, x.negated()]);
    for x in arguments::<T>(2f64.powi(T::MANTISSA_BITS + 2)).chain(near_halves) {
        let wide = x.widen();
        assert!(is_same(floor(x), T::from_f64(wide.floor())), "{wide:e}");
        assert!(is_same(ceil(x), T::from_f64(wide.ceil())), "{wide:e}");
        let nearest = T::from_f64(wide.round_ties_even());
        assert!(is_same(round(x), nearest), "{wide:e}");
    }
}

fn modulo_is_pythons<T: Scalar>() {
    let mut rng = Rng::with_seed(3);
    let mut pairs: Vec<(T, T)> = special_pairs().collect();
    for x in arguments::<T>(1e9) {
        let y = sample::<T>(&mut rng, 100.0);
        let near_multiple = y * T::from_f64(sample::<f64>(&mut rng, 1e17).round());
        pairs.extend([(x, y), (near_multiple, y)]);
    }
    for (x, y) in pairs {
        let (dividend, divisor) = (x.widen(), y.widen());
        let rest = dividend % divisor;
        let expected = if rest == 0.0 {
            T::from_f64(rest.copysign(divisor))
        } else if (rest < 0.0) == (divisor < 0.0) {
            T::from_f64(rest)
        } else {
            T::from_f64(rest) + y
        };
        assert!(
            is_same(modulo(x, y), expected),
            "{dividend:e} % {divisor:e}"
        );
    }
}

/// Of the functions that have a slow path, which one lane can make all take.
fn lanes_are_independent<T: Scalar>() {
    fn results<V: Vector>(x: V, y: V) -> [V; 4] {
        [sin(x), cos(x), pow(x, y), modulo(x, y)]
    }

    let values: Vec<T> = arguments(10.0).collect();
    for chunk in values.chunks_exact(8) {
        let together = results(Four::<T>::load(chunk), Four::load(&chunk[4..]));
        for lane in 0..4 {
            for (batch, alone) in together.iter().zip(results(chunk[lane], chunk[4 + lane])) {
                assert!(is_same(batch.lanes()[lane], alone));
            }
        }
    }
}

#[test]
fn a_terms_methods_are_these_functions() {
    use tuplewise_gpu::Real;

    fn methods<R: Real>(x: R) -> [R; 7] {
        let half = x * 4.0;
        [
            x.log2(),
            x.log10(),
            x.asin(),
            x.acos(),
            x.atan2(-2.0),
            half.ceil(),
            half.round_ties_even(),
        ]
    }

    let x = 0.625;
    assert_eq!(
        methods(x),
        [
            log2(x),
            log10(x),
            asin(x),
            acos(x),
            atan2(x, -2.0),
            3.0,
            2.0
        ]
    );
}
